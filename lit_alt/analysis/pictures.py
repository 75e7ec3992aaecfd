"""The four pictures of an analysis."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from matplotlib.figure import Figure

from lit_alt.measures.scores import Scores
from lit_alt.measures.surfaces import Surfaces
from lit_alt.reporting.figures.style import FONT_POINTS, add_legend, figure_of, list_classes
from lit_alt.theory.discrepancy import distribution_difference
from lit_alt.theory.margins import ramp_loss
from lit_alt.theory.variation import variation_by_order

SHADE = {"color": "0.5", "alpha": 0.18, "linewidth": 0}


def margins(train: Scores, heldout: Scores, gamma: float) -> Figure:
    figure, (whole, near) = figure_of("Margins", "The worst box, for margins in [0, γ]")
    bins = np.histogram_bin_edges(torch.cat([train.margins, heldout.margins]).numpy(), bins=50)
    for label, scores in ("training, S", train), ("held-out, Z", heldout):
        whole.hist(scores.margins.numpy(), bins, density=True, histtype="step", label=label)
        ascending = scores.margins.sort().values.numpy()
        places = np.concatenate([[0], ascending[(ascending > 0) & (ascending < gamma)], [gamma]])
        near.step(places, _shares(ascending, places), where="post", label=label)
    whole.axvspan(0, gamma, label="[0, γ]", **SHADE)
    whole.set(xlabel="margin", ylabel="density")

    clipped = [scores.margins.clamp(0, gamma) for scores in (train, heldout)]
    corners, differences = distribution_difference(*clipped)
    if distance := float(differences.abs().max()):
        corner = float(corners[differences.abs().argmax()])
        heights = [float((sample <= corner).double().mean()) for sample in clipped]
        near.axvspan(0, corner, label=f"the box [0, {corner:.3g}]", **SHADE)
        near.plot([corner] * 2, heights, "k_-", linewidth=2, label=f"D* = {distance:.4f}")
    near.set(xlabel="margin", ylabel="share of images up to it")
    for axes in whole, near:
        add_legend(axes)
    return figure


def signed_curves(train: Scores, heldout: Scores, gamma: float, clip: float, area: str) -> Figure:
    figure, panels = figure_of("Theorem 1(ii): ramp loss", "Theorem 1(ii): clipped cross-entropy")
    ramp = [ramp_loss(scores.margins, gamma) for scores in (train, heldout)]
    clipped = [scores.cross_entropies.clamp(0, clip) for scores in (train, heldout)]
    for axes, losses, top in zip(panels, (ramp, clipped), (1, clip), strict=True):
        values, differences = (part.numpy() for part in distribution_difference(*losses))
        gap, distance = differences[:-1] @ np.diff(values), np.abs(differences).max()
        axes.fill_between(
            values, differences, step="post", alpha=0.4, label=f"area: {area}, {gap:.4f}"
        )
        height = differences[np.abs(differences).argmax()]
        outline = [0, 0, top, top], [0, height, height, 0]
        axes.plot(*outline, "k--", linewidth=1, label=f"rectangle: V · D* = {top * distance:.4f}")
        axes.axhline(0, color="k", linewidth=0.6)
        axes.set(xlabel="loss", ylabel="$F_S - F_Z$")
        add_legend(axes)
    return figure


def cutout_losses(surfaces: Surfaces) -> Figure:
    variations = variation_by_order(surfaces.cutout).sum(dim=1)
    ranked = variations.argsort(stable=True)
    shown = {f"Mean of {len(ranked)} images": surfaces.cutout.mean(dim=0)}
    for name, place in ("Median", 0.5), ("Quartile 3", 0.75), ("Highest", 1):
        image = ranked[round(place * (len(ranked) - 1))]
        shown[f"{name}, V = {variations[image]:.1f}"] = surfaces.cutout[image]
    figure, panels = figure_of(*shown, panel=(1.7, 2))
    for axes, losses in zip(panels, shown.values(), strict=True):
        picture = axes.imshow(losses.numpy(), vmin=0, vmax=1, cmap="magma")
        axes.set(xticks=[], yticks=[])
    figure.supxlabel("Each point is a place for the cutout's centre", fontsize=FONT_POINTS)
    bar = figure.colorbar(picture, ax=panels, shrink=0.75)
    bar.set_label("ramp loss", fontsize=FONT_POINTS)
    bar.ax.tick_params(labelsize=FONT_POINTS)
    return figure


def variation_by_class(
    terms: Mapping[str, float], surfaces: Surfaces, class_names: Sequence[str] | None = None
) -> Figure:
    figure, panels = figure_of("Variation over cutout centres", "Variation over shifts")
    for axes, prefix in zip(panels, ("variation/cutout", "variation/shift"), strict=True):
        values = {y: terms[f"{prefix}/class_{y}"] for y in surfaces.labels.unique().tolist()}
        classes = list_classes(axes, values, class_names)
        axes.barh(range(len(classes)), [values[label] for label in classes])
        total, stderr = terms[f"{prefix}/total"], terms[f"{prefix}/total_stderr"]
        label = f"all classes: {total:.2f} ± {stderr:.2f}"
        axes.axvline(total, color="k", linestyle="--", linewidth=1, label=label)
        axes.set_xlabel(f"variation (standard error {terms[f'{prefix}/class_stderr']:.2f})")
        add_legend(axes)
    return figure


def _shares(ascending: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ascending.searchsorted(places, side="right") / len(ascending)
