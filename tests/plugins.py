"""Parts that tests plug in by class path, as a user's package would."""

import os
import signal

import torch
from lightning.pytorch import Callback
from torch import nn

from lit_alt.regularizers import Standard


class NoBatchNorm(nn.Sequential):
    def __init__(self, num_classes: int, in_channels: int):
        super().__init__(
            nn.Conv2d(in_channels, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(144, num_classes)
        )


class NanLate(Standard):
    """NaN from the middle of the run on."""

    def forward(self, network, batch, step):
        losses = super().forward(network, batch, step)
        return losses._replace(total=losses.total * (torch.nan if step.fraction > 0.6 else 1))


class Interrupt(Callback):
    """Stops the run after the step in $STOP_AT_STEP, by $STOP_SIGNAL or else by an exception."""

    def on_train_batch_end(self, trainer, *_):
        if str(trainer.global_step) != os.environ.get("STOP_AT_STEP"):
            return
        if "STOP_SIGNAL" not in os.environ:
            raise InterruptedError
        if trainer.is_global_zero:
            os.kill(os.getpid(), signal.Signals[os.environ["STOP_SIGNAL"]])


class WithDropout(nn.Sequential):
    def __init__(self, num_classes: int):
        super().__init__(nn.Flatten(), nn.Linear(64, 32), nn.Dropout(), nn.Linear(32, num_classes))
