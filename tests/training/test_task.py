import numpy as np
import pytest
import torch

from helpers import cut, state_on
from pfmhr.control.tracker import Tracker
from pfmhr.motion.load import load_clip
from pfmhr.motion.standing import standing
from pfmhr.robot import g1
from pfmhr.robot.spec import DEFAULT_ROBOT
from pfmhr.utils import rotations
from pfmhr_training.mdp import rewards, terminations
from pfmhr_training.mdp.actions import beyondmimic_gains, policy_spec, stiff_gains
from pfmhr_training.mdp.curriculum import StartSampler
from pfmhr_training.mdp.motion_library import MotionLibrary
from pfmhr_training.mdp.state import FEET, RobotBatch
from pfmhr_training.mdp.transition import Transition
from pfmhr_training.recipe import BEYONDMIMIC, PFMHR


def on(frames):
    """Robots that are exactly on the given reference frames."""
    zeros = torch.zeros(len(frames.command), 3)
    joints = frames.command.clone().chunk(2, 1)
    return RobotBatch(
        frames.body_pos.clone(),
        frames.body_rot.clone(),
        zeros,
        zeros,
        *joints,
        0 * frames.forbidden_contacts,
        zeros[:, 0] > 0,
    )


@pytest.fixture
def step(demo):
    frames, rows = MotionLibrary([demo], "cpu").frames, torch.tensor([200, 300, 600])
    return Transition(
        on(frames[rows]), on(frames[rows + 1]), frames[rows], frames[rows + 1], torch.zeros(3, 29), torch.zeros(3, 3)
    )


def test_gains_are_beyondmimics(shared_policy):
    from pfmhr.policy.load import load_policy
    from pfmhr.robot.spec import DEFAULT_ROBOT

    ours, theirs = policy_spec(PFMHR.task, DEFAULT_ROBOT), load_policy(shared_policy("punch")).spec
    for field in ("stiffness", "damping", "default_joint_pos", "action_scale"):
        assert getattr(ours, field) == pytest.approx(getattr(theirs, field), abs=1e-3)
    assert ours.observation_names == theirs.observation_names


def test_perfect_tracking_has_no_error(step):
    for name, term in rewards.TRACKING_TERMS.items():
        assert term.squared_error(step).numpy() == pytest.approx(0, abs=1e-5), name
    assert not (terminations.fell(step) | terminations.bad_tracking(step, PFMHR.task.give_up)).any()


def test_body_terms_forgive_position_and_heading_while_anchor_terms_do_not(step):
    turn = torch.tensor(rotations.to_matrix(rotations.about_z(0.5)), dtype=torch.float32)
    anchor = step.robot.body_pos[:, 7:8].clone()
    step.robot.body_pos = (step.robot.body_pos - anchor) @ turn.T + anchor + torch.tensor([0.3, 0.4, 0])
    step.robot.body_rot = turn @ step.robot.body_rot
    moved = Transition(step.robot_before, step.robot, step.ref_before, step.ref, step.action_change, torch.zeros(3, 3))
    expected = {"anchor_position": 0.25, "anchor_orientation": 0.25, "body_position": 0, "body_orientation": 0}
    for name, error in expected.items():
        assert rewards.TRACKING_TERMS[name].squared_error(moved).numpy() == pytest.approx(error, abs=1e-4), name


def test_a_wrist_off_by_a_quarter_metre_ends_the_episode(step):
    step.robot.body_pos[:, 13, 2] += torch.tensor([0.0, 0.24, 0.26])
    assert terminations.bad_end_effector_height(step).tolist() == [False, False, True]
    assert terminations.bad_tracking(step, {"worst_body": 0.2}).tolist() == [False, True, True]


@pytest.mark.parametrize("inputs", [154, 160])
def test_training_observes_what_the_controller_does(make_env, toy_policy, demo, inputs):
    env = make_env(inputs=inputs)
    observed, _ = env.reset()
    tracker = Tracker(toy_policy(inputs=inputs))
    for row, frame in zip(observed[:, :inputs].numpy(), env.task.frame.tolist(), strict=True):
        clip = cut(demo, frame, frame + 2)
        state = state_on(clip)
        state.gyro[:] = demo.root_ang_vel[frame] @ rotations.to_matrix(state.quat)
        tracker.begin(clip, state)
        tracker.step(0, state)
        estimated = np.isin(np.arange(inputs), [67, 68, 69]) & (inputs == 160)  # the base's velocity
        assert row[~estimated] == pytest.approx(tracker._network.observation[~estimated], abs=2e-3)


