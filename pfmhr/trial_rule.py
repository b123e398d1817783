"""When a run has lost its reference. Validation and training judge by the same figures."""

import numpy as np

from pfmhr.rotations import Array

MAX_HEIGHT_ERROR = 0.25
DRIFT_PER_METRE = 0.25
MAX_TILT_ERROR = 0.8
"""Of the vertical component of gravity in the anchor's frame, against the reference's."""


def allowed_drift(ref_anchor_pos: Array) -> Array:
    """Per frame: 1 m plus a quarter of the horizontal path that the reference has covered."""
    steps = np.linalg.norm(np.diff(ref_anchor_pos[:, :2], axis=0), axis=1)
    return 1.0 + DRIFT_PER_METRE * np.concatenate([[0.0], np.cumsum(steps)])
