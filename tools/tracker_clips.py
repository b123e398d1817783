"""Writes the clips on which the bundled general tracker is trained: python tools/tracker_clips.py MOTIONS OUT

MOTIONS holds the folders g1_moves and twist2_gmr. They are cut into pieces that start and end in mid-motion, as users'
clips do. They have little walking and no flight, so the walks also come at other paces, and jumps are made up.
"""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pfmhr import CONTROL_DT, rotations
from pfmhr.errors import InputError
from pfmhr.motion.clip import Clip, Reference
from pfmhr.motion.load import find_clips, load_clip
from pfmhr.motion.standing import ease, standing, with_leads
from pfmhr.robot import g1
from pfmhr.robot.leg_ik import place_feet
from pfmhr_cli.benchmarks.timing import write_csv

HELD_OUT = "J_Dance0_StepTouch"
rng = np.random.default_rng(0)


def pieces(clip: Clip, seconds: float, tempo: float = 1.0, stride: float = 1.0) -> Iterator[Reference]:
    """With a `stride` other than 1 the feet slide, as they do in many retargeted clips."""
    clip = replace(clip, fps=clip.fps * tempo, root_pos=clip.root_pos * (stride, stride, 1))
    ends = np.linspace(0, clip.duration, max(round(clip.duration / seconds), 1) + 1)
    for start, end in itertools.pairwise(ends):
        piece = clip.reference(start, end).grounded()
        if np.abs(piece.root_lin_vel).max() < 4:  # faster is a glitch in the capture
            with contextlib.suppress(InputError):
                yield with_leads(piece)


def jump(place: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """A jump from `place` (x, y, yaw), often with a turn or a kick: its poses, and the place where it lands."""
    stand, air = standing(1.0), rng.uniform(0.18, 0.5)
    speed, depth = g1.GRAVITY * air / 2, 0.03 + 0.36 * air
    push = 2 * depth / speed
    time = np.arange(-push - 0.6, air + push + 0.6, CONTROL_DT)
    near = np.minimum(time, air - time)  # to the nearer of take-off and landing, and negative on the ground
    rise = np.where(near > 0, g1.GRAVITY * time * (air - time) / 2, depth * np.clip(1 + near / push, 0, 1) ** 2 - depth)
    height = stand.root_pos[0, 2] + 0.015 + rise + (depth - 0.015) * ease((-near - push) / 0.5)
    heading = rotations.to_matrix(rotations.about_z(place[2]))
    move = np.append((heading @ rng.uniform((-0.4, -0.5, 0), (1.1, 0.5, 0)))[:2], rng.uniform(-9, 9) * rng.integers(2))
    travelled = np.cumsum(np.clip(1 + near / push, 0, 1) ** 2)[:, None] * CONTROL_DT
    root, flight = place + move * travelled, np.clip(time / air, 0, 1)[:, None]
    under = place + move * travelled[-1] * (flight + ease(flight)) / 2
    turn = rotations.to_matrix(rotations.about_z(under[:, 2]))
    feet = np.tile(stand.bodies.pos[0, g1.body_ids(g1.FEET)], (len(time), 1, 1))
    feet[..., 2] += np.maximum(rise, 0)[:, None] + rng.uniform(0, 0.3 * air) * np.sin(np.pi * flight) ** 2
    side, kick = rng.integers(2), rng.integers(2) * air * np.sin(np.pi * flight) ** 2
    feet[:, side] += kick * rng.uniform((0, 0, 0.3), (1, 0.6, 1)) * (1, 1 - 2 * side, 1)
    feet = feet @ turn.swapaxes(1, 2) + (under * (1, 1, 0))[:, None]
    lean = np.outer(1.8 * np.maximum(stand.root_pos[0, 2] - height, 0), (0, 1, 0))
    poses = [np.column_stack([root[:, :2], height])]
    poses.append(rotations.multiply(rotations.about_z(root[:, 2]), rotations.from_rotvec(lean)))
    joints = np.tile(g1.STANDING_POSE, (len(time), 1))
    swing = rng.uniform((-1.3, 0, -0.3, -0.3), (0.3, 1.1, 0.3, 0.5), (2, 4)) * [[1, 1, 1, 1], [1, -1, -1, 1]]
    joints[:, [15, 16, 17, 18, 22, 23, 24, 25]] += ease((near[:, None] + push + 0.3) / 0.5) * swing.ravel()
    return [*poses, place_feet(poses[0], poses[1], joints, feet, np.stack([turn, turn], axis=1))], root[-1]


def jumps(count: int) -> Reference:
    place, parts = np.zeros(3), []
    for _ in range(count):
        poses, place = jump(place)
        parts.append(poses)
    return Reference.from_poses(*map(np.concatenate, zip(*parts, strict=True)))


def corpus(motions: Path) -> Iterator[Reference]:
    for path in find_clips([motions / "g1_moves"]):
        if path.stem != HELD_OUT:
            yield from pieces(load_clip(path, 60), 12)
    for path in find_clips([motions / "twist2_gmr"]):
        for tempo in (0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.4):
            yield from pieces(load_clip(path), rng.uniform(5, 10), tempo, rng.uniform(0.9, 1.25))
    for tempo in (0.9, 1.1, 1.3):
        yield from pieces(load_clip("pfmhr:steps"), 10, tempo, rng.uniform(0.9, 1.25))
    for name in ("pfmhr:demo", "pfmhr:demo", "pfmhr:poses"):
        yield load_clip(name).reference()
    yield from (jumps(5) for _ in range(30))


if __name__ == "__main__":
    out = Path(sys.argv[2])
    out.mkdir(parents=True)
    for number, clip in enumerate(corpus(Path(sys.argv[1]))):
        write_csv(clip, out / f"{number:03}.csv")
    (out / "fps.txt").write_text("*.csv 50\n")
