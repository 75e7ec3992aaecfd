"""The name under which queued SLURM jobs have pickled `RunFolder`."""

from lit_alt.runs.folder import RunFolder

__all__ = ["RunFolder"]
