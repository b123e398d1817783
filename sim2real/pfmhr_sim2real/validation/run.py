"""Running a case's trials on all cores."""

import itertools
from collections.abc import Callable, Generator
from typing import TypeVar

import joblib
from tqdm import tqdm

from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.summary import Summary
from pfmhr_sim2real.validation.trial import Trial, run_session, run_trial

Result = TypeVar("Result")
_STEPS_WORTH_A_PROCESS = 3000
"""Starting a worker takes about as long as this many control steps."""


def run_all(
    run: Callable[[Case, int], Result], case: Case, jobs: int | None = None, wanted: Callable[[int], bool] | None = None
) -> Generator[Result, None, None]:
    """The trials in order. Results do not depend on `jobs`, which is by default the number of cores.

    No more are started once one is not `wanted`. Unlike leaving the loop, that keeps the workers for the next call.
    """
    trials, frames = case.profile.trials, len(case.program.reference)
    jobs = min(jobs or joblib.cpu_count(), trials, 1 + trials * frames // _STEPS_WORTH_A_PROCESS)
    ahead = {"batch_size": 1, "pre_dispatch": "n_jobs"} if wanted else {}
    workers = joblib.Parallel(jobs, return_as="generator", max_nbytes=None, **ahead)
    indices = itertools.takewhile(wanted, range(trials)) if wanted else range(trials)
    yield from workers(joblib.delayed(run)(case, index) for index in indices)


def until_failures(case: Case, count: int, jobs: int | None = None) -> list[Trial]:
    """The trials in order, up to the one with which `count` have failed."""
    done: list[Trial] = []

    def wanted(_index: int) -> bool:
        return sum(bool(trial.failure) for trial in done) < count

    for trial in run_all(run_trial, case, jobs, wanted):
        if wanted(trial.index):
            done.append(trial)
    return done


def validate(case: Case, jobs: int | None = None, progress: bool = False) -> Summary:
    summary = Summary(case)
    bar = tqdm(total=case.profile.trials, desc="The clip", unit="trial", disable=not progress, leave=False)
    with bar:
        for trial in run_all(run_trial, case, jobs):
            summary.add(trial)
            bar.set_postfix(failed=len(summary.results) - summary.successes, refresh=False)
            bar.update()
        if summary.wants_sessions:
            bar.set_postfix(refresh=False)
            bar.set_description("From standing", refresh=False)
            bar.reset()
            for session in run_all(run_session, case, jobs):
                summary.add_session(session)
                bar.update()
    return summary
