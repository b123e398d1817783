"""bfloat16 inside a CPU's matrix products."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def rounded_products(enabled: bool = True) -> Iterator[None]:
    """For networks only: positions need all their digits. It changes nothing on a processor without bfloat16."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16" if enabled else "ieee"
    try:
        yield
    finally:
        matmul.fp32_precision = before
