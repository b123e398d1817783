"""The two kinds of trial: from the clip's first frame, and from standing."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pfmhr import CONTROL_HZ, rotations
from pfmhr.control.controller import REST_STEPS
from pfmhr.control.signals import DAMPED, Mode, Request
from pfmhr.motion.standing import standing
from pfmhr.robot import g1
from pfmhr.robot.poses import bodies_of, turned
from pfmhr.rotations import Array
from pfmhr_sim2real.sim.robot import Physique
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.judge import Failure, Judge
from pfmhr_sim2real.validation.rig import Driver, Rig

STAND_STEPS, RESUME_STEPS = 3 * CONTROL_HZ, 2 * CONTROL_HZ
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
    """From standing into the clip, out of it early, and back in. Outcomes are as in `Trial.hand_back`."""

    entry: str
    hand_back: str | None
    resumption: str | None
    steps: int


def _follow(case: Case, index: int, rig: Rig, heading: float, shift: Array, pause: int | None = None) -> Trial:
    """Judge the clip that has just begun, which `heading` and then `shift` place in the simulator's world.

    Rows and `pause` count from the frame at which it has begun.
    """
    robot, reference, begun = rig.robot, case.program.reference, max(rig.command.frame, 0)
    judge, frames = Judge(reference, case.program.policy.spec.anchor), len(reference) - begun
    poses, (joint_error, body_error) = np.empty((frames, 7 + g1.NUM_JOINTS)), np.empty((2, frames))
    measured, targets, torque, peak = np.zeros((4, frames, g1.NUM_JOINTS))
    failure, paused = None, False
    forbidden = set() if reference.scene.contacts is None else set(reference.scene.forbidden)
    for first in range(0, frames, _STRETCH):
        for row in range(first, min(first + _STRETCH, frames)):
            poses[row], measured[row] = robot.true_pose(), rig.state.joint_pos
            targets[row], torque[row] = rig.command.target, rig.state.joint_torque
            if rig.alarm or rig.command.mode is not Mode.TRACKING:
                paused = not rig.alarm and rig.command.mode is Mode.STANDING and pause is not None and row > pause
                failure = None if paused else Failure(begun + row, "guard", rig.alarm or "the clip was stopped")
                break
            if forbidden and (touching := forbidden & robot.touching()):
                failure = Failure(begun + row, "contact", f"{min(touching)} touched the ground")
                break
            rig.step(Request.PAUSE if row == pause else Request.NONE)
            peak[row] = robot.peak_torque
        done = slice(first, row + 1)
        poses[done, :3] -= shift
        poses[done] = turned(poses[done], -heading)
        joint_error[done], body_error[done], lost = judge(begun + first, poses[done])
        failure = lost or failure
        if robot.diverged:
            failure = Failure(failure.frame if failure else begun + row, "diverged", "the simulation diverged")
        if failure or paused or (begun and row >= RESUME_STEPS - 1):
            break
    steps = (failure.frame - begun if failure else row) + 1
    rows = (joint_error, body_error, poses, measured, targets, torque, peak)
    return Trial(index, rig.heading, rig.physique, failure, *(array[:steps] for array in rows))


def _stand(rig: Rig, steps: int, ground: float = 0.0) -> str:
    """Let the standing policy work, and say what is wrong with where that leaves the robot."""
    start = rig.robot.true_pose()
    for _ in range(steps):
        if rig.alarm or rig.command.mode in DAMPED:
            return rig.alarm or "the controller was stopped"
        rig.step()
    pose = rig.robot.true_pose()
    upright = rotations.to_matrix(pose[3:7])[2, 2] > np.cos(MAX_STANDING_TILT)
    if rig.robot.diverged or not upright or abs(pose[2] - ground - standing(1.0).root_pos[0, 2]) > MAX_STANDING_SAG:
        return "it was not upright at the end"
    return "" if np.hypot(*(pose - start)[:2]) <= MAX_STANDING_DRIFT else "it staggered away"


def run_trial(case: Case, index: int, driver: Driver | None = None) -> Trial:
    """The clip from its first frame, and then the return to standing."""
    rig = Rig(case, index, Request.PLACED_ON_CLIP, driver)
    trial = _follow(case, index, rig, rig.heading, np.zeros(3))
    if trial.failure or not case.profile.hand_overs:
        return trial
    reference = case.program.reference
    ground = float(reference.scene.ground(reference.root_pos[-1]))
    return replace(trial, hand_back=_stand(rig, STAND_STEPS, ground), steps_after=rig.steps - len(trial))


def _play(case: Case, index: int, rig: Rig, pause: int | None = None) -> tuple[str, int]:
    """Start the clip from standing. Returns what went wrong, and the number of frames played."""
    rig.step(Request.PLAY)
    while rig.command.mode is Mode.ENTERING:
        rig.step()
    pose, anchor = rig.robot.true_pose()[None], g1.BODY_NAMES.index(case.program.policy.spec.anchor)
    pos, rot = (part[0, anchor] for part in bodies_of(pose))
    ref_pos, ref_rot = (part[max(rig.command.frame, 0), anchor] for part in case.program.reference.bodies)
    heading = float(rotations.heading_offset(rot, ref_rot))
    shift = (pos - rotations.to_matrix(rotations.about_z(heading)) @ ref_pos) * (1, 1, 0)
    trial = _follow(case, index, rig, heading, shift, pause)
    return f"{trial.failure.detail} at {trial.failure.frame / CONTROL_HZ:.1f} s" if trial.failure else "", len(trial)


def run_session(case: Case, index: int, driver: Driver | None = None) -> Session:
    """As an operator would: stand, play, pause and go on. The sessions' pauses are spread over the clip."""
    rig, frames = Rig(case, index, Request.PLACED_STANDING, driver), len(case.program.reference)
    if entry := _stand(rig, REST_STEPS):
        return Session(entry, None, None, rig.steps)
    entry, played = _play(case, index, rig, int(frames * (index + rig.rng.uniform()) / case.profile.trials))
    hand_back = None if entry else _stand(rig, STAND_STEPS)
    resumption = _play(case, index, rig)[0] if hand_back == "" and played < frames else None
    return Session(entry, hand_back, resumption, rig.steps)
