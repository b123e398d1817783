"""Everything that a validation's verdict depends on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pfmhr.errors import InputError
from pfmhr.motion.clip import Reference
from pfmhr.policy.load import Policy, load_policy
from pfmhr.robot import g1
from pfmhr_sim2real.sim.model import build_model
from pfmhr_sim2real.validation.profile import DEFAULT, Profile


@dataclass(frozen=True, eq=False)
class Case:
    policy: Policy
    reference: Reference
    model: Any
    """The compiled `MjModel`."""
    profile: Profile
    seed: int
    variant: int
    motion_path: Path | None
    model_path: Path | None

    def model_sha256(self) -> str:
        """Of the compiled model, so it covers meshes and included files too."""
        buffer = np.zeros(mujoco.mj_sizeModel(self.model), np.uint8)
        mujoco.mj_saveModel(self.model, None, buffer)
        return hashlib.sha256(buffer.tobytes()).hexdigest()


def make_case(
    policy: Policy,
    reference: Reference,
    *,
    model: str | Path | None = None,
    profile: Profile = DEFAULT,
    seed: int = 0,
    variant: int | None = None,
    motion_path: Path | None = None,
) -> Case:
    """The variant is the one given, else the policy's own, else 5."""
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")
    if variant is None:
        variant = policy.spec.variant or g1.DEFAULT_VARIANT
    model_path = Path(model) if model else None
    return Case(policy, reference, build_model(model_path, variant), profile, seed, variant, motion_path, model_path)


def load_case(
    policy: str | Path, *, motion: str | Path | None = None, fps: float | None = None, **options: Any
) -> Case:
    """Read and check every input. `options` are those of `make_case`."""
    loaded = load_policy(policy)
    return make_case(loaded, loaded.reference(motion, fps), motion_path=Path(motion) if motion else None, **options)
