"""A run of a sweep as `fit` sees it, checked on a machine that may be unable to train it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.plugins.environments import LightningEnvironment

from lit_alt.cli import data_section
from lit_alt.cli.backbone_trial import try_backbone
from lit_alt.cli.changes import changes_against_resume
from lit_alt.cli.fit import Fit
from lit_alt.cli.time_warning import operations_per_image
from lit_alt.data.benchmarks import Benchmark
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import Split
from lit_alt.errors import InputError


class PlannedFit(Fit):
    """Construction only resolves the settings. A sweep has many, so none keeps a network."""

    def instantiate_classes(self) -> None:
        trainer = self.config.trainer
        if not str(trainer.devices).isdecimal() or not int(trainer.devices):
            raise InputError(
                f"trainer.devices must be a count in a sweep, not {trainer.devices}. "
                "Choose GPUs with CUDA_VISIBLE_DEVICES."
            )
        if trainer.num_nodes != 1:
            raise InputError("A run of a sweep has one node. Leave out trainer.num_nodes.")
        if trainer.fast_dev_run:
            raise InputError("trainer.fast_dev_run leaves no result. Use --dry_run.")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        if self.config.trainer.accelerator in ("auto", "gpu", "cuda"):
            kwargs["accelerator"] = "cpu"  # A cluster's login node has no GPU.
        if not self.config.trainer.plugins:
            kwargs["plugins"] = [LightningEnvironment()]  # Not the job that this command is in.
        return super().instantiate_trainer(**kwargs)

    def rehearse(self) -> float:
        """Builds everything and tries a step. Returns the operations of the whole training."""
        seed_everything(self.config.seed_everything, verbose=False)
        super().instantiate_classes()
        data = self.datamodule
        if isinstance(data, Benchmark) and not (data.root.is_file() or data.is_under_root()):
            _blank_out(data)
        else:
            data.prepare_data()
        data.check_batch_size(self.trainer.world_size)
        try_backbone(self.model.backbone, data, self.trainer)
        operations = operations_per_image(self.model, data) * self._images_trained_on()
        del self.model, self.datamodule, self.trainer, self.config_init
        return operations

    def prepared_data(self) -> ImageDataModule:
        seed_everything(self.config.seed_everything, verbose=False)
        data = data_section.instantiate(self.config.data, self.build_data)
        data.prepare_data()
        _ = data.splits  # Reading checks the files, and fills the cache of decoded images.
        return data

    def changes_from(self, stored: Mapping[str, Any]) -> str:
        """What makes these settings another experiment than a stored run's, whatever its seed."""
        stored = {**stored, "seed_everything": self.config.seed_everything}
        if not changes_against_resume(stored, self.settings):
            return ""
        return changes_against_resume(self.resolved_again(stored), self.settings)

    def _default_folder(self) -> Path:
        return Path()  # Never used, and looking for the real one reads other runs.

    def _images_trained_on(self) -> float:
        trainer, data = self.trainer, self.datamodule
        per_epoch, limit = len(data.splits.train), trainer.limit_train_batches
        limit *= data.batch_size if isinstance(limit, int) else per_epoch
        epochs, steps = trainer.max_epochs or -1, trainer.max_steps
        return min(
            min(per_epoch, limit) * epochs if epochs > 0 else math.inf,
            steps * trainer.accumulate_grad_batches * data.batch_size if steps > 0 else math.inf,
        )


def _blank_out(data: Benchmark) -> None:
    """Black images in the official numbers, so that the sizes are checked with no download."""
    black = torch.zeros(data.image_shape, dtype=torch.uint8)
    train, test = (
        Split(black.expand(size, *black.shape), torch.arange(size) % data.num_classes)
        for size in data.official_sizes
    )
    data.read = lambda: (train, test)  # type: ignore[method-assign]
