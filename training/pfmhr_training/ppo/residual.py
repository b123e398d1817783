"""The policy as a correction to the reference. Both maps are affine, so the export folds them into its graph."""

import torch
from torch import Tensor

from pfmhr.policy.metadata import PolicySpec
from pfmhr.policy.observations import TERMS
from pfmhr.robot.g1 import ARMS, NUM_JOINTS


class Residual:
    def __init__(self, spec: PolicySpec, gains: tuple[float, float], device: str) -> None:
        self.gain = torch.full((NUM_JOINTS,), gains[0], device=device)
        self.gain[ARMS] = gains[1]
        self._default, self._scale, self._lag = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (spec.default_joint_pos, spec.action_scale, spec.damping / spec.stiffness)
        )
        self._columns, start = {}, 0
        for name in spec.observation_names:
            self._columns[name] = slice(start, start + TERMS[name].size)
            start += TERMS[name].size

    def _reference(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        command = obs[:, self._columns["command"]]
        return command[:, :NUM_JOINTS] - self._default, command[:, NUM_JOINTS:]

    def base_action(self, obs: Tensor) -> Tensor:
        """Aims ahead of the reference by the servo's own lag, so that an unloaded joint follows it."""
        position, velocity = self._reference(obs)
        return torch.addcmul(position, self._lag, velocity) / self._scale

    def action(self, obs: Tensor, output: Tensor) -> Tensor:
        return torch.addcmul(self.base_action(obs), self.gain, output)

    def features(self, obs: Tensor) -> Tensor:
        """Joint positions, speeds and the last action as differences from the reference's."""
        position, velocity = self._reference(obs)
        features = obs.clone()
        features[:, self._columns["joint_pos"]] -= position
        features[:, self._columns["joint_vel"]] -= velocity
        features[:, self._columns["actions"]] -= self.base_action(obs)
        return features
