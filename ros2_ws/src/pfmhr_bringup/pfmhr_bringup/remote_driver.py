"""The controller of a trial, when it lives in the policy node."""

import time

from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from pfmhr import CONTROL_DT
from pfmhr.channel import Channel, Reply
from pfmhr.control.signals import Command, Mode, RobotState, damping_command
from pfmhr_policy import messages
from pfmhr_policy.base import Interrupted, PfmhrNode


class RemoteDriver:
    """In lockstep the robot waits for each command. In real time it goes on under the last one."""

    def __init__(
        self,
        node: PfmhrNode,
        policy: Channel,
        identity: bytes,
        realtime: bool,
        autostart: bool,
        patience: float,
    ) -> None:
        self._node, self._policy, self._identity = node, policy, identity
        self._realtime, self._autostart, self._patience = realtime, autostart, patience
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._services = {name: node.create_client(Trigger, f"policy/{name}") for name in ("stop", "clear", "start")}
        self._stamp_ns, self._due = 0, 0.0
        self._command: Command | None = None
        self.steps = self.late = 0
        self.wall_seconds = 0.0
        self.gone = ""
        """Why the policy node can no longer be used, once that is so."""

    def _call(self, name: str) -> None:
        """Ask until the policy node agrees: at first it may lack its services or its clip."""
        client, refusal = self._services[name], "no answer"
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            if client.service_is_ready():
                future = client.call_async(Trigger.Request())
                while not future.done() and time.monotonic() < deadline:
                    self._node.spin_once(0.05)
                if future.done() and future.result().success:
                    return
                refusal = future.result().message if future.done() else refusal
            self._policy.receive_reply(0.1)
            self._node.spin_once(0.0)
        raise ConnectionError(f"policy/{name}: {refusal}")

    def start(self) -> None:
        self._command = None
        try:
            for name in ("stop", "clear", "start")[: 3 if self._autostart else 2]:
                self._call(name)
        except ConnectionError as error:
            self.gone = str(error)
        if not self._autostart:
            self._node.get_logger().info("holding the robot on the first frame until policy/start is called")

    def _send(self, state: RobotState) -> None:
        if self._node.stopping:
            raise Interrupted
        self._stamp_ns += messages.STEP_NS
        self._policy.send_state(self._stamp_ns, state)
        self._clock.publish(Clock(clock=messages.stamp(self._stamp_ns)))
        if self._stamp_ns // messages.STEP_NS % 10 == 0:
            self._node.spin_once(0.0)

    def _accept(self, reply: Reply) -> Command:
        if reply.command.stiffness.any() and reply.identity != self._identity:
            raise ConnectionError("it runs another policy or clip than the one being judged")
        return reply.command

    def _in_lockstep(self, state: RobotState) -> Command:
        self._send(state)
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            if (reply := self._policy.receive_reply(0.2)) is None:
                self._node.spin_once(0.0)
            elif reply.stamp_ns == self._stamp_ns:
                return self._accept(reply)
        raise ConnectionError(f"it did not answer for {self._patience:g} s")

    def _in_real_time(self, state: RobotState, command: Command) -> Command:
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = max(self._due, time.monotonic() - CONTROL_DT) + CONTROL_DT
        self._send(state)
        deadline = time.monotonic() + CONTROL_DT / 2
        while reply := self._policy.receive_reply(deadline - time.monotonic()):
            command = self._accept(reply)
            if reply.stamp_ns == self._stamp_ns:
                return command
        self.late += 1
        return command

    def _first(self, state: RobotState) -> Command:
        while (command := self._in_lockstep(state)).mode is Mode.PASSIVE:
            time.sleep(CONTROL_DT)
        self._last_step = time.monotonic()
        self._due = self._last_step + CONTROL_DT
        return command

    def step(self, state: RobotState) -> Command:
        try:
            if self.gone:
                raise ConnectionError(self.gone)
            if self._command is None:
                self._command = self._first(state)
            elif self._realtime:
                self._command = self._in_real_time(state, self._command)
            else:
                self._command = self._in_lockstep(state)
        except ConnectionError as error:
            self.gone = str(error)
            return damping_command(f"the policy node is lost: {error}")
        now = time.monotonic()
        self.steps, self.wall_seconds, self._last_step = (
            self.steps + 1,
            self.wall_seconds + now - self._last_step,
            now,
        )
        return self._command
