import os

from helpers import cut, program_of, write_policy
from pfmhr.policy.load import DEMO_POLICY
from pfmhr_sim2real.validation import screen
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.profile import choose_profile
from pfmhr_sim2real.validation.run import run_all, until_failures


def test_a_policy_that_falls_is_turned_down_at_its_second_failure_and_ranks_far_lower(tmp_path, demo, monkeypatch):
    monkeypatch.setattr(screen, "TRIALS", 16)
    clips = [cut(demo, 0, 200)]
    good = screen.screen(DEMO_POLICY, clips, 0)
    bad = screen.screen(write_policy(tmp_path / "limp.onnx", demo), clips, 0)
    assert good[:3] == (True, 16, 16) and bad[:3] == (False, 2, 0)
    assert good[3] > bad[3] + 3


def test_stopping_at_a_failure_gives_the_first_trials_and_keeps_the_workers(toy_policy):
    case = make_case(program_of(toy_policy()), profile=choose_profile(trials=40))

    def workers():
        return set(run_all(lambda *_: os.getpid(), case, jobs=2))

    before = workers()
    assert [trial.index for trial in until_failures(case, 3, jobs=2)] == [0, 1, 2]
    assert len(before | workers()) <= 2
