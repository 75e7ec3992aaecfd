"""The measurements of `analyze`."""

import math
from functools import partial
from itertools import chain
from typing import Any

import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad
from tqdm import tqdm

from lit_alt import theory
from lit_alt.analysis.analysis_result import Analysis
from lit_alt.errors import InputError
from lit_alt.measures import wide_resnet_norms as norms
from lit_alt.measures.all_terms import Sides, measure_terms, variation_rows
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import Images
from lit_alt.measures.loaders import DatasetImages, images_of
from lit_alt.measures.passes import Head, Pass, run_pass
from lit_alt.measures.surfaces import Grids, grid_nodes
from lit_alt.measures.terms import (
    Terms,
    TermSettings,
    head_radius,
    on_unit_cube,
    with_trivial_bounds,
)
from lit_alt.theory.decompositions import by_class_bounds, shuffled_discrepancy
from lit_alt.theory.margins import ramp_loss

GRIDS = Grids(cutout=32, shift=9)  # Every centre and shift of a 32 × 32 image.
MOST_VARIATION_IMAGES = 200
TRAINING_IMAGES_PER_VARIATION_IMAGE = 250
DISCREPANCY_STEPS_PER_IMAGE = 3e5
SIGN_DRAWS = 400


def analyze(
    network: nn.Module,
    train_loader: Any,
    heldout_loader: Any,
    *,
    gamma: float = 1.0,
    delta: float = 0.05,
    clip: float | None = None,
    variation_images: int | None = None,
    cutout_size: int | None = None,
    initial: nn.Module | None = None,
    progress: bool = True,
) -> Analysis:
    """Measures any classifier where it is, and leaves its weights and modes as they are.

    `gamma`, `delta`, `clip` and `cutout_size` are those of `GeneralizationBounds`.

    Args:
        network: Maps a batch of images to logits.
        train_loader: Yields the training images, without augmentation, and their labels.
        heldout_loader: Likewise for images that had no part in training.
        variation_images: The held-out images on which V[f_y] is measured. None scales with the
            data, up to 200, and 0 skips it.
        initial: A WideResNet as it was before training. Without it, norms are distances from 0.
        progress: Whether to show a progress bar.
    """
    settings = TermSettings(gamma, delta, clip, cutout_size, variation_images)
    device = next(chain(network.parameters(), network.buffers()), torch.empty(0)).device
    frozen, to_device = FrozenNetwork(network, device), partial(move_data_to_device, device=device)
    notes = []
    with frozen.measuring():
        train = images_of("train_loader", train_loader, to_device)
        heldout = images_of("heldout_loader", heldout_loader, to_device)
        for name, images in ("train_loader", train), ("heldout_loader", heldout):
            if isinstance(images, DatasetImages) and images.is_augmented():
                notes.append(f"{name} augments its images, so its losses are those of one draw.")
    return analyze_images(
        frozen, train, heldout, settings, _initial_weights(network, initial), notes, progress
    )


