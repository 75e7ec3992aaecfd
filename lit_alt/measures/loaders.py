"""Reads the images behind a user's own data loader, and leaves its state alone."""

import copy
import random
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from lit_alt.errors import InputError
from lit_alt.measures.images import Batches, Images, in_batches

DEFAULT_BATCH_SIZE = 64
IMAGES_CHECKED_FOR_RANDOMNESS = 16
IMAGE_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x")
LABEL_KEYS = ("label", "labels", "target", "targets", "y")

ToDevice = Callable[[Any], Any]


def images_of(name: str, loader: Any, to_device: ToDevice) -> Images:
    if isinstance(loader, data.Dataset):
        loader = data.DataLoader(loader, DEFAULT_BATCH_SIZE)
    images = (DatasetImages if is_indexable(loader) else StoredImages)(loader, to_device)
    if not len(images):
        raise InputError(f"{name} has no images. Give a loader that yields some.")
    return images


def is_indexable(loader: Any) -> bool:
    return (
        isinstance(loader, data.DataLoader)
        and not isinstance(loader.dataset, data.IterableDataset)
        and loader.batch_sampler is not None
    )


def images_and_labels(batch: Any) -> tuple[Tensor, Tensor]:
    if isinstance(batch, Mapping):
        batch = [
            next((batch[key] for key in keys if key in batch), None)
            for keys in (IMAGE_KEYS, LABEL_KEYS)
        ]
    is_pair = isinstance(batch, Sequence) and len(batch) >= 2
    images, labels = batch[:2] if is_pair else (None, None)
    if not (isinstance(images, Tensor) and isinstance(labels, Tensor)):
        raise InputError(
            "A batch must start with a tensor of images and one of labels, "
            "or be a mapping with the keys image and label."
        )
    if labels.numel() != len(images) or (labels.is_floating_point() and labels.frac().any()):
        raise InputError("A batch must have one class number for each image, not soft labels.")
    return images, labels.reshape(-1).long()


class DatasetImages(Images):
    """The images that a DataLoader draws from, each once."""

    def __init__(self, loader: data.DataLoader[Any], to_device: ToDevice) -> None:
        self.loader, self.to_device = loader, to_device
        self.batch_size = loader.batch_size or DEFAULT_BATCH_SIZE
        self.indices = _indices_drawn(loader)

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def classes(self) -> Tensor:
        listed = _listed_classes(self.loader.dataset)
        if listed is not None:
            return listed[self.indices]
        return torch.cat([labels.cpu() for _, labels in self.batches(torch.arange(len(self)))])

    def batches(self, rows: Tensor, seed: int = 0) -> Batches:
        batches = [some.tolist() for some in in_batches(self.indices[rows], self.batch_size)]
        loader = data.DataLoader(
            _SeededItems(self.loader.dataset, seed),
            batch_sampler=batches,
            collate_fn=self.loader.collate_fn,
            num_workers=self.loader.num_workers,
            worker_init_fn=self.loader.worker_init_fn,
        )
        return (images_and_labels(self.to_device(batch)) for batch in loader)

    def is_augmented(self) -> bool:
        rows = torch.arange(min(IMAGES_CHECKED_FOR_RANDOMNESS, len(self)))
        pairs = zip(self.batches(rows, seed=0), self.batches(rows, seed=1), strict=True)
        return not all(torch.equal(first[0], second[0]) for first, second in pairs)


class StoredImages(Images):
    """One pass over any other iterable of batches, kept in memory."""

    def __init__(self, batches: Iterable[Any], to_device: ToDevice) -> None:
        self._images: list[Tensor] = []
        self._labels: list[int] = []
        self.batch_size = 1
        for batch in batches:
            images, labels = images_and_labels(to_device(batch))
            self._device, self.batch_size = images.device, max(self.batch_size, len(images))
            self._images += images.to("cpu", copy=True)
            self._labels += labels.tolist()

    @cached_property
    def classes(self) -> Tensor:
        return torch.tensor(self._labels)

    def batches(self, rows: Tensor) -> Batches:
        for some in in_batches(rows, self.batch_size):
            images = torch.stack([self._images[row] for row in some.tolist()])
            yield images.to(self._device), self.classes[some].to(self._device)


class _SeededItems(data.Dataset[Any]):
    """Seeds the transforms by image, so that each epoch and each rank sees the same draw."""

    def __init__(self, dataset: data.Dataset[Any], seed: int) -> None:
        self.dataset, self.seed = dataset, seed

    def __getitem__(self, index: int) -> Any:
        seed = (2 * index + self.seed) % 2**32
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (transforms draw from the global generator)
        torch.default_generator.manual_seed(seed)
        return self.dataset[index]


def _indices_drawn(loader: Any) -> Tensor:
    """Return the indices that a loader draws. Its sampler may keep some back, as for validation."""
    batches = loader.batch_sampler
    sampler = batches.sampler if type(batches) is data.BatchSampler else batches
    if isinstance(sampler, data.DistributedSampler):
        # Lightning shards a custom sampler by making it the data set of a DistributedSampler.
        sampler = getattr(sampler.dataset, "_sampler", sampler)
    if type(sampler) is data.DistributedSampler:
        return torch.arange(len(cast(Sized, sampler.dataset)))
    if type(sampler) in (data.SequentialSampler, data.RandomSampler):
        return torch.arange(len(cast(Any, sampler).data_source))
    if isinstance(sampler, data.WeightedRandomSampler):
        return sampler.weights.nonzero()[:, 0]
    # A copy, because a pass would advance the sampler's own generator.
    drawn = copy.deepcopy(sampler, {id(loader.dataset): loader.dataset})
    indices = {int(index) for item in drawn for index in np.ravel(item)}
    return torch.tensor(sorted(indices), dtype=torch.long)


def _listed_classes(dataset: Any) -> Tensor | None:
    """Find the classes without loading an image, if the data set is of a usual kind."""
    if isinstance(dataset, data.Subset):
        whole = _listed_classes(dataset.dataset)
        return None if whole is None else whole[torch.as_tensor(dataset.indices)]
    listed = getattr(dataset, "targets", getattr(dataset, "labels", None))
    if isinstance(dataset, data.TensorDataset) and len(dataset.tensors) > 1:
        listed = dataset.tensors[1].cpu()
    if not isinstance(listed, list | Tensor | np.ndarray) or np.shape(listed) != (len(dataset),):
        return None
    return torch.from_numpy(np.unique(np.asarray(listed), return_inverse=True)[1])
