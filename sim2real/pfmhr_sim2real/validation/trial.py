"""The two kinds of trial: from the clip's first frame, and from standing."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pfmhr import CONTROL_HZ, rotations
from pfmhr.control.controller import REST_STEPS
from pfmhr.control.signals import DAMPED, Mode, Request
from pfmhr.motion.standing import standing
from pfmhr.robot import g1
from pfmhr.robot.kinematics import body_poses
from pfmhr.rotations import Array
from pfmhr_sim2real.sim.robot import Physique
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.judge import Failure, Judge
from pfmhr_sim2real.validation.rig import Driver, Rig, turned

STAND_STEPS = 3 * CONTROL_HZ
MAX_STANDING_SAG, MAX_STANDING_TILT, MAX_STANDING_DRIFT = 0.1, 0.4, 1.0
_STRETCH = 50
"""Steps simulated between two looks by the judge. A trial still ends at its first bad frame."""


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
    hand_back: str | None = field(default=None, kw_only=True)
    """What went wrong in the return to standing: empty if nothing did, None if it was not tried."""
    steps_after: int = field(default=0, kw_only=True)

    def __len__(self) -> int:
        return len(self.poses)


class Session(NamedTuple):
    """From standing into the clip, and back after an abort. Outcomes are as in `Trial.hand_back`."""

    entry: str
    hand_back: str | None
    steps: int


def _follow(case: Case, index: int, rig: Rig, heading: float, shift: Array, abort: int | None = None) -> Trial:
    """Judge the clip that has just begun, which `heading` and then `shift` place in the simulator's world."""
    robot, frames = rig.robot, len(case.program.reference)
    judge, poses = Judge(case.program.reference, case.program.policy.spec.anchor), np.empty((frames, 7 + g1.NUM_JOINTS))
    measured, targets, torque, peak = (np.zeros((frames, g1.NUM_JOINTS)) for _ in range(4))
    joint_error, body_error = np.empty(frames), np.empty(frames)
    failure, aborted = None, False
    for first in range(0, frames, _STRETCH):
        for frame in range(first, min(first + _STRETCH, frames)):
            poses[frame], measured[frame] = robot.true_pose(), rig.state.joint_pos
            targets[frame], torque[frame] = rig.command.target, rig.state.joint_torque
            if rig.alarm or rig.command.mode is not Mode.TRACKING:
                aborted = not rig.alarm and rig.command.mode is Mode.STANDING and abort is not None and frame > abort
                failure = None if aborted else Failure(frame, "guard", rig.alarm or "the clip was stopped")
                break
            rig.step(Request.BALANCE if frame == abort else Request.NONE)
            peak[frame] = robot.peak_torque
        done = slice(first, frame + 1)
        poses[done, :3] -= shift
        poses[done] = turned(poses[done], -heading)
        joint_error[done], body_error[done], lost = judge(first, poses[done])
        failure = lost or failure
        if robot.diverged:
            failure = Failure((failure or Failure(frame, "", "")).frame, "diverged", "the simulation diverged")
        if failure or aborted:
            break
    steps = (failure.frame if failure else frame) + 1
    rows = (joint_error, body_error, poses, measured, targets, torque, peak)
    return Trial(index, rig.heading, rig.physique, failure, *(array[:steps] for array in rows))


def _stand(rig: Rig, steps: int) -> str:
    """Let the standing policy work, and say what is wrong with where that leaves the robot."""
    start = rig.robot.true_pose()
    for _ in range(steps):
        if rig.alarm or rig.command.mode in DAMPED:
            return rig.alarm or "the controller was stopped"
        rig.step()
    pose = rig.robot.true_pose()
    upright = rotations.to_matrix(pose[3:7])[2, 2] > np.cos(MAX_STANDING_TILT)
    if rig.robot.diverged or not upright or abs(pose[2] - standing(1.0).root_pos[0, 2]) > MAX_STANDING_SAG:
        return "it was not upright at the end"
    return "" if np.hypot(*(pose - start)[:2]) <= MAX_STANDING_DRIFT else "it staggered away"


def run_trial(case: Case, index: int, driver: Driver | None = None) -> Trial:
    """The clip from its first frame, and then the return to standing."""
    rig = Rig(case, index, Request.PLACED_ON_CLIP, driver)
    trial = _follow(case, index, rig, rig.heading, np.zeros(3))
    if trial.failure or not case.profile.hand_overs:
        return trial
    return replace(trial, hand_back=_stand(rig, STAND_STEPS), steps_after=rig.steps - len(trial))


def run_session(case: Case, index: int, driver: Driver | None = None) -> Session:
    """As an operator would: stand, play the clip, and abort it. The sessions' aborts are spread over the clip."""
    rig, reference = Rig(case, index, Request.PLACED_STANDING, driver), case.program.reference
    if problem := _stand(rig, REST_STEPS):
        return Session(problem, None, rig.steps)
    rig.step(Request.PLAY)
    while rig.command.mode is Mode.ENTERING:
        rig.step()
    pose, anchor = rig.robot.true_pose()[None], g1.BODY_NAMES.index(case.program.policy.spec.anchor)
    (pos, rot), (ref_pos, ref_rot) = (
        (part[0, anchor] for part in bodies)
        for bodies in (body_poses(pose[:, :3], pose[:, 3:7], pose[:, 7:]), reference.bodies)
    )
    heading = float(rotations.heading_offset(rot, ref_rot))
    shift = (pos - rotations.to_matrix(rotations.about_z(heading)) @ ref_pos) * (1, 1, 0)
    abort = int(len(reference) * (index + rig.rng.uniform()) / case.profile.trials)
    if failure := _follow(case, index, rig, heading, shift, abort).failure:
        return Session(f"{failure.detail} at {failure.frame / CONTROL_HZ:.1f} s", None, rig.steps)
    return Session("", _stand(rig, STAND_STEPS), rig.steps)
