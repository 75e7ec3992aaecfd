"""A Split over a user's map-style data set, whose transforms run at every read.

The data set's random transforms cannot be turned off. So "the image before augmentation" is one
fixed draw of them, and to augment an image is to read it again with another seed.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.data.foreign.items import Items, tensor_key
from lit_alt.data.splits import Split
from lit_alt.errors import InputError
from lit_alt.sharding import Shard

MOST_IMAGES_REMEMBERED = 100_000


@dataclass(frozen=True)
class OwnTransforms(Preprocessing):
    """Leaves augmentation to the data set, and normalisation too if mean is 0 and std is 1."""

    is_random: bool = False
    # Regularizers hand `augment` pixels, not row numbers. This leads back from them to the item.
    origins: OrderedDict[int, tuple[Items, int]] = field(
        default_factory=OrderedDict, repr=False, compare=False
    )

    def remember(self, image: Tensor, items: Items, row: int) -> None:
        key = tensor_key(image)
        self.origins[key] = items, row
        self.origins.move_to_end(key)
        if len(self.origins) > MOST_IMAGES_REMEMBERED:
            self.origins.popitem(last=False)

    def augmenter(
        self, generator: torch.Generator, shard: Shard, dtype: torch.dtype
    ) -> Callable[[Tensor], Tensor]:
        def sample(count: int) -> Tensor:
            return torch.randint(2**62, (count,), generator=generator, device=generator.device)

        shift_and_normalize = super().augmenter(generator, shard, dtype)

        def finish(images: Tensor) -> Tensor:
            return shift_and_normalize(images) if self.padding else self.normalize(images, dtype)

        def augment(images: Tensor) -> Tensor:
            seeds = shard.draw(sample, len(images)).tolist()
            origins = [self.origins.get(tensor_key(image)) for image in images.cpu()]
            known = [origin for origin in origins if origin]
            if len(known) < len(images) and self.is_random:
                raise InputError(
                    "step.augment got images that were changed, so the DataModule's transforms "
                    "cannot be drawn again. Augment first and change the result, and use mixed or "
                    "full precision."
                )
            if len(known) < len(images) or not known:
                return finish(images)
            with isolate_rng(include_cuda=False):
                fresh = [
                    items.draw(row, seed) for (items, row), seed in zip(known, seeds, strict=True)
                ]
            return finish(_as_batch(fresh).to(images.device))

        return augment


@dataclass(frozen=True)
class LazySplit(Split):
    """A split that reads its images on demand, as float32. `images` holds only their numbers."""

    items: Items
    transforms: OwnTransforms

    def _images_on(self, device: torch.device) -> Tensor:
        return self.images

    @cached_property
    def pixel_keys(self) -> list[int]:
        return [self.items.pixel_keys[number] for number in self.images.tolist()]

    @property
    def blank(self) -> Tensor:
        return torch.tensor(self.items.blank)[self.images]

    def checksum(self) -> str:
        pixels = torch.tensor(self.pixel_keys, dtype=torch.long)
        return Split(pixels if self.items.is_repeatable else self.images, self.labels).checksum()

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        numbers = self.images[rows.cpu()].tolist()
        with isolate_rng(include_cuda=False):
            images = [self.items.draw(number) for number in numbers]
        for image, number in zip(images, numbers, strict=True):
            self.transforms.remember(image, self.items, number)
        batch = _as_batch(images) if images else torch.empty(0, *self.items.shape)
        return batch.to(self.labels.device), self.labels[rows]


def _as_batch(images: list[Tensor]) -> Tensor:
    """Stack images in the channels-last layout, which the backbone's weights have."""
    return torch.stack([image.permute(1, 2, 0) for image in images]).permute(0, 3, 1, 2)
