"""The arguments of the commands that only read runs. It does not import torch."""

import argparse
from typing import NoReturn

from lit_alt.cli.help_text import SUMMARIES
from lit_alt.errors import InputError
from lit_alt.files import expand_home


class FolderParser(argparse.ArgumentParser):
    """Takes a folder, gives short errors, and has the same --help as the other commands."""

    def __init__(self, name: str, example: str, keys: str, needs_folder: bool = True) -> None:
        super().__init__(prog=name, allow_abbrev=False)
        self._help = (
            f"{SUMMARIES[name]}\n\n"
            f"example: python -m lit_alt {name} {example}\n\n"
            f"common keys:\n{keys}\n"
        )
        count = None if needs_folder else "?"
        self.add_argument("folder", metavar="DIR", type=expand_home, nargs=count)

    def format_help(self) -> str:
        return self._help

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")
