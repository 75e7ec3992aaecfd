"""Training in the usual style of research code, to compare with.

Per-image torchvision transforms in two workers, NCHW, float32, eager, and the loss read at each
step. The network and the loss formula are lit_alt's, so that it serves for every regularizer.
"""

import multiprocessing
from collections.abc import Callable
from functools import partial
from itertools import islice

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.common import Stopwatch
from lit_alt.data import ImageDataModule, Split
from lit_alt.regularizers import Batch, Step
from lit_alt.training.build import Parts


class Views(Dataset[tuple[Tensor, int]]):
    def __init__(self, data: ImageDataModule, split: Split, views: int, augment: bool) -> None:
        treatment = data.applied_preprocessing
        self.images, self.labels, self.views = split.images.numpy(), split.labels.tolist(), views
        mean, std = ([x / 255 for x in values] for values in (treatment.mean, treatment.std))
        random = [
            transforms.RandomCrop(self.images.shape[1:3], treatment.padding),
            transforms.RandomHorizontalFlip(0.5 * treatment.flip),
        ]
        fixed = [transforms.ToTensor(), transforms.Normalize(mean, std)]
        self.transform = transforms.Compose(random * augment + fixed)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        image = Image.fromarray(self.images[row].squeeze())
        return torch.stack([self.transform(image) for _ in range(self.views)]), self.labels[row]


def train(parts: Parts, stopwatch: Stopwatch) -> None:
    data, device = parts.data, parts.trainer.strategy.root_device
    network = parts.model.backbone.to(memory_format=torch.contiguous_format)
    views = Views(data, data.splits.train, _views_a_step(parts), augment=True)
    network.to(device)
    torch.backends.cudnn.allow_tf32 = parts.trainer.precision != "32-true"  # Else the default.
    optimizer = parts.model.build_optimizer(network.parameters())
    generator = torch.Generator(device)
    load = partial(
        DataLoader,
        batch_size=data.batch_size,
        num_workers=2,
        pin_memory=device.type == "cuda",
        multiprocessing_context=multiprocessing.get_context("fork"),
    )
    summed_loss, errors = 0.0, 0
    stopwatch.on_train_start()
    for images, labels in islice(load(views, shuffle=True), stopwatch.total):
        ready = list(images.to(device).unbind(dim=1))
        step = Step(0.5, generator, partial(_take, ready))
        batch = _batch(data, ready[0], labels.to(device))
        loss = parts.model.regularizer(network, batch, step).total
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        summed_loss += loss.item()
        stopwatch.on_train_batch_end()
    network.eval()
    with torch.no_grad():
        for images, labels in load(Views(data, data.splits.heldout, 1, augment=False)):
            logits = network(images[:, 0].to(device))
            errors += (logits.argmax(dim=1) != labels.to(device)).sum().item()
            stopwatch.on_validation_batch_end(None, None, logits)


def _take(ready: list[Tensor], images: Tensor) -> Tensor:
    """In place of `Step.augment`: as many of the workers' views as there are images."""
    return torch.cat([ready.pop() for _ in range(len(images) // len(ready[0]))])


def _batch(data: ImageDataModule, images: Tensor, labels: Tensor) -> Batch:
    unlabelled = images if data.labelled_size else None
    return Batch(images, labels, unlabelled, images if data.reference_size else None)


def _views_a_step(parts: Parts) -> int:
    data, asked = parts.data, list[int]()
    normalize: Callable[[Tensor], Tensor] = partial(
        data.applied_preprocessing.normalize, dtype=torch.float32
    )

    def count(images: Tensor) -> Tensor:
        asked.append(len(images))
        return normalize(images)

    batch = _batch(data, *data.splits.train.batch(torch.arange(2)))
    parts.model.regularizer(parts.model.backbone, batch, Step(0.5, torch.Generator(), count))
    return sum(asked) // 2
