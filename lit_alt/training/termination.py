"""Makes SIGTERM end a command at once, as a failure."""

import signal
import threading
from typing import Any, NoReturn

from lightning.pytorch import Callback, LightningModule, Trainer


class ExitOnSigterm(Callback):
    """Exits with status 143 on SIGTERM. A resume then starts after the last finished epoch.

    Lightning's own handler exits with 0 from training, and lets an evaluation run on.
    """

    _received = False

    def _take_over(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning sets its handler just before these hooks, and puts back the old one at the end.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._exit)
        if trainer.received_sigterm or self._received:
            self._exit()

    on_train_start = on_validation_start = on_test_start = on_predict_start = _take_over

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        if self._received:  # Python drops an exit that is raised inside a __del__.
            self._exit()

    def on_exception(self, *_: Any, **__: Any) -> None:
        # A further signal must not cut short the writing of a checkpoint that was kept in memory.
        if signal.getsignal(signal.SIGTERM) == self._exit:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def _exit(self, *_: Any) -> NoReturn:
        self._received = True
        raise SystemExit(128 + signal.SIGTERM)
