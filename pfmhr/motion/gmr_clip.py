"""The pickle that GMR and TWIST2 write: `fps`, `root_pos`, `root_rot` (xyzw) and `dof_pos`."""

import numpy as np

from pfmhr.errors import InputError
from pfmhr.motion import checks, safe_pickle
from pfmhr.motion.clip import Clip
from pfmhr.robot import g1

_KEYS = ("fps", "root_pos", "root_rot", "dof_pos")


def read_gmr(content: bytes, _fps: float | None) -> Clip:
    stored = safe_pickle.loads(content)
    if not isinstance(stored, dict) or not all(key in stored for key in _KEYS):
        raise InputError(f"it is not a GMR motion, which is a dictionary of {', '.join(_KEYS)}.")
    try:
        fps, *arrays = (np.asarray(stored[key], dtype=float) for key in _KEYS)
    except (TypeError, ValueError):
        raise InputError(f"{', '.join(_KEYS)} must hold numbers only.") from None
    root_pos, root_xyzw, joint_pos = arrays
    for key, array, width in zip(_KEYS[1:], arrays, (3, 4, g1.NUM_JOINTS), strict=True):
        if array.ndim != 2 or array.shape != (len(root_pos), width):
            raise InputError(f"'{key}' has shape {array.shape}. A G1 motion has {width} values in each frame.")
    if fps.size != 1:
        raise InputError("'fps' must be one number.")
    return Clip(fps.item(), root_pos, checks.checked_xyzw_frames(root_pos, root_xyzw, joint_pos), joint_pos)
