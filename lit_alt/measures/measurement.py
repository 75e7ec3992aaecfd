"""Every term that is measured each epoch. `analyze` takes the same steps, with larger budgets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from lit_alt.measures import terms
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import Images
from lit_alt.measures.passes import Pass
from lit_alt.measures.scores import Scores
from lit_alt.measures.surfaces import Grids, Surfaces, loss_surfaces
from lit_alt.measures.wide_resnet_norms import ConvNorm, Weights, as_chain
from lit_alt.theory.spectral import Layer

MOST_CHANNELS = 4


@dataclass
class Measurement:
    """Call its methods within `network.measuring()`, and on all ranks.

    Attributes:
        train: The pass over S, which is a sample of `train_size` images or all of them.
        heldout: The scores of Z.
        note: Told of each term that the network does not allow, in one line.
    """

    network: FrozenNetwork
    train: Pass
    train_size: int
    heldout: Scores
    heldout_images: Images
    settings: terms.Settings
    note: Callable[[str], None]
    values: terms.Terms = field(default_factory=dict)

    @cached_property
    def example(self) -> Tensor:
        ((image, _),) = self.heldout_images.batches(torch.zeros(1, dtype=torch.long))
        return image

    def add_decompositions(self) -> None:
        train = self.train
        self.values |= terms.decomposition_terms(
            train.scores, self.heldout, train.classes, self.settings
        )

    def add_head(self) -> None:
        if self.train.head is None:
            self.note(terms.NO_HEAD)
            return
        sampled = len(self.train.scores.labels)
        self.values |= terms.head_terms(self.train.head, sampled, self.train_size, self.settings)

    def variation_rows(self, default_count: int) -> Tensor:
        count = self.settings.variation_images
        shape = self.example.shape if count != 0 else ()
        channels_last = len(shape) == 4 and shape[3] <= MOST_CHANNELS < shape[1]
        if count != 0 and (len(shape) != 4 or channels_last or len(self.heldout_images) < 2):
            self.note(terms.NO_GRID)
            count = 0
        return self.heldout_images.balanced_rows(default_count if count is None else count)

    def add_variation(self, rows: Tensor, grids: Grids) -> Surfaces | None:
        if not len(rows):
            return None
        settings, train = self.settings, self.train
        surfaces = loss_surfaces(
            self.network, self.heldout_images, rows, grids, settings.gamma, settings.cutout_size
        )
        self.values |= terms.variation_terms(surfaces)
        self.values |= terms.equation_4_terms(
            self.values, train.scores, self.heldout, self.train_size, train.classes, settings
        )
        return surfaces

    def add_spectral(self, initial: Weights | None, conv_norm: ConvNorm) -> dict[str, Layer]:
        found = as_chain(self.network, self.example, initial, conv_norm)
        if found is None:
            self.note(terms.NO_CHAIN)
            return {}
        chain, layers = found
        input_norm = self.train.largest_input_norm
        spectral = terms.spectral_terms(chain, input_norm, self.train_size, self.settings)
        if not spectral:
            self.note(terms.NO_DISTANCE)
        self.values |= spectral
        return layers
