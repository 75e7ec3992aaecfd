"""Picks a network's weights out of a file that may hold much else."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from lit_alt.errors import InputError
from lit_alt.module.starting_weights.files import SAVE_WEIGHTS, split_source
from lit_alt.module.starting_weights.heads import Heads, fits

log = logging.getLogger(__name__)

Weights = Mapping[str, Tensor]

MOST_KEYS_SHOWN = 4
# DataParallel and torch.compile put these into a key, wherever they wrap a module.
WRAPPERS = re.compile(r"(?:^|(?<=\.))(?:module|_orig_mod)\.")
# Some libraries keep averaged weights as a list, or under keys of their own making.
AVERAGED = re.compile(r"(?:^|[._])(?:ema|swa|shadow|averaged)(?:[._]|$)", re.IGNORECASE)


@dataclass
class _Place:
    """The keys of one mapping in a file that start with one prefix."""

    mapping: str  # The keys that lead to the mapping, each followed by a dot.
    prefix: str
    tensors: Weights  # All those of the mapping.
    matches: dict[str, str]  # The file's key for each key of the network that is found there.

    @property
    def name(self) -> str:
        return (self.mapping + self.prefix).removesuffix(".")

    def weight(self, key: str) -> Tensor:
        return self.tensors[self.matches[key]]


def pick_state_dict(contents: Any, network: nn.Module, source: str) -> Weights:
    """Return the network's weights from a file's contents, under the network's own keys.

    They are found by their keys, inside any mappings and under any prefix. If several sets fit,
    `source` must name one as FILE#NAME.
    """
    file, chosen = split_source(source)
    mappings = {name: tensors for name, tensors in _mappings(contents, "", set()) if tensors}
    if not mappings:
        raise InputError(f"{file} holds no state dict. {SAVE_WEIGHTS}")
    own = network.state_dict(keep_vars=True)
    places = [place for name in mappings for place in _places(name, mappings[name], own)]
    if not places:
        return max(mappings.values(), key=len)  # The comparison will name what does not fit.

    def merit(place: _Place) -> tuple[int, int, int]:
        fitting = sum(fits(place.weight(key), own[key]) for key in place.matches)
        return len(place.matches), fitting, len(place.prefix)

    best = max(places, key=merit)
    if chosen is None:
        if others := _other_sets(best, places, network) or _averaged_sets(best, mappings):
            raise InputError(
                f"{file} holds several sets of weights. Choose one as model.init_from: "
                + first_few([f"{file}#{name}" for name in [best.name, *others]])
            )
    elif named := [place for place in places if f"{place.name}.".startswith(f"{chosen}.")]:
        best = max(named, key=merit)
    else:
        raise InputError(
            f"{file} has no weights for this network under {chosen!r}. Try {file}#{best.name}"
        )
    return _under_own_keys(best, source)


def first_few(keys: Iterable[str]) -> str:
    """List the first few keys, and count the rest."""
    keys = list(keys)
    shown, more = ", ".join(keys[:MOST_KEYS_SHOWN]), len(keys) - MOST_KEYS_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown


def _mappings(node: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Weights]]:
    """Yield the tensors of each mapping or list in a file, with the keys that lead to it."""
    if not isinstance(node, Mapping | list | tuple) or id(node) in seen:
        return
    seen.add(id(node))
    items = list(node.items() if isinstance(node, Mapping) else enumerate(node))
    yield name, {str(key): value for key, value in items if isinstance(value, Tensor)}
    for key, value in items:
        yield from _mappings(value, f"{name}{key}.", seen)


def _places(mapping: str, tensors: Weights, own: Weights) -> list[_Place]:
    """List the prefixes under which a mapping has any of the network's keys."""
    unwrapped = {WRAPPERS.sub("", key): key for key in own}
    matches: dict[str, dict[str, str]] = defaultdict(dict)
    for key in tensors:
        for start in [0] + [dot.end() for dot in re.finditer(r"\.", key)]:
            prefix, rest = key[:start], key[start:]
            if rest in own:
                matches[prefix][rest] = key
            elif own_key := unwrapped.get(WRAPPERS.sub("", rest)):
                matches[prefix].setdefault(own_key, key)
    return [_Place(mapping, prefix, tensors, found) for prefix, found in matches.items()]


def _other_sets(best: _Place, places: list[_Place], network: nn.Module) -> list[str]:
    """Name the places that hold other values for all of the network but its heads."""
    heads, parameters = Heads(network), dict(network.named_parameters())
    body = [key for key in best.matches if key in parameters and not heads.holds(key)]
    used = {best.mapping + key for key in best.matches.values()}

    def is_another_set(place: _Place) -> bool:
        shared = place.matches.keys() & best.matches.keys()
        return (
            all(key in shared and place.weight(key).shape == best.weight(key).shape for key in body)
            and any(place.mapping + place.matches[key] not in used for key in body)
            and not all(_are_equal(place.weight(key), best.weight(key)) for key in shared)
        )

    names = [place.name for place in places if is_another_set(place)]
    return [name for name in names if not any(name.startswith(f"{other}.") for other in names)]


def _averaged_sets(best: _Place, mappings: Mapping[str, Weights]) -> list[str]:
    """Name what the file itself calls averaged weights, where their keys give no sign of it."""
    if AVERAGED.search(best.name):
        return []
    used = {best.mapping + key for key in best.matches.values()}
    names = (
        name + key
        for name, tensors in mappings.items()
        for key, tensor in tensors.items()
        if tensor.ndim > 1 and name + key not in used
    )
    return sorted({name.rpartition(".")[0] for name in names if AVERAGED.search(name)})


def _are_equal(first: Tensor, second: Tensor) -> bool:
    are_plain = all(t.layout == torch.strided and not t.is_meta for t in (first, second))
    return are_plain and first.dtype == second.dtype and torch.equal(first, second)


def _under_own_keys(place: _Place, source: str) -> Weights:
    weights = {key: place.weight(key) for key in place.matches}
    matched, outside = set(place.matches.values()), []
    for key, tensor in place.tensors.items():
        if not key.startswith(place.prefix):
            outside.append(key)
        elif key not in matched:
            weights.setdefault(WRAPPERS.sub("", key.removeprefix(place.prefix)), tensor)
    if outside:
        log.warning(
            f"{source}: the network is under {place.prefix} Left out are {first_few(outside)}."
        )
    return weights
