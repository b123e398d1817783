"""The reward terms. To add one, write a function here under `@tracking_term` or `@penalty`.

A step's reward is `CONTROL_DT * (shaping * sum of tracking terms - sum of penalties)`, where `shaping`, from 0 to 1, is
the pose prior's factor. The weights and stds here are the default recipe's, and a weight of 0 leaves a term out of it.
Other recipes and `--set` name a term by its function.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pfmhr import CONTROL_DT
from pfmhr.robot import g1
from pfmhr_training.mdp.state import ANCHOR, FEET, PELVIS
from pfmhr_training.mdp.transition import Transition

TermFunction = Callable[[Transition], Tensor]
"""From one step to an (envs,) tensor."""


class TrackingTerm(NamedTuple):
    """It earns `weight * exp(-squared_error / std**2)` per second."""

    squared_error: TermFunction
    weight: float
    std: float


class Penalty(NamedTuple):
    """It costs `weight * cost` per second."""

    cost: TermFunction
    weight: float


TRACKING_TERMS: dict[str, TrackingTerm] = {}
PENALTIES: dict[str, Penalty] = {}


def tracking_term(*, weight: float, std: float) -> Callable[[TermFunction], TermFunction]:
    """Register a function that returns a squared error. `std` has the error's own unit."""

    def register(function: TermFunction) -> TermFunction:
        TRACKING_TERMS[function.__name__] = TrackingTerm(function, weight, std)
        return function

    return register


def penalty(*, weight: float) -> Callable[[TermFunction], TermFunction]:
    """Register a function that returns a cost of 0 or more."""

    def register(function: TermFunction) -> TermFunction:
        PENALTIES[function.__name__] = Penalty(function, weight)
        return function

    return register


def _mean_squared_norm(vectors: Tensor) -> Tensor:
    """The squared length of (envs, 3) vectors, or its mean over the bodies of (envs, bodies, 3) ones."""
    return vectors.square().flatten(1).mean(1) * 3


def _squared_angle(a: Tensor, b: Tensor) -> Tensor:
    """The squared angle between rotation matrices, in rad^2."""
    trace = (a * b).flatten(-2).sum(-1)
    return ((trace - 1) / 2).clamp(-1, 1).acos().square()


def _angular_velocity(before: Tensor, after: Tensor) -> Tensor:
    """The world angular velocity that joins two rotations in one step, to first order in the angle."""
    return torch.linalg.cross(before, after, dim=-2).sum(-1) / (2 * CONTROL_DT)


def _trunk_velocity_error(step: Transition) -> Tensor:
    """(envs, 3), in m/s: the mean of the pelvis's and the anchor's."""
    return step.body_vel_error[:, [PELVIS, ANCHOR]].mean(1)


@tracking_term(weight=0.3, std=0.08)
def anchor_height(step: Transition) -> Tensor:
    """The anchor's height, in m."""
    return step.anchor_pos_error[:, 2].square()


@tracking_term(weight=1.0, std=0.3)
def anchor_orientation(step: Transition) -> Tensor:
    """The anchor's rotation, heading included, in rad."""
    return _squared_angle(step.robot.body_rot[:, ANCHOR], step.ref.body_rot[:, ANCHOR])


@tracking_term(weight=1.0, std=0.5)
def anchor_velocity(step: Transition) -> Tensor:
    """The anchor's linear velocity, in m/s."""
    return _mean_squared_norm(step.body_vel_error[:, ANCHOR])


@tracking_term(weight=3.0, std=0.35)
def drift(step: Transition) -> Tensor:
    """The anchor's recent horizontal error, in m."""
    return step.drift.square().sum(1)


@tracking_term(weight=1.5, std=0.1)
def body_position(step: Transition) -> Tensor:
    """All tracked bodies' positions, in m."""
    return _mean_squared_norm(step.body_pos_error)


@tracking_term(weight=1.0, std=0.25)
def worst_body(step: Transition) -> Tensor:
    """The position of the body that is furthest off, in m. A mean over bodies would hide it."""
    return step.body_pos_error.square().sum(2).amax(1)


@tracking_term(weight=1.0, std=0.13)
def foot_position(step: Transition) -> Tensor:
    """The feet's positions, in m."""
    return _mean_squared_norm(step.body_pos_error[:, FEET])


@tracking_term(weight=1.0, std=1.0)
def foot_velocity(step: Transition) -> Tensor:
    """The feet's linear velocities, in m/s."""
    return _mean_squared_norm(step.body_vel_error[:, FEET])


@tracking_term(weight=0.7, std=0.25)
def joint_position(step: Transition) -> Tensor:
    """All joint angles, in rad."""
    return (step.robot.joint_pos - step.ref.joint_pos).square().mean(1)


