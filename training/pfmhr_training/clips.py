"""From the user's motion files to the references that a run trains on."""

from pathlib import Path

from pfmhr import CONTROL_DT
from pfmhr.errors import InputError
from pfmhr.motion.clip import Reference
from pfmhr.motion.load import find_clips, load_clip
from pfmhr.motion.standing import with_leads
from pfmhr_training.config import RunConfig

MIN_SECONDS = 0.2


def _prepare(path: Path, config: RunConfig) -> Reference:
    clip = load_clip(path, config.fps)
    start, end = config.start or 0.0, clip.duration if config.end is None else config.end
    try:
        if not (start >= 0 and start + MIN_SECONDS <= end <= clip.duration + 1 / clip.fps + CONTROL_DT):
            raise InputError(
                f"it lasts {clip.duration:.2f} s, and {start:g} to {end:g} s is not a stretch of it at least "
                f"{MIN_SECONDS} s long. Correct --start, --end or --fps."
            )
        reference = clip.reference(start, min(end, clip.duration)).grounded()
        return with_leads(reference) if config.leads else reference
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def prepare_references(config: RunConfig) -> list[Reference]:
    references = [_prepare(path, config) for path in find_clips(config.motions)]
    return references + [reference.mirrored() for reference in references if config.mirror]
