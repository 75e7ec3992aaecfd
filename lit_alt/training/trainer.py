"""Builds Lightning's Trainer from the `trainer` section, with lit_alt's parts added."""

import os
from typing import Any

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar, StochasticWeightAveraging
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    TorchElasticEnvironment,
)

from lit_alt.callbacks.progress import RunProgress
from lit_alt.callbacks.termination import ExitOnSigterm
from lit_alt.errors import InputError, check_range
from lit_alt.training.checkpoint_io import SafeCheckpointIO
from lit_alt.training.hardware import device_settings, set_arithmetic

UNSUPPORTED = {
    "val_check_interval": "A row is one epoch. Use trainer.check_val_every_n_epoch.",
    "overfit_batches": "Use data.train_size.",
    "barebones": "Use trainer.logger false and trainer.enable_progress_bar false.",
}


def build_trainer(
    settings: dict[str, Any], callbacks: list[Callback], logger: Logger | None
) -> Trainer:
    """Build the Trainer. `logger` is used unless the settings give another, or turn logging off."""
    _check_supported(settings)
    callbacks = [ExitOnSigterm(), *callbacks, *_as_list(settings["callbacks"])]
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if settings["enable_progress_bar"] is not False and not has_bar:
        callbacks.append(RunProgress())
    plugins = _as_list(settings["plugins"])
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(SafeCheckpointIO())
    has_environment = any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    if os.environ.get("SLURM_NTASKS") == "1" and not has_environment:
        # Lightning expects SLURM to start a task for each device, and would use only one.
        plugins.append(LightningEnvironment())
    own: dict[str, Any] = {
        "callbacks": callbacks,
        "plugins": plugins,
        "logger": (logger or False) if settings["logger"] in (None, True) else settings["logger"],
        # Lightning adds a ModelCheckpoint if this is true and none is given, and objects to one
        # if it is false.
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
    }
    try:
        trainer = Trainer(**(settings | device_settings(settings) | own))
    except (ValueError, MisconfigurationException) as error:
        raise InputError(" ".join(str(error).split())) from error
    except (TypeError, RuntimeError) as error:  # As for -1 CPU devices, or SLURM's --ntasks.
        raise InputError(f"trainer: {error}") from error
    _check_torchrun_agrees(trainer)
    set_arithmetic(trainer)
    return trainer


def _check_torchrun_agrees(trainer: Trainer) -> None:
    """With one device, Lightning ignores torchrun, and each process would train by itself."""
    if not TorchElasticEnvironment.detect():
        return
    ranks, local = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
    if ranks != trainer.num_devices * trainer.num_nodes:
        raise InputError(
            f"torchrun started {ranks} ranks, {local} on this node. "
            f"Add --trainer.devices {local} --trainer.num_nodes {ranks // local}."
        )


def _check_supported(settings: dict[str, Any]) -> None:
    for key, remedy in UNSUPPORTED.items():
        if settings[key]:
            raise InputError(f"trainer.{key} is not supported. {remedy}")
    for key in "accumulate_grad_batches", "check_val_every_n_epoch":
        check_range(f"trainer.{key}", settings[key] or 0, 1)
    if any(isinstance(item, StochasticWeightAveraging) for item in _as_list(settings["callbacks"])):
        raise InputError(
            "StochasticWeightAveraging changes the weights after the last checkpoint, so the "
            "result would not be the checkpoint's. Use Lightning's WeightAveraging."
        )
    for key, value in settings.items():
        if key.startswith("limit_") and type(value) not in (int, float, type(None)):
            raise InputError(f"trainer.{key} must be a count or a fraction, not {value}.")
    strategy = settings["strategy"]
    if isinstance(strategy, str) and any(
        word in strategy for word in ("spawn", "fork", "notebook")
    ):
        raise InputError(f"trainer.strategy {strategy} is not supported. Use ddp.")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]
