"""The options of `pfmhr train` and `pfmhr distill`, and the configuration that they stand for.

Each field is the command's option of that name, so `no_lead=True` is `--no-lead`. Studies use the same classes.
"""

import sys
from pathlib import Path
from typing import Any, Literal

from pfmhr.errors import InputError
from pfmhr.robot.file import choose_robot
from pfmhr.robot.spec import DEFAULT_ROBOT
from pfmhr.utils.schema import Schema
from pfmhr_training.backends.choose import default_backend
from pfmhr_training.clips import is_acrobatic
from pfmhr_training.config import RunConfig, with_overrides
from pfmhr_training.ppo.warm_start import resolved
from pfmhr_training.ranks import Ranks
from pfmhr_training.recipe import ADD_WEIGHTS, DISTILL, RECIPES
from pfmhr_training.run_folder import RunFolder
from pfmhr_training.settings import Recipe, ScoreName


def is_built_in(path: str | Path) -> bool:
    """Whether this is a name such as `pfmhr:demo`, and so no file's path."""
    return str(path).startswith("pfmhr:")


def _absolute(path: Path | None) -> str | None:
    if path is None:
        return None
    return str(path if is_built_in(path) else path.absolute())


class RunOptions(Schema):
    """The options that both commands have."""

    motion: tuple[str | Path, ...] = ()
    fps: float | None = None
    quat: Literal["xyzw", "wxyz"] | None = None
    joints: Literal["sdk", "isaac"] | None = None
    start: float | None = None
    end: float | None = None
    backend: Literal["mujoco", "isaaclab"] | None = None
    robot: Path | None = None
    variant: int | None = None
    seed: int = 0
    set: tuple[str, ...] = ()
    resume: bool = False

    def _has_settings(self) -> bool:
        """Whether an option was given that a run's folder stores."""
        return bool(self.model_fields_set - {"resume"})

    def _config(self, recipe: Recipe, overrides: list[str], **fields: Any) -> RunConfig:
        if not self.motion:
            raise InputError("Give the clip with --motion, or go on with a run by adding --resume.")
        config = RunConfig(
            motions=tuple(map(str, self.motion)),
            recipe=recipe,
            backend=self.backend or default_backend(),
            fps=self.fps,
            quat=self.quat,
            joints=self.joints,
            start=self.start,
            end=self.end,
            robot=choose_robot(self.robot, self.variant) or DEFAULT_ROBOT,
            seed=self.seed,
            **fields,
        )
        return with_overrides(config, [*overrides, *self.set])


class TrainOptions(RunOptions):
    """The options of `pfmhr train`."""

    recipe: Literal["pfmhr", "acrobatic", "scratch", "beyondmimic"] | None = None
    """None chooses `acrobatic` for one clip with a jump or boxes, and otherwise `scratch` or `pfmhr`."""
    reward: Literal["terms", "add"] = "terms"
    score: ScoreName | None = None
    inputs: int | None = None
    no_lead: bool = False
    mirror: bool = False
    look_ahead: bool = False
    no_pgs: bool = False
    from_scratch: bool = False
    prior: Path | None = None
    init: Path | None = None

    def _overrides(self, recipe: str) -> list[str]:
        """The changes to the recipe that the options are short for."""
        overrides = []
        if self.inputs is not None:
            overrides.append(f"task.inputs={self.inputs}")
        if self.look_ahead:
            overrides += ["task.look_ahead=true", "task.general=true"]
        if self.score:
            overrides.append(f"task.pgs.score={self.score}")
        if self.no_pgs:
            overrides.append("task.pgs=null")
        if self.reward == "add":
            overrides += ["task.tracking={}", f'task.add={{"weight": {ADD_WEIGHTS[recipe]}}}']
            if "flight" in RECIPES[recipe].task.penalties:  # it tracks the clip, which is now ADD's job
                overrides.append("task.penalties.flight=0")
        if self.from_scratch:
            overrides.append("warm_start=false")
        return overrides

    def config(self, default_recipe: str | None = None) -> RunConfig:
        """Return the checked configuration. No file is read.

        If the options name no recipe, it is `default_recipe`, or else the one for their starting weights.
        """
        if self.score and self.no_pgs:
            raise InputError("--score and --no-pgs contradict each other. Drop one.")
        if self.init and self.from_scratch:
            raise InputError("--init and --from-scratch contradict each other. Drop one.")
        recipe = self.recipe or default_recipe or ("scratch" if self.from_scratch else "pfmhr")
        return self._config(
            RECIPES[recipe],
            self._overrides(recipe),
            leads=not self.no_lead,
            mirror=self.mirror,
            prior=_absolute(self.prior),
            init=_absolute(self.init),
        )

    def config_for(self, out: Path, ranks: Ranks, verbose: bool = False) -> RunConfig | None:
        """Return a new run's configuration, with the recipe that suits its clip, or None to resume the run in `out`."""
        if self.resume:
            if self._has_settings() and not self._matches(ranks.from_leader(RunFolder(out).open_config)):
                raise InputError(f"These are not the settings of {out}. Give only --out, --resume and --minutes.")
            return None
        config = self.config()
        if self.recipe or not is_acrobatic(config):
            return config
        if verbose and ranks.leader:
            print("The clip has a jump or boxes, so this is --recipe acrobatic.", file=sys.stderr)
        return self.config("acrobatic")

    def _matches(self, stored: RunConfig) -> bool:
        """Whether these options began that run. Any default recipe will do, as the clip's file may be gone."""
        defaults = (None, "pfmhr", "acrobatic")
        return bool(self.motion) and any(resolved(self.config(name)) == stored for name in defaults)


class DistillOptions(RunOptions):
    """The options of `pfmhr distill`."""

    teacher: Path | None = None

    def config_for(self, out: Path) -> RunConfig | None:
        """Return a new run's configuration, or None to resume the run in `out`."""
        if self.resume:
            if self._has_settings():
                raise InputError(f"{out} has its own settings. Give only --out, --resume and --minutes.")
            return None
        if not self.teacher:
            raise InputError("Give the policy to imitate, or go on with a run by adding --resume.")
        return self._config(DISTILL, [], leads=False, teacher=_absolute(self.teacher))
