"""The simulator node: stands in for the robot, runs validation's trials against the graph, and gives the verdict."""

import contextlib
import time
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from pfmhr import CONTROL_DT, channel
from pfmhr.errors import InputError
from pfmhr.prior.file import load_prior
from pfmhr_bringup.remote_driver import RemoteDriver
from pfmhr_policy.base import Interrupted, PfmhrNode, run_node
from pfmhr_sim2real.report.write import report_folder, verdict_text, write_report
from pfmhr_sim2real.validation.case import load_case
from pfmhr_sim2real.validation.profile import choose_profile
from pfmhr_sim2real.validation.summary import Summary
from pfmhr_sim2real.validation.trial import run_trial

INTERRUPTED = 130


class SimulatorNode(PfmhrNode):
    def __init__(self) -> None:
        super().__init__("simulator")
        setting, (motion, fps) = self.setting, self.clip_settings()
        delay_ms = setting("delay_ms", -1.0, "A fixed command delay; -1 for the profile's.")
        profile = choose_profile(
            setting("nominal", False, "One trial with no randomisation or noise."),
            setting("trials", 0, "Number of trials; 0 for the profile's.") or None,
            None if delay_ms == -1 else delay_ms,
        )
        case = load_case(
            self.policy_setting(),
            motion=motion,
            fps=fps,
            model=setting("model", "", "An MJCF of the G1; the built-in model if empty."),
            profile=profile,
            seed=setting("seed", 0, "Seed of the trials."),
            variant=setting("variant", 0, "The robot's mode_machine; 0 for the policy's.") or None,
        )
        self._summary = Summary(case)
        self._prior = load_prior(setting("prior", "", "The report's pose prior; the bundled one if empty."))
        out = setting("out", "", "Folder for the report; out/NAME-HASH of the policy if empty.")
        self._out = report_folder(case, Path(out) if out else None)
        self._socket = Path(setting("socket", str(channel.DEFAULT_PATH), "Where to listen for the policy node."))
        self._realtime = setting("realtime", False, "Keep to the wall clock instead of running in lockstep.")
        self._autostart = setting("autostart", True, "Call policy/start for each trial.")
        self._patience = setting("patience", 120.0, "Seconds to wait for another node.", (0.1, 3600))
        self._awaiting_monitor = setting("await_monitor", False, "Begin only when the monitor is ready.")

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        summary = self._summary
        values = {"finished": len(summary.results), "succeeded": summary.successes}
        return DiagnosticStatus.OK, "real time" if self._realtime else "lockstep", values

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        if any(s.name == "pfmhr: monitor" and s.level != DiagnosticStatus.STALE for s in message.status):
            self._awaiting_monitor = False

    def _await_graph(self, listener: channel.Listener) -> channel.Channel:
        watch = self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        deadline, policy = time.monotonic() + self._patience, None
        while (policy is None or self._awaiting_monitor) and time.monotonic() < deadline:
            policy = policy or listener.accept(0.0)
            self.spin_once(0.1)
        self.destroy_subscription(watch)
        if policy is None:
            raise InputError(f"no policy node connected to {self._socket} within {self._patience:g} s.")
        if self._awaiting_monitor:
            self.get_logger().warning("going on without the monitor, which did not get ready")
        return policy

    def _run_trials(self, policy: channel.Channel) -> None:
        summary, case = self._summary, self._summary.case
        identity = channel.identity(case.policy, case.reference)
        driver = RemoteDriver(self, policy, identity, self._realtime, self._autostart, self._patience)
        for index in range(case.profile.trials):
            summary.add(trial := run_trial(case, index, driver))
            outcome = f"{trial.failure.detail} at {trial.failure.frame * CONTROL_DT:.2f} s" if trial.failure else "ok"
            self.get_logger().info(f"trial {index + 1} of {case.profile.trials}: {outcome}")
            if driver.gone:
                break
        if driver.wall_seconds:
            pace = driver.steps * CONTROL_DT / driver.wall_seconds
            self.get_logger().info(f"ran at {pace:.2f}x real time; {driver.late} of {driver.steps} commands were late")

    def run(self) -> int:
        try:
            with (
                contextlib.closing(channel.Listener(self._socket)) as listener,
                contextlib.closing(self._await_graph(listener)) as policy,
            ):
                self._run_trials(policy)
        except Interrupted:
            self.stopping = True
        if self.stopping:
            self.get_logger().info("interrupted, so there is no verdict")
            return INTERRUPTED
        print(verdict_text(write_report(self._summary, self._prior, self._out), self._out), flush=True)
        return 0 if self._summary.passed else 1


def main() -> None:
    run_node(SimulatorNode)
