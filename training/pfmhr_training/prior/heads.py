"""Training a prior's optional networks: the direction score, and PDF-HR's distance field (arXiv:2602.04851)."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm

from pfmhr.prior import heads
from pfmhr.prior.file import HEADS
from pfmhr.robot import g1
from pfmhr_training.precision import rounded_products
from pfmhr_training.prior.corpus import Corpus
from pfmhr_training.prior.fit import Draws, learning_rate
from pfmhr_training.prior.network import Denoiser
from pfmhr_training.prior.settings import PriorSettings

MAX_STEPS = 10_000
_BATCH = 512
_ENCODER_NOISE = 0.003
_NEIGHBOURS, _QUERIES = 50_000, 200_000
Loss = Callable[[heads.Layers], Tensor]


def _direction_loss(corpus: Corpus, network: Denoiser, draws: Draws) -> Loss:
    pools = corpus.windows.pools(_BATCH, 0, draws.random.initial_seed())

    def loss(layers: heads.Layers) -> Tensor:
        windows = draws(next(pools), _BATCH)
        windows += _ENCODER_NOISE * torch.randn_like(windows)
        windows = network.normalise(windows) + 0.3 * torch.randn_like(
            windows[:, :1]
        )  # so that it learns no clip by heart
        return nn.functional.softplus(-heads.direction(layers, windows)).mean()

    return loss


def _distance_loss(corpus: Corpus, network: Denoiser, draws: Draws, steps: int) -> Loss:
    """The distance is the RMS over joints, in rad, to the nearest of a sample of the corpus."""
    pool = corpus.poses.pool(draws.random.initial_seed())
    known, queries = draws(pool, min(_NEIGHBOURS, 4 * len(pool))), draws(pool, min(_QUERIES, steps * _BATCH))
    queries += 0.6 * torch.rand_like(queries[:, :1]).square() * torch.randn_like(queries)
    nearest = torch.cat([torch.cdist(part, known).amin(1) for part in queries.split(256)]) / g1.NUM_JOINTS**0.5

    def loss(layers: heads.Layers) -> Tensor:
        rows = torch.randint(len(queries), (_BATCH,), device=queries.device)
        return (heads.mlp(layers, network.normalise(queries[rows])) - nearest[rows]).abs().mean()

    return loss


def fit_head(
    name: str, corpus: Corpus, network: Denoiser, settings: PriorSettings, progress: bool
) -> dict[str, Tensor]:
    """The weights, named as in the prior's file. `network` gives the normalisation."""
    torch.manual_seed(settings.seed)
    device, steps = network.mean.device, min(settings.steps, MAX_STEPS)
    draws = Draws(settings.mirror, str(device))
    draws.random.manual_seed(settings.seed)
    loss = (
        _direction_loss(corpus, network, draws)
        if name == "direction"
        else _distance_loss(corpus, network, draws, steps)
    )
    linears = [nn.Linear(*sizes, device=device) for sizes in itertools.pairwise(HEADS[name])]
    head = nn.ModuleList(linears)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    for step in tqdm(range(steps), f"Training the {name} network", leave=False, disable=not progress, mininterval=1):
        optimiser.param_groups[0]["lr"] = learning_rate(2e-3, step, steps)
        optimiser.zero_grad()
        with rounded_products():
            loss([(linear.weight.T, linear.bias) for linear in linears]).backward()
        optimiser.step()
    return head.state_dict(prefix=f"{name}.")
