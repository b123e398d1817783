"""What a prior's training can be told."""

from dataclasses import dataclass

from pfmhr.errors import InputError
from pfmhr.prior.file import PREDICTIONS, T_EVAL

NOISE_LEVELS = 32
"""Per batch. Poses that share a level share its adaLN terms, which saves time."""


@dataclass(frozen=True)
class PriorSettings:
    blocks: int = 4
    width: int = 128
    prediction: str = "residual"
    steps: int = 10_000
    batch: int = 512
    """Poses per step and rank."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    averaging: float = 0.999
    """The decay of the running average of the weights, which is what is stored."""
    t_eval: float = T_EVAL
    validation: float = 0.05
    """The share of clips that is held out."""
    mirror: bool = False
    """Also learn each pose's left-right mirror image."""
    smoothing: float = 0.0
    """Blur each pose by this many of the corpus's own standard deviations, along its own axes."""
    remix: float = 0.0
    """The share of poses that get each arm from another pose."""
    direction: bool = False
    distance: bool = False
    """Also train the network of that name."""
    seed: int = 0

    def __post_init__(self) -> None:
        for wrong, message in (
            (not (1 <= self.blocks <= 32 and 1 <= self.width <= 4096), "give up to 32 --blocks and a --width to 4096"),
            (self.blocks * self.width**2 > 1e8, "that network is too large to store; give fewer or narrower blocks"),
            (self.prediction not in PREDICTIONS, f"--prediction is one of {', '.join(PREDICTIONS)}"),
            (self.batch % NOISE_LEVELS or self.batch > 2**17, f"--batch is a multiple of {NOISE_LEVELS}, to {2**17}"),
            (not 0 < self.learning_rate <= 0.1, "--learning-rate is above 0 and at most 0.1"),
            (not 0 < self.t_eval < 1, "--t-eval is between 0 and 1"),
            (not (0 <= self.smoothing <= 1 and 0 <= self.remix <= 1), "--smoothing and --remix are from 0 to 1"),
            (not 0 <= self.validation <= 0.5, "--validation is a share from 0 to 0.5"),
        ):
            if wrong:
                raise InputError(f"{message}.")


PRESETS = {
    "small": PriorSettings(),
    "paper": PriorSettings(blocks=10, width=1024, prediction="clean", steps=100_000, batch=4096, learning_rate=5e-4),
}
