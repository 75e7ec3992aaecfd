"""`validate`, `test` and `predict`: a trained run, with the settings in its checkpoint."""

import logging
from collections.abc import Mapping
from pathlib import Path

from lightning.pytorch import Callback
from lightning.pytorch.cli import LightningArgumentParser

from lit_alt.callbacks.checkpoint_io import read_checkpoint
from lit_alt.callbacks.predictions import PredictionWriter
from lit_alt.cli.changes import changes_against_evaluation
from lit_alt.cli.command import Command
from lit_alt.cli.compose import Section, compose
from lit_alt.errors import InputError
from lit_alt.run_folder import RunFolder

log = logging.getLogger(__name__)


class Evaluation(Command):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("--ckpt_path", type=str)

    def base_layers(self, given: list[Section]) -> list[Section]:
        places = compose(
            {key: layer[key] for key in ("run_dir", "ckpt_path") if key in layer} for layer in given
        )
        self.folder, self.checkpoint = self._locate(places.get("run_dir"), places.get("ckpt_path"))
        contents = read_checkpoint(self.checkpoint)
        self.checksums, self.epoch = contents["checksums"], contents["epoch"]
        self.stored = contents["config"]
        # The other Trainer keys describe the training job: its devices, limits and loggers.
        self.stored["trainer"] = {"precision": self.stored["trainer"]["precision"]}
        return [self.stored]

    def before_instantiate_classes(self) -> None:
        stored = self.resolved_again(self.stored)
        if changes := changes_against_evaluation(stored, self.resolved(self.config)):
            raise InputError(
                f"{self.checkpoint} was trained with other settings:\n{changes}\n"
                "Leave these out, and --config too: the checkpoint has them."
            )

    def run(self) -> None:
        log.info(f"Evaluating {self.checkpoint}, saved after epoch {self.epoch}")
        if self.folder.config.exists() and not self.folder.result.exists():
            log.warning("This run has not finished, so these are not its final weights.")
        super().run()

    def _locate(self, run_dir: str | None, ckpt_path: str | None) -> tuple[RunFolder, Path]:
        beside_configs = (RunFolder(file.parent) for file in self.flags.files)
        folder = RunFolder(str(run_dir)) if run_dir else None
        folder = folder or next((run for run in beside_configs if run.checkpoint.exists()), None)
        if ckpt_path and ckpt_path != "last":
            checkpoint = Path(ckpt_path).expanduser()
            in_a_run = checkpoint.parent.name == "checkpoints"
            home = RunFolder(checkpoint.parent.parent if in_a_run else checkpoint.parent)
            folder = folder if folder and run_dir else home
        elif folder:
            checkpoint = folder.checkpoint
        else:
            raise InputError(f"{self.name} needs a trained run. Give --run_dir or --ckpt_path.")
        if not checkpoint.is_file():
            raise InputError(f"There is no checkpoint at {checkpoint}. Check the path, or run fit.")
        return folder, checkpoint

    def _print(self, metrics: Mapping[str, float]) -> None:
        if self.trainer.is_global_zero:
            print(*(f"{key:<30}{value:.6g}" for key, value in sorted(metrics.items())), sep="\n")


class Validate(Evaluation):
    name = "validate"

    def work(self) -> None:
        # Other training images would change S, and could put trained-on ones in the held-out split.
        self.datamodule.check_same_images({"train": self.checksums["train"]})
        self.trainer.validate(
            self.model, datamodule=self.datamodule, ckpt_path=self.checkpoint, verbose=False
        )
        self._print(self.model.epoch_metrics)


class Test(Evaluation):
    name = "test"

    def work(self) -> None:
        if self.datamodule.checksums["test"] != self.checksums["test"]:
            log.warning("These are not the test images that the run was tested on.")
        self.trainer.test(
            self.model, datamodule=self.datamodule, ckpt_path=self.checkpoint, verbose=False
        )
        self._print(self.model.epoch_metrics)


class Predict(Evaluation):
    name = "predict"

    def own_callbacks(self) -> list[Callback]:
        return [PredictionWriter(self.folder.predictions)]

    def work(self) -> None:
        self.trainer.predict(
            self.model,
            datamodule=self.datamodule,
            ckpt_path=self.checkpoint,
            return_predictions=False,
        )
        if self.trainer.is_global_zero:
            print(f"Predictions are in {self.folder.predictions}")
