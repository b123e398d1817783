"""Runs under the ROS Python: hears the graph's topics until SIGINT, then runs the same trials in this process.

Usage: listener.py POLICY TRIALS. It writes heard.json. Both runs must be on one processor type to be equal.
"""

import contextlib
import json
import sys
from collections import defaultdict
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import ExternalShutdownException
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, TimeReference
from std_msgs.msg import Float64

from pfmhr_sim2real.validation.case import load_case
from pfmhr_sim2real.validation.trial import run_trial

TOPICS = {
    "/joint_commands": (JointState, lambda m: list(m.position)),
    "/joint_states": (JointState, lambda m: dict(zip(m.name, m.position, strict=True))),
    "/imu": (Imu, lambda m: [m.orientation.w, m.orientation.x, m.orientation.y, m.orientation.z]),
    "/playhead": (TimeReference, lambda m: m.source),
    "/clock": (Clock, lambda m: m.clock.sec + m.clock.nanosec / 1e9),
    "/pgs/score": (Float64, lambda m: m.data),
    "/diagnostics": (DiagnosticArray, lambda m: m.status[0].name),
}

rclpy.init()
node, heard = rclpy.create_node("listener"), defaultdict(list)
for topic, (kind, read) in TOPICS.items():
    node.create_subscription(kind, topic, lambda m, topic=topic, read=read: heard[topic].append(read(m)), 2000)
print("listening")
node.create_timer(0.5, lambda: print("commands:", len(heard["/joint_commands"])))
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)

trials = [run_trial(load_case(sys.argv[1]), index) for index in range(int(sys.argv[2]))]
heard["in process"] = [row for trial in trials for row in trial.targets.tolist()]
heard["measured in process"] = [row for trial in trials for row in trial.measured_joint_pos.tolist()]
Path("heard.json").write_text(json.dumps(heard))
