"""Keeps a library call and the program that makes it from changing each other."""

import logging
import os
import random
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException

from lit_alt.errors import InputError

# Advertisements, and lines that lit_alt's own opening line and summary replace.
LIGHTNING_CHATTER = re.compile(
    "💡|[GT]PU available|Seed set to|number of stepping batches|Restor(ing|ed all) states"
    "|`Trainer.fit` stopped"
)
UNKNOWN_MONITOR = re.compile("Early stopping conditioned on metric `(.*?)`")


@contextmanager
def contained() -> Iterator[None]:
    """Set the caller's number types aside, undo what Lightning sets, and raise where it exits."""
    with ExitStack() as undo, warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        _restore_later(undo)
        _use_default_number_types(undo)
        for name in "lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed":
            logger, is_news = logging.getLogger(name), _NewsOnly()
            logger.addFilter(is_news)
            undo.callback(logger.removeFilter, is_news)
        # Lightning's use of a deprecated torch class, and advice that does not apply to `fit`.
        warnings.filterwarnings("ignore", message=r".*isinstance\(treespec, LeafSpec\)")
        warnings.filterwarnings("ignore", message="The `srun` command is available")
        try:
            yield
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning's answer to Ctrl-C.
                raise KeyboardInterrupt from None
            raise
        except MisconfigurationException as error:
            raise InputError(" ".join(str(error).split())) from error
        except RuntimeError as error:
            if unknown := UNKNOWN_MONITOR.match(str(error)):
                raise InputError(
                    f"EarlyStopping monitors {unknown[1]}, which nothing logs. "
                    "Use a recorded key, such as heldout/loss."
                ) from error
            raise


class _NewsOnly(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        return not LIGHTNING_CHATTER.search(record.getMessage())


def _use_default_number_types(undo: ExitStack) -> None:
    """A run's precision is one of its settings, whatever the calling program has chosen."""
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(torch.float32)
    for device in "cpu", "cuda":
        if torch.is_autocast_enabled(device):
            undo.enter_context(torch.autocast(device, enabled=False))
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:  # The caller has used PyTorch's newer switches, which exclude this one.
        for backend in torch.backends.cuda, torch.backends.mkldnn:
            undo.callback(setattr, backend.matmul, "fp32_precision", backend.matmul.fp32_precision)
            backend.matmul.fp32_precision = "ieee"
    else:
        if precision != "highest":
            undo.callback(torch.set_float32_matmul_precision, precision)
            torch.set_float32_matmul_precision("highest")


def _restore_later(undo: ExitStack) -> None:
    undo.callback(random.setstate, random.getstate())
    undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
    for name in "PL_GLOBAL_SEED", "PL_SEED_WORKERS":
        if name in os.environ:
            undo.callback(os.environ.update, {name: os.environ[name]})
        else:
            undo.callback(os.environ.pop, name, None)
    for name in "allow_tf32", "benchmark":
        undo.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
    undo.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGINT, signal.SIGTERM:
            if (handler := signal.getsignal(number)) is not None:
                undo.callback(signal.signal, number, handler)
