"""Finds the settings that a row's or a comparison's name needs, to tell it from its peers."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from lit_alt.config.settings import NO_DEFAULT, setting
from lit_alt.runs.identity import Settings, digest


def telling_apart(peers: Iterable[Settings]) -> Callable[[Settings], Settings]:
    """Return a function that picks out the settings of a peer that not all peers share.

    A class's arguments are compared only between peers that have that class.
    """
    distinct = {digest(peer): peer for peer in peers}.values()
    holders = Counter(_fact(peer, key) for peer in distinct for key in peer)

    def differs(own: Settings, key: str) -> bool:
        owner = _class_key(key)
        is_argument = owner in own and owner != key
        rivals = holders[_fact(own, owner)] if is_argument else len(distinct)
        return holders[_fact(own, key)] < rivals

    return lambda own: {key: value for key, value in own.items() if differs(own, key)}


def value_of(settings: Settings, key: str) -> Any:
    """Return a setting's value. Settings leave out some keys that are at their default."""
    default = setting(key).default
    return settings.get(key, None if default is NO_DEFAULT else default)


def _fact(settings: Settings, key: str) -> tuple[str, str, Any]:
    """A key, its value, and the class whose argument it is."""
    owner = _class_key(key)
    return key, digest(settings[key]), None if key == owner else settings.get(owner)


def _class_key(key: str) -> str:
    return f"{key.rpartition('.')[0]}.class_path"
