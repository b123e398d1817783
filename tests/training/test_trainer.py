import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import csv_rows, cut, write_csv
from pfmhr.errors import InputError
from pfmhr.policy.load import load_policy
from pfmhr_cli.main import main
from pfmhr_training.checkpoint import load_checkpoint, lock
from pfmhr_training.clips import is_acrobatic, prepare_references
from pfmhr_training.config import RunConfig, with_overrides
from pfmhr_training.ranks import Ranks
from pfmhr_training.recipe import ACROBATIC, PFMHR
from pfmhr_training.run_folder import RunFolder
from pfmhr_training.trainer import Schedule, train

pytest.importorskip("mujoco.batch", reason="the MuJoCo back end needs Python 3.11")
SCRIPT = Path(__file__).parents[2] / "training/train.py"
TINY = ["ppo.envs=16", "ppo.validation_interval=2"]
TINY_OPTIONS = [word for setting in TINY for word in ("--set", setting)]


@pytest.fixture
def clip(tmp_path, demo):
    return str(write_csv(tmp_path / "clip.csv", csv_rows(cut(demo, 130, 230))))


def run(out, clip, verdicts, seed=0):
    """Train with an evaluator that answers from a list of (good enough, score). Returns what it was shown."""
    shown, answers = [], iter(verdicts)

    def evaluator(path, references, trial_seed):
        shown.append((path.read_bytes(), trial_seed))
        good, score = next(answers)
        return good, 1, int(good), score, 0.03

    config = clip and with_overrides(RunConfig((clip,), PFMHR, fps=50, seed=seed), TINY)
    return train(out, config, Schedule(5), evaluator, Ranks(0, 1, "cpu"))[0], shown


def test_training_stops_when_validation_passes_and_the_verdicts_seed_is_fresh(tmp_path, clip):
    progress, shown = run(tmp_path / "run", clip, [(False, 9.0), (True, 1.0)])
    assert (progress.passed, progress.iteration, progress.samples) == (True, 4, 4 * 16 * 8)
    assert (tmp_path / "run/policy.onnx").read_bytes() == shown[1][0] != shown[0][0]
    assert len({progress.unused_seed, *(seed for _, seed in shown)}) == 3
    logs = EventAccumulator(str(tmp_path / "run/logs")).Reload()
    assert [event.step for event in logs.Scalars("task/reward")] == [128, 256, 384, 512]
    policy = load_policy(tmp_path / "run/policy.onnx")
    assert len(policy.embedded) == 100 + 2 * 85


def test_the_best_policy_is_kept_through_a_crash_and_a_resume(tmp_path, clip):
    with pytest.raises(StopIteration):
        run(tmp_path / "run", clip, [(False, 5.0)])
    best = (tmp_path / "run/policy.onnx").read_bytes()
    Path(clip).unlink()
    with pytest.raises(StopIteration):
        run(tmp_path / "run", None, [(False, 2.5)])
    assert (tmp_path / "run/policy.onnx").read_bytes() == best
    assert run(tmp_path / "run", None, [(True, 0.0)])[0].iteration == 10


def test_a_later_policy_is_kept_if_only_luck_ranks_it_lower_but_not_if_it_slips_step_by_step(tmp_path, clip):
    kept = []
    for given, score in ((clip, 5.0), (None, 3.5), (None, 2.5)):
        with pytest.raises(StopIteration):
            run(tmp_path / "run", given, [(False, score)])
        kept.append((tmp_path / "run/policy.onnx").read_bytes())
    assert kept[0] != kept[1] == kept[2]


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


def test_a_clip_with_a_box_gets_the_acrobatic_recipe_and_the_same_command_resumes_it(tmp_path, capsys):
    command = ["train", "--motion", "pfmhr:step_up", "--no-lead", "--minutes", "0.001", "--out", str(tmp_path / "run")]
    assert main([*command, *TINY_OPTIONS]) == 1 and "--recipe acrobatic" in capsys.readouterr().err
    assert RunFolder(tmp_path / "run").open()[0].recipe.task == ACROBATIC.task
    assert main([*command, *TINY_OPTIONS, "--resume", "--recipe", "pfmhr"]) == 2
    assert main([*command, *TINY_OPTIONS, "--resume"]) == 1