def analyze_images(
    network: FrozenNetwork,
    train_images: Images,
    heldout_images: Images,
    settings: TermSettings,
    initial: norms.Weights | None,
    notes: list[str],
    progress: bool,
    label_noise: float = 0.0,
) -> Analysis:
    m, n = len(train_images), len(heldout_images)
    with network.measuring(), tqdm(leave=False, disable=not progress, mininterval=1) as bar:

        def stage(name: str, total: int, unit: str = "image") -> None:
            bar.unit = unit
            bar.set_description(name, refresh=False)
            bar.reset(total)

        stage("1/3 Losses", m + n)
        network.on_pass = bar.update
        train = run_pass(network, train_images, torch.arange(m), keep=True)
        heldout = run_pass(network, heldout_images, torch.arange(n), keep=True)
        if not (train.scores.are_finite and heldout.scores.are_finite):
            raise InputError("The network's logits are not finite. Analyze an earlier checkpoint.")
        if not train.gives_logits:
            raise InputError(
                "The network ends in a softmax, and an analysis needs logits. Remove the softmax."
            )

        scaled = max(2 * train.classes, m // TRAINING_IMAGES_PER_VARIATION_IMAGE)
        count = min(scaled, MOST_VARIATION_IMAGES)
        rows = variation_rows(heldout_images, settings, count, notes.append)
        grids = grid_nodes(heldout_images.example, GRIDS) if len(rows) else ()
        stage("2/3 Cutouts, shifts and norms", len(rows) * sum(g[..., 0].numel() for g in grids))
        sides = Sides(train, m, heldout.scores, heldout_images, label_noise, heldout.logits)
        values, surfaces, layers = measure_terms(
            network, sides, settings, rows, GRIDS, (initial, _exact_norm), notes.append
        )
        network.on_pass = None

        stage("3/3 The last layer", 1, "search")
        values |= _ramp_terms(train, heldout, settings)
        if heldout_images.were_trained_on:
            values = with_trivial_bounds(values)
        if train.head and train.features is not None and heldout.features is not None:
            features = train.features, heldout.features
            labels = train.scores.labels, heldout.scores.labels
            values |= _head_terms(train.head, features, labels, values)
    if label_noise:
        notes.append(
            "Each gap is to the held-out loss that is expected under the training labels' noise. "
            "The true losses, D* and the figures are for the true held-out labels."
        )
    if layers and initial is None:
        notes.append("The initial weights are unknown, so the (2,1)-norms are distances from 0.")
    return Analysis(values, settings, train.scores, heldout.scores, surfaces, layers, notes)


def _exact_norm(name: str, conv: Any, shape: torch.Size) -> float:
    return theory.conv_operator_norm(conv.weight, shape[2:], conv.stride, conv.padding)


def _initial_weights(network: nn.Module, initial: nn.Module | None) -> norms.Weights | None:
    trained = norms.wide_resnet_in(network)
    if initial is None or trained is None:
        return None
    untrained = norms.wide_resnet_in(initial)
    weights = norms.linear_parts(untrained) if untrained else {}
    shapes = [
        {name: w.shape for name, w in each.items()}
        for each in (weights, norms.linear_parts(trained))
    ]
    if shapes[0] != shapes[1]:
        raise InputError("initial has other layers than network. Give a copy from before training.")
    return weights


def _ramp_terms(train: Pass, heldout: Pass, settings: TermSettings) -> Terms:
    seen, unseen = (ramp_loss(part.scores.margins, settings.gamma) for part in (train, heldout))
    product, certified = by_class_bounds(
        seen, train.scores.labels, unseen, heldout.scores.labels, train.classes, settings.delta
    )
    shuffled = shuffled_discrepancy(seen, unseen)
    return {
        "bound/ramp/shuffled_discrepancy": shuffled.value,
        "bound/ramp/shuffled_discrepancy_stderr": shuffled.stderr,
        "bound/ramp/class_product": product,
        "bound/ramp/class_certified": certified,
    }


def _head_terms(
    head: Head, features: tuple[Tensor, Tensor], labels: tuple[Tensor, Tensor], known: Terms
) -> Terms:
    """Theorem 3 on the last hidden layer (Remark 7), and the sampled linear complexity."""
    span = (head.high - head.low).clamp_min(math.ulp(0))
    points = [
        torch.cat([((phi - head.low) / span).clamp(0, 1), one_hot(y, len(head.weight))], dim=1)
        for phi, y in zip(features, labels, strict=True)
    ]
    weight, bias = on_unit_cube(head)
    residual = torch.cat([weight, -torch.eye(len(weight))], dim=1)
    train, heldout = ((t @ residual.T + bias).square().sum(dim=1) / 2 for t in points)
    budget = DISCREPANCY_STEPS_PER_IMAGE * sum(map(len, points))
    discrepancy = theory.star_discrepancy(points[0], points[1], budget=budget)
    with_constant = pad(features[0], (0, 1), value=1)
    complexity = theory.linear_rademacher(with_constant, head_radius(head), draws=SIGN_DRAWS)
    return {
        "head/train": float(train.mean()),
        "head/heldout": float(heldout.mean()),
        "head/discrepancy_lower": discrepancy.lower,
        "head/discrepancy_upper": discrepancy.upper,
        "head/largest_loss": float(max(train.max(), heldout.max())),
        "head/product": known["head/variation"] * discrepancy.upper,
        "rademacher/head_sampled": complexity.value,
        "rademacher/head_sampled_stderr": complexity.stderr,
    }
