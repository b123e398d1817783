"""This process's place among those that `torchrun` started; alone, it is the only rank."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import joblib
import torch
import torch.distributed as distributed

from pfmhr.errors import InputError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    device: str

    @property
    def leader(self) -> bool:
        return self.rank == 0

    def from_leader(self, action: Callable[[], Result]) -> Result:
        """Run `action` on the first rank, which alone touches the run's files, and share what comes of it."""
        if self.count == 1:
            return action()
        outcome: list[Any] = [None]
        if self.leader:
            try:
                outcome = [action()]
            except (InputError, OSError) as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    count, device = int(os.environ.get("WORLD_SIZE", 1)), "cpu"
    if torch.cuda.is_available():
        torch.cuda.set_device(device := f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
    if count == 1:
        yield Ranks(0, 1, device)
        return
    torch.set_num_threads(max(joblib.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1))
    # The other ranks wait while the first one validates.
    distributed.init_process_group("gloo" if device == "cpu" else "nccl", timeout=timedelta(hours=2))
    try:
        yield Ranks(distributed.get_rank(), count, device)
    finally:
        distributed.destroy_process_group()
