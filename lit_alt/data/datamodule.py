"""What all DataModules share: subsets, the validation split, and loaders on the device."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.utilities.seed import isolate_rng

from lit_alt.augmentation.changes import PreprocessingChanges
from lit_alt.augmentation.policies import Policy
from lit_alt.augmentation.preprocessing import FlipOrder, PadMode, Preprocessing
from lit_alt.data.drawing import Draw, Splits, WholeSets
from lit_alt.data.global_seed import seeded_globally
from lit_alt.data.loaders import (
    EVALUATION_BATCH_SIZE,
    EpochOrder,
    EvaluationLoader,
    TrainingLoader,
    batch_size_for,
    epoch_size,
)
from lit_alt.data.met_images import MetImages, groups_of_marked
from lit_alt.data.rules import CURRENT_RULE, FIRST_RULE, Reading
from lit_alt.data.splits import Split, stratified_rows
from lit_alt.data.subclass_checks import check_attributes, check_images
from lit_alt.errors import InputError, check_choice, check_range
from lit_alt.utils.seeding import seeded_generator

log = logging.getLogger(__name__)

SEED_VARIABLE = "PL_GLOBAL_SEED"  # Where `seed_everything` leaves its seed.
LARGEST_SEED = 2**32 - 1
LARGEST_UNLABELLED_RATIO = 100  # FixMatch has 7.
PolicySetting = Literal["none", Policy]


class ImageDataModule(LightningDataModule, ABC):
    """Images held in memory as uint8. Subsets and order follow the run's seed.

    Args:
        root: The folder that holds the data, or that it is downloaded to.
        batch_size: Images a step, over all ranks together.
        train_size: The size of a subset to train on. None is all. It is class-balanced, unless
            the classes of your own data are unequal: they then keep their shares.
        test_size: The size of a class-balanced subset to test on. None is all.
        val_size: Training images to set aside for validation, before `train_size` applies.
            With 0, the test split is the held-out split.
        labelled_size: How many training images keep their label, class-balanced. None is all.
        label_noise: The probability that a training label is replaced by a uniformly random
            class, as in Zhang et al. (2017). Held-out and test labels stay true.
        reference_size: Training images to set aside, after `val_size` and before `train_size`, for
            a regularizer to compare with. Their labels are not trained on, and they score nothing.
        policy: The distortions that are drawn for each training image, before its crop and flip:
            "trivial" is TrivialAugment (wide), "rand" is RandAugment, and "fixmatch" is FixMatch's.
        unlabelled_ratio: With unlabelled images, a step's unlabelled images for each labelled one.
        resize: The side of the square to which each batch is scaled, on the device.
        mean: Each channel's mean, for pixels from 0 to 255, in place of the data set's own.
        std: Likewise each channel's standard deviation.
        padding: The largest random shift of a training image, in place of the data set's own.
        pad_mode: What a shift brings in: "zeros" is black, and "reflect" the image's mirror image.
        flip_order: Where the data set flips images, "random" draws each flip afresh, and
            "alternating" mirrors an image in every second epoch.
        drop_last: Whether to leave out an epoch's short last batch, unless it is the only one.
        split_seed: The seed of the subsets, the validation split and the label noise. None is the
            run's seed.
        balance_train: Whether `train_size` takes the same number from each class of any data.
        keep_copies: Whether to train on images that your own validation or test set holds too.
    """

    name: str
    num_classes: int
    official_sizes: tuple[int, int]
    preprocessing: Preprocessing  # The data set's own, before the run's changes.
    split_rule = CURRENT_RULE
    inherited_marks = torch.empty(0, dtype=torch.long)  # Of images that the starting weights met.
    _has_fixed_splits = False  # As a benchmark has, whatever copies are among its images.
    _is_checked = False

    def __init__(
        self,
        root: str = "data",
        batch_size: int = 64,
        train_size: int | None = None,
        test_size: int | None = None,
        val_size: int = 0,
        labelled_size: int | None = None,
        label_noise: float = 0.0,
        reference_size: int = 0,
        policy: PolicySetting | None = None,
        unlabelled_ratio: int = 1,
        resize: int | None = None,
        mean: list[float] | float | None = None,
        std: list[float] | float | None = None,
        padding: int | None = None,
        pad_mode: PadMode = "zeros",
        flip_order: FlipOrder = "random",
        drop_last: bool = False,
        split_seed: int | None = None,
        balance_train: bool = False,
        keep_copies: bool = False,
    ) -> None:
        super().__init__()
        check_range("data.batch_size", batch_size, 1)
        check_range("data.val_size", val_size, 0)
        check_range("data.reference_size", reference_size, 0)
        check_range("data.label_noise", label_noise, 0, 1)
        check_choice("data.policy", policy or "none", PolicySetting)
        check_range("data.unlabelled_ratio", unlabelled_ratio, 1, LARGEST_UNLABELLED_RATIO)
        if split_seed is not None:
            check_range("data.split_seed", split_seed, 0, LARGEST_SEED)
        sizes = {"train": train_size, "test": test_size, "labelled": labelled_size}
        for split, size in sizes.items():
            if size is not None:
                check_range(f"data.{split}_size", size, 1)
        self.root = Path(root).expanduser()
        self.batch_size = batch_size
        self.train_size = train_size
        self.test_size = test_size
        self.val_size = val_size
        self.labelled_size = labelled_size
        self.label_noise = label_noise
        self.reference_size = reference_size
        self.augmentation_policy = None if policy == "none" else policy
        self.unlabelled_ratio = unlabelled_ratio
        self.drop_last = drop_last
        self.balance_train = balance_train
        self.keep_copies = keep_copies
        self._split_seed = split_seed
        self._changes = PreprocessingChanges(resize, mean, std, padding, pad_mode, flip_order)
        if not self.name:
            self.name = type(self).__name__
        if SEED_VARIABLE in os.environ:
            self.seed = int(os.environ[SEED_VARIABLE])

    def for_run(self, seed: int, split_rule: int = CURRENT_RULE) -> Self:
        """Take a run's seed, and a stored run's split rule, before the data is read."""
        self.seed, self.split_rule = seed, split_rule
        self._reading.rule = split_rule
        return self

    @cached_property
    def seed(self) -> int:
        """The seed of the order and the augmentation. You may assign it before training.

        In a Trainer of your own, it is that of `seed_everything` when the DataModule was built.
        Failing that, it is that of `seed_everything` or `torch.manual_seed` at its first use.
        """
        if SEED_VARIABLE in os.environ:
            return int(os.environ[SEED_VARIABLE])
        if torch.initial_seed() <= LARGEST_SEED:  # A seed that nobody chose is far larger.
            return torch.initial_seed()
        log.warning(f"No seed is set, so {self.name} uses 0. Call seed_everything(N) before it.")
        return 0

    @property
    def split_seed(self) -> int:
        """The seed of the subsets, the validation split and the label noise."""
        return self.seed if self._split_seed is None else self._split_seed

    @split_seed.setter
    def split_seed(self, seed: int | None) -> None:
        self._split_seed = seed

    @abstractmethod
    def read(self) -> tuple[Split, Split]:
        """The whole training and test sets."""

    @property
    def applied_preprocessing(self) -> Preprocessing:
        """The data set's `preprocessing` with the run's changes to it, such as `resize`."""
        return self._changes.applied_to(self.preprocessing)

    @property
    def in_channels(self) -> int:
        return len(self.preprocessing.mean)

    @cached_property
    def normalised_shape(self) -> torch.Size:
        """The channels, height and width of what the network is given."""
        image, _ = self.splits.test.batch(torch.arange(1))
        return self.applied_preprocessing.normalize(image, torch.float32).shape[1:]

    @property
    def epoch_size(self) -> int:
        """The number of training images that a whole epoch takes."""
        return epoch_size(len(self.splits.train), self.batch_size, self.drop_last)

    @cached_property
    def splits(self) -> Splits:
        whole = self._whole_sets()
        if not hasattr(self, "official_sizes"):
            self.official_sizes = len(whole.train), len(whole.test)
        if self.unlabelled_ratio != 1 and self.labelled_size is None and not whole.unlabelled:
            raise InputError("data.unlabelled_ratio needs hidden labels. Set data.labelled_size.")
        self._changes.check_fits(*whole.test.batch(torch.arange(1))[0].shape[2:])
        draw = Draw(
            seed=self.split_seed,
            num_classes=self.num_classes,
            train_size=self.train_size,
            test_size=self.test_size,
            val_size=self.val_size,
            labelled_size=self.labelled_size,
            reference_size=self.reference_size,
            label_noise=self.label_noise,
            balance_train=self.balance_train,
            keep_copies=self.keep_copies,
            is_own_data=not self._has_fixed_splits,
            reading=self._reading,
        )
        return draw.splits_of(whole)

    def _whole_sets(self) -> WholeSets:
        with seeded_globally(self._split_seed):  # `read` may split its images at random.
            whole = self.read()
        if self._is_checked:
            self._check_images(whole)
        train, test = whole
        return WholeSets(train.numbered(), test.numbered())

    @cached_property
    def _reading(self) -> Reading:
        return Reading(self.split_rule)

    def corrections(self) -> list[str]:
        """Name the ways in which this data is read otherwise than the second rule read it.

        Runs that differ in these are different experiments. Your own data is read to find them.
        """
        if not self._reading.is_current:
            return []
        if not self._has_fixed_splits:
            self._read_ahead()
        found = set(self._reading.corrections)
        if self._changes.takes_declared_statistics(self.preprocessing):
            found.add("declared normalisation")
        return sorted(found)

    def _read_ahead(self) -> None:
        """Draw the splits before the network is built, and leave the random state as it was."""
        if "splits" in vars(self):
            return
        with isolate_rng(include_cuda=False):
            self.require_checks()
            self.prepare_data()
            before = torch.get_rng_state()
            _ = self.splits
            if not torch.equal(before, torch.get_rng_state()):
                del self.splits  # `read` draws at random, so it must do so in its usual turn.

    def normalise_by_default(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Take a pretrained network's statistics, from 0 to 255, unless `mean` or `std` is set."""
        if self._reading.is_current:
            self._changes = replace(self._changes, declared=(tuple(mean), tuple(std)))

    @cached_property
    def checksums(self) -> dict[str, str]:
        return {"train": self.splits.train.checksum(), "test": self.splits.test.checksum()}

    @cached_property
    def met_images(self) -> MetImages:
        return MetImages(self.splits, self.inherited_marks, self.keeps_copies_together)

    def with_their_groups(self, marks: torch.Tensor) -> torch.Tensor:
        """Add the group of each marked image. A run that met the image has met its group."""
        if not len(marks) or self.splits.train.groups is None:
            return marks
        return torch.cat([marks, *groups_of_marked(self._whole_sets(), marks)]).unique()

    @property
    def keeps_copies_together(self) -> bool:
        return self.split_rule != FIRST_RULE and not self._has_fixed_splits

    def check_class_order(self) -> None:
        """Refuse classes whose order a network from elsewhere may not share."""

    def file_names(self, split: str) -> list[str] | None:
        """Return the file of each image of a split of `splits`, or None if they are not known."""
        return None

    def remarks(self) -> list[str]:
        """Return any further lines for the summary of the data."""
        return []

    def names_of_copies(self, key: int) -> list[str]:
        """Return the files or rows that hold the image with this key, if they are known."""
        return []

    def require_checks(self) -> None:
        """Check a subclass's attributes now, and its images as soon as they have been read."""
        if not self._is_checked:
            self._is_checked = True
            check_attributes(self)
            if "splits" in vars(self):
                self._check_images((self.splits.labelled, self.splits.test))

    def check_same_images(self, checksums: Mapping[str, str]) -> None:
        """Require the images of a stored run, wherever they are now."""
        for split, checksum in checksums.items():
            if checksum != self.checksums[split]:
                raise InputError(
                    f"The {split} images under {self.root} are not those of the stored run, or "
                    "are in another order. Point data.root at the run's own data."
                )

    def check_batch_size(self, world_size: int) -> None:
        if self.batch_size % world_size:
            raise InputError(
                f"data.batch_size is global, and {self.batch_size} images cannot be split evenly "
                f"over {world_size} ranks. Use a multiple of {world_size}, or another "
                "trainer.devices."
            )

    def train_dataloader(self) -> TrainingLoader:
        device, rank, world_size = self._placement()
        self.check_batch_size(world_size)
        train, labelled = self.splits.train, self.splits.labelled
        unlabelled = None if labelled is train else train.to(device)
        reference = self.splits.reference.to(device) if self.splits.reference else None
        return TrainingLoader(
            labelled.to(device),
            unlabelled,
            self.batch_size,
            EpochOrder(self.seed),
            rank,
            world_size,
            reference,
            self.unlabelled_ratio,
            self.drop_last,
        )

    def val_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader(self.splits.heldout, "limit_val_batches")

    def test_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader(self.splits.test, "limit_test_batches")

    def predict_dataloader(self) -> EvaluationLoader:
        return self.test_dataloader()

    def train_sample_dataloader(self, size: int) -> EvaluationLoader:
        """A fixed sample of the labelled training images, without augmentation."""
        labelled = self.splits.labelled
        if size < len(labelled):
            generator = seeded_generator(self.seed, "train sample")
            labelled = labelled.select(stratified_rows(labelled.labels, size, generator))
        return self._evaluation_loader(labelled)

    def _check_images(self, whole: tuple[Split, Split]) -> None:
        check_images(whole, self)

    def _evaluation_loader(self, split: Split, limit_key: str = "") -> EvaluationLoader:
        device, rank, world_size = self._placement()
        keeps_order = self.trainer is None or self.trainer.predicting
        limit = 1.0 if keeps_order else getattr(self.trainer, limit_key, 1.0)
        size = batch_size_for(EVALUATION_BATCH_SIZE, self.normalised_shape)
        return EvaluationLoader(split.to(device), rank, world_size, size, limit)

    def _placement(self) -> tuple[torch.device, int, int]:
        if self.trainer is None:
            return torch.device("cpu"), 0, 1
        return self.trainer.strategy.root_device, self.trainer.global_rank, self.trainer.world_size
