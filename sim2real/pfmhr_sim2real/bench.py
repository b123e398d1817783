"""The control step's cost, beside a bare onnxruntime call of the same policy file, and the codec's."""

import time
import timeit
from typing import NamedTuple

import numpy as np

from pfmhr.control.controller import Controller
from pfmhr.control.signals import QUIET, Command, Notice, Request, RobotState, damping_command
from pfmhr.runtime import open_session
from pfmhr_sim2real.g1 import codec
from pfmhr_sim2real.validation.case import Case
from pfmhr_sim2real.validation.trial import run_trial


class StepTimes(NamedTuple):
    """In microseconds, one entry per call."""

    control_step: np.ndarray
    bare_call: np.ndarray


class _Recording(Controller):
    def __init__(self, case: Case) -> None:
        super().__init__(case.program)
        self.states: list[RobotState] = []

    def step(self, state: RobotState, notice: Notice = QUIET) -> Command:
        self.states.append(state)
        return super().step(state, notice)


def time_control_step(case: Case, calls: int = 20_000) -> StepTimes:
    """Replay one trial's states. The two are timed in turns of one clip each, so they meet the same load."""
    trial = run_trial(case, 0, recording := _Recording(case))
    states = recording.states[: len(trial)]
    controller, session = Controller(case.program), open_session(case.program.policy.path.read_bytes())
    feed = {value.name: np.zeros((1, value.shape[1]), np.float32) for value in session.get_inputs()}
    ours: list[int] = []
    bare: list[int] = []
    while len(ours) < calls:
        controller.request(Request.PLACED_ON_CLIP)
        for state in states:
            began = time.perf_counter_ns()
            controller.step(state)
            ours.append(time.perf_counter_ns() - began)
        for _ in states:
            began = time.perf_counter_ns()
            session.run(["actions"], feed)
            bare.append(time.perf_counter_ns() - began)
    return StepTimes(np.array(ours) / 1000, np.array(bare) / 1000)


def time_codec(calls: int = 4000) -> tuple[float, float]:
    """Microseconds from a command to its bytes, and from a state's bytes to its checked fields."""
    out, into, command = codec.LowCmd(), codec.LowState(), damping_command()
    wire = into.encode()
    pack, decode = (
        1e6 / calls * float(np.median(timeit.repeat(work, number=calls, repeat=7)))
        for work in (lambda: out.pack(command, 5), lambda: into.decode(wire))
    )
    return pack, decode
