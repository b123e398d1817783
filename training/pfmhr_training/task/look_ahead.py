"""What the clip is about to do, for a policy that is told only the present joint angles and speeds.

A policy for one clip carries this as a table, and finds its row from the command that it observes. So it needs
nothing from the stack that runs it beyond BeyondMimic's observations.
"""

import numpy as np

from pfmhr import CONTROL_DT, CONTROL_HZ, rotations
from pfmhr.motion.clip import Reference
from pfmhr.robot import g1
from pfmhr.rotations import Array
from pfmhr_training.task.mirror import SCALAR, SPIN, VECTOR, for_each, in_turn, joints

MAX_FRAMES = 300 * CONTROL_HZ
"""Each control step searches the whole table, so a longer clip goes without."""
KEY_PROJECTION = np.random.RandomState(0).normal(size=(2 * g1.NUM_JOINTS, 12)) * 0.3
KEY_PROJECTION[g1.NUM_JOINTS :] *= 0.2
"""From a command to the few numbers by which its row is found."""
KEY_RADIUS = 0.3
"""A command that is no nearer than this to any of the clip's gets a row of zeros."""
_KEY_GRID = 0.01
_HORIZONS = (5, 12, 25)
_BODIES = ("pelvis", *g1.FEET)
_HEAVY_JOINTS = [index for index, name in enumerate(g1.JOINT_NAMES) if "wrist" not in name]
MIRROR = in_turn(
    *(SCALAR, VECTOR, SPIN),
    *[for_each(_BODIES, VECTOR), SPIN] * len(_HORIZONS),
    *(VECTOR, for_each(_BODIES, SCALAR), joints(_HEAVY_JOINTS), joints(range(g1.ARMS.start))),
)
"""Of a row, column by column as `_features` gives them."""
SIZE = len(MIRROR.sign)


def _features(clip: Reference) -> Array:
    """In the pelvis's axes, each scaled to about 1. The first is a 1, which tells a still clip from none."""
    points, pelvis = clip.bodies.pos[:, g1.body_ids(_BODIES)], clip.bodies.rot[:, 0]

    def later(values: Array, frames: int) -> Array:
        return values[np.minimum(np.arange(len(clip)) + frames, len(clip) - 1)]

    vectors = [3 * clip.root_lin_vel[:, None], clip.root_ang_vel[:, None]]
    for frames in _HORIZONS:
        turn = rotations.difference(clip.root_quat, later(clip.root_quat, frames))
        vectors += [part / (frames * CONTROL_DT) for part in (2 * (later(points, frames) - points), turn[:, None])]
    columns = [
        np.ones((len(clip), 1)),
        (np.concatenate(vectors, axis=1) @ pelvis).reshape(len(clip), -1),
        5 * (pelvis[:, 2] - (0, 0, 1)),
        10 * (points[..., 2] - (0.75, 0.04, 0.04)),
        0.7 * (later(clip.joint_vel, 3) - clip.joint_vel)[:, _HEAVY_JOINTS],
        4 * (later(clip.joint_pos, 12) - clip.joint_pos)[:, : g1.ARMS.start],
    ]
    return np.hstack(columns).clip(-10, 10)


def look_ahead(clip: Reference) -> Array:
    """One row per frame. Frames that their commands do not tell apart, as in a held pose, share their mean."""
    _, group = np.unique(np.round(clip.command @ KEY_PROJECTION / _KEY_GRID), axis=0, return_inverse=True)
    group = group.ravel()
    sums = np.zeros((group.max() + 1, SIZE))
    np.add.at(sums, group, _features(clip))
    return (sums / np.bincount(group)[:, None])[group]
