"""The weights from which a network started, and how a checkpoint keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from lit_alt.measures.wide_resnet_norms import Weights, linear_parts, wide_resnet_in

LEADING_VALUES = 4


@dataclass
class Snapshot:
    """Tensors from before training.

    A resumed run builds them again from its seed. The first few values of each, which its
    checkpoint holds, tell whether that gave the same ones.
    """

    tensors: Weights | None = None
    leading_values: Tensor | None = None

    @property
    def verified(self) -> Weights | None:
        """The tensors, unless a checkpoint shows that its run began with others."""
        if not self.tensors:
            return None
        found, stored = _leading_values(self.tensors), self.leading_values
        # Up to rounding, in which processors differ.
        if stored is None or (found.shape == stored.shape and found.allclose(stored, atol=1e-5)):
            return self.tensors
        return None


class InitialWeights:
    """Remembers a network as it was before training, for the terms that are distances from it.

    Attributes:
        layers: A WideResNet's linear maps, for the spectral terms.
        parameters: The backbone's parameters, for `Samples.initial`.
    """

    def __init__(self) -> None:
        self.layers, self.parameters = Snapshot(), Snapshot()

    def watch_layers(self, module: nn.Module) -> None:
        """Remember the layers of the module's WideResNet, if it has one."""
        network = wide_resnet_in(module)
        self.layers = Snapshot()
        if network:
            layers = linear_parts(network)
            self.layers = Snapshot(layers, _leading_values(layers))

    def watch_parameters(self, backbone: nn.Module, copy: bool) -> None:
        """Remember the parameters. Without `copy`, keep only enough to recognise them later."""
        named = backbone.named_parameters()
        known = {name: w.detach() for name, w in named if not nn.parameter.is_lazy(w)}
        self.parameters = Snapshot(leading_values=_leading_values(known) if known else None)
        if copy:
            self.parameters.tensors = {name: w.to("cpu", copy=True) for name, w in known.items()}

    def state_dict(self, in_full: bool) -> dict[str, Any]:
        """Return a few values that identify the initial weights, and with `in_full` them all."""
        state: dict[str, Any] = {
            "initial_weights": self.layers.leading_values,
            "initial_parameters": self.parameters.leading_values,
        }
        if in_full:
            state |= {"initial": self.layers.tensors, "initial_values": self.parameters.tensors}
        return {key: value for key, value in state.items() if value is not None}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if "initial" in state:  # The run began with loaded weights, which no seed rebuilds.
            self.layers, self.parameters = Snapshot(_on_cpu(state["initial"])), Snapshot()
        if "initial_values" in state:
            self.parameters.tensors = _on_cpu(state["initial_values"])
        if "initial_weights" in state:
            self.layers.leading_values = state["initial_weights"].cpu()
        if "initial_parameters" in state:
            self.parameters.leading_values = state["initial_parameters"].cpu()


def _leading_values(weights: Weights) -> Tensor:
    return torch.cat([w.flatten()[:LEADING_VALUES].float().cpu() for w in weights.values()])


def _on_cpu(weights: Weights | None) -> Weights | None:
    return weights and {name: weight.cpu() for name, weight in weights.items()}
