"""`pfmhr prior train` and `pfmhr prior score`."""

import argparse
from pathlib import Path

from pfmhr.errors import InputError
from pfmhr_cli import options


def register(verbs: options.Verbs) -> None:
    actions = options.add_verb(verbs, "prior", "train a pose prior, or score a clip with one").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = options.add_verb(actions, "train", "train a prior on every pose of the given clips", train)
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="clips, or folders of them")
    add("--out", type=Path, required=True, metavar="FILE", help="the .safetensors file to create")
    add("--fps", type=float, metavar="F", help="has no effect here: a prior sees poses, not time")
    add("--steps", type=options.positive, metavar="N", help="steps of 512 poses (default: 10000)")
    add("--blocks", type=options.positive, metavar="N", help="residual blocks (default: 4)")
    add("--width", type=options.positive, metavar="N", help="width of the network (default: 128)")
    add("--mirror", action="store_true", help="also learn each pose's mirror image")
    add("--seed", type=int, metavar="S", help="default: 0")

    parser = options.add_verb(
        actions, "score", "write the PGS of each 50 Hz transition of a clip or a recording", score
    )
    parser.add_argument("clip", type=Path, metavar="CLIP_OR_BAG")
    options.add_fps(parser)
    options.add_prior(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="OUT.csv")


def train(args: argparse.Namespace) -> int:
    from pfmhr_training.prior.train import PriorSettings, train_prior

    given = {name: getattr(args, name) for name in ("steps", "blocks", "width", "mirror", "seed")}
    settings = PriorSettings(**{name: value for name, value in given.items() if value is not None})
    poses = train_prior(args.paths, args.out, settings, progress=True)
    print(f"Wrote {args.out}, trained on {poses} poses.")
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
