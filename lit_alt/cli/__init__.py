"""The command line: `python -m lit_alt`, or `lit-alt`."""

from lit_alt.cli.dispatch import main

__all__ = ["main"]
