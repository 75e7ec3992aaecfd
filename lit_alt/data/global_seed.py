"""Seeds the global generators that a user's data set draws from: torch's, NumPy's and `random`."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from lightning.pytorch.utilities.seed import isolate_rng


def seed_all(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    random.seed(seed)


@contextmanager
def seeded_globally(seed: int | None) -> Iterator[None]:
    """Seed the generators, and put them back afterwards. None leaves them alone."""
    if seed is None:
        yield
        return
    with isolate_rng(include_cuda=False):
        seed_all(seed)
        yield
