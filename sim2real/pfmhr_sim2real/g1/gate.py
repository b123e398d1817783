"""The gate: only what has passed validation, exactly as it is, may move a real robot."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pfmhr.control.playlist import Entry
from pfmhr.control.program import Program
from pfmhr.errors import InputError
from pfmhr.files import read_bytes
from pfmhr.policy.load import STANDING_POLICY
from pfmhr.robot import g1

MIN_LIVE_PROOF = 3
_BOUND = {
    "policy_sha256": "another policy file",
    "motion_sha256": "another clip",
    "standing_sha256": "another standing policy",
    "controller_sha256": "another version of the controller",
}


class Closed(InputError):
    """The message says why, and which command makes a report that opens the gate."""


def default_folder(program: Program) -> Path:
    """Policies are often all called `policy.onnx`, so hashes keep their reports apart."""
    clip = f"-{program.reference.sha256[:8]}" if program.motion else ""
    return Path("out") / f"{program.policy.path.stem}-{program.policy.sha256[:8]}{clip}"


def shortfall(report: dict[str, Any]) -> str:
    """Why a report opens the gate for nothing at all."""
    if report["profile"] != "default":
        return f"its profile is {report['profile']}, not the default one"
    if report["verdict"] != "pass":
        return "its verdict is FAIL"
    if report["model"]:
        return "it is for a model other than the built-in one"
    if report.get("scene", {}).get("boxes"):
        return "its clip has boxes, and the robot has no way to find them"
    verdicts = {stage: report["hand_overs"][stage]["verdict"] for stage in ("entry", "return", "abort", "resumption")}
    # A clip with no frame to stand from cannot be paused.
    failed = [stage for stage, got in verdicts.items() if got != "pass" and (stage, got) != ("resumption", "untried")]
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
    places = [report] if report else [default_folder(program), program.policy.path.parent, Path("out/demo")]
    paths = [report] if report and not report.is_dir() else []
    paths += [
        path
        for place in places
        for pattern in ("report.json", "clip*/report.json")
        for path in sorted(place.glob(pattern))
    ]
    reasons = []
    for path in paths:
        try:
            data = json.loads(read_bytes(path, "report", 100))
            reason = _mismatch(data, program) or shortfall(data)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            reason = "it is not a report of this version of pfmhr"
        if not reason:
            return data["variant"]
        reasons.append(f"{path}: {reason}")
    raise Closed(
        f"{program.policy.path} has no PASS that opens the gate ({'; '.join(reasons) or 'there is no report'}). "
        f"To make one, run: {_validate_command(program)}"
    )


def open_gates(entries: Sequence[Entry], live: bool = False) -> int:
    """The variant for which every entry has passed. A live one needs `live`, and a PASS on each clip of its proof."""
    variants = set()
    for entry in entries:
        if entry.live and not live:
            raise InputError(
                f"the entry {entry.name} follows a live reference, which is off unless you give live:=true."
            )
        programs = entry.to_prove()
        if entry.live and len({program.reference.sha256 for program in programs}) < MIN_LIVE_PROOF:
            raise InputError(
                f"the live entry {entry.name} needs {MIN_LIVE_PROOF} or more different clips under 'proof'."
            )
        variants |= {open_gate(program, entry.report) for program in programs}
    if len(variants) > 1:
        raise InputError(f"the entries have passed on different variants, {sorted(variants)}. Validate them on one.")
    return variants.pop()
