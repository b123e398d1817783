"""The content of `report.json`."""

from dataclasses import asdict
from typing import Any

import mujoco
import onnxruntime

import pfmhr
from pfmhr import CONTROL_DT
from pfmhr.prior.file import Prior
from pfmhr.prior.monitor import Readout
from pfmhr.robot import g1
from pfmhr_sim2real.validation.summary import Summary, TrialResult

FORMAT_VERSION = 1


def _trial(result: TrialResult) -> dict[str, Any]:
    return {
        "trial": result.number,
        "success": result.failure is None,
        "failure": result.failure and result.failure._asdict(),
        "seconds": result.steps * CONTROL_DT,
        "joint_rmse_rad": result.joint_error,
        "body_error_m": result.body_error,
        "heading_rad": result.heading,
        "friction": result.physique.friction,
        "mass_scale": result.physique.mass_scale,
        "delay_ms": 1000 * result.physique.delay,
    }


def report_data(summary: Summary, prior: Prior, readout: Readout) -> dict[str, Any]:
    case = summary.case
    assert summary.worst is not None
    torques = (summary.effort, summary.peak_torque, summary.rms_torque, summary.saturated_share)
    return {
        "format_version": FORMAT_VERSION,
        "verdict": "pass" if summary.passed else "fail",
        "reasons": summary.reasons(),
        "profile": case.profile.name,
        "trials": len(summary.results),
        "successes": summary.successes,
        "success_rate": summary.successes / len(summary.results),
        "joint_rmse_rad": summary.joint_error,
        "body_error_m": summary.body_error,
        "simulated_seconds": int(summary.running.sum()) * CONTROL_DT,
        "policy": str(case.policy.path),
        "policy_sha256": case.policy.sha256,
        "inputs": case.policy.spec.observation_size,
        "estimator": case.policy.spec.needs_estimator,
        "motion": case.motion_path and str(case.motion_path),
        "motion_sha256": case.reference.sha256,
        "frames": len(case.reference),
        "model": case.model_path and str(case.model_path),
        "model_sha256": case.model_sha256(),
        "variant": case.variant,
        "seed": case.seed,
        "conditions": asdict(case.profile) | {"physics_step": case.model.opt.timestep},
        "versions": {module.__name__: module.__version__ for module in (pfmhr, mujoco, onnxruntime)},
        "torque": {
            name: dict(zip(("limit_nm", "peak_nm", "rms_nm", "share_at_limit"), map(float, row), strict=True))
            for name, *row in zip(g1.JOINT_NAMES, *torques, strict=True)
        },
        "pgs": {
            "prior_sha256": prior.sha256,
            "trial": summary.worst.index,
            "events": [asdict(event) for event in readout.events],
        },
        "trial_results": [_trial(result) for result in summary.results],
    }
