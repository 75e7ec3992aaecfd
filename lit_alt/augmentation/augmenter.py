"""The function behind `Step.augment`: a policy, the data set's crop and flip, then any mixing."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lit_alt.augmentation.policies import Policy, apply_policy
from lit_alt.errors import InputError
from lit_alt.sharding import Shard


@dataclass(frozen=True)
class Augmenter:
    """Makes the views of one step.

    Attributes:
        crop_and_flip: The data set's own augmentation, which also normalises.
        generator: The step's generator.
        shard: This rank's part of the global batch.
        policy: The value of `data.policy`.
        mix: Given the images and their views, it mixes the views of the labelled ones.
    """

    crop_and_flip: Callable[..., Tensor]
    generator: torch.Generator
    shard: Shard = Shard()
    policy: Policy | None = None
    mix: Callable[[Tensor, Tensor], Tensor] = lambda images, views: views

    def __call__(self, images: Tensor, **options: bool) -> Tensor:
        if options and not options.keys() <= {*inspect.signature(self.crop_and_flip).parameters}:
            raise InputError(
                "This DataModule draws its own flips, so two views cannot share one. "
                "Leave model.regularizer.shared_flip out."
            )
        distorted = self._distort(images) if self.policy else images
        return self.mix(images, self.crop_and_flip(distorted, **options))

    def weak(self, images: Tensor) -> Tensor:
        return self.mix(images, self.crop_and_flip(images))

    def strong(self, images: Tensor) -> Tensor:
        return self.mix(images, self.crop_and_flip(self._distort(images)))

    def _distort(self, images: Tensor) -> Tensor:
        if images.dtype == torch.uint8:
            return apply_policy(images, self.policy or "rand", self.generator, self.shard)
        if self.policy:
            raise InputError(
                f"data.policy needs uint8 pixels, and step.augment got {images.dtype}. Leave it "
                "out, and put the policy among your DataModule's own transforms."
            )
        warnings.warn("step.strong adds no policy to images that are not uint8.", stacklevel=1)
        return images
