"""What the trials add up to, and the pass rule."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from pfmhr import CONTROL_DT
from pfmhr_sim2real.sim.robot import Physique
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.judge import Failure
from pfmhr_sim2real.validation.torque import TorqueTally
from pfmhr_sim2real.validation.trial import Session, Trial

MIN_SUCCESS_PERCENT = 96
MAX_BODY_ERROR = 0.06
_CAUSES = {
    "height": "lost the clip's height",
    "tilt": "tipped over",
    "drift": "drifted away",
    "contact": "touched the ground where the scene does not allow it",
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


def _needed(trials: int) -> int:
    return math.ceil(trials * MIN_SUCCESS_PERCENT / 100)


class HandOver:
    """The tries of one change between standing and the clip."""

    def __init__(self, title: str) -> None:
        self.title, self.trials = title, 0
        self.problems: list[str] = []

    def add(self, outcome: str | None) -> None:
        self.trials += outcome is not None
        if outcome:
            self.problems.append(outcome)

    @property
    def successes(self) -> int:
        return self.trials - len(self.problems)

    @property
    def verdict(self) -> str:
        return "untried" if not self.trials else "pass" if self.successes >= _needed(self.trials) else "fail"

    def __str__(self) -> str:
        if not self.trials:
            return f"{self.title}: not tried."
        cause = f" ({Counter(self.problems).most_common(1)[0][0]})" if self.verdict == "fail" else ""
        return f"{self.title}: {self.verdict}, {self.successes} of {self.trials}{cause}."


class Summary:
    """Takes trials one by one, and keeps only the worst whole, so memory does not grow with their number."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.results: list[TrialResult] = []
        self.worst: Trial | None = None
        """The trial that failed first or, if none did, tracked worst."""
        frames = len(case.program.reference)
        self.running = np.zeros(frames, int)
        """Per frame, the trials that reached it."""
        self.error_sum, self.error_max = np.zeros((2, 2, frames))
        """Per frame, over those trials: joint error, then body error."""
        self.torque, self.steps = TorqueTally(case.variant), 0
        self.hand_overs = {
            "entry": HandOver("Entry from standing"),
            "return": HandOver("Return to standing"),
            "abort": HandOver("Return after an abort"),
            "resumption": HandOver("Going on after a pause"),
        }

    def add_session(self, session: Session) -> None:
        self.steps += session.steps
        self.hand_overs["entry"].add(session.entry)
        self.hand_overs["abort"].add(session.hand_back)
        self.hand_overs["resumption"].add(session.resumption)

    def add(self, trial: Trial) -> None:
        steps, errors = len(trial), np.array([trial.joint_error, trial.body_error])
        joint_error, body_error = errors.mean(axis=1).tolist()
        self.results.append(
            TrialResult(trial.index, trial.heading, trial.physique, trial.failure, steps, joint_error, body_error)
        )
        self.running[:steps] += 1
        self.error_sum[:, :steps] += errors
        self.error_max[:, :steps] = np.maximum(self.error_max[:, :steps], errors)
        self.torque.add(trial.torque, trial.peak_torque)
        self.steps += steps + trial.steps_after
        self.hand_overs["return"].add(trial.hand_back)
        self.worst = max(
            [trial, self.worst or trial], key=lambda t: (t.failure is not None, -len(t), t.body_error.mean())
        )

    @property
    def successes(self) -> int:
        return sum(result.failure is None for result in self.results)

    @property
    def needed(self) -> int:
        return _needed(self.case.profile.trials)

    @property
    def joint_error(self) -> float:
        return float(np.mean([result.joint_error for result in self.results]))

    @property
    def body_error(self) -> float:
        return float(np.mean([result.body_error for result in self.results]))

    @property
    def wants_sessions(self) -> bool:
        """Starts from standing are tried only for a clip that passes, and that can start wherever the robot is."""
        return self.passed and self.case.profile.hand_overs and not self.case.program.reference.scene.boxes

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
            detail = f" ({min(same).detail})" if kind in ("guard", "contact") else ""
            lines.append(f"{count} {_CAUSES[kind]} {when}{detail}.")
        return lines
