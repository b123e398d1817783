"""Every setting of a recipe. `--set` names one by its path, such as `task.randomisation.mass` or `ppo.kl`."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pfmhr import CONTROL_DT
from pfmhr.policy.metadata import MAX_HISTORY
from pfmhr.prior.score import P_BAD, P_GOOD
from pfmhr.robot.g1 import NUM_JOINTS


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


Count = Annotated[int, Field(gt=0, le=1_000_000)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Delay = Annotated[float, Field(ge=0, le=5 * CONTROL_DT)]
Range = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
SixVector = tuple[NonNegative, NonNegative, NonNegative, NonNegative, NonNegative, NonNegative]
Layers = Annotated[tuple[Count, ...], Field(min_length=1)]
PerJoint = Annotated[tuple[Positive, ...], Field(min_length=NUM_JOINTS, max_length=NUM_JOINTS)]
HistoryLength = Annotated[int, Field(ge=1, le=MAX_HISTORY)]
ScoreName = Literal["pgs", "recon", "distance", "gaussian", "direction"]


@dataclass(frozen=True)
class Gains:
    """A value for each joint, in SDK order."""

    stiffness: PerJoint
    """In N m/rad."""
    damping: PerJoint
    """In N m s/rad."""
    action_scale: PerJoint
    """In rad, for an action of 1."""


@dataclass(frozen=True)
class Randomisation:
    """Uniform ranges. A single figure is a bound either way. Six-vectors are x, y, z, roll, pitch and yaw."""

    friction: Range = (0.3, 1.6)
    torso_com: tuple[NonNegative, NonNegative, NonNegative] = (0.025, 0.05, 0.05)
    """The shift of the torso's centre of mass, in m."""
    joint_offset: NonNegative = 0.01
    """The error of each encoder's zero, in rad."""
    real_hardware: bool = False
    """Draw motors and constant sensor errors as validation does. Otherwise both are ideal."""
    mass: Share = 0.0
    """As a share of the nominal mass."""
    gains: Share = 0.0
    """As a share of each stiffness and damping."""
    delay: Annotated[tuple[Delay, Delay], AfterValidator(_ordered)] = (0.0, 0.0)
    """Of the joint targets, in s."""
    push_interval: Range = (1.0, 3.0)
    """In s."""
    push: SixVector = (0.5, 0.5, 0.2, 0.52, 0.52, 0.78)
    """The change of the pelvis's velocity, in m/s and rad/s."""
    start_pose: SixVector = (0.05, 0.05, 0.01, 0.1, 0.1, 0.2)
    """The pelvis's offset from the reference when an episode starts, in m and rad."""
    start_velocity: SixVector = (0.5, 0.5, 0.2, 0.52, 0.52, 0.78)
    """Likewise for its velocity, in m/s and rad/s."""
    start_joints: NonNegative = 0.1
    """Likewise for the joints, in rad."""
    noise: dict[str, NonNegative] = field(
        default_factory=lambda: {
            "motion_anchor_pos_b": 0.25,
            "motion_anchor_ori_b": 0.05,
            "base_lin_vel": 0.5,
            "base_ang_vel": 0.2,
            "joint_pos": 0.01,
            "joint_vel": 0.5,
        }
    )
    """For each observation term, in its own unit."""


@dataclass(frozen=True)
class PgsShaping:
    """Tracking rewards are scaled by `exp(-alpha * rho)`.

    `rho` rises from 0 to 1 as a step's score falls from the quantile `p_good` of its clip's own scores to `p_bad`.
    """

    alpha: NonNegative = 0.5
    p_good: Share = P_GOOD
    p_bad: Share = P_BAD
    score: ScoreName = "pgs"
    t_eval: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The noise level at which the prior is queried. None means the prior's own."""
    noise: bool = False
    """Query with one draw of noise, as the paper does."""
    exact: bool = False
    """Run even a large prior on every sample, where a CPU would use a table of its Jacobians."""

    def __post_init__(self) -> None:
        _ordered((self.p_bad, self.p_good))


@dataclass(frozen=True)
class AddSettings:
    """ADD's learned tracking reward. The penalties are MimicKit's for the G1. The network is smaller, for a CPU."""

    weight: NonNegative = 1.0
    layers: Layers = (256, 128)
    gradient_penalty: NonNegative = 2.0
    logit_penalty: NonNegative = 0.01
    learning_rate: Positive = 3e-4
    batch: Count = 1024
    updates: Count = 4
    """Per iteration of PPO."""
    replay: Count = 100_000
    """How many older samples are kept."""


