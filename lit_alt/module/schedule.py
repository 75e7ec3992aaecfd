"""The learning rate over a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import GradientAccumulationScheduler
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from lit_alt.errors import InputError, check_positive, check_range, describe_fault
from lit_alt.utils.lightning_fixes import callbacks_of

Shape = Callable[[float], float]

FALLING_SHAPES: dict[str, Shape] = {
    "cosine": lambda fallen: (1 + math.cos(math.pi * fallen)) / 2,
    "linear": lambda fallen: 1 - fallen,
}
POINTS_TRIED = 100


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, times the schedule's shape. All times are fractions of the run."""

    shape: str | Shape
    warmup: float
    milestones: tuple[float, ...]
    decay: float

    def __post_init__(self) -> None:
        if not 0 <= self.warmup < 1:
            raise InputError(
                "model.lr_warmup, as a fraction of the run, must be at least 0 and below 1, "
                f"not {self.warmup}."
            )
        for milestone in self.milestones:
            check_range("model.lr_milestones, as fractions of the run,", milestone, 0, 1)
        check_positive("model.lr_decay", self.decay)
        if self.shape not in ("step", *FALLING_SHAPES):
            _check_factors(_own_function(self.shape))

    def factor(self, done: float) -> float:
        """The factor on the optimizer's rate once the fraction `done` of the steps is taken."""
        rise = done / self.warmup if done < self.warmup else 1
        if self.shape == "step":
            return rise * self.decay ** sum(done >= point for point in self.milestones)
        if isinstance(self.shape, str) and self.shape in FALLING_SHAPES:
            return rise * FALLING_SHAPES[self.shape](max(done - self.warmup, 0) / (1 - self.warmup))
        return rise * float(_own_function(self.shape)(done))

    def scheduler(self, optimizer: Optimizer, total_steps: float) -> LambdaLR:
        """Build the scheduler. A group with `until` ends its schedule then, and stays at 0."""

        def factors_until(until: float) -> Callable[[int], float]:
            def factor(step: int) -> float:
                done = step / (until * total_steps)
                return 0.0 if until < 1 <= done else self.factor(min(done, 1))

            return factor

        ends = [group.get("until", 1) for group in optimizer.param_groups]
        return LambdaLR(optimizer, [factors_until(end) for end in ends])


def _own_function(shape: str | Shape) -> Shape:
    if callable(shape):
        return shape
    rule = "model.lr_schedule must be step, cosine, linear or the import path of a function"
    if "." not in str(shape):
        raise InputError(f"{rule}, not {shape!r}.")
    try:
        return resolve_name(shape)
    except Exception as error:
        raise InputError(f"{rule}. Importing {shape} gave {describe_fault(error)}.") from error


def _check_factors(function: Shape) -> None:
    for point in range(POINTS_TRIED):
        done = point / POINTS_TRIED
        try:
            factor = float(function(done))
        except Exception as error:
            raise InputError(
                "model.lr_schedule must take the fraction of the run and return a number. "
                f"At {done} it gave {describe_fault(error)}."
            ) from error
        check_range(f"model.lr_schedule's factor at {done} of the run", factor, 0)


def planned_steps(trainer: Trainer) -> float:
    """The run's optimizer steps. Lightning's estimate ignores a schedule of accumulation."""
    steps, epochs = trainer.estimated_stepping_batches, range(trainer.max_epochs or 0)
    for callback in callbacks_of(trainer):
        if isinstance(callback, GradientAccumulationScheduler) and epochs:
            sizes = map(callback.get_accumulate_grad_batches, epochs)
            steps = min(steps, sum(math.ceil(trainer.num_training_batches / n) for n in sizes))
    return max(steps, 1)
