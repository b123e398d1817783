"""The control step's cost, beside a bare onnxruntime call of the same policy file."""

import time
from typing import NamedTuple

import numpy as np

from pfmhr.control.controller import Controller
from pfmhr.control.signals import Command, RobotState
from pfmhr.runtime import open_session
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.trial import run_trial


class StepTimes(NamedTuple):
    """In microseconds, one entry per call."""

    control_step: np.ndarray
    bare_call: np.ndarray


class _Recording(Controller):
    def __init__(self, case: Case) -> None:
        super().__init__(case.policy, case.reference)
        self.states: list[RobotState] = []

    def step(self, state: RobotState) -> Command:
        self.states.append(state)
        return super().step(state)


def time_control_step(case: Case, calls: int = 20_000) -> StepTimes:
    """Replay one trial's states. The two are timed in turns of one clip each, so they meet the same load."""
    run_trial(case, 0, recording := _Recording(case))
    controller, session = Controller(case.policy, case.reference), open_session(case.policy.path.read_bytes())
    feed = {value.name: np.zeros((1, value.shape[1]), np.float32) for value in session.get_inputs()}
    ours: list[int] = []
    bare: list[int] = []
    while len(ours) < calls:
        controller.stop()
        controller.clear()
        controller.start()
        for state in recording.states:
            began = time.perf_counter_ns()
            controller.step(state)
            ours.append(time.perf_counter_ns() - began)
        for _ in recording.states:
            began = time.perf_counter_ns()
            session.run(["actions"], feed)
            bare.append(time.perf_counter_ns() - began)
    return StepTimes(np.array(ours) / 1000, np.array(bare) / 1000)
