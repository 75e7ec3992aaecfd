"""Makes a resumed run start at the next epoch, as it does without `max_steps`."""

from lightning.pytorch import Callback, LightningModule, Trainer


class ResumeAtNextEpoch(Callback):
    """With `max_steps`, Lightning replays the end of the saved epoch, and then skips a number."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fit_loop = trainer.fit_loop
        if fit_loop.restarted_on_epoch_end:
            fit_loop.epoch_progress.increment_completed()
            for loop in fit_loop, fit_loop.epoch_loop, fit_loop.epoch_loop.val_loop:
                loop.on_iteration_done()
