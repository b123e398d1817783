from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch

from helpers import state_on
from pfmhr.control.tracker import Tracker
from pfmhr.errors import InputError
from pfmhr.motion.load import load_clip
from pfmhr.motion.scene import FLAT
from pfmhr.policy.load import load_policy
from pfmhr.robot import g1
from pfmhr_training.export import export_policy
from pfmhr_training.ppo.learner import Learner
from pfmhr_training.ppo.soap import Soap
from pfmhr_training.ppo.warm_start import BUNDLED_TRACKER, load_weights, save_weights
from pfmhr_training.recipe import ACROBATIC, BEYONDMIMIC, PFMHR


@pytest.mark.parametrize("inputs", [154, 160])
@pytest.mark.parametrize("recipe", [PFMHR, BEYONDMIMIC], ids=["pfmhr", "beyondmimic"])
def test_an_export_is_a_plain_beyondmimic_file_that_acts_as_torch_does(make_env, demo, tmp_path, recipe, inputs):
    learner = Learner(make_env(task=recipe.task, inputs=inputs), replace(recipe.ppo, steps=4))
    learner.iterate()
    content = export_policy(learner, demo, {})
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    for frame, shown in ((7, 7), (10**6, len(demo) - 1)):
        feed = {"obs": learner.observed[:1, :inputs].numpy(), "time_step": np.array([[frame]], np.float32)}
        outputs = dict(zip((o.name for o in session.get_outputs()), session.run(None, feed), strict=True))
        assert outputs["actions"] == pytest.approx(learner.act(learner.observed[:1]).detach().numpy(), abs=1e-4)
        assert outputs["joint_pos"][0] == pytest.approx(demo.joint_pos[shown], abs=1e-6)
    assert {name: value.shape[1:] for name, value in outputs.items() if name.startswith("body")} == {
        "body_pos_w": (14, 3),
        "body_quat_w": (14, 4),
        "body_lin_vel_w": (14, 3),
        "body_ang_vel_w": (14, 3),
    }
    (tmp_path / "policy.onnx").write_bytes(content)
    policy = load_policy(tmp_path / "policy.onnx")
    assert (policy.spec.observation_size, policy.spec.variant) == (inputs, g1.DEFAULT_VARIANT)
    assert policy.embedded.bodies.pos == pytest.approx(demo.bodies.pos, abs=1e-5)


def looking_ahead(env):
    learner = Learner(env, PFMHR.ppo)
    load_weights(learner, BUNDLED_TRACKER)
    return learner


def test_the_graph_recalls_every_frames_look_ahead_from_the_command_and_none_for_another_clip(make_env, demo):
    learner = looking_ahead(make_env())
    session, task = onnxruntime.InferenceSession(export_policy(learner, demo, {})), learner.env.task
    observed = learner.observed[:1].repeat(len(demo) + 1, 1)
    observed[:-1, :58], observed[:, 154:] = task.library.frames.command, task.look_ahead
    observed[-1, :58] = 1.0
    feeds = ({"obs": row[None, :154], "time_step": np.zeros((1, 1), np.float32)} for row in observed.numpy())
    actions = np.vstack([session.run(["actions"], feed)[0] for feed in feeds])
    assert actions == pytest.approx(learner.act(observed).detach().numpy(), abs=1e-3)
    observed[:, 154:] = 0
    assert np.abs(actions - learner.act(observed).detach().numpy()).max() > 0.3


@pytest.mark.parametrize("inputs", [154, 160])
def test_the_controller_gives_a_general_policy_the_look_ahead_that_training_did(make_env, demo, tmp_path, inputs):
    learner = looking_ahead(make_env([demo, demo], inputs=inputs, look_ahead_input=True))
    (tmp_path / "policy.onnx").write_bytes(export_policy(learner, None, {}))
    tracker = Tracker(load_policy(tmp_path / "policy.onnx"))
    for row, frame in zip(learner.observed, (learner.env.task.frame % len(demo)).tolist(), strict=True):
        tracker.begin(demo, state := state_on(demo, frame, heading=1.0), frame)
        tracker.step(frame, state)
        seen = torch.tensor(tracker._network.observation)
        assert seen[inputs:].numpy() == pytest.approx(row[inputs:].numpy(), abs=1e-5) and seen[inputs] == 1
        assert tracker.observed.last_action == pytest.approx(learner.act(seen[None])[0].detach().numpy(), abs=1e-3)


