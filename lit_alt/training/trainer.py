"""Builds Lightning's Trainer from the `trainer` section, with lit_alt's parts added."""

import re
from typing import Any

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar, StochasticWeightAveraging
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import ClusterEnvironment

from lit_alt.errors import InputError, check_range
from lit_alt.training.checkpoint_io import SafeCheckpointIO
from lit_alt.training.hardware import choose_hardware, set_arithmetic
from lit_alt.training.progress_bar import RunProgress
from lit_alt.training.ranks import check_launcher_agrees, cluster_plugins
from lit_alt.training.termination import ExitOnSigterm
from lit_alt.utils.lightning_fixes import load_only_named_checkpoints

UNSUPPORTED = {
    "val_check_interval": "A row is one epoch. Use trainer.check_val_every_n_epoch.",
    "overfit_batches": "Use data.train_size.",
    "barebones": "Use trainer.logger false and trainer.enable_progress_bar false.",
}


def build_trainer(
    settings: dict[str, Any],
    callbacks: list[Callback],
    logger: Logger | None,
    fast_math: bool = False,
    recorder: Checkpoint | None = None,
) -> Trainer:
    """Build the Trainer. `logger` is used unless the settings give another, or turn logging off."""
    _check_supported(settings)
    callbacks = [ExitOnSigterm(), *callbacks, *_as_list(settings["callbacks"])]
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if settings["enable_progress_bar"] is not False and not has_bar:
        callbacks.append(RunProgress())
    if recorder:  # Last, to save the state that all others have after an epoch.
        callbacks.append(recorder)
    plugins = _as_list(settings["plugins"])
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(SafeCheckpointIO())
    if not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        plugins += cluster_plugins()
    uses_own_logger = settings["logger"] in (None, True)
    own: dict[str, Any] = {
        "callbacks": callbacks,
        "plugins": plugins,
        "logger": (logger or False) if uses_own_logger else settings["logger"],
        # Lightning adds a ModelCheckpoint if this is true and none is given, and objects to one
        # if it is false.
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
    }
    settings = choose_hardware(settings, fast_math)
    try:
        trainer = Trainer(**(settings | own))
    except (ValueError, MisconfigurationException) as error:
        raise InputError(" ".join(str(error).split())) from error
    except (TypeError, RuntimeError) as error:  # As for -1 CPU devices, or SLURM's --ntasks.
        raise InputError(f"trainer: {error}") from error
    check_launcher_agrees(trainer)
    set_arithmetic(trainer)
    load_only_named_checkpoints(trainer)
    return trainer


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
    if isinstance(strategy, str) and re.search("spawn|fork|notebook", strategy):
        raise InputError(f"trainer.strategy {strategy} is not supported. Use ddp.")


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]
