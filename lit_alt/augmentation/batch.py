"""A training batch, as the data gives it and a regularizer takes it."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    """Images in NCHW order, before augmentation: pass them through `Step.augment`.

    Attributes:
        images: The labelled images.
        labels: Their classes. With smoothing or mixing, a row of class probabilities for each.
        unlabelled: With `data.labelled_size`, `data.unlabelled_ratio` times as many from all
            training images.
        reference: With `data.reference_size`, as many again from the images that it sets aside.
        ids: Each labelled image's place in the whole training set, whatever the seed and subsets.
        unlabelled_ids: The same for the unlabelled images.
    """

    images: Tensor
    labels: Tensor
    unlabelled: Tensor | None = None
    reference: Tensor | None = None
    ids: Tensor | None = None
    unlabelled_ids: Tensor | None = None

    def all_images(self) -> Tensor:
        """The labelled images, then any unlabelled ones."""
        return self.images if self.unlabelled is None else torch.cat([self.images, self.unlabelled])

    def labelled_rows(self, outputs: Tensor) -> Tensor:
        """Of outputs for `all_images`, the rows that go with `labels`."""
        return outputs[: len(self.labels)]
