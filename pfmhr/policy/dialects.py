"""Other exporters' descriptions of a policy, put into BeyondMimic's metadata. What they lack stays missing."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pfmhr.errors import InputError
from pfmhr.robot import g1

_TERMS = {
    "motion_command": "command",
    "motion_ref_ori_b": "motion_anchor_ori_b",
    "motion_ref_pos_b": "motion_anchor_pos_b",
    "dof_pos": "joint_pos",
    "dof_vel": "joint_vel",
    "joint_pos_rel": "joint_pos",
    "joint_vel_rel": "joint_vel",
    "last_action": "actions",
}
_HOLOSOMA_TERMS = ("actions", "base_ang_vel", "dof_pos", "dof_vel", "motion_command", "motion_ref_ori_b")
_TORSO = {"anchor_body_name": g1.TORSO, "body_names": g1.TORSO}
"""Both stacks' runtimes follow the torso, and neither file says so."""


def as_text(value: Any, separators: str = ",;") -> str:
    """A value or a list, or a list of those, as metadata writes them."""
    if not isinstance(value, list | tuple):
        return str(value)
    if not separators or len(value) > 1000:
        raise InputError("one of its lists is too long or nested too deeply.")
    return separators[0].join(as_text(item, separators[1:]) for item in value)


def _terms(names: Iterable[str]) -> list[str]:
    return [_TERMS.get(name, name) for name in names]


def _holosoma(metadata: Mapping[str, str]) -> dict[str, Any]:
    names, stiffness = json.loads(metadata["dof_names"]), json.loads(metadata["kp"])
    fields = _TORSO | {"joint_names": names, "joint_stiffness": stiffness, "joint_damping": json.loads(metadata["kd"])}
    if "experiment_config" not in metadata:
        return fields | {"observation_names": _terms(_HOLOSOMA_TERMS)}
    config = json.loads(metadata["experiment_config"])
    robot, group = config["robot"], config["observation"]["groups"]["actor_obs"]
    scale, terms = robot["control"]["action_scale"], dict(sorted(group["terms"].items()))
    if robot["control"].get("action_scales_by_effort_limit_over_p_gain"):
        effort = dict(zip(robot["dof_names"], robot["dof_effort_limit_list"], strict=True))
        scale = [scale * effort[name] / gain for name, gain in zip(names, stiffness, strict=True)]
    if group["history_length"] != 1:
        raise InputError("it is a holosoma policy with 'history_length' above 1, which pfmhr does not run.")
    anchor = config["command"]["setup_terms"]["motion_command"]["params"]["motion_config"]["body_name_ref"][0]
    rate = config["simulator"]["config"]["sim"]
    return fields | {
        "anchor_body_name": anchor,
        "body_names": anchor,
        "action_scale": scale,
        "default_joint_pos": [robot["init_state"]["default_joint_angles"][name] for name in names],
        "observation_names": _terms(terms),
        "observation_terms_scale": [term["scale"] for term in terms.values()],
        # holosoma scales first and then clips.
        "observation_terms_clip": [
            [bound / t["scale"] for bound in t["clip"] or (-np.inf, np.inf)] for t in terms.values()
        ],
        "control_rate_hz": rate["fps"] / rate["control_decimation"],
    }


def _unitree(deploy: dict[str, Any]) -> dict[str, Any]:
    """Gains are in the SDK's order there, and everything else in the policy's."""
    order, action, terms = deploy["joint_ids_map"], deploy["actions"]["JointPositionAction"], deploy["observations"]
    if len(order) != g1.NUM_JOINTS or min(order) < 0:
        raise InputError(f"'joint_ids_map' has {len(order)} joints; pfmhr runs the G1 with {g1.NUM_JOINTS}.")
    if (
        as_text(action["offset"]) != as_text(deploy["default_joint_pos"])
        or action.get("clip")
        or action.get("joint_ids")
    ):
        raise InputError("pfmhr runs no actions with a 'clip', 'joint_ids' or an 'offset' other than the default pose.")
    if others := [name for name, term in terms.items() if term and not isinstance(term, dict)]:
        raise InputError(f"its observations set {others[0]!r}, which pfmhr does not run.")
    terms = {name: term for name, term in terms.items() if term}
    return _TORSO | {
        "joint_names": [g1.JOINT_NAMES[joint] for joint in order],
        "joint_stiffness": [deploy["stiffness"][joint] for joint in order],
        "joint_damping": [deploy["damping"][joint] for joint in order],
        "default_joint_pos": deploy["default_joint_pos"],
        "action_scale": action["scale"],
        "observation_names": _terms(terms),
        "observation_terms_scale": [term["scale"] or 1 for term in terms.values()],
        "observation_terms_clip": [term["clip"] or (-np.inf, np.inf) for term in terms.values()],
        "observation_terms_history_length": [term["history_length"] for term in terms.values()],
        "control_rate_hz": round(1 / deploy["step_dt"], 3),
    }


def translated(source: str, description: Any) -> dict[str, str]:
    """`source` is "holosoma metadata" or "deploy.yaml"."""
    try:
        fields = (_unitree if source == "deploy.yaml" else _holosoma)(description)
    except KeyError as error:
        raise InputError(f"its {source} lacks {error}. Export the policy again.") from None
    except (TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"its {source} is not as its exporter writes it ({error}). Export the policy again.") from None
    return {key: as_text(value) for key, value in fields.items()}
