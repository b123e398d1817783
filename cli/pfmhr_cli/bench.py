"""`pfmhr bench`."""

import argparse
from pathlib import Path

from pfmhr_cli import options


def register(verbs: options.Verbs) -> None:
    parser = options.add_verb(
        verbs, "bench", "time the control step beside a bare onnxruntime call, and the codec", run
    )
    parser.add_argument("policies", nargs="*", type=Path, metavar="POLICY", help="default: the bundled policy")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from pfmhr.control.program import load_program
    from pfmhr.policy.load import DEMO_POLICY
    from pfmhr_sim2real.bench import time_codec, time_control_step
    from pfmhr_sim2real.validation.case import make_case

    for path in args.policies or [DEMO_POLICY]:
        case = make_case(load_program(path))
        step, bare = (np.percentile(times, [50, 99]) for times in time_control_step(case))
        print(
            f"{path.name}, {case.program.policy.spec.observation_size} inputs: control step {step[0]:.0f} us "
            f"(p99 {step[1]:.0f}), bare onnxruntime {bare[0]:.0f} us (p99 {bare[1]:.0f}), {step[0] / bare[0]:.1f}x"
        )
    print(
        "Unitree's messages with their CRC: LowCmd encoded in {:.1f} us, LowState decoded in {:.1f} us".format(
            *time_codec()
        )
    )
    return 0
