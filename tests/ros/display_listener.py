"""Runs under the ROS Python: prints the display node's two joint states as JSON lines, once a clip is playing."""

import json

import rclpy
from sensor_msgs.msg import JointState

rclpy.init()
node = rclpy.create_node("display_listener")
for name in ("robot", "reference"):

    def hear(message, name=name):
        print(json.dumps([name, dict(zip(message.name, message.position, strict=True))]))

    node.create_subscription(JointState, f"/display/{name}/joint_states", hear, 100)
print("listening")
rclpy.spin(node)
