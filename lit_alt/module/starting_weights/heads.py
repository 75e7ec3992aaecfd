"""Says which layers are heads: the only part of a network that starting weights need not match."""

import re
from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn.parameter import is_lazy

HEAD_LAYERS = (nn.Linear, nn.BatchNorm1d, nn.LayerNorm)
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


class Heads:
    """A network's heads.

    A head is the last layer, with the linear layers and norms that come just before it in the same
    module. A layer beside it with as many outputs ends another head. The first layer is in none.
    """

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._own = network.state_dict(keep_vars=True)
        self._modules = {module for key in self._own for module in _modules_above(key)}
        self._layers = [name for name, layer in network.named_modules() if _is_layer(name, layer)]
        # Each is the names of its layers, and the one that ends in the last layer comes first.
        self._heads = [self._head_ending_in(last) for last in self._last_layers()]

    def holds(self, key: str) -> bool:
        """Whether one of the network's keys is in a head."""
        return any(key.startswith(f"{layer}.") for head in self._heads for layer in head)

    def fresh_keys(self, weights: Mapping[str, Tensor]) -> list[str]:
        """List the network's keys that start afresh, as `weights` have another head or none."""
        fresh: set[str] = set()
        for index, head in enumerate(self._heads):
            is_replaced = index == 0 and any(
                self._is_in_place_of_head(key, tensor)
                for key, tensor in weights.items()
                if key not in self._own
            )
            fresh.update(self._fresh_layers(head, weights, is_replaced))
        return [key for key in self._own if not fresh.isdisjoint(_modules_above(key))]

    def foreign_keys(self, weights: Mapping[str, Tensor]) -> list[str]:
        """List the keys of `weights` that the network lacks, and that belong to a head."""
        extra = {key: tensor for key, tensor in weights.items() if key not in self._own}
        with_matrix = {self._absent_module(key) for key in extra if extra[key].ndim == 2}
        further_heads = {module for module in with_matrix if self._may_be_further_head(module)}
        return [
            key
            for key, tensor in extra.items()
            if self._is_in_place_of_head(key, tensor) or self._absent_module(key) in further_heads
        ]

    def _last_layers(self) -> list[str]:
        names = self._layers[1:]
        if not names:
            return []
        layers = {name: self._network.get_submodule(name) for name in self._layers}
        linear = [name for name in layers if isinstance(layers[name], nn.Linear)]
        last = names[-1]
        if isinstance(layers[last], CONVOLUTIONS):  # A linear head may be defined before the body.
            last = next((name for name in linear[::-1] if _depth(name) <= _depth(last)), last)
        beside = [
            name
            for name in linear
            if name != last and name in names and _depth(name) <= _depth(last) + 1
            if layers[name].out_features == getattr(layers[last], "out_features", None)
        ]
        return [last, *beside]

    def _head_ending_in(self, last: str) -> list[str]:
        siblings = self._children(_parent(last))
        head = [last]
        for name in reversed(siblings[: siblings.index(last)]):
            layer = self._network.get_submodule(name)
            if name == self._layers[0] or not isinstance(layer, HEAD_LAYERS):
                # The norms that follow the body directly are its own.
                while len(head) > 1 and head[0] not in self._layers:
                    head.pop(0)
                break
            head.insert(0, name)
        return head

    def _fresh_layers(
        self, head: list[str], weights: Mapping[str, Tensor], is_replaced: bool
    ) -> list[str]:
        """Return a head's layers from the first that does not load, unless that is a mismatch."""

        def loads(layer: str) -> bool:
            outputs = getattr(self._network.get_submodule(layer), "out_features", None)
            return all(
                key in weights and fits(weights[key], own, outputs)
                for key, own in self._tensors_of(layer).items()
            )

        for index, layer in enumerate(head):
            if loads(layer):
                continue
            own, later = self._tensors_of(layer), head[index + 1 :]
            is_absent = not any(key in weights for key in own)
            is_a_hole = bool(later) and all(map(loads, later))
            has_same_inputs = all(
                key in weights and (is_lazy(tensor) or weights[key].shape[1:] == tensor.shape[1:])
                for key, tensor in own.items()
            )
            if is_replaced or has_same_inputs or (is_absent and not is_a_hole):
                return head[index:]
            return []
        return head[-1:] if is_replaced else []

    def _is_in_place_of_head(self, key: str, tensor: Tensor) -> bool:
        """Whether a key that the network lacks is, say, fc.0.weight or fc2.weight for its fc."""
        if not self._heads or is_batch_counter(key):
            return False
        head = self._heads[0]
        home = _parent(head[-1])
        modules = [home] if home and self._children(home) == head else head
        if any(key.startswith(f"{module}.") for module in modules):
            return True
        return tensor.ndim <= 2 and _unnumbered(_parent(key)) in map(_unnumbered, head)

    def _may_be_further_head(self, module: str) -> bool:
        """Whether a module that the network lacks is beside its head, and is no further stage."""
        if not (self._heads and module):
            return False
        home = _parent(module)
        is_beside_head = not home or self._heads[0][-1].startswith(f"{home}.")
        return is_beside_head and _unnumbered(module) not in map(_unnumbered, self._children(home))

    def _absent_module(self, key: str) -> str:
        """Return the outermost module of a key that the network lacks, or ""."""
        return next((module for module in _modules_above(key) if module not in self._modules), "")

    def _children(self, parent: str) -> list[str]:
        """List a module's children that have any weights, by their full names."""
        children = self._network.get_submodule(parent).named_children()
        names = (f"{parent}.{name}".lstrip(".") for name, _ in children)
        return [name for name in names if name in self._modules]

    def _tensors_of(self, layer: str) -> dict[str, Tensor]:
        keys = (key for key in self._own if key.startswith(f"{layer}."))
        return {key: self._own[key] for key in keys if not is_batch_counter(key)}


def fits(given: Tensor, own: Tensor, outputs: int | None = None) -> bool:
    """Whether a tensor has the shape of the network's. A lazy layer knows only its `outputs`."""
    if is_lazy(own):
        return outputs is None or given.shape[:1] == (outputs,)
    return given.shape == own.shape


def is_batch_counter(key: str) -> bool:
    """Whether a key is batch norm's count of batches, which old files and frozen norms lack."""
    return key.endswith("num_batches_tracked")


def _is_layer(name: str, module: nn.Module) -> bool:
    """Whether a module has a matrix or a kernel of its own."""
    if not name or "parametrizations" in name:
        return False
    if isinstance(module, (nn.Linear, *CONVOLUTIONS)):
        return True
    return any(not is_lazy(own) and own.ndim > 1 for own in module.parameters(recurse=False))


def _modules_above(key: str) -> list[str]:
    return [key[: dot.start()] for dot in re.finditer(r"\.", key)]


def _parent(name: str) -> str:
    return name.rpartition(".")[0]


def _depth(name: str) -> int:
    return name.count(".")


def _unnumbered(name: str) -> str:
    """Drop a module's number: layer3 and layer4 are two of a kind. The root is like no other."""
    return re.sub(r"\d*$", "#", name, count=1) if name else ""
