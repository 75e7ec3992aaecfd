"""The values of one epoch, as they are collected."""

import logging
import math
import time
from collections.abc import Mapping

from torch import Tensor, nn

from lit_alt.errors import RunError
from lit_alt.module.tallies import Outputs, StepMeans
from lit_alt.regularizers import Losses
from lit_alt.sharding import Shard

log = logging.getLogger(__name__)

# The row has these under train/ itself, so a regularizer's log of that name is renamed.
RENAMED_LOGS = {name: f"regularizer_{name}" for name in ("loss", "count", "lr")}
DIVERGED = (
    "Training diverged: lower model.optimizer.lr or the regularizer's weight. "
    "Any checkpoint is from an earlier epoch."
)


class EpochRow:
    """Sums up an epoch's steps and its evaluation, and refuses values that are not finite.

    Attributes:
        training: What the training pass measured. It is empty until `end_training`.
        outputs: The logits and labels of the newest evaluation.
    """

    def __init__(self) -> None:
        self.outputs = Outputs()
        self._warned_of: set[str] = set()
        self.start(epoch=0)

    @property
    def values(self) -> dict[str, float]:
        return self.training | self._added

    def start(self, epoch: int) -> None:
        """Empty the row, and start its clock."""
        self.epoch = epoch
        self.training: dict[str, float] = {}
        self._added: dict[str, float] = {}
        self._step_means = StepMeans()
        self._images = self._batches = 0
        self._started_at = time.perf_counter()

    def add_step(self, batch_index: int, losses: Losses, shard: Shard, rate: float) -> None:
        """Count a training step. If the optimizer repeats it, as SAM does, the first counts."""
        if batch_index >= self._batches:
            self._batches = batch_index + 1
            self._images += shard.batch_size
            self._step_means.add({**self._renamed(losses.logs), "loss": losses.total}, shard.size)
        self._learning_rate = rate

    def require_finite_loss(self) -> None:
        step = self._step_means.first_non_finite("loss")
        if step is not None:
            raise RunError(
                f"The loss is not finite at step {step} of epoch {self.epoch}. {DIVERGED}"
            )

    def end_training(self) -> None:
        """Stop the clock, and take the means over all ranks' steps."""
        self.require_finite_loss()
        seconds = time.perf_counter() - self._started_at
        means = {"consistency": 0.0, **self._step_means.means()}
        self.training = {
            **{f"train/{name}": mean for name, mean in means.items()},
            "train/count": self._images,
            "train/lr": float(self._learning_rate),
            "time/train_s": seconds,
            "time/images_per_s": self._images / seconds,
        }

    def add(self, values: Mapping[str, float]) -> None:
        for key, value in values.items():
            if not math.isfinite(value):
                raise RunError(f"{key} is {value} in epoch {self.epoch}. {DIVERGED}")
            self._added[key] = value

    def _renamed(self, logs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        for name in (logs.keys() & RENAMED_LOGS) - self._warned_of:
            self._warned_of.add(name)
            log.warning(
                f"train/{name} is lit_alt's own key, so the regularizer's log {name!r} is "
                f"recorded as train/{RENAMED_LOGS[name]}."
            )
        return {RENAMED_LOGS.get(name, name): value for name, value in logs.items()}


def require_finite_weights(module: nn.Module, steps: int) -> None:
    """Refuse diverged weights. An epoch's last step can ruin them although its loss was finite."""
    for name, parameter in module.named_parameters():
        if not parameter.isfinite().all():
            raise RunError(f"{name} is not finite after {steps} steps. {DIVERGED}")
