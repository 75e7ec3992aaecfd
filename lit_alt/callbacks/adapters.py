"""Finds a module's network, images and validation logits for `GeneralizationBounds`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, cast

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn
from torch.utils.data import DistributedSampler

from lit_alt.data.loaders import EvaluationLoader
from lit_alt.errors import InputError
from lit_alt.measures.frozen import FrozenNetwork, logits_in, same_predictions
from lit_alt.measures.images import Images, SplitImages
from lit_alt.measures.loaders import DatasetImages, images_and_labels, images_of, is_indexable
from lit_alt.measures.passes import HALF_PRECISION_TOLERANCE, run_pass
from lit_alt.measures.scores import Scores
from lit_alt.module import Classifier
from lit_alt.runs.validity import broken_conditions
from lit_alt.utils.layers import linear_calls
from lit_alt.utils.lightning_fixes import as_validation_gets_it, datamodule_of, overrides_hook

FULL_PRECISION_TOLERANCE = 1e-5
GIVE_TRAIN_DATA = "Give GeneralizationBounds(train_data=...) the training set without augmentation."
AUGMENTED = (
    "The training side of the bounds is on augmented images, and reading them advances any "
    f"generator that the data set keeps. {GIVE_TRAIN_DATA}"
)


class ModuleAdapter(ABC):
    """Gives the bound terms one view of any LightningModule."""

    network: FrozenNetwork
    train_images: Images
    heldout_images: Images
    label_noise = 0.0
    heldout_logits: Tensor | None = None  # Those of `heldout_scores`, if they were kept.

    def is_current(self) -> bool:
        """Whether the Trainer still has the loaders that this was made from."""
        return True

    def watch_validation(self, hooks: ExitStack) -> None:  # noqa: B027 (most need no hooks)
        """Called before each validation batch. The hooks are removed after it."""

    def add_batch(self, outputs: Any, batch: Any) -> None:  # noqa: B027
        """Called after each validation batch, with what its step returned."""

    @abstractmethod
    def heldout_scores(self) -> Scores:
        """The scores of the validation pass that is ending: each image once, from all ranks."""

    @abstractmethod
    def record(self, values: Mapping[str, float]) -> None: ...


class ClassifierAdapter(ModuleAdapter):
    """Adapts lit_alt's `Classifier`, whose loaders give each image exactly once."""

    def __init__(self, trainer: Trainer, module: Classifier) -> None:
        self.module, self.network = module, _frozen(trainer, module)
        self.train_images, self.heldout_images = SplitImages.of_both_sides(module.data, module)
        self.label_noise = module.data.label_noise

    def heldout_scores(self) -> Scores:
        """Score the evaluated images, without repeats or copies of training images."""
        loader = self.module.trainer.val_dataloaders
        copies = self.module.data.met_images.left_out_of_bounds
        logits, labels = self.module.row.outputs.gather()
        if isinstance(loader, EvaluationLoader):
            copies = copies[loader.rows[: len(labels)]]
        elif copies.any():  # A subclass's own loader does not say which images it gave.
            logits, labels = (
                self.network.logits_on(self.heldout_images),
                self.heldout_images.classes,
            )
        self.heldout_images.were_trained_on = bool(copies.all())
        if copies.any() and not copies.all():
            logits, labels = logits.cpu()[~copies], labels[~copies]
        self.heldout_logits = logits
        return Scores.of(logits, labels)

    def record(self, values: Mapping[str, float]) -> None:
        self.module.record(values)


