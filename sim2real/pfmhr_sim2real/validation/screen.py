"""The check that training runs on its candidates: stricter than a verdict, and quick to say no."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pfmhr.control.program import Program, load_standing
from pfmhr.motion.clip import Reference
from pfmhr.policy.load import load_policy
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.profile import DEFAULT
from pfmhr_sim2real.validation.run import until_failures
from pfmhr_sim2real.validation.summary import MAX_BODY_ERROR

TRIALS = 100
MAX_FAILURES = 1
"""A policy that only just passes 48 of 50 would often fail on other seeds, so it must pass 99 of 100."""
_BODY_ERROR_MARGIN = 0.97
"""Unlike the count of failures, the mean error hardly changes with the seeds."""


def screen(path: Path, references: Sequence[Reference], seed: int) -> tuple[bool, int, int, float, float]:
    """Whether the policy is good enough, the trials run, those that succeeded, a score to rank it by, and its error.

    The score is the log of the steps run per failure, less the body error in units of its limit.
    """
    policy, standing = load_policy(path), load_standing()
    profile = replace(DEFAULT, trials=-(-TRIALS // len(references)), hand_overs=False)
    steps = failures = 0
    errors: list[float] = []
    accurate = True
    for reference in references:
        case = make_case(Program(policy, reference, standing), profile=profile, seed=seed)
        for trial in until_failures(case, MAX_FAILURES + 1 - failures):
            steps, failures = steps + len(trial), failures + bool(trial.failure)
            errors.append(trial.body_error.mean())
        accurate &= bool(np.mean(errors[-profile.trials :]) <= _BODY_ERROR_MARGIN * MAX_BODY_ERROR)
        if failures > MAX_FAILURES:
            break
    score = np.log(steps / (failures + 1)) - np.mean(errors) / MAX_BODY_ERROR
    return (
        accurate and failures <= MAX_FAILURES,
        len(errors),
        len(errors) - failures,
        float(score),
        float(np.mean(errors)),
    )
