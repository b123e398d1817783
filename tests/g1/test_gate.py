import json
import shutil
from dataclasses import replace

import pytest

from helpers import cut
from pfmhr.control.program import load_program
from pfmhr.errors import InputError
from pfmhr_cli.main import main
from pfmhr_sim2real.g1.gate import Closed, default_folder, open_gate


@pytest.fixture
def program(passed):
    return load_program(passed["policy"], passed["motion"], passed["fps"])


def test_a_pass_opens_the_gate_and_is_found_where_validation_leaves_it(program, passed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Closed, match=r"run: pfmhr validate .*demo\.onnx --motion .*wave\.csv --fps 50"):
        open_gate(program)
    shutil.copytree(passed["report"], default_folder(program))
    assert open_gate(program) == 5


def test_the_pass_is_bound_to_each_part_of_the_program(program, passed, toy_policy):
    for change, words in (
        ({"policy": toy_policy()}, "another policy"),
        ({"reference": cut(program.reference, 0, 149)}, "another clip"),
        ({"standing": toy_policy()}, "another standing policy"),
    ):
        with pytest.raises(Closed, match=words):
            open_gate(replace(program, **change), passed["report"])


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("controller_sha256", "0", "another version of the controller"),
        ("verdict", "fail", "FAIL"),
        ("model", "other.xml", "built-in"),
        ("variant", 11, "not trained"),
        ("known_answer", [0.0] * 58, "other answers"),
        ("hand_overs", {}, "not a report"),
        *(
            (f"hand_overs.{stage}.verdict", "fail", f"the {stage} did")
            for stage in ("entry", "return", "abort", "resumption")
        ),
    ],
)
def test_anything_short_of_a_whole_pass_keeps_it_closed(program, passed, tmp_path, path, value, words):
    report = section = json.loads((passed["report"] / "report.json").read_text())
    *parents, key = path.split(".")
    for name in parents:
        section = section[name]
    section[key] = value
    (tmp_path / "report.json").write_text(json.dumps(report))
    with pytest.raises(Closed, match=words):
        open_gate(program, tmp_path)


@pytest.mark.parametrize("option", ["--nominal", "--trials=2"])
def test_a_nominal_or_shortened_run_does_not_count(program, passed, tmp_path, option):
    words = ["validate", passed["policy"], "--motion", passed["motion"], "--fps=50", option, "--out", tmp_path]
    assert main(list(map(str, words))) == 0
    with pytest.raises(Closed, match="not the default"):
        open_gate(program, tmp_path)


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe", b"[" * 100_000], ids=["empty", "list", "binary", "deep"])
def test_a_damaged_report_is_bad_input(program, tmp_path, content):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(InputError, match="not a report"):
        open_gate(program, tmp_path)
