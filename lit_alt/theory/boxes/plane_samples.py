"""Two samples in the plane, exactly, in O(N log N) time and O(N) memory."""

import numpy as np

from lit_alt.theory.boxes.measures import Box, Sample

EVENTS_IN_CACHE = 2**14


def best_box(plus: Sample, minus: Sample) -> Box:
    """Sweeps x with a segment tree over y, a level at a time for all moments of the sweep.

    Each point is an event. For each event and level, `total` is the weight that its node holds
    just after it, and `peak` the largest sum over a leading part of the node's range of y.
    """
    # Whole-number weights, so that equal shares cancel exactly.
    weights = np.repeat([len(minus), -len(plus)], [len(plus), len(minus)])
    x, y = np.concatenate([plus.ranks, minus.ranks], axis=1)
    by_x = x.argsort(kind="stable")
    x, y, weights = x[by_x], y[by_x], weights[by_x]

    time_bits = len(x).bit_length()
    time = y.argsort(kind="stable")
    keys = y[time].astype(np.int64) << time_bits | time  # The node, then the time.
    total = _running_sums_by_group(weights[time], y[time])
    peak = total.copy()
    _climb(keys, total, peak, time_bits, levels=int(y.max()).bit_length())

    after_ties = np.flatnonzero(np.diff(x, append=x[-1] + 1))
    last = after_ties[peak[after_ties].argmax()]
    by_y = np.zeros(len(plus.axes[1]), dtype=np.int64)
    np.add.at(by_y, y[: last + 1], weights[: last + 1])
    sums = by_y.cumsum()
    excess = int(sums.max()) / (len(plus) * len(minus))
    return Box(excess, (int(x[last]), int(sums.argmax())), excess)


def _running_sums_by_group(weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = weights.cumsum()
    return sums - (sums - weights)[groups.searchsorted(groups)]


def _climb(
    keys: np.ndarray, total: np.ndarray, peak: np.ndarray, time_bits: int, levels: int
) -> None:
    """Moves the events of one subtree to its root. Its halves go first, while they fit in cache."""
    if len(keys) > EVENTS_IN_CACHE and levels > 1:
        middle = np.count_nonzero(keys >> (time_bits + levels - 1) & 1 == 0)
        for half in slice(middle), slice(middle, None):
            _climb(keys[half], total[half], peak[half], time_bits, levels - 1)
        levels = 1
    for _ in range(levels):
        _join_siblings(keys, total, peak, time_bits)


def _join_siblings(keys: np.ndarray, total: np.ndarray, peak: np.ndarray, time_bits: int) -> None:
    """Moves every event up to its node's parent, in place."""
    on_right = (keys >> time_bits & 1).astype(bool)
    keys[:] = keys >> (time_bits + 1) << time_bits | keys & ((1 << time_bits) - 1)
    order = keys.argsort(kind="stable")  # Merges sorted runs in linear time.
    keys[:], on_right = keys[order], on_right[order]
    parent = keys >> time_bits

    def child_state(is_that_child: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latest = np.maximum.accumulate(np.where(is_that_child, np.arange(len(keys)), 0))
        has_events = is_that_child[latest] & (parent[latest] == parent)
        return total[order[latest]] * has_events, peak[order[latest]] * has_events

    left_total, left_peak = child_state(~on_right)
    right_total, right_peak = child_state(on_right)
    total[:] = left_total + right_total
    peak[:] = np.maximum(left_peak, left_total + right_peak)
