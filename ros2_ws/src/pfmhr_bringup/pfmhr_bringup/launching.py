"""A node graph as a launch description. It runs on ROS's own Python, which need not have pfmhr."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pfmhr_bringup.arguments import ARGUMENTS, environment


def _end_launch(event: Any, context: LaunchContext) -> list[Action]:
    if context.is_shutdown:
        return []
    if event.returncode:  # an exception is the only way to give `ros2 launch` a failing exit status
        raise RuntimeError(f"{event.process_name} ended with status {event.returncode}; its reason is above")
    return [Shutdown(reason=f"{event.process_name} has finished")]


def _processes(context: LaunchContext, graph: str) -> list[Action]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS[graph]}
    private = tempfile.mkdtemp(prefix="pfmhr-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    env, installed = environment(given, os.environ), get_packages_with_prefixes()
    programs, share = (Path(installed["pfmhr_bringup"], kind, "pfmhr_bringup") for kind in ("lib", "share"))
    command = [str(programs / "graph"), graph, json.dumps(given), f"{private}/robot.sock"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    actions: list[Action] = [LogInfo(msg=f"To join this graph: export ROS_DOMAIN_ID={env['ROS_DOMAIN_ID']}")]
    for node in json.loads(answer.stdout):
        package, executable = node["package"], node["executable"]
        options: dict[str, Any] = {"output": "screen", "on_exit": _end_launch if node["essential"] else None}
        if package not in installed:
            actions.append(LogInfo(msg=f"{package} is not installed, so it is left out"))
        elif node["arguments"]:
            actions.append(ExecuteProcess(cmd=[str(programs / executable), *node["arguments"]], **options))
        else:
            values = {name: ParameterValue(value, value_type=type(value)) for name, value in node["parameters"].items()}
            options |= {
                "namespace": node["namespace"] or None,
                "arguments": [a.format(share=share) for a in node["node_arguments"]],
            }
            actions.append(
                Node(package=package, executable=executable, parameters=[values], additional_env=env, **options)
            )
    return actions


def describe(graph: str, **defaults: str) -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=defaults.get(name, argument.default), description=argument.meaning)
        for name, argument in ARGUMENTS[graph].items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_processes, args=[graph])])
