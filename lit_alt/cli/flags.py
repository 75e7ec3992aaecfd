"""Splits a command line into config files, overrides, and what only jsonargparse understands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lit_alt.cli.config_files import check_nesting, parse_yaml
from lit_alt.errors import InputError


@dataclass
class Flags:
    files: list[Path] = field(default_factory=list)
    overrides: list[dict[str, Any]] = field(default_factory=list)
    for_parser: list[str] = field(default_factory=list)


def parse_flags(arguments: Sequence[str]) -> Flags:
    flags, remaining, appended = Flags(), list(arguments), set[str]()
    while remaining:
        argument = remaining.pop(0)
        if argument != "-c" and not argument.startswith("--"):
            raise InputError(f"Unexpected {argument!r}. Write --config FILE, or --key value.")
        key, has_value, value = argument.lstrip("-").partition("=")
        if key == "print_config":
            flags.for_parser.append(argument)
            continue
        if not has_value:
            if not remaining or remaining[0].startswith("--"):
                raise InputError(f"{argument} needs a value.")
            value = remaining.pop(0)

        if key in ("config", "c"):
            flags.files.append(Path(value))
        elif key.endswith("+") or key.startswith(tuple(appended)):
            # `--trainer.callbacks+ CLASS` appends to a list, and later keys go to that item.
            appended.add(key.removesuffix("+") + ".")
            flags.for_parser.append(f"--{key}={value}")
        else:
            check_nesting({key: value}, f"--{key:.60}")
            flags.overrides.append(_nest(key, _value(key, value)))
    return flags


def _value(key: str, text: str) -> Any:
    # Scalars stay text until the parser knows their type: a folder may be called 2024.
    return parse_yaml(text, f"--{key}") if text.lstrip().startswith("{") else text


def _nest(key: str, value: Any) -> dict[str, Any]:
    for part in reversed(key.split(".")):
        value = {part: value}
    return value
