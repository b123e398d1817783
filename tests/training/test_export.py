from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from training.mujoco_state import state_of

from helpers import state_on
from pfmhr.control.tracker import Tracker
from pfmhr.errors import InputError
from pfmhr.motion.load import load_clip
from pfmhr.motion.scene import FLAT
from pfmhr.policy.load import load_policy
from pfmhr.policy.observations import TERMS
from pfmhr.robot.spec import DEFAULT_ROBOT
from pfmhr_training.export import export_policy
from pfmhr_training.mdp.actions import beyondmimic_gains
from pfmhr_training.ppo.learner import Learner
from pfmhr_training.ppo.pull import PullToStart
from pfmhr_training.ppo.soap import Soap
from pfmhr_training.ppo.warm_start import BUNDLED_TRACKER, load_weights, save_weights
from pfmhr_training.recipe import BEYONDMIMIC, PFMHR, SCRATCH
from pfmhr_training.settings import Pull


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
    assert (policy.spec.observation_size, policy.spec.robot) == (inputs, DEFAULT_ROBOT)
    assert policy.embedded.bodies.pos == pytest.approx(demo.bodies.pos, abs=1e-5)


def looking_ahead(env):
    learner = Learner(env, PFMHR.ppo)
    load_weights(learner, BUNDLED_TRACKER)
    return learner


def test_the_graph_recalls_every_frames_inputs_from_the_command_and_those_of_standing_for_another_clip(make_env, demo):
    learner = looking_ahead(make_env())
    session, task = onnxruntime.InferenceSession(export_policy(learner, demo, {})), learner.env.task
    observed = learner.observed[:1].repeat(len(demo) + 1, 1)
    observed[:-1, :58], observed[:-1, 154:] = task.motions.frames.command, task.reference_table
    observed[-1, :58], observed[-1, 154:] = 1.0, task.reference_table[0]  # the demo begins standing
    feeds = ({"obs": row[None, :154], "time_step": np.zeros((1, 1), np.float32)} for row in observed.numpy())
    actions = np.vstack([session.run(["actions"], feed)[0] for feed in feeds])
    assert actions[:-1] == pytest.approx(learner.act(observed[:-1]).detach().numpy(), abs=1e-3)
    assert actions[-1:] == pytest.approx(learner.act(observed[-1:]).detach().numpy(), abs=0.05)
    observed[:, 154:] = task.reference_table[0]
    assert np.abs(actions - learner.act(observed).detach().numpy()).max() > 0.3


@pytest.mark.parametrize("inputs", [154, 160])
def test_the_controller_gives_a_general_policy_the_look_ahead_that_training_did(make_env, demo, tmp_path, inputs):
    learner = looking_ahead(make_env([demo, demo], inputs=inputs, general=True))
    (tmp_path / "policy.onnx").write_bytes(export_policy(learner, None, {}))
    tracker = Tracker(load_policy(tmp_path / "policy.onnx"))
    for row, frame in zip(learner.observed, (learner.env.task.frame % len(demo)).tolist(), strict=True):
        tracker.begin(demo, state := state_on(demo, frame, heading=1.0), frame)
        tracker.step(frame, state)
        seen = torch.tensor(tracker._network.observation)
        assert seen[inputs:].numpy() == pytest.approx(row[inputs:].numpy(), abs=1e-5) and len(seen) == inputs + 10 + 87
        assert tracker.observed.last_action == pytest.approx(learner.act(seen[None])[0].detach().numpy(), abs=1e-3)


@pytest.mark.parametrize("general", [False, True])
def test_further_terms_and_history_reach_the_controller_as_training_saw_them(make_env, demo, tmp_path, general):
    added = {"joint_pos": 3, "command": 2, "projected_gravity": 2, "ref_base_roll_pitch": 1}
    env = make_env(envs=2, observations=added, general=general)
    env.task.sampler.draw = lambda count: torch.full((count,), 200)
    learner, plain = looking_ahead(env), make_env(envs=2, general=general)
    plain.task.sampler.draw = env.task.sampler.draw
    assert torch.allclose(learner.act(learner.observed), (agent := looking_ahead(plain)).act(agent.observed), atol=1e-4)
    learner.averaged_actor.mlp[0].weight.data.add_(0.01)  # so that the new inputs count
    (tmp_path / "policy.onnx").write_bytes(export_policy(learner, None if general else demo, {}))
    tracker = Tracker(load_policy(tmp_path / "policy.onnx"))
    tracker.begin(demo, state_of(env), 200)
    for frame in range(200, 205):
        tracker.step(frame, state_of(env))
        seen = tracker._network.observation
        assert seen == pytest.approx(learner.observed[0, : len(seen)].numpy(), abs=0.02)
        learner.observe(env.step(learner.act(learner.observed).detach()).observations)
    of_reference = sum(TERMS[name].size for name in env.task.reference_inputs.names)
    assert len(seen) == 154 + 2 * 29 + 58 + 2 * 3 + general * of_reference


