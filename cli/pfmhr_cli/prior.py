"""`pfmhr prior train` and `pfmhr prior score`."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from pfmhr.errors import InputError
from pfmhr_cli import options

_SETTINGS = {
    "steps": (options.positive, "default: 10000, or 100000 for the paper's network"),
    "batch": (options.positive, "poses per step (default: 512, or 4096 for the paper's network)"),
    "blocks": (options.positive, "residual blocks"),
    "width": (options.positive, "width of the network"),
    "prediction": (str, "residual, clean or velocity (default: residual, or clean for the paper's network)"),
    "learning_rate": (float, "at its peak (default: 0.003, or 0.0005 for the paper's network)"),
    "t_eval": (float, "the noise level at which this prior scores (default: 0.75)"),
    "validation": (float, "the share of clips to hold out (default: 0.05)"),
    "mirror": (bool, "also learn each pose's mirror image"),
    "direction": (bool, "also learn which way motion runs; the clips must be in order, with their rate known"),
    "distance": (bool, "also learn PDF-HR's distance field"),
    "seed": (int, "default: 0"),
}


def register(verbs: options.Verbs) -> None:
    actions = options.add_verb(verbs, "prior", "train a pose prior, or score a clip with one").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = options.add_verb(actions, "train", "train a prior on the poses of the given clips", train)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="clips, or folders of them")
    add("--out", type=Path, required=True, metavar="FILE", help="the .safetensors file to create")
    add("--resume", action="store_true", help="go on with the interrupted training of --out, with its own settings")
    add("--init", type=Path, metavar="FILE", help="continue from this prior, whose network and normalisation are kept")
    add("--preset", choices=("small", "paper"), default="small", help="4 blocks of 128, or 10 of 1024 (default: small)")
    options.add_fps(parser)
    for name, (kind, meaning) in _SETTINGS.items():
        how: Any = {"action": "store_const", "const": True} if kind is bool else {"type": kind, "metavar": "X"}
        add(f"--{name.replace('_', '-')}", help=meaning, **how)

    parser = options.add_verb(
        actions, "score", "write the PGS of each 50 Hz transition of a clip or a recording", score
    )
    parser.add_argument("clip", type=Path, metavar="CLIP_OR_BAG")
    options.add_fps(parser)
    options.add_prior(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="OUT.csv")


def train(args: argparse.Namespace) -> int:
    from pfmhr_training.prior.settings import PRESETS
    from pfmhr_training.prior.train import train_prior
    from pfmhr_training.ranks import join_ranks

    given = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    if not (args.paths or args.resume):
        raise InputError("Give the clips to train on, or go on with a training by adding --resume.")
    if args.resume and (given or args.paths or args.init or args.preset != "small"):
        raise InputError("--resume goes on with the training's own clips and settings. Give it only --out.")
    if args.init and given.keys() & {"blocks", "width", "prediction"}:
        raise InputError("--init keeps its prior's network. Drop --blocks, --width and --prediction.")
    settings = None if args.resume else replace(PRESETS[args.preset], **given)
    with join_ranks() as ranks:
        try:
            made = train_prior(args.paths, args.out, settings, ranks, args.fps, args.init, progress=True)
        except KeyboardInterrupt:
            print(f"To go on: pfmhr prior train --resume --out {args.out}", file=sys.stderr)
            raise
    if ranks.leader:
        poses, held_out = (sum(c["poses"] for c in made["corpus"] if c["held_out"] == out) for out in (False, True))
        loss = "".join(f" On {held_out} held out, the loss is {loss:.3f}." for _, loss in made["validation_loss"][-1:])
        print(f"Wrote {args.out}, trained on {poses} poses.{loss}")
    return 0


def score(args: argparse.Namespace) -> int:
    from pfmhr.files import write_atomic
    from pfmhr.motion.load import load_clip
    from pfmhr.prior.file import load_prior
    from pfmhr.prior.monitor import MonitorSettings
    from pfmhr.prior.score import STILL_STEP, Scorer
    from pfmhr.prior.table import HEADER, score_table

    if args.clip.suffix.lower() == ".mcap":
        from pfmhr.flight import load_flight

        joint_pos, still = load_flight(args.clip).joint_pos, MonitorSettings().noise_floor
    else:
        joint_pos, still = load_clip(args.clip, args.fps).reference().joint_pos, STILL_STEP
    prior = load_prior(args.prior)
    if args.out.is_file() and args.out.stat().st_size:
        with args.out.open("rb") as existing:
            if existing.readline(100).strip() != HEADER.encode():
                raise InputError(f"{args.out} exists and is not a table of scores. Give another --out.")
    write_atomic(args.out, score_table(Scorer(prior), joint_pos, still).encode())
    print(f"Wrote {args.out}: {len(joint_pos) - 1} transitions.")
    return 0
