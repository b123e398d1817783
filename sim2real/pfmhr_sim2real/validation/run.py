"""Running a case's trials on all cores."""

from collections.abc import Generator

import joblib
from tqdm import tqdm

from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.summary import Summary
from pfmhr_sim2real.validation.trial import Trial, run_trial

_STEPS_WORTH_A_PROCESS = 3000
"""Starting a worker takes about as long as this many control steps."""


def run_trials(case: Case, jobs: int | None = None) -> Generator[Trial, None, None]:
    """The trials in order. Results do not depend on `jobs`, which is by default the number of cores."""
    trials = case.profile.trials
    jobs = min(jobs or joblib.cpu_count(), trials, 1 + trials * len(case.reference) // _STEPS_WORTH_A_PROCESS)
    workers = joblib.Parallel(jobs, return_as="generator", max_nbytes=None)
    yield from workers(joblib.delayed(run_trial)(case, index) for index in range(trials))


def validate(case: Case, jobs: int | None = None, progress: bool = False) -> Summary:
    summary = Summary(case)
    bar = tqdm(total=case.profile.trials, desc="Validating", unit="trial", disable=not progress, leave=False)
    with bar:
        for trial in run_trials(case, jobs):
            summary.add(trial)
            bar.set_postfix(failed=len(summary.results) - summary.successes, refresh=False)
            bar.update()
    return summary
