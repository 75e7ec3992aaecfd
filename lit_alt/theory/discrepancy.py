"""Star discrepancy between two samples."""

import torch
from torch import Tensor


def kolmogorov_smirnov(first: Tensor, second: Tensor) -> float:
    """D* in one dimension: the largest difference between the samples' distribution functions."""
    corners = torch.cat([first, second])

    def count_up_to_corners(sample: Tensor) -> Tensor:
        return torch.searchsorted(sample.sort().values, corners, right=True)

    # Whole numbers until the last division, so that ties and equal shares cancel exactly.
    m, n = len(first), len(second)
    difference = count_up_to_corners(first) * n - count_up_to_corners(second) * m
    return int(difference.abs().max()) / (m * n)