def test_a_run_of_the_first_release_resumes(tmp_path, clip):
    """Its files lack the settings, scenes and curve that came later, and its networks have no look-ahead."""
    first = ["task.look_ahead=false", "ppo.two_sided=false"]
    config = with_overrides(RunConfig((clip,), PFMHR, fps=50), [*TINY, *first])
    train(tmp_path / "run", config, Schedule(5), lambda *_: (True, 1, 1, 0.0, 0.0), Ranks(0, 1, "cpu"))
    folder = RunFolder(tmp_path / "run")
    stored, state = json.loads(folder.config.read_text()), load_checkpoint(folder.checkpoint)
    task, ppo = stored["recipe"]["task"], stored["recipe"]["ppo"]
    del task["look_ahead"], task["look_ahead_share"], task["add"], task["failure_cost"], state["progress"]["curve"]
    del task["look_ahead_input"], ppo["advantage_knee"], ppo["settle_seconds"], ppo["two_sided"]
    task["pgs"] = {name: task["pgs"][name] for name in ("alpha", "p_good", "p_bad")}
    folder.config.write_text(json.dumps(stored))
    torch.save(state, folder.checkpoint)
    with np.load(path := folder.path / "references.npz") as arrays:
        older = {name: array for name, array in arrays.items() if name != "scenes"}
    np.savez(path, **older)
    assert run(folder.path, None, [(True, 0.0)])[0].iteration == 4


def test_a_seed_repeats(tmp_path, clip):
    first, again, other = (run(tmp_path / f"{i}/run", clip, [(True, 0)], seed)[1] for i, seed in enumerate((1, 1, 2)))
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
        (["--variant", "6"], "Variant 6"),
        (["--seed", "-1"], "seed"),
        (["--set", "ppo.nonsense=1"], "ppo.nonsense"),
        (["--set", "ppo.kl=lots"], "ppo.kl"),
        (["--set", "ppo.envs=0"], "ppo.envs"),
        (["--set", 'task.tracking={"style": [1, 1]}'], "style"),
        (["--set", "task.randomisation.delay=[0, 0.05]"], "delay"),
        (["--set", "task.pgs.p_bad=0.5"], "task.pgs"),
        (["--score", "recon", "--no-pgs"], "contradict"),
        (["--init", "absent"], "absent does not exist"),
        (["--resume"], "no run to resume"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_run_behind(tmp_path, clip, capsys, options, message):
    assert main(["train", "--motion", clip, "--fps", "50", "--out", str(tmp_path / "run"), *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_and_ends_with_a_verdict(tmp_path, clip, capsys, number):
    options = ["--motion", clip, "--fps", "50", "--from-scratch", *TINY_OPTIONS, "--out", str(tmp_path / "run")]
    with subprocess.Popen([sys.executable, SCRIPT, *options], env=os.environ | {"LOKY_MAX_CPU_COUNT": "1"}) as process:
        while not (tmp_path / "run/policy.onnx").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
    assert process.returncode == (130 if number == signal.SIGINT else -9)
    done = load_checkpoint(tmp_path / "run/checkpoint.pt")["progress"]["iteration"]

    assert main(["train", *options, "--seed", "5", "--resume"]) == 2
    assert main(["train", *options, "--resume", "--minutes", "0.001"]) == 1
    assert "Time is up" in capsys.readouterr().out
    assert load_checkpoint(tmp_path / "run/checkpoint.pt")["progress"]["iteration"] == done + 1 > 2
    assert json.loads((tmp_path / "run/report.json").read_text())["profile"] == "default"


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
    config = with_overrides(RunConfig(({clip!r},), PFMHR, fps=50), {TINY})
    trainer.train(Path("run"), config, trainer.Schedule(5), lambda *_: (True, 1, 1, 0.0, 0.0), ranks)
""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*launcher, "rank.py"], cwd=tmp_path, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True)
    (first, seen_first), (second, seen_second) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not torch.equal(seen_first, seen_second)
    assert load_checkpoint(tmp_path / "run/checkpoint.pt")["progress"]["samples"] == 2 * 2 * 16 * 8
    assert load_policy(tmp_path / "run/policy.onnx").embedded is not None
