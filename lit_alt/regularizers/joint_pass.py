"""A forward pass in which several views of a batch share batch statistics and dropout masks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from lit_alt.errors import InputError
from lit_alt.regularizers.base import logits_of
from lit_alt.utils.seeding import rewound_dropout

MASKING_FUNCTIONS = (
    functional.dropout,
    functional.dropout1d,
    functional.dropout2d,
    functional.dropout3d,
    functional.alpha_dropout,
    functional.feature_alpha_dropout,
    Tensor.bernoulli_,  # Stochastic depth.
)


def joint_pass(network: nn.Module, views: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Each view's logits, under the same batch-norm statistics and the same dropout masks.

    The views form one batch, which shares the statistics; each mask is then repeated for them.
    """
    images = torch.cat(list(views))
    masks = _RepeatedMasks(len(views), images)
    # A compiled graph draws its own masks.
    with torch.compiler.set_stance("force_eager"), masks:
        logits = logits_of(network, images)
    masks.require_no_other_draws()
    return logits.chunk(len(views))


class _RepeatedMasks(TorchFunctionMode):
    """Gives each view of the batch the same mask, whenever a masking function is called."""

    def __init__(self, views: int, images: Tensor) -> None:
        super().__init__()
        self.views = views
        self.rows = len(images)
        self.device = images.device
        self.state = _random_state(self.device)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function not in MASKING_FUNCTIONS or not args[0].ndim or len(args[0]) % self.rows:
            return function(*args, **kwargs)
        self.require_no_other_draws()
        whole, *settings = args
        # Copies, because the function may work in place.
        *parts, last = (part.clone() for part in whole.chunk(self.views))
        masked = []
        for part in parts:
            with rewound_dropout(self.device):
                masked.append(function(part, *settings, **kwargs))
        masked.append(function(last, *settings, **kwargs))
        self.state = _random_state(self.device)
        in_place = function is Tensor.bernoulli_ or kwargs.get("inplace")
        return whole.copy_(torch.cat(masked)) if in_place else torch.cat(masked)

    def require_no_other_draws(self) -> None:
        if not torch.equal(self.state, _random_state(self.device)):
            raise InputError(
                "The backbone draws random numbers that its views cannot share, such as dropout "
                "inside attention. Turn that off, or choose another model.regularizer."
            )


def _random_state(device: torch.device) -> Tensor:
    """Return the device's random state. The host keeps it, so this waits for nothing."""
    if device.type in ("cpu", "meta"):
        return torch.get_rng_state()
    return torch.get_device_module(device).get_rng_state(device)
