"""One training step on throwaway copies, which finds faults before anything is written."""

import copy
from typing import Any, NamedTuple

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import Split
from lit_alt.errors import InputError, describe_fault
from lit_alt.models.checks import try_training
from lit_alt.module import Classifier, trial_images
from lit_alt.regularizers import Batch, Losses, Regularizer, Step
from lit_alt.seeding import seeded_generator
from lit_alt.sharding import Shard

STEP_IMAGES = 2


class TrialStep(NamedTuple):
    batch: Batch
    losses: Losses
    inputs: list[Tensor]  # What the network was given, pass by pass.


def try_parts(model: Classifier, data: ImageDataModule, trainer: Trainer) -> float:
    """Check that the parts can train together. Returns a step's operations for each image."""
    data.check_batch_size(trainer.world_size)
    model.check_backbone(data)
    with isolate_rng(include_cuda=False):
        network, regularizer = trial_copies(model.backbone, model.regularizer)
        _try_network(network, data, trainer)
        try:
            with FlopCounterMode(display=False) as counter:
                trial_step(network, regularizer, data, STEP_IMAGES).losses.total.backward()
        except InputError:
            raise
        except Exception as error:
            # A method may need the GPU or the other ranks, and this step has neither.
            if trainer.strategy.root_device.type != "cpu" or trainer.world_size > 1:
                return 0.0
            raise InputError(
                f"model.regularizer cannot take a step: {describe_fault(error)}."
            ) from error
    return counter.get_total_flops() / STEP_IMAGES


def trial_copies(network: nn.Module, regularizer: Regularizer) -> tuple[nn.Module, Regularizer]:
    """Copies in training mode, in float32 on the CPU."""
    try:
        network, regularizer = copy.deepcopy((network, regularizer))
    except Exception as error:
        raise InputError(f"The model cannot be copied: {describe_fault(error)}.") from error
    return network.cpu().float().train(), regularizer.cpu().float().train()


def trial_step(
    network: nn.Module, regularizer: Regularizer, data: ImageDataModule, size: int
) -> TrialStep:
    """Compute the loss of `size` training images, as at the end of a run. It changes the parts."""

    def some_of(split: Split) -> tuple[Tensor, Tensor]:
        order = torch.randperm(len(split), generator=seeded_generator(data.seed, "views"))
        return split.batch(order[torch.arange(size) % len(split)])

    def record(_: nn.Module, arguments: tuple[Any, ...]) -> None:
        inputs.append(arguments[0].detach().clone())

    splits, inputs = data.splits, list[Tensor]()
    unlabelled = None if splits.labelled is splits.train else some_of(splits.train)[0]
    reference = some_of(splits.reference)[0] if splits.reference else None
    batch = Batch(*some_of(splits.labelled), unlabelled, reference)
    generator = seeded_generator(data.seed, "views", "step")
    augment = data.preprocessing.augmenter(generator, Shard(), torch.float32)
    with network.register_forward_pre_hook(record), torch.compiler.set_stance("force_eager"):
        return TrialStep(batch, regularizer(network, batch, Step(1.0, generator, augment)), inputs)


def _try_network(network: nn.Module, data: ImageDataModule, trainer: Trainer) -> None:
    images = trial_images(network, data)
    if try_training(network, images, data.num_classes) and isinstance(
        trainer.strategy, DDPStrategy
    ):
        # DDP would wait for the unused parameters. Lightning has no public way to set this later.
        trainer.strategy._ddp_kwargs["find_unused_parameters"] = True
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
    last = len(data.splits.train) % data.batch_size or data.batch_size
    if repr(trainer.limit_train_batches) != "1.0":  # The epoch ends before its last batch.
        last = min(len(data.splits.train), data.batch_size)
    shares_statistics = trainer.world_size > 1 and trainer.strategy.root_device.type == "cuda"
    return last < 2 * trainer.world_size and not shares_statistics
