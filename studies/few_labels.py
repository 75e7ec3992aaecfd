"""Draws the test errors of the few-label sweeps, with a panel for each and a dot for each seed."""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import lit_alt
from lit_alt.reporting.figures.style import figure_of
from lit_alt.utils.statistics import difference

NAMES = {
    "Standard": "Supervised",
    "DualCutout": "Dual-cutout",
    "PiModel": "Π-model",
    "VAT": "VAT",
    "MeanTeacher": "Mean Teacher",
    "FixMatch": "FixMatch",
}
TITLES = {
    "few_labels_digits": "Digits, 50 labels",
    "few_labels_fashion": "Fashion-MNIST, 250 labels",
}


def errors_in(folder: Path) -> dict[str, dict[int, float]]:
    """Each method's test error in per cent, for the seeds that all methods have finished."""
    errors: dict[str, dict[int, float]] = defaultdict(dict)
    for run in lit_alt.load_runs(folder):
        if run.result:
            method = run.config["model"]["regularizer"]["class_path"].rpartition(".")[2]
            errors[method][run.config["seed_everything"]] = 100 * run.result["test/error"]
    seeds = set.intersection(*(set(errors[method]) for method in NAMES))
    if not seeds:
        raise SystemExit(f"No seed in {folder} has a finished run of every method.")
    return {name: {seed: errors[method][seed] for seed in seeds} for method, name in NAMES.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", type=Path, help="such as runs/few_labels_digits")
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    options = parser.parse_args()

    titles = [TITLES.get(folder.name, folder.name) for folder in options.sweeps]
    figure, panels = figure_of(*titles, panel=(4.2, 2.5))
    print("| Data | Method | Seeds | Error, % | Minus supervised (95% interval) | Error removed |")
    print("|---" * 6 + "|")
    for folder, title, axes in zip(options.sweeps, titles, panels, strict=True):
        errors, labels = errors_in(folder), []
        baseline = errors["Supervised"]
        for row, (name, own) in enumerate(errors.items()):
            mean, (change, interval, _) = fmean(own.values()), difference(own, baseline)
            limits = f" ({interval[0]:+.1f} to {interval[1]:+.1f})" if interval else ""
            versus = f"{change:+.1f}{limits} | {-change / fmean(baseline.values()):.0%}"
            print(f"| {title} | {name} | {len(own)} | {mean:.1f} | {versus if row else '|'} |")
            axes.barh(row, mean, height=0.65, color="#9ecae1" if row else "#cccccc")
            axes.plot(own.values(), [row] * len(own), "o", color="#222222", markersize=2.5)
            labels.append(f"{name}  {mean:.1f}%")
        axes.set_yticks(range(len(labels)), labels)
        axes.invert_yaxis()
        axes.set_xlabel(f"Test error, %: {len(baseline)} seeds and their mean")
    options.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.out / "few_labels.png", dpi=200)


if __name__ == "__main__":
    main()
