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
from lit_alt.measures.built_in import BUILT_IN
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import Images
from lit_alt.measures.interface import Measure, Samples
from lit_alt.measures.wide_resnet_norms import fingerprint, has_fingerprint
from lit_alt.module import Classifier
from lit_alt.utils.seeding import seeded_generator

MOST_IMAGES = 5000
MOST_VALUES = 2**27  # In each set of images: half a gigabyte of float32.
NAME = re.compile(r"\w[\w./-]*")


class MeasureList:
    """A run's measures, with the weights from which its network started."""

    def __init__(self, given: Sequence[Measure | str]) -> None:
        self.measures = [_resolve(item) for item in given]
        self._initial: dict[str, Tensor] = {}
        self._fingerprint: Tensor | None = None

    def watch(self, network: nn.Module) -> None:
        """Remember the network's parameters as the initial ones."""
        parameters = _backbone(network).named_parameters()
        known = {name: w.detach() for name, w in parameters if not nn.parameter.is_lazy(w)}
        # Kept even with no measures, since some may be asked for after the run.
        self._fingerprint = (
            fingerprint({name: w.cpu() for name, w in known.items()}) if known else None
        )
        self._initial = {name: w.to("cpu", copy=True) for name, w in known.items() if self.measures}

    def state_dict(self, in_full: bool = False) -> dict[str, Any]:
        """Return enough to recognise the initial weights, or `in_full` to restore them."""
        state = {"initial_parameters": self._fingerprint} if self._fingerprint is not None else {}
        return state | ({"initial_values": self._initial} if in_full and self._initial else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if "initial_values" in state:
            self._initial = {name: w.cpu() for name, w in state["initial_values"].items()}
        if "initial_parameters" in state:
            self._fingerprint = state["initial_parameters"].cpu()
        elif "initial" in state:  # The run began with loaded weights, which no seed rebuilds.
            self._initial = {}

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
                    own = copy.deepcopy((_backbone(network.module), samples))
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
        known = bool(self._initial) and has_fingerprint(self._initial, self._fingerprint)
        generator, initial = seeded_generator(0, "measures"), self._initial if known else None
        return Samples(images, labels, unlabelled, generator, len(train), initial)


def shuffled_rows(count: int) -> Tensor:
    """Return an order of rows that no label or seed changes, so that runs share cached features."""
    return torch.randperm(count, generator=seeded_generator(0, "measured images"))


def _drawn(images: Images) -> tuple[Tensor, ...]:
    rows = shuffled_rows(len(images))[: min(MOST_IMAGES, MOST_VALUES // images.example.numel())]
    return tuple(map(torch.cat, zip(*images.batches(rows), strict=True)))


def _backbone(network: nn.Module) -> nn.Module:
    """Unwrap a `Classifier`, since it holds the held-out labels of its last evaluation."""
    return network.backbone if isinstance(network, Classifier) else network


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
