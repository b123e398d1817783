"""The one controller that validation, the rehearsal and the ROS node all run."""

from collections.abc import Callable

import numpy as np

from pfmhr import CONTROL_HZ, rotations
from pfmhr.control import guards
from pfmhr.control.blending import Glide, blend
from pfmhr.control.program import Program
from pfmhr.control.signals import DAMPED, QUIET, Command, Mode, Notice, Request, RobotState, damping_command
from pfmhr.control.tracker import Tracker
from pfmhr.motion.standing import standable, standing
from pfmhr.robot import g1
from pfmhr.rotations import Array

BLEND_STEPS = 10
REST_STEPS = CONTROL_HZ
"""The robot stands at least this long between two clips."""
_RAMP_SPEED, _RAMP_SECONDS, _ARM_SPEED = 0.5, 2.0, 1.2
_POSE_STIFFNESS, _POSE_DAMPING = 2.5, 1.5
"""Times the standing policy's gains, which are too soft to carry the robot without the policy."""
_MAX_POSED_TILT = 0.35
_UP = np.array([0.0, 0.0, 1.0])


class Refused(Exception):
    """A request that the controller's present mode does not allow. The message says what to do first."""


class Controller:
    """Call `step` once per control period: passive, ramping, posed, standing, entering, tracking, standing."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.mode, self.fault = Mode.PASSIVE, ""
        self.refusal = ""
        """Why the last request in a notice was refused. Whoever reports it resets it."""
        self.tracker, self._stander = Tracker(program.policy), Tracker(program.standing)
        self._clip, self._stand = program.reference.prepared(), standing(1.0).prepared()
        self._standable = standable(self._clip, BLEND_STEPS)
        self._standable[:BLEND_STEPS] = False
        spec = program.standing.spec
        self._pose_gains = _POSE_STIFFNESS * spec.stiffness, _POSE_DAMPING * spec.damping
        self._bounds = guards.StateBounds(g1.VARIANTS)
        self._step, self._caution, self._leaving, self._tilted = 0, "", False, False
        self._glide = Glide(g1.STANDING_POSE, g1.STANDING_POSE, _ARM_SPEED)
        self._outgoing: Callable[[RobotState], Command] | None = None
        """The behaviour that is being faded out."""

    def trip(self, fault: str) -> Command:
        """Damp and latch. The first fault is the one that is kept."""
        self.mode, self.fault = Mode.FAULT, self.fault or fault
        return damping_command(self.fault)

    def request(self, request: Request) -> None:
        """It takes effect in the next step. One that does not fit the mode raises `Refused`."""
        mode = self.mode
        if request is Request.PLACED_ON_CLIP:
            self.fault = ""
            self._enter(Mode.TRACKING)
        elif request is Request.PLACED_STANDING:
            self.fault = ""
            self._begin_standing(g1.STANDING_POSE)
        elif request in (Request.CLEAR, Request.REMOVED):
            if mode is Mode.FAULT or request is Request.REMOVED:
                self.mode, self.fault = Mode.PASSIVE, ""
        elif mode is Mode.FAULT:
            raise Refused(f"a fault is latched ({self.fault}); press start to clear it")
        elif request is Request.STAND and mode is Mode.PASSIVE:
            self._enter(Mode.RAMPING)
        elif request is Request.BALANCE and mode is Mode.POSED:
            if self._tilted:
                raise Refused("the robot is not upright")
            self._begin_standing(g1.STANDING_POSE, lambda _: self._posed(g1.STANDING_POSE))
        elif request is Request.BALANCE and mode in (Mode.STANDING, Mode.ENTERING, Mode.TRACKING):
            self._leaving = True
        elif request is Request.PLAY and mode is Mode.STANDING:
            if self._caution or self._step < max(REST_STEPS, self._glide.steps):
                raise Refused(self._caution or "the robot is still coming to rest")
            self._glide_arms(g1.STANDING_POSE, self._clip.joint_pos[0])
            self._enter(Mode.ENTERING)
        else:
            raise Refused(f"the controller is {mode.name.lower()}; the order is L2+up, R2+A, then a clip")

    def _enter(self, mode: Mode, outgoing: Callable[[RobotState], Command] | None = None) -> None:
        self.mode, self._step, self._leaving, self._outgoing = mode, 0, False, outgoing

    def _glide_arms(self, start: Array, end: Array) -> None:
        ends = np.tile(g1.STANDING_POSE, (2, 1))
        ends[:, g1.ARMS] = start[g1.ARMS], end[g1.ARMS]
        self._glide = Glide(ends[0], ends[1], _ARM_SPEED)

    def _begin_standing(self, pose: Array, outgoing: Callable[[RobotState], Command] | None = None) -> None:
        self._glide_arms(pose, g1.STANDING_POSE)
        self._enter(Mode.STANDING, outgoing)

    def _posed(self, target: Array) -> Command:
        return Command(target, *self._pose_gains, self.mode)

    def _follow(self, tracker: Tracker, frame: int, state: RobotState, joints: Array | None = None) -> Command:
        target = tracker.step(frame, state, joints)
        return Command(target, tracker.spec.stiffness, tracker.spec.damping, self.mode, frame if joints is None else -1)

    def _hand_over(self) -> None:
        """Make the changes of mode that are due."""
        step, last, leaving = self._step, len(self._clip) - 1, self._leaving or self._caution
        if self.mode is Mode.TRACKING:
            if step > last or (leaving and self._standable[step]):
                self._begin_standing(
                    self._clip.joint_pos[min(step, last)],
                    lambda state: self._follow(self.tracker, min(step + self._step, last), state),
                )
        elif self.mode is Mode.ENTERING:
            joints = self._glide.at(step)
            if leaving:
                self._begin_standing(joints)
            elif step >= self._glide.steps:
                self._enter(Mode.TRACKING, lambda state: self._follow(self._stander, 0, state, joints))
        elif self.mode is Mode.RAMPING and step and step >= self._glide.steps:
            self._enter(Mode.POSED)

    def _hold_pose(self, state: RobotState) -> tuple[Command, str]:
        up = rotations.to_matrix(state.quat)[2]
        self._tilted = up[2] < np.cos(_MAX_POSED_TILT)
        if self.mode is Mode.POSED:
            return self._posed(g1.STANDING_POSE), guards.fallen(up, _UP)
        if self._step == 0:
            self._glide = Glide(state.joint_pos.copy(), g1.STANDING_POSE, _RAMP_SPEED, _RAMP_SECONDS)
        return self._posed(self._glide.at(self._step)[: g1.NUM_JOINTS]), guards.fallen(up, _UP)

    def _run_policy(self, state: RobotState) -> tuple[Command, str]:
        step, on_clip = self._step, self.mode is Mode.TRACKING
        tracker = self.tracker if on_clip else self._stander
        if step == 0 and self.mode is not Mode.ENTERING:
            tracker.begin(self._clip if on_clip else self._stand, state)
        if on_clip:
            command = self._follow(tracker, step, state)
        else:
            command = self._follow(tracker, 0, state, self._glide.at(step))
        if self._outgoing and step < BLEND_STEPS:
            command = blend(self._outgoing(state), command, (step + 1) / (BLEND_STEPS + 1))
        seen = tracker.observed
        return command, (
            guards.corrupt_target(command.target)
            or guards.fallen(seen.anchor_rot[2], seen.ref_anchor_rot[2])
            or guards.collapsed(state.joint_pos, seen.ref_command)
        )

    def step(self, state: RobotState, notice: Notice = QUIET) -> Command:
        self._caution = notice.caution
        if notice.request:
            try:
                self.request(notice.request)
            except Refused as refusal:
                self.refusal = str(refusal)
        if notice.fault:
            return self.trip(notice.fault)
        if self.mode in DAMPED:
            return damping_command(self.fault)
        if fault := self._bounds.broken(state):
            return self.trip(fault)
        self._hand_over()
        command, fault = self._hold_pose(state) if self.mode < Mode.STANDING else self._run_policy(state)
        self._step += 1
        return self.trip(fault) if fault else command
