"""The function behind `Step.augment`: a policy, the data set's crop and flip, then any mixing."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lit_alt.augmentation.flips import AlternatingFlips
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
        flips: Decides the flips, if they alternate. Otherwise `crop_and_flip` draws them.
    """

    crop_and_flip: Callable[..., Tensor]
    generator: torch.Generator
    shard: Shard = Shard()
    policy: Policy | None = None
    mix: Callable[[Tensor, Tensor], Tensor] | None = None
    flips: AlternatingFlips | None = None

    def __call__(self, images: Tensor, same_flip: bool = False) -> Tensor:
        """Make a view. With `same_flip`, it repeats the flips of the view before."""
        distorted = self._distort(images, self.policy) if self.policy else images
        return self._view(images, distorted, same_flip)

    def weak(self, images: Tensor) -> Tensor:
        return self._view(images, images)

    def strong(self, images: Tensor, policy: Policy | None = None) -> Tensor:
        return self._view(images, self._distort(images, policy or self.policy))

    def _view(self, images: Tensor, distorted: Tensor, same_flip: bool = False) -> Tensor:
        if same_flip:
            self._require(
                "same_flip", "two views cannot share one", "model.regularizer.shared_flip"
            )
            views = self.crop_and_flip(distorted, same_flip=True)
        elif self.flips:
            self._require("flips", "they cannot alternate", "data.flip_order")
            views = self.crop_and_flip(distorted, flips=self.flips.for_next_view(images))
        else:
            views = self.crop_and_flip(distorted)
        return views if self.mix is None else self.mix(images, views)

    def _require(self, option: str, consequence: str, key: str) -> None:
        if option not in inspect.signature(self.crop_and_flip).parameters:
            raise InputError(
                f"This DataModule draws its own flips, so {consequence}. Leave {key} out."
            )

    def _distort(self, images: Tensor, policy: Policy | None) -> Tensor:
        """Apply the policy that was asked for, or else RandAugment where it is possible."""
        if images.dtype == torch.uint8:
            return apply_policy(images, policy or "rand", self.generator, self.shard)
        if policy:
            key = "data.policy" if self.policy else f"The policy {policy!r}"
            raise InputError(
                f"{key} needs uint8 pixels, and step.augment got {images.dtype}. Leave it "
                "out, and put the policy among your DataModule's own transforms."
            )
        warnings.warn("step.strong adds no policy to images that are not uint8.", stacklevel=1)
        return images
