"""Backbones and DataModules as users write them, faults included."""

import torch
from lightning.pytorch import LightningDataModule
from torch import nn
from torch.utils.data import DataLoader, Dataset, DistributedSampler, random_split

from lit_alt.data import Digits
from lit_alt.errors import InputError


class Untyped(nn.Module):
    """For the digits only. It calls `view`, and has 5-d, lazy and unused weights."""

    def __init__(self, width=2, outputs=10, activation=nn.Tanh()):  # noqa: B008
        super().__init__()
        self.conv, self.activation = nn.Conv2d(1, width, 3), activation
        self.unused, self.head = nn.Conv3d(1, 1, 2), nn.LazyLinear(outputs)

    def forward(self, images):
        return self.head(self.activation(self.conv(images)).view(len(images), -1))


class WithFeatures(Untyped):
    def forward(self, images):
        logits = super().forward(images)
        return (logits, images) if self.training else logits


def linear(num_classes, in_chans):
    return nn.Sequential(nn.Conv2d(in_chans, 2, 3), nn.Flatten(), nn.LazyLinear(num_classes))


def opaque(**kwargs):
    return globals()["linear"](**kwargs)  # The parser cannot trace this, as with timm.


def swallowing(num_classes, **options):
    dropout = nn.Dropout(dict(options).get("dropout", 0))
    return nn.Sequential(nn.Flatten(), dropout, nn.Linear(64, num_classes))


def with_batch_norm(num_classes):
    return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(64), nn.Linear(64, num_classes))


def with_softmax(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, num_classes), nn.Softmax(dim=1))


def forgetful():
    nn.Linear(1, 1)


class Colour(Digits):
    preprocessing = type(Digits.preprocessing)((73.0,) * 3, (90.0,) * 3, padding=0, flip=False)

    def read(self):
        return [type(s)(s.images.repeat(1, 1, 1, 3), s.labels) for s in super().read()]


class Unreadable(Digits):
    @property
    def num_classes(self):
        raise InputError("Two files are corrupt:\n  a.png\n  b.png")


class Noisy(Dataset):
    """Image i is `start` + i hundredths everywhere, plus a random transform."""

    def __init__(self, count, start=0, noise=0.0, transform=torch.clone):
        self.count, self.start, self.noise, self.transform = count, start, noise, transform

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        image = torch.full((1, 8, 8), (self.start + index) / 100)
        return self.transform(image) + self.noise * torch.randn(1, 8, 8), index % 10


class Plain(LightningDataModule):
    def __init__(self, noise=0.1, transform=nn.Identity()):  # noqa: B008
        super().__init__()
        self.noise, self.transform = noise, transform

    def setup(self, stage):
        self.val, self.test = random_split(Noisy(18, start=50), [7, 11])

    def train_dataloader(self):
        images = Noisy(40, noise=self.noise, transform=self.transform)
        return DataLoader(images, batch_size=16, shuffle=True, drop_last=True)

    def val_dataloader(self):
        return DataLoader(self.val, sampler=DistributedSampler(self.val, num_replicas=2, rank=0))

    def test_dataloader(self):
        return DataLoader(self.test, batch_size=4, drop_last=True)


class Viewing(nn.Module):
    """It cannot run channels-last, and one of its layers is lazy."""

    def __init__(self, num_classes, in_channels):
        super().__init__()
        self.maps = nn.Sequential(nn.Conv2d(in_channels, 4, 3), nn.Conv2d(4, 4, 3))
        self.head = nn.LazyLinear(num_classes)

    def forward(self, images):
        return self.head(self.maps(images).view(len(images), -1))
