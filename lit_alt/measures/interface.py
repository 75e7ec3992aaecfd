"""What a generalization measure is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Samples:
    """The images that a measure may use. They include no held-out label.

    The images are normalised, not augmented, and on the network's device. Each set is in a fixed
    random order, so its first rows are a fair sample. It has at most 5,000 images, and fewer if
    they are large.

    Attributes:
        images: Labelled training images.
        labels: Their labels, as the network was trained on them.
        unlabelled: Held-out images.
        generator: A generator on the CPU, seeded alike for every run and every epoch.
        train_size: The number of labelled training images in all, m.
        initial: The network's parameters when training began, by name, if they are known.
    """

    images: Tensor
    labels: Tensor
    unlabelled: Tensor
    generator: torch.Generator
    train_size: int | None = None
    initial: Mapping[str, Tensor] | None = None


class Measure(ABC):
    """A number that is meant to predict the generalization gap without held-out labels.

    List a subclass in `bounds.measures` by its `class_path`. Each value that it returns is
    recorded as `measure/NAME`. A value that is not finite is left out.

    Attributes:
        costly: Whether to measure only the final weights, rather than at every epoch.
        invariant: Whether rescaling a convolution and the batch norm after it, which keeps the
            network's function, also keeps the value. It is None where nobody has checked.

    Example:
        ```python
        class WeightNorm(Measure):
            def __call__(self, network, samples):
                return {"weight_norm": sum(p.square().sum().item() for p in network.parameters())}
        ```
    """

    costly: ClassVar[bool] = False
    invariant: ClassVar[bool | None] = None

    @abstractmethod
    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        """Return values by name. The network is in eval mode, and gradients are off.

        Both arguments are copies that the measure may change. For gradients, use
        `torch.enable_grad()`. With `model.test_views`, the network averages those views, and its
        layers are under `network.backbone`.
        """
