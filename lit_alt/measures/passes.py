"""One forward pass over some images, shared among the ranks."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from lit_alt.measures.frozen import FrozenNetwork, same_predictions
from lit_alt.measures.images import Images
from lit_alt.measures.scores import Scores
from lit_alt.utils.layers import LinearCall, linear_calls

HALF_PRECISION_TOLERANCE = 0.05


class Head(NamedTuple):
    """The last linear layer, and the range and size of its inputs. All on the CPU."""

    weight: Tensor
    bias: Tensor
    low: Tensor
    high: Tensor
    sum_of_squares: float


class Pass(NamedTuple):
    """`head` is None if the logits do not come from a linear layer."""

    scores: Scores
    classes: int
    largest_input_norm: float
    head: Head | None
    features: Tensor | None = None


def run_pass(
    network: FrozenNetwork, images: Images, rows: Tensor, keep_features: bool = False
) -> Pass:
    """Score those `rows` of the images, and watch the last linear layer. Call it on all ranks."""
    scores: list[Scores] = []
    features: list[Tensor] = []
    classes, input_norm = 0, 0.0
    head, has_head = None, True
    with linear_calls(network.module) as calls:
        for inputs, labels in images.batches(network.share(rows)):
            logits = network.logits(inputs)
            if not scores:
                has_head = bool(calls) and _is_head(calls[0], logits)
            scores.append(Scores.of(logits, labels))
            classes = logits.shape[1]
            input_norm = max(input_norm, float(inputs.flatten(1).float().norm(dim=1).max()))
            if has_head:
                head = _widened(head, calls[0])
                if keep_features:
                    features.append(calls[0].features.cpu())
    kept = torch.cat(features) if features else None
    parts = network.gather(Pass(Scores.join(scores), classes, input_norm, head, kept))
    return _joined([part for part in parts if part.classes])


def _is_head(call: LinearCall, logits: Tensor) -> bool:
    if call.features.ndim != 2 or call.features.shape[1] != call.layer.in_features:
        return False
    plain = linear(call.features, call.layer.weight, call.layer.bias)
    return same_predictions(plain, logits, HALF_PRECISION_TOLERANCE)


def _widened(head: Head | None, call: LinearCall) -> Head:
    features = call.features.cpu().double()
    if head is None:
        weight = call.layer.weight.detach().cpu().double()
        bias = weight.new_zeros(len(weight))
        if call.layer.bias is not None:
            bias = call.layer.bias.detach().cpu().double()
        head = Head(weight, bias, features[0], features[0], 0.0)
    return _merged(head, features.amin(dim=0), features.amax(dim=0), float(features.square().sum()))


def _merged(head: Head, low: Tensor, high: Tensor, sum_of_squares: float) -> Head:
    low, high = head.low.minimum(low), head.high.maximum(high)
    return head._replace(low=low, high=high, sum_of_squares=head.sum_of_squares + sum_of_squares)


def _joined(parts: list[Pass]) -> Pass:
    head = parts[0].head
    for part in parts[1:]:
        other = part.head
        head = (
            _merged(head, other.low, other.high, other.sum_of_squares) if head and other else None
        )
    features = [part.features for part in parts if part.features is not None]
    return Pass(
        Scores.join(part.scores for part in parts),
        parts[0].classes,
        max(part.largest_input_norm for part in parts),
        head,
        torch.cat(features) if features else None,
    )
