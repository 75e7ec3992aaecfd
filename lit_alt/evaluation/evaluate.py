"""`validate`, `test` and `analyze`: measurements of a trained run."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lightning.pytorch import Trainer
from torch import Tensor

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.data import ImageDataModule
from lit_alt.data.copies import has_any_mark
from lit_alt.data.custom import read_labelled
from lit_alt.data.description import EvaluationImages
from lit_alt.errors import InputError
from lit_alt.evaluation.trained import Trained
from lit_alt.keys import KEYS
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import SplitImages
from lit_alt.module import Classifier
from lit_alt.module.backbone_checks import ends_in_softmax
from lit_alt.module.sample_images import trial_images
from lit_alt.reporting.summary import bound_caveats, caveats
from lit_alt.runs.migrations import predates_corrections
from lit_alt.runs.stored import ENDS_IN_SOFTMAX, add_values
from lit_alt.runs.validity import VACUOUS, selected_on_test, status_of
from lit_alt.training.build import instantiate
from lit_alt.training.lineage import RunImages, listed_images
from lit_alt.training.mistakes import record_mistakes
from lit_alt.training.process import contained
from lit_alt.training.ranks import check_relaunchable, ranks_end_together
from lit_alt.training.result import SPLIT_FLAGS, facts_about_splits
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
    trained.load_into(model.backbone)
    _withdraw_values_of_logits(trained, model, data)
    return Restored(data, model, bounds, trainer)


def _withdraw_values_of_logits(trained: Trained, model: Classifier, data: ImageDataModule) -> None:
    """Mark a run of an earlier release that ends in a softmax. Only its network can tell."""
    if not predates_corrections(trained.checkpoint):
        return
    if ends_in_softmax(model.backbone, trial_images(model.backbone, data)):
        log.warning("The network ends in a softmax, so the run shows no value that needs logits.")
        with suppress(InputError):  # It may have no result, or a folder that cannot be written.
            add_values(trained.folder, {ENDS_IN_SOFTMAX: True})


def outputs_on_test_split(parts: Restored) -> Tensor:
    """Return the network's output for each test image, in order, on every rank."""
    with ranks_end_together(parts.trainer):
        parts.trainer.predict(parts.model, datamodule=parts.data, return_predictions=False)
    return parts.model.row.outputs.gather()[0]


def restore_finished(trained: Trained) -> tuple[Restored, FrozenNetwork]:
    """Rebuild a finished run on its own images, with its network on one device."""
    if not trained.folder.is_finished():
        raise InputError(
            f"The run in {trained.folder.path} has not finished. "
            "Repeat its fit command to resume it."
        )
    if not trained.is_final:
        raise InputError(
            f"{trained.path} does not hold the weights that the run's result describes. "
            "Restore that file, or train again in a new --run_dir."
        )
    trained.check_same_backbone()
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
    record = _record_of(trained, data)
    with ranks_end_together(trainer):
        trainer.validate(model, datamodule=data, verbose=False)
    metrics, stored = model.epoch_metrics, trained.checkpoint
    if not (metrics and trainer.is_global_zero):
        return metrics
    record |= metrics
    for line in bound_caveats(record):
        log.warning(line)
    if vacuous := [key for key in metrics if status_of(key, record) == VACUOUS]:
        log.warning(f"Vacuous, since no less than the loss's range: {', '.join(vacuous)}.")
    # No fit has measured a network that was trained elsewhere, so these become its values.
    if "trained_elsewhere" in stored and trained.is_final:
        same_settings = stored["config"]["bounds"] == trained.config.settings["bounds"]
        is_whole = metrics["heldout/count"] == len(data.splits.heldout)
        if same_settings and is_whole and stored["checksums"] == data.checksums:
            trained.check_same_backbone()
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
    about: dict[str, Any] = {}
    if images is None:
        parts = restore(trained, trained.test_data())
        trained.check_images(parts.data, "test")
        for line in selected_on_test(trained.record):
            log.warning(line)
    else:
        data, about = _further_test_set(trained, expand_home(images))
        parts = restore(trained, data)
    data, model, _, trainer = parts
    with ranks_end_together(trainer):
        trainer.test(model, datamodule=data, verbose=False)
        if name is None:
            return model.epoch_metrics
        prefix = f"test/{name}"
        metrics = {key.replace("test", prefix, 1): v for key, v in model.epoch_metrics.items()}
        if trainer.is_global_zero:
            about["checksum"] = data.checksums["test"]
            add_values(trained.folder, {**metrics, f"test_set_{name}": about}, replacing=[prefix])
        trainer.strategy.barrier()  # Then every rank can read them.
    return metrics


