"""Margins, and the losses that are functions of them."""

import torch
from torch import Tensor


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """The true class's logit less the largest other one."""
    index = labels[:, None]
    return logits.gather(1, index)[:, 0] - logits.scatter(1, index, -torch.inf).amax(dim=1)


def margins_of_every_class(logits: Tensor) -> Tensor:
    """The margin that each image would have under each label, in the shape of `logits`."""
    top, second = logits.topk(2, dim=1).values.split(1, dim=1)
    return logits - torch.where(logits == top, second, top)


def zero_one_loss(margin: Tensor) -> Tensor:
    """1 unless the true class wins outright: a tie is an error."""
    return (~(margin > 0)).double()


def cross_entropies(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.log_softmax(dim=1).gather(1, labels[:, None])[:, 0]


def ramp_loss(margin: Tensor, gamma: float) -> Tensor:
    """1 up to margin 0, 0 from margin γ, and linear between."""
    return 1 - margin.double().clamp(0, gamma) / gamma
