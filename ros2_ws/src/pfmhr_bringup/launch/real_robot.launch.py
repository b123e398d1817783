"""The graph against a G1. Nothing moves until it is armed from the remote. Read docs/real-robot.md first."""

from launch import LaunchDescription

from pfmhr_bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("real_robot")
