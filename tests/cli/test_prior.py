import csv

import numpy as np
import pytest

from helpers import csv_rows, write_csv
from pfmhr.prior.file import load_prior
from pfmhr_cli.main import main


@pytest.fixture
def clip(tmp_path, demo):
    return str(write_csv(tmp_path / "clip.csv", csv_rows(demo)))


def test_score_writes_a_row_per_transition_and_leaves_still_ones_empty(tmp_path, clip, demo, scorer):
    assert main(["prior", "score", clip, "--fps", "50", "--out", str(tmp_path / "scores.csv")]) == 0
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [float(row["time"]) for row in rows] == pytest.approx(np.arange(len(demo) - 1) / 50)
    assert rows[0]["pgs"] == ""
    scores = [float(row["pgs"] or "nan") for row in rows]
    assert scores == pytest.approx(scorer.motion(demo.joint_pos), rel=0.01, nan_ok=True)


def test_score_replaces_its_own_output_but_never_a_clip(tmp_path, clip, capsys):
    command = ["prior", "score", clip, "--fps", "50", "--out"]
    assert [main([*command, str(tmp_path / "scores.csv")]) for _ in range(2)] == [0, 0]
    before = (tmp_path / "clip.csv").read_bytes()
    assert main([*command, clip]) == 2
    assert "not a table of scores" in capsys.readouterr().err
    assert (tmp_path / "clip.csv").read_bytes() == before


def test_train_repeats_by_seed_scores_and_never_overwrites(tmp_path, clip, capsys):
    paths = [str(tmp_path / f"{name}.safetensors") for name in "ab"]
    command = ["prior", "train", clip, "--steps", "20", "--width", "16", "--blocks", "1", "--out"]
    assert [main([*command, path]) for path in paths] == [0, 0]
    first, second = map(load_prior, paths)
    assert (first.sha256, first.width, first.provenance["corpus"][0]["file"]) == (second.sha256, 16, "clip.csv")
    assert main(["prior", "score", clip, "--fps", "50", "--prior", paths[0], "--out", str(tmp_path / "s.csv")]) == 0
    assert main([*command, paths[0]]) == 2
    assert "never overwritten" in capsys.readouterr().err
