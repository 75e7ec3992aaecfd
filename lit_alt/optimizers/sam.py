"""Sharpness-aware minimization: Foret, Kleiner, Mobahi and Neyshabur (2021), arXiv 2010.01412."""

from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import GradientAccumulationScheduler
from torch import Tensor, nn
from torch.nn.utils import get_total_norm
from torch.optim import SGD, Optimizer
from torch.optim.optimizer import ParamsT

from lit_alt.errors import InputError, check_range
from lit_alt.utils.lightning_fixes import callbacks_of
from lit_alt.utils.seeding import rewound_dropout


class SAM(SGD):
    """SGD on the gradient at w + radius · g / ‖g‖, where g is the gradient at the weights w.

    `step` needs a closure that computes the loss and its gradient, and calls it twice. Both calls
    draw the same dropout masks. During the second, `is_perturbed` is true. If `module` is set, as
    `Classifier` sets it, only the first call changes its buffers, such as batch norm's statistics.

        optimizer = SAM(network.parameters(), lr=0.1, momentum=0.9, radius=0.05)
        optimizer.module = network
        optimizer.step(lambda: cross_entropy(network(images), labels).backward())

    Args:
        params: The parameters to train.
        lr: The learning rate.
        radius: The L2 length of the step uphill, over all parameters together.
        kwargs: The other arguments of `torch.optim.SGD`.
    """

    is_perturbed = False
    module: nn.Module | None = None

    def __init__(
        self, params: ParamsT, lr: float = 1e-3, radius: float = 0.05, **kwargs: Any
    ) -> None:
        check_range("model.optimizer.radius", radius, 0)
        super().__init__(params, lr, **kwargs)
        self.radius = radius

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if closure is None:
            raise InputError("SAM.step needs a closure that computes the loss and its gradient.")
        weights = [weight for group in self.param_groups for weight in group["params"]]
        buffers = list(self.module.buffers()) if self.module is not None else []
        buffers_before = _copies_of(buffers)
        with rewound_dropout(weights[0].device):
            loss = self._backward(closure)

        weights = [weight for weight in weights if weight.grad is not None]
        # Subtracting the step again would round. All is restored in place, because a CUDA graph
        # is recorded anew for a tensor at another address.
        saved = _copies_of(weights + buffers)
        _overwrite(buffers, buffers_before)
        self._step_uphill(weights)
        self.is_perturbed = True
        try:
            self._backward(closure)
        finally:
            self.is_perturbed = False
            _overwrite(weights + buffers, saved)

        # Not super().step(), which would run this optimizer's step hooks a second time.
        descent = SGD(self.param_groups)
        descent.state = self.state
        descent.step()
        return loss

    def _step_uphill(self, weights: list[Any]) -> None:
        scale = self.radius / (get_total_norm([weight.grad for weight in weights]) + 1e-12)
        for weight in weights:
            weight.addcmul_(weight.grad, scale, value=-1 if self.defaults["maximize"] else 1)

    def _backward(self, closure: Callable[[], Any]) -> Any:
        self.zero_grad()
        with torch.enable_grad():
            return closure()


def _copies_of(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.clone() for tensor in tensors]


def _overwrite(tensors: list[Tensor], values: list[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)


def accumulates(trainer: Trainer) -> bool:
    """Whether some epoch adds up the gradients of several batches for one step."""
    return trainer.accumulate_grad_batches > 1 or any(
        isinstance(callback, GradientAccumulationScheduler) for callback in callbacks_of(trainer)
    )


def check_can_repeat_passes(optimizer: Optimizer, trainer: Trainer) -> None:
    """Refuse SAM where the closure that Lightning gives it would not repeat the whole step."""
    if isinstance(optimizer, SAM) and (accumulates(trainer) or trainer.precision == "16-mixed"):
        raise InputError(
            "SAM computes each step's gradient twice, which Lightning cannot do with "
            "trainer.accumulate_grad_batches or with trainer.precision 16-mixed. "
            "Raise data.batch_size instead, and use bf16-mixed or 32-true."
        )
