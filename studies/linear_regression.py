"""Least squares with structured and with random labels: the true gap against three bounds.

Features are uniform on the square, so the true risk has a closed form and D* is exact.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lit_alt import theory
from lit_alt.reporting.figures.style import add_legend, figure_of

W_STAR = np.array([[0.6, 0.3]])
NOISE = 0.1  # Uniform on ±NOISE.
DELTA = 0.05
LABELS = ("Structured, no noise", "Structured, with noise", "Random")
CURVES = ("true gap, unsigned", "Theorem 2 or 3", "Rademacher")


def uniform_risk(a: np.ndarray) -> float:
    """E‖At‖²/2 for t uniform on the cube."""
    return float(np.square(a.sum(axis=1)).sum() / 4 + np.square(a).sum() / 12) / 2


def rademacher(w: np.ndarray, x: np.ndarray, largest_label: float) -> float:
    """For the ball of ŵ's own norm, which flatters the bound: a class must be fixed beforehand."""
    radius = float(np.linalg.norm(w))
    residual = radius * np.sqrt(x.shape[1]) + largest_label
    loss_range = residual**2 / 2  # The loss is also `residual`-Lipschitz in the prediction.
    complexity = residual * theory.linear_rademacher(x, radius, draws=200).value / loss_range
    return float(loss_range * theory.rademacher_bound(complexity, len(x), DELTA))


def trial(labels: str, m: int, random: np.random.Generator) -> tuple[float, float, float]:
    x = random.random((m, 2))
    width = NOISE if labels == LABELS[1] else 0.0
    noise = random.uniform(-width, width, (m, 1))
    y = random.random((m, 1)) if labels == "Random" else x @ W_STAR.T + noise
    w = np.linalg.lstsq(x, y)[0].T
    training_loss = float(np.square(x @ w.T - y).mean()) / 2
    if labels == "Random":
        risk, bound = uniform_risk(np.c_[w, -1]), theory.unstructured_label_bound(w, x, y)
    else:
        risk = uniform_risk(w - W_STAR) + width**2 / 6
        terms = theory.structured_label_bound(w, W_STAR, x, noise, width**2 / 3)
        bound = terms.product + abs(terms.a1 + terms.a2)  # The theorem itself is one-sided.
    if (gap := abs(risk - training_loss)) > bound + 1e-12:
        raise AssertionError(f"The gap exceeds the bound at m = {m}.")
    return gap, bound, rademacher(w, x, largest_label=1)


def one_shot(random: np.random.Generator) -> tuple[float, float]:
    """The gap and Theorem 2's bound from one example, which determines one weight."""
    x, w_star = random.random((1, 1)), W_STAR[:, :1]
    w = np.linalg.lstsq(x, x @ w_star.T)[0].T
    return uniform_risk(w - w_star), theory.structured_label_bound(w, w_star, x, [[0]], 0).total


def draw(sizes: list[int], medians: np.ndarray) -> Figure:
    figure, panels = figure_of(*LABELS, panel=(3.9, 3.4))
    for axes, curves in zip(panels, medians, strict=True):
        for name, values, style in zip(CURVES, curves.T, (".-", ".--", ".:"), strict=True):
            axes.plot(sizes, values, style, label=name)
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=1e-5, linscale=0.5)
        axes.set(xlabel="m", ylim=(-3e-6, 100))
    panels[0].set_ylabel("median")
    add_legend(panels[0], loc="center right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--doublings", type=int, default=10, help="m runs from 1 to 2 to this power"
    )
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    options = parser.parse_args()

    random, sizes = np.random.default_rng(0), [2**k for k in range(options.doublings + 1)]
    trials = [
        [[trial(labels, m, random) for _ in range(options.trials)] for m in sizes]
        for labels in LABELS
    ]
    medians = np.median(trials, axis=2)
    print(f"| Labels | m | {' | '.join(CURVES)} |\n|---|---|---|---|---|")
    for labels, rows in zip(LABELS, medians, strict=True):
        for index in sorted({0, min(1, len(sizes) - 1), len(sizes) - 1}):
            cells = " | ".join(f"{value:.2g}" for value in rows[index].round(15))
            print(f"| {labels} | {sizes[index]:,} | {cells} |")
    print(
        "One shot, one feature: gap {:.2g}, Theorem 2 {:.2g}".format(
            *np.round(one_shot(random), 15)
        )
    )
    options.out.mkdir(parents=True, exist_ok=True)
    draw(sizes, medians).savefig(options.out / "linear_regression.png", dpi=110)


if __name__ == "__main__":
    main()
