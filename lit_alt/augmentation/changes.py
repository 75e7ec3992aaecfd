"""The settings that change a data set's own `Preprocessing` for one run."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from lit_alt.augmentation.preprocessing import FlipOrder, PadMode, Preprocessing
from lit_alt.errors import InputError, check_choice, check_positive, check_range

LARGEST_RESIZE = 1024

PerChannel = list[float] | float  # A single number serves every channel.


@dataclass(frozen=True)
class PreprocessingChanges:
    """The values of data.resize, data.mean and the like. A default keeps the data set's own."""

    resize: int | None = None
    mean: PerChannel | None = None
    std: PerChannel | None = None
    padding: int | None = None
    pad_mode: PadMode = "zeros"
    flip_order: FlipOrder = "random"
    # The mean and deviation that a pretrained network declares. `mean` and `std` override them.
    declared: tuple[tuple[float, ...], tuple[float, ...]] | None = None

    def __post_init__(self) -> None:
        if self.resize is not None:
            check_range("data.resize", self.resize, 1, LARGEST_RESIZE)
        for key, given in ("data.mean", self.mean), ("data.std", self.std):
            if not all(map(math.isfinite, _numbers(given))):
                raise InputError(f"{key} must be finite numbers, not {given}.")
        for deviation in _numbers(self.std):
            check_positive("data.std", deviation)
        if self.padding is not None:
            check_range("data.padding", self.padding, 0)
        check_choice("data.pad_mode", self.pad_mode, PadMode)
        check_choice("data.flip_order", self.flip_order, FlipOrder)

    def applied_to(self, own: Preprocessing) -> Preprocessing:
        changed, channels = own, len(own.mean)
        if self.declared and self.takes_declared_statistics(own):
            mean, std = (_fitted(numbers, channels) for numbers in self.declared)
            changed = replace(changed, mean=mean, std=std)
        if self.resize is not None:
            changed = replace(changed, resize=self.resize)
        if self.mean is not None:
            changed = replace(changed, mean=_for_each_channel("data.mean", self.mean, channels))
        if self.std is not None:
            changed = replace(changed, std=_for_each_channel("data.std", self.std, channels))
        if self.padding is not None:
            changed = replace(changed, padding=self.padding)
        if self.pad_mode != "zeros":
            changed = replace(changed, pad_mode=self.pad_mode)
        if self.flip_order != "random":
            changed = replace(changed, flip_order=self.flip_order)
        return changed

    def takes_declared_statistics(self, own: Preprocessing) -> bool:
        """Whether `declared` has any effect. A class that normalises in its own way keeps it."""
        is_overridden = self.mean is not None and self.std is not None
        is_plain = type(own).normalize is Preprocessing.normalize
        return self.declared is not None and is_plain and not is_overridden

    def check_fits(self, height: int, width: int) -> None:
        """Refuse a shift that could move more than half of an image out of view."""
        if self.padding is not None:
            check_range("data.padding", self.padding, 0, min(height, width) // 2)


def _numbers(given: PerChannel | None) -> tuple[float, ...]:
    if given is None:
        return ()
    return (float(given),) if isinstance(given, int | float) else tuple(map(float, given))


def _fitted(numbers: tuple[float, ...], channels: int) -> tuple[float, ...]:
    """Fit a network's statistics to the images: grey ones get the average of its three."""
    return numbers if len(numbers) == channels else (fmean(numbers),) * channels


def _for_each_channel(key: str, given: PerChannel, channels: int) -> tuple[float, ...]:
    numbers = _numbers(given)
    if len(numbers) not in (1, channels):
        raise InputError(
            f"{key} has {len(numbers)} numbers for {channels}-channel images. "
            "Give one for each channel."
        )
    return numbers if len(numbers) == channels else numbers * channels