@pytest.mark.parametrize(("delay", "shares"), [(0.0, [1, 1, 1, 1]), (0.0075, [0, 0.5, 1, 1]), (0.02, [0, 0, 0, 0])])
def test_a_delayed_target_arrives_part_of_the_way_through_the_step(make_env, delay, shares):
    task = make_env(substeps=4, delay=delay).task
    task.reset(torch.arange(16))
    task.targets(torch.zeros(16, 29))
    targets = task.targets(torch.ones(16, 29))[0, :, 0].numpy()
    assert (targets - g1.STANDING_POSE[0]) / task.spec.action_scale[0] == pytest.approx(shares, abs=1e-5)


@pytest.mark.parametrize("recipe", [PFMHR, BEYONDMIMIC])
def test_pgs_scales_the_tracking_reward_and_leaves_the_penalties_alone(make_env, recipe):
    def reward(factor, **changes):
        env = make_env(task=recipe.task, **changes)
        env.reset()
        env.task.shaping = lambda *_: torch.full((16,), factor)
        return env.step(torch.ones(16, 29))[1].reward

    penalties = reward(0.0)
    assert (penalties < 0).all()
    assert reward(0.5).numpy() == pytest.approx((penalties + 0.5 * reward(1.0, penalties={})).numpy(), abs=1e-6)


def test_starts_gather_before_failures_and_stay_inside_their_clip(demo):
    torch.manual_seed(0)
    sampler = StartSampler(MotionLibrary([cut(demo, 0, 300), demo], "cpu"), uniform_share=0.2, lookback_seconds=1.0)
    frames = torch.arange(300 + len(demo))
    sampler.record(frames, frames == 320)
    starts = sampler.draw(5000)
    assert ((starts >= 300) & (starts < 330)).float().mean() == pytest.approx(0.8, abs=0.03)
    assert not torch.isin(starts, torch.tensor([299, len(frames) - 1])).any()


def test_the_end_of_a_clip_is_a_time_out_and_no_failure(make_env, demo):
    env = make_env([cut(demo, 0, 2)])
    env.reset()
    _, outcome = env.step(torch.zeros(16, 29))
    assert outcome.timed_out.all() and not outcome.terminated.any()


