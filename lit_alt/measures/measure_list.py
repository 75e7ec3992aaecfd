"""Runs the measures of `bounds.measures`, on copies, so that they cannot change training."""

import copy
import math
import pkgutil
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lit_alt.errors import InputError, describe_fault, did_you_mean
from lit_alt.measures.built_in import BUILT_IN, NEED_LOGITS
from lit_alt.measures.frozen import FrozenNetwork, network_alone
from lit_alt.measures.images import Images
from lit_alt.measures.initial_weights import InitialWeights
from lit_alt.measures.interface import Measure, Samples
from lit_alt.module.backbone_checks import ends_in_softmax
from lit_alt.module.sample_images import TRIAL_IMAGES
from lit_alt.module.views import AveragedViews
from lit_alt.utils.seeding import seeded_generator

MOST_IMAGES = 5000
MOST_VALUES = 2**27  # In each set of images: half a gigabyte of float32.
NAME = re.compile(r"\w[\w./-]*")

Values = dict[str, float]


class MeasureList:
    """A run's measures, which are taken together."""

    def __init__(self, given: Sequence[Measure | str], initial: InitialWeights) -> None:
        self.measures = [_resolve(item) for item in given]
        self._initial = initial

    def by_measure(
        self,
        network: FrozenNetwork,
        train: Images,
        heldout: Images,
        final: bool,
        strict: bool,
        note: Callable[[str], None],
    ) -> list[Values]:
        """Return each measure's values, in their order. Costly ones need the `final` weights.

        A measure that fails raises InputError if `strict`, and is otherwise skipped with a note.
        """
        found: list[Values] = [{} for _ in self.measures]
        if not any(final or not measure.costly for measure in self.measures):
            return found
        with torch.inference_mode(False), network.measuring():
            function = network_alone(network.module)
            samples = self._samples(function, train, heldout)
            trial = samples.images[:TRIAL_IMAGES]
            for index, measure in enumerate(self.measures):
                name = type(measure).__name__
                if measure.costly and not final:
                    continue
                if isinstance(measure, NEED_LOGITS) and ends_in_softmax(function, trial):
                    note(f"{name} is skipped: it needs logits, and the network ends in a softmax.")
                    continue
                try:
                    found[index] = _checked(measure(*copy.deepcopy((function, samples))), found)
                except Exception as error:
                    fault = error if isinstance(error, InputError) else f"{describe_fault(error)}."
                    message = f"The measure {name} failed. {fault}"
                    if strict:
                        raise InputError(f"{message} Mend it, or leave it out.") from error
                    note(f"{message} The measure command can add it after the run.")
        return found

    def _samples(self, function: nn.Module, train: Images, heldout: Images) -> Samples:
        (images, labels), (unlabelled, _) = _drawn(train), _drawn(heldout)
        generator, initial = seeded_generator(0, "measures"), self._initial.parameters.verified
        if initial and isinstance(function, AveragedViews):  # As the measure's network names them.
            initial = {f"backbone.{name}": weight for name, weight in initial.items()}
        return Samples(images, labels, unlabelled, generator, len(train), initial)


def finite_values(found: list[Values], note: Callable[[str], None]) -> Values:
    """Join the measures' values, and leave out those that are not finite."""
    finite = {}
    for values in found:
        for key, value in values.items():
            if math.isfinite(value):
                finite[key] = value
            else:
                note(f"{key} is left out where it has no finite value.")
    return finite


def shuffled_rows(count: int) -> Tensor:
    """Return an order of rows that no label or seed changes, so that runs share cached features."""
    return torch.randperm(count, generator=seeded_generator(0, "measured images"))


def _drawn(images: Images) -> tuple[Tensor, ...]:
    rows = shuffled_rows(len(images))[: min(MOST_IMAGES, MOST_VALUES // images.example.numel())]
    return tuple(map(torch.cat, zip(*images.batches(rows), strict=True)))


def _checked(found: Any, earlier: list[Values]) -> Values:
    if not isinstance(found, dict) or not all(
        isinstance(name, str) and NAME.fullmatch(name) for name in found
    ):
        raise InputError(
            f"It returned {found!r:.60}, and must return a dict of numbers by plain names, such as "
            '{"weight_norm": 1.5}.'
        )
    values = {f"measure/{name}": float(value) for name, value in found.items()}
    if repeated := sorted(values.keys() & set().union(*earlier)):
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
