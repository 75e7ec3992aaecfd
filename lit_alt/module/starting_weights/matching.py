"""Loads a state dict by one rule: everything but the heads must match."""

import logging
import sys
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from lit_alt.errors import InputError
from lit_alt.module.starting_weights.heads import Heads, fits, is_batch_counter
from lit_alt.module.starting_weights.state_dicts import Weights, first_few

log = logging.getLogger(__name__)

OTHER_SHAPE = "of another shape"


def load_matching(network: nn.Module, weights: Weights, source: str) -> list[str]:
    """Load the weights, or refuse them by the keys that do not fit.

    Returns the keys that keep their fresh values, because the weights have another head or none.
    """
    own, heads = network.state_dict(keep_vars=True), Heads(network)
    _check_values(weights, own, source)
    fitted = _for_own_channels(weights, network)
    if faults := _faults(fitted, own, heads):
        fitted = _for_own_channels(_converted_by_timm(weights, network), network)
        if _faults(fitted, own, heads):
            raise _does_not_fit(source, faults)

    fresh = heads.fresh_keys(fitted)
    loaded = {key: fitted[key] for key in own if key in fitted and key not in fresh}
    if resized := [k for k in loaded if k in weights and weights[k].shape != loaded[k].shape]:
        log.info(f"{source}: adapted to the network's channels or size are {first_few(resized)}.")
    if left_out := heads.foreign_keys(fitted):
        log.warning(
            f"{source} has heads that the network lacks. Left out are {first_few(left_out)}."
        )
    if fresh:
        log.warning(f"{source} has another head or none, so {first_few(fresh)} start afresh.")
    state: Any = OrderedDict(loaded)
    state._metadata = getattr(own, "_metadata", None)  # MNASNet loads nothing without its version.
    network.load_state_dict(state, strict=False)
    return fresh


def _check_values(weights: Weights, own: Weights, source: str) -> None:
    """Refuse tensors that hold no usable numbers."""
    for key, tensor in weights.items():
        if key in own and (fault := _fault_of(tensor, own[key])):
            raise InputError(
                f"{source}: {key} {fault}. Give other weights, as finite, dense floating-point "
                "tensors."
            )


def _fault_of(given: Tensor, own: Tensor) -> str:
    if given.is_meta:
        return "is a meta tensor, which has no values"
    if given.layout != torch.strided or given.is_nested:
        return "is a sparse or nested tensor"
    is_weight = isinstance(own, nn.Parameter)
    if given.is_quantized or (is_weight and own.is_floating_point() != given.is_floating_point()):
        return f"has the type {given.dtype}"
    # A buffer, such as a mask of attention, may hold infinities by design.
    may_be_infinite = not (is_weight or is_lazy(own) or own.isfinite().all())
    if not (may_be_infinite or given.float().isfinite().all()):
        return "holds NaN or infinity"
    return ""


def _faults(weights: Weights, own: Weights, heads: Heads) -> dict[str, list[str]]:
    """List the keys that break the rule, by the way in which they do."""
    exempt = {*heads.fresh_keys(weights), *heads.foreign_keys(weights)}
    needed = [key for key in own if key not in exempt and not is_batch_counter(key)]
    given = [key for key in weights if key not in exempt and not is_batch_counter(key)]
    faults = {
        "missing": [key for key in needed if key not in weights],
        "not in the network": [key for key in given if key not in own],
        OTHER_SHAPE: [
            f"{key} is {tuple(weights[key].shape)} for {tuple(own[key].shape)}"
            for key in needed
            if key in weights and not fits(weights[key], own[key])
        ],
    }
    return {fault: keys for fault, keys in faults.items() if keys}


def _does_not_fit(source: str, faults: dict[str, list[str]]) -> InputError:
    lines = [f"{source} does not fit the network. All but the heads must match:"]
    lines += [f"  {fault}: {first_few(keys)}" for fault, keys in faults.items()]
    lines.append("Give model.backbone the class and the arguments that these weights came from.")
    if list(faults) == [OTHER_SHAPE]:
        lines.append(
            "If they are for another image size, give that size to data.resize, and to the "
            "network's own argument for it, such as img_size."
        )
    return InputError("\n".join(lines))


def _for_own_channels(weights: Weights, network: nn.Module) -> Weights:
    """Turn kernels for colour into kernels for grey, or the reverse.

    Either way, the layer gives a grey image the output that it had before.
    """
    fitted = dict(weights)
    for name, layer in network.named_modules():
        kernel = weights.get(key := f"{name}.weight")
        if isinstance(layer, nn.Conv2d) and kernel is not None and kernel.ndim == 4:
            channels = kernel.shape[1], layer.in_channels, layer.groups
            if channels == (3, 1, 1):
                fitted[key] = kernel.float().sum(dim=1, keepdim=True)
            elif channels == (1, 3, 1):
                fitted[key] = kernel.float().repeat(1, 3, 1, 1) / 3
    return fitted


def _converted_by_timm(weights: Weights, network: nn.Module) -> Weights:
    """Let timm rescale position tables and rename other libraries' keys, if the network is its."""
    home = type(network).__module__
    convert = getattr(sys.modules.get(home), "checkpoint_filter_fn", None)
    if not (home.startswith("timm.") and convert):
        return weights
    try:
        return convert(dict(weights), network)
    except Exception:  # They are not for this network, and the refusal will say how.
        return weights
