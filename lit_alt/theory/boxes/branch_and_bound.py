"""The best box in any dimension if the budget lasts, and otherwise a ceiling on it."""

import numpy as np

from lit_alt.theory.boxes.measures import Box, Measure, Sample

VALUES_AT_ONCE = 2**16  # Small enough for the processor's cache.
POINTS_OF_OVERHEAD = 256
STEPS_PER_AXIS = 3
STEPS_FOR_LAST_AXIS = 6


def best_box(plus: Measure, minus: Measure, start: Box, floor: float, budget: float) -> Box:
    """Splits the corners into cells, on all axes but the last, which is searched in full.

    Both measures grow with the corner, so no box of the cell [low, high] exceeds
    plus(high) − minus(low). Cells that cannot beat the best box so far, or `floor`, are dropped,
    and those with the highest ceiling are halved.
    """
    points, d = len(plus) + len(minus), len(plus.axes)
    cells_left = budget // (
        (points + POINTS_OF_OVERHEAD) * (d * STEPS_PER_AXIS + STEPS_FOR_LAST_AXIS)
    )
    chunk = max(VALUES_AT_ONCE // points, 1)
    marginals = _marginals(plus, minus)
    excess, corner = start.excess, start.corner

    high = np.array([[len(axis) - 1 for axis in plus.axes[:-1]]], dtype=np.int32)
    low, ceilings = np.zeros_like(high), np.ones(1)
    while len(ceilings) and cells_left >= 2:
        count = int(min(max(len(ceilings) // 4, chunk), len(ceilings), cells_left // 2))
        chosen, kept = np.split(np.argpartition(-ceilings, count - 1), [count])
        new_low, new_high = _halves(low[chosen], high[chosen], marginals)
        new_ceilings = np.empty(len(new_low))
        for first in range(0, len(new_low), chunk):
            part = slice(first, first + chunk)
            profiles = plus.along_last_axis(new_high[part]) - minus.along_last_axis(new_low[part])
            new_ceilings[part] = profiles.max(axis=1)
        cells_left -= len(new_low)

        # A cell of one corner is a box, and its ceiling is that box's excess.
        reached = np.where((new_low == new_high).all(axis=1), new_ceilings, -np.inf)
        for cell in {reached.argmax(), new_ceilings.argmax()}:
            for candidate in new_low[cell, None], new_high[cell, None]:
                (profile,) = plus.along_last_axis(candidate) - minus.along_last_axis(candidate)
                if profile.max() > excess:
                    excess = float(profile.max())
                    corner = (*candidate[0].tolist(), int(profile.argmax()))

        ceilings = np.concatenate([ceilings[kept], new_ceilings])
        alive = ceilings > max(excess, floor)
        low = np.concatenate([low[kept], new_low])[alive]
        high, ceilings = np.concatenate([high[kept], new_high])[alive], ceilings[alive]
    return Box(excess, corner, float(ceilings.max(initial=max(excess, floor))))


def _marginals(plus: Measure, minus: Measure) -> list[np.ndarray]:
    """A scale for each axis that grows with the mass, by which to choose where to cut."""
    if isinstance(plus, Sample) and isinstance(minus, Sample):
        return [np.arange(1, len(axis) + 1) / len(axis) for axis in plus.axes[:-1]]
    return plus.axes[:-1]


def _halves(
    low: np.ndarray, high: np.ndarray, marginals: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    bottom = np.stack([scale[low[:, axis]] for axis, scale in enumerate(marginals)], axis=1)
    top = np.stack([scale[high[:, axis]] for axis, scale in enumerate(marginals)], axis=1)
    widest = np.divide(top - bottom, top, out=np.zeros_like(top), where=top > 0).argmax(axis=1)
    lower_high, upper_low = high.copy(), low.copy()
    for axis in np.unique(widest):
        cells = np.flatnonzero(widest == axis)
        middle = marginals[axis].searchsorted((bottom[cells, axis] + top[cells, axis]) / 2)
        upper_low[cells, axis] = np.minimum(
            np.maximum(middle, low[cells, axis] + 1), high[cells, axis]
        )
        lower_high[cells, axis] = np.maximum(upper_low[cells, axis] - 1, low[cells, axis])
    return np.concatenate([low, upper_low]), np.concatenate([lower_high, high])
