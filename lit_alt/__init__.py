"""Train image classifiers with consistency regularizers, and measure how they generalize."""

from typing import TYPE_CHECKING, Any

from lit_alt.utils.version import __version__

if TYPE_CHECKING:
    from lit_alt.api import adopt, fit, load_run, load_runs, run_sweep
    from lit_alt.reporting.records import table

# No class may be exported here. A config stores each class under its shortest import path, so
# that would change stored configs and the names of run folders.
__all__ = ["__version__", "adopt", "fit", "load_run", "load_runs", "run_sweep", "table"]


def __getattr__(name: str) -> Any:
    """Import the functions when they are first used, so that `import lit_alt` costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'lit_alt' has no attribute {name!r}")
    if name == "table":  # It needs no PyTorch, which `api` imports.
        from lit_alt.reporting.records import table

        return table
    from lit_alt import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
