"""A fault in a user's code, told in one line."""

import os
import site
import sysconfig
import traceback
from pathlib import Path

LONGEST_MESSAGE = 300
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    f"{Path(__file__).parents[1]}{os.sep}",
    "<",  # Frozen and generated code.
)


def describe_fault(error: BaseException) -> str:
    """The error's kind and text, and the last line of the user's own that led to it."""
    text = " ".join(str(error).split())[:LONGEST_MESSAGE].rstrip(".")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {text}{place}"
