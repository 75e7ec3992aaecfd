"""Runs any LightningDataModule whose loaders yield (float images, labels)."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from lightning.pytorch import LightningDataModule

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.drawing import WholeSets
from lit_alt.data.foreign.items import Items
from lit_alt.data.foreign.lazy_split import LazySplit, OwnTransforms
from lit_alt.data.foreign.unwrapping import check_no_batch_hooks, open_loader, overrides
from lit_alt.data.global_seed import seeded_globally
from lit_alt.data.splits import Split
from lit_alt.data.subclass_checks import check_labels
from lit_alt.errors import InputError, describe_fault
from lit_alt.utils.seeding import derive_seed

log = logging.getLogger(__name__)


class ForeignData(ImageDataModule):
    """The data sets of `source`, with their transforms, in lit_alt's order and batches.

    Construction prepares `source` and reads its data through once.

    Args:
        source: Its training loader, and a validation or a test loader, over map-style data sets.
        batch_size: Images a step, over all ranks together. None is the training loader's.
        seed: The run's seed. None is that of `seed_everything`.
    """

    preprocessing: OwnTransforms

    def __init__(
        self,
        source: LightningDataModule,
        batch_size: int | None = None,
        *,
        seed: int | None = None,
        **subsets: Any,
    ) -> None:
        super().__init__(batch_size=1 if batch_size is None else batch_size, **subsets)
        if seed is not None:
            self.seed = seed
        self.source, self.name = source, type(source).__name__
        self._check_source()
        self._call("prepare_data")
        self._call("setup", "fit")
        whose = f"{self.name}.train_dataloader"
        dataset, own_batch_size = open_loader(self._call("train_dataloader"), whose)
        self.batch_size = batch_size or own_batch_size
        train, val = Items(dataset, whose), self._items("val")
        if val and self.val_size:
            raise InputError(f"{self.name} has its own validation set. Leave data.val_size out.")
        self._call("setup", "test")
        test = self._items("test")
        if train.is_repeatable and not train.reads_as_at_first():
            raise InputError(
                f"{self.name}.setup('test') changes the training set or its transform. "
                "Give each stage a data set of its own."
            )
        if test is None and val is not None:
            log.warning(f"{self.name} has no test set, so test/* is its validation set's.")
            val, test = None, val
        if test is None:
            raise InputError(f"{self.name} needs a val_dataloader or a test_dataloader.")
        self._train, self._val = train, val
        self._test = test

        declared = getattr(source, "num_classes", None)
        self.num_classes = declared if isinstance(declared, int) else max(train.labels) + 1
        if self.num_classes < 2:
            raise InputError(f"{self.name} has fewer than two classes. Check its labels.")
        self.official_sizes = len(train.labels), len(test.labels)
        channels = train.shape[0]
        self.preprocessing = OwnTransforms(
            (0.0,) * channels, (1.0,) * channels, padding=0, flip=False, is_random=train.is_random
        )
        for items in filter(None, (train, val, test)):
            self._check_items(items)

    def read(self) -> tuple[Split, Split]:
        return self._split(self._train), self._split(self._test)

    def _whole_sets(self) -> WholeSets:
        return super()._whole_sets()._replace(val=self._split(self._val) if self._val else None)

    def normalise_by_default(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Change nothing: the source's own transforms normalise its images."""

    def check_same_images(self, checksums: Mapping[str, str]) -> None:
        try:
            super().check_same_images(checksums)
        except InputError as error:
            raise InputError(
                f"{self.name} no longer gives the images of the stored run: its files, their order "
                "or its transforms have changed. Undo that, or give another --run_dir."
            ) from error

    def _check_images(self, whole: tuple[Split, Split]) -> None:
        """Check nothing more: the source's items were checked as they were read."""

    def _split(self, items: Items) -> LazySplit:
        labels = torch.tensor(items.labels)
        return LazySplit(torch.arange(len(labels)), labels, items, self.preprocessing).numbered()

    def _call(self, hook: str, *arguments: str) -> Any:
        # One seed for every hook: an unseeded random_split is then the same in each stage, on
        # each rank and after a resume.
        try:
            with seeded_globally(derive_seed(self.split_seed, "foreign data")):
                return getattr(self.source, hook)(*arguments)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{self.name}.{hook} failed. {describe_fault(error)}.\n"
                "It runs with no Trainer or process group, and needs no sampler for DDP."
            ) from error

    def _items(self, split: str) -> Items | None:
        hook = f"{split}_dataloader"
        loader = self._call(hook) if overrides(self.source, hook) else None
        if loader is None or loader == []:
            return None
        whose = f"{self.name}.{hook}"
        return Items(open_loader(loader, whose)[0], whose)

    def _check_source(self) -> None:
        check_no_batch_hooks(self.source)
        if self._changes.flip_order != "random":
            raise InputError(
                f"{self.name} draws its own flips, so they cannot alternate. "
                "Set data.flip_order to random."
            )
        if not overrides(self.source, "train_dataloader"):
            raise InputError(f"{self.name} needs a train_dataloader.")

    def _check_items(self, items: Items) -> None:
        check_labels(torch.tensor(items.labels), f"{items.whose}'s", self.num_classes)
        if not items.is_repeatable:
            log.warning(
                f"{items.whose} has randomness that seeding torch, numpy and random does not fix. "
                "The run cannot be repeated exactly, and its checksums cover only the labels."
            )
        elif items.is_random:
            measured = "The bound terms measure" if items is self._train else "Evaluation measures"
            log.warning(f"{items.whose} has random transforms. {measured} one fixed draw of them.")
