"""The gate: only what has passed validation, exactly as it is, may move a real robot."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from pfmhr.control.program import Program
from pfmhr.errors import InputError
from pfmhr.files import read_bytes
from pfmhr.policy.load import STANDING_POLICY, Policy
from pfmhr.robot import g1

_BOUND = {
    "policy_sha256": "another policy file",
    "motion_sha256": "another clip",
    "standing_sha256": "another standing policy",
    "controller_sha256": "another version of the controller",
}


class Closed(InputError):
    """The message says why, and which command makes a report that opens the gate."""


def default_folder(policy: Policy) -> Path:
    """Policies are often all called `policy.onnx`, so the hash keeps their reports apart."""
    return Path("out") / f"{policy.path.stem}-{policy.sha256[:8]}"


def shortfall(report: dict[str, Any]) -> str:
    """Why a report opens the gate for nothing at all."""
    if report["profile"] != "default":
        return f"its profile is {report['profile']}, not the default one"
    if report["verdict"] != "pass":
        return "its verdict is FAIL"
    if report["model"]:
        return "it is for a model other than the built-in one"
    failed = [stage for stage in ("entry", "return", "abort") if report["hand_overs"][stage]["verdict"] != "pass"]
    return f"the {' and the '.join(failed)} did not pass" if failed else ""


def _mismatch(report: dict[str, Any], program: Program) -> str:
    for key, other in _BOUND.items():
        if report[key] != program.hashes[key]:
            return f"it is for {other}"
    if program.policy.spec.variant not in (None, report["variant"]) or report["variant"] not in g1.VARIANTS:
        return f"it is for variant {report['variant']}, for whose motors the policy was not trained"
    if not np.allclose(report["known_answer"], program.known_answer(), rtol=1e-3, atol=1e-3):
        return "the networks give other answers on this computer than where they were validated"
    return ""


def _validate_command(program: Program) -> str:
    standing = program.standing.path if program.standing.path != STANDING_POLICY else None
    options = {"--motion": program.motion, "--fps": program.fps, "--standing": standing}
    words = [str(word) for option in options.items() if option[1] for word in option]
    return shlex.join(["pfmhr", "validate", str(program.policy.path), *words])


def open_gate(program: Program, report: Path | None = None) -> int:
    """The robot variant for which `program` has passed.

    `report` is a report.json or its folder. By default, reports are sought where validation and training leave them.
    """
    places = [report] if report else [default_folder(program.policy), program.policy.path.parent, Path("out/demo")]
    paths = [place / "report.json" if place.is_dir() else place for place in places if report or place.is_dir()]
    reasons = []
    for path in paths:
        if report or path.exists():
            try:
                data = json.loads(read_bytes(path, "report", 100))
                reason = _mismatch(data, program) or shortfall(data)
            except (ValueError, KeyError, TypeError, RecursionError):
                reason = "it is not a report of this version of pfmhr"
            if not reason:
                return data["variant"]
            reasons.append(f"{path}: {reason}")
    raise Closed(
        f"{program.policy.path} has no PASS that opens the gate ({'; '.join(reasons) or 'there is no report'}). "
        f"To make one, run: {_validate_command(program)}"
    )
