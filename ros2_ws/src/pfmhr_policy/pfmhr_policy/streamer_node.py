"""The motion streamer: sends the policy node and the monitor the whole clip, once."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from trajectory_msgs.msg import JointTrajectory

from pfmhr.policy.load import load_policy
from pfmhr_policy import messages
from pfmhr_policy.base import PfmhrNode, run_node


class StreamerNode(PfmhrNode):
    def __init__(self) -> None:
        super().__init__("streamer")
        self._reference = load_policy(self.policy_setting()).reference(*self.clip_settings())
        self._publisher = self.create_publisher(JointTrajectory, "reference", messages.LATCHED)
        self._publisher.publish(messages.reference_message(self._reference))
        self.get_logger().info(f"published a clip of {len(self._reference)} frames")

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        values = {"frames": len(self._reference), "motion_sha256": self._reference.sha256}
        return DiagnosticStatus.OK, "clip published", values


def main() -> None:
    run_node(StreamerNode)
