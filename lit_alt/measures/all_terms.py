"""Measures every bound term of a frozen network, at the budget of an epoch or of `analyze`."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from lit_alt.keys import without_values_of_logits
from lit_alt.measures import terms
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import Images
from lit_alt.measures.passes import Pass
from lit_alt.measures.scores import Scores
from lit_alt.measures.surfaces import Grids, Surfaces, loss_surfaces
from lit_alt.measures.wide_resnet_norms import ConvNorm, Weights, as_chain
from lit_alt.theory.spectral import Layer

MOST_CHANNELS = 4

Note = Callable[[str], None]  # Told, in one line, of each term that cannot be measured.


class Sides(NamedTuple):
    """The two sides of the gap.

    Attributes:
        train: A pass over the `train_size` training images, or over a sample of them.
        label_noise: The probability with which each training label was replaced.
        heldout_logits: Those behind `heldout`. They are needed only under label noise.
    """

    train: Pass
    train_size: int
    heldout: Scores
    heldout_images: Images
    label_noise: float = 0.0
    heldout_logits: Tensor | None = None


def variation_rows(
    images: Images, settings: terms.TermSettings, default: int, note: Note
) -> Tensor:
    """Choose the held-out images whose variation is measured. There may be none."""
    count = default if settings.variation_images is None else settings.variation_images
    if count:
        shape = images.example.shape
        if len(shape) != 4 or shape[3] <= MOST_CHANNELS < shape[1] or len(images) < 2:
            note(terms.NO_GRID)
            count = 0
    return images.balanced_rows(count)


def measure_terms(
    network: FrozenNetwork,
    sides: Sides,
    settings: terms.TermSettings,
    rows: Tensor,
    grids: Grids,
    spectral: tuple[Weights | None, ConvNorm] | None,
    note: Note,
) -> tuple[terms.Terms, Surfaces | None, dict[str, Layer]]:
    """Return the terms, the loss surfaces of the held-out `rows`, and each layer's norms.

    `spectral` holds the initial weights and the way to find a convolution's norm; None skips those
    terms. Call this within `network.measuring()`, and on all ranks.
    """
    train, size, heldout, images, noise, logits = sides
    values = terms.decomposition_terms(train.scores, heldout, train.classes, settings)
    if noise and logits is not None:
        values |= terms.noise_terms(train.scores, logits, heldout.labels, noise, settings)
    if images.were_trained_on:
        note(terms.ALL_COPIES)
        values = terms.with_trivial_bounds(values)
    if not train.gives_logits:
        note(terms.NO_LOGITS)
        return without_values_of_logits(values), None, {}
    if train.head is None:
        note(terms.NO_HEAD)
    else:
        values |= terms.head_terms(train.head, len(train.scores.labels), size, settings)

    surfaces = None
    if len(rows):
        surfaces = loss_surfaces(network, images, rows, grids, settings.gamma, settings.cutout_size)
        values |= terms.variation_terms(surfaces)
        values |= terms.equation_4_terms(
            values, train.scores, heldout, size, train.classes, settings
        )

    found = as_chain(network, images.example, *spectral) if spectral else None
    if found is None:
        if spectral:
            note(terms.NO_CHAIN)
        return values, surfaces, {}
    chain, layers = found
    norms = terms.spectral_terms(chain, train.largest_input_norm, size, settings)
    if not norms:
        note(terms.NO_DISTANCE)
    return values | norms, surfaces, layers
