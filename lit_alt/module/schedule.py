"""The learning rate over a run."""

import math
from dataclasses import dataclass
from typing import Literal

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import GradientAccumulationScheduler

from lit_alt.errors import InputError, check_choice, check_positive, check_range
from lit_alt.utils.lightning_fixes import callbacks_of

ScheduleShape = Literal["step", "cosine"]


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, then steps or half a cosine. All times are fractions of the run."""

    shape: ScheduleShape
    warmup: float
    milestones: tuple[float, ...]
    decay: float

    def __post_init__(self) -> None:
        check_choice("model.lr_schedule", self.shape, ScheduleShape)
        if not 0 <= self.warmup < 1:
            raise InputError(
                "model.lr_warmup, as a fraction of the run, must be at least 0 and below 1, "
                f"not {self.warmup}."
            )
        for milestone in self.milestones:
            check_range("model.lr_milestones, as fractions of the run,", milestone, 0, 1)
        check_positive("model.lr_decay", self.decay)

    def factor(self, done: float) -> float:
        """The factor on the optimizer's rate once the fraction `done` of the steps is taken."""
        rise = done / self.warmup if done < self.warmup else 1
        if self.shape == "step":
            return rise * self.decay ** sum(done >= point for point in self.milestones)
        fallen = max(done - self.warmup, 0) / (1 - self.warmup)
        return rise * (1 + math.cos(math.pi * fallen)) / 2


def planned_steps(trainer: Trainer) -> float:
    """The run's optimizer steps. Lightning's estimate ignores a schedule of accumulation."""
    steps, epochs = trainer.estimated_stepping_batches, range(trainer.max_epochs or 0)
    for callback in callbacks_of(trainer):
        if isinstance(callback, GradientAccumulationScheduler) and epochs:
            sizes = map(callback.get_accumulate_grad_batches, epochs)
            steps = min(steps, sum(math.ceil(trainer.num_training_batches / n) for n in sizes))
    return max(steps, 1)
