import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import csv_rows, cut, write_csv
from pfmhr.control.program import load_program
from pfmhr.errors import InputError
from pfmhr.policy.load import load_policy
from pfmhr.robot import g1
from pfmhr_analysis.reports.verdict import validate_and_report
from pfmhr_cli.main import main
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.profile import DEFAULT
from pfmhr_training.checkpoint import load_checkpoint, lock
from pfmhr_training.clips import is_acrobatic, prepare_references
from pfmhr_training.config import RunConfig, with_overrides
from pfmhr_training.evaluation import SCORE_NOISE, final_validations
from pfmhr_training.options import TrainOptions
from pfmhr_training.ranks import Ranks
from pfmhr_training.recipe import ACROBATIC, PFMHR, SCRATCH
from pfmhr_training.run_folder import RunFolder
from pfmhr_training.trainer import Schedule, train

pytest.importorskip("mujoco.batch", reason="the MuJoCo back end needs Python 3.11")
SCRIPT = Path(__file__).parents[2] / "training/train.py"
RELEASED_RUN = Path(__file__).parents[1] / "released/0.4.0/run"
TINY = ["ppo.envs=16", "ppo.steps=8", "ppo.minibatches=2", "ppo.validation_interval=2", "ppo.critic_warm_up=0"]
TINY_OPTIONS = [word for setting in TINY for word in ("--set", setting)]


@pytest.fixture
def clip(tmp_path, demo):
    return str(write_csv(tmp_path / "clip.csv", csv_rows(cut(demo, 130, 230))))


def run(out, clip, verdicts, seed=0, leads=False, **schedule):
    """Train with an evaluator that answers from a list of (good enough, score[, error]). Returns what it was shown."""
    shown, answers = [], iter(verdicts)

    def evaluator(path, references, trial_seed):
        shown.append((path.read_bytes(), trial_seed))
        good, score, error = (*next(answers), 0.03)[:3]
        return good, 1, int(good), score, error

    config = clip and with_overrides(RunConfig((clip,), PFMHR, fps=50, seed=seed, leads=leads), TINY)
    return train(out, config, Schedule(5, **schedule), evaluator, Ranks(0, 1, "cpu"))[0], shown


def train_one_iteration(out, options, verbose=False):
    """With an evaluator that is never satisfied."""
    return train(out, options, Schedule(5, samples=1), lambda *_: (False, 1, 0, 0.0, 0.0), Ranks(0, 1, "cpu"), verbose)


def test_training_stops_when_validation_passes_and_the_verdicts_seed_is_fresh(tmp_path, clip):
    progress, shown = run(tmp_path / "run", clip, [(False, 9.0), (False, 9.0), (True, 1.0)], leads=True)
    assert (progress.passed, progress.iteration, progress.samples) == (True, 4, 4 * 16 * 8)
    assert (tmp_path / "run/policy.onnx").read_bytes() == shown[2][0] != shown[1][0]
    assert len({progress.unused_seed, *(seed for _, seed in shown)}) == 4
    logs = EventAccumulator(str(tmp_path / "run/logs")).Reload()
    assert [event.step for event in logs.Scalars("task/reward")] == [128, 256, 384, 512]
    policy = load_policy(tmp_path / "run/policy.onnx")
    assert len(policy.embedded) > 100 and policy.embedded.joint_pos[-1] == pytest.approx(g1.STANDING_POSE, abs=0.02)


def test_a_clip_that_the_tracker_already_follows_is_not_trained_on(tmp_path, clip):
    progress, _ = run(tmp_path / "run", clip, [(True, 0.0)])
    assert (progress.passed, progress.samples) == (True, 0)
    assert load_policy(tmp_path / "run/policy.onnx").spec.observation_size == 154


def test_training_goes_on_for_a_smaller_error_and_never_replaces_a_good_policy_with_a_worse(tmp_path, clip):
    _, first = run(tmp_path / "run", clip, [(True, 0.0, 0.04)])
    with pytest.raises(StopIteration):
        run(tmp_path / "run", None, [(False, 9.0, 0.01), (True, 9.0, 0.05)])
    assert (tmp_path / "run/policy.onnx").read_bytes() == first[0][0]
    progress, shown = run(tmp_path / "run", None, [(True, 0.0, 0.03), (True, 0.0, 0.02)], body_error=0.025)
    assert progress.body_error == 0.02 and (tmp_path / "run/policy.onnx").read_bytes() == shown[1][0]
    assert {path.read_bytes() for path in (tmp_path / "run/earlier").iterdir()} == {first[0][0], shown[0][0]}


