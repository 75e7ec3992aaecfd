"""Exact D* of i.i.d. and of low-discrepancy sets, against Proposition 2's rate."""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import qmc

from lit_alt import theory
from lit_alt.reporting.figures.style import add_legend, figure_of

DELTA = 0.05


def exact(points: np.ndarray) -> float:
    found = theory.star_discrepancy(points, budget=1e11)
    if found.lower != found.upper:
        raise SystemExit(f"D* of {len(points):,} points is beyond the budget. Lower --doublings.")
    return found.upper


def curves(sizes: list[int], d: int, trials: int) -> dict[str, list[float]]:
    random = np.random.default_rng(0)
    return {
        "Proposition 2": [theory.discrepancy_bound(n, d, DELTA) for n in sizes],
        "i.i.d.": [fmean(exact(random.random((n, d))) for _ in range(trials)) for n in sizes],
        "Halton": [exact(qmc.Halton(d, scramble=False).random(n)) for n in sizes],
        "Sobol": [exact(qmc.Sobol(d, scramble=False).random(n)) for n in sizes],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--doublings", type=int, default=14, help="n ends at 2 to this power")
    parser.add_argument("--trials", type=int, default=10, help="i.i.d. samples to average over")
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    options = parser.parse_args()

    figure, panels = figure_of("d = 1", "d = 2", "d = 3", panel=(3.9, 3.4))
    print("| d | Points | n | D* | Slope |\n|---|---|---|---|---|")
    for d, axes in enumerate(panels, start=1):
        sizes = [2**k for k in range(4, min(options.doublings, 10 if d == 3 else 99) + 1)]
        for name, values in curves(sizes, d, options.trials).items():
            slope = np.polyfit(np.log(sizes), np.log(values), deg=1)[0]
            print(f"| {d} | {name} | {sizes[-1]:,} | {values[-1]:.2g} | {slope:.2f} |")
            axes.loglog(sizes, values, "k--" if name == "Proposition 2" else ".-", label=name)
        axes.set_xlabel("n")
    panels[0].set_ylabel("D*")
    add_legend(panels[0])
    options.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.out / "discrepancy_rates.png", dpi=110)


if __name__ == "__main__":
    main()
