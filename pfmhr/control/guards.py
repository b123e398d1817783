"""Checks that end a motion in damping. Each returns what is wrong, or an empty string."""

import numpy as np

from pfmhr.control.signals import RobotState
from pfmhr.robot import g1
from pfmhr.rotations import Array
from pfmhr.trial_rule import MAX_TILT_ERROR

MAX_TARGET = 100.0
"""In rad. Policies aim well past a joint's range on purpose, so this only catches garbage."""

_AXES = ("x", "y", "z")
_READINGS = (
    *((f"position of {name}", 4.0) for name in g1.JOINT_NAMES),
    *((f"speed of {name}", 200.0) for name in g1.JOINT_NAMES),
    *((f"torque of {name}", 1000.0) for name in g1.JOINT_NAMES),
    *((f"IMU quaternion {axis}", 1.01) for axis in ("w", *_AXES)),
    *((f"gyro {axis}", 70.0) for axis in _AXES),
    *((f"accelerometer {axis}", 5000.0) for axis in _AXES),
)
_BOUNDS = np.array([bound for _, bound in _READINGS])


def corrupt_state(state: RobotState) -> str:
    """A reading that no working sensor gives, NaN included."""
    possible = np.abs(state.values) <= _BOUNDS
    first = possible.argmin()
    if not possible[first]:
        return f"corrupt state: {_READINGS[first][0]} is {state.values[first]:g}"
    if not 0.98 < state.quat.dot(state.quat) < 1.02:
        return "corrupt state: the IMU quaternion is not of unit length"
    return ""


def corrupt_target(target: Array) -> str:
    if target.dot(target) <= MAX_TARGET**2:
        return ""
    joint = np.nan_to_num(np.abs(target), nan=np.inf).argmax()
    return f"corrupt command: the target for {g1.JOINT_NAMES[joint]} is {target[joint]:g} rad"


def fallen(anchor_rot: Array, ref_anchor_rot: Array) -> str:
    """Tilt is judged against the clip, so a flip is not a fall."""
    if abs(anchor_rot.item(2, 2) - ref_anchor_rot.item(2, 2)) > MAX_TILT_ERROR:
        return "fall: the tilt is far from the clip's"
    return ""
