"""The files of a training run. Every one is replaced atomically, and no run is ever overwritten."""

import fcntl
import io
import pickle
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pfmhr.errors import InputError
from pfmhr.files import write_atomic
from pfmhr.motion.clip import Reference
from pfmhr_training.config import RunConfig, from_json, to_json

CHECKPOINT_VERSION = 1
_ARRAYS = ("root_pos", "root_quat", "joint_pos", "joint_vel")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.policy, self.candidate = path / "policy.onnx", path / ".candidate.onnx"
        self.weights, self.logs = path / "weights.safetensors", path / "logs"
        self._config, self._references = path / "config.json", path / "references.npz"
        self._checkpoint = path / "checkpoint.pt"

    def check_unused(self) -> None:
        if self.path.exists() and any(self.path.iterdir()):
            advice = "Go on with it by adding --resume, or give" if self._config.exists() else "Give"
            raise InputError(f"{self.path} is not empty, and nothing is ever overwritten. {advice} another --out.")

    def create(self, config: RunConfig, references: Sequence[Reference]) -> None:
        """The prepared clips are stored too, so a run goes on unchanged if their files move or change."""
        self.check_unused()
        arrays = {name: np.concatenate([getattr(r, name) for r in references]) for name in _ARRAYS}
        np.savez(buffer := io.BytesIO(), ends=np.cumsum([len(r) for r in references]), **arrays)  # type: ignore[arg-type]
        write_atomic(self._references, buffer.getvalue())
        write_atomic(self._config, to_json(config))

    def open(self) -> tuple[RunConfig, list[Reference]]:
        if not self._config.is_file():
            raise InputError(f"{self.path} holds no run to resume. Check --out, or drop --resume.")
        config = from_json(self._config.read_bytes(), str(self._config))
        try:
            with np.load(self._references) as stored:
                columns = [np.split(stored[name], stored["ends"][:-1]) for name in _ARRAYS]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{self._references} is damaged. Restore it, or start a new run.") from None
        return config, [Reference(*arrays) for arrays in zip(*columns, strict=True)]

    def lock(self) -> io.BufferedReader:
        """Held until the returned file is closed or the process dies."""
        file = self._config.open("rb")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError(f"{self.path} is being trained by another process. Stop that one first.") from None
        return file

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        torch.save({"format_version": CHECKPOINT_VERSION} | state, buffer := io.BytesIO())
        write_atomic(self._checkpoint, buffer.getvalue())

    def load_checkpoint(self) -> dict[str, Any] | None:
        if not self._checkpoint.exists():
            return None
        try:
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, pickle.UnpicklingError, EOFError, OSError):
            state = None
        if not isinstance(state, dict) or state.get("format_version") != CHECKPOINT_VERSION:
            raise InputError(f"{self._checkpoint} is damaged, or from a later release of pfmhr.")
        return state