def test_a_term_that_the_recipe_lacks_can_be_set():
    config = with_overrides(RunConfig(("pfmhr:demo",), PFMHR), ["task.penalties.flight=10"])
    assert config.recipe.task.penalties["flight"] == 10
    with pytest.raises(InputError, match="no term 'style'"):
        with_overrides(config, ["task.penalties.style=10"])


def test_the_best_policy_is_kept_through_a_crash_and_a_resume(tmp_path, clip):
    with pytest.raises(StopIteration):
        run(tmp_path / "run", clip, [(False, 5.0)])
    best = (tmp_path / "run/policy.onnx").read_bytes()
    Path(clip).unlink()
    with pytest.raises(StopIteration):
        run(tmp_path / "run", None, [(False, 2.5)])
    assert (tmp_path / "run/policy.onnx").read_bytes() == best
    assert run(tmp_path / "run", None, [(True, 0.0)])[0].iteration == 8


def test_a_later_policy_is_kept_if_only_noise_ranks_it_lower_but_not_if_it_slips_step_by_step(tmp_path, clip):
    _, shown = run(
        tmp_path / "run",
        clip,
        [(False, 5.0), (False, 5 - 0.75 * SCORE_NOISE), (False, 5 - 1.25 * SCORE_NOISE)],
        samples=512,
    )
    assert (tmp_path / "run/policy.onnx").read_bytes() == shown[1][0] != shown[0][0]


def test_a_clip_that_teleports_is_refused_with_the_time_and_trains_once_that_is_cut(data):
    config = RunConfig((str(data / "motions/twist2_gmr/0807_yanjie_walk_004.pkl"),), PFMHR)
    with pytest.raises(InputError, match=r"004\.pkl: .* m/s between 0\.00 and 0\.0\d s.*--start"):
        prepare_references(config)
    assert len(prepare_references(replace(config, start=0.2))) == 1


@pytest.mark.parametrize(
    ("clips", "acrobatic"),
    [
        (["mimickit/g1_spinkick.pkl"], True),
        (["mimickit/g1_run.pkl"], False),
        (["mimickit/g1_spinkick.pkl", "mimickit/g1_walk.pkl"], False),
    ],
)
def test_one_clip_with_a_jump_is_acrobatic(data, clips, acrobatic):
    assert is_acrobatic(RunConfig(tuple(str(data / "motions" / clip) for clip in clips), PFMHR)) == acrobatic


def test_a_clip_with_a_box_gets_the_acrobatic_recipe_and_the_same_options_resume_it(tmp_path, capsys):
    def train_with(**more):
        options = TrainOptions(motion=["pfmhr:step_up"], no_lead=True, set=TINY, **more)
        return train_one_iteration(tmp_path, options, verbose=True)

    train_with()
    log = capsys.readouterr().err
    assert "--recipe acrobatic" in log and "16 mujoco environments on cpu" in log and "\r" not in log
    assert RunFolder(tmp_path).open_config().recipe.task.penalties == ACROBATIC.task.penalties
    with pytest.raises(InputError, match="not the settings"):
        train_with(resume=True, recipe="pfmhr")
    assert train_with(resume=True).progress.iteration == 2


@pytest.mark.parametrize(("named", "recipe"), [(None, SCRATCH), ("pfmhr", PFMHR)])
def test_random_weights_get_the_scratch_recipe_unless_another_is_named_and_either_run_resumes(tmp_path, named, recipe):
    def train_with(**more):
        options = TrainOptions(motion=["pfmhr:demo"], from_scratch=True, set=TINY, **more)
        return train_one_iteration(tmp_path, options)

    train_with(recipe=named)
    stored = RunFolder(tmp_path).open_config().recipe
    assert stored.task == recipe.task and not stored.warm_start
    assert train_with(resume=True).progress.iteration == 2


def test_a_run_from_scratch_is_a_start_for_the_default_recipe_and_hands_on_its_gains(tmp_path):
    for name, start in (("first", {"from_scratch": True, "inputs": 160}), ("second", {"init": tmp_path / "first"})):
        options = TrainOptions(motion=["pfmhr:demo"], set=TINY, **start)
        train_one_iteration(tmp_path / name, options)
    assert RunFolder(tmp_path / "second").open_config().recipe.task.gains == SCRATCH.task.gains


