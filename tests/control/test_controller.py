import numpy as np
import pytest

from helpers import cut, state_on
from pfmhr import rotations
from pfmhr.control.controller import Controller, Refused
from pfmhr.control.signals import STATE_SIZE, Mode
from pfmhr.motion.clip import Reference
from pfmhr.robot import g1


def started(policy, reference=None):
    controller = Controller(policy, reference or policy.embedded)
    controller.start()
    return controller


def echo(first, inputs=154):
    """Weights with which a policy's actions are 29 of its observations."""
    return np.eye(inputs, 29, -first)


def seen(command):
    return (command.target - g1.STANDING_POSE) / 0.5


def is_damping(command):
    return not command.stiffness.any() and (command.damping > 0).all()


def test_nothing_moves_before_the_start_and_waiting_uses_up_no_frames(toy_policy, demo):
    controller = Controller(toy_policy(), demo)
    assert all(is_damping(controller.step(state_on(demo))) for _ in range(100))
    controller.start()
    assert [controller.step(state_on(demo)).frame for _ in range(3)] == [0, 1, 2]


def test_the_last_frame_is_held_and_a_new_start_begins_afresh(toy_policy, demo):
    controller = started(toy_policy(weights=echo(125), bias=np.full(29, 0.1)), cut(demo, 0, 3))
    commands = [controller.step(state_on(demo)) for _ in range(5)]
    assert [(c.mode, c.frame) for c in commands[2:]] == [(Mode.TRACKING, 2), (Mode.HOLDING, 2), (Mode.HOLDING, 2)]
    assert [seen(command)[0] for command in commands] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5])
    controller.start()
    assert seen(controller.step(state_on(demo)))[0] == pytest.approx(0.1)


@pytest.mark.parametrize(("first", "term"), [(0, "joint_pos"), (29, "joint_vel"), (67, "offset"), (96, "joint_vel")])
def test_joints_go_in_and_out_by_name(toy_policy, demo, first, term):
    clip = cut(demo, 200, 210)
    controller = started(toy_policy(order=g1.ISAAC_ORDER, weights=echo(first)), clip)
    expected = clip.joint_pos[0] - g1.STANDING_POSE if term == "offset" else getattr(clip, term)[0]
    assert seen(controller.step(state_on(clip))) == pytest.approx(expected, abs=1e-5)


def test_the_torso_orientation_takes_in_all_three_waist_joints(toy_policy, demo):
    controller = started(toy_policy(weights=echo(58)))
    controller.step(state_on(demo))
    state = state_on(demo, 1)
    state.joint_pos[12:15] = yaw, roll, pitch = 0.4, 0.3, -0.2
    z, x, y = (rotations.to_matrix(rotations.from_rotvec(v)) for v in ([0, 0, yaw], [roll, 0, 0], [0, pitch, 0]))
    assert seen(controller.step(state))[:6] == pytest.approx((z @ x @ y).T[:, :2].ravel(), abs=1e-5)


def test_every_start_aligns_heading_and_position(toy_policy, demo):
    clip = cut(demo, 420, 440)  # far from the origin, and turned
    controller = Controller(toy_policy(inputs=160, weights=echo(58, 160)), clip)
    for heading in (0.0, 2.0, -3.0):
        controller.stop()
        controller.start()
        observed = seen(controller.step(state_on(clip, heading=heading)))
        assert observed[:9] == pytest.approx([0, 0, 0, 1, 0, 0, 1, 0, 0], abs=1e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e15])
def test_any_corrupt_reading_ends_in_damping(toy_policy, demo, value):
    controller = Controller(toy_policy(inputs=160), demo)
    for index in range(STATE_SIZE):
        controller.start()
        state = state_on(demo)
        state.values[index] = value
        command = controller.step(state)
        assert is_damping(command) and command.fault.startswith("corrupt state")
        controller.clear()


def test_a_zero_quaternion_is_corrupt(toy_policy, demo):
    state = state_on(demo)
    state.quat[:] = 0
    assert "unit length" in started(toy_policy()).step(state).fault


def test_a_garbage_action_never_leaves_the_controller(toy_policy, demo):
    command = started(toy_policy(weights=np.full((154, 29), 1e30))).step(state_on(demo))
    assert is_damping(command) and "corrupt command" in command.fault
    assert np.isfinite(command.target).all()


def test_a_fall_latches_until_it_is_cleared(toy_policy, demo):
    controller, fallen = started(toy_policy()), state_on(demo)
    fallen.quat[:] = rotations.from_rotvec([0, 1.5, 0])
    assert controller.step(fallen).fault.startswith("fall")
    controller.stop()
    assert controller.step(state_on(demo)).mode is Mode.FAULT
    with pytest.raises(Refused, match="latched"):
        controller.start()
    controller.clear()
    assert controller.step(state_on(demo)).mode is Mode.PASSIVE


def test_a_flip_is_not_a_fall(toy_policy, demo):
    quat = rotations.from_rotvec(np.outer(np.linspace(0, 2 * np.pi, 40), (0, 1, 0)))
    flip = Reference.from_poses(demo.root_pos[:40], quat, demo.joint_pos[:40])
    controller = started(toy_policy(), flip)
    assert all(controller.step(state_on(flip, frame)).mode is Mode.TRACKING for frame in range(40))


def test_a_playing_clip_can_be_stopped_but_not_swapped_or_restarted(toy_policy, demo):
    controller = started(toy_policy())
    for request in (controller.start, lambda: controller.load(demo)):
        with pytest.raises(Refused, match="playing"):
            request()
    controller.stop()
    assert is_damping(controller.step(state_on(demo)))
