"""The controller behind the local socket: the policy node, less everything that is ROS."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pfmhr import CONTROL_HZ
from pfmhr.channel import Channel, Question, Reply
from pfmhr.control.controller import Controller, Refused
from pfmhr.control.program import Program
from pfmhr.control.signals import DAMPED, QUIET, Command, Mode, Request, Vitals, damping_command
from pfmhr.telemetry import Level, Status

_POLL_SECONDS = 0.05


class Server:
    """`run` answers states in one thread. The other methods may be called from any other."""

    def __init__(self, socket: Path, on_step: Callable[[Question, Command], None], log: Callable[[str], None]) -> None:
        self.caution = ""
        """A reason of this side's own to return to standing."""
        self._socket, self._on_step, self._log = socket, on_step, log
        self._controller: Controller | None = None
        self._lock, self._connected = threading.Lock(), False
        self._notice, self._command = QUIET, damping_command()
        self._step_seconds: deque[float] = deque([0.0], maxlen=CONTROL_HZ)

    def load(self, program: Program) -> None:
        controller = Controller(program)
        with self._lock:
            if (old := self._controller) and old.mode not in DAMPED:
                raise Refused("the robot is armed; damp it first")
            if old and old.fault:
                controller.trip(old.fault)
            self._controller = controller

    def _ready(self) -> Controller:
        if self._controller is None or not self._connected:
            raise Refused("there is no clip yet" if self._connected else "no robot is connected")
        return self._controller

    def play(self) -> None:
        with self._lock:
            self._ready().request(Request.PLAY)

    def abort(self) -> None:
        with self._lock:
            if self._ready().mode not in (Mode.ENTERING, Mode.TRACKING):
                raise Refused("no clip is playing")
            self._ready().request(Request.BALANCE)

    def damp(self) -> None:
        with self._lock:
            self._ready().trip("damping was asked for")

    def status(self) -> Status:
        with self._lock:
            command, notice, controller = self._command, self._notice, self._controller
            values: dict[str, Any] = {"mode": command.mode.name.lower(), "frame": command.frame}
            values["slowest_step_ms"] = f"{1000 * max(self._step_seconds):.2f}"
        values |= {name: f"{value:.3g}" for name, value in zip(Vitals._fields, notice.vitals, strict=True)}
        if controller is None or not self._connected:
            return Status(Level.WARN, f"waiting for {'a clip' if self._connected else 'the robot'}", values)
        level = Level.ERROR if command.fault else Level.WARN if notice.caution else Level.OK
        return Status(level, command.fault or notice.caution or values["mode"], values | controller.program.hashes)

    def _step(self, robot: Channel, question: Question) -> None:
        began, (stamp_ns, state, notice) = time.perf_counter(), question
        if self.caution:
            notice = notice._replace(caution=notice.caution or self.caution)
        with self._lock:
            controller, last, noticed = self._controller, self._command, self._notice
            command = controller.step(state, notice) if controller else damping_command()
            robot.send_reply(Reply(stamp_ns, command, controller.program.identity if controller else b""))
            self._step_seconds.append(time.perf_counter() - began)
            self._command, self._notice = command, notice
        self._on_step(question, command)
        if command.mode is not last.mode:
            self._log(f"fault: {command.fault}" if command.fault else command.mode.name.lower())
        if notice.caution.partition(":")[0] != noticed.caution.partition(":")[0]:
            self._log(f"caution: {notice.caution or 'over'}")
        if controller and controller.refusal:
            self._log(f"refused: {controller.refusal}")
            controller.refusal = ""

    def run(self, stopping: threading.Event) -> None:
        """Every way out of a connection closes it, which the link answers with damping."""
        while not stopping.is_set():
            if (robot := Channel.connect(self._socket)) is None:
                time.sleep(_POLL_SECONDS)
                continue
            self._connected = True
            try:
                with contextlib.closing(robot), contextlib.suppress(ConnectionError):
                    while not stopping.is_set():
                        if question := robot.receive_question(_POLL_SECONDS):
                            self._step(robot, question)
            finally:
                with self._lock:
                    self._connected = False
                    if self._controller and self._controller.mode not in DAMPED:
                        cause = "the policy node shut down" if stopping.is_set() else "the robot's connection was lost"
                        self._command = self._controller.trip(cause)
                        self._log(f"fault: {cause}")
