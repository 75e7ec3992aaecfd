"""All use of Lightning's internals. Recheck this file, and only this one, when Lightning changes.

Each function supplies something for which Lightning has no public way.
"""

import atexit
import subprocess
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from lightning.fabric.utilities.distributed import _destroy_dist_connection
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from lightning.pytorch.plugins import LayerSync
from lightning.pytorch.plugins.environments import ClusterEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.model_helpers import is_overridden


def callbacks_of(trainer: Trainer) -> list[Callback]:
    """The Trainer's callbacks, in the order in which it calls them."""
    return list(trainer.callbacks)  # type: ignore[attr-defined]


def datamodule_of(trainer: Trainer) -> Any:
    return trainer.datamodule  # type: ignore[attr-defined]


def cluster_of(trainer: Trainer) -> ClusterEnvironment:
    """The cluster that Lightning has detected, which a strategy for one device does not keep."""
    return trainer._accelerator_connector.cluster_environment


def take_launched_processes(trainer: Trainer) -> list["subprocess.Popen[bytes]"]:
    """Return the ranks that Lightning has started from this process, and end its watch over them.

    It answers the death of one with SIGKILL to this process, which loses its message and status.
    """
    watched = getattr(trainer.strategy.launcher, "procs", [])
    processes = list(watched)
    watched.clear()
    return processes


def skip_closing_the_group_at_exit() -> None:
    """Remove Lightning's exit hook, which would wait for ranks that are gone."""
    atexit.unregister(_destroy_dist_connection)


def checkpoint_of(trainer: Trainer) -> dict[str, Any]:
    """Return what `trainer.save_checkpoint` would write. Its tensors are the live ones."""
    return trainer._checkpoint_connector.dump_checkpoint(weights_only=False)


def load_only_named_checkpoints(trainer: Trainer) -> None:
    """Keep the Trainer from loading, unasked, a file that it wrote on a signal or an exception.

    Under SLURM it would take any hpc_ckpt_N.ckpt in its folder, which is from mid-epoch.
    """
    trainer._checkpoint_connector._select_ckpt_path = lambda _, path, **__: path  # type: ignore[method-assign]


def allow_unused_parameters(trainer: Trainer) -> None:
    """Have DDP look for parameters that get no gradient, rather than wait for them."""
    if isinstance(trainer.strategy, DDPStrategy):
        trainer.strategy._ddp_kwargs["find_unused_parameters"] = True


def layer_sync_of(trainer: Trainer) -> LayerSync | None:
    """The plugin with which the strategy will share batch norm between ranks, if it will."""
    return getattr(trainer.strategy, "_layer_sync", None)


def set_layer_sync(trainer: Trainer, sync: LayerSync) -> None:
    trainer.strategy._layer_sync = sync  # type: ignore[attr-defined]


def averaged_model_of(callback: WeightAveraging) -> Any:
    return callback._average_model


def set_averaged_model(callback: WeightAveraging, model: Any, swap: Any) -> None:
    """Replace the callback's average, and the function that it calls around each validation."""
    callback._average_model = model
    callback._swap_models = swap  # type: ignore[method-assign]


def stop_despite_minimums(trainer: Trainer) -> None:
    """End training after this step, even if `min_epochs` or `min_steps` is not reached."""
    trainer.should_stop = True
    trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None


def skip_replay_of_saved_epoch(trainer: Trainer) -> None:
    """Start a resumed run at its next epoch.

    With `max_steps`, Lightning would replay the end of the saved epoch, and then skip a number.
    """
    fit_loop = trainer.fit_loop
    if fit_loop.restarted_on_epoch_end:
        fit_loop.epoch_progress.increment_completed()
        for loop in fit_loop, fit_loop.epoch_loop, fit_loop.epoch_loop.val_loop:
            loop.on_iteration_done()


class SeparateEpochsLogs(Callback):
    """Lets `newly_logged` tell this epoch's values from those that earlier epochs left behind.

    `trainer.callback_metrics` keeps a value until its key is logged again. This puts an empty layer
    over it as each epoch starts, so that callbacks can still read the older values.
    """

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        layers: Any = ChainMap({}, dict(trainer.callback_metrics))
        trainer._logger_connector._callback_metrics = layers


def newly_logged(trainer: Trainer) -> Mapping[str, Any]:
    """The values logged since the epoch began or, outside training, since the evaluation began."""
    logged = trainer.callback_metrics
    return logged.maps[0] if isinstance(logged, ChainMap) else logged


def is_last_validation_batch(trainer: Trainer) -> bool:
    """Whether this batch ends the validation, even if its loaders have no length."""
    return trainer._evaluation_loop.batch_progress.is_last_batch


def as_validation_gets_it(trainer: Trainer, module: LightningModule, batch: Any) -> Any:
    """Convert a batch and move it to the device, with the module's own transfer hooks."""
    batch = trainer.precision_plugin.convert_input(batch)
    return trainer.strategy.batch_to_device(module._on_before_batch_transfer(batch))


def overrides_hook(owner: Any, name: str) -> bool:
    """Whether a LightningModule or a DataModule defines this hook itself."""
    return is_overridden(name, owner)
