"""TWIST2's general tracker. Its file holds no settings, so these are the ones of its deployment code.

Its network takes whole steps one after another, and uses only parts of some terms. So the graph is given a first
stage, which picks those columns from the usual layout, where each term's steps lie together.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pfmhr.policy.actor import input_shape
from pfmhr.policy.dialects.common import Description
from pfmhr.policy.export_files import Export
from pfmhr.policy.layout import ObservationLayout
from pfmhr.policy.observations import TERMS
from pfmhr.policy.stacking import Stacking
from pfmhr.robot import g1
from pfmhr.utils.arrays import Array


class _Gains(NamedTuple):
    stiffness: float
    """In N m/rad."""
    damping: float
    """In N m s/rad."""


SOURCE = "TWIST2 network"
_INPUT_SIZE = 1432
_STEPS = 11
"""The present one and ten before it."""
_COMMAND_TERMS = ("ref_base_lin_vel_b", "ref_base_height", "ref_base_roll_pitch", "ref_base_ang_vel_b", "ref_joint_pos")
_TERM_NAMES = (*_COMMAND_TERMS, "base_ang_vel", "base_roll_pitch", "joint_pos", "joint_vel", "actions")
_PARTS_USED = {"ref_base_lin_vel_b": slice(0, 2), "ref_base_ang_vel_b": slice(2, 3)}
"""Of the reference's velocities it takes only x and y, and the yaw rate."""
_TERM_SCALES = {"base_ang_vel": 0.25, "joint_vel": 0.05}
_GAINS = {
    "hip": _Gains(100, 2),
    "knee": _Gains(150, 4),
    "ankle": _Gains(40, 2),
    "waist": _Gains(150, 4),
    "shoulder": _Gains(40, 5),
    "elbow": _Gains(40, 5),
    "wrist": _Gains(4, 0.2),
}
"""By a word in the joint's name."""
JOINT_GAINS = [next(gain for word, gain in _GAINS.items() if word in name) for name in g1.JOINT_NAMES]
"""For each joint, in SDK order."""
_DEFAULT_LEG = [-0.2, 0, 0, 0.4, -0.2, 0]
_DEFAULT_POSE = [*_DEFAULT_LEG, *_DEFAULT_LEG, 0, 0, 0, 0, 0.4, 0, 1.2, 0, 0, 0, 0, -0.4, 0, 1.2, 0, 0, 0]
_ACTION_SCALE = 0.5


def matches(export: Export) -> bool:
    graph = export.model.graph
    shapes = [input_shape(value) for value in graph.input]
    return not export.metadata and shapes == [[_INPUT_SIZE]] and len(graph.output) == 1


def _source_columns(layout: ObservationLayout) -> Array:
    """For each of the network's inputs, its column in `layout`.

    The network takes the present step, then the ten before it, oldest first, and then the present command again.
    """
    used = {name: columns[:, _PARTS_USED.get(name, slice(None))] for name, columns in layout.input_columns.items()}
    steps = np.hstack(list(used.values()))
    command = np.hstack([used[name][-1] for name in _COMMAND_TERMS])
    return np.concatenate([steps[-1], steps[:-1].ravel(), command])


def _add_input_stage(graph: onnx.GraphProto) -> None:
    """Make the graph take `obs` in the usual layout, and give `actions`."""
    sizes = tuple(TERMS[name].size for name in _TERM_NAMES)
    ones = np.ones(sum(sizes))
    history = Stacking(low=-np.inf * ones, high=np.inf * ones, scale=ones, sizes=sizes, lengths=(_STEPS,) * len(sizes))
    layout = ObservationLayout(_TERM_NAMES, stacking=history)
    picked = _source_columns(layout)
    ankles = ["ankle" in name for name in g1.JOINT_NAMES]
    kept = ~np.isin(picked, layout.input_columns["joint_vel"][:, ankles])  # it gets zeros for the ankles' speeds
    graph.initializer.append(numpy_helper.from_array(picked.astype(np.int64), "pfmhr_picked"))
    graph.initializer.append(numpy_helper.from_array(kept.astype(np.float32), "pfmhr_kept"))
    graph.node.insert(0, helper.make_node("Gather", ["obs", "pfmhr_picked"], ["pfmhr_columns"], axis=1))
    graph.node.insert(1, helper.make_node("Mul", ["pfmhr_columns", "pfmhr_kept"], [graph.input[0].name]))
    graph.node.append(helper.make_node("Identity", [graph.output[0].name], ["actions"]))
    graph.input[0].CopyFrom(helper.make_tensor_value_info("obs", TensorProto.FLOAT, (1, layout.input_size)))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("actions", TensorProto.FLOAT, (1, g1.NUM_JOINTS)))


def read(export: Export) -> Description:
    _add_input_stage(export.model.graph)
    fields = {
        "joint_names": g1.JOINT_NAMES,
        "joint_stiffness": [gain.stiffness for gain in JOINT_GAINS],
        "joint_damping": [gain.damping for gain in JOINT_GAINS],
        "default_joint_pos": _DEFAULT_POSE,
        "action_scale": _ACTION_SCALE,
        "observation_names": _TERM_NAMES,
        "observation_terms_scale": [_TERM_SCALES.get(name, 1) for name in _TERM_NAMES],
        "observation_history_lengths": [_STEPS] * len(_TERM_NAMES),
        "anchor_body_name": "pelvis",
        "body_names": "pelvis",
    }
    return Description(fields)
