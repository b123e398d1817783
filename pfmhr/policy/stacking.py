"""From one step's observation terms to a network's input: clipping, scaling and history, in that order."""

from dataclasses import dataclass

import numpy as np

from pfmhr.rotations import Array


@dataclass(frozen=True, eq=False)
class Stacking:
    """`low`, `high` and `scale` have an entry per value of one step; `sizes` and `lengths` one per term."""

    low: Array
    high: Array
    scale: Array
    sizes: tuple[int, ...]
    lengths: tuple[int, ...]

    @property
    def size(self) -> int:
        return int(np.dot(self.sizes, self.lengths))


class Stack:
    """Each term's steps lie together, oldest first. After a reset the first step fills the history."""

    def __init__(self, stacking: Stacking) -> None:
        self._stacking, self._empty = stacking, True
        self._steps = np.zeros((max(stacking.lengths), len(stacking.scale)))
        terms = np.hsplit(np.arange(self._steps.size).reshape(self._steps.shape), np.cumsum(stacking.sizes)[:-1])
        self._picks = np.concatenate(
            [term[-length:].ravel() for term, length in zip(terms, stacking.lengths, strict=True)]
        )

    def reset(self) -> None:
        self._empty = True

    def __call__(self, step: Array) -> Array:
        stacking, steps = self._stacking, self._steps
        steps[:-1] = steps[1:]
        steps[0 if self._empty else -1 :] = step.clip(stacking.low, stacking.high) * stacking.scale
        self._empty = False
        return steps.take(self._picks)
