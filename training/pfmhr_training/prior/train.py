"""Fitting the denoiser to an unordered set of poses."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pfmhr.errors import InputError
from pfmhr.motion.load import find_clips, load_clip
from pfmhr.prior.file import save_prior
from pfmhr.robot import g1
from pfmhr_training.prior.network import Denoiser

DELTA = 1e-3
"""The paper's floor under `1 - t` in the velocity."""
MIN_POSES = 100
_NOISE_LEVELS, _POSES_PER_LEVEL = 32, 16  # poses that share a level share its adaLN terms, which saves time


@dataclass(frozen=True)
class PriorSettings:
    blocks: int = 4
    width: int = 128
    steps: int = 10_000
    learning_rate: float = 3e-3
    mirror: bool = False
    """Also learn each pose's left-right mirror image."""
    seed: int = 0


def flow_loss(network: Denoiser, clean: Tensor) -> Tensor:
    """The velocity's squared error on normalised poses (levels, n, 29), with logit-normal noise levels."""
    t = torch.sigmoid(0.7 + 0.7 * torch.randn(len(clean), 1, 1, device=clean.device))
    z = torch.lerp(torch.randn_like(clean), clean, t)
    return ((network(z, t) - clean) / (1 - t).clamp(min=DELTA)).square().mean()


def fit(poses: Tensor, settings: PriorSettings, progress: bool = False) -> Denoiser:
    torch.manual_seed(settings.seed)
    network = Denoiser(settings.blocks, settings.width).to(poses.device)
    network.fit_statistics(poses)
    corpus = network.normalise(poses)
    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate, weight_decay=0.05, fused=True)
    bar = tqdm(range(settings.steps), "Training the prior", unit="step", disable=not progress, mininterval=1)
    for step in bar:
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min((step + 1) / 100, 1 - step / settings.steps)
        loss = flow_loss(network, corpus[torch.randint(len(corpus), (_NOISE_LEVELS, _POSES_PER_LEVEL))])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        if step % 100 == 0:
            bar.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    return network.cpu().eval()


def train_prior(
    paths: Sequence[str | Path], out: Path, settings: PriorSettings | None = None, progress: bool = False
) -> int:
    """Train on every pose of the given clips and folders, write `out`, and return the number of poses."""
    settings = settings or PriorSettings()
    if out.exists():
        raise InputError(f"{out} exists, and a prior is never overwritten. Give another --out, or remove it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    files = find_clips(paths)
    # Poses are unordered, so any frame rate gives the same corpus.
    clips = [load_clip(file, fps=30).joint_pos.astype(np.float32) for file in files]
    poses = np.concatenate(clips)
    count = len(poses)
    if count < MIN_POSES:
        raise InputError(f"The clips hold {count} poses, and a prior needs at least {MIN_POSES}. Add clips.")
    if settings.mirror:
        poses = np.concatenate([poses, poses[:, g1.MIRROR_JOINT] * g1.MIRROR_SIGN], dtype=np.float32)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = fit(torch.from_numpy(poses).to(device), settings, progress)
    corpus = [
        {"file": file.name, "poses": len(clip), "poses_sha256": hashlib.sha256(clip.tobytes()).hexdigest()}
        for file, clip in zip(files, clips, strict=True)
    ]
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    save_prior(out, weights, {"settings": asdict(settings), "corpus": corpus})
    return count
