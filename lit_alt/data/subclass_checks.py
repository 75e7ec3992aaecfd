"""Checks what a subclass of ImageDataModule declares, and what its `read` returns."""

import math
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.data.splits import Split
from lit_alt.errors import InputError

REQUIRED = {
    "reference_size": "Call super().__init__(**kwargs) in its __init__.",
    "num_classes": "Set it in the class or its __init__, such as num_classes = 10.",
    "preprocessing": (
        "Set it in the class or its __init__, such as "
        "preprocessing = Preprocessing(mean=(128,), std=(64,), padding=2, flip=False)."
    ),
}


def check_attributes(data: Any) -> None:
    """Require a usable `num_classes` and `preprocessing`."""
    owner = type(data).__name__
    for name, remedy in REQUIRED.items():
        if getattr(data, name, None) is None:
            raise InputError(f"{owner} has no {name}. {remedy}")
    if not isinstance(data.num_classes, Integral) or data.num_classes < 2:
        raise InputError(f"{owner}.num_classes must be an int above 1, not {data.num_classes!r}.")
    preprocessing = data.preprocessing
    if not isinstance(preprocessing, Preprocessing):
        raise InputError(f"{owner}.preprocessing is no Preprocessing. {REQUIRED['preprocessing']}")
    mean, std = preprocessing.mean, preprocessing.std
    if not (
        isinstance(mean, tuple)
        and isinstance(std, tuple)
        and len(std) in (1, len(mean))
        and all(map(math.isfinite, mean + std))
        and min(std) > 0
        and preprocessing.padding >= 0
    ):
        raise InputError(
            f"{owner} has {preprocessing}. mean and std must be tuples of one number a channel, "
            "with std above 0, and padding must be at least 0."
        )


def check_images(whole: Any, data: Any) -> None:
    """Require that what `data.read` returned is two splits that fit its attributes."""
    owner, preprocessing, num_classes = (
        type(data).__name__,
        data.applied_preprocessing,
        data.num_classes,
    )
    is_pair = isinstance(whole, tuple | list) and len(whole) == 2
    if not (is_pair and all(isinstance(split, Split) for split in whole)):
        raise InputError(
            f"{owner}.read must return two splits: Split(train_images, train_labels), "
            "Split(test_images, test_labels)."
        )
    for name, split in zip(("training", "test"), whole, strict=True):
        _check_split(split, f"{owner}'s {name}", len(preprocessing.mean))
        check_labels(split.labels, f"{owner}'s {name}", num_classes)
    _check_scale(preprocessing, whole[0].images, owner)


def check_labels(labels: Tensor, whose: str, num_classes: int) -> None:
    low, high = int(labels.min()), int(labels.max())
    if low < 0 or high >= num_classes:
        remedy = "Renumber them, or correct num_classes."
        if low == -1:
            remedy += " If -1 marks unlabelled images, save the data as an .npz file for Custom."
        raise InputError(
            f"{whose} labels run from {low} to {high}, but {num_classes} classes are numbered "
            f"0 to {num_classes - 1}. {remedy}"
        )


def _check_split(split: Split, whose: str, channels: int) -> None:
    images, labels = split.images, split.labels
    for name, tensor, dtype, remedy in (
        ("images", images, torch.uint8, "Scale them to 0 to 255, then call .to(torch.uint8)."),
        ("labels", labels, torch.int64, "Call .long() on them."),
    ):
        if not isinstance(tensor, Tensor):
            kind = type(tensor).__name__
            raise InputError(f"{whose} {name} must be a tensor, not {kind}. Use torch.as_tensor.")
        if tensor.dtype != dtype:
            raise InputError(f"{whose} {name} must be {dtype}, not {tensor.dtype}. {remedy}")
    if images.ndim != 4 or images.shape[3] != channels:
        remedy = "Give preprocessing a mean and a std for each channel."
        if images.ndim == 3:
            remedy = "For grey images, add the axis: images[..., None]."
        elif images.ndim == 4 and images.shape[1] == channels:
            remedy = "Put the channels last: images.permute(0, 2, 3, 1)."
        raise InputError(
            f"{whose} images must have shape (count, height, width, {channels}), "
            f"not {tuple(images.shape)}. {remedy}"
        )
    if labels.shape != (len(images),) or not len(images):
        raise InputError(
            f"{whose} split has {len(images):,} images, and labels of shape {tuple(labels.shape)}. "
            "It needs at least one image, and one class number for each."
        )


def _check_scale(preprocessing: Preprocessing, images: Tensor, owner: str) -> None:
    """Refuse statistics for pixels from 0 to 1, such as torchvision's, which raise no error."""
    if max(preprocessing.std) < 1 and max(preprocessing.mean) <= 1 and images.max() > 127:
        raise InputError(
            f"{owner}'s mean and std look like those of pixels from 0 to 1, but its pixels run "
            "from 0 to 255. Multiply both by 255."
        )
