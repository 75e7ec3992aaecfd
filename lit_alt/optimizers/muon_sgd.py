"""Muon for convolution kernels and SGD for the rest, as in Keller Jordan's airbench (2024)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.optimizer import ParamsT

from lit_alt.errors import InputError, check_range

NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_STEPS = 3
TINY = 1e-30  # Keeps a tensor of zeros from being divided by its norm of 0.


class MuonSGD(Optimizer):
    """Muon for kernels, which have three or more axes, and SGD with Nesterov momentum for the rest.

    A Muon step scales a kernel to a norm of sqrt(output channels), and subtracts `lr` times its
    orthogonalised momentum. At rate 0 it leaves the kernel alone.

    Each group of parameters becomes one for each of the three rates, so that any scheduler scales
    them all. A group's own `lr` replaces all three.

    Args:
        params: The parameters to train.
        lr: Muon's rate.
        momentum: Muon's Nesterov momentum.
        bias_lr: SGD's rate for vectors, such as biases, for a loss that is summed over the batch.
        head_lr: The same for matrices, such as the head's.
        sgd_momentum: SGD's Nesterov momentum.
        weight_decay: SGD's rate times its decay, for each image of a batch. Kernels have none.
        batch_size: The number of images over which the loss is a mean. SGD's rates are multiplied
            by it. lit_alt fills it in from the data.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 0.24,
        momentum: float = 0.6,
        bias_lr: float = 0.053,
        head_lr: float = 0.67,
        sgd_momentum: float = 0.85,
        weight_decay: float = 2e-6,
        batch_size: int | None = None,
    ) -> None:
        rates = {"lr": lr, "bias_lr": bias_lr, "head_lr": head_lr, "weight_decay": weight_decay}
        momenta = {"momentum": momentum, "sgd_momentum": sgd_momentum}
        for name, value in rates.items():
            check_range(f"MuonSGD's {name}", value, 0)
        for name, value in momenta.items():
            check_range(f"MuonSGD's {name}", value, 0, 1)
        if batch_size is not None:
            check_range("MuonSGD's batch_size", batch_size, 1)
        super().__init__(params, {**rates, **momenta, "batch_size": batch_size})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        has_own_rate = "lr" in param_group
        super().add_param_group(dict(param_group))
        whole = self.param_groups.pop()
        whole.pop("param_names", None)
        for rate_name in "lr", "head_lr", "bias_lr":
            params = [param for param in whole["params"] if _rate_name(param) == rate_name]
            rate = whole["lr" if has_own_rate else rate_name]
            if params or rate_name == "lr":  # The first group is Muon's, even with no kernel.
                self.param_groups.append(whole | {"params": params, "lr": rate, "full_lr": rate})

    def fill_in_batch_size(self, batch_size: int) -> None:
        """Set `batch_size` wherever none was given."""
        for group in self.defaults, *self.param_groups:
            group["batch_size"] = group["batch_size"] or batch_size

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        with torch.no_grad():
            for group in self.param_groups:
                for param in group["params"]:
                    if param.grad is None or not group["full_lr"]:
                        continue
                    if _rate_name(param) == "lr":
                        self._muon_step(param, param.grad, group)
                    else:
                        self._sgd_step(param, param.grad, group)
        return loss

    def _muon_step(self, kernel: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        direction = self._nesterov(kernel, gradient, group["momentum"])
        if group["lr"]:
            update = orthogonalize(direction.flatten(1)).view(kernel.shape)
            kernel.mul_(len(kernel) ** 0.5 / _norm(kernel))
            kernel.sub_(update, alpha=group["lr"])

    def _sgd_step(self, param: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        if group["batch_size"] is None:
            raise InputError("MuonSGD needs the batch_size over which the loss is a mean.")
        gradient = gradient.add(param, alpha=group["weight_decay"] / group["full_lr"])
        direction = self._nesterov(param, gradient, group["sgd_momentum"])
        param.sub_(direction, alpha=group["lr"] * group["batch_size"])

    def _nesterov(self, param: Tensor, gradient: Tensor, momentum: float) -> Tensor:
        state = self.state[param]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(param)
        return gradient.add(state["momentum_buffer"].mul_(momentum).add_(gradient), alpha=momentum)


def orthogonalize(matrix: Tensor) -> Tensor:
    """Push a matrix's singular values towards 1, by Newton-Schulz steps in float32 or wider."""
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    result = matrix.to(torch.promote_types(matrix.dtype, torch.float32))
    result = result / _norm(result)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=b, alpha=c), result, beta=a)
    return result


def _norm(tensor: Tensor) -> Tensor:
    return torch.linalg.vector_norm(tensor) + TINY


def _rate_name(param: Tensor) -> str:
    """The argument that gives this parameter's rate."""
    if param.ndim > 2:
        return "lr"
    return "head_lr" if param.ndim == 2 else "bias_lr"
