"""A WideResNet as a chain of affine layers, each with its norms."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from lit_alt.measures.frozen import (
    FrozenNetwork,
    logits_of_batches,
    same_predictions,
    single_view_of,
)
from lit_alt.models import WideResNet
from lit_alt.theory.norms import conv_power_iteration, norm_21
from lit_alt.theory.spectral import Chain, Layer, Residual
from lit_alt.utils.seeding import seeded_generator

Weights = Mapping[str, Tensor]
ConvNorm = Callable[[str, nn.Conv2d, torch.Size], float]  # From its name and its input's shape.
# After DDP, a batch norm is of another class than before.
AFFINE = nn.Conv2d, nn.Linear, _BatchNorm


def wide_resnet_in(module: nn.Module) -> WideResNet | None:
    """Find the module's one WideResNet. A teacher's copy beside its `backbone` does not count."""
    if type(backbone := getattr(module, "backbone", None)) is WideResNet:
        return backbone
    found = [layer for layer in module.modules() if type(layer) is WideResNet]
    return found[0] if len(found) == 1 else None


def linear_parts(network: WideResNet) -> dict[str, Tensor]:
    """Copy each layer's weights. Those of a batch norm are its scales in eval mode."""
    return {
        name: _linear_part(layer).detach().to("cpu", copy=True)
        for name, layer in network.named_modules()
        if isinstance(layer, AFFINE)
    }


class PowerIteration:
    """Estimates a convolution's norm from below, starting from the vector it last ended on."""

    def __init__(self) -> None:
        self.vectors: dict[str, Tensor] = {}

    def __call__(self, name: str, conv: Any, shape: torch.Size) -> float:
        start = self.vectors.get(name)
        if start is None or start.shape != shape:
            start = torch.randn(shape, generator=seeded_generator(0, "power iteration", name))
        weight = conv.weight.to(torch.promote_types(conv.weight.dtype, torch.float32))
        norm, vector = conv_power_iteration(weight, start.to(weight), conv.stride, conv.padding)
        self.vectors[name] = vector.cpu()
        return norm


def as_chain(
    frozen: FrozenNetwork, image: Tensor, initial: Weights | None, conv_norm: ConvNorm
) -> tuple[Chain, dict[str, Layer]] | None:
    """Return the chain and its layers by name, or None if the network is not just a WideResNet.

    Distances are from the `initial` weights, or else from 0. A convolution's is that of its kernel.
    All ranks must call this.
    """
    network: Any = wide_resnet_in(frozen.module)
    if network is None:
        return None
    shapes, own_logits = _shapes_seen(network, image)
    plain_logits = logits_of_batches(single_view_of(frozen.module), [image])
    if not same_predictions(own_logits, plain_logits, tolerance=1e-4):
        return None
    names = {layer: name for name, layer in network.named_modules()}
    layers: dict[str, Layer] = {}

    def measure(module: Any) -> Layer:
        name, weight = names[module], _linear_part(module)
        input_shape, output_shape = shapes[module]
        if isinstance(module, nn.Conv2d):
            norm = conv_norm(name, module, input_shape)
        elif isinstance(module, nn.Linear):
            norm = float(torch.linalg.matrix_norm(weight.cpu().double(), ord=2))
        else:
            norm = float(weight.abs().max())
        offset = _bias_norm(module) * math.sqrt(math.prod(output_shape[2:]))
        return Layer(norm, _distance(weight, initial[name] if initial else None), offset)

    # Dealt out by size, so that the ranks get equal work.
    by_size = sorted((m for m in names if isinstance(m, AFFINE)), key=lambda m: m.weight.numel())
    own = {names[module]: measure(module) for module in by_size[frozen.rank :: frozen.world_size]}
    vectors, measured = getattr(conv_norm, "vectors", {}), dict[str, Layer]()
    for theirs, moved in frozen.gather((own, {n: vectors[n] for n in own if n in vectors})):
        measured |= theirs
        vectors |= moved

    def affine(*modules: Any) -> list[Layer]:
        kept = {names[m]: measured[names[m]] for m in modules if isinstance(m, AFFINE)}
        layers.update(kept)
        return list(kept.values())

    chain: list[Layer | Residual] = [*affine(network.stem)]
    for block in network.blocks:
        first, branch = affine(block.norm1), affine(block.conv1, block.norm2, block.conv2)
        if block.shortcut_reads_activation:
            chain += [*first, Residual(branch, affine(block.shortcut))]
        else:
            chain.append(Residual(first + branch, affine(block.shortcut)))
    pooling = Layer(1 / math.sqrt(math.prod(shapes[network.norm][1][2:])), distance=0)
    return [*chain, *affine(network.norm), pooling, *affine(network.head)], layers


def _shapes_seen(network: WideResNet, image: Tensor) -> tuple[dict[nn.Module, Any], Tensor]:
    shapes = {}

    def keep(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        shapes[layer] = inputs[0].shape, output.shape

    with ExitStack() as hooks:
        for layer in network.modules():
            hooks.enter_context(layer.register_forward_hook(keep))
        return shapes, network(image)


def _distance(weight: Tensor, start: Tensor | None) -> float:
    """The (2,1)-norm of the change in a weight. On a GPU it is computed there, for speed."""
    if weight.device.type == "cpu":
        return norm_21(weight, start)
    moved = weight.float() if start is None else weight.float() - start.float().to(weight.device)
    return float(moved.reshape(len(moved), -1).norm(dim=1).sum())


def _linear_part(layer: Any) -> Tensor:
    if isinstance(layer, nn.Conv2d | nn.Linear):
        return layer.weight
    return layer.weight / (layer.running_var + layer.eps).sqrt()


def _bias_norm(layer: Any) -> float:
    if isinstance(layer, nn.Conv2d | nn.Linear):
        return 0.0 if layer.bias is None else float(layer.bias.norm())
    return float((layer.bias - _linear_part(layer) * layer.running_mean).norm())
