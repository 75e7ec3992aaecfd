"""`fit`: train in a run folder, or go on from what it holds."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from omegaconf import OmegaConf

from lit_alt.callbacks.checkpoint_guard import KeepLastGoodCheckpoint
from lit_alt.callbacks.checkpoint_io import read_checkpoint
from lit_alt.callbacks.record import RunRecord
from lit_alt.callbacks.resume import ResumeAtNextEpoch
from lit_alt.callbacks.views import sample_views
from lit_alt.cli.changes import changes_against_resume
from lit_alt.cli.command import Command
from lit_alt.cli.default_folder import default_folder
from lit_alt.cli.hardware import describe_hardware
from lit_alt.cli.ranks import end_launched_ranks, ranks_end_together
from lit_alt.cli.result import build_result
from lit_alt.cli.time_warning import warn_if_slow_on_cpu
from lit_alt.errors import InputError
from lit_alt.files import atomic_writer, write_text
from lit_alt.reporting.names import wandb_groups
from lit_alt.reporting.settings import flatten
from lit_alt.reporting.summary import closing_summary
from lit_alt.run_folder import RunFolder

if TYPE_CHECKING:
    from lit_alt.reporting.wandb_logger import WandbRunLogger

log = logging.getLogger(__name__)


class Fit(Command):
    name = "fit"

    def before_instantiate_classes(self) -> None:
        self._check_length()
        self.settings = self.resolved(self.config)
        self.config_text = OmegaConf.to_yaml(self.settings)
        self.folder = RunFolder(self.config.run_dir or self._default_folder())
        trainer = self.config.trainer
        trainer.default_root_dir = trainer.default_root_dir or str(self.folder.path)
        self.record = RunRecord(
            self.folder, self.settings, trainer.enable_checkpointing is not False
        )
        self.wandb = self._wandb_logger() if trainer.logger in (None, True) else None

    def own_callbacks(self) -> list[Callback]:
        if self.config.trainer.fast_dev_run:
            return []
        return [ResumeAtNextEpoch(), KeepLastGoodCheckpoint(self.folder.checkpoint), self.record]

    def own_logger(self) -> Logger | None:
        return self.wandb

    def run(self) -> None:
        with ranks_end_together(self.trainer):
            super().run()

    def work(self) -> None:
        self.datamodule.check_batch_size(self.trainer.world_size)
        if self.config.trainer.fast_dev_run:
            self.trainer.fit(self.model, datamodule=self.datamodule)
            log.info("The trial passed. With trainer.fast_dev_run, nothing is written.")
            return
        leads = self.trainer.is_global_zero
        # A finished run is only read, so its folder need not be writable.
        writes = leads and not self.folder.is_finished()
        with self.folder.locked() if writes else nullcontext():
            if self.folder.is_finished():
                result = self.folder.read_result()
                self._check_same_experiment(result)
                closing = ["This run has already finished, so nothing was trained."]
            else:
                result, closing = self._train_with_wandb()
        if leads:
            print("", closing_summary(result, self.folder), *closing, sep="\n")

    def _train_with_wandb(self) -> tuple[dict[str, Any], list[str]]:
        try:
            result = self._train()
        except BaseException:
            end_launched_ranks(self.trainer)  # First: they must not wait for W&B.
            if self.wandb:
                self.wandb.close(None)
            raise
        where = self.wandb and self.wandb.close(result)
        return result, [where] if where else []

    def _wandb_logger(self) -> "WandbRunLogger":
        from lit_alt.reporting.wandb_logger import WandbRunLogger  # wandb is slow to import.

        config = dict(flatten(self.settings)) | wandb_groups(self.settings)
        return WandbRunLogger(self.folder.path, config)

    def _train(self) -> dict[str, Any]:
        trainer, folder = self.trainer, self.folder
        checkpoint = folder.checkpoint if folder.checkpoint.exists() else None
        if checkpoint:
            self._check_same_experiment(read_checkpoint(checkpoint, tensors=False))
        if trainer.is_global_zero:
            folder.write_config(self.config_text)
            self._announce(resuming=checkpoint is not None)
        trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=checkpoint)
        if not self.record.rows:
            raise InputError("The run was stopped before its first step. Raise trainer.max_time.")

        rows, test = self.record.rows, self._test_metrics()
        result = build_result(trainer, self.datamodule, rows, test, self.model.total_steps)
        result["config"] = self.settings
        self._save_views()
        if trainer.is_global_zero:
            self._write_report(result)
            folder.write_result(result)
        return result

    def _save_views(self) -> None:
        # On every rank, in case the regularizer talks to the others.
        views = sample_views(self.model.backbone, self.model.regularizer, self.datamodule)
        if views and self.trainer.is_global_zero:
            with atomic_writer(self.folder.views) as file:
                views.save(file, format="png")
            if self.wandb:
                self.wandb.log_views(self.folder.views)

    def _write_report(self, result: Mapping[str, Any]) -> None:
        from lit_alt.reporting.report import render_report  # matplotlib is slow to import.

        name, rows = self.folder.path.resolve().name, self.record.rows
        page = render_report(name, self.config_text, rows, result, self.folder.views)
        write_text(self.folder.report, page)

    def _test_metrics(self) -> dict[str, float]:
        last, splits = self.record.rows[-1], self.datamodule.splits
        if splits.heldout is splits.test and last.get("heldout/count") == len(splits.test):
            return {f"test/{name}": last[f"heldout/{name}"] for name in ("error", "loss", "count")}
        self.trainer.test(self.model, datamodule=self.datamodule, verbose=False)
        return self.model.epoch_metrics

    def _announce(self, resuming: bool) -> None:
        model, data, hardware = self.model, self.datamodule, describe_hardware(self.trainer)
        parameters = sum(parameter.numel() for parameter in model.backbone.parameters())
        log.info(
            f"{'Resuming' if resuming else 'Training'} {type(model.regularizer).__name__} on "
            f"{len(data.splits.train):,} {data.name} images, {parameters:,} parameters, "
            f"{hardware['world_size']} × {hardware['device']}, {hardware['precision']}\n"
            f"Run folder: {self.folder.path}"
        )
        if self.trainer.strategy.root_device.type == "cpu":
            warn_if_slow_on_cpu(model, data, self.config.trainer.max_epochs or 0)

    def _check_length(self) -> None:
        trainer = self.config.trainer
        epochs, steps = trainer.max_epochs, trainer.max_steps
        if epochs == 0 or steps == 0 or max(epochs or -1, steps) < 1:
            raise InputError(
                "The run needs a length for its schedule to stretch over. "
                f"Set trainer.max_epochs (now {epochs}) or trainer.max_steps (now {steps}) above 0."
            )
        for key in "limit_train_batches", "limit_test_batches":
            if trainer[key] == 0:
                raise InputError(f"trainer.{key} must be above 0: a run ends with a test error.")

    def _check_same_experiment(self, record: Mapping[str, Any]) -> None:
        """`record` is the checkpoint or the result. config.yaml won't do: people edit it."""
        stored = self.resolved_again(record["config"])
        if changes := changes_against_resume(stored, self.settings):
            raise InputError(
                f"{self.folder.path} holds a different experiment:\n{changes}\n"
                "Undo these changes to resume it, or give another --run_dir."
            )
        self.datamodule.check_same_images(record["checksums"])

    def _default_folder(self) -> Path:
        name = "+".join(file.stem for file in self.flags.files) or "run"
        seed = self.config.seed_everything
        return default_folder(f"{name}-seed{seed}", self.settings, self.resolved_again)
