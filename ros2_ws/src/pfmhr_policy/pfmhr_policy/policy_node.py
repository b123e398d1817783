"""The policy node: answers each state from the robot's socket with the controller's command."""

import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from pfmhr import channel, telemetry
from pfmhr.channel import Question
from pfmhr.control.controller import Refused
from pfmhr.control.program import Program, load_standing
from pfmhr.control.signals import Command
from pfmhr.errors import InputError
from pfmhr.policy.load import load_policy
from pfmhr.realtime import hurry
from pfmhr.server import Server
from pfmhr.telemetry import Level, Status
from pfmhr_policy import messages
from pfmhr_policy.base import PfmhrNode, run_node


class PolicyNode(PfmhrNode):
    """States pace the control thread. All that is ROS happens in other threads, which never hold it up for long."""

    def __init__(self, stopping: threading.Event) -> None:
        super().__init__("policy", stopping)
        self._policy, self._standing = load_policy(self.policy_setting()), load_standing(self.standing_setting())
        socket = Path(self.setting("socket", str(channel.DEFAULT_PATH), "The link's or the simulator's socket."))
        self._urgent = self.setting("urgent", False, "Give the control thread real-time priority, where allowed.")
        self._silence = self.setting("silence", 3.0, "Seconds after which a silent node is lost.", (1.5, 3600))
        self._outbox: queue.Queue[tuple[Question, Command] | str] = queue.Queue(10 * messages.STREAM.depth)
        self._server = server = Server(socket, lambda *step: self._post(step), self._post)
        self._outlets = {topic: self.publisher(topic) for topic in telemetry.STEP_TOPICS}
        self._heard: dict[str, float] = {}
        self._lost: list[str] = []
        self._crashed = False
        self.subscribe("reference", self._on_reference)
        self.subscribe("/diagnostics", self._on_diagnostics)
        self.create_timer(0.5, self._miss_nodes)
        for name, action in (("start", server.play), ("stop", server.abort), ("damp", server.damp)):
            self.create_service(Trigger, f"~/{name}", partial(self._serve, action))

    def _post(self, item: tuple[Question, Command] | str) -> None:
        if not self._outbox.full():
            self._outbox.put(item)

    def _on_reference(self, message: JointTrajectory) -> None:
        try:
            reference = telemetry.to_reference(message)
            self._server.load(Program(self._policy, reference, self._standing))
        except (InputError, Refused) as error:
            self.get_logger().error(f"ignored a reference: {error}")
        else:
            self.get_logger().info(f"ready: {self._policy.path.name} with a clip of {len(reference)} frames")

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if (name := status.name.removeprefix("pfmhr: ")) in ("streamer", "monitor", "recorder"):
                self._heard[name] = time.monotonic()

    def _miss_nodes(self) -> None:
        lost = [name for name, heard in self._heard.items() if time.monotonic() - heard > self._silence]
        for name in set(lost) - set(self._lost):
            self.get_logger().warning(f"the {name} is lost")
        self._lost, self._server.caution = lost, "the streamer is lost" if "streamer" in lost else ""

    def _serve(self, action: Callable[[], None], _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            action()
            response.success = True
        except Refused as refusal:
            response.success, response.message = False, str(refusal)
        return response

    def status(self) -> Status:
        level, summary, values = self._server.status()
        if self._lost and level is Level.OK:
            return Status(Level.WARN, f"{summary}, without the {' and the '.join(self._lost)}", values)
        return Status(level, summary, values)

    def _control(self) -> None:
        try:
            if self._urgent:
                hurry(40)
            self._server.run(self.stopping)
        finally:
            self._crashed = not self.stopping.is_set()
            self.stopping.set()
            self._outbox.put("")

    def _publish(self) -> None:
        for item in iter(self._outbox.get, ""):
            if isinstance(item, str):
                self.get_logger().info(item)
                self.publish_status()
                continue
            question, command = item
            for topic, message in self.messages.step(question.stamp_ns, question.state, command).items():
                self._outlets[topic].publish(message)

    def run(self) -> int:
        threads = [threading.Thread(target=work, name=work.__name__) for work in (self._control, self._publish)]
        for thread in threads:
            thread.start()
        try:
            super().run()
        finally:
            self.stopping.set()
            for thread in threads:
                thread.join()
        return int(self._crashed)


def main() -> None:
    run_node(PolicyNode)
