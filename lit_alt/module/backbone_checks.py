"""Tries a backbone on a few images, so that a mismatch with the data shows before any training."""

from typing import Any

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn

from lit_alt.errors import InputError, describe_fault
from lit_alt.module.layout import use_contiguous_layout
from lit_alt.utils.layers import evaluating


def check_logits(output: Any, count: int, num_classes: int) -> None:
    """Require one logit for each class. Cross-entropy would accept more without complaint."""
    if not isinstance(output, Tensor):
        remedy = "Wrap it in a module that returns only the logits."
        if any("aux" in field for field in getattr(output, "_fields", ())):
            remedy = "Turn its auxiliary heads off: --model.backbone.aux_logits false."
        raise InputError(
            f"model.backbone returns a {type(output).__name__}, not a tensor of logits. {remedy}"
        )
    if output.shape != (count, num_classes):
        raise InputError(
            f"model.backbone returns shape {tuple(output.shape)} for {count} images, but the data "
            f"has {num_classes} classes. End it in a layer of {num_classes} logits; an argument "
            "called num_classes is filled in from the data."
        )


def are_probabilities(outputs: Tensor) -> bool:
    """Whether each row is non-negative and sums to 1, as after a softmax, up to rounding."""
    if not (outputs.is_floating_point() and len(outputs)):
        return False
    tolerance = max(1e-5, 2 * torch.finfo(outputs.dtype).eps)
    rows = outputs.detach().float()
    return bool(rows.min() >= 0 and ((rows.sum(dim=1) - 1).abs() < tolerance).all())


def try_evaluation(network: nn.Module, images: Tensor, num_classes: int) -> bool:
    """Check the network's output in eval mode.

    Returns whether this changed the network, by shaping lazy layers or by picking another layout.
    """
    was_lazy = any(map(nn.parameter.is_lazy, network.parameters()))
    try:
        with evaluating(network):
            logits, has_new_layout = _in_a_layout_that_works(network, images)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model.backbone cannot take the data's {_describe(images)}: {describe_fault(error)}.\n"
            "Set data.resize to the size that it needs, or set its own argument for the size, such "
            "as img_size. The channel count is filled in only for an argument called "
            "in_channels or in_chans."
        ) from error
    check_logits(logits, len(images), num_classes)
    return was_lazy or has_new_layout


def ends_in_softmax(network: nn.Module, images: Tensor) -> bool:
    with isolate_rng(include_cuda=False), evaluating(network):
        output = network(images)
    return isinstance(output, Tensor) and are_probabilities(output)


def refuse_softmax(network: nn.Module, images: Tensor) -> None:
    """Refuse to start training a network that returns probabilities."""
    if ends_in_softmax(network, images):
        raise InputError(
            "model.backbone returns probabilities, but losses and margins need logits. "
            "Remove its final softmax."
        )


def try_training(network: nn.Module, images: Tensor, num_classes: int) -> list[str]:
    """Make a forward and a backward pass. Returns the parameters that get no gradient."""
    try:
        logits = network.train()(images)
        check_logits(logits, len(images), num_classes)
        if logits.requires_grad:
            logits.sum().backward()
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model.backbone cannot train on a batch of {len(images)} of the data's "
            f"{_describe(images)}: {describe_fault(error)}."
        ) from error
    parameters = network.named_parameters()
    return [name for name, weights in parameters if weights.requires_grad and weights.grad is None]


def _in_a_layout_that_works(network: nn.Module, images: Tensor) -> tuple[Any, bool]:
    try:
        return network(images), False
    except RuntimeError:
        use_contiguous_layout(network)
        return network(images), True


def _describe(images: Tensor) -> str:
    channels, height, width = images.shape[1:]
    return f"{channels}-channel images of {height} × {width} pixels"
