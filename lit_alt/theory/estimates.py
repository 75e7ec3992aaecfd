"""A mean with its standard error."""

import math
from typing import NamedTuple

from torch import Tensor


class Estimate(NamedTuple):
    """A value and its standard error, which is 0 if exact and infinite for a single draw."""

    value: float
    stderr: float


def estimate_mean(draws: Tensor) -> Estimate:
    stderr = float(draws.std()) / math.sqrt(len(draws)) if len(draws) > 1 else math.inf
    return Estimate(float(draws.mean()), stderr)
