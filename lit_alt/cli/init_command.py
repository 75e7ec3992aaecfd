"""The `init` command, which copies the packaged experiments out to be edited."""

from lit_alt.config.packaged import copy_packaged_files
from lit_alt.errors import InputError
from lit_alt.utils.files import expand_home


def init(arguments: list[str]) -> None:
    if len(arguments) != 1 or not arguments[0] or arguments[0].startswith("-"):
        raise InputError("init takes one folder: init DIR. For the working folder, init .")
    folder = expand_home(arguments[0])
    copied, kept = copy_packaged_files(folder)
    print(f"Copied {copied} {'file' if copied == 1 else 'files'} into {folder}")
    for name in kept:
        print(f"Kept your {name}, which differs from the packaged file.")
    print("In that folder, try: python -m lit_alt fit --config experiments/quickstart.yaml")
