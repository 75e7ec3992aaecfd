"""Builds Lightning's Trainer from the `trainer` section, with lit_alt's parts added."""

from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO

from lit_alt.callbacks.checkpoint_io import SafeCheckpointIO
from lit_alt.callbacks.progress import RunProgress
from lit_alt.cli.hardware import device_settings
from lit_alt.errors import InputError

TRAINER_DEFAULTS = {
    "devices": 1,
    "sync_batchnorm": True,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
    "use_distributed_sampler": False,
}
UNSUPPORTED = {
    "val_check_interval": "A row is one epoch. Use trainer.check_val_every_n_epoch.",
    "overfit_batches": "Use data.train_size.",
    "barebones": "Use trainer.logger false and trainer.enable_progress_bar false.",
}


def build_trainer(
    settings: dict[str, Any], callbacks: list[Callback], logger: Logger | None
) -> Trainer:
    """`logger` is used unless the settings give another, or turn logging off."""
    _check_supported(settings)
    callbacks = [*_as_list(settings["callbacks"]), *callbacks]
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if settings["enable_progress_bar"] is not False and not has_bar:
        callbacks.append(RunProgress())
    plugins = _as_list(settings["plugins"])
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(SafeCheckpointIO())
    own: dict[str, Any] = {
        "callbacks": callbacks,
        "plugins": plugins,
        "logger": (logger or False) if settings["logger"] in (None, True) else settings["logger"],
        # Lightning adds a ModelCheckpoint if this is true and none is given, and objects to one
        # if it is false.
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
    }
    return Trainer(**(settings | device_settings(settings) | own))


def _check_supported(settings: dict[str, Any]) -> None:
    for key, remedy in UNSUPPORTED.items():
        if settings[key]:
            raise InputError(f"trainer.{key} is not supported. {remedy}")
    strategy = settings["strategy"]
    if isinstance(strategy, str) and any(
        word in strategy for word in ("spawn", "fork", "notebook")
    ):
        raise InputError(f"trainer.strategy {strategy} is not supported. Use ddp.")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]
