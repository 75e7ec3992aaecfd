"""Settings of the whole process, which a command may change and a library call may not."""

import ctypes
import gc
import importlib
import io
import logging
import os
import platform
import sys
from pathlib import Path
from types import ModuleType

from lit_alt.utils.openmp import waiting_defaults

# glibc's M_TRIM_THRESHOLD, and M_MMAP_THRESHOLD at its largest.
KEEP_FREED_MEMORY = {-1: 1 << 30, -3: 32 << 20}
HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage")


def set_up_process() -> None:
    """Call this before PyTorch is imported, which is when OpenMP reads its variables."""
    os.environ.update(waiting_defaults(os.environ))
    if HUGE_PAGES.exists():  # A tensor too large to keep then takes 512 times fewer page faults.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    for stream in sys.stdout, sys.stderr:  # Redirected on Windows, they could not take a γ.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    log = logging.getLogger("lit_alt")
    log.setLevel(logging.INFO)
    log.addHandler(_CONSOLE)
    log.propagate = False
    # `python -m` lets a config name modules in the working folder. The `lit-alt` script must too.
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step gives its feature maps back to the system, and faults them in again.
        for option, size in KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(option, size)


def import_quickly(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector away from all that it loads.

    PyTorch and Lightning create a great many lasting objects. Searching those for garbage took
    about a third of the time that a command needs to start and to exit.
    """
    if name in sys.modules or not gc.isenabled():
        return importlib.import_module(name)
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def is_first_rank() -> bool:
    """Whether this is the process that prints. It does not import Lightning."""
    utilities = sys.modules.get("lightning.pytorch.utilities.rank_zero")
    return getattr(getattr(utilities, "rank_zero_only", None), "rank", 0) == 0


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if is_first_rank():
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


_CONSOLE = _Console()
