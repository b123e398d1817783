"""What the trials add up to, and the pass rule."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from pfmhr import CONTROL_DT
from pfmhr.robot import g1
from pfmhr_sim2real.sim.robot import Physique
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.judge import Failure
from pfmhr_sim2real.validation.trial import Trial

MIN_SUCCESS_PERCENT = 96
MAX_BODY_ERROR = 0.06
_CAUSES = {
    "height": "lost the clip's height",
    "tilt": "tipped over",
    "drift": "drifted away",
    "guard": "tripped a guard",
    "diverged": "broke the simulation",
}


class TrialResult(NamedTuple):
    number: int
    heading: float
    physique: Physique
    failure: Failure | None
    steps: int
    joint_error: float
    body_error: float


class Summary:
    """Takes trials one by one, and keeps only the worst whole, so memory does not grow with their number."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.results: list[TrialResult] = []
        self.worst: Trial | None = None
        """The trial that failed first or, if none did, tracked worst."""
        frames = len(case.reference)
        self.running = np.zeros(frames, int)
        """Per frame, the trials that reached it."""
        self.error_sum, self.error_max = np.zeros((2, 2, frames))
        """Per frame, over those trials: joint error, then body error."""
        self.effort = g1.motors(case.variant).effort
        self.peak_torque, self._square_torque, self._saturated = np.zeros((3, g1.NUM_JOINTS))

    def add(self, trial: Trial) -> None:
        steps, errors = len(trial), np.array([trial.joint_error, trial.body_error])
        joint_error, body_error = errors.mean(axis=1).tolist()
        self.results.append(
            TrialResult(trial.index, trial.heading, trial.physique, trial.failure, steps, joint_error, body_error)
        )
        self.running[:steps] += 1
        self.error_sum[:, :steps] += errors
        self.error_max[:, :steps] = np.maximum(self.error_max[:, :steps], errors)
        self.peak_torque = np.maximum(self.peak_torque, trial.peak_torque.max(axis=0))
        self._square_torque += np.square(trial.torque).sum(axis=0)
        self._saturated += (trial.peak_torque >= 0.99 * self.effort).sum(axis=0)
        self.worst = max(
            [trial, self.worst or trial], key=lambda t: (t.failure is not None, -len(t), t.body_error.mean())
        )

    @property
    def successes(self) -> int:
        return sum(result.failure is None for result in self.results)

    @property
    def needed(self) -> int:
        return math.ceil(self.case.profile.trials * MIN_SUCCESS_PERCENT / 100)

    @property
    def joint_error(self) -> float:
        return float(np.mean([result.joint_error for result in self.results]))

    @property
    def body_error(self) -> float:
        return float(np.mean([result.body_error for result in self.results]))

    @property
    def rms_torque(self) -> np.ndarray:
        return np.sqrt(self._square_torque / self.running.sum())

    @property
    def saturated_share(self) -> np.ndarray:
        return self._saturated / self.running.sum()

    @property
    def passed(self) -> bool:
        complete = len(self.results) == self.case.profile.trials
        return complete and self.successes >= self.needed and self.body_error <= MAX_BODY_ERROR

    def reasons(self) -> list[str]:
        """The verdict's grounds, in sentences."""
        lines = [
            f"{self.successes} of {len(self.results)} trials completed the clip; a pass needs {self.needed}.",
            f"Mean body error is {100 * self.body_error:.1f} cm; a pass allows {100 * MAX_BODY_ERROR:.0f} cm.",
        ]
        failures = [result.failure for result in self.results if result.failure]
        for kind, count in Counter(failure.kind for failure in failures).most_common():
            same = [failure for failure in failures if failure.kind == kind]
            first, last = (end(same).frame * CONTROL_DT for end in (min, max))
            when = f"at {first:.1f} s" if last - first < 0.1 else f"between {first:.1f} and {last:.1f} s"
            detail = f" ({min(same).detail})" if kind == "guard" else ""
            lines.append(f"{count} {_CAUSES[kind]} {when}{detail}.")
        return lines
