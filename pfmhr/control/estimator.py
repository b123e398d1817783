"""Base position and velocity from what a G1 reports. It assumes a level floor, touched only by the feet."""

import numpy as np

from pfmhr import CONTROL_DT
from pfmhr.control.feet import WEIGHT, cross, sense_feet
from pfmhr.control.signals import RobotState
from pfmhr.robot import g1
from pfmhr.robot.kinematics import LiveKinematics

FULL_CONTACT_LOAD = 0.35 * WEIGHT
LIFT_SCALE = 0.03
"""A foot this much above the other, in m, counts 1/e as much."""
LEG_VELOCITY_NOISE = 0.24
SLIP_SCALE = 0.3
"""A foot that contradicts the prediction by this much, in m/s, counts a quarter as much."""
PREDICTION_NOISE = 0.04
ALIASING = 0.18
"""One accelerometer sample stands for a whole step, so a jolt between samples adds uncertainty."""
INERTIAL_STEP_WEIGHT = 0.03
HEIGHT_GAIN = 0.45

_UP = np.array([0.0, 0.0, 1.0])


class BaseEstimator:
    """A Kalman filter: the accelerometer predicts, and each foot corrects as far as it is planted.

    A foot counts for less the lighter its load, the higher it is, and the more it contradicts the
    prediction, which is how a slip shows. In flight the accelerometer carries the estimate alone.
    """

    def __init__(self, kinematics: LiveKinematics) -> None:
        self._kinematics = kinematics
        self.position = np.zeros(3)
        """Of the pelvis, in the IMU's world axes, with z above the floor."""
        self.velocity = np.zeros(3)
        """Of the IMU, in the same axes."""
        self._time: float | None = None

    def reset(self) -> None:
        """The next update starts again at x = y = 0, with the lowest foot on the floor."""
        self._time = None

    def update(self, state: RobotState) -> None:
        """Advance to `state`, whose pose the kinematics already hold."""
        rot = self._kinematics.placements[0].rotation
        feet = sense_feet(self._kinematics, state)
        imu, accel = rot @ g1.IMU_POS, rot @ state.accel - g1.GRAVITY * _UP
        if self._time is None:
            self.position, self.velocity, self._variance = -feet.height.min() * _UP, np.zeros(3), 0.25
            self._time, self._last = state.time, (feet.pose, imu, accel)
        last_pose, last_imu, last_accel = self._last
        dt = min(max(state.time - self._time, 0.0), 5 * CONTROL_DT)

        jolt = accel - last_accel
        predicted = self.velocity + (accel + last_accel) * (dt / 2)
        variance = self._variance + PREDICTION_NOISE**2 + (ALIASING * dt) ** 2 * jolt.dot(jolt)
        surprise = rot @ cross(state.gyro, g1.IMU_POS) - feet.velocity - predicted
        planted = np.minimum(np.maximum(feet.load / FULL_CONTACT_LOAD, 0.0), 1.0) ** 2
        planted *= np.exp((feet.height.min() - feet.height) / LIFT_SCALE)
        trust = planted / (1 + (surprise * surprise).sum(axis=1) / (SLIP_SCALE**2 + variance)) ** 2
        total = trust.sum()
        self._variance = 1 / (1 / variance + total / LEG_VELOCITY_NOISE**2)
        velocity = predicted + trust @ surprise * (self._variance / LEG_VELOCITY_NOISE**2)

        # Differences of foot poses, unlike integrated speeds, do not accumulate encoder noise.
        moved = feet.pose - last_pose
        leg_steps = -(moved[..., :3] @ feet.pressure_centre[..., None])[..., 0] - moved[..., 3]
        inertial_step = (self.velocity + velocity) * (dt / 2) - (imu - last_imu)
        share = trust / (total + INERTIAL_STEP_WEIGHT)
        self.position = self.position + inertial_step + share @ (leg_steps - inertial_step)
        self.position[2] -= HEIGHT_GAIN * share @ (self.position[2] + feet.height)
        self.velocity, self._time, self._last = velocity, state.time, (feet.pose, imu, accel)
