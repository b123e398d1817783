"""`pfmhr train`, which is also `training/train.py`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pfmhr.errors import InputError
from pfmhr_cli import options, validate

if TYPE_CHECKING:
    from pfmhr_training.config import RunConfig

_SCORES = ("pgs", "recon", "distance", "gaussian", "direction")
_ADD_WEIGHTS = {"pfmhr": 6.0, "acrobatic": 8.0, "beyondmimic": 4.0}
"""Each makes the learned reward about as large as the terms that it replaces, beside the same penalties."""
_TRACKING_PENALTIES = ("pace", "stride", "flight")
_SETTINGS = (
    *("motion", "fps", "start", "end", "no_lead", "mirror", "backend", "variant", "seed"),
    *("recipe", "reward", "inputs", "look_ahead", "no_pgs", "score", "prior", "init", "from_scratch", "set"),
)


def register(verbs: options.Verbs) -> None:
    parser = options.add_verb(verbs, "train", "train a tracking policy on a clip, export it and validate it", run)
    add = parser.add_argument
    add("--motion", nargs="+", metavar="PATH", help="clips or folders of clips; or a built-in one such as pfmhr:demo")
    options.add_fps(parser)
    options.add_stretch(parser)
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the run")
    add("--resume", action="store_true", help="go on with the run in --out, with its own settings")
    add("--minutes", type=float, default=60.0, metavar="M", help="give up after this long (default: 60)")
    add(
        "--backend",
        choices=("isaaclab", "mujoco"),
        help="default: isaaclab if installed with a GPU, else mujoco",
    )
    options.add_variant(parser, "5")
    add("--seed", type=int, metavar="S", help="default: 0")
    add(
        "--recipe", choices=tuple(_ADD_WEIGHTS), help="default: acrobatic for one clip with a jump or boxes, else pfmhr"
    )
    add("--reward", choices=("terms", "add"), help="the recipe's hand-set terms, or ADD's learned one (default: terms)")
    add("--score", choices=_SCORES, help="what shapes the reward (default: pgs)")
    add("--inputs", type=int, choices=(154, 160), help="160 adds base position and velocity (default: 154)")
    flag = {"action": "store_const", "const": True}
    for name, meaning in (
        ("--no-lead", "do not add steps from standing into the clip and back"),
        ("--mirror", "also train on each clip's mirror image"),
        ("--look-ahead", "a general policy also observes the next 0.5 s; only pfmhr can run it"),
        ("--no-pgs", "do not shape the reward with PGS"),
        ("--from-scratch", "start from random weights instead of the bundled tracker"),
    ):
        add(name, help=meaning, **flag)  # type: ignore[arg-type]
    options.add_prior(parser)
    add("--init", type=Path, metavar="FILE", help="start from another run's weights.safetensors")
    add("--set", action="append", metavar="SETTING=VALUE", help="change the recipe, as in ppo.kl=0.02")


def configure(args: argparse.Namespace) -> "RunConfig":
    from pfmhr.robot import g1
    from pfmhr_training.backends.choose import default_backend
    from pfmhr_training.config import RunConfig, with_overrides
    from pfmhr_training.ppo.warm_start import is_two_sided
    from pfmhr_training.recipe import RECIPES

    if not args.motion:
        raise InputError("Give the clip with --motion, or go on with a run by adding --resume.")
    if args.score and args.no_pgs:
        raise InputError("--score and --no-pgs contradict each other. Drop one.")
    if args.init and args.from_scratch:
        raise InputError("--init and --from-scratch contradict each other. Drop one.")
    config = RunConfig(
        motions=tuple(args.motion),
        recipe=RECIPES[args.recipe or "pfmhr"],
        backend=args.backend or default_backend(),
        fps=args.fps,
        start=args.start,
        end=args.end,
        leads=not args.no_lead,
        mirror=bool(args.mirror),
        variant=g1.DEFAULT_VARIANT if args.variant is None else args.variant,
        seed=args.seed or 0,
        prior=args.prior and str(args.prior.absolute()),
        init=args.init and str(args.init.absolute()),
    )
    learned = args.reward == "add"
    shorthands = {
        f"task.inputs={args.inputs}": args.inputs,
        "task.look_ahead=true": args.look_ahead,
        "task.look_ahead_input=true": args.look_ahead,
        f"task.pgs.score={args.score}": args.score,
        "task.pgs=null": args.no_pgs,
        "task.tracking={}": learned,
        f'task.add={{"weight": {_ADD_WEIGHTS[args.recipe or "pfmhr"]}}}': learned,
        **{
            f"task.penalties.{name}=0": learned and name in config.recipe.task.penalties for name in _TRACKING_PENALTIES
        },
        "warm_start=false": args.from_scratch,
        "ppo.two_sided=false": args.init and not is_two_sided(args.init),
    }
    return with_overrides(config, [*(setting for setting, given in shorthands.items() if given), *(args.set or [])])


def _describes(args: argparse.Namespace, config: "RunConfig") -> bool:
    """The clip's file, which chose the recipe, may be gone."""
    recipes = [args.recipe] if args.recipe else ["pfmhr", "acrobatic"]
    return any(configure(argparse.Namespace(**vars(args) | {"recipe": name})) == config for name in recipes)


def run(args: argparse.Namespace) -> int:
    if not 0 < args.minutes < 1e6:
        raise InputError(f"--minutes is {args.minutes:g}. Give a time above 0.")
    from pfmhr.control.program import Program, load_standing
    from pfmhr.policy.load import load_policy
    from pfmhr_sim2real.validation.case import make_case
    from pfmhr_sim2real.validation.screen import screen
    from pfmhr_training.clips import is_acrobatic
    from pfmhr_training.ranks import join_ranks
    from pfmhr_training.run_folder import RunFolder
    from pfmhr_training.trainer import Schedule, train

    folder = RunFolder(args.out)
    if args.motion and not args.recipe and not args.resume and is_acrobatic(configure(args)):
        args.recipe = "acrobatic"
        print("The clip has a jump or boxes, so this is --recipe acrobatic.", file=sys.stderr)
    with join_ranks() as ranks:
        restated = args.resume and any(getattr(args, name) is not None for name in _SETTINGS)
        if restated and not (args.motion and _describes(args, ranks.from_leader(folder.open)[0])):
            raise InputError(f"These are not the settings of {args.out}. Give only --out, --resume and --minutes.")
        config = None if args.resume else configure(args)
        try:
            progress, references = train(args.out, config, Schedule(args.minutes), screen, ranks, show_progress=True)
        except KeyboardInterrupt:
            print(f"To go on: pfmhr train --resume --out {args.out}", file=sys.stderr)
            raise
    if not ranks.leader:
        return 0
    print(
        f"{'Validation passed' if progress.passed else 'Time is up'} after {progress.seconds / 60:.1f} minutes and "
        f"{progress.samples / 1e6:.1f}M samples; {progress.diverged} simulations diverged. On fresh seeds:"
    )
    policy, prior = load_policy(folder.policy), folder.open()[0].prior
    for number, reference in enumerate(references):
        case = make_case(Program(policy, policy.embedded or reference, load_standing()), seed=progress.unused_seed)
        if validate.judge(
            case, args.out if policy.embedded else args.out / f"clip{number}", Path(prior) if prior else None
        ).status:
            print(f"To train further: pfmhr train --resume --out {args.out}")
            return 1
    return 0
