"""Checks the backbone against the data and the Trainer, before anything is trained or written."""

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.seed import isolate_rng
from torch import nn

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.errors import InputError
from lit_alt.models.trial import try_evaluation, try_training

# Not 2, so that a network which mixes up its axes cannot pass on two classes.
TRIAL_IMAGES = 3


def try_backbone(backbone: nn.Module, data: ImageDataModule, trainer: Trainer | None) -> None:
    """With a `trainer`, training is tried as well as evaluation."""
    test = data.splits.test
    weights = (tensor for tensor in backbone.parameters() if tensor.is_floating_point())
    like = next(weights, torch.empty(0))
    images, _ = test.batch(torch.arange(TRIAL_IMAGES) % len(test))
    images = data.preprocessing.normalize(images.to(like.device), like.dtype)
    with isolate_rng(include_cuda=False):
        try_evaluation(backbone, images, data.num_classes)
        if trainer is None:
            return
        unused = try_training(backbone, images, data.num_classes)
        if _has_a_lone_image(data, trainer):
            try:
                try_training(backbone, images[:1], data.num_classes)
            except InputError as error:
                raise InputError(
                    f"{error}\n{len(data.splits.train):,} images in batches of {data.batch_size} "
                    "leave such a batch. Change data.batch_size or data.train_size."
                ) from error
    if unused and isinstance(trainer.strategy, DDPStrategy):
        # DDP would wait for their gradients. Lightning has no public way to set this afterwards.
        trainer.strategy._ddp_kwargs["find_unused_parameters"] = True


def _has_a_lone_image(data: ImageDataModule, trainer: Trainer) -> bool:
    """Whether some rank gets a batch of one, on which batch norm may have nothing to average."""
    last = len(data.splits.train) % data.batch_size or data.batch_size
    if repr(trainer.limit_train_batches) != "1.0":  # The epoch ends before its last batch.
        last = min(len(data.splits.train), data.batch_size)
    shares_statistics = trainer.world_size > 1 and trainer.strategy.root_device.type == "cuda"
    return last < 2 * trainer.world_size and not shares_statistics
