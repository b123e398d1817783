"""The one controller that validation and the ROS node both run."""

from pfmhr.control import guards
from pfmhr.control.signals import Command, Mode, RobotState, damping_command
from pfmhr.control.tracker import Tracker
from pfmhr.motion.clip import Reference
from pfmhr.policy.load import Policy


class Refused(Exception):
    """A request that the controller's present mode does not allow. The message says what to do first."""


class Controller:
    """Call `step` once per control period. It damps until `start`, and after `stop` or any fault."""

    def __init__(self, policy: Policy, reference: Reference | None = None) -> None:
        self.tracker = Tracker(policy)
        self.mode = Mode.PASSIVE
        self.fault = ""
        self.reference: Reference | None = None
        self._next_frame = 0
        if reference is not None:
            self.load(reference)

    @property
    def running(self) -> bool:
        return self.mode is Mode.TRACKING or self.mode is Mode.HOLDING

    def load(self, reference: Reference) -> None:
        """Set the clip that the next start plays."""
        if self.running:
            raise Refused("a clip is playing; stop it first")
        self.reference = reference.prepared()

    def start(self) -> None:
        """Play the clip from its first frame, from wherever the next state finds the robot."""
        if self.mode is Mode.FAULT:
            raise Refused(f"a fault is latched ({self.fault}); clear it first")
        if self.mode is Mode.TRACKING:
            raise Refused("a clip is playing; stop it first")
        if self.reference is None:
            raise Refused("there is no clip yet")
        self.mode, self._next_frame = Mode.TRACKING, 0

    def stop(self) -> None:
        """Go to damping. A latched fault stays latched."""
        if self.running:
            self.mode = Mode.PASSIVE

    def trip(self, fault: str) -> Command:
        """Damp and latch. The first fault is the one that is kept."""
        self.mode, self.fault = Mode.FAULT, self.fault or fault
        return damping_command(self.fault)

    def clear(self) -> None:
        """Unlatch a fault. Nothing moves until the next start."""
        if self.mode is Mode.FAULT:
            self.mode, self.fault = Mode.PASSIVE, ""

    def step(self, state: RobotState) -> Command:
        if not self.running:
            return damping_command(self.fault)
        if fault := guards.corrupt_state(state):
            return self.trip(fault)
        tracker, reference, frame = self.tracker, self.reference, self._next_frame
        assert reference is not None
        if frame == 0:
            tracker.begin(reference, state)
        if frame == len(reference):
            self.mode = Mode.HOLDING
            frame -= 1
        target = tracker.step(frame, state)
        seen = tracker.observed
        if fault := guards.corrupt_target(target) or guards.fallen(seen.anchor_rot, seen.ref_anchor_rot):
            return self.trip(fault)
        self._next_frame = frame + 1
        return Command(target, tracker.spec.stiffness, tracker.spec.damping, self.mode, frame)
