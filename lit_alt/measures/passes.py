"""One forward pass over some images, shared among the ranks."""

from contextlib import ExitStack
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from lit_alt.measures.frozen import FrozenNetwork, same_predictions, single_view_of
from lit_alt.measures.images import Images
from lit_alt.measures.scores import Scores
from lit_alt.module.backbone_checks import are_probabilities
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
    """What a pass over some images found.

    Attributes:
        head: None if the logits do not come from a linear layer.
        gives_logits: False if the network ends in a softmax.
        logits: Each image's, if they were kept. Likewise `features`, the inputs of the head.
    """

    scores: Scores
    classes: int
    largest_input_norm: float
    head: Head | None
    gives_logits: bool
    logits: Tensor | None
    features: Tensor | None


def run_pass(network: FrozenNetwork, images: Images, rows: Tensor, keep: bool = False) -> Pass:
    """Score those `rows` of the images, and watch the last linear layer. Call it on all ranks.

    With `keep`, the result also holds each image's logits and features.
    """
    parts: list[Pass] = []
    for inputs, labels in images.batches(network.share(rows)):
        logits, call = _logits_and_head(network, inputs)
        logits, features = logits.cpu(), call.features.cpu() if call else None
        head = _head_of(call, parts[0].head if parts else None) if call else None
        parts.append(
            Pass(
                Scores.of(logits, labels),
                classes=logits.shape[1],
                largest_input_norm=float(inputs.flatten(1).float().norm(dim=1).max()),
                head=head,
                gives_logits=not are_probabilities(logits),
                logits=logits if keep else None,
                features=features if keep else None,
            )
        )
    own = _joined(parts) if parts else None
    return _joined([part for part in network.gather(own) if part])


def _logits_and_head(network: FrozenNetwork, inputs: Tensor) -> tuple[Tensor, LinearCall | None]:
    """Return the logits, and the last layer's call on the images as they are, if it is linear."""
    plain = single_view_of(network.module)
    views: list[tuple[list[LinearCall], Tensor]] = []
    with linear_calls(plain) as calls, ExitStack() as hooks:

        def end_of_view(module: nn.Module, inputs: Any, output: Tensor) -> None:
            views.append((list(calls), output))

        if plain is not network.module:
            hooks.enter_context(plain.register_forward_hook(end_of_view))
        logits = network.logits(inputs)
    # The first test view is the images as they are, so the head needs no further pass.
    plain_calls, plain_logits = views[0] if views else (calls, logits)
    if plain_calls and _is_head(plain_calls[0], plain_logits):
        return logits, plain_calls[0]
    return logits, None


def _is_head(call: LinearCall, logits: Tensor) -> bool:
    if call.features.ndim != 2 or call.features.shape[1] != call.layer.in_features:
        return False
    plain = linear(call.features, call.layer.weight, call.layer.bias)
    return same_predictions(plain, logits, HALF_PRECISION_TOLERANCE)


def _head_of(call: LinearCall, earlier: Head | None) -> Head:
    """Describe the head on one batch. An `earlier` batch's description already has its weights."""
    features, layer = call.features.cpu().double(), call.layer
    if earlier:
        weight, bias = earlier.weight, earlier.bias
    else:
        weight = layer.weight.detach().cpu().double()
        bias = weight.new_zeros(len(weight))
        if layer.bias is not None:
            bias = layer.bias.detach().cpu().double()
    low, high = features.aminmax(dim=0)
    return Head(weight, bias, low, high, float(features.square().sum()))


def _merged(first: Head, second: Head) -> Head:
    return first._replace(
        low=first.low.minimum(second.low),
        high=first.high.maximum(second.high),
        sum_of_squares=first.sum_of_squares + second.sum_of_squares,
    )


def _joined(parts: list[Pass]) -> Pass:
    """Join the passes of several batches, or of several ranks."""
    heads = [part.head for part in parts if part.head]
    logits = [part.logits for part in parts if part.logits is not None]
    features = [part.features for part in parts if part.features is not None]
    has_head = len(heads) == len(parts)
    return Pass(
        Scores.join(part.scores for part in parts),
        classes=parts[0].classes,
        largest_input_norm=max(part.largest_input_norm for part in parts),
        head=reduce(_merged, heads) if has_head else None,
        gives_logits=any(part.gives_logits for part in parts),
        logits=torch.cat(logits) if logits else None,
        features=torch.cat(features) if features and has_head else None,
    )
