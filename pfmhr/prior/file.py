"""The prior's file: safetensors weights, and a JSON header with the format version and provenance."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from pfmhr.errors import InputError
from pfmhr.files import read_bytes, write_atomic
from pfmhr.robot import g1
from pfmhr.rotations import Array

FORMAT_VERSION = 1
MAX_PRIOR_MB = 1000
BUNDLED_PRIOR = Path(__file__).parent.parent / "assets" / "prior.safetensors"
TIME_FEATURES = 32
TIME_WIDTH = 64
_HEADER_KEY = "pfmhr_prior"


@dataclass(frozen=True, eq=False)
class Prior:
    path: Path
    sha256: str
    weights: dict[str, Array]
    blocks: int
    width: int
    provenance: dict[str, Any]


def _shapes(blocks: int, width: int) -> dict[str, tuple[int, ...]]:
    joints = g1.NUM_JOINTS
    linear = {
        "time": (TIME_WIDTH, TIME_FEATURES),
        "input": (width, joints),
        "modulation": (2 * width, TIME_WIDTH),
        "output": (joints, width),
    }
    for block in range(blocks):
        linear[f"blocks.{block}.modulation"] = (3 * width, TIME_WIDTH)
        linear[f"blocks.{block}.first"] = linear[f"blocks.{block}.second"] = (width, width)
    return {
        **dict.fromkeys(("mean", "std", "variances"), (joints,)),
        "axes": (joints, joints),
        "frequencies": (TIME_FEATURES // 2,),
        **{f"{name}.weight": shape for name, shape in linear.items()},
        **{f"{name}.bias": shape[:1] for name, shape in linear.items()},
    }


def save_prior(path: Path, weights: dict[str, Array], provenance: dict[str, Any]) -> None:
    header = {"format_version": FORMAT_VERSION, "joint_names": g1.JOINT_NAMES, "provenance": provenance}
    contiguous = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    write_atomic(path, safetensors.numpy.save(contiguous, {_HEADER_KEY: json.dumps(header)}))


def load_prior(path: str | Path | None = None) -> Prior:
    """Read a prior; the bundled one if no path is given."""
    path = Path(path or BUNDLED_PRIOR)
    content = read_bytes(path, "prior", MAX_PRIOR_MB)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_HEADER_KEY])
        version, joints, provenance = (header[key] for key in ("format_version", "joint_names", "provenance"))
        if version != FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade.")
        weights = safetensors.numpy.load(content)
        width = len(weights["input.bias"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a whole pfmhr prior. Make one with `pfmhr prior train`.") from None
    if joints != list(g1.JOINT_NAMES):
        raise InputError(f"{path} is a prior for other joints than the G1's 29. Train one on G1 clips.")
    blocks = sum(name.endswith(".first.bias") for name in weights)
    fits = {name: array.shape for name, array in weights.items()} == _shapes(blocks, width)
    if not (fits and all(np.isfinite(array).all() for array in weights.values()) and weights["std"].min() > 0):
        raise InputError(f"{path} has missing, misshapen or non-finite weights. Train it again.")
    return Prior(path, hashlib.sha256(content).hexdigest(), weights, blocks, width, provenance)
