"""How far a policy gets into many clips: success and errors at several horizons, under the default profile."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from pfmhr import CONTROL_HZ
from pfmhr.control.program import Program, load_standing
from pfmhr.motion.clip import Reference
from pfmhr.policy.load import Policy, load_policy
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.judge import rotation_error
from pfmhr_sim2real.validation.profile import DEFAULT
from pfmhr_sim2real.validation.trial import run_trial


class Horizon(NamedTuple):
    seconds: float
    trials: int
    full_length: int
    """The trials whose clip lasts that long. The others count up to its end."""
    successes: int
    body_error: float
    rotation_error: float
    """Means over the trials, each up to the horizon or its failure, in m and rad."""


def _try(program: Program, seed: int, index: int, steps: Sequence[int]) -> np.ndarray:
    """Per horizon: whether the stretch lasts that long, whether the trial did, and its two errors."""
    case = make_case(program, profile=replace(DEFAULT, hand_overs=False), seed=seed)
    trial = run_trial(case, index)
    turned = rotation_error(program.reference, program.policy.spec.anchor, trial.poses)
    lasted = trial.failure.frame if trial.failure else np.inf
    rows = ((len(program.reference) >= n, lasted >= n, trial.body_error[:n].mean(), turned[:n].mean()) for n in steps)
    return np.array(list(rows))


def evaluate(
    policy: Policy, references: Sequence[Reference], seconds: Sequence[float], trials: int, seed: int
) -> list[Horizon]:
    """The trials take the clips in turn. In a clip that is longer than the last horizon, each starts at random."""
    rng, standing = np.random.default_rng(seed), load_standing()
    steps, order = [round(horizon * CONTROL_HZ) for horizon in seconds], rng.permutation(len(references))

    def stretch(clip: Reference) -> Reference:
        start = rng.integers(max(len(clip) - max(steps), 0) + 1)
        return clip[start : start + max(steps)]

    programs = (Program(policy, stretch(references[order[index % len(order)]]), standing) for index in range(trials))
    jobs = (joblib.delayed(_try)(program, seed, index, steps) for index, program in enumerate(programs))
    sums = np.sum(joblib.Parallel(min(joblib.cpu_count(), trials), max_nbytes=None)(jobs), axis=0)
    return [
        Horizon(horizon, trials, int(full), int(successes), body / trials, rotation / trials)
        for horizon, (full, successes, body, rotation) in zip(seconds, sums.tolist(), strict=True)
    ]


def measure(path: Path, references: Sequence[Reference], seed: int, seconds: float, trials: int) -> Horizon:
    return evaluate(load_policy(path), references, [seconds], trials, seed)[0]
