"""Mean Teacher: Tarvainen and Valpola (2017), arXiv 1703.01780."""

import copy
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lit_alt.errors import check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.pi_model import gaussian_ramp, noisy_view
from lit_alt.regularizers.views import fit_plus_consistency


class MeanTeacher(Regularizer):
    """Cross-entropy on one noisy view, plus its squared softmax difference from a teacher's view.

    After each step, teacher = decay · teacher + (1 − decay) · network. The teacher's weights are
    never narrower than float32.

    Args:
        weight: The factor on the difference, which is averaged over images and classes.
        noise: The standard deviation of the Gaussian noise on normalised images.
        ramp: The fraction of the run over which the weight rises.
        decay: The teacher's decay after the ramp.
        ramp_decay: Its decay during the ramp, while the network changes fast.
    """

    teacher: nn.Module

    def __init__(
        self,
        weight: float = 100.0,
        noise: float = 0.15,
        ramp: float = 80 / 300,
        decay: float = 0.999,
        ramp_decay: float = 0.99,
    ) -> None:
        super().__init__()
        check_range("weight", weight, 0)
        check_range("noise", noise, 0)
        check_range("ramp", ramp, 0, 1)
        check_range("decay", decay, 0, 1)
        check_range("ramp_decay", ramp_decay, 0, 1)
        self.weight = weight
        self.noise = noise
        self.ramp = ramp
        self.decay = decay
        self.ramp_decay = ramp_decay
        self.is_ramping = ramp > 0

    def on_network_ready(self, network: nn.Module) -> None:
        self.teacher = copy.deepcopy(network).requires_grad_(False)._apply(_widened)

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        if not hasattr(self, "teacher"):  # A plain loop need not call the hook.
            self.on_network_ready(network)
        self.is_ramping = step.fraction < self.ramp
        images = batch.all_images()
        logits = logits_of(network, noisy_view(images, step, self.noise))
        with torch.no_grad():
            targets = logits_of(self.teacher, _widened(noisy_view(images, step, self.noise)))
        consistency = mse_loss(logits.softmax(dim=1), targets.softmax(dim=1))
        weight = self.weight * gaussian_ramp(step.fraction, self.ramp)
        return fit_plus_consistency(batch, [logits], consistency, weight)

    def on_optimizer_step(self, network: nn.Module) -> None:
        average = get_ema_multi_avg_fn(self.ramp_decay if self.is_ramping else self.decay)
        weights = [_widened(weight) for weight in network.parameters()]
        average(list(self.teacher.parameters()), weights, None)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow each `to`, except into half precision, where an update would be rounded away."""

        def convert(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            return tensor.to(converted.device) if _is_half(converted) else converted

        return super()._apply(convert, recurse)


def _is_half(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.bfloat16, torch.float16)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if _is_half(tensor) else tensor
