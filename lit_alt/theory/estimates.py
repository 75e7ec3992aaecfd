"""A mean with its standard error."""

import math
from typing import NamedTuple

from torch import Tensor


class Estimate(NamedTuple):
    """`stderr` is 0 for an exact value, and infinite for a single draw."""

    value: float
    stderr: float


def estimate_mean(draws: Tensor) -> Estimate:
    stderr = float(draws.std()) / math.sqrt(len(draws)) if len(draws) > 1 else math.inf
    return Estimate(float(draws.mean()), stderr)
