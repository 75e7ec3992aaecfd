"""The experiments/ and configs/ that come with lit_alt, and stand in for files a user lacks."""

import logging
import os
from functools import cache
from pathlib import Path

from lit_alt.errors import InputError
from lit_alt.utils.files import atomic_writer

log = logging.getLogger(__name__)

FOLDERS = ("experiments", "configs")
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has them inside the package, and a checkout beside it.
ROOT = _PACKAGE / "packaged" if (_PACKAGE / "packaged").is_dir() else _PACKAGE.parent


@cache
def packaged_files() -> dict[Path, Path]:
    """Map each file's relative name, such as experiments/quickstart.yaml, to its location."""
    files = (file for folder in FOLDERS for file in sorted((ROOT / folder).rglob("*.yaml")))
    return {file.relative_to(ROOT): file.resolve() for file in files}


def copy_packaged_files(folder: Path) -> tuple[int, list[Path]]:
    """Copy the files that `folder` lacks.

    Returns how many were copied, and the names of those that it holds in an edited form.
    """
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give init another name.")
    copied, differing = 0, []
    for name, original in packaged_files().items():
        if not os.path.lexists(folder / name):
            with atomic_writer(folder / name) as file:
                file.write(original.read_bytes())
            copied += 1
        elif is_edited(folder / name, original):
            differing.append(name)
    return copied, differing


def stand_in_for(path: Path) -> Path | None:
    """Find the packaged file of this relative name, unless the working folder has its own."""
    name = Path(os.path.normpath(path))
    # A broken link is the user's own file gone missing.
    if any(os.path.lexists(part) and not part.exists() for part in name.parents):
        return None
    if os.path.lexists(name) or not (original := packaged_files().get(name)):
        return None
    _say_once(logging.INFO, f"Using the packaged {name}: there is none in {Path.cwd()}")
    return original


def warn_if_users_copy_is_passed_over(parent: Path, child: Path) -> None:
    """Warn of an edited copy that has no effect. Packaged files extend only each other."""
    names = {original: name for name, original in packaged_files().items()}
    name = names.get(parent.resolve())
    if name and child.resolve() in names and is_edited(name, parent):
        _say_once(
            logging.WARNING,
            f"{name.absolute()} has no effect: a packaged experiment extends the packaged "
            f"{name}. To use yours, first run `python -m lit_alt init .`",
        )


def is_edited(copy: Path, original: Path) -> bool:
    """Whether there is a `copy`, and it is not the same as the original."""
    try:
        return copy.read_bytes() != original.read_bytes()
    except OSError:
        return os.path.lexists(copy)


@cache  # A sweep reads the same files for each of its runs.
def _say_once(level: int, message: str) -> None:
    log.log(level, message)
