"""Local and star discrepancy, against the uniform measure or a second sample."""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_alt.errors import check_choice, check_positive
from lit_alt.theory.boxes import ascent, branch_and_bound, plane_samples, plane_uniform
from lit_alt.theory.boxes.measures import Box, Measure, Sample, on_common_grid
from lit_alt.theory.inputs import as_cube_points, as_numbers

Side = Literal["both", "excess", "deficit"]

DEFAULT_BUDGET = 2e10
ASCENT_SHARE = 0.2


class StarDiscrepancy(NamedTuple):
    """lower ≤ D* ≤ upper, with equality where D* is exact. Only `upper` makes a bound.

    Attributes:
        corner: The worst box found is [0, corner]. Its local discrepancy is ±`lower`.
        closed: If false, it is the limit [0, corner), without the upper faces.
    """

    lower: float
    upper: float
    corner: tuple[float, ...]
    closed: bool


def local_discrepancy(
    points: Any, corner: Any, reference: Any = None, *, closed: bool = True
) -> float:
    """The share of `points` in the box [0, corner], less that of `reference` or else its volume."""
    points = as_cube_points("points", points)
    corner = as_cube_points("corner", as_numbers("corner", corner).reshape(1, -1), points.shape[1])

    def share(sample: Tensor) -> float:
        return float((sample <= corner if closed else sample < corner).all(dim=1).double().mean())

    if reference is None:
        return share(points) - float(corner.prod())
    return share(points) - share(as_cube_points("reference", reference, points.shape[1]))


def star_discrepancy(
    points: Any, reference: Any = None, *, side: Side = "both", budget: float = DEFAULT_BUDGET
) -> StarDiscrepancy:
    """D*: the largest local discrepancy over all boxes [0, t], in absolute value.

    Args:
        points: A point of the unit cube in each row. Repeated points count again.
        reference: A second sample. None is the uniform measure.
        side: "excess" or "deficit" counts only boxes with too many, or too few, of `points`.
        budget: The steps allowed beyond sorting, each about a nanosecond. When they run out, the
            result is a bracket. Time plays no part, so the result is the same on any machine.
    """
    check_choice("side", side, Side)
    check_positive("budget", budget)
    points = as_cube_points("points", points).numpy()
    if reference is not None:
        reference = as_cube_points("reference", reference, points.shape[1]).numpy()
    sample, other = on_common_grid(points, reference)

    # Volume grows up to a point's coordinate while the count stays, so a deficit against the
    # uniform measure is largest in an open box.
    sides = {"excess": (sample, other), "deficit": (other, sample)}
    if reference is None:
        sides["deficit"] = other, sample.opened()
    sides = {name: pair for name, pair in sides.items() if side in (name, "both")}
    boxes = _best_boxes(list(sides.values()), budget / len(sides))
    name, worst = max(zip(sides, boxes, strict=True), key=lambda found: found[1].excess)
    return StarDiscrepancy(
        lower=worst.excess,
        upper=max(box.ceiling for box in boxes),
        corner=tuple(float(axis[i]) for axis, i in zip(sample.axes, worst.corner, strict=True)),
        closed=name == "excess" or reference is not None,
    )


def kolmogorov_smirnov(first: Tensor, second: Tensor) -> float:
    """Two-sample D* on the whole real line."""
    return float(distribution_difference(first, second)[1].abs().max())


def distribution_difference(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values, ascending, and F_first − F_second from each up to the next."""
    values = torch.cat([first, second]).unique()

    def count_up_to_values(sample: Tensor) -> Tensor:
        return torch.searchsorted(sample.sort().values, values, right=True)

    # Whole numbers until the last division, so that ties and equal shares cancel exactly.
    m, n = len(first), len(second)
    difference = count_up_to_values(first) * n - count_up_to_values(second) * m
    return values, difference.double() / (m * n)


def _best_boxes(pairs: list[tuple[Measure, Measure]], budget: float) -> list[Box]:
    direct = [_without_search(plus, minus, budget) for plus, minus in pairs]
    if boxes := [box for box in direct if box]:
        return boxes
    # The better start serves both sides: a cell matters only if it can beat either.
    starts = [ascent.good_box(plus, minus, budget * ASCENT_SHARE) for plus, minus in pairs]
    floor = max(start.excess for start in starts)
    for (plus, minus), start in zip(pairs, starts, strict=True):
        rest = budget * (1 - ASCENT_SHARE)
        boxes.append(branch_and_bound.best_box(plus, minus, start, floor, rest))
        floor = max(floor, boxes[-1].excess)
    return boxes


def _without_search(plus: Measure, minus: Measure, budget: float) -> Box | None:
    if len(plus.axes) == 1:
        no_other_axis = np.empty((1, 0), dtype=int)
        (profile,) = plus.along_last_axis(no_other_axis) - minus.along_last_axis(no_other_axis)
        return Box(float(profile.max()), (int(profile.argmax()),), float(profile.max()))
    samples = [measure for measure in (plus, minus) if isinstance(measure, Sample)]
    if len(plus.axes) > 2:
        # Between equal measures, a search could rule out no cell.
        equal = len(samples) == 2 and samples[0].is_same_measure(samples[1])
        return Box(0.0, (0,) * len(plus.axes), 0.0) if equal else None
    if len(samples) == 2:
        return plane_samples.best_box(*samples)
    if plane_uniform.steps_to_sweep(samples[0]) > budget:
        return None
    return plane_uniform.best_box(samples[0], 1 if samples[0] is plus else -1, budget)
