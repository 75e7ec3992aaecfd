"""Opens a checkpoint, and rebuilds the network and the data that it was trained with."""

import copy
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from lit_alt.config.backbone import Backbone
from lit_alt.config.class_paths import locate
from lit_alt.config.data_section import is_foreign
from lit_alt.config.loading import Files, Overrides, as_paths, changes_from, load_config
from lit_alt.config.resolved import Config
from lit_alt.data import Custom, ImageDataModule, Preprocessing, Split
from lit_alt.data.description import Description
from lit_alt.data.loaders import EVALUATION_BATCH_SIZE, batch_size_for
from lit_alt.errors import InputError, describe_fault
from lit_alt.module.backbone_checks import try_evaluation
from lit_alt.module.layout import set_layout
from lit_alt.module.starting_weights import without_download
from lit_alt.module.views import with_views
from lit_alt.runs.checkpoint import read_checkpoint, weights_checksum
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.origins import code_origins
from lit_alt.training.build import make_data, prepared
from lit_alt.training.lineage import RunImages, inheritance
from lit_alt.training.process import contained
from lit_alt.training.same_run import has_same_origins
from lit_alt.utils.files import expand_home

log = logging.getLogger(__name__)

BACKBONE_CODE = "model.backbone.code"
SPLITS = {"train": "labelled", "heldout": "heldout", "test": "test"}
# Evaluation uses none of these parts, so plain ones stand in, and a run's own classes may be gone.
WITHOUT_TRAINING = {
    "model.regularizer": {"class_path": "lit_alt.regularizers.Standard"},
    "model.optimizer": {"class_path": "torch.optim.SGD"},
    "model.lr_schedule": "step",
    "model.param_groups": None,
}
WITHOUT_TRAINING_OR_MEASURES = WITHOUT_TRAINING | {"bounds.measures": None}


@dataclass(frozen=True)
class Trained:
    """A checkpoint's contents, with the settings under which it is evaluated.

    `config` has the caller's overrides, and stand-ins for the parts that only training uses. The
    run's own settings are `checkpoint["config"]`.
    """

    folder: RunFolder
    path: Path
    checkpoint: dict[str, Any]
    config: Config

    @property
    def description(self) -> Description | None:
        """The network's inputs and outputs. The earliest checkpoints do not record them."""
        if "data" not in self.checkpoint:
            return None
        return Description.from_dict(self.checkpoint["data"], self.checkpoint["split_rule"])

    @property
    def dtype(self) -> torch.dtype:
        weights = (t for t in self.checkpoint["state_dict"].values() if t.is_floating_point())
        return next(weights, torch.empty(0)).dtype

    @cached_property
    def weights(self) -> str:
        """The checksum of the weights, by which derived files name them."""
        return weights_checksum(self.checkpoint["state_dict"])

    @property
    def is_final(self) -> bool:
        """Whether these are the weights that the finished run's result is of."""
        if self.checkpoint["kept_checkpoint"] or not self.folder.is_finished():
            return False
        result = self.folder.read_result()
        if "weights" in result:
            return result["weights"] == self.weights
        return all(result[key] == self.checkpoint[key] for key in ("epoch", "checksums"))

    def check_same_backbone(self) -> None:
        """Refuse edited code of the user's own backbone, whose values would not be the run's."""
        origins = code_origins(self.config.settings)
        own = {key: code for key, code in origins.items() if key == BACKBONE_CODE}
        if not has_same_origins(self.folder, self.checkpoint, self.config, own):
            raise InputError(
                f"The code of model.backbone has changed since {self.folder.path} was trained, so "
                "the run cannot keep its values. Restore that code or, if the change alters no "
                f"result, add --harmless_edits {own[BACKBONE_CODE]}"
            )

    def trace_lineage(self, data: ImageDataModule) -> dict[str, Any]:
        """Tell the run's data which images its starting weights had met. Returns their record."""
        inherited = inheritance(self.checkpoint, RunImages.of(data))
        data.inherited_marks = inherited.marks
        return {"lineage": inherited.summary()}

    @property
    def record(self) -> dict[str, Any]:
        """What `lit_alt.runs.validity` needs to judge a fresh measurement of this checkpoint."""
        result: dict[str, Any] = {}
        with suppress(InputError):  # An unfinished run has none.
            result = self.folder.read_result()
        known = ("config", "init_from", "trained_elsewhere", "lineage", "kept_checkpoint")
        return {
            "sizes": {"val": self.config.settings["data"].get("init_args", {}).get("val_size")},
            "stopped_early": self.checkpoint.get("should_stop"),
            **{key: value for key, value in result.items() if "/" not in key},
            **{key: self.checkpoint[key] for key in known if key in self.checkpoint},
            "heldout_is_a_prefix": False,
        }

    def test_data(self) -> ImageDataModule:
        """Make the data for a test, for which a user's training images may be gone."""
        data = make_data(self.config, self.checkpoint)
        if isinstance(data, Custom) and self.description:
            return data.for_testing(self.description, self.checkpoint["checksums"])
        return data

    def whole_data(self) -> ImageDataModule:
        """Make the data with its training split, and require that this is the run's own."""
        data = make_data(self.config, self.checkpoint)
        stored = self.checkpoint["checksums"]
        if isinstance(data, Custom) and self.description:
            # Now, since other classes or channels would give the backbone another shape.
            data.check_same_images({key: stored[key] for key in ("train", "val")})
        return data

    def for_other_images(self) -> tuple[Description, Any]:
        """Return how to read other images for the run, and what its class says of preprocessing."""
        section = self.config.settings["data"]
        data_class = locate(section["class_path"], "data")
        if is_foreign(section):
            raise InputError(
                f"Only {data_class.__name__} knows how to prepare images for this run. "
                "Have its test_dataloader read them."
            )
        described = self.description or Description.of(self.whole_data())
        return described, getattr(data_class, "preprocessing", None)

    def check_images(self, data: ImageDataModule, split: str) -> None:
        """Refuse training images other than the run's, or warn of other test images."""
        stored = self.checkpoint["checksums"]
        if split != "test":
            data.check_same_images({"train": stored["train"]})
        elif data.checksums["test"] != stored["test"]:
            log.warning("These are not the test images that the run was tested on.")

    def split(self, name: str) -> tuple[ImageDataModule, Split]:
        """Return the run's data, and its "train", "heldout" or "test" images."""
        if name not in SPLITS:
            raise InputError(f"The split must be train, heldout or test, not {name!r}.")
        data = prepared(self.test_data() if name == "test" else self.whole_data())
        self.check_images(data, name)
        return data, getattr(data.splits, SPLITS[name])

    def load_into(self, backbone: nn.Module) -> None:
        """Give a backbone the checkpoint's weights."""
        state = copy.copy(self.checkpoint["state_dict"])  # A copy keeps the layers' versions.
        for key in [key for key in state if not key.startswith("backbone.")]:
            del state[key]
        try:
            nn.ModuleDict({"backbone": backbone}).load_state_dict(state)
        except RuntimeError as error:
            raise InputError(
                f"model.backbone no longer fits the weights in {self.path}. "
                f"{describe_fault(error)}. Restore the code that it was trained with."
            ) from error

    @contained()
    def network(self) -> nn.Module:
        """Rebuild the classifier, with its weights and test views. It needs no data."""
        described = self.description or Description.of(prepared(self.whole_data()))
        network = Backbone(without_download(self.config.settings["model"]["backbone"])).build(
            described
        )
        set_layout(network.to(self.dtype), torch.channels_last)
        blank = torch.zeros(1, *described.image_shape, dtype=self.dtype).permute(0, 3, 1, 2)
        if described.resize:
            blank = described.preprocessing().normalize(blank, self.dtype)
        try_evaluation(network, blank, described.num_classes)
        self.load_into(network)
        return with_views(network, self.config["model.test_views"]).eval()

    @contained()
    def loader(self, split: str) -> DataLoader[tuple[Tensor, Tensor]]:
        """Return a loader of one split, as the network takes it and without augmentation."""
        data, chosen = self.split(split)
        images = _NormalisedImages(chosen, data.applied_preprocessing, self.dtype)
        return DataLoader(images, batch_size_for(EVALUATION_BATCH_SIZE, data.normalised_shape))


