"""`pfmhr demo`."""

import argparse
from pathlib import Path

from pfmhr_cli import options, validate


def register(verbs: options.Verbs) -> None:
    parser = options.add_verb(verbs, "demo", "validate a policy with the bundled prior, and write the report", run)
    parser.add_argument("policy", type=Path, metavar="POLICY")
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: out/demo")


def run(args: argparse.Namespace) -> int:
    from pfmhr_sim2real.validation.case import load_case

    return validate.judge(load_case(args.policy), args.out)
