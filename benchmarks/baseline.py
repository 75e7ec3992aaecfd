"""Training in the usual style of research code, to compare with.

Per-image torchvision transforms in two workers, NCHW, float32, eager, and the loss read at each
step. The network and the loss formula are lit_alt's, so that it serves for every regularizer.
"""

import multiprocessing
from collections.abc import Callable
from functools import partial

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.common import Stopwatch
from lit_alt.data import ImageDataModule
from lit_alt.regularizers import Batch, Step
from lit_alt.training.build import Parts


class AugmentedViews(Dataset[tuple[Tensor, int]]):
    def __init__(self, data: ImageDataModule, views: int) -> None:
        train, treatment = data.splits.train, data.preprocessing
        self.images, self.labels, self.views = train.images.numpy(), train.labels.tolist(), views
        mean, std = ([x / 255 for x in values] for values in (treatment.mean, treatment.std))
        self.transform = transforms.Compose(
            [
                transforms.RandomCrop(self.images.shape[1:3], treatment.padding),
                transforms.RandomHorizontalFlip(0.5 * treatment.flip),
                transforms.ToTensor(),
                transforms.Normalize(mean, std),
            ]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        image = Image.fromarray(self.images[row].squeeze())
        return torch.stack([self.transform(image) for _ in range(self.views)]), self.labels[row]


def train(parts: Parts, stopwatch: Stopwatch) -> None:
    data, device = parts.data, parts.trainer.strategy.root_device
    network = parts.model.backbone.to(memory_format=torch.contiguous_format)
    views = AugmentedViews(data, _views_a_step(parts))
    network.to(device)
    torch.backends.cudnn.allow_tf32 = parts.trainer.precision != "32-true"  # Else the default.
    optimizer = parts.model.build_optimizer(network.parameters())
    generator = torch.Generator(device)
    loader = DataLoader(
        views,
        data.batch_size,
        shuffle=True,
        num_workers=2,
        pin_memory=device.type == "cuda",
        multiprocessing_context=multiprocessing.get_context("fork"),
    )
    summed_loss = 0.0
    for _, (images, labels) in zip(range(stopwatch.total), loader, strict=False):
        ready = list(images.to(device).unbind(dim=1))
        step = Step(0.5, generator, partial(_take, ready))
        batch = _batch(data, ready[0], labels.to(device))
        loss = parts.model.regularizer(network, batch, step).total
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        summed_loss += loss.item()
        stopwatch.on_train_batch_end()


def _take(ready: list[Tensor], images: Tensor) -> Tensor:
    """In place of `Step.augment`: as many of the workers' views as there are images."""
    return torch.cat([ready.pop() for _ in range(len(images) // len(ready[0]))])


def _batch(data: ImageDataModule, images: Tensor, labels: Tensor) -> Batch:
    unlabelled = images if data.labelled_size else None
    return Batch(images, labels, unlabelled, images if data.reference_size else None)


def _views_a_step(parts: Parts) -> int:
    data, asked = parts.data, list[int]()
    normalize: Callable[[Tensor], Tensor] = partial(
        data.preprocessing.normalize, dtype=torch.float32
    )

    def count(images: Tensor) -> Tensor:
        asked.append(len(images))
        return normalize(images)

    batch = _batch(data, *data.splits.train.batch(torch.arange(2)))
    parts.model.regularizer(parts.model.backbone, batch, Step(0.5, torch.Generator(), count))
    return sum(asked) // 2
