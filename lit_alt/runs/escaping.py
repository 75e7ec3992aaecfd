"""Keeps a setting that holds the text `${...}` from being filled in when it is read back."""

import re
from collections.abc import Callable
from typing import Any


def escaped(settings: Any) -> Any:
    """The settings as a config file must spell them."""
    return _map_text(settings, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def unescaped(settings: Any) -> Any:
    """The reverse of `escaped`."""
    return _map_text(settings, lambda text: re.sub(r"(\\*)\1\\\$\{", r"\1${", text))


def _map_text(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, dict):
        return {key: _map_text(child, change) for key, child in node.items()}
    if isinstance(node, list):
        return [_map_text(child, change) for child in node]
    return change(node) if isinstance(node, str) else node
