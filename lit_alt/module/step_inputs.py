"""Applies a run's augmentation policy, label smoothing and mixing to one training step."""

from dataclasses import replace

import torch

from lit_alt.augmentation.augmenter import Augmenter
from lit_alt.augmentation.flips import AlternatingFlips
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.module.soft_labels import SoftLabels
from lit_alt.regularizers import Batch
from lit_alt.sharding import Shard


def apply_recipe(
    data: ImageDataModule,
    soft_labels: SoftLabels,
    batch: Batch,
    generator: torch.Generator,
    shard: Shard,
    dtype: torch.dtype,
    epoch: int = 0,
) -> tuple[Batch, Augmenter]:
    """Return the batch with the labels to train on, and the `Step.augment` that goes with them."""
    transform = data.applied_preprocessing
    crop_and_flip = transform.augmenter(generator, shard, dtype)
    augment = Augmenter(crop_and_flip, generator, shard, data.augmentation_policy)
    # Beside other images, an epoch makes many passes over some, which would all be mirrored alike.
    is_single_pass = batch.unlabelled is None and batch.reference is None
    if transform.flip and transform.flip_order == "alternating" and is_single_pass:
        augment = replace(augment, flips=AlternatingFlips(data.seed, epoch, batch))
    if not soft_labels:
        return batch, augment
    labels = soft_labels.smooth(batch.labels, data.num_classes, dtype)
    if soft_labels.mixup or soft_labels.cutmix:
        sides = transform.normalize(batch.images[:1], dtype).shape[2:]
        mixer = soft_labels.draw_mixer(batch, generator, shard, sides)
        labels, augment = mixer.mix_labels(labels), replace(augment, mix=mixer)
    return batch._replace(labels=labels), augment
