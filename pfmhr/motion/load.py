"""The one entry point for motion files."""

from collections.abc import Iterable
from pathlib import Path

from pfmhr import CONTROL_DT, CONTROL_HZ
from pfmhr.errors import InputError
from pfmhr.files import read_bytes
from pfmhr.motion.clip import Clip
from pfmhr.motion.csv_clip import read_csv
from pfmhr.motion.gmr_clip import read_gmr

MAX_CLIP_MB = 500
MAX_CLIP_SECONDS = 4 * 3600
FPS_RANGE = (5, 1000)
_READERS = {".csv": read_csv, ".tsv": read_csv, ".pkl": read_gmr}


def _built_in(name: str) -> Clip:
    from pfmhr.motion.built_in import CLIPS  # it imports pinocchio, which reading a file does not need

    if name not in CLIPS:
        raise InputError(f"{name} is not a built-in clip. Those are: {', '.join(CLIPS)}.")
    reference = CLIPS[name]()
    return Clip(CONTROL_HZ, reference.root_pos, reference.root_quat, reference.joint_pos)


def load_clip(path: str | Path, fps: float | None = None) -> Clip:
    """Read a clip. `fps` is the file's own rate, for formats that do not store it; a stored rate wins."""
    if str(path).startswith("pfmhr:"):
        return _built_in(str(path))
    path = Path(path)
    if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise InputError(f"--fps {fps:g} is not a frame rate. Give {FPS_RANGE[0]} to {FPS_RANGE[1]}.")
    content = read_bytes(path, "clip", MAX_CLIP_MB)
    try:
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            raise InputError(f"this is not a motion format that pfmhr reads. Give one of: {', '.join(_READERS)}.")
        clip = reader(content, fps)
        if not FPS_RANGE[0] <= clip.fps <= FPS_RANGE[1]:
            raise InputError(f"its frame rate of {clip.fps:g} is implausible. Correct it in the file.")
        if not CONTROL_DT <= clip.duration <= MAX_CLIP_SECONDS:
            raise InputError(f"it lasts {clip.duration:g} s. A clip lasts from {CONTROL_DT} to {MAX_CLIP_SECONDS} s.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return clip


def find_clips(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the motion files anywhere under the given folders, each once."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(
            file
            for file in path.rglob("*")
            if file.suffix.lower() in _READERS and file.is_file() and not file.name.startswith(".")
        )
        if not inside:
            raise InputError(f"{path} holds no motion files ({', '.join(_READERS)}).")
        found += inside
    return list({file.resolve(): file for file in found}.values())