@tracking_term(weight=0.0, std=0.3)
def anchor_position(step: Transition) -> Tensor:
    """The anchor's position in the world, in m."""
    return _mean_squared_norm(step.anchor_pos_error)


@tracking_term(weight=0.0, std=0.4)
def body_orientation(step: Transition) -> Tensor:
    """All tracked bodies' rotations once the headings are aligned, in rad."""
    return _squared_angle(step.robot.body_rot, step.heading_rot[:, None] @ step.ref.body_rot).mean(1)


@tracking_term(weight=0.0, std=1.0)
def body_linear_velocity(step: Transition) -> Tensor:
    """All tracked bodies' linear velocities, in m/s."""
    return _mean_squared_norm(step.body_vel_error)


@tracking_term(weight=0.0, std=3.14)
def body_angular_velocity(step: Transition) -> Tensor:
    """All tracked bodies' angular velocities, in rad/s."""
    robot = _angular_velocity(step.robot_before.body_rot, step.robot.body_rot)
    ref = _angular_velocity(step.ref_before.body_rot, step.ref.body_rot)
    return _mean_squared_norm(robot - ref)


@tracking_term(weight=0.0, std=0.2)
def foot_placement(step: Transition, lead_seconds: float = 0.25) -> Tensor:
    """The feet's positions from the pelvis, in m, against the reference's moved towards where the trunk is falling.

    They are moved by the trunk's horizontal velocity error times `lead_seconds`, as in Raibert's rule. So a step that
    catches a fall is rewarded at once, where `foot_position` counts it as an error.
    """
    shift = step.body_pos_error[:, PELVIS] + lead_seconds * _trunk_velocity_error(step)
    shift[:, 2] = 0
    return _mean_squared_norm(step.body_pos_error[:, FEET] - shift[:, None])


@penalty(weight=0.02)
def action_rate(step: Transition) -> Tensor:
    """The squared change of the action."""
    return step.action_change.square().sum(1)


_SOFT_LIMIT_SHARE = 0.9
_JOINT_MIDDLE = torch.tensor((g1.LOWER + g1.UPPER) / 2, dtype=torch.float32)
_SOFT_HALF_RANGE = torch.tensor(_SOFT_LIMIT_SHARE * (g1.UPPER - g1.LOWER) / 2, dtype=torch.float32)


@penalty(weight=5.0)
def joint_limits(step: Transition) -> Tensor:
    """How far the joints are outside the middle 90% of their ranges, summed, in rad."""
    position = step.robot.joint_pos
    from_middle = (position - _JOINT_MIDDLE.to(position)).abs()
    return (from_middle - _SOFT_HALF_RANGE.to(position)).clamp(min=0).sum(1)


@penalty(weight=1.0)
def contacts(step: Transition) -> Tensor:
    """How many bodies touch something that should not.

    Its weight is high, because a wrist that slides off the model's hip can catch on the real robot's.
    """
    return (step.robot.contacts * step.ref.forbidden_contacts).sum(1)


@penalty(weight=3.0)
def stomping(step: Transition, free_speed: float = 0.4, max_excess: float = 1.5) -> Tensor:
    """The squared speed, in m/s, by which the feet come down faster than the reference's plus `free_speed`."""
    excess = -step.body_vel_error[:, FEET, 2] - free_speed
    return excess.clamp(0, max_excess).square().sum(1)


@penalty(weight=0.0)
def flight(step: Transition, rejoin_seconds: float = 0.25, spin_weight: float = 0.2, max_cost: float = 4.0) -> Tensor:
    """The velocities that the trunk lacks to rejoin the reference in `rejoin_seconds`, plus the feet's errors.

    It grows linearly, so it still has a gradient in a missed jump, where every tracking term is nearly 0.
    """
    linear = _trunk_velocity_error(step)
    linear[:, 2] += step.anchor_pos_error[:, 2] / rejoin_seconds
    rot = step.robot.body_rot[:, ANCHOR]
    ref_rot = step.ref.body_rot[:, ANCHOR]
    angular = (
        _angular_velocity(step.robot_before.body_rot[:, ANCHOR], rot)
        - _angular_velocity(step.ref_before.body_rot[:, ANCHOR], ref_rot)
        + _angular_velocity(ref_rot, rot) * (CONTROL_DT / rejoin_seconds)
    )
    feet = step.body_pos_error[:, FEET].norm(dim=2).sum(1)
    return (linear.norm(dim=1) + spin_weight * angular.norm(dim=1) + feet).clamp(max=max_cost)
