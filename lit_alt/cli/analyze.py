"""`analyze RUN_DIR`: every bound term of a finished run, at full budget."""

from collections.abc import Sequence
from typing import cast

import torch

from lit_alt.analysis.full_budget import analyze_images
from lit_alt.callbacks.checkpoint_io import read_checkpoint
from lit_alt.cli.compose import Section
from lit_alt.cli.evaluate import EvaluationWithBounds
from lit_alt.errors import InputError
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import SplitImages
from lit_alt.reporting.summary import caveats
from lit_alt.run_folder import RunFolder


class Analyze(EvaluationWithBounds):
    name = "analyze"

    def __init__(self, arguments: Sequence[str]) -> None:
        names_folder = bool(arguments) and not arguments[0].startswith("-")
        super().__init__(["--run_dir"] * names_folder + list(arguments))

    def base_layers(self, given: list[Section]) -> list[Section]:
        named = [layer["run_dir"] for layer in given if layer.get("run_dir")]
        if not named or any("ckpt_path" in layer for layer in given):
            raise InputError(
                "analyze takes a run's folder, and its last checkpoint: analyze RUN_DIR."
            )
        folder = RunFolder(str(named[-1]))
        if not (folder.config.is_file() or folder.checkpoint.is_file()):
            raise InputError(f"There is no run in {folder.path}. Give a folder that fit wrote.")
        if not folder.result.is_file():
            raise InputError(
                f"The run in {folder.path} has not finished. Repeat its fit command to resume it."
            )
        self.result = folder.read_result()
        return super().base_layers(given)

    def work(self) -> None:
        data, bounds, strategy = self.datamodule, self.config_init.bounds, self.trainer.strategy
        if self.trainer.world_size > 1:
            raise InputError("analyze uses one device. Leave out trainer.devices.")
        model, device = self.model, strategy.root_device
        strategy.precision_plugin.convert_module(model)
        checkpoint = read_checkpoint(self.checkpoint)
        self.restore_bounds(checkpoint)
        model.load_state_dict(checkpoint["state_dict"])
        del checkpoint

        train, heldout = (
            SplitImages(split, data, device, cast(torch.dtype, model.dtype))
            for split in (data.splits.labelled, data.splits.heldout)
        )
        analysis = analyze_images(
            FrozenNetwork(model.to(device), device),
            train,
            heldout,
            bounds.settings,
            bounds.initial_weights,
            notes=caveats(self.result),
            progress=self.config.trainer.enable_progress_bar is not False,
        )
        print(analysis)
        analysis.save(self.folder.path, epoch=self.epoch, checksums=data.checksums)
        print(f"\nResults are in {self.folder.path}\n  analysis.json, analysis/*.png")
