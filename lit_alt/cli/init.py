"""`init DIR`: the packaged experiments/ and configs/, copied out to edit."""

import os
from collections.abc import Sequence

from lit_alt.cli.help_text import SUMMARIES
from lit_alt.cli.packaged import is_edited, packaged_files
from lit_alt.errors import InputError
from lit_alt.files import atomic_writer, expand_home

HELP = f"""\
{SUMMARIES["init"]}

example: python -m lit_alt init my_project

The folder is made if need be; `.` is the working folder. No file in it is overwritten.
Commands that you run in that folder read its files, in place of the packaged ones."""


class Init:
    def __init__(self, arguments: Sequence[str]) -> None:
        if "-h" in arguments or "--help" in arguments:
            print(HELP)
            raise SystemExit(0)
        if len(arguments) != 1 or not arguments[0] or arguments[0].startswith("-"):
            raise InputError("init takes one folder: init DIR. For the working folder, init .")
        self.folder = expand_home(arguments[0])
        if os.path.lexists(self.folder) and not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder. Give init another name.")

    def run(self) -> None:
        copied, differing = 0, []
        for name, original in packaged_files().items():
            target = self.folder / name
            if not os.path.lexists(target):
                with atomic_writer(target) as file:
                    file.write(original.read_bytes())
                copied += 1
            elif is_edited(target, original):
                differing.append(name)

        print(f"Copied {copied} file{'s' * (copied != 1)} into {self.folder}")
        for name in differing:
            print(f"Kept your {name}, which differs from the packaged file.")
        print("In that folder, try: python -m lit_alt fit --config experiments/quickstart.yaml")
