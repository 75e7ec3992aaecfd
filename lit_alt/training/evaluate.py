"""`validate`, `test` and `analyze`: measurements of a trained run."""

from typing import TYPE_CHECKING, NamedTuple, cast

import torch
from lightning.pytorch import Trainer

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.data import ImageDataModule
from lit_alt.errors import InputError
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import SplitImages
from lit_alt.module import Classifier
from lit_alt.reporting.summary import caveats
from lit_alt.training.build import MakeData, instantiate
from lit_alt.training.process import contained
from lit_alt.training.ranks import check_relaunchable
from lit_alt.training.trained import Trained
from lit_alt.training.trainer import build_trainer

if TYPE_CHECKING:
    from lit_alt.analysis import Analysis


class Restored(NamedTuple):
    data: ImageDataModule
    model: Classifier
    bounds: GeneralizationBounds
    trainer: Trainer


def restore(trained: Trained, make_data: MakeData) -> Restored:
    """Build the run's parts for an evaluation, with the checkpoint's weights."""
    data, model, bounds, arguments = instantiate(trained.config, make_data)
    trainer = build_trainer(arguments, [bounds], logger=None)
    check_relaunchable(trainer)
    data.prepare_data()
    model.check_backbone(data)
    trainer.strategy.precision_plugin.convert_module(model)
    # Lightning restores callbacks only in `fit`. This one must first see the initial weights.
    bounds.setup(trainer, model, "validate")
    if state := trained.checkpoint.get("callbacks", {}).get(bounds.state_key):
        bounds.load_state_dict(state)
    model.load_state_dict(trained.checkpoint["state_dict"])
    return Restored(data, model, bounds, trainer)


@contained()
def validate(trained: Trained) -> dict[str, float]:
    """Return the held-out error and the bound terms."""
    data, model, _, trainer = restore(trained, trained.whole_data)
    trained.check_images(data, "train")
    trainer.validate(model, datamodule=data, verbose=False)
    return model.epoch_metrics


@contained()
def test(trained: Trained) -> dict[str, float]:
    """Return the test error and loss."""
    data, model, _, trainer = restore(trained, trained.test_data)
    trained.check_images(data, "test")
    trainer.test(model, datamodule=data, verbose=False)
    return model.epoch_metrics


@contained()
def analyze(trained: Trained) -> "Analysis":
    """Measure every bound term at full budget, and save the findings in the run's folder."""
    from lit_alt.analysis.full_budget import analyze_images  # matplotlib is slow to import.

    folder = trained.folder
    if not folder.is_finished():
        raise InputError(
            f"The run in {folder.path} has not finished. Repeat its fit command to resume it."
        )
    data, model, bounds, trainer = restore(trained, trained.whole_data)
    if trainer.world_size > 1:
        raise InputError("analyze uses one device. Leave out trainer.devices.")
    trained.check_images(data, "train")
    device = trainer.strategy.root_device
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
        notes=caveats(folder.read_result()),
        progress=trained.config["trainer.enable_progress_bar"] is not False,
    )
    analysis.save(folder.path, epoch=trained.checkpoint["epoch"], checksums=data.checksums)
    return analysis
