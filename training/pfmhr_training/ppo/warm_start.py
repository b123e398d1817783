"""A run's networks as a file from which another run can start."""

from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from pfmhr.errors import InputError
from pfmhr.files import read_bytes, write_atomic
from pfmhr.policy.observations import TERMS
from pfmhr_training.ppo.learner import SETTLED_COUNT, Learner

FORMAT_VERSION = "1"
BUNDLED_TRACKER = Path(__file__).parent.parent / "assets" / "tracker.safetensors"
_NORMALISER_EPSILON = 1e-2
_PER_INPUT = ("mlp.0.weight", "obs_normalizer._mean", "obs_normalizer._var", "obs_normalizer._std")


def _networks(learner: Learner) -> nn.ModuleDict:
    return nn.ModuleDict({"actor": learner.averaged_actor, "critic": learner.ppo.critic})


def _kind(learner: Learner) -> dict[str, str]:
    """What must match for weights to mean the same thing."""
    settings = learner.settings
    return {
        "format_version": FORMAT_VERSION,
        "activation": settings.activation,
        "residual": str(settings.residual),
    }


def save_weights(learner: Learner, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in _networks(learner).state_dict().items()}
    task = learner.env.task
    names = {"observation_names": ",".join(task.spec.observation_names), "look_ahead": str(task.look_ahead.shape[1])}
    names["two_sided"] = str(learner.settings.two_sided)
    write_atomic(path, safetensors.torch.save(tensors, _kind(learner) | names))


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    content = read_bytes(path, "weights", 500)
    try:
        with safetensors.safe_open(path, "pt") as file:
            return safetensors.torch.load(content), dict(file.metadata() or {})
    except safetensors.SafetensorError:
        raise InputError(f"{path} is no weights file. Give --init the weights.safetensors of a run.") from None


def is_two_sided(path: Path) -> bool:
    """Weights act as they were trained to only in a network of the same kind."""
    return _read(path)[1].get("two_sided") == "True"


def _widened(stored: Tensor, name: str, have: list[str], want: tuple[str, ...]) -> Tensor:
    """Make room for observation terms that the stored network lacks. They start with no effect."""
    sizes = [TERMS[term].size for term in have]
    *known, privileged = stored.split([*sizes, stored.shape[1] - sum(sizes)], dim=1)
    columns = dict(zip(have, known, strict=True))
    filler = {"_var": 0.09, "_std": 0.3}.get(name.rpartition(".")[2], 0.0)
    parts = [columns.get(term, torch.full((len(stored), TERMS[term].size), filler)) for term in want]
    return torch.cat([*parts, privileged], dim=1)


def _fit_look_ahead(tensors: dict[str, Tensor], network: str, have: int, want: int) -> None:
    """These inputs come last. New ones start with no effect, and dropped ones act as if they were zero."""
    weight, mean, var, std = (f"{network}.{name}" for name in _PER_INPUT)
    if have > want:
        at_zero = -tensors[mean][0, -have:] / (tensors[std][0, -have:] + _NORMALISER_EPSILON)
        tensors[f"{network}.mlp.0.bias"] += tensors[weight][:, -have:] @ at_zero
    for name, filler in ((weight, 0.0), (mean, 0.0), (var, 1.0), (std, 1.0)):
        tensors[name] = nn.functional.pad(tensors[name], (0, want - have), value=filler)


def load_weights(learner: Learner, path: Path) -> None:
    """Take over everything but the exploration noise, which starts afresh."""
    stored, metadata = _read(path)
    try:
        metadata.pop("two_sided", None)
        have, want = metadata.pop("observation_names").split(","), learner.env.task.spec.observation_names
        ahead = int(metadata.pop("look_ahead", 0))
        if metadata != _kind(learner):
            raise ValueError
        tensors = {
            name: _widened(tensor, name, have, want) if name.endswith(_PER_INPUT) else tensor
            for name, tensor in stored.items()
        }
        tensors["actor.distribution.std_param"] = learner.ppo.actor.distribution.std_param.detach()
        for network in ("actor", "critic"):
            _fit_look_ahead(tensors, network, ahead, learner.env.task.look_ahead.shape[1])
            # Fitted anew to one clip, the normalisers would shift every input.
            tensors[f"{network}.obs_normalizer.count"] = torch.tensor(SETTLED_COUNT)
        _networks(learner).load_state_dict(tensors)
    except (KeyError, ValueError, RuntimeError):
        raise InputError(
            f"{path} does not hold weights for this recipe's networks. Give --init the weights.safetensors "
            "of a run with the same networks, or train with --from-scratch."
        ) from None
    learner.ppo.actor.load_state_dict(learner.averaged_actor.state_dict())
