"""From the user's motion files to the references that a run trains on."""

from pathlib import Path

from pfmhr.errors import InputError
from pfmhr.motion.clip import Reference
from pfmhr.motion.load import find_clips, load_clip
from pfmhr.motion.standing import with_leads
from pfmhr_training.config import RunConfig

MIN_SECONDS = 0.2


def _prepare(path: Path, config: RunConfig) -> Reference:
    clip = load_clip(path, config.fps)
    try:
        reference = clip.stretch(config.start, config.end, MIN_SECONDS).grounded()
        return with_leads(reference) if config.leads else reference
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def prepare_references(config: RunConfig) -> list[Reference]:
    references = [_prepare(path, config) for path in find_clips(config.motions)]
    return references + [reference.mirrored() for reference in references if config.mirror]
