import numpy as np
import torch

from pfmhr_training.prior.train import PriorSettings, fit


def test_the_prior_learns_local_directions_that_no_gaussian_has():
    """Poses lie on two strokes at right angles. Each stroke's own direction must pass, and the other's must not."""
    rng = np.random.default_rng(0)
    along = np.zeros((2, 29))
    along[0, :14], along[1, 14:28] = 1, 1
    centres = np.outer([1, -1], np.r_[np.tile([1, -1], 14), 1.0])
    stroke = rng.integers(2, size=4000)
    poses = torch.tensor(centres[stroke] + rng.uniform(-1, 1, (4000, 1)) * along[stroke], dtype=torch.float32)
    network = fit(poses, PriorSettings(blocks=2, width=48, steps=400))

    z = 0.75 * network.normalise(torch.tensor(centres, dtype=torch.float32))
    directions = torch.nn.functional.normalize(torch.tensor(along, dtype=torch.float32) / network.std)
    own, other = (
        torch.func.jvp(lambda x: network(x, torch.tensor([0.75])), (z,), (d,))[1].square().sum(1)
        for d in (directions, directions.flip(0))
    )
    assert (own > 1.0).all() and (other < 0.2).all()
