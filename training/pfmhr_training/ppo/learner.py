"""One iteration of rsl_rl's PPO at a time, so that the trainer can validate and save in between."""

import statistics
import time
from collections import deque
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.storage import RolloutStorage
from torch import Tensor, distributed

from pfmhr.robot import g1
from pfmhr_training.backends.interface import Environment
from pfmhr_training.networks import Agent
from pfmhr_training.ppo.pull import PullToStart
from pfmhr_training.ppo.soap import Soap
from pfmhr_training.precision import keep_forward_exact, rounded_products
from pfmhr_training.progress_line import seconds_between_falls
from pfmhr_training.ranks import copy_from_leader
from pfmhr_training.settings import PpoSettings, Pull

_RECENT_ITERATIONS = 20
_MAX_HORIZON_STEPS = 1000
_EPSILON = 1e-8
_NEW_CRITIC_WARM_UP = 60
"""In iterations. Distilled weights have no critic, and an untrained one makes a good actor worse."""


def _compress_outliers(advantages: Tensor, knee: float) -> Tensor:
    """Normalise advantages, after shrinking those beyond `knee` times their median size to their logarithm.

    The few steps with a fall or a push hold most of the variance, and say little about their own action.
    """
    centred = advantages - advantages.median()
    compressed = torch.asinh(centred / (knee * centred.abs().median() + _EPSILON))
    return (compressed - compressed.mean()) / (compressed.std() + _EPSILON)