@dataclass(frozen=True)
class TaskSettings:
    """The tracking task. The defaults are BeyondMimic's."""

    inputs: Literal[154, 160] = 154
    """Which of BeyondMimic's two sets of observations. 160 adds the base's position error and velocity."""
    observations: dict[str, HistoryLength] = field(default_factory=dict)
    """Further terms of `pfmhr.policy.observations`, or history for those above: how many steps of each to observe."""
    substeps: Count = 4
    """Physics steps in a control step."""
    episode_seconds: Positive = 10.0
    tracking: dict[str, tuple[NonNegative, Positive]] = field(
        default_factory=lambda: {
            "anchor_position": (0.5, 0.3),
            "anchor_orientation": (0.5, 0.4),
            "body_position": (1.0, 0.3),
            "body_orientation": (1.0, 0.4),
            "body_linear_velocity": (1.0, 1.0),
            "body_angular_velocity": (1.0, 3.14),
        }
    )
    """The tracking terms of `mdp/rewards.py` that are used, each with its weight and std."""
    add: AddSettings | None = None
    """ADD's reward, which is added to those terms."""
    penalties: dict[str, NonNegative] = field(
        default_factory=lambda: {"action_rate": 0.1, "joint_limits": 10.0, "contacts": 0.1}
    )
    """The penalties of `mdp/rewards.py` that are used, each with its weight."""
    failure_cost: NonNegative = 0.0
    """Taken from the reward when an episode fails. A second of perfect tracking earns the sum of the weights."""
    give_up: dict[str, Positive] = field(default_factory=dict)
    """Bounds on tracking terms' errors. An episode fails at one, so that few samples go to hopeless states."""
    watch_limbs: bool = True
    """Whether an episode fails when an ankle or a wrist is far from the reference's height."""
    privileged: tuple[str, ...] = ("bodies",)
    """The terms of `mdp/privileged.py` that the critic sees."""
    anchor_motion: bool = False
    """Both networks also see the height, velocities and tilt of the reference's anchor."""
    look_ahead: bool = False
    """Both networks also see the reference's next half second, if the policy is for one clip or is `general`."""
    general: bool = False
    """The policy observes those inputs even if it has one clip, and embeds no table. Only pfmhr can run it."""
    gains: Gains | None = None
    """None means BeyondMimic's. A run takes those of its teacher, or of the weights that it starts from."""
    catches: Share = 0.0
    """The share of episodes in which a robot in mid-motion is told to stand."""
    uniform_starts: Share = 0.1
    """The share of episodes that start at a uniformly drawn frame."""
    failure_lookback: NonNegative = 1.0
    """The others start up to this many seconds before a recent failure."""
    pgs: PgsShaping | None = PgsShaping()
    randomisation: Randomisation = field(default_factory=Randomisation)


@dataclass(frozen=True)
class Pull:
    """The weights of a loss on how the actor's outputs differ from those of the actor that the run started with."""

    size: NonNegative = 0.002
    """On the difference itself."""
    rate: NonNegative = 0.3
    """On its change from one control step to the next."""


@dataclass(frozen=True)
class PpoSettings:
    """The networks and the learning algorithm. The defaults are BeyondMimic's."""

    envs: Count = 256
    gpu_envs: Count = 4096
    """Used instead of `envs` by Isaac Lab on a GPU."""
    steps: Count = 24
    """Control steps in an iteration."""
    epochs: Count = 5
    minibatches: Count = 4
    actor: Layers = (512, 256, 128)
    critic: Layers = (512, 256, 128)
    activation: Literal["elu", "lrelu", "relu", "swish", "tanh"] = "elu"
    residual: tuple[Positive, Positive] | None = None
    """The actor's output is a correction to the reference pose, scaled so for legs and waist, and for the arms."""
    two_sided: bool | Literal["auto"] = False
    """Make both networks left-right symmetric. "auto" does so unless the run starts from weights that are not."""
    initial_std: Positive = 1.0
    """Of the exploration noise."""
    min_std: Positive = 1e-6
    gamma: Share = 0.99
    lam: Share = 0.95
    advantage_knee: Positive | None = None
    """Advantages beyond this many times their median size grow only as their logarithm."""
    kl: Positive = 0.01
    """The KL divergence per update that the learning rate is adapted to give."""
    pull: Pull | None = None
    """Keeps a run that starts from trained weights near them, and so smooth."""
    critic_warm_up: Annotated[int, Field(ge=0)] = 0
    """In such a run, only the critic learns for this many iterations."""
    smoothness: NonNegative = 0.0
    """The weight of a loss on the change of the actor's outputs from one control step to the next."""
    entropy: NonNegative = 0.005
    learning_rate: Positive = 1e-3
    optimiser: Literal["adam", "soap"] = "adam"
    critic_learning_rate: Positive = 1e-3
    """Used with SOAP. With Adam the critic has the actor's learning rate."""
    clip: Positive = 0.2
    bf16: bool = False
    """Let matrix products round to bfloat16 where the processor is faster that way."""
    averaging: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The exported actor is a running average over iterations, with this decay."""
    validation_interval: Count = 40
    """In iterations."""

    def __post_init__(self) -> None:
        if self.pull and self.smoothness:
            raise ValueError("smoothness takes the place of pull, so first set ppo.pull=null")


@dataclass(frozen=True)
class DistillSettings:
    """Imitation of a teacher. The student's network and the number of environments are those of `PpoSettings`."""

    steps: Count = 4
    """Control steps in an iteration."""
    updates: Count = 4
    """Gradient steps in an iteration."""
    batch: Count = 1024
    learning_rate: Positive = 3e-3
    replay: Annotated[int, Field(ge=10_000, le=10_000_000)] = 1_000_000
    """How many samples are kept."""
    first_samples: Count = 20_000
    """Collected before the first update. They also set the inputs' normalisation."""
    teacher_samples: Count = 120_000
    """The share of environments that the teacher drives falls to none over this many samples."""
    heading_gain: NonNegative = 2.0
    """In 1/s. A teacher that sees no heading has this times the heading error added to its commanded yaw rate."""
    drift_gain: NonNegative = 1.0
    """In 1/s. Likewise for recent drift and its commanded velocity."""


@dataclass(frozen=True)
class Recipe:
    """How a policy is trained, whatever the clip."""

    task: TaskSettings = field(default_factory=TaskSettings)
    ppo: PpoSettings = field(default_factory=PpoSettings)
    warm_start: bool = False
    """Start from the bundled general tracker."""
    distill: DistillSettings | None = None
    """For `pfmhr distill`, which imitates a teacher and does not run PPO."""
