"""One-step runs of a linear network on arrays of noise."""

import numpy as np
from torch import nn

import lit_alt
from tests.helpers import EXPERIMENTS


class Linear(nn.Sequential):
    def __init__(self, num_classes: int):
        super().__init__(nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(64, num_classes))


SMALL = {
    "data.root": "images.npz",
    "data.image_size": 8,
    "data.batch_size": 500,
    "model.backbone": Linear,
    "model.regularizer": "Standard",
    "bounds.variation_images": 0,
    "trainer.max_epochs": 1,
    "trainer.accelerator": "cpu",
    "trainer.logger": False,
    "trainer.enable_progress_bar": False,
}


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 8, 8), dtype=np.uint8)


def save_split(train, test, root="images.npz"):
    labels = {"y_train": np.arange(len(train)) % 2, "y_test": np.arange(len(test)) % 2}
    np.savez(root, x_train=train, x_test=test, **labels)


def fit_small(run_dir, settings=None):
    return lit_alt.fit(EXPERIMENTS / "custom.yaml", SMALL | (settings or {}), run_dir=run_dir)
