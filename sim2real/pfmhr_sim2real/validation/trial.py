"""One trial: a simulated robot, drawn from the profile, driven through the clip by a controller."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pfmhr import CONTROL_DT, CONTROL_HZ, rotations
from pfmhr.control import signals
from pfmhr.control.controller import Controller
from pfmhr.control.signals import Command, Mode, RobotState
from pfmhr.motion.clip import Reference
from pfmhr.robot import g1
from pfmhr.rotations import Array
from pfmhr_sim2real.sim.robot import Physique, SimulatedG1
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.judge import Failure, Judge

_STRETCH = 50
"""Steps simulated between two looks by the judge. A trial still ends at its first bad frame."""


class Driver(Protocol):
    """The controller, in this process or behind a socket."""

    def start(self) -> None: ...

    def step(self, state: RobotState) -> Command: ...


@dataclass(frozen=True, eq=False)
class Trial:
    """What happened, one row per step up to the end of the clip or the failure."""

    index: int
    heading: float
    physique: Physique
    failure: Failure | None
    joint_error: Array
    body_error: Array
    poses: Array
    """True position, quaternion and joints, in the reference's world frame."""
    measured_joint_pos: Array
    targets: Array
    torque: Array
    peak_torque: Array

    def __len__(self) -> int:
        return len(self.poses)


def _turned(poses: Array, heading: float) -> Array:
    turn = rotations.about_z(heading)
    position = poses[..., :3] @ rotations.to_matrix(turn).T
    return np.concatenate([position, rotations.multiply(turn, poses[..., 3:7]), poses[..., 7:]], axis=-1)


def _placed_robot(model: Any, physique: Physique, reference: Reference, heading: float) -> SimulatedG1:
    robot = SimulatedG1(model, physique)
    pose = np.concatenate([reference.root_pos[0], reference.root_quat[0], reference.joint_pos[0]])
    turn = rotations.to_matrix(rotations.about_z(heading))
    velocities = turn @ reference.root_lin_vel[0], turn @ reference.root_ang_vel[0], reference.joint_vel[0]
    robot.place(_turned(pose, heading), *velocities)
    return robot


def run_trial(case: Case, index: int, driver: Driver | None = None) -> Trial:
    """Trial `index` is the same for a given seed, however many are run and in whatever order."""
    reference, profile = case.reference, case.profile
    driver = driver or Controller(case.policy, reference)
    rng = np.random.default_rng([case.seed, index])
    heading, physique = profile.heading * rng.uniform(-1, 1), profile.draw_physique(rng)
    robot, judge = (
        _placed_robot(case.model, physique, reference, heading),
        Judge(reference, case.policy.spec.anchor),
    )
    push_period = round(profile.push_interval * CONTROL_HZ)
    push_phase = rng.integers(push_period)  # so that the trials together push at every moment of the clip

    frames = len(reference)
    poses = np.empty((frames, 7 + g1.NUM_JOINTS))
    measured, targets, torque, peak = (np.zeros((frames, g1.NUM_JOINTS)) for _ in range(4))
    joint_error, body_error = np.empty(frames), np.empty(frames)
    failure = None
    driver.start()
    for first in range(0, frames, _STRETCH):
        noise, tilt = profile.draw_noise(rng, _STRETCH)
        for frame in range(first, min(first + _STRETCH, frames)):
            values = robot.readings() + noise[frame - first]
            values[signals.QUAT] = values[signals.QUAT].dot(tilt[frame - first])
            state = RobotState(frame * CONTROL_DT, values)
            command = driver.step(state)
            poses[frame], measured[frame] = robot.true_pose(), state.joint_pos
            targets[frame], torque[frame] = command.target, state.joint_torque
            if command.mode in (Mode.FAULT, Mode.PASSIVE):
                failure = Failure(frame, "guard", command.fault or "the controller was stopped")
                break
            if frame % push_period == push_phase:
                robot.push(profile.draw_push(rng))
            robot.step(command)
            peak[frame] = robot.peak_torque
        done = slice(first, frame + 1)
        poses[done] = _turned(poses[done], -heading)
        joint_error[done], body_error[done], lost = judge(first, poses[done])
        failure = lost or failure
        if robot.diverged:
            failure = Failure((failure or Failure(frame, "", "")).frame, "diverged", "the simulation diverged")
        if failure:
            break
    steps = failure.frame + 1 if failure else frames
    rows = (joint_error, body_error, poses, measured, targets, torque, peak)
    return Trial(index, heading, physique, failure, *(array[:steps] for array in rows))
