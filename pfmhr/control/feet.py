"""What the joint torques and encoders say about each foot: its load, and the point on which it stands."""

from typing import NamedTuple

import numpy as np
import pinocchio as pin

from pfmhr.control.signals import RobotState
from pfmhr.robot import g1
from pfmhr.robot.kinematics import LiveKinematics
from pfmhr.rotations import Array

WEIGHT = g1.MASS * g1.GRAVITY

_FEET = g1.body_ids(g1.FEET)
_CORNERS = np.array(g1.SOLE_POINTS) - (0, 0, g1.SOLE_RADIUS)
_SOLE_MIN, _SOLE_MAX = _CORNERS.min(axis=0), _CORNERS.max(axis=0)
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])
# How far each equation of motion is off, in N or N m, because joint accelerations are not measured:
# the pelvis's force and moment, then each leg from hip to ankle.
_EQUATION_WEIGHT = 1 / np.array([30.0] * 3 + [30.0] * 3 + 2 * [15.0, 15.0, 5.0, 5.0, 0.5, 0.5]) ** 2
_WRENCH_PRIOR = np.diag(1 / np.array(2 * [60.0, 60.0, 200.0, 50.0, 50.0, 50.0]) ** 2)


def cross(a: Array, b: Array) -> Array:
    """Several times faster than `np.cross` on so few vectors."""
    return a.take(_NEXT, -1) * b.take(_PREVIOUS, -1) - a.take(_PREVIOUS, -1) * b.take(_NEXT, -1)


class Feet(NamedTuple):
    """Left foot, then right. Poses and velocities are in world axes, relative to the pelvis."""

    pose: Array
    """3 x 4 each."""
    height: Array
    """Of the sole's lowest corner."""
    load: Array
    """Vertical force, in N."""
    pressure_centre: Array
    """In the foot's own frame. It is at rest even while the foot rolls over its heel or toe."""
    velocity: Array
    """Of the centre of pressure."""


def sense_feet(kinematics: LiveKinematics, state: RobotState) -> Feet:
    """Fit both feet's wrenches to the legs' torques and the accelerometer together.

    The torques alone are not enough, because a straight knee carries any load with no torque.
    """
    model, data = kinematics.model, kinematics.data
    pose = np.array([kinematics.placements[foot].homogeneous for foot in _FEET])[:, :3]
    up = pose[:, 2, :3]
    height = pose[:, 2, 3] + (up @ _CORNERS.T).min(axis=1)
    pin.computeJointJacobians(model, data)
    jacobian = np.concatenate([pin.getJointJacobian(model, data, foot + 1, pin.LOCAL) for foot in _FEET])[:, :18]

    acceleration = np.zeros(model.nv)
    acceleration[:3] = state.accel - g1.GRAVITY * kinematics.placements[0].rotation[2]
    external = pin.rnea(model, data, kinematics.q, np.zeros(model.nv), acceleration)[:18].copy()
    external[6:] -= state.joint_torque[:12]
    near_floor = np.exp((height.min() - height) / 0.015)
    guess = np.zeros((2, 6))
    guess[:, :3] = up * (near_floor * (WEIGHT / near_floor.sum()))[:, None]
    weighted = jacobian * _EQUATION_WEIGHT
    wrench = np.linalg.solve(
        weighted @ jacobian.T + _WRENCH_PRIOR, weighted @ external + _WRENCH_PRIOR @ guess.ravel()
    ).reshape(2, 6)

    depth, normal = _SOLE_MIN[2], np.maximum(wrench[:, 2], 0.1 * WEIGHT)
    centre = np.full((2, 3), depth)
    centre[:, 0] = (depth * wrench[:, 0] - wrench[:, 4]) / normal
    centre[:, 1] = (depth * wrench[:, 1] + wrench[:, 3]) / normal
    centre = np.minimum(np.maximum(centre, _SOLE_MIN), _SOLE_MAX)
    twist = (jacobian[:, 3:] @ np.concatenate([state.gyro, state.joint_vel[:12]])).reshape(2, 6)
    velocity = pose[..., :3] @ (twist[:, :3] + cross(twist[:, 3:], centre))[..., None]
    return Feet(pose, height, (wrench[:, :3] * up).sum(axis=1), centre, velocity[..., 0])
