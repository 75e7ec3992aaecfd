"""Makes SIGTERM end a command at once, as a failure."""

import signal
import threading
from types import FrameType
from typing import NoReturn

from lightning.pytorch import Callback, LightningModule, Trainer


class ExitOnSigterm(Callback):
    """Exits with status 143 on SIGTERM. A resume then starts after the last finished epoch.

    Lightning's own handler exits with 0 from training, and lets an evaluation run on.
    """

    def _take_over(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning sets its handler just before these hooks, and puts back the old one at the end.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, _exit)
        if trainer.received_sigterm:
            _exit(signal.SIGTERM, None)

    on_train_start = on_validation_start = on_test_start = on_predict_start = _take_over


def _exit(number: int, frame: FrameType | None) -> NoReturn:
    # A second signal must not cut short the writing of a checkpoint that was kept in memory.
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)