class Learner(Agent):
    """An agent that learns by PPO."""

    def __init__(self, env: Environment, settings: PpoSettings) -> None:
        super().__init__(env, settings)
        task = env.task
        # A trained actor's rounding errors are as large as one of PPO's steps, and PPO would mistake them for one.
        keep_forward_exact(self.actor.mlp)
        keep_forward_exact(self.averaged_actor.mlp)
        multi_gpu = None
        if distributed.is_initialized():
            multi_gpu = {"global_rank": distributed.get_rank(), "world_size": distributed.get_world_size()}
        self.ppo = PPO(
            self.actor,
            self.critic,
            RolloutStorage("rl", task.envs, settings.steps, self.inputs, [g1.NUM_JOINTS], task.device),
            num_learning_epochs=settings.epochs,
            num_mini_batches=settings.minibatches,
            clip_param=settings.clip,
            gamma=settings.gamma,
            lam=settings.lam,
            entropy_coef=settings.entropy,
            learning_rate=settings.learning_rate,
            desired_kl=settings.kl,
            device=task.device,
            multi_gpu_cfg=multi_gpu,
        )
        if settings.optimiser == "soap":
            groups = [
                {"params": self.actor.parameters()},
                {"params": self.critic.parameters(), "fixed_lr": settings.critic_learning_rate},
            ]
            self.ppo.optimizer = Soap(groups, settings.learning_rate)
        if multi_gpu:
            self.ppo.broadcast_parameters()
            self.update_average(1.0)
        self._pull: PullToStart | None = None
        if settings.smoothness:  # a new actor's outputs hardly change, so a pull towards them smooths
            self._pull = PullToStart(Pull(size=0.0, rate=settings.smoothness), self.averaged_actor, self.ppo.storage)
        self._warm_up_left = 0
        """Iterations in which only the critic is still to learn."""
        self._failures: deque[float] = deque(maxlen=_RECENT_ITERATIONS)

    def _critic_is_new(self) -> bool:
        return not self.critic.obs_normalizer.count

    def fine_tune(self) -> None:
        """Treat the present actor as trained: let the critic catch up with it first, and then stay near it."""
        self._warm_up_left = self.settings.critic_warm_up
        if self._warm_up_left and self._critic_is_new():
            self._warm_up_left = max(self._warm_up_left, _NEW_CRITIC_WARM_UP)
        if self.settings.pull:
            self._pull = PullToStart(self.settings.pull, self.averaged_actor, self.ppo.storage)

    @property
    def seconds_between_falls(self) -> float | None:
        """The recent mean. It is None at first, when the episodes are too young to have failed."""
        if len(self._failures) < _RECENT_ITERATIONS:
            return None
        return seconds_between_falls(statistics.fmean(self._failures))

    @torch.no_grad()
    def _collect(self) -> None:
        ppo = self.ppo
        for _ in range(self.settings.steps):
            with rounded_products(self.settings.bf16):
                outputs = ppo.act(self.inputs)
            observations, outcome = self.env.step(self.actions(outputs))
            self.observe(observations)
            ppo.process_env_step(self.inputs, outcome.reward, outcome.done, {"time_outs": outcome.timed_out})
        if self._warm_up_left and self._critic_is_new():
            self._initialise_critic_bias()
        ppo.compute_returns(self.inputs)
        if self.settings.advantage_knee:
            ppo.storage.advantages = _compress_outliers(ppo.storage.advantages, self.settings.advantage_knee)

    def _initialise_critic_bias(self) -> None:
        """Start a new critic at the value of the present rewards, which would take it many clipped steps to reach."""
        storage = self.ppo.storage
        value = storage.rewards.median() / max(1 - self.settings.gamma, 1 / _MAX_HORIZON_STEPS)
        copy_from_leader(value)
        self.critic.mlp[-1].bias += value
        storage.values += value

    def _learn(self) -> dict[str, float]:
        """Update the networks on the collected batch, and return the losses."""
        warming_up = self._warm_up_left > 0
        self._warm_up_left = max(self._warm_up_left - 1, 0)
        self.actor.requires_grad_(not warming_up)
        self.ppo.desired_kl = None if warming_up else self.settings.kl
        self.ppo.symmetry = None if warming_up else self._pull  # rsl_rl's hook for a further loss
        with rounded_products(self.settings.bf16):
            losses = self.ppo.update()
            if discriminator := self.env.task.discriminator:
                losses["discriminator"] = discriminator.learn()
        if "symmetry" in losses:
            losses["pull"] = losses.pop("symmetry")
        with torch.no_grad():
            self.actor.distribution.std_param.clamp_(min=self.settings.min_std)
        self.update_average(1 - self.settings.averaging)
        return losses

    def iterate(self) -> dict[str, float]:
        """Collect one batch, learn from it, and return figures for the logs."""
        started = time.perf_counter()
        self._collect()
        collected = time.perf_counter()
        losses = self._learn()
        figures = self.task_figures(self.env.task.envs * self.settings.steps)
        self._failures.append(figures["task/failures"])
        return (
            figures
            | {f"ppo/{name}_loss": loss for name, loss in losses.items()}
            | {"ppo/learning_rate": self.ppo.learning_rate}
            | {"ppo/action_std": self.actor.distribution.std_param.mean().item()}
            | {"time/collect": collected - started, "time/learn": time.perf_counter() - collected}
        )

    def state_dict(self) -> dict[str, Any]:
        state = self.ppo.save() | {
            "averaged_actor": self.averaged_actor.state_dict(),
            "starts": self.env.task.sampler.counts,
            "warm_up_left": self._warm_up_left,
        }
        if self._pull:
            state["starting_actor"] = self._pull.starting_actor.state_dict()
        if discriminator := self.env.task.discriminator:
            state["discriminator"] = discriminator.state_dict()
            state["discriminator_optimiser"] = discriminator.optimiser.state_dict()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        parts = {"actor": True, "critic": True, "optimizer": "optimizer_state_dict" in state}
        self.ppo.load(state, parts, strict=True)
        self.averaged_actor.load_state_dict(state["averaged_actor"])
        self.env.task.sampler.counts.copy_(state["starts"])
        if "starting_actor" in state:
            self.fine_tune()
            assert self._pull is not None
            self._pull.starting_actor.load_state_dict(state["starting_actor"])
        self._warm_up_left = state["warm_up_left"]
        if discriminator := self.env.task.discriminator:
            discriminator.load_state_dict(state["discriminator"])
            discriminator.optimiser.load_state_dict(state["discriminator_optimiser"])
