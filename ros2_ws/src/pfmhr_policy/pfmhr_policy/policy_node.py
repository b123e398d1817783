"""The policy node: answers each state from the robot's socket with the controller's command."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Imu, JointState, TimeReference
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from pfmhr import CONTROL_HZ, channel
from pfmhr.channel import Channel, Reply
from pfmhr.control.controller import Controller, Refused
from pfmhr.control.signals import Mode
from pfmhr.errors import InputError
from pfmhr.policy.load import load_policy
from pfmhr_policy import messages
from pfmhr_policy.base import PfmhrNode, run_node

_POLL_SECONDS = 0.05


class PolicyNode(PfmhrNode):
    """States pace the control thread. ROS callbacks run in the main thread, and never hold it up for long."""

    def __init__(self) -> None:
        super().__init__("policy")
        self._policy = load_policy(self.policy_setting())
        self._socket = Path(self.setting("socket", str(channel.DEFAULT_PATH), "The robot's or simulator's socket."))
        self._controller, self._lock = Controller(self._policy), threading.Lock()
        self._identity, self._connected, self._frame = b"", False, -1
        self._step_seconds: deque[float] = deque([0.0], maxlen=CONTROL_HZ)
        self._messages = step = messages.StepMessages()
        self._outlets = [
            (self.create_publisher(kind, topic, messages.STREAM), message)
            for kind, topic, message in (
                (TimeReference, "playhead", step.playhead),
                (JointState, "joint_states", step.joint_states),
                (Imu, "imu", step.imu),
                (JointState, "joint_commands", step.joint_commands),
            )
        ]
        self.create_subscription(JointTrajectory, "reference", self._on_reference, messages.LATCHED)
        for request in (self._controller.start, self._controller.stop, self._controller.clear):
            self.create_service(Trigger, f"~/{request.__name__}", partial(self._serve, request))

    def _on_reference(self, message: JointTrajectory) -> None:
        try:
            reference = messages.to_reference(message).prepared()
            identity = channel.identity(self._policy, reference)
            with self._lock:
                self._controller.load(reference)
                self._identity = identity
        except (InputError, Refused) as error:
            self.get_logger().error(f"ignored a reference: {error}")
        else:
            self.get_logger().info(f"ready: {self._policy.path.name} with a clip of {len(reference)} frames")

    def _serve(self, action: Callable[[], None], _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            with self._lock:
                # Otherwise the robot would start by itself at whatever later time it connects.
                if action == self._controller.start and not self._connected:
                    raise Refused("no robot is connected")
                action()
                response.success, response.message = True, self._controller.mode.name.lower()
        except Refused as refusal:
            response.success, response.message = False, str(refusal)
        return response

    def _answer(self, robot: Channel) -> None:
        stamp_ns, mode = 0, Mode.PASSIVE
        try:
            while not self.stopping:
                if (received := robot.receive_state(_POLL_SECONDS)) is None:
                    continue
                (stamp_ns, state), began = received, time.perf_counter()
                with self._lock:
                    command = self._controller.step(state)
                    robot.send_reply(Reply(stamp_ns, command, self._identity))
                    self._step_seconds.append(time.perf_counter() - began)
                self._messages.fill(stamp_ns, state, command)
                for publisher, message in self._outlets:
                    publisher.publish(message)
                if command.mode is Mode.FAULT and mode is not Mode.FAULT:
                    self.get_logger().error(f"damping: {command.fault}")
                    self.publish_status()
                mode, self._frame = command.mode, command.frame
        finally:
            # Every way out of the loop ends in damping, an unforeseen exception included.
            with self._lock, contextlib.suppress(ConnectionError):
                self._connected = False
                cause = "the policy node shut down" if self.stopping else "the robot's connection was lost"
                robot.send_reply(Reply(stamp_ns, self._controller.trip(cause), self._identity))

    def _control(self) -> None:
        try:
            while not self.stopping:
                if (robot := Channel.connect(self._socket)) is None:
                    time.sleep(_POLL_SECONDS)
                    continue
                self._connected = True
                with contextlib.closing(robot), contextlib.suppress(ConnectionError):
                    self._answer(robot)
        finally:
            self._crashed, self.stopping = not self.stopping, True

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        with self._lock:
            controller, slowest = self._controller, max(self._step_seconds)
        values = {
            "mode": controller.mode.name.lower(),
            "frame": self._frame,
            "slowest_step_ms": f"{1000 * slowest:.2f}",
            "policy_sha256": self._policy.sha256,
        }
        if controller.fault:
            return DiagnosticStatus.ERROR, controller.fault, values
        if not self._connected or controller.reference is None:
            return (
                DiagnosticStatus.WARN,
                f"waiting for {'a clip' if self._connected else 'the robot'}",
                values,
            )
        return DiagnosticStatus.OK, controller.mode.name.lower(), values

    def run(self) -> int:
        control = threading.Thread(target=self._control, name="control")
        control.start()
        try:
            super().run()
        finally:
            self.stopping = True
            control.join()
        return int(self._crashed)


def main() -> None:
    run_node(PolicyNode)
