"""One training step on throwaway copies, which finds faults before anything is written."""

import copy
import logging
from typing import Any, NamedTuple

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn
from torch.nn.functional import one_hot

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import Split
from lit_alt.errors import InputError, describe_fault
from lit_alt.module.backbone_checks import try_training
from lit_alt.module.classifier import Classifier
from lit_alt.module.fit_checks import check_new_training
from lit_alt.module.sample_images import trial_images
from lit_alt.module.soft_labels import HARD_LABELS, Mixer, SoftLabels
from lit_alt.module.step_inputs import apply_recipe
from lit_alt.optimizers.sam import check_can_repeat_passes
from lit_alt.regularizers import Batch, FixMatch, Losses, Regularizer, Step
from lit_alt.regularizers.late_parameters import LATE_PARAMETERS, has_late_parameters
from lit_alt.sharding import Shard
from lit_alt.training.cost import OperationCounter
from lit_alt.utils.lightning_fixes import allow_unused_parameters, layer_sync_of
from lit_alt.utils.seeding import seeded_generator

log = logging.getLogger(__name__)

STEP_IMAGES = 2


class TrialStep(NamedTuple):
    batch: Batch
    losses: Losses
    inputs: list[Tensor]  # What the network was given, pass by pass.


def try_parts(
    model: Classifier, data: ImageDataModule, trainer: Trainer, is_new: bool = True
) -> float:
    """Check that the parts can train together. Returns a step's operations for each image.

    Unless `is_new`, they belong to a stored run, which may go on as it began.
    """
    data.check_batch_size(trainer.world_size)
    model.check_backbone(data)
    if is_new:
        check_new_training(model.backbone, data, trainer)
    model.param_groups.match(model, data)
    _warn_if_threshold_is_out_of_reach(model, data.num_classes)
    with isolate_rng(include_cuda=False):
        network, regularizer = trial_copies(model.backbone, model.regularizer)
        _try_network(network, data, trainer)
        check_can_repeat_passes(model.build_optimizer(model.parameters()), trainer)
        try:
            if model.soft_labels:
                _try_probabilities(model, data)
            return _try_method(network, regularizer, data, model.soft_labels)
        except InputError:
            raise
        except Exception as error:
            # A method may need the GPU or the other ranks, and this step has neither.
            if trainer.strategy.root_device.type != "cpu" or trainer.world_size > 1:
                return 0.0
            raise InputError(
                f"model.regularizer cannot take a step: {describe_fault(error)}."
            ) from error


def trial_copies(network: nn.Module, regularizer: Regularizer) -> tuple[nn.Module, Regularizer]:
    """Copy both parts, and put the copies in training mode, in float32 on the CPU."""
    try:
        network, regularizer = copy.deepcopy((network, regularizer))
    except Exception as error:
        raise InputError(f"The model cannot be copied: {describe_fault(error)}.") from error
    return network.cpu().float().train(), regularizer.cpu().float().train()


def trial_step(
    network: nn.Module,
    regularizer: Regularizer,
    data: ImageDataModule,
    size: int,
    soft_labels: SoftLabels = HARD_LABELS,
    as_probabilities: bool = False,
) -> TrialStep:
    """Compute the loss of `size` training images, as at the end of a run. It changes the parts."""

    inputs: list[Tensor] = []

    def record(_: nn.Module, arguments: tuple[Any, ...]) -> None:
        inputs.append(arguments[0].detach().clone())

    batch = _sample_batch(data, size)
    if as_probabilities:
        batch = batch._replace(labels=one_hot(batch.labels, data.num_classes).float())
    generator = seeded_generator(data.seed, "views", "step")
    batch, augment = apply_recipe(data, soft_labels, batch, generator, Shard(), torch.float32)
    with network.register_forward_pre_hook(record), torch.compiler.set_stance("force_eager"):
        losses = regularizer(network, batch, Step(1.0, generator, augment))
    if isinstance(augment.mix, Mixer):
        augment.mix.check_use()
    return TrialStep(batch, losses, inputs)


