"""Each image's ramp loss over a grid of cutout centres, and over a grid of shifts."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lit_alt.augmentation.preprocessing import crop_and_flip
from lit_alt.measures.frozen import FrozenNetwork, logits_of_batches
from lit_alt.measures.images import Images
from lit_alt.measures.scores import Scores
from lit_alt.regularizers.cutout import mask_squares, side_for
from lit_alt.theory.margins import ramp_loss

SIDES_PER_LARGEST_SHIFT = 8


class Grids(NamedTuple):
    """The most nodes on an axis. A grid spans its whole range, so it includes the anchor."""

    cutout: int
    shift: int


class Surfaces(NamedTuple):
    """The losses over both grids, indexed by image, row and column."""

    cutout: Tensor
    shift: Tensor
    labels: Tensor


def loss_surfaces(
    network: FrozenNetwork,
    images: Images,
    rows: Tensor,
    grids: Grids,
    gamma: float,
    cutout_size: int | None,
) -> Surfaces:
    """Measure the surfaces of those `rows` of the images. All ranks must call this."""

    def over_grid(
        inputs: Tensor, labels: Tensor, nodes: Tensor, alter: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        places = nodes.flatten(0, 1).to(inputs.device)
        pairs = torch.arange(len(inputs) * len(places), device=inputs.device)
        altered = (
            alter(inputs[some // len(places)], places[some % len(places)])
            for some in pairs.split(images.batch_size)
        )
        # Scored at the end, so that the host waits for the device only once.
        scores = Scores.of(logits_of_batches(network.logits, altered), labels[pairs // len(places)])
        return ramp_loss(scores.margins, gamma).reshape(len(inputs), *nodes.shape[:2])

    def cut_out(inputs: Tensor, centres: Tensor) -> Tensor:
        return mask_squares(inputs, centres, side_for(inputs, cutout_size, "bounds.cutout_size"))

    def shift(inputs: Tensor, corners: Tensor) -> Tensor:
        (top, left), unflipped = corners.T, corners.new_zeros(len(corners), dtype=torch.bool)
        window = crop_and_flip(inputs - images.black, _reach(inputs), top, left, unflipped)
        return window + images.black

    parts = []
    for inputs, labels in images.batches(network.share(rows)):
        centres, corners = grid_nodes(inputs, grids)
        cutout = over_grid(inputs, labels, centres, cut_out)
        parts.append(Surfaces(cutout, over_grid(inputs, labels, corners, shift), labels.cpu()))
    everyones = [part for theirs in network.gather(parts) for part in theirs]
    return Surfaces(*map(torch.cat, zip(*everyones, strict=True)))


def grid_nodes(inputs: Tensor, grids: Grids) -> tuple[Tensor, Tensor]:
    """Return [row, column] of each cutout centre, and of each shifted window's corner."""

    def grid(lengths: tuple[int, ...], most: int) -> Tensor:
        axes = [torch.linspace(0, n - 1, min(n, most)).round().long() for n in lengths]
        return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)

    return grid(inputs.shape[2:], grids.cutout), grid((2 * _reach(inputs) + 1,) * 2, grids.shift)


def _reach(inputs: Tensor) -> int:
    return max(min(inputs.shape[2:]) // SIDES_PER_LARGEST_SHIFT, 1)
