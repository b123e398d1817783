"""Inverse kinematics of the legs, with pinocchio."""

import numpy as np
import pinocchio as pin

from pfmhr.robot import g1
from pfmhr.robot.kinematics import LiveKinematics
from pfmhr.rotations import Array

_ITERATIONS = 25
_KNEES, _BENT_KNEE = [3, 9], 0.4
"""A knee is not straightened past this to reach a foot's place: near straight, it would snap."""
_DAMPING = 1e-3 * np.eye(6)
_WEIGHTS = np.array([1, 1, 1, 0.2, 0.2, 0.2])  # where an ankle is at its limit, position matters more


def _step(jacobian: Array, error: Array, least: Array, most: Array) -> Array:
    """Least squares within bounds. Merely clipped, the other joints would keep making up for one that cannot move."""
    step, free = np.zeros(len(least)), np.ones(len(least), bool)
    while True:
        moving, left = jacobian * free, error - jacobian @ (step * ~free)
        wanted = np.where(free, np.linalg.solve(moving.T @ moving + _DAMPING, moving.T @ left), step)
        step = np.clip(wanted, least, most)
        excess = np.abs(wanted - step)
        if not excess.max() > 0:
            return step
        free[excess.argmax()] = False


def place_feet(root_pos: Array, root_quat: Array, joint_pos: Array, foot_pos: Array, foot_rot: Array) -> Array:
    """`joint_pos` with its legs bent to put the feet, (frames, 2, ...), as near their targets as they reach."""
    kinematics, solved = LiveKinematics(), joint_pos.copy()
    model, data = kinematics.model, kinematics.data
    for frame, q in enumerate(solved):
        lower = g1.LOWER.copy()
        lower[_KNEES] = np.minimum(q[_KNEES], _BENT_KNEE)
        q[_KNEES] = np.maximum(q[_KNEES], _BENT_KNEE)  # from straight, no small step shortens a leg
        for _ in range(_ITERATIONS):
            kinematics.update(root_quat[frame], q)
            pin.computeJointJacobians(model, data)
            largest = 0.0
            for side, foot in enumerate(g1.body_ids(g1.FEET)):
                leg, pose = slice(6 * side, 6 * side + 6), kinematics.placements[foot]
                offset = foot_pos[frame, side] - root_pos[frame] - pose.translation
                error = _WEIGHTS * np.concatenate([offset, pin.log3(foot_rot[frame, side] @ pose.rotation.T)])
                jacobian = pin.getJointJacobian(model, data, foot + 1, pin.LOCAL_WORLD_ALIGNED)[:, 6:][:, leg]
                step = _step(_WEIGHTS[:, None] * jacobian, error, lower[leg] - q[leg], g1.UPPER[leg] - q[leg])
                q[leg] += step
                largest = max(largest, np.abs(step).max())
            if largest < 1e-5:
                break
    return solved
