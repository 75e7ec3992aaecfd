"""Random streams keyed on the run's seed and a purpose, so that none depends on another's use."""

import hashlib
from contextlib import AbstractContextManager

import torch


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 63-bit seed for one purpose, such as `("order", epoch)`."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 1


def seeded_generator(
    seed: int, *purpose: str | int, device: torch.device | str = "cpu"
) -> torch.Generator:
    return torch.Generator(device).manual_seed(derive_seed(seed, *purpose))


def rewound_dropout(device: torch.device) -> AbstractContextManager[None]:
    """Rewind the global random state on exit, so that the next pass has the same dropout masks."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)
