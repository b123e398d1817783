"""The node graph as plain data, for the launch files and the tests. It imports nothing of ROS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pfmhr.errors import InputError
from pfmhr.policy.load import DEMO_POLICY, load_policy
from pfmhr.robot import description, g1
from pfmhr_sim2real.report.write import default_folder

DEFAULT_DOMAIN = "42"


class Argument(NamedTuple):
    kind: type
    default: str
    """Empty leaves the choice to the node."""
    meaning: str


ARGUMENTS = {
    "policy": Argument(Path, "", "A policy's ONNX file instead of the bundled one."),
    "motion": Argument(Path, "", "A clip to follow instead of the policy's own."),
    "fps": Argument(float, "", "The clip's frame rate, if its file does not store it."),
    "model": Argument(Path, "", "An MJCF of the G1 instead of the built-in model."),
    "variant": Argument(int, "", "The robot's mode_machine."),
    "nominal": Argument(bool, "false", "One trial with no randomisation or noise."),
    "trials": Argument(int, "", "Number of trials."),
    "seed": Argument(int, "0", "Seed of the trials."),
    "delay_ms": Argument(float, "", "A fixed command delay."),
    "realtime": Argument(bool, "false", "Keep to the wall clock instead of running in lockstep."),
    "autostart": Argument(bool, "true", "Start each trial without waiting for a call to policy/start."),
    "monitor": Argument(bool, "true", "Run the PGS monitor."),
    "prior": Argument(Path, "", "A pose prior instead of the bundled one."),
    "out": Argument(Path, "", "Folder for the report and the monitor's events."),
    "discovery": Argument(str, "LOCALHOST", "ROS_AUTOMATIC_DISCOVERY_RANGE of the nodes."),
}


class NodeSpec(NamedTuple):
    package: str
    executable: str
    parameters: dict[str, Any]
    essential: bool = False
    """The graph ends when this node does."""


def _typed(name: str, text: str) -> Any:
    kind = ARGUMENTS[name].kind
    try:
        if kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        return str(Path(text).expanduser().absolute()) if kind is Path else kind(text)
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{name}:={text} must be {expected}.") from None


def environment(given: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """By default the graph stays on this computer, and never shares the robot's domain 0."""
    domain = inherited.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or DEFAULT_DOMAIN
    discovery = given.get("discovery") or ARGUMENTS["discovery"].default
    return {"ROS_DOMAIN_ID": domain, "ROS_AUTOMATIC_DISCOVERY_RANGE": discovery}


def sim2sim(given: Mapping[str, str], socket: Path) -> list[NodeSpec]:
    """The nodes for launch arguments as the user typed them. A bad policy is refused before any starts."""
    texts = {name: given.get(name, argument.default) for name, argument in ARGUMENTS.items()}
    values = {name: _typed(name, text) for name, text in texts.items() if text}
    policy = load_policy(values.setdefault("policy", str(DEMO_POLICY)))
    values.setdefault("out", str(default_folder(policy).absolute()))
    values["socket"] = str(socket)
    monitor = values.pop("monitor", True)
    values.pop("discovery", None)

    def some(*names: str) -> dict[str, Any]:
        return {name: values[name] for name in names if name in values}

    urdf = description.urdf(values.get("variant") or policy.spec.variant or g1.DEFAULT_VARIANT)
    nodes = [
        NodeSpec("pfmhr_bringup", "simulator", values | {"await_monitor": monitor}, essential=True),
        NodeSpec("pfmhr_policy", "policy", some("policy", "socket")),
        NodeSpec("pfmhr_policy", "streamer", some("policy", "motion", "fps")),
        NodeSpec(
            "robot_state_publisher",
            "robot_state_publisher",
            {"robot_description": urdf, "use_sim_time": True},
        ),
    ]
    if monitor:
        log = str(Path(values["out"]) / "events.jsonl")
        nodes.append(NodeSpec("pfmhr_prior", "monitor", some("prior") | {"log": log}))
    return nodes
