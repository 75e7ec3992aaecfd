"""Which terms tell a network that learned from one that memorised?

Trains a WRN-10-1 on CIFAR-10 with true and with random labels, and analyzes each. As in Zhang et
al. (2017) there is no augmentation, so that both fit their training set. Repeat it to resume.
"""

import argparse
import copy
import dataclasses
import json
import statistics
from functools import partial
from pathlib import Path

import torch
from lightning.pytorch import Trainer, seed_everything
from matplotlib.figure import Figure

from lit_alt.analysis import analyze
from lit_alt.data import CIFAR10
from lit_alt.data.splits import Split
from lit_alt.models import WideResNet
from lit_alt.module import Classifier
from lit_alt.regularizers import Standard
from lit_alt.reporting.figures.style import figure_of

NOISE = {"true": 0.0, "random": 1.0}
TERMS = (
    "bound/zero_one/train",
    "bound/zero_one/heldout",
    "bound/ramp/product",
    "variation/cutout/total",
    "variation/shift/total",
    "eq4/proxy",
    "head/variation",
    "head/entanglement",
    "rademacher/head",
    "rademacher/log10_spectral_gap",
)
Runs = dict[str, list[dict[str, float]]]


class PlainCIFAR10(CIFAR10):
    preprocessing = dataclasses.replace(CIFAR10.preprocessing, padding=0, flip=False)


def train_and_analyze(options: argparse.Namespace, noise: float, seed: int, folder: Path) -> None:
    seed_everything(seed, verbose=False)
    test_size = min(4 * options.images, CIFAR10.official_sizes[1])
    data = PlainCIFAR10(options.root, 64, options.images, test_size, label_noise=noise)
    network = WideResNet(depth=10, width=1, num_classes=10)
    initial = copy.deepcopy(network)
    sgd = partial(torch.optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=5e-4)
    trainer = Trainer(
        max_epochs=options.epochs,
        devices=1,
        check_val_every_n_epoch=options.epochs,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(network, Standard(), sgd, lr_milestones=(0.75,)), datamodule=data)

    def loader(split: Split) -> torch.utils.data.TensorDataset:
        images, labels = split.batch(torch.arange(len(split)))
        images = data.applied_preprocessing.normalize(images, torch.float32)
        return torch.utils.data.TensorDataset(images, labels)

    network.to(trainer.strategy.root_device)
    train, test = loader(data.splits.train), loader(data.splits.test)
    probes = options.images // 10
    analyze(network, train, test, initial=initial, variation_images=probes).save(folder)


def draw(runs: Runs) -> Figure:
    titles = (term.removeprefix("bound/").replace("/", "\n", 1) for term in TERMS[2:])
    figure, panels = figure_of(*titles, panel=(1.9, 3))
    for axes, term in zip(panels, TERMS[2:], strict=True):
        for labels, seeds in runs.items():
            axes.plot([labels] * len(seeds), [run[term] for run in seeds], "o", alpha=0.7)
        axes.set_title(axes.get_title("left"), loc="left", fontsize="small", fontweight="bold")
        axes.set_xlim(-0.5, 1.5)
        axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="data", help="where CIFAR-10 is, or is downloaded to")
    parser.add_argument("--images", type=int, default=500, help="training images")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    options = parser.parse_args()

    runs: Runs = {labels: [] for labels in NOISE}
    for seed in range(options.seeds):
        for labels, noise in reversed(NOISE.items()):
            name = f"{labels}_labels-{options.images}x{options.epochs}-seed{seed}"
            if not (record := options.out / name / "analysis.json").exists():
                train_and_analyze(options, noise, seed, record.parent)
            runs[labels].append(json.loads(record.read_text()))

    print("| Term | True labels | Random labels |\n|---|---|---|")
    for term in TERMS:
        columns = ([run[term] for run in seeds] for seeds in runs.values())
        cells = (f"{statistics.mean(x):.4g} ({min(x):.4g} to {max(x):.4g})" for x in columns)
        print(f"| `{term}` | {' | '.join(cells)} |")
    draw(runs).savefig(options.out / "random_labels.png", dpi=110)


if __name__ == "__main__":
    main()
