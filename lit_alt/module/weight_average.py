"""The averaged model behind Lightning's `WeightAveraging` callbacks, such as configs/ema.yaml's."""

from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks.weight_averaging import EMAWeightAveraging, WeightAveraging
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from lit_alt.utils.lightning_fixes import averaged_model_of, callbacks_of, set_averaged_model


def replace_averaged_models(trainer: Trainer, model: LightningModule) -> None:
    """Give each averaging callback a `WeightAverage`, once it has set up PyTorch's own model."""
    for callback in callbacks_of(trainer):
        if not isinstance(callback, WeightAveraging):
            continue
        if type(averaged_model_of(callback)) is not AveragedModel:  # A subclass brought its own.
            continue
        stock = averaged_model_of(callback)
        avg_fn, multi_avg_fn = stock.avg_fn, stock.multi_avg_fn
        if type(callback) is EMAWeightAveraging:
            decay = avg_fn(1.0, 0.0, None)  # The callback keeps it only inside this function.
            avg_fn, multi_avg_fn = None, get_ema_multi_avg_fn(decay)
        average = WeightAverage(
            model, stock.n_averaged.device, avg_fn, multi_avg_fn, stock.use_buffers
        )
        if trainer.precision == "64-true":
            average.double()
        set_averaged_model(callback, average, swap=average.swap_with)


class WeightAverage(AveragedModel):
    """PyTorch's `AveragedModel`, with the same arguments and state, and three differences.

    A buffer that has no average, such as a table of indices, is copied. Updates are counted on the
    host, which then never waits for a GPU. And a validation rounds neither set of weights to the
    other's precision.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._is_averaged = [True for _ in self.module.parameters()]
        for buffer in self.module.buffers():
            has_average = buffer.is_floating_point() and bool(buffer.isfinite().all())
            self._is_averaged.append(self.use_buffers and has_average)
        self._updates = 0
        self._set_aside: list[Tensor] | None = None
        self.register_load_state_dict_post_hook(WeightAverage._read_count)

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        averages, currents, copies, sources = [], [], [], []
        tensors = zip(_tensors(self.module), _tensors(model), self._is_averaged, strict=True)
        for own, current, is_averaged in tensors:
            if is_averaged and self._updates > 0:
                averages.append(own)
                currents.append(current.to(own))
            else:
                copies.append(own)
                sources.append(current)
        if averages:
            self._move_towards(averages, currents)
        if copies:
            torch._foreach_copy_(copies, sources)
        self._updates += 1
        self.n_averaged.add_(1)

    @torch.no_grad()
    def swap_with(self, model: nn.Module) -> None:
        """Put the average into the model. The next call gives the model its own weights back."""
        if self._set_aside is None:
            device = self.n_averaged.device
            self._set_aside = [tensor.to(device, copy=True) for tensor in _tensors(model)]
            torch._foreach_copy_(_tensors(model), _tensors(self.module))
        else:
            torch._foreach_copy_(_tensors(model), self._set_aside)
            self._set_aside = None

    def _move_towards(self, averages: list[Tensor], currents: list[Tensor]) -> None:
        if self.multi_avg_fn:
            self.multi_avg_fn(averages, currents, self.n_averaged)
        elif self.avg_fn:
            for average, current in zip(averages, currents, strict=True):
                average.copy_(self.avg_fn(average, current, self.n_averaged))
        else:  # Every update counts equally.
            torch._foreach_lerp_(averages, currents, 1 / (self._updates + 1))

    def _read_count(self, _: Any) -> None:
        self._updates = int(self.n_averaged)


def _tensors(module: nn.Module) -> list[Tensor]:
    return [*module.parameters(), *module.buffers()]