@pytest.mark.parametrize(("right_leg_factor", "first_layer_width"), [(1.0, 512), (1.5, 1024)])
def test_both_sides_share_the_first_layer_unless_their_gains_differ(make_env, right_leg_factor, first_layer_width):
    gains = beyondmimic_gains(DEFAULT_ROBOT)
    damping = np.array(gains.damping)
    damping[6:12] *= right_leg_factor
    learner = looking_ahead(make_env(general=True, gains=replace(gains, damping=tuple(damping))))
    model = onnx.load_model_from_string(export_policy(learner, None, {}))  # which checks the actions
    assert [154 + 97, first_layer_width] in [list(constant.dims) for constant in model.graph.initializer]


def test_new_inputs_start_with_no_effect_and_dropped_ones_act_as_zeros(make_env, tmp_path):
    plain, sighted = looking_ahead(make_env(look_ahead=False)), looking_ahead(make_env())
    size = plain.observed.shape[1]
    expected = plain.act(sighted.observed[:, :size]).detach().numpy()
    assert sighted.act(sighted.observed).detach().numpy() == pytest.approx(expected, abs=1e-4)
    sighted.averaged_actor.mlp[0].weight.data[:, size:].normal_(std=0.1)
    sighted.averaged_actor.obs_normalizer._mean[:, size:] = 0.5
    save_weights(sighted, path := tmp_path / "weights.safetensors")
    load_weights(plain, path)
    blinded = torch.nn.functional.pad(plain.observed, (0, 87))
    assert plain.act(plain.observed).detach().numpy() == pytest.approx(sighted.act(blinded).detach().numpy(), abs=1e-4)


def test_the_bundled_weights_are_the_bundled_trackers(make_env, demo):
    learner = looking_ahead(make_env([demo, demo]))
    network = load_policy("pfmhr:tracker").network()
    network.observation[:] = learner.observed[0].numpy()
    network.run()
    assert network.action == pytest.approx(learner.act(learner.observed[:1])[0].detach().numpy(), abs=1e-3)


def test_a_clips_scene_travels_in_its_policy(make_env, tmp_path):
    clip = load_clip("pfmhr:step_up").reference()
    (tmp_path / "policy.onnx").write_bytes(export_policy(looking_ahead(make_env([clip])), clip, {}))
    assert load_policy(tmp_path / "policy.onnx").embedded.scene == clip.scene != FLAT


def test_an_export_that_differs_from_torch_is_never_written(make_env, demo):
    learner = Learner(make_env(), replace(PFMHR.ppo, activation="lrelu"))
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


def test_only_the_critic_learns_at_first(make_env):
    learner = Learner(make_env(), replace(PFMHR.ppo, critic_warm_up=1, steps=4))
    load_weights(learner, BUNDLED_TRACKER)
    learner.fine_tune()
    start = [network.mlp[0].weight.clone() for network in (learner.actor, learner.critic)]
    for changed in ([False, True], [True, True]):
        figures = learner.iterate()
        now = (network.mlp[0].weight for network in (learner.actor, learner.critic))
        assert [not torch.equal(*pair) for pair in zip(start, now, strict=True)] == changed
    assert figures["ppo/pull_loss"] > 0


def test_a_new_critic_gets_a_longer_warm_up(make_env):
    learner = Learner(make_env(), PFMHR.ppo)
    learner.fine_tune()
    assert learner.state_dict()["warm_up_left"] == 60 > PFMHR.ppo.critic_warm_up


def test_the_pull_tells_a_steady_change_from_one_that_alternates(make_env):
    learner = Learner(make_env(), replace(PFMHR.ppo, steps=4, two_sided=False))
    rollouts = learner.ppo.storage.observations["actor"]
    rollouts[..., 0] = torch.tensor([1.0, -1, 1, -1])[:, None]
    pull = PullToStart(Pull(size=1.0, rate=10.0), learner.actor, learner.ppo.storage)
    assert pull.compute_loss(learner.actor).item() == 0
    assert pull.compute_loss(lambda rows: learner.actor(rows) + 1).item() == pytest.approx(29)
    alternating = pull.compute_loss(lambda rows: learner.actor(rows) + rows["actor"][:, :1])
    assert alternating.item() == pytest.approx(29 + 10 * 29 * 4 * 3 / 4)


def test_the_scratch_recipe_smooths_a_new_actor_also_after_a_resume(make_env):
    settings = replace(SCRATCH.ppo, steps=4)
    learner = Learner(make_env(task=SCRATCH.task), settings)
    assert learner.iterate()["ppo/pull_loss"] > 0
    resumed = Learner(make_env(task=SCRATCH.task), settings)
    resumed.load_state_dict(learner.state_dict())
    assert resumed.iterate()["ppo/pull_loss"] > 0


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
