"""A user's own Lightning classifier, which knows nothing of lit_alt. As a script, it validates
under DDP and writes the terms."""

import json
import os
import random
import sys
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset, RandomSampler, Sampler, TensorDataset

from lit_alt.callbacks import GeneralizationBounds


def small_network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.2)
    return nn.Sequential(*layers, nn.Linear(144, 3))


def blobs(count, seed):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % 3
    images = 4 * torch.randn(count, 3, 8, 8, generator=generator)
    return TensorDataset(images + torch.eye(3)[labels][:, :, None, None], labels)


class Augmented(Dataset):
    """Draws from all three global generators, and lists no labels."""

    def __init__(self, dataset):
        self.dataset = dataset

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        image, label = self.dataset[index]
        return image + torch.rand(()) + random.random() + np.random.rand(), label  # noqa: NPY002


class NoForward(LightningModule):
    def __init__(self, network=None):
        super().__init__()
        self.network = network or small_network()

    def training_step(self, batch, batch_idx):
        return cross_entropy(self.network(batch[0]), batch[1])

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.log("loss", cross_entropy(self.network(batch[0]), batch[1]), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.02)


class OwnModule(NoForward):
    def forward(self, images):
        return self.network(images)


def own_trainer(bounds, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = {"max_epochs": 2, "enable_checkpointing": False, "accelerator": "cpu", **options}
    return Trainer(callbacks=[bounds] if bounds else [], **quiet, **options)


class OwnSharding(Sampler):
    def __init__(self, size):
        self.size = size

    def __iter__(self):
        rank = torch.distributed.get_rank()
        return iter(range(rank, self.size, torch.distributed.get_world_size()))

    def __len__(self):
        return sum(1 for _ in self)


class Shuffled(RandomSampler):
    """In another order on each rank."""

    def __init__(self, size):
        super().__init__(range(size), generator=torch.Generator().manual_seed(os.getpid()))


def validated_terms(sampler=lambda size: None, **options):
    """31 images, which three ranks pad to 33. Two for the variation leave one rank without any."""
    train, heldout = (
        DataLoader(blobs(size, seed), 4, sampler=sampler(size))
        for seed, size in enumerate((50, 31))
    )
    bounds = GeneralizationBounds(train_data=train, variation_images=2)
    trainer = own_trainer(bounds, precision="64-true", **options)
    trainer.validate(OwnModule(), heldout, verbose=False)
    return {key: value for key, value in bounds.terms.items() if key != "time/bounds_s"}


if __name__ == "__main__":
    ddp = {"devices": 3, "strategy": "ddp"}
    found = [validated_terms(**ddp, use_distributed_sampler=padded) for padded in (True, False)]
    for sampler in OwnSharding, Shuffled:
        found.append(validated_terms(sampler, **ddp, use_distributed_sampler=False))
    if torch.distributed.get_rank() == 0:
        Path(sys.argv[1]).write_text(json.dumps(found))
