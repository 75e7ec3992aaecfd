"""Flips that alternate from epoch to epoch (Jordan, 2024, arXiv 2404.00498)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lit_alt.augmentation.batch import Batch
from lit_alt.utils.seeding import derive_seed

LOW_31_BITS = 2**31 - 1  # The product of two such numbers fits in an int64.
MULTIPLIER = 0x45D9F3B


@dataclass
class AlternatingFlips:
    """Decides the flips of one step: random in the first epoch, and the opposite in each next one.

    Each view that the step asks for has a sequence of its own, so independent views stay so.
    """

    seed: int
    epoch: int
    batch: Batch
    views_made: int = 0

    def for_next_view(self, images: Tensor) -> Tensor:
        """Return a mask of the images to mirror."""
        salt = derive_seed(self.seed, "flips", self.views_made) & LOW_31_BITS
        self.views_made += 1
        return (_scrambled(self._numbers_of(images) ^ salt) + self.epoch) % 2 == 1

    def _numbers_of(self, images: Tensor) -> Tensor:
        """Give each image a number that is the same in every epoch and on every rank."""
        if images is self.batch.images and self.batch.ids is not None:
            return self.batch.ids
        # The method has joined or chosen images, so only their pixels tell which they are.
        pixels = images.flatten(1).long()
        places = torch.arange(1, pixels.shape[1] + 1, device=pixels.device)
        return (pixels * places).sum(dim=1) & LOW_31_BITS


def _scrambled(numbers: Tensor) -> Tensor:
    """Hash 31-bit numbers on their device."""
    for _ in range(3):
        numbers = (numbers * MULTIPLIER) & LOW_31_BITS
        numbers = numbers ^ (numbers >> 16)
    return numbers
