"""A sample against the uniform measure in the plane, exactly, in about n^1.5 steps."""

import math

import numpy as np

from lit_alt.theory.boxes.measures import Box, Sample

STEPS_PER_CORNER = 8
CORNERS_AT_ONCE = 2**18


def steps_to_sweep(sample: Sample) -> float:
    return 4 * STEPS_PER_CORNER * len(sample.axes[0]) ** 0.5 * len(sample.axes[1])


def best_box(sample: Sample, sign: int, budget: float) -> Box:
    """The largest sign · (mass − area), a vertical strip of √n columns at a time.

    The strip's own points cut it into bands. Within a band the difference is a function of x plus
    one of y, but for the area of a small rectangle. That bounds each row closely, and only rows
    that could win are evaluated.
    """
    (xs, ys), n = sample.axes, len(sample)
    x, y = sample.ranks.take(sample.ranks[0].argsort(), axis=1)
    width = math.isqrt(len(xs))
    regular_cuts = np.arange(0, len(ys), math.isqrt(len(ys)))
    left = np.zeros(len(ys), dtype=np.int64)  # Points left of the strip, up to each row.
    excess, corner, ceiling = -math.inf, (0, 0), -math.inf
    budget -= steps_to_sweep(sample)

    for start in range(0, len(xs), width):
        columns = xs[start : start + width]
        own = np.arange(*x.searchsorted([start, start + len(columns)]))
        own = own[y[own] < len(ys)]  # No open box holds a point on the face y = 1.
        cuts = np.union1d(regular_cuts, y[own])
        heights = np.diff(cuts, append=len(ys))
        band = np.repeat(np.arange(len(cuts)), heights)
        inside = np.zeros((len(cuts), len(columns)), dtype=np.int64)
        np.add.at(inside, (band[y[own]], x[own] - start), 1)
        inside = inside.cumsum(axis=0).cumsum(axis=1)

        best_edge = ys[cuts if sign > 0 else cuts + heights - 1]
        gain = sign * (inside / n - best_edge[:, None] * (columns - columns[0]))
        upper = sign * (left / n - columns[0] * ys) + gain.max(axis=1)[band]
        rows = np.flatnonzero(upper > excess)
        count = 1  # The most promising row alone rules out most others.
        while len(rows) and (budget > 0 or count == 1):
            tried = rows[np.argpartition(-upper[rows], min(count, len(rows)) - 1)[:count]]
            mass = (left[tried, None] + inside[band[tried]]) / n
            exact = sign * (mass - ys[tried, None] * columns)
            row, column = np.unravel_index(exact.argmax(), exact.shape)
            if exact[row, column] > excess:
                excess, corner = float(exact[row, column]), (start + int(column), int(tried[row]))
            upper[tried] = -math.inf
            rows = rows[upper[rows] > excess]
            count = max(CORNERS_AT_ONCE // width, 2)
            budget -= STEPS_PER_CORNER * exact.size
        ceiling = max(ceiling, upper[rows].max(initial=-math.inf))
        left += inside[band, -1]
    return Box(excess, corner, max(excess, float(ceiling)))
