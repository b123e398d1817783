import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest

from helpers import cut, program_of, state_on, write_policy
from pfmhr.control.program import load_program
from pfmhr.control.tracker import Tracker
from pfmhr.errors import InputError
from pfmhr.policy.load import load_policy
from pfmhr.robot import g1
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.profile import NOMINAL
from pfmhr_sim2real.validation.trial import run_trial


@pytest.mark.parametrize(
    ("policy", "motion", "fps", "joint_error"),
    [
        ("unitree_rl_lab_dance102", None, 60, 0.079),
        ("unitree_rl_mjlab_dance1/exported/policy.onnx", "motions/lafan1/dance1_subject2.csv", 30, None),
        ("holosoma/ppo_g1_29dof_dancing.onnx", None, None, 0.127),
    ],
)
def test_real_exports_of_other_stacks_complete_their_clips(data, policy, motion, fps, joint_error):
    program = load_program(data / "policies" / policy, motion and data / motion, fps)
    trial = run_trial(make_case(program, profile=NOMINAL), 0)
    assert trial.failure is None
    assert joint_error is None or trial.joint_error.mean() == pytest.approx(joint_error, rel=0.25)


def test_what_a_file_lacks_is_asked_for_by_name_and_can_be_given(data, tmp_path):
    path = shutil.copy(data / "policies/holosoma/fastsac_g1_29dof_dancing.onnx", tmp_path / "sac.onnx")
    with pytest.raises(InputError, match=r"lacks 'default_joint_pos', 'action_scale'.*sac\.metadata\.yaml"):
        load_policy(path)
    given = f"default_joint_pos: {g1.STANDING_POSE.tolist()}\naction_scale: 1.0\n"
    (tmp_path / "sac.metadata.yaml").write_text(given)
    policy = load_policy(path)
    assert run_trial(make_case(program_of(policy, cut(policy.embedded, 0, 1000)), profile=NOMINAL), 0).failure is None
    (tmp_path / "sac.metadata.yaml").write_text(given.replace("1.0\n", "0.5\n"))
    assert load_policy(path).sha256 != policy.sha256
    (tmp_path / "sac.metadata.yaml").write_text(given + "joint_stiffness: 5\n")
    with pytest.raises(InputError, match="'joint_stiffness', which is not a field that the policy lacks"):
        load_policy(path)


@pytest.fixture
def unitree(data, tmp_path):
    return shutil.copytree(data / "policies/unitree_rl_mjlab_dance1", tmp_path / "dance", copy_function=shutil.copyfile)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("step_dt: 0.02", "step_dt: 0.01", "control_rate_hz"),
        ("damping:", "dampening:", "lacks 'damping'"),
        ("offset: [-0.1", "offset: [-0.2", "offset"),
        ("  base_ang_vel:", "  height_scan:", "height_scan"),
        ("commands: {}", "commands: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_deploy_file_that_cannot_be_run_is_refused_by_name(unitree, old, new, words):
    settings = unitree / "params/deploy.yaml"
    settings.write_text(settings.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        load_policy(unitree)


def test_separate_weights_are_hashed_and_must_be_whole_and_beside_the_file(unitree):
    weights, before = unitree / "exported/policy.onnx.data", load_policy(unitree).sha256
    weights.write_bytes(weights.read_bytes() + b"\0")
    assert load_policy(unitree).sha256 != before
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut off"):
        load_policy(unitree)
    model = onnx.load(unitree / "exported/policy.onnx", load_external_data=False)
    next(t for t in model.graph.initializer if t.external_data).external_data[0].value = "../params/deploy.yaml"
    (unitree / "exported/policy.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="beside it"):
        load_policy(unitree)


def test_terms_are_clipped_then_scaled_then_stacked_oldest_first(tmp_path, demo):
    fields = {
        "observation_terms_history_length": "0,0,3,0,0,0",
        "observation_terms_scale": "1,1,2;3;4,1,1,1",
        "observation_terms_clip": "-inf;inf,-inf;inf,-1;0.25,-inf;inf,-inf;inf,-inf;inf",
        "observation_names": "command,motion_anchor_ori_b,base_ang_vel,joint_pos,joint_vel,actions",
    }
    tracker = Tracker(
        load_policy(write_policy(tmp_path / "p.onnx", demo, inputs=160, weights=np.eye(160, 29, -64), **fields))
    )

    def history(gyro):
        state = state_on(demo)
        state.gyro[:] = gyro
        tracker.step(0, state)
        return tracker.observed.last_action[:9].reshape(3, 3) / (2, 3, 4)

    tracker.begin(demo, state_on(demo))
    assert history(0.1) == pytest.approx(np.full((3, 3), 0.1))
    history(0.2)
    assert history(5.0) == pytest.approx(np.repeat([[0.1], [0.2], [0.25]], 3, axis=1))
    tracker.begin(replace(demo), state_on(demo))
    assert history(-0.5) == pytest.approx(np.full((3, 3), -0.5))
