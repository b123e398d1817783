"""The Unitree / LAFAN1 CSV: pelvis position, an xyzw quaternion and 29 joint angles in each row."""

from pfmhr.errors import InputError
from pfmhr.motion import checks
from pfmhr.motion.clip import Clip
from pfmhr.motion.csv_table import read_table
from pfmhr.robot import g1

COLUMNS = 7 + g1.NUM_JOINTS


def _joint_columns(header: list[str]) -> list[int]:
    """Where each SDK joint is: by name if the header names joints, and otherwise in SDK order."""
    names = [cell.lower().replace(" ", "_") for cell in header]
    found = {
        joint: columns[0]
        for joint in g1.JOINT_NAMES
        if len(columns := [i for i, name in enumerate(names) if joint.removesuffix("_joint") in name]) == 1
    }
    if not found:
        return list(range(7, COLUMNS))
    if missing := [joint for joint in g1.JOINT_NAMES if not 7 <= found.get(joint, 0) < COLUMNS]:
        raise InputError(
            f"the header needs exactly one column for {missing[0]}, after the pelvis's seven. Correct the header."
        )
    return [found[joint] for joint in g1.JOINT_NAMES]


def read_csv(content: bytes, fps: float | None) -> Clip:
    header, table = read_table(content)
    if table.shape[1] != COLUMNS:
        raise InputError(
            f"its rows have {table.shape[1]} values. A G1 clip has {COLUMNS}: the pelvis's position, "
            f"its quaternion (x, y, z, w) and {g1.NUM_JOINTS} joint angles."
        )
    root_pos, joint_pos = table[:, :3], table[:, _joint_columns(header)]
    root_quat = checks.checked_xyzw_frames(root_pos, table[:, 3:7], joint_pos)
    if fps is None:
        raise InputError("a CSV does not store its frame rate. Give it with --fps (LAFAN1 has 30).")
    return Clip(fps, root_pos, root_quat, joint_pos)
