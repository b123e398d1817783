"""The task as an Isaac Lab `ManagerBasedRLEnv`, on Newton's MuJoCo Warp solver.

Importing this package registers it: `gym.make(TASK_ID, cfg=environment_cfg(task), task=task)`.
"""

import gymnasium as gym

TASK_ID = "Pfmhr-Tracking-G1-v0"

gym.register(TASK_ID, f"{__name__}.environment:TrackingEnv", disable_env_checker=True, order_enforce=False)
