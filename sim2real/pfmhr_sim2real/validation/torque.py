"""Torque against the motors' limits."""

import numpy as np

from pfmhr.robot import g1
from pfmhr.rotations import Array


class TorqueTally:
    def __init__(self, variant: int) -> None:
        self._effort, self._steps = g1.motors(variant).effort, 0
        self._peak, self._square, self._saturated = np.zeros((3, g1.NUM_JOINTS))

    def add(self, torque: Array, peak: Array) -> None:
        """One row per step: a sample of the torque, and the largest magnitude seen."""
        self._steps += len(torque)
        self._peak = np.maximum(self._peak, peak.max(axis=0))
        self._square += np.square(torque).sum(axis=0)
        self._saturated += (peak >= 0.99 * self._effort).sum(axis=0)

    def by_joint(self) -> dict[str, dict[str, float]]:
        columns = self._effort, self._peak, np.sqrt(self._square / self._steps), self._saturated / self._steps
        return {
            name: dict(zip(("limit_nm", "peak_nm", "rms_nm", "share_at_limit"), map(float, row), strict=True))
            for name, *row in zip(g1.JOINT_NAMES, *columns, strict=True)
        }
