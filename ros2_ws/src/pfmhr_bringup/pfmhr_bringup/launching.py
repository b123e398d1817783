"""The node graph as a launch description."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pfmhr_bringup import graph


def _end_launch(event: Any, context: LaunchContext) -> list[Action]:
    if context.is_shutdown:
        return []
    if event.returncode:  # an exception is the only way to give `ros2 launch` a failing exit status
        raise RuntimeError("the verdict is FAIL" if event.returncode == 1 else "there is no verdict")
    return [Shutdown(reason="the verdict is PASS")]


def _nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    private = tempfile.mkdtemp(prefix="pfmhr-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    env, installed = graph.environment(given, os.environ), get_packages_with_prefixes()
    actions: list[Action] = [LogInfo(msg=f"To join this graph: export ROS_DOMAIN_ID={env['ROS_DOMAIN_ID']}")]
    for node in graph.sim2sim(given, Path(private) / "robot.sock"):
        if node.package not in installed:
            actions.append(LogInfo(msg=f"{node.package} is not installed, so it is left out"))
            continue
        parameters = {name: ParameterValue(value, value_type=type(value)) for name, value in node.parameters.items()}
        actions.append(
            Node(
                package=node.package,
                executable=node.executable,
                parameters=[parameters],
                additional_env=env,
                output="screen",
                on_exit=_end_launch if node.essential else None,
            )
        )
    return actions


def sim2sim_description(**defaults: str) -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=defaults.get(name, argument.default), description=argument.meaning)
        for name, argument in graph.ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])
