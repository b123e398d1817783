"""The observation terms, defined once for training, validation and the robot.

Terms use only indexing and operators, so they take numpy arrays or torch tensors, with any leading
batch dimensions. Joints are in SDK order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pfmhr.motion import look_ahead
from pfmhr.robot.g1 import NUM_JOINTS


@dataclass(slots=True)
class Observed:
    """What the terms are made of. Anchor poses share one world frame; velocities are in pelvis axes."""

    ref_command: Any = None
    """The reference's joint positions, then its joint velocities."""
    ref_look_ahead: Any = None
    ref_anchor_pos: Any = None
    ref_anchor_rot: Any = None
    anchor_pos: Any = None
    anchor_rot: Any = None
    base_lin_vel: Any = None
    """Of the point where the pelvis IMU sits."""
    base_ang_vel: Any = None
    joint_pos: Any = None
    joint_vel: Any = None
    default_joint_pos: Any = None
    last_action: Any = None


class Term(NamedTuple):
    size: int
    compute: Callable[[Observed], Any]
    per_joint: bool = False
    """Whether the term is one or more blocks of 29 values, which follow the policy's joint order."""
    needs_estimator: bool = False


def _anchor_position(s: Observed) -> Any:
    return ((s.ref_anchor_pos - s.anchor_pos)[..., None, :] @ s.anchor_rot)[..., 0, :]


def _anchor_orientation(s: Observed) -> Any:
    columns = s.anchor_rot.swapaxes(-1, -2) @ s.ref_anchor_rot[..., :2]
    return columns.reshape(*columns.shape[:-2], 6)


TERMS = {
    "command": Term(2 * NUM_JOINTS, lambda s: s.ref_command, per_joint=True),
    "motion_anchor_pos_b": Term(3, _anchor_position, needs_estimator=True),
    "motion_anchor_ori_b": Term(6, _anchor_orientation),
    "base_lin_vel": Term(3, lambda s: s.base_lin_vel, needs_estimator=True),
    "base_ang_vel": Term(3, lambda s: s.base_ang_vel),
    "joint_pos": Term(NUM_JOINTS, lambda s: s.joint_pos - s.default_joint_pos, per_joint=True),
    "joint_vel": Term(NUM_JOINTS, lambda s: s.joint_vel, per_joint=True),
    "actions": Term(NUM_JOINTS, lambda s: s.last_action, per_joint=True),
    look_ahead.TERM: Term(look_ahead.SIZE, lambda s: s.ref_look_ahead),
}
