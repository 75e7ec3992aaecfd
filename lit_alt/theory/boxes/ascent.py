"""A good box in any dimension, by moving one face at a time to its best place."""

import math

import numpy as np

from lit_alt.theory.boxes.measures import Box, Measure, Sample

STEPS_PER_POINT = 16
STEPS_PER_MOVE = 30_000
MOST_STARTS = 20


def good_box(plus: Measure, minus: Measure, budget: float) -> Box:
    """Coordinate ascent from the whole cube, and then from seeded random boxes."""
    sizes = np.array([len(axis) for axis in plus.axes])
    moves = max(budget // (STEPS_PER_POINT * (len(plus) + len(minus)) + STEPS_PER_MOVE), 1)
    random = np.random.default_rng(0)
    best, corner = Box(-math.inf, (), 1.0), sizes - 1
    for _ in range(MOST_STARTS):
        boxes, excess, idle = (_MovingBox(plus, corner), _MovingBox(minus, corner)), -math.inf, 0
        axis = int(random.integers(len(sizes)))
        while idle < len(sizes) and moves > 0:
            axis, moves = (axis + 1) % len(sizes), moves - 1
            profile = boxes[0].release(axis) - boxes[1].release(axis)
            corner[axis] = len(profile) - 1 - profile[::-1].argmax()
            for box in boxes:
                box.hold(axis)
            idle = 0 if profile.max() > excess + 1e-15 else idle + 1
            excess = float(profile.max())
        if excess > best.excess:
            best = Box(excess, tuple(corner.tolist()), 1.0)
        if moves <= 0:
            break
        # The d-th root keeps a random box's volume away from 0.
        corner = (random.random(len(sizes)) ** (1 / len(sizes)) * sizes).astype(int)
        corner = np.minimum(corner, sizes - 1)
    return best


class _MovingBox:
    """Counts the faces that shut out each point, so that a move costs O(N) in any dimension."""

    def __init__(self, measure: Measure, corner: np.ndarray) -> None:
        self.measure, self.corner = measure, corner
        if isinstance(measure, Sample):
            self.faces = (measure.ranks > corner[:, None]).sum(axis=0)
        else:
            self.sides = np.array([axis[i] for axis, i in zip(measure.axes, corner, strict=True)])

    def release(self, axis: int) -> np.ndarray:
        """Frees one face, and returns the box's mass for each of its places."""
        coordinates = self.measure.axes[axis]
        if not isinstance(self.measure, Sample):
            self.sides[axis] = 1
            return self.sides.prod() * coordinates
        ranks = self.measure.ranks[axis]
        self.faces -= ranks > self.corner[axis]
        counts = np.bincount(ranks[self.faces == 0], minlength=len(coordinates))
        return counts[: len(coordinates)].cumsum() / len(ranks)

    def hold(self, axis: int) -> None:
        if isinstance(self.measure, Sample):
            self.faces += self.measure.ranks[axis] > self.corner[axis]
        else:
            self.sides[axis] = self.measure.axes[axis][self.corner[axis]]