@pytest.mark.parametrize("speed", [np.nan, 1e12, 1e4])
def test_a_diverged_simulation_is_reset_and_counted(make_env, speed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log file of its warnings
    env = make_env()
    env.reset()
    env.qvel[3] = speed
    observations, outcome = env.step(torch.zeros(16, 29))
    assert outcome.terminated.nonzero().ravel().tolist() == [3] and env.task.totals["diverged"] == 1
    assert all(part.isfinite().all() for part in (*observations, outcome.reward))
    assert not env.step(torch.zeros(16, 29))[1].terminated.any()


def test_a_hand_or_foot_on_the_floor_is_free_and_a_knee_is_not(make_env):
    env = make_env([standing(2)])
    env.reset()
    env.qpos[5, 2] = 0.25
    env.step(torch.zeros(16, 29))
    assert 2 <= env.task.totals["contacts"] / -env.task.settings.penalties["contacts"] < 8


def test_drift_is_the_last_seconds_loss_of_ground(step):
    step.robot.body_pos[..., 0] -= 0.3 / 50
    drift = torch.zeros(3, 3)
    for _ in range(300):
        drift = Transition(step.robot_before, step.robot, step.ref_before, step.ref, step.action_change, drift).drift
    assert drift.numpy() == pytest.approx(np.tile([-0.3, 0, 0], (3, 1)), abs=0.002)


def test_the_worst_body_is_not_averaged_away(step):
    step.robot.body_pos[:, -1, 2] += torch.tensor([0.0, 0.1, 0.37])
    assert rewards.worst_body(step).sqrt().tolist() == pytest.approx([0, 0.1, 0.37], abs=1e-3)


def test_a_foot_is_penalised_for_coming_down_faster_than_the_clips_and_not_for_rising(step):
    step.robot.body_pos[:, FEET[0], 2] += torch.tensor([1.4, -0.3, -1.4]) / 50
    assert rewards.stomping(step).tolist() == pytest.approx([0, 0, 1], abs=1e-3)


def test_a_foot_is_to_be_placed_towards_where_the_trunk_is_falling(step):
    step.robot_before.body_pos[..., 0] -= 0.4 / 50
    step.robot.body_pos[:, FEET, 0] += torch.tensor([0.1, 0.0, -0.1])[:, None]
    assert rewards.foot_placement(step).sqrt().tolist() == pytest.approx([0, 0.1, 0.2], abs=1e-3)
    assert rewards.foot_position(step).sqrt().tolist() == pytest.approx([0.1, 0, 0.1], abs=1e-3)


def test_the_stiff_gains_are_twist2s_below_the_arms():
    gains = stiff_gains(DEFAULT_ROBOT)
    assert gains.stiffness[:15] == (100, 100, 100, 150, 40, 40) * 2 + (150,) * 3
    assert gains.damping[:15] == (2, 2, 2, 4, 2, 2) * 2 + (4,) * 3
    assert gains.stiffness[15:] == beyondmimic_gains(DEFAULT_ROBOT).stiffness[15:]


def test_a_delay_of_more_than_one_period_holds_the_older_target(make_env):
    task = make_env(substeps=4, delay=0.03).task
    task.reset(torch.arange(16))
    targets = [task.targets(torch.full((16, 29), float(action)))[0, :, 0].numpy() for action in (0, 1, 2, 3)]
    assert (targets[-1] - g1.STANDING_POSE[0]) / task.spec.action_scale[0] == pytest.approx([1, 1, 2, 2], abs=1e-4)


def test_a_catch_starts_in_mid_stride_and_is_told_to_stand_where_it_is(make_env, demo):
    walking = cut(demo, 200, 260)
    env = make_env([walking, standing(10)], catches=1.0, envs=64)
    env.reset()
    assert (env.task.frame >= len(walking)).all()
    speeds = np.linalg.norm(env.qvel[:, :2], axis=1)
    assert speeds.max() > 0.3 and env.qpos[:, :2] == pytest.approx(0, abs=1e-5)
    assert env.qpos[:, 7:][:, g1.ARMS] == pytest.approx(np.tile(g1.STANDING_POSE[g1.ARMS], (64, 1)), abs=1e-5)


def test_a_missed_jump_costs_more_the_lower_it_is_where_the_tracking_terms_are_flat(step):
    for robot in (step.robot_before, step.robot):
        robot.body_pos[..., 2] -= torch.tensor([0.0, 0.4, 0.5])[:, None]
    missed = Transition(step.robot_before, step.robot, step.ref_before, step.ref, step.action_change, torch.zeros(3, 3))
    assert rewards.flight(missed).tolist() == pytest.approx([0, 2.4, 3.0], abs=1e-3)
    assert torch.exp(-rewards.foot_position(missed) / 0.11**2)[1] < 1e-5


def test_an_episode_ends_once_its_first_foot_has_missed_the_box():
    frames = MotionLibrary([clip := load_clip("pfmhr:step_up").reference()], "cpu").frames
    rows, start = torch.arange(len(clip)), on(frames[torch.zeros(len(clip), dtype=torch.long)])

    def missed(robot):
        return terminations.missed_box(Transition(robot, robot, frames[rows], frames[rows], None, None))

    assert not missed(on(frames[rows])).any()
    first = missed(start).nonzero().min()
    assert (frames.body_pos[first, FEET, 2] > 0.12).tolist() == [True, False]


def test_a_new_reward_term_needs_only_its_function(make_env, monkeypatch):
    monkeypatch.setitem(rewards.TRACKING_TERMS, "constant", None)  # so that it is removed afterwards

    @rewards.tracking_term(weight=2.0, std=0.5)
    def constant(step):
        return torch.full((len(step.drift),), 0.25)

    env = make_env(tracking={"constant": (2.0, 0.5)}, penalties={}, pgs=None)
    env.reset()
    assert env.step(torch.zeros(16, 29)).outcome.reward.numpy() == pytest.approx(2 * np.exp(-1) / 50)
