"""`pfmhr validate`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pfmhr.errors import InputError
from pfmhr_cli import options

if TYPE_CHECKING:
    from pfmhr_sim2real.validation.case import Case


def register(verbs: options.Verbs) -> None:
    parser = options.add_verb(verbs, "validate", "try a policy in MuJoCo, and give a verdict and a report", run)
    add = parser.add_argument
    options.add_program(parser)
    add("--model", type=Path, metavar="MJCF", help="Unitree's or mjlab's model (default: the built-in one)")
    add("--trials", type=int, metavar="N", help="number of trials (default: 50)")
    add("--seed", type=int, default=0, metavar="S", help="seed of the trials (default: 0)")
    add("--nominal", action="store_true", help="one trial with no randomisation or noise")
    add("--delay-ms", type=float, metavar="D", help="a fixed command delay (default: 0 to 20 ms by trial)")
    options.add_variant(parser, "the policy's, else 5")
    options.add_prior(parser)
    add("--jobs", type=options.positive, metavar="N", help="processes to use (default: one per core)")
    add("--out", type=Path, metavar="DIR", help="folder for the report (default: out/NAME-HASH of the policy)")


def judge(case: "Case", out: Path | None, prior_path: Path | None = None, jobs: int | None = None) -> int:
    """Run the trials, write the report, print the verdict and return the exit status."""
    from pfmhr.prior.file import load_prior
    from pfmhr_sim2real.report.write import report_folder, verdict_text, write_report
    from pfmhr_sim2real.validation.run import validate

    prior, out = load_prior(prior_path), report_folder(case, out)
    summary = validate(case, jobs, progress=True)
    print(verdict_text(write_report(summary, prior, out), out))
    return 0 if summary.passed else 1


def run(args: argparse.Namespace) -> int:
    from pfmhr_sim2real.validation.case import make_case
    from pfmhr_sim2real.validation.profile import choose_profile

    profile = choose_profile(args.nominal, args.trials, args.delay_ms)
    programs = [program for entry in options.entries(args) for program in entry.to_prove()]
    if not programs:
        raise InputError(f"{args.policy} has no clip to validate. List some under 'proof'.")
    cases = [make_case(p, model=args.model, profile=profile, seed=args.seed, variant=args.variant) for p in programs]
    folders = [args.out / f"clip{number}" if args.out and cases[1:] else args.out for number in range(len(cases))]
    return max(judge(case, out, args.prior, args.jobs) for case, out in zip(cases, folders, strict=True))