def test_smoothness_beside_a_pull_is_refused():
    with pytest.raises(InputError, match=r"ppo\.pull=null"):
        TrainOptions(motion=["pfmhr:demo"], set=["ppo.smoothness=0.1"]).config()


@pytest.mark.parametrize("clips", [1, 2])
def test_a_run_of_release_0_4_0_resumes_from_its_own_networks(tmp_path, clips):
    folder = RunFolder(shutil.copytree(RELEASED_RUN, tmp_path / "run"))
    if clips == 2:  # such a run had inputs for a look-ahead, and was given zeros there
        with np.load(path := folder.path / "references.npz") as stored:
            arrays = dict(stored) | {"ends": [20, stored["ends"][0]], "scenes": stored["scenes"].repeat(2)}
        np.savez(path, **arrays)
    before, old_policy = load_checkpoint(folder.checkpoint), folder.policy.read_bytes()
    progress, shown = run(folder.path, None, [(False, 0.0), (False, 1.0)], samples=1)
    assert shown[0][0] == old_policy != folder.policy.read_bytes()
    assert [path.read_bytes() for path in (folder.path / "earlier").iterdir()] == [old_policy]
    assert progress.iteration == before["progress"]["iteration"] + 1
    assert progress.curve[:-1] == before["progress"]["curve"]
    old, new = (state["learner"]["averaged_actor"] for state in (before, load_checkpoint(folder.checkpoint)))
    assert torch.allclose(old["mlp.0.weight"][:, :154], new["mlp.0.weight"][:, :154], atol=0.02)
    assert load_policy(folder.policy).spec.observation_size == 154


def test_weights_of_release_0_4_0_start_a_new_run_with_their_own_shape(tmp_path, clip):
    config = with_overrides(RunConfig((clip,), PFMHR, fps=50, leads=False, init=str(RELEASED_RUN)), TINY)
    train(tmp_path / "run", config, Schedule(5), lambda *_: (True, 1, 1, 0.0, 0.0), Ranks(0, 1, "cpu"))
    old, new = (safetensors.torch.load_file(run / "weights.safetensors") for run in (RELEASED_RUN, tmp_path / "run"))
    assert torch.equal(old["actor.mlp.0.weight"][:, -87:], new["actor.mlp.0.weight"][:, -87:])
    assert torch.equal(old["actor.mlp.2.weight"], new["actor.mlp.2.weight"])


def test_a_seed_repeats(tmp_path, clip):
    verdicts = [(False, 0), (True, 0)]
    first, again, other = (run(tmp_path / f"{i}/run", clip, verdicts, seed)[1] for i, seed in enumerate((1, 1, 2)))
    assert first == again != other


def test_a_run_is_never_overwritten_nor_trained_twice_at_once(tmp_path, clip):
    run(tmp_path / "run", clip, [(True, 0)])
    before = {path: path.read_bytes() for path in (tmp_path / "run").glob("*.*")}
    with pytest.raises(InputError, match="--resume"):
        run(tmp_path / "run", clip, [(True, 0)])
    with lock(tmp_path / "run/config.json"), pytest.raises(InputError, match="another process"):
        run(tmp_path / "run", None, [(True, 0)])
    assert before == {path: path.read_bytes() for path in before}


