"""Makes SIGTERM end a run at once, as a failure."""

import signal
import threading
from types import FrameType

from lightning.pytorch import Callback, LightningModule, Trainer


class ExitOnSigterm(Callback):
    """Lightning's own handler exits with 0, which a scheduler takes for a finished run.

    Nothing needs saving first: a resume starts from the last epoch's checkpoint.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        def stop(number: int, frame: FrameType | None) -> None:
            if trainer.strategy.launcher is not None:
                trainer.strategy.launcher.kill(number)
            raise SystemExit(128 + number)

        # Lightning puts back the handler from before `fit` when that ends.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, stop)
