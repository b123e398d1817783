import numpy as np
import pytest

from helpers import state_on
from pfmhr import rotations
from pfmhr.control.controller import Controller
from pfmhr.control.estimator import BaseEstimator
from pfmhr.control.feet import WEIGHT, sense_feet
from pfmhr.control.program import load_program
from pfmhr.control.signals import RobotState
from pfmhr.robot import g1
from pfmhr.robot.kinematics import LiveKinematics
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.trial import run_trial


class Listening(Controller):
    """Runs a second estimator on the same states, with noise on the torques and the accelerometer as well."""

    def __init__(self, case):
        super().__init__(case.program)
        self.kinematics, self.rng = LiveKinematics(), np.random.default_rng(0)
        self.estimator, self.rows = BaseEstimator(self.kinematics), []

    def step(self, state, notice):
        noisy = RobotState(state.time, state.values.copy())
        noisy.joint_torque[:] += self.rng.uniform(-1, 1, 29)
        noisy.accel[:] += self.rng.uniform(-0.5, 0.5, 3) + 0.1
        self.kinematics.update(noisy.quat, noisy.joint_pos)
        self.estimator.update(noisy)
        self.rows.append([*self.estimator.position, *self.estimator.velocity, *sense_feet(self.kinematics, noisy).load])
        return super().step(state, notice)


@pytest.mark.parametrize("name", ["fence", "launcher", "punch"])
def test_the_estimate_follows_the_truth(shared_policy, name):
    case = make_case(load_program(shared_policy(name)), seed=77)
    trial = run_trial(case, 0, listener := Listening(case))
    position, velocity, loads = np.hsplit(np.array(listener.rows[: len(trial)]), [3, 6])
    turn = rotations.to_matrix(rotations.about_z(trial.heading))
    truth = trial.poses[:, :3] - trial.poses[0, :3] * (1, 1, 0)
    imu = truth + rotations.to_matrix(trial.poses[:, 3:7]) @ g1.IMU_POS
    error = (position @ turn - truth)[25:]
    assert np.abs(error[:, :2]).max() < 0.2
    assert np.abs(error[:, 2]).max() < 0.04
    assert np.sqrt(np.mean((velocity @ turn - np.gradient(imu, 0.02, axis=0)) ** 2)) < 0.08
    assert loads.sum(axis=1).mean() == pytest.approx(WEIGHT, rel=0.1)


def test_in_flight_the_accelerometer_carries_the_estimate(demo):
    kinematics = LiveKinematics()
    estimator, state = BaseEstimator(kinematics), state_on(demo)
    state.accel[:] = 0
    kinematics.update(state.quat, state.joint_pos)
    for step in range(16):
        state.time = step / 50
        estimator.update(state)
    assert estimator.velocity == pytest.approx([0, 0, -9.81 * 0.3], abs=0.15)
