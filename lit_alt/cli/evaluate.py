"""`validate`, `test` and `predict`: a trained run, with the settings in its checkpoint."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback
from lightning.pytorch.cli import LightningArgumentParser

from lit_alt.callbacks.checkpoint_io import read_checkpoint
from lit_alt.callbacks.predictions import FileLabelWriter, PredictionWriter
from lit_alt.cli.changes import changes_against_evaluation
from lit_alt.cli.command import Command
from lit_alt.cli.compose import Section, compose
from lit_alt.data import Custom, Digits, ImageDataModule, Preprocessing
from lit_alt.data.benchmarks import Benchmark
from lit_alt.data.custom.datamodule import NoTestSplit
from lit_alt.data.custom.files import holds_images
from lit_alt.data.custom.unlabelled import read_unlabelled
from lit_alt.data.description import Description, EvaluationImages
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
        contents = read_checkpoint(self.checkpoint, tensors=False)
        self.checksums, self.epoch = contents["checksums"], contents["epoch"]
        self.stored = contents["config"]
        self.trained = Description.from_dict(contents["data"]) if "data" in contents else None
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

    def build_data(self, data_class: type[ImageDataModule], **arguments: Any) -> ImageDataModule:
        data = data_class(**arguments)
        if isinstance(data, Custom) and self.trained:
            return data.for_testing(self.trained, self.checksums)
        return data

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
            print(*(f"{key:<34} {value:.6g}" for key, value in sorted(metrics.items())), sep="\n")


class EvaluationWithBounds(Evaluation):
    """The bound terms need the run's training images too."""

    def build_data(self, data_class: type[ImageDataModule], **arguments: Any) -> ImageDataModule:
        data = data_class(**arguments)
        if isinstance(data, Custom) and self.trained:
            # Now, since other classes or channels would give the backbone another shape.
            data.check_same_images({key: self.checksums[key] for key in ("train", "val")})
        return data

    def restore_bounds(self, checkpoint: Mapping[str, Any]) -> None:
        """Lightning restores callbacks only in `fit`. Call it before the weights are loaded."""
        # Other training images would change S, and could put trained-on ones in the held-out split.
        self.datamodule.check_same_images({"train": self.checksums["train"]})
        bounds = self.config_init.bounds
        bounds.setup(self.trainer, self.model, "validate")
        if state := checkpoint["callbacks"].get(bounds.state_key):
            bounds.load_state_dict(state)


class Validate(EvaluationWithBounds):
    name = "validate"

    def work(self) -> None:
        self.restore_bounds(read_checkpoint(self.checkpoint))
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

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("--images", type=str)
        parser.add_argument("--out", type=str)

    def before_instantiate_classes(self) -> None:
        super().before_instantiate_classes()
        self.out = Path(self.config.out or self.folder.predictions).expanduser()
        if self.out.suffix.lower() != ".csv":
            raise InputError(f"--out is {self.out}. Give a file whose name ends in .csv.")
        self.writer = PredictionWriter(self.out)

    def build_data(self, data_class: type[ImageDataModule], **arguments: Any) -> ImageDataModule:
        if self.config.images is not None:
            return self._unlabelled(Path(self.config.images).expanduser(), data_class, arguments)
        try:
            data = super().build_data(data_class, **arguments)
        except NoTestSplit:
            if not (root := self._other_root_with_images(arguments)):
                raise
            return self._unlabelled(root, data_class, arguments)
        # A user's own DataModule may well read its test split from a folder of images.
        absent = isinstance(data, Digits) or (
            isinstance(data, Benchmark) and not data.is_under_root()
        )
        if absent and (root := self._other_root_with_images(arguments)):
            return self._unlabelled(root, data_class, arguments)
        return data

    def own_callbacks(self) -> list[Callback]:
        return [self.writer]

    def work(self) -> None:
        self.trainer.predict(
            self.model,
            datamodule=self.datamodule,
            ckpt_path=self.checkpoint,
            return_predictions=False,
        )
        if self.trainer.is_global_zero:
            print(f"Predictions are in {self.out}")

    def _other_root_with_images(self, arguments: Section) -> Path | None:
        """People give the folder to label as data.root too."""
        stored = self.stored["data"].get("init_args", {})
        root, own = (Path(keys.get("root") or "").expanduser() for keys in (arguments, stored))
        return root if root.resolve() != own.resolve() and holds_images(root) else None

    def _unlabelled(
        self, place: Path, data_class: type[ImageDataModule], arguments: Section
    ) -> ImageDataModule:
        # Older checkpoints have no description.
        trained = self.trained or Description.of(data_class(**arguments))
        files, images = read_unlabelled(place, trained)
        log.info(f"Labelling {len(files):,} image{'s' * (len(files) != 1)} from {place}")
        self.writer = FileLabelWriter(self.out, files, trained.class_names)
        data = EvaluationImages(images, trained)
        if isinstance(stated := getattr(data_class, "preprocessing", None), Preprocessing):
            # It may be a subclass that normalises in its own way.
            data.preprocessing = replace(stated, mean=tuple(trained.mean), std=tuple(trained.std))
        return data
