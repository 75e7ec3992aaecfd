"""What a command prints besides its results."""

import logging
import sys
import warnings

from lightning.pytorch.utilities import rank_zero_only

# Advertisements, and lines that lit_alt's own opening line and summary replace.
LIGHTNING_CHATTER = (
    "💡",
    "GPU available",
    "TPU available",
    "Seed set to",
    "to estimate number of stepping batches",
    "Restoring states",
    "Restored all states",
    "Loaded model weights",
    "`Trainer.fit` stopped",
)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(rank_zero_only, "rank", 0) == 0:
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


_CONSOLE = _Console()


def _is_news(record: logging.LogRecord) -> bool:
    return not any(phrase in record.getMessage() for phrase in LIGHTNING_CHATTER)


def set_up_console() -> None:
    log = logging.getLogger("lit_alt")
    log.setLevel(logging.INFO)
    log.addHandler(_CONSOLE)
    log.propagate = False
    for name in "lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed":
        logging.getLogger(name).addFilter(_is_news)
    # Lightning's use of a torch class that is on its way out: nothing a user can act on.
    warnings.filterwarnings("ignore", message=r".*isinstance\(treespec, LeafSpec\)")
    # On any machine with SLURM. `fit` starts its own ranks there.
    warnings.filterwarnings("ignore", message="The `srun` command is available")
