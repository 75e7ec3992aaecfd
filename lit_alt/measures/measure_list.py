"""Runs the measures of `bounds.measures`, on copies, so that they cannot change training."""

import copy
import math
import pkgutil
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lit_alt.errors import InputError, describe_fault, did_you_mean
from lit_alt.measures.built_in import BUILT_IN
from lit_alt.measures.frozen import FrozenNetwork, network_alone
from lit_alt.measures.images import Images
from lit_alt.measures.initial_weights import InitialWeights
from lit_alt.measures.interface import Measure, Samples
from lit_alt.utils.seeding import seeded_generator

MOST_IMAGES = 5000
MOST_VALUES = 2**27  # In each set of images: half a gigabyte of float32.
NAME = re.compile(r"\w[\w./-]*")


class MeasureList:
    """A run's measures, which are taken together."""

    def __init__(self, given: Sequence[Measure | str], initial: InitialWeights) -> None:
        self.measures = [_resolve(item) for item in given]
        self._initial = initial

    def __call__(
        self,
        network: FrozenNetwork,
        train: Images,
        heldout: Images,
        final: bool,
        strict: bool,
        note: Callable[[str], None],
    ) -> dict[str, float]:
        """Return the values by their recorded keys. Costly measures need the `final` weights.

        A measure that fails raises InputError if `strict`, and is otherwise skipped with a note.
        """
        values: dict[str, float] = {}
        if not (due := [measure for measure in self.measures if final or not measure.costly]):
            return values
        with torch.inference_mode(False), network.measuring():
            samples = self._samples(train, heldout)
            for measure in due:
                try:
                    own = copy.deepcopy((network_alone(network.module), samples))
                    values |= _checked(measure(*own), values)
                except Exception as error:
                    fault = error if isinstance(error, InputError) else f"{describe_fault(error)}."
                    message = f"The measure {type(measure).__name__} failed. {fault}"
                    if strict:
                        raise InputError(f"{message} Mend it, or leave it out.") from error
                    note(f"{message} The measure command can add it after the run.")
        undefined = [key for key, value in values.items() if not math.isfinite(value)]
        for key in undefined:
            note(f"{key} is left out where it has no finite value.")
        return {key: value for key, value in values.items() if key not in undefined}

    def _samples(self, train: Images, heldout: Images) -> Samples:
        (images, labels), (unlabelled, _) = _drawn(train), _drawn(heldout)
        generator, initial = seeded_generator(0, "measures"), self._initial.parameters.verified
        return Samples(images, labels, unlabelled, generator, len(train), initial)


def shuffled_rows(count: int) -> Tensor:
    """Return an order of rows that no label or seed changes, so that runs share cached features."""
    return torch.randperm(count, generator=seeded_generator(0, "measured images"))


def _drawn(images: Images) -> tuple[Tensor, ...]:
    rows = shuffled_rows(len(images))[: min(MOST_IMAGES, MOST_VALUES // images.example.numel())]
    return tuple(map(torch.cat, zip(*images.batches(rows), strict=True)))


def _checked(found: Any, earlier: dict[str, float]) -> dict[str, float]:
    if not isinstance(found, dict) or not all(
        isinstance(name, str) and NAME.fullmatch(name) for name in found
    ):
        raise InputError(
            f"It returned {found!r:.60}, and must return a dict of numbers by plain names, such as "
            '{"weight_norm": 1.5}.'
        )
    values = {f"measure/{name}": float(value) for name, value in found.items()}
    if repeated := sorted(values.keys() & earlier.keys()):
        raise InputError(f"An earlier measure has already given {repeated[0]}.")
    return values


def _resolve(item: Measure | str) -> Measure:
    if isinstance(item, str) and "." not in item:
        if item not in BUILT_IN:
            raise InputError(
                f"bounds.measures: {item} is not a built-in measure, or the import path of your "
                f"own. {did_you_mean(item, BUILT_IN)}"
            )
        return BUILT_IN[item]()
    try:
        measure = pkgutil.resolve_name(item)() if isinstance(item, str) else item
    except Exception as error:
        raise InputError(
            f"bounds.measures: cannot build {item}. {describe_fault(error)}."
        ) from error
    if not isinstance(measure, Measure):
        raise InputError(f"bounds.measures: {item} is not an instance of lit_alt.measures.Measure.")
    return measure
