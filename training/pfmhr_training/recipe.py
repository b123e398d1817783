"""The named recipes. `settings.py` explains each setting."""

from dataclasses import replace

from pfmhr.robot import sensors
from pfmhr.robot.spec import DEFAULT_ROBOT
from pfmhr_training.mdp.actions import stiff_gains
from pfmhr_training.mdp.rewards import PENALTIES, TRACKING_TERMS
from pfmhr_training.settings import DistillSettings, PpoSettings, Pull, Randomisation, Recipe, TaskSettings

_NOISE_BOUND = 3.0
"""Training's noise is uniform within this many of the sensor model's standard deviations."""

BEYONDMIMIC = Recipe()
"""The published baseline (arXiv:2508.08241)."""

PFMHR = Recipe(
    task=TaskSettings(
        substeps=2,
        episode_seconds=5.0,
        tracking={name: (term.weight, term.std) for name, term in TRACKING_TERMS.items() if term.weight},
        penalties={name: term.weight for name, term in PENALTIES.items() if term.weight},
        failure_cost=4.0,
        give_up={"anchor_orientation": 1.0},
        watch_limbs=False,  # limbs lag behind a fast gesture or kick whatever the policy does, and that is no fall
        privileged=("balance", "preview", "drift"),
        anchor_motion=True,
        look_ahead=True,
        uniform_starts=0.6,
        failure_lookback=1.5,
        randomisation=Randomisation(
            friction=(0.45, 1.4),
            torso_com=(0.025, 0.025, 0.025),
            joint_offset=0.0,
            real_hardware=True,
            mass=0.06,
            gains=0.12,
            delay=(0.0, 0.025),
            push=(0.35, 0.35, 0.1, 0.3, 0.3, 0.4),
            start_pose=(0.0, 0.0, 0.0, 0.04, 0.04, 0.2),
            start_velocity=(0.2, 0.2, 0.1, 0.3, 0.3, 0.3),
            start_joints=0.04,
            noise={
                "motion_anchor_pos_b": 0.1,
                "motion_anchor_ori_b": _NOISE_BOUND * sensors.ORIENTATION_NOISE,
                "base_lin_vel": 0.2,
                "base_ang_vel": _NOISE_BOUND * sensors.GYRO_NOISE,
                "joint_pos": _NOISE_BOUND * sensors.JOINT_POS_NOISE,
                "joint_vel": _NOISE_BOUND * sensors.JOINT_VEL_NOISE,
            },
        ),
    ),
    ppo=PpoSettings(
        envs=512,
        steps=16,
        epochs=1,
        minibatches=6,
        actor=(512, 256, 128),
        critic=(256, 128),
        activation="swish",
        residual=(0.5, 0.15),
        two_sided="auto",
        initial_std=0.45,
        min_std=0.35,
        gamma=0.98,
        lam=0.85,
        advantage_knee=2.0,
        kl=0.025,
        pull=Pull(),
        critic_warm_up=12,
        clip=0.25,
        learning_rate=1e-4,
        entropy=0.0,
        optimiser="soap",
        bf16=True,
        averaging=0.85,
    ),
    warm_start=True,
)
"""The default."""

ACROBATIC = replace(
    PFMHR,
    task=replace(
        PFMHR.task,
        episode_seconds=3.0,
        tracking=PFMHR.task.tracking | {"body_position": (3.0, 0.16)},
        penalties=PFMHR.task.penalties | {"flight": 5.0, "stomping": 1.0},
        uniform_starts=0.3,
    ),
    ppo=replace(PFMHR.ppo, initial_std=0.7, min_std=0.5, kl=0.06, clip=0.35, pull=Pull(size=0.0005, rate=0.15)),
)
"""For a clip with a jump or boxes."""

SCRATCH = Recipe(
    task=replace(
        PFMHR.task,
        tracking={name: term for name, term in PFMHR.task.tracking.items() if name != "foot_position"}
        | {"foot_placement": (4.0, 0.2)},
        give_up={"anchor_height": 0.18, "anchor_orientation": 0.6, "drift": 0.4},
        gains=stiff_gains(DEFAULT_ROBOT),
    ),
    ppo=replace(
        PFMHR.ppo,
        actor=(256, 128),
        activation="lrelu",
        initial_std=0.8,
        min_std=0.6,
        advantage_knee=None,
        kl=0.05,
        clip=0.35,
        learning_rate=3e-4,
        pull=None,
        smoothness=0.02,
    ),
)
"""For learning from random weights."""

RECIPES = {"pfmhr": PFMHR, "acrobatic": ACROBATIC, "scratch": SCRATCH, "beyondmimic": BEYONDMIMIC}
ADD_WEIGHTS = {"pfmhr": 6.0, "acrobatic": 8.0, "scratch": 8.0, "beyondmimic": 4.0}
"""For each recipe, the weight that makes ADD's reward about as large as the tracking terms that it replaces."""

DISTILL = Recipe(
    task=replace(
        PFMHR.task,
        episode_seconds=4.0,
        tracking={},
        penalties={},
        give_up={},
        privileged=(),
        look_ahead=False,
        general=True,
        catches=0.08,
        uniform_starts=0.8,
        pgs=None,
        randomisation=replace(
            PFMHR.task.randomisation,
            delay=(0.0, 0.04),
            push=(0.5, 0.5, 0.1, 0.4, 0.4, 0.6),
            start_pose=(0.0, 0.0, 0.0, 0.05, 0.05, 0.4),
        ),
    ),
    ppo=replace(PFMHR.ppo, two_sided=True),
    distill=DistillSettings(),
)
"""For `pfmhr distill`."""