@dataclass
class _NormalisedImages(Dataset[tuple[Tensor, Tensor]]):
    split: Split
    preprocessing: Preprocessing
    dtype: torch.dtype

    def __len__(self) -> int:
        return len(self.split)

    def __getitem__(self, row: int) -> tuple[Tensor, Tensor]:
        images, labels = self.split.batch(torch.tensor([row]))
        return self.preprocessing.normalize(images, self.dtype)[0], labels[0]


def open_trained(
    run_dir: str | Path | None,
    ckpt_path: str | None = None,
    files: Files = (),
    overrides: Overrides = None,
    ignore: Sequence[str] = (),
    stand_ins: Mapping[str, Any] = WITHOUT_TRAINING_OR_MEASURES,
) -> Trained:
    """Read a run's checkpoint. Files and overrides may not change its network or its splits.

    `stand_ins` replace the settings that the caller does not use, whoever gave them.
    """
    folder, path = _locate(run_dir, ckpt_path, as_paths(files))
    checkpoint = read_checkpoint(path)
    # The other Trainer keys describe the training job: its devices, limits and loggers.
    precision = checkpoint["config"]["trainer"]["precision"]
    stored = checkpoint["config"] | {"trainer": {"precision": precision}}
    config = load_config(files, overrides, base=stored, ignore=ignore, fixed=stand_ins)
    for key, stand_in in stand_ins.items():  # The comparison must not import them either.
        section, name = key.split(".")
        stored[section] = stored[section] | {name: stand_in}
    if changes := changes_from(stored, config, "evaluate"):
        raise InputError(
            f"{path} was trained with other settings:\n{changes}\n"
            "Leave these out, and --config too: the checkpoint has them."
        )
    elsewhere = "trained_elsewhere" in checkpoint
    origin = "trained elsewhere" if elsewhere else f"saved after epoch {checkpoint['epoch']}"
    log.info(f"Evaluating {path}, {origin}")
    if folder.config.exists() and not folder.result.exists():
        log.warning("This run has not finished, so these are not its final weights.")
    return Trained(folder, path, checkpoint, config)


def _locate(
    run_dir: str | Path | None, ckpt_path: str | None, files: list[Path]
) -> tuple[RunFolder, Path]:
    beside_configs = (RunFolder(file.parent) for file in files)
    folder = RunFolder(run_dir) if run_dir else None
    folder = folder or next((run for run in beside_configs if run.checkpoint.exists()), None)
    if ckpt_path and ckpt_path != "last":
        checkpoint = expand_home(ckpt_path)
        in_a_run = checkpoint.parent.name == "checkpoints"
        home = RunFolder(checkpoint.parent.parent if in_a_run else checkpoint.parent)
        folder = folder if folder and run_dir else home
    elif folder:
        checkpoint = folder.checkpoint
    else:
        raise InputError(
            "This command needs a trained run. Give --run_dir or --ckpt_path. For a network that "
            "was trained elsewhere, give --model.init_from and a new --run_dir."
        )
    if not checkpoint.is_file():
        raise InputError(f"There is no checkpoint at {checkpoint}. Check the path, or run fit.")
    return folder, checkpoint
