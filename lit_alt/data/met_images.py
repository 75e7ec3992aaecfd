"""Which held-out and test images a run's weights have met, and so are no fair test of them."""

from functools import cached_property

import torch
from torch import Tensor

from lit_alt.data.copies import copies_among, has_any_mark, repeats_in
from lit_alt.data.drawing import Splits, WholeSets
from lit_alt.data.splits import Split


class MetImages:
    """Boolean masks, on the CPU, and counts of the images that were met.

    Args:
        splits: The run's splits.
        inherited_marks: The marks of the images that its starting weights met.
        drops_repeats: Whether an image or group that repeats enters the bounds only once.
    """

    def __init__(self, splits: Splits, inherited_marks: Tensor, drops_repeats: bool) -> None:
        self._splits, self._inherited_marks = splits, inherited_marks
        self._drops_repeats = drops_repeats

    @cached_property
    def heldout(self) -> Tensor:
        return self._among(self._splits.heldout)

    @cached_property
    def left_out_of_bounds(self) -> Tensor:
        """The held-out images that were met, or that repeat an image or group."""
        splits, mask = self._splits, self.heldout
        if self._drops_repeats:
            mask = mask | repeats_in(splits.heldout)
        if splits.left_out:
            # The data held these twice, which casts doubt on them, though none was trained on.
            doubted = mask | has_any_mark(splits.heldout, torch.tensor(splits.left_out.pixel_keys))
            return mask if doubted.all() else doubted
        return mask

    @cached_property
    def counts(self) -> dict[str, int]:
        """The numbers of held-out and test images that were met, and of copies left out."""
        splits = self._splits
        tested = self._among(splits.test) if splits.val else self.heldout
        counts = {"heldout": int(self.heldout.sum()), "test": int(tested.sum())}
        if splits.left_out:
            counts["left_out_of_training"] = len(splits.left_out)
        return counts

    def count_inherited_in_test(self) -> int:
        """Count the test images that only the starting weights have met."""
        if not len(self._inherited_marks):
            return 0
        test = self._splits.test
        is_inherited = has_any_mark(test, self._inherited_marks)
        return int((is_inherited & ~copies_among(test, *self._splits.seen)).sum())

    def _among(self, split: Split) -> Tensor:
        return copies_among(split, *self._splits.seen) | has_any_mark(split, self._inherited_marks)


def groups_of_marked(whole: WholeSets, marks: Tensor) -> list[Tensor]:
    """Return the groups of the marked images, for each set that has groups."""
    return [
        split.groups[has_any_mark(split, marks)]
        for split in (whole.train, whole.test, whole.val, whole.unlabelled)
        if split and split.groups is not None
    ]
