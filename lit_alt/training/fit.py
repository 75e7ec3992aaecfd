"""Trains a run in its folder, or resumes it from what the folder holds."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from lit_alt.config.resolved import Config
from lit_alt.data.overview import log_overview
from lit_alt.errors import InputError
from lit_alt.reporting.summary import closing_summary
from lit_alt.runs.checkpoint import read_checkpoint
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.stored import checked_result
from lit_alt.training.build import Parts, build
from lit_alt.training.cost import images_trained_on, warn_if_slow_on_cpu
from lit_alt.training.hardware import describe_hardware
from lit_alt.training.lineage import trace_lineage
from lit_alt.training.process import contained
from lit_alt.training.ranks import (
    check_relaunchable,
    end_launched_ranks,
    leave_to_first_rank,
    ranks_end_together,
)
from lit_alt.training.result import build_result, with_provenance
from lit_alt.training.run_pictures import write_pictures
from lit_alt.training.same_run import check_same_origins, check_same_settings
from lit_alt.training.trial import try_parts
from lit_alt.training.views_picture import sample_views
from lit_alt.utils.files import remove_partial_files

log = logging.getLogger(__name__)

Result = dict[str, Any]


@contained()
def fit_config(config: Config) -> tuple[RunFolder, Result | None]:
    """Build a run and fit it. Returns its folder and its result."""
    parts = build(config)
    return parts.folder, fit(parts)


def fit(parts: Parts) -> Result | None:
    """Train what is left of the run, and print its summary. `fast_dev_run` gives no result."""
    trainer, folder = parts.trainer, parts.folder
    is_to_train = parts.config["trainer.fast_dev_run"] or not folder.is_finished()
    with ranks_end_together(trainer):
        # Before Lightning starts any other rank, so that a fault is reported once, and early.
        parts.data.prepare_data()
        operations = _rehearse(parts) if is_to_train else 0.0
        if parts.config["trainer.fast_dev_run"]:
            trainer.fit(parts.model, datamodule=parts.data)
            log.info("The trial passed. With trainer.fast_dev_run, nothing is written.")
            return None
        leave_to_first_rank(trainer, folder.is_finished)
        # A finished run is only read, so its folder need not be writable.
        writes = trainer.is_global_zero and not folder.is_finished()
        with folder.locked() if writes else nullcontext():
            if folder.is_finished():
                result = checked_result(folder)
                _check_same_experiment(parts, result)
                closing: str | None = "This run has already finished, so nothing was trained."
                measures = parts.config["bounds.measures"]
                if measures and measures != result["config"]["bounds"].get("measures"):
                    log.warning(f"A finished run gains measures through: measure {folder.path}")
            else:
                result, closing = _train_and_close_wandb(parts, operations)
        if trainer.is_global_zero:
            print("", closing_summary(result, folder), *filter(None, [closing]), sep="\n")
    return result


def _rehearse(parts: Parts) -> float:
    """Check all that can be checked before the first step. Returns the operations of an image."""
    checkpoint = None
    if parts.folder.checkpoint.exists():
        checkpoint = read_checkpoint(parts.folder.checkpoint)
        if not parts.config["trainer.fast_dev_run"]:
            _check_same_experiment(parts, checkpoint)
    trace_lineage(parts.model, parts.data, checkpoint)
    operations = try_parts(parts.model, parts.data, parts.trainer, is_new=checkpoint is None)
    check_relaunchable(parts.trainer)
    return operations


def _train_and_close_wandb(parts: Parts, operations: float) -> tuple[Result, str | None]:
    try:
        result = _train(parts, operations)
    except BaseException:
        end_launched_ranks(parts.trainer)  # First, so that they do not wait for W&B.
        if parts.wandb:
            parts.wandb.close(None)
        raise
    return result, parts.wandb.close(result) if parts.wandb else None


def _train(parts: Parts, operations: float) -> Result:
    trainer, folder, data = parts.trainer, parts.folder, parts.data
    checkpoint = folder.checkpoint if folder.checkpoint.exists() else None
    if checkpoint:  # Again, since another process may have written it before the lock was taken.
        _check_same_experiment(parts, read_checkpoint(checkpoint, tensors=False))
    if trainer.is_global_zero:
        folder.write_config(parts.config.as_yaml())
        remove_partial_files(folder.checkpoint.parent)
        _announce(parts, operations, resuming=checkpoint is not None)
    trainer.fit(parts.model, datamodule=data, ckpt_path=checkpoint)
    if not (rows := parts.recorder.rows):
        raise InputError("The run was stopped before its first step. Raise trainer.max_time.")

    final = parts.recorder.evaluate_final_weights(trainer, parts.model)
    result = build_result(trainer, data, rows, final, parts.model.total_steps)
    result = with_provenance(result, parts.model, parts.recorder.final_weights)
    # On every rank, in case the regularizer talks to the others.
    views = sample_views(
        parts.model.backbone, parts.model.regularizer, data, parts.model.soft_labels
    )
    if trainer.is_global_zero:
        write_pictures(parts, views, result)
        folder.write_result(result)
    return result


def _announce(parts: Parts, operations: float, resuming: bool) -> None:
    model, data, hardware = parts.model, parts.data, describe_hardware(parts.trainer)
    parameters = sum(parameter.numel() for parameter in model.backbone.parameters())
    log.info(
        f"{'Resuming' if resuming else 'Training'} {type(model.regularizer).__name__} on "
        f"{len(data.splits.train):,} {data.name} images, {parameters:,} parameters, "
        f"{hardware['world_size']} × {hardware['device']}, {hardware['precision']}\n"
        f"Run folder: {parts.folder.path}"
    )
    log_overview(data, parts.folder.copies)
    if parts.trainer.strategy.root_device.type == "cpu":
        warn_if_slow_on_cpu(operations * images_trained_on(parts.trainer, data), model.backbone)


def _check_same_experiment(parts: Parts, stored: Mapping[str, Any]) -> None:
    check_same_settings(parts.folder, stored, parts.config)
    parts.data.check_same_images(stored["checksums"])
    check_same_origins(parts.folder, stored, parts.config, parts.model.provenance["origins"])
