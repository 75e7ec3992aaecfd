"""Finds the data set behind a DataLoader, and refuses what replacing the loader would lose."""

from typing import Any

from lightning.pytorch import LightningDataModule
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    SubsetRandomSampler,
    default_collate,
)

from lit_alt.errors import InputError

BATCH_HOOKS = "on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer"


def overrides(source: LightningDataModule, hook: str) -> bool:
    method = getattr(source, hook)
    return getattr(method, "__func__", method) is not getattr(LightningDataModule, hook)


def check_no_batch_hooks(source: LightningDataModule) -> None:
    for hook in BATCH_HOOKS:
        if overrides(source, hook):
            raise InputError(
                f"{type(source).__name__}.{hook} would never run: lit_alt makes its own batches. "
                "Move its work into the data set's transform."
            )


def open_loader(loader: Any, whose: str) -> tuple[Any, int]:
    """The items that the loader draws from, each once, and its batch size."""
    if isinstance(loader, list | tuple) and len(loader) == 1:
        (loader,) = loader
    if not isinstance(loader, DataLoader) or type(loader).__iter__ is not DataLoader.__iter__:
        raise InputError(
            f"{whose} returns a {type(loader).__name__}. It must return one plain DataLoader."
        )
    dataset, batches = loader.dataset, loader.batch_sampler
    if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__len__"):
        raise InputError(
            f"{whose} streams its data, but subsets and bound terms choose images by number. "
            "Give it a data set with __len__ and __getitem__."
        )
    if type(batches) is not BatchSampler:
        raise InputError(
            f"{whose} batches in its own way, which lit_alt would not follow. "
            "Give the DataLoader a batch_size, and no batch_sampler."
        )
    if loader.collate_fn is not default_collate:
        raise InputError(
            f"{whose} has a collate_fn, which lit_alt would not run. Move its work into the data "
            "set's transform, or into a regularizer if it mixes images."
        )
    sampler = batches.sampler
    if type(sampler) is SubsetRandomSampler:
        dataset = Subset(dataset, [int(index) for index in sampler.indices])
    elif not _draws_each_once(sampler, len(dataset)):
        raise InputError(
            f"{whose} has a {type(sampler).__name__}, which lit_alt would not follow: an epoch is "
            "each image once. Remove it, or choose the images with a Subset."
        )
    return dataset, batches.batch_size


def _draws_each_once(sampler: Any, size: int) -> bool:
    if type(sampler) is DistributedSampler:  # lit_alt's own sharding takes its place, unpadded.
        return len(sampler.dataset) == size  # type: ignore[arg-type]
    in_some_order = type(sampler) in (SequentialSampler, RandomSampler)
    return in_some_order and len(sampler) == size and not getattr(sampler, "replacement", False)