def test_a_checkpoint_never_runs_code(tmp_path, clip):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    run(tmp_path / "run", clip, [(True, 0)])
    torch.save(Trap(), tmp_path / "run/checkpoint.pt")
    with pytest.raises(InputError, match="damaged"):
        run(tmp_path / "run", None, [])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--start", "5"], "--start"),
        (["--start", "1", "--end", "0.5"], "--end"),
        (["--minutes", "0"], "--minutes"),
        (["--samples", "0"], "--samples"),
        (["--error-cm", "-1"], "--error-cm"),
        (["--variant", "4"], "Variant 4"),
        (["--seed", "-1"], "seed"),
        (["--set", "ppo.nonsense=1"], "ppo.nonsense"),
        (["--set", "ppo.kl=lots"], "ppo.kl"),
        (["--set", "ppo.envs=0"], "ppo.envs"),
        (["--set", 'task.tracking={"style": [1, 1]}'], "style"),
        (["--set", "task.randomisation.delay=[0, 0.5]"], "delay"),
        (["--set", "task.pgs.p_bad=0.5"], "task.pgs"),
        (["--set", "task.observations.smell=1"], "smell"),
        (["--set", "task.observations.ref_base_height=2"], "no history"),
        (["--fps", "nan"], "fps"),
        (["--score", "recon", "--no-pgs"], "contradict"),
        (["--init", "absent"], "absent does not exist"),
        (["--resume"], "no run to resume"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_run_behind(tmp_path, clip, capsys, options, message):
    assert main(["train", "--motion", clip, "--fps", "50", "--out", str(tmp_path / "run"), *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def interrupted(options, out, number):
    """Run the command until it has kept a policy, and send it that signal. Returns its exit status and stderr."""
    command = [sys.executable, SCRIPT, *options, "--out", out]
    env = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        while not (out / "policy.onnx").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        log = process.communicate()[1]
    return process.returncode, log


def test_a_killed_run_resumes_and_ends_with_a_verdict(tmp_path, clip, capsys):
    options = ["--motion", clip, "--fps", "50", "--from-scratch", *TINY_OPTIONS]
    out = tmp_path / "my run"
    assert interrupted(options, out, signal.SIGKILL)[0] == -9
    done = load_checkpoint(out / "checkpoint.pt")["progress"]["iteration"]

    assert main(["train", *options, "--out", str(out), "--seed", "5", "--resume"]) == 2
    assert main(["train", *options, "--out", str(out), "--resume", "--minutes", "0.001"]) == 1
    printed = capsys.readouterr().out
    assert "Time is up" in printed
    assert shlex.split(printed.partition("To train further: ")[2]) == ["pfmhr", "train", "--resume", "--out", str(out)]
    assert load_checkpoint(out / "checkpoint.pt")["progress"]["iteration"] == done + 1 > 2
    assert json.loads((out / "report.json").read_text())["profile"] == "default"


def test_ctrl_c_prints_the_command_that_resumes_and_leaves_a_run_to_resume(tmp_path, clip):
    out = tmp_path / "it's $HOME"
    options = ["--motion", clip, "--fps", "50", "--no-lead", "--from-scratch", *TINY_OPTIONS]
    status, log = interrupted(options, out, signal.SIGINT)
    command = log.partition("To go on: ")[2].splitlines()[0]
    assert status == 130 and shlex.split(command) == ["pfmhr", "train", "--resume", "--out", str(out)]
    done = load_checkpoint(out / "checkpoint.pt")["progress"]["iteration"]
    assert run(out, None, [(False, 0.0)] * 2, samples=1)[0].iteration == done + 1 > 2


def test_two_ranks_train_one_policy(tmp_path, clip):
    (tmp_path / "rank.py").write_text(f"""
import torch
from pathlib import Path
from pfmhr_training import trainer
from pfmhr_training.config import RunConfig, with_overrides
from pfmhr_training.ranks import join_ranks
from pfmhr_training.recipe import PFMHR

class Kept(trainer.Learner):
    def iterate(self):
        figures = super().iterate()
        torch.save([self.ppo.actor.state_dict(), self.observed], f"rank{{ranks.rank}}.pt")
        return figures

trainer.Learner = Kept
with join_ranks() as ranks:
    config = with_overrides(RunConfig(({clip!r},), PFMHR, fps=50, leads=False), {TINY})
    trainer.train(Path("run"), config, trainer.Schedule(5, 512), lambda *_: (False, 1, 1, 0.0, 0.0), ranks)
""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*launcher, "rank.py"],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        check=True,
    )
    (first, seen_first), (second, seen_second) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not torch.equal(seen_first, seen_second)
    assert load_checkpoint(tmp_path / "run/checkpoint.pt")["progress"]["samples"] == 2 * 2 * 16 * 8
    assert load_policy(tmp_path / "run/policy.onnx").embedded is not None


def test_each_clip_of_a_general_policy_gets_a_report_that_is_for_a_file(tmp_path, clip):
    options = TrainOptions(motion=[clip], fps=50, no_lead=True, mirror=True, from_scratch=True, set=TINY)
    result = train_one_iteration(tmp_path / "run", options)
    for final in final_validations(tmp_path / "run", *result):
        case = make_case(final.program, seed=final.seed, profile=replace(DEFAULT, trials=1, hand_overs=False))
        validate_and_report(case, final.report_folder)
    reports = [json.loads((tmp_path / f"run/clip{number}/report.json").read_text()) for number in (0, 1)]
    assert reports[0]["seed"] != reports[1]["seed"] and reports[0]["motion_sha256"] != reports[1]["motion_sha256"]
    for report in reports:
        assert load_program(tmp_path / "run", report["motion"]).hashes["motion_sha256"] == report["motion_sha256"]