def _further_test_set(trained: Trained, place: Path) -> tuple[ImageDataModule, dict[str, Any]]:
    """Read labelled images for the run. Also return what the run keeps about them."""
    described, stated = trained.for_other_images()
    label_column = trained.config.settings["data"].get("init_args", {}).get("label_column")
    found = read_labelled(place, described, label_column)
    about: dict[str, Any] = {"images": str(place.absolute())}
    with suppress(InputError, OSError):  # The training images need not be at hand.
        own = listed_images(trained.checkpoint) or RunImages.of(trained.whole_data())
        about["copies"] = int(has_any_mark(found, own.trained).sum())
    if about.get("copies"):
        log.warning(f"{about['copies']:,} of these images are copies of training images.")
    data = EvaluationImages(found, described)
    data.preprocessing = described.preprocessing(stated)
    return data, about


def _check_can_keep(trained: Trained, images: str | Path | None, name: str) -> None:
    if images is None:
        raise InputError("--name names a further test set. Give its folder or file as --images.")
    if not TEST_SET_NAME.fullmatch(name) or f"test/{name}" in KEYS or name == "class_error":
        raise InputError(
            f"A test set cannot be called {name!r:.80}. Use up to 64 letters, digits, dots, dashes "
            "and underscores, and not a score's name, such as error."
        )
    if not trained.is_final:
        raise InputError(
            "A run keeps named test sets only for its final weights. Give a finished run as "
            "--run_dir, or leave out --name."
        )
    trained.check_same_backbone()


def _record_of(trained: Trained, data: ImageDataModule) -> dict[str, Any]:
    """Return the run's record for these splits. Call it before anything counts their copies."""
    lineage = trained.trace_lineage(data)
    return trained.record | lineage | dict.fromkeys(SPLIT_FLAGS, False) | facts_about_splits(data)


@contained()
def analyze(trained: Trained) -> "Analysis":
    """Measure every bound term at full budget, and save the findings in the run's folder."""
    # matplotlib is slow to import.
    from lit_alt.analysis.analysis_result import check_may_save
    from lit_alt.analysis.full_budget import analyze_images
    from lit_alt.reporting.report import write_report

    check_may_save(trained.folder.path)  # Before the work, and not after it.
    parts, network = restore_finished(trained)
    data, model, bounds, _ = parts
    record = trained.folder.read_result() | _record_of(trained, data)
    folder, whole, copies = trained.folder, data.splits.heldout, data.met_images.left_out_of_bounds
    unseen = whole if copies.all() else whole.select((~copies).nonzero()[:, 0])
    train = SplitImages.for_module(data.splits.labelled, data, model)
    heldout = SplitImages.for_module(unseen, data, model)
    heldout.were_trained_on = bool(copies.all())
    record |= {"heldout/count": len(whole), "bound/heldout_count": len(unseen)}
    analysis = analyze_images(
        network,
        train,
        heldout,
        bounds.settings,
        bounds.initial.layers.verified,
        notes=caveats(record),
        progress=trained.config["trainer.enable_progress_bar"] is not False,
        label_noise=data.label_noise,
    )
    analysis = replace(analysis, run=record)
    epoch = trained.checkpoint["epoch"]
    analysis.save(folder.path, epoch=epoch, checksums=data.checksums, weights=trained.weights)
    with suppress(InputError):  # `report` says what is wrong, and the analysis is safe.
        _add_mistakes(trained, parts)
        write_report(folder.path)
    return analysis


def _add_mistakes(trained: Trained, parts: Restored) -> None:
    """Write mistakes.json, which stored runs lack, if these are the test images of the result."""
    result, data = trained.folder.read_result(), parts.data
    is_same_test = result["checksums"]["test"] == data.checksums["test"]
    if is_same_test:
        logits = outputs_on_test_split(parts)
        if len(logits) == len(data.splits.test) == result["test/count"]:
            record_mistakes(trained.folder, data, logits, result | {"weights": trained.weights})
