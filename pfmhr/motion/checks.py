"""Refusing numbers that cannot be a motion of the G1."""

import numpy as np

from pfmhr import rotations
from pfmhr.errors import InputError
from pfmhr.robot import g1
from pfmhr.robot.kinematics import body_poses
from pfmhr.rotations import Array

LIMIT_TOLERANCE = 0.6
"""Retargeted clips pass a limit by less than this, in rad; another unit or robot by more."""
MAX_PELVIS_HEIGHT = 10.0


def check_finite(table: Array) -> None:
    bad = ~np.isfinite(table.reshape(len(table), -1)).all(axis=1)
    if bad.any():
        raise InputError(f"frame {bad.argmax()} holds NaN or infinity. Repair or cut that frame.")


def unit_quaternions(quat: Array) -> Array:
    norm = np.linalg.norm(quat, axis=-1, keepdims=True)
    bad = np.abs(norm - 1).reshape(len(quat), -1).max(axis=1) > 0.05
    if bad.any():
        raise InputError(
            f"the orientation in frame {bad.argmax()} is not a unit quaternion. "
            "Export it as a quaternion, not as Euler angles or a rotation vector."
        )
    return quat / norm


def _excess(joint_pos: Array) -> Array:
    return np.maximum(g1.LOWER - joint_pos, joint_pos - g1.UPPER)


def _check_joint_limits(joint_pos: Array) -> None:
    excess = _excess(joint_pos)
    if excess.max() > 0.05 and _excess(joint_pos[:, np.argsort(g1.ISAAC_ORDER)]).max() < excess.max() / 4:
        raise InputError(
            "its joints only stay within their limits if they are read in Isaac Lab's order. "
            "Store them in the SDK's order (left leg, right leg, waist, left arm, right arm)."
        )
    frame, joint = np.unravel_index(excess.argmax(), excess.shape)
    if excess[frame, joint] > LIMIT_TOLERANCE:
        raise InputError(
            f"{g1.JOINT_NAMES[joint]} is {joint_pos[frame, joint]:.2f} in frame {frame}, far outside its range "
            f"of {g1.LOWER[joint]:.2f} to {g1.UPPER[joint]:.2f} rad. Check that the motion is a G1's, in "
            "radians, with its joints in the stated order."
        )


def _check_height(root_pos: Array) -> None:
    height = root_pos[np.abs(root_pos[:, 2]).argmax(), 2]
    if not 0 < height < MAX_PELVIS_HEIGHT:
        raise InputError(f"the pelvis reaches a height of {height:.1f}. Positions must be in metres, z up.")


def _floor_misfit(root_pos: Array, quat: Array, joint_pos: Array) -> float:
    """How far the robot's lowest body typically is from the floor, plus a penalty for being upside down."""
    some = slice(None, None, max(1, len(quat) // 200))
    lowest = body_poses(root_pos[some], quat[some], joint_pos[some]).pos[..., 2].min(axis=1)
    upright = rotations.to_matrix(quat[some])[:, 2, 2]
    return float(np.abs(lowest - 0.04).mean() + 0.1 * (1 - upright).mean())


def checked_xyzw_frames(root_pos: Array, root_xyzw: Array, joint_pos: Array) -> Array:
    """Check the frames of a format that stores x, y, z, w, and return its quaternions as w, x, y, z."""
    if len(root_pos) < 2:
        raise InputError("it has fewer than two frames.")
    check_finite(np.hstack([root_pos, root_xyzw, joint_pos]))
    stored = unit_quaternions(root_xyzw)
    root_quat = np.roll(stored, 1, axis=1)
    _check_height(root_pos)
    _check_joint_limits(joint_pos)
    if _floor_misfit(root_pos, root_quat, joint_pos) > _floor_misfit(root_pos, stored, joint_pos) + 0.02:
        raise InputError(
            "the robot only stands on the floor if its quaternions are read as w, x, y, z. Store them as x, y, z, w."
        )
    return root_quat
