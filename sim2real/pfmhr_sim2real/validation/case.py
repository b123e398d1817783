"""Everything that a validation's verdict depends on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pfmhr.control.program import Program
from pfmhr.errors import InputError
from pfmhr.robot import g1
from pfmhr_sim2real.sim.model import build_model
from pfmhr_sim2real.validation.profile import DEFAULT, Profile


@dataclass(frozen=True, eq=False)
class Case:
    program: Program
    model: Any
    """The compiled `MjModel`."""
    profile: Profile
    seed: int
    variant: int
    model_path: Path | None

    def model_sha256(self) -> str:
        """Of the compiled model, so it covers meshes and included files too."""
        buffer = np.zeros(mujoco.mj_sizeModel(self.model), np.uint8)
        mujoco.mj_saveModel(self.model, None, buffer)
        return hashlib.sha256(buffer.tobytes()).hexdigest()


def make_case(
    program: Program,
    *,
    model: str | Path | None = None,
    profile: Profile = DEFAULT,
    seed: int = 0,
    variant: int | None = None,
) -> Case:
    """The variant is the one given, else the policy's own, else 5."""
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")
    if variant is None:
        variant = program.policy.spec.variant or g1.DEFAULT_VARIANT
    model_path = Path(model) if model else None
    return Case(program, build_model(model_path, variant, program.reference.scene), profile, seed, variant, model_path)
