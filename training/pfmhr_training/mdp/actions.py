"""How actions reach the motors: the PD gains, and the delay. The default gains are BeyondMimic's."""

import math

import numpy as np
import torch
from torch import Tensor

from pfmhr import CONTROL_DT
from pfmhr.policy.dialects import twist2
from pfmhr.policy.metadata import PolicySpec
from pfmhr.robot import g1
from pfmhr.robot.spec import RobotSpec
from pfmhr_training.mdp.observations import ActorInputs
from pfmhr_training.settings import Gains, TaskSettings

MAX_ACTION = 20.0
NATURAL_FREQUENCY = 20 * math.pi
"""In rad/s."""
DAMPING_RATIO = 2.0
TORQUE_PER_ACTION = 0.25
"""An action of 1 asks for this share of the motor's torque."""


def gains_with(stiffness: np.ndarray, damping: np.ndarray, robot: RobotSpec) -> Gains:
    """Complete (29,) PD gains with the action scale that goes with them."""
    action_scale = TORQUE_PER_ACTION * robot.motors.effort / stiffness
    return Gains(tuple(stiffness.tolist()), tuple(damping.tolist()), tuple(action_scale.tolist()))


def beyondmimic_gains(robot: RobotSpec) -> Gains:
    """Gains that give every motor's own inertia the same natural frequency and damping ratio."""
    armature = robot.motors.armature
    stiffness = armature * NATURAL_FREQUENCY**2
    damping = 2 * DAMPING_RATIO * armature * NATURAL_FREQUENCY
    return gains_with(stiffness, damping, robot)


def stiff_gains(robot: RobotSpec) -> Gains:
    """TWIST2's gains for the legs and the waist, and BeyondMimic's for the arms."""
    stiffness, damping = np.array(twist2.JOINT_GAINS, dtype=float).T
    soft = beyondmimic_gains(robot)
    stiffness[g1.ARMS] = soft.stiffness[g1.ARMS]
    damping[g1.ARMS] = soft.damping[g1.ARMS]
    return gains_with(stiffness, damping, robot)


def policy_spec(settings: TaskSettings, robot: RobotSpec) -> PolicySpec:
    """The gains, default pose and observation terms of a policy that is trained with `settings`."""
    gains = settings.gains or beyondmimic_gains(robot)
    return PolicySpec(
        joint_ids=np.arange(g1.NUM_JOINTS),
        stiffness=np.array(gains.stiffness),
        damping=np.array(gains.damping),
        default_joint_pos=g1.STANDING_POSE,
        action_scale=np.array(gains.action_scale),
        observation_names=tuple(ActorInputs(settings).history_lengths),
        anchor=g1.TORSO,
        body_names=g1.TRACKED_BODIES,
        robot=robot,
    )


class TargetDelay:
    """Delays each environment's joint targets by its own time, of up to `max_seconds`."""

    def __init__(self, envs: int, substeps: int, max_seconds: float, device: str) -> None:
        self.seconds = torch.zeros(envs, device=device)
        self._substeps = substeps
        steps_kept = 1 + math.ceil(max_seconds / CONTROL_DT)
        self._sent = torch.zeros(envs, steps_kept, g1.NUM_JOINTS, device=device)
        """The latest targets, newest first."""
        substep_ends = torch.arange(1, substeps + 1, device=device)
        self._ages = substep_ends[:, None] + substeps * torch.arange(steps_kept, device=device)
        """(substeps, steps_kept): how old each of those is when each substep ends, in substeps."""

    def reset(self, env_ids: Tensor, seconds: Tensor, joint_pos: Tensor) -> None:
        """Give these environments new delays. Until a target arrives, they hold `joint_pos`."""
        self.seconds[env_ids] = seconds
        self._sent[env_ids] = joint_pos[:, None]

    def send(self, targets: Tensor) -> Tensor:
        """Take a step's (envs, 29) targets, and return those in force in its substeps: (envs, substeps, 29).

        A substep in which a target arrives gets the time-weighted mean of the old and the new.
        """
        self._sent = torch.cat([targets[:, None], self._sent[:, :-1]], dim=1)
        delay = self.seconds[:, None, None] * (self._substeps / CONTROL_DT)
        arrived = (self._ages - delay).clamp(0, 1)
        in_force = torch.diff(arrived, dim=2, prepend=torch.zeros_like(arrived[..., :1]))
        return in_force @ self._sent
