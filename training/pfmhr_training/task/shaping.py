"""The factor by which PGS scales the tracking reward."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pfmhr.motion.clip import Reference
from pfmhr.prior.file import Prior
from pfmhr.prior.score import Calibration, Scorer
from pfmhr_training.recipe import PgsShaping

_KNOTS = 17


class Shaping:
    """Calibrated per reference. Only the stretch of each CDF between `p_bad` and `p_good` matters."""

    def __init__(self, settings: PgsShaping, prior: Prior, references: Sequence[Reference], device: str) -> None:
        self._alpha = settings.alpha
        self._scorer = Scorer(prior, threads=torch.get_num_threads(), fast=True)
        self.calibrations = [Calibration(self._scorer.motion(reference.joint_pos)) for reference in references]
        levels = settings.p_bad + (settings.p_good - settings.p_bad) * (np.arange(_KNOTS) + 0.5) / _KNOTS
        # A reference that hardly moves has no distribution, and no score is below zero.
        knots = [np.quantile(c.scores, levels) if c.usable else np.zeros(_KNOTS) for c in self.calibrations]
        self._knots = torch.tensor(np.array(knots), dtype=torch.float32, device=device)

    def __call__(self, before: Tensor, after: Tensor, clip: Tensor) -> Tensor:
        scores = self._scorer.transitions(before.cpu().numpy(), after.cpu().numpy()).pgs
        # A still transition scores NaN, which is below no knot, so it is not attenuated.
        rho = (torch.from_numpy(scores).to(before)[:, None] < self._knots[clip]).float().mean(1)
        return torch.exp(-self._alpha * rho)