def test_weights_fit_networks_with_and_without_look_ahead(make_env, demo, tmp_path):
    """Those of the first release have none."""
    blind, plain = looking_ahead(make_env([demo, demo])), looking_ahead(make_env(look_ahead=False))
    assert not blind.observed[:, 154:].any()
    expected = blind.act(blind.observed).detach().numpy()
    assert plain.act(blind.observed[:, :154]).detach().numpy() == pytest.approx(expected, abs=1e-4)
    save_weights(plain, path := tmp_path / "weights.safetensors")
    with safetensors.safe_open(path, "pt") as file:
        metadata = {key: value for key, value in file.metadata().items() if key != "look_ahead"}
    safetensors.torch.save_file(safetensors.torch.load(path.read_bytes()), path, metadata)
    load_weights(sighted := Learner(make_env(), PFMHR.ppo), path)
    observed = torch.cat([blind.observed[:, :154], sighted.observed[:, 154:]], dim=1)
    assert sighted.act(observed).detach().numpy() == pytest.approx(expected, abs=1e-4)


def test_a_clips_scene_travels_in_its_policy(make_env, tmp_path):
    clip = load_clip("pfmhr:step_up").reference()
    (tmp_path / "policy.onnx").write_bytes(export_policy(looking_ahead(make_env([clip])), clip, {}))
    assert load_policy(tmp_path / "policy.onnx").embedded.scene == clip.scene != FLAT


def test_an_export_that_differs_from_torch_is_never_written(make_env, demo):
    learner = Learner(make_env(), PFMHR.ppo)
    learner.averaged_actor.mlp[1].negative_slope = -50.0  # which the exporter does not know of
    with pytest.raises(RuntimeError, match="differs"):
        export_policy(learner, demo, {})


def test_a_warm_start_with_160_inputs_acts_as_the_one_with_154(make_env):
    actions = []
    for inputs in (154, 160):
        env = make_env(inputs=inputs)
        torch.manual_seed(1)
        load_weights(learner := Learner(env, PFMHR.ppo), BUNDLED_TRACKER)
        actions.append(learner.act(learner.observed).detach().numpy())
    assert actions[1] == pytest.approx(actions[0], abs=1e-4)


def test_a_warm_start_keeps_the_scale_of_its_inputs(make_env):
    load_weights(learner := Learner(make_env(), PFMHR.ppo), BUNDLED_TRACKER)
    normalisers = learner.ppo.actor.obs_normalizer, learner.ppo.critic.obs_normalizer
    before = [torch.cat([normaliser.mean, normaliser.std]) for normaliser in normalisers]
    learner.iterate()
    for normaliser, expected in zip(normalisers, before, strict=True):
        assert torch.allclose(torch.cat([normaliser.mean, normaliser.std]), expected, atol=1e-5)


def test_weights_of_other_networks_are_refused(make_env):
    with pytest.raises(InputError, match="--from-scratch"):
        load_weights(Learner(make_env(), replace(PFMHR.ppo, actor=(32,))), BUNDLED_TRACKER)


@pytest.mark.parametrize(("seconds_between_falls", "scale"), [(3, 1), (30, 0.5), (1000, 0.25)])
def test_steps_shrink_once_falls_are_rare(make_env, seconds_between_falls, scale):
    learner = Learner(make_env(), PFMHR.ppo)
    assert [learner._step_scale(0.02 / seconds_between_falls) for _ in range(20)][-2:] == [1, pytest.approx(scale)]


@pytest.mark.parametrize(("iteration", "share", "gamma"), [(250, 1, 0.96), (500, 0.6, 0.968), (9000, 0.2, 0.976)])
def test_coaching_eases_off(make_env, iteration, share, gamma):
    def first_penalty(iteration):
        learner = Learner(make_env(task=ACROBATIC.task), replace(ACROBATIC.ppo, steps=1))
        learner.coach(iteration)
        return learner.iterate()["task/flight"], learner.ppo.gamma, learner.env.task.sampler.lookback

    assert first_penalty(iteration) == pytest.approx((share * first_penalty(0)[0], gamma, 1.4 * (2 - share)))


def test_soap_fits_correlated_inputs_far_better_than_adam():
    def loss_after(optimiser):
        torch.manual_seed(0)
        inputs = torch.randn(512, 16) * torch.logspace(0, -2, 16) @ torch.linalg.qr(torch.randn(16, 16))[0]
        wanted, layer = inputs @ torch.randn(16, 4), torch.nn.Linear(16, 4)
        stepper = optimiser(layer.parameters(), lr=0.02)
        for _ in range(300):
            stepper.zero_grad()
            (loss := (layer(inputs) - wanted).square().mean()).backward()
            stepper.step()
        return loss.item()

    assert loss_after(Soap) < loss_after(torch.optim.Adam) / 3
