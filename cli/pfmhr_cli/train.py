"""`pfmhr train`, which is also `training/train.py`."""

import argparse
import math
from pathlib import Path

from pfmhr_cli import options, run_options, validate

_RECIPES = ("pfmhr", "acrobatic", "scratch", "beyondmimic")
_SCORES = ("pgs", "recon", "distance", "gaussian", "direction")
_FLAGS = {
    "--no-lead": "do not add steps from standing into the clip and back",
    "--mirror": "also train on each clip's mirror image",
    "--look-ahead": "a general policy also observes the next 0.5 s; only pfmhr can run it",
    "--no-pgs": "do not shape the reward with PGS",
    "--from-scratch": "start from random weights instead of the bundled tracker",
}
_DEFAULT_MINUTES = 60.0


def register(verbs: options.Verbs) -> None:
    parser = options.add_verb(verbs, "train", "train a tracking policy on a clip, export it and validate it", run)
    run_options.add(parser, _DEFAULT_MINUTES)
    add = parser.add_argument
    add("--error-cm", type=float, default=math.inf, metavar="E", help="train until the mean body error is under this")
    add("--recipe", choices=_RECIPES, help="default: acrobatic for a jump or boxes, else scratch or pfmhr")
    add("--reward", choices=("terms", "add"), help="the recipe's hand-set terms, or ADD's learned one (default: terms)")
    add("--score", choices=_SCORES, help="what shapes the reward (default: pgs)")
    add("--inputs", type=int, choices=(154, 160), help="160 adds base position and velocity (default: 154)")
    for flag, meaning in _FLAGS.items():
        add(flag, action="store_true", default=None, help=meaning)
    options.add_prior(parser)
    add("--init", type=Path, metavar="RUN", help="start from another run's folder, or its weights.safetensors")


def run(args: argparse.Namespace) -> int:
    from pfmhr_sim2real.validation.case import make_case
    from pfmhr_sim2real.validation.run import StandingResults
    from pfmhr_sim2real.validation.screen import screen
    from pfmhr_training.evaluation import final_validations
    from pfmhr_training.options import TrainOptions
    from pfmhr_training.ranks import join_ranks
    from pfmhr_training.trainer import Schedule, train

    given = run_options.read(args, TrainOptions)
    schedule = Schedule(args.minutes, args.samples, body_error=args.error_cm / 100)
    with join_ranks() as ranks, run_options.resumable("train", args.out):
        progress, references = train(args.out, given, schedule, screen, ranks, show_progress=True)
    if not ranks.leader:
        return 0
    print(
        f"{'Validation passed' if progress.passed else 'Time is up'} after {progress.seconds / 60:.1f} minutes and "
        f"{progress.samples / 1e6:.1f}M samples; {progress.diverged} simulations diverged. On fresh seeds:"
    )
    status = 0
    standing_results: StandingResults = {}
    for final in final_validations(args.out, progress, references):
        case = make_case(final.program, seed=final.seed)
        status |= validate.validate_and_print(case, final.report_folder, final.prior, standing_results).status
    if status:
        print(f"To train further: {run_options.resume_command('train', args.out)}")
    return status
