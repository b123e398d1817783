"""Runs under the ROS Python: uses the policy node's services as an operator would, and prints the answers."""

import json

import rclpy
from rcl_interfaces.srv import DescribeParameters
from sensor_msgs.msg import TimeReference
from std_srvs.srv import Trigger

rclpy.init()
node, playheads = rclpy.create_node("operator"), []
node.create_subscription(TimeReference, "/playhead", playheads.append, 100)


def call(kind, name, **fields):
    client = node.create_client(kind, f"/policy/{name}")
    client.wait_for_service()
    rclpy.spin_until_future_complete(node, future := client.call_async(kind.Request(**fields)))
    return future.result()


def await_mode(mode, steps):
    playheads.clear()
    while sum(playhead.source == mode for playhead in playheads) < steps:
        rclpy.spin_once(node)


answers = {"policy": call(DescribeParameters, "describe_parameters", names=["policy"]).descriptors[0].description}
await_mode("standing", 1)
while not call(Trigger, "start").success:  # refused until the robot has come to rest
    await_mode("standing", 5)
await_mode("tracking", 5)
answers["second start"] = call(Trigger, "start").message
answers["stop"] = call(Trigger, "stop").success
await_mode("standing", 5)
answers["damp"] = call(Trigger, "damp").success
print(json.dumps(answers))
