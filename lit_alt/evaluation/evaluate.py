"""`validate`, `test` and `analyze`: measurements of a trained run."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lightning.pytorch import Trainer

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.data import ImageDataModule
from lit_alt.data.copies import copies_among
from lit_alt.data.custom import read_labelled
from lit_alt.data.description import EvaluationImages
from lit_alt.errors import InputError
from lit_alt.evaluation.trained import Trained
from lit_alt.keys import KEYS
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import SplitImages
from lit_alt.module import Classifier
from lit_alt.reporting.summary import bound_caveats, caveats
from lit_alt.runs.stored import add_values
from lit_alt.runs.validity import VACUOUS, selected_on_test, status_of
from lit_alt.training.build import instantiate
from lit_alt.training.process import contained
from lit_alt.training.ranks import check_relaunchable, ranks_end_together
from lit_alt.training.result import facts_about_splits
from lit_alt.training.trainer import build_trainer
from lit_alt.utils.files import expand_home

if TYPE_CHECKING:
    from lit_alt.analysis import Analysis

log = logging.getLogger(__name__)

TEST_SET_NAME = re.compile(r"\w[\w.-]{0,63}")


class Restored(NamedTuple):
    data: ImageDataModule
    model: Classifier
    bounds: GeneralizationBounds
    trainer: Trainer


def restore(trained: Trained, data: ImageDataModule) -> Restored:
    """Build the run's parts for an evaluation, with the checkpoint's weights."""
    data, model, bounds, arguments = instantiate(trained.config, trained.checkpoint, data)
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


def restore_finished(trained: Trained) -> tuple[Restored, FrozenNetwork]:
    """Rebuild a finished run on its own images, with its network on one device."""
    if not trained.folder.is_finished():
        raise InputError(
            f"The run in {trained.folder.path} has not finished. "
            "Repeat its fit command to resume it."
        )
    parts = restore(trained, trained.whole_data())
    if parts.trainer.world_size > 1:
        raise InputError("This command uses one device. Leave out trainer.devices.")
    trained.check_images(parts.data, "train")
    device = parts.trainer.strategy.root_device
    return parts, FrozenNetwork(parts.model.to(device), device)


@contained()
def validate(trained: Trained) -> dict[str, float]:
    """Return the held-out error and the bound terms. Warn of each bound that does not certify."""
    data, model, _, trainer = restore(trained, trained.whole_data())
    trained.check_images(data, "train")
    with ranks_end_together(trainer):
        trainer.validate(model, datamodule=data, verbose=False)
    metrics, stored = model.epoch_metrics, trained.checkpoint
    if not (metrics and trainer.is_global_zero):
        return metrics
    record = _record_of(trained, data) | metrics
    for line in bound_caveats(record):
        log.warning(line)
    if vacuous := [key for key in metrics if status_of(key, record) == VACUOUS]:
        log.warning(f"Vacuous, since no less than the loss's range: {', '.join(vacuous)}.")
    # No fit has measured a network that was trained elsewhere, so these become its values.
    if "trained_elsewhere" in stored and trained.folder.is_finished():
        own = stored["checksums"], stored["config"]["bounds"], len(data.splits.heldout)
        if own == (data.checksums, trained.config.settings["bounds"], metrics["heldout/count"]):
            add_values(trained.folder, metrics)
    return metrics


@contained()
def test(
    trained: Trained,
    images: str | Path | None = None,  # noqa: PT028 (this is no pytest test)
    name: str | None = None,  # noqa: PT028
) -> dict[str, float]:
    """Return the scores on the run's test split, or else on the labelled `images`.

    With a `name`, the keys are test/NAME/error and so on, and the run keeps them.
    """
    if name is not None:
        _check_can_keep(trained, images, name)
    place = expand_home(images or "")
    about: dict[str, Any] = {"images": str(place.absolute())}

    def named_data() -> ImageDataModule:
        described, stated = trained.for_other_images()
        own = trained.config.settings["data"].get("init_args", {})
        found = read_labelled(place, described, own.get("label_column"))
        with suppress(InputError, OSError):  # The training images need not be at hand.
            seen = trained.whole_data().splits.seen
            about["copies"] = int(copies_among(found, *seen).sum())
        if about.get("copies"):
            log.warning(f"{about['copies']:,} of these images are copies of training images.")
        data = EvaluationImages(found, described)
        data.preprocessing = described.preprocessing(stated)
        return data

    data, model, _, trainer = restore(
        trained, trained.test_data() if images is None else named_data()
    )
    if images is None:
        trained.check_images(data, "test")
        for line in selected_on_test(trained.record):
            log.warning(line)
    with ranks_end_together(trainer):
        trainer.test(model, datamodule=data, verbose=False)
    if name is None:
        return model.epoch_metrics
    metrics = {k.replace("test/", f"test/{name}/", 1): v for k, v in model.epoch_metrics.items()}
    if trainer.is_global_zero:
        about["checksum"] = data.checksums["test"]
        add_values(trained.folder, {**metrics, f"test_set_{name}": about})
    return metrics


def _check_can_keep(trained: Trained, images: str | Path | None, name: str) -> None:
    if images is None:
        raise InputError("--name names a further test set. Give its folder as --images.")
    if not TEST_SET_NAME.fullmatch(name) or f"test/{name}" in KEYS or name == "class_error":
        raise InputError(
            f"A test set cannot be called {name!r:.80}. Use up to 64 letters, digits, dots, dashes "
            "and underscores, and not a score's name, such as error."
        )
    if not trained.folder.is_finished() or trained.path != trained.folder.checkpoint:
        raise InputError(
            "A run keeps named test sets only for its final weights. Give a finished run as "
            "--run_dir, or leave out --name."
        )


def _record_of(trained: Trained, data: ImageDataModule) -> dict[str, Any]:
    """Return the run's record, with the splits as they are in this evaluation."""
    return trained.record | {"test_is_rebalanced": False} | facts_about_splits(data)


@contained()
def analyze(trained: Trained) -> "Analysis":
    """Measure every bound term at full budget, and save the findings in the run's folder."""
    from lit_alt.analysis.full_budget import analyze_images  # matplotlib is slow to import.
    from lit_alt.reporting.report import write_report

    (data, model, bounds, _), network = restore_finished(trained)
    folder, whole, copies = trained.folder, data.splits.heldout, data.left_out_of_bounds
    unseen = whole if copies.all() else whole.select((~copies).nonzero()[:, 0])
    train, heldout = (
        SplitImages.for_module(s, data, model) for s in (data.splits.labelled, unseen)
    )
    heldout.were_trained_on = bool(copies.all())
    counts = {"heldout/count": len(whole), "bound/heldout_count": len(unseen)}
    record = folder.read_result() | _record_of(trained, data) | counts
    analysis = analyze_images(
        network,
        train,
        heldout,
        bounds.settings,
        bounds.initial.layers.verified,
        notes=caveats(record),
        progress=trained.config["trainer.enable_progress_bar"] is not False,
    )
    analysis = replace(analysis, run=record)
    analysis.save(folder.path, epoch=trained.checkpoint["epoch"], checksums=data.checksums)
    with suppress(InputError):  # `report` says what is wrong, and the analysis is safe.
        write_report(folder.path)
    return analysis
