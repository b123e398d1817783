"""`pfmhr demo`."""

import argparse
from pathlib import Path

from pfmhr_cli import options, validate, watch


def register(verbs: options.Verbs) -> None:
    parser = options.add_verb(verbs, "demo", "validate the bundled policy, and write its report", run)
    parser.add_argument("policy", nargs="?", type=Path, metavar="POLICY", help="another policy instead")
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: out/demo")
    watch.add_options(parser, "the worst trial")


def run(args: argparse.Namespace) -> int:
    from pfmhr.control.program import load_program
    from pfmhr.policy.load import DEMO_POLICY
    from pfmhr_sim2real.validation.case import make_case

    watch.prepare(args)
    judged = validate.judge(make_case(load_program(args.policy or DEMO_POLICY)), args.out)
    watch.show(args, validate.replays([judged], None))
    return judged.status