def _sample_batch(data: ImageDataModule, size: int) -> Batch:
    """Make a batch with all that a training step's would have, from the same images each time."""

    def draw(split: Split, count: int) -> tuple[Tensor, Tensor, Tensor]:
        order = torch.randperm(len(split), generator=seeded_generator(data.seed, "views"))
        rows = order[torch.arange(count) % len(split)]
        images, labels = split.batch(rows)
        return images, labels, split.ids[rows]

    splits = data.splits
    images, labels, ids = draw(splits.labelled, size)
    batch = Batch(images, labels, ids=ids)
    if splits.labelled is not splits.train:
        images, _, ids = draw(splits.train, size * data.unlabelled_ratio)
        batch = batch._replace(unlabelled=images, unlabelled_ids=ids)
    if splits.reference:
        images, _, _ = draw(splits.reference, size)
        batch = batch._replace(reference=images)
    return batch


def _try_method(
    network: nn.Module, regularizer: Regularizer, data: ImageDataModule, soft_labels: SoftLabels
) -> float:
    """Compute a loss and its gradient. Returns the operations for each image."""
    known = [*network.parameters(), *regularizer.parameters()]
    with OperationCounter() as counter:
        total = trial_step(network, regularizer, data, STEP_IMAGES, soft_labels).losses.total
        if has_late_parameters(total, known):
            raise InputError(f"{type(regularizer).__name__} {LATE_PARAMETERS}")
        total.backward()
    return counter.total / STEP_IMAGES


def _try_probabilities(model: Classifier, data: ImageDataModule) -> None:
    """Require the same loss from classes as from rows of probabilities that mean the same."""

    def loss(as_probabilities: bool) -> Tensor:
        parts = trial_copies(model.backbone, model.regularizer)
        # With as many images as classes, a row of labels would broadcast against the batch.
        size = STEP_IMAGES + 1 if data.num_classes == STEP_IMAGES else STEP_IMAGES
        with isolate_rng(include_cuda=False):
            return trial_step(*parts, data, size, as_probabilities=as_probabilities).losses.total

    try:
        expected = loss(as_probabilities=False)
    except Exception:  # Either it takes only probabilities, or the step itself will fail too.
        return
    try:
        if torch.allclose(loss(as_probabilities=True), expected, rtol=1e-4, equal_nan=True):
            return
        cause = "they change its loss even when they are 0 and 1"
    except Exception as error:
        cause = describe_fault(error)
    raise InputError(
        "With model.label_smoothing, model.mixup or model.cutmix, batch.labels holds class "
        f"probabilities, and {type(model.regularizer).__name__} cannot take them: {cause}. "
        "Use the labels only through cross_entropy, or set those keys to 0."
    )


def _try_network(network: nn.Module, data: ImageDataModule, trainer: Trainer) -> None:
    images = trial_images(network, data)
    unused_parameters = try_training(network, images, data.num_classes)
    if unused_parameters:
        allow_unused_parameters(trainer)
    if _has_a_lone_image(data, trainer):
        try:
            try_training(network, images[:1], data.num_classes)
        except InputError as error:
            raise InputError(
                f"{error}\n{len(data.splits.train):,} images in batches of {data.batch_size} "
                "leave such a batch. Change data.batch_size or data.train_size."
            ) from error


def _has_a_lone_image(data: ImageDataModule, trainer: Trainer) -> bool:
    """Whether some rank gets a batch of one, on which batch norm may have nothing to average."""
    last = data.epoch_size % data.batch_size or data.batch_size
    limit = trainer.limit_train_batches
    if isinstance(limit, int) or limit < 1:  # The epoch ends before its last batch.
        last = min(len(data.splits.train), data.batch_size)
    shares_statistics = trainer.world_size > 1 and layer_sync_of(trainer) is not None
    return last < 2 * trainer.world_size and not shares_statistics


def _warn_if_threshold_is_out_of_reach(model: Classifier, classes: int) -> None:
    """Say if label smoothing teaches the network to stay below FixMatch's threshold."""
    smoothing, method = model.soft_labels.label_smoothing, model.regularizer
    aim = 1 - smoothing + smoothing / classes
    if isinstance(method, FixMatch) and method.threshold > aim:
        log.warning(
            f"model.label_smoothing aims at a confidence of {aim:.2f}, so few of FixMatch's "
            f"guesses will reach {method.threshold}. Lower model.regularizer.threshold."
        )
