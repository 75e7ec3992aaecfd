"""Splits a command line into config files and overrides."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from lit_alt.errors import InputError


class Flags(NamedTuple):
    files: list[str]
    overrides: list[tuple[str, str]]
    print_config: str | None  # The flag itself, which may have options.


def parse_flags(arguments: Sequence[str]) -> Flags:
    """Read `--config FILE` and `--key value`, each also with an equals sign."""
    files, overrides, print_config = [], [], None
    remaining = list(arguments)
    while remaining:
        argument = remaining.pop(0)
        if argument != "-c" and not argument.startswith("--"):
            raise InputError(f"Unexpected {argument!r}. Write --config FILE, or --key value.")
        key, has_value, value = argument.lstrip("-").partition("=")
        if key == "print_config":
            print_config = argument
            continue
        if not has_value:
            if not remaining or remaining[0].startswith("--"):
                raise InputError(f"{argument} needs a value.")
            value = remaining.pop(0)
        if key in ("config", "c"):
            files.append(value)
        else:
            overrides.append((key, value))
    return Flags(files, overrides, print_config)


class OptionParser(argparse.ArgumentParser):
    """Reads a command's own options, and raises InputError where argparse would exit."""

    def __init__(self, command: str) -> None:
        super().__init__(prog=command, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")
