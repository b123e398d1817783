"""Validation, through each interface, beside a plain loop."""

import json
import shutil
from collections.abc import Iterator

from pfmhr import CONTROL_DT
from pfmhr.control.program import load_program
from pfmhr_cli.benchmarks.plain_loop import plain_loop
from pfmhr_cli.benchmarks.timing import Row, Setting, command, in_turns, once, pfmhr
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.profile import choose_profile
from pfmhr_sim2real.validation.run import validate

_FEW, _USUAL, _MANY = 2, 16, 20


def rows(setting: Setting) -> Iterator[Row]:
    folder = setting.folder
    for path in setting.policies:
        case = make_case(load_program(path), profile=choose_profile(trials=_USUAL))
        pace = in_turns(lambda case=case: plain_loop(case), turns=3)[0] / (len(case.program.reference) * CONTROL_DT)  # type: ignore[misc]
        runs = [
            (trials, "command", pfmhr, ("validate", path, "--out", ".", "--trials", trials))
            for trials in (_FEW, _USUAL, _MANY)
        ]
        if ros2 := shutil.which("ros2"):
            launch = (ros2, "launch", "sim2sim", "validation", f"policy:={path}", "out:=.", f"trials:={_FEW}")
            runs.append((_FEW, "ROS 2", command, launch))
        for trials, through, run, words in runs:
            (report := folder / "report.json").unlink(missing_ok=True)
            seconds, memory = run(*words, folder=folder)
            simulated = json.loads(report.read_text())["simulated_seconds"]
            note = f"{simulated / seconds:.0f}x real time, {memory:.0f} MB"
            yield Row(f"Validate {path.name}, {trials} trials", through, seconds, "Plain loop", pace * simulated, note)
        done = []
        seconds = once(lambda case=case, done=done: done.append(validate(case).steps * CONTROL_DT))  # type: ignore[misc]
        note = f"{done[0] / seconds:.0f}x real time"
        yield Row(f"Validate {path.name}, {_USUAL} trials", "Python", seconds, "Plain loop", pace * done[0], note)
