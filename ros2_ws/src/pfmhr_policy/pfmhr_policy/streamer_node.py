"""The motion streamer: sends the policy node and the monitor the whole clip, once."""

import threading

from pfmhr.policy.load import load_policy
from pfmhr.telemetry import Level, Status
from pfmhr_policy.base import PfmhrNode, run_node


class StreamerNode(PfmhrNode):
    def __init__(self, stopping: threading.Event) -> None:
        super().__init__("streamer", stopping)
        self._reference = load_policy(self.policy_setting()).reference(*self.clip_settings())
        self.publisher("reference").publish(self.messages.reference(self._reference))
        self.get_logger().info(f"published a clip of {len(self._reference)} frames")

    def status(self) -> Status:
        values = {"frames": len(self._reference), "motion_sha256": self._reference.sha256}
        return Status(Level.OK, "clip published", values)


def main() -> None:
    run_node(StreamerNode)