class UserModuleAdapter(ModuleAdapter):
    """Adapts a user's own module. Its first validation loader gives the held-out images."""

    def __init__(
        self,
        trainer: Trainer,
        module: LightningModule,
        network: nn.Module,
        train_data: Any,
        note: Callable[[str], None],
    ) -> None:
        self.trainer, self.module, self.note = trainer, module, note
        self.network = _frozen(trainer, network)
        self.heldout_loader = _loaders(trainer.val_dataloaders)[0]
        self._made_from = trainer.train_dataloader, trainer.val_dataloaders
        self._reuses_logits: bool | None = None
        self._scores: list[Scores] = []
        with self.network.measuring():
            if train_data is None:
                train_data = self._train_loader()
            self.train_images = images_of("The training data", train_data, self._to_device)
            self.heldout_images = images_of("Validation", self.heldout_loader, self._to_device)
            self._pool_rows(self.train_images)
            self._heldout_is_sharded = self._pool_rows(self.heldout_images)
            if isinstance(self.train_images, DatasetImages) and self.train_images.is_augmented():
                note(AUGMENTED)

    def is_current(self) -> bool:
        train, heldout = self._made_from
        return train is self.trainer.train_dataloader and heldout is self.trainer.val_dataloaders

    def watch_validation(self, hooks: ExitStack) -> None:
        self._calls = hooks.enter_context(linear_calls(self.network.module))

    def add_batch(self, outputs: Any, batch: Any) -> None:
        self._scores.append(self._scores_of(outputs, batch))

    def _scores_of(self, outputs: Any, batch: Any) -> Scores:
        images, labels = images_and_labels(batch)
        seen = self._calls[0].output if self._calls else logits_in(outputs)
        if self._reuses_logits and seen is not None and len(seen) == len(labels):
            return Scores.of(seen, labels)
        with self.network.measuring():
            logits = self.network.logits(images)
        if self._reuses_logits is None:
            self._check_logits(seen, logits)
        return Scores.of(logits, labels)

    def heldout_scores(self) -> Scores:
        scores, images = self._gathered_scores(), self.heldout_images
        count = len(scores.labels)
        if any(self.network.gather(count < len(images))):
            # Validation was cut short, and a loader's first images need not be a fair sample.
            return run_pass(self.network, images, images.proportional_rows(count)).scores
        return scores

    def _gathered_scores(self) -> Scores:
        own, self._scores = Scores.join(self._scores), []
        sampler, network = getattr(self.heldout_loader, "sampler", None), self.network
        if isinstance(sampler, DistributedSampler):
            # It deals the images out in turn, then repeats some to give all ranks as many.
            size = len(cast(Sequence[Any], sampler.dataset))
            own = own.select(slice(math.ceil((size - sampler.rank) / sampler.num_replicas)))
            return Scores.join(network.gather(own))
        first, *others = network.gather(own)
        sharded = self._heldout_is_sharded
        if not isinstance(self.heldout_images, DatasetImages):  # A stream has no indices to tell.
            sharded = not any(_same_images(first, other) for other in others)
        return Scores.join([first, *others]) if sharded else first

    def record(self, values: Mapping[str, float]) -> None:
        # All ranks hold the values already. These flags skip a reduction and its warning.
        floats = {key: float(value) for key, value in values.items()}
        self.module.log_dict(floats, sync_dist=True, rank_zero_only=True)

    def _pool_rows(self, images: Images) -> bool:
        """Give each rank the images of all ranks. Return whether no two ranks had the same one."""
        if not isinstance(images, DatasetImages):
            return False
        drawn = torch.cat(self.network.gather(images.indices))
        distinct = drawn.unique()
        images.indices = distinct[distinct < len(cast(Sequence[Any], images.loader.dataset))]
        return len(distinct) == len(drawn)

    def _check_logits(self, seen: Tensor | None, logits: Tensor) -> None:
        """Decide on the first batch whether the step's logits are the network's, and reusable."""
        self._reuses_logits = seen is not None and same_predictions(
            seen, logits, FULL_PRECISION_TOLERANCE
        )
        again = self._calls[0].output if self._calls else logits
        if seen is None or seen.shape != again.shape:
            return
        if not same_predictions(seen, again, HALF_PRECISION_TOLERANCE):
            self.note(
                "validation_step gets other logits than the network does from the batch's images, "
                "and the bounds are for the latter. Move any preprocessing into forward."
            )

    def _train_loader(self) -> Any:
        loaders = _loaders(self.trainer.train_dataloader)
        for owner in datamodule_of(self.trainer), self.module:
            if not loaders and overrides_hook(owner, "train_dataloader"):  # Under `validate`.
                loaders = _loaders(owner.train_dataloader())
        # A pass over a stream might not end, and would change what training sees next.
        if len(loaders) != 1 or not is_indexable(loaders[0]):
            raise InputError(f"The bounds need one indexable training set. {GIVE_TRAIN_DATA}")
        return loaders[0]

    def _to_device(self, batch: Any) -> Any:
        return as_validation_gets_it(self.trainer, self.module, batch)


def early_stopping_warnings(trainer: Trainer) -> list[str]:
    """Say why the bounds are not certified, if the Trainer stops early on a held-out value."""
    callbacks = [
        {"class_path": type(callback).__name__, "init_args": {"monitor": callback.monitor}}
        for callback in trainer.early_stopping_callbacks
    ]
    return broken_conditions({"config": {"trainer": {"callbacks": callbacks}}})


def network_of(module: LightningModule) -> nn.Module:
    """Return the module itself if it has a `forward`, or else its one child that has weights."""
    if type(module).forward is not LightningModule.forward:
        return module
    children = [child for child in module.children() if list(child.parameters())]
    if len(children) != 1:
        raise InputError(
            f"{type(module).__name__} has no forward, so GeneralizationBounds cannot tell which "
            "part is the classifier. Define forward(images) to return logits."
        )
    return children[0]


def _same_images(first: Scores, second: Scores) -> bool:
    """Whether two ranks scored the same images, in any order and up to rounding."""
    ours, theirs = first.margins.sort().values, second.margins.sort().values
    if not len(ours) or ours.shape != theirs.shape:
        return False
    return bool((ours - theirs).abs().max() <= 1e-3 * ours.abs().max())


def _frozen(trainer: Trainer, network: nn.Module) -> FrozenNetwork:
    device = trainer.strategy.root_device
    return FrozenNetwork(network, device, trainer.global_rank, trainer.world_size)


def _loaders(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        return list(given.values())
    if isinstance(given, list | tuple):
        return list(given)
    return [] if given is None else [given]
