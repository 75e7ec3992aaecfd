"""Makes a run's folder for a network that was trained elsewhere, so that it can be measured."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lit_alt.config.loading import Files, Overrides, changes_from, load_config, override_pairs
from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.module.starting_weights import sha256_of, weights_file
from lit_alt.runs.default_folder import HASH_LENGTH, RUNS
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import digest, without_added_defaults
from lit_alt.training.build import instantiate, make_data, prepared
from lit_alt.training.checkpoint_io import SafeCheckpointIO
from lit_alt.training.lineage import trace_lineage
from lit_alt.training.mistakes import record_mistakes
from lit_alt.training.process import contained
from lit_alt.training.result import build_result, with_provenance
from lit_alt.training.same_run import check_same_origins, origins_of
from lit_alt.training.trainer import build_trainer

log = logging.getLogger(__name__)

NO_METHOD = {"model": {"regularizer": {"class_path": "lit_alt.regularizers.Standard"}}}
ALONE = {"devices": 1, "num_nodes": 1, "callbacks": None, "logger": False, "fast_dev_run": False}


def adopt(
    files: Files, overrides: Overrides, run_dir: str | Path, ignore: Sequence[str] = ()
) -> None:
    """Record the weights of model.init_from as a finished run, unless the folder holds one.

    Example:
        `adopt("resnet20.yaml", {"model.init_from": "resnet20.pt"}, "runs/resnet20")`
    """
    folder, source = RunFolder(run_dir), dict(override_pairs(overrides)).get("model.init_from")
    if not (files or source):
        return
    if folder.is_finished():
        _check_same_weights(folder, source)
    elif not folder.checkpoint.exists():
        config = load_config(files, overrides, base=NO_METHOD, ignore=ignore)
        if config["model.init_from"]:
            _record(config, folder)


def adopt_weights(
    files: Files, weights: str | Path, overrides: Overrides, run_dir: str | Path | None
) -> RunFolder:
    """Return the folder of the run that holds these weights. See `lit_alt.adopt`."""
    if not (isinstance(weights, str | Path) and weights):
        raise InputError(
            f"weights must name a file or a run, not {weights!r:.60}. Save them first."
        )
    pairs = [*override_pairs(overrides), ("model.init_from", weights)]
    config = load_config(files, pairs, run_dir=run_dir, base=NO_METHOD)
    folder = RunFolder(config.run_dir or _default_folder(config))
    if folder.is_finished() or folder.checkpoint.exists():
        _check_same_run(folder, config)
    else:
        _record(config, folder)
    return folder


def _default_folder(config: Config) -> Path:
    checksum = sha256_of(weights_file(config["model.init_from"]))
    name = digest([without_added_defaults(config.settings), checksum])[:HASH_LENGTH]
    return RUNS / f"{config.name}-adopted-{name}"


@contained()
def _check_same_run(folder: RunFolder, config: Config) -> None:
    """Require that a folder holds these weights, tested with these settings on these images."""
    result = folder.read_result() if folder.is_finished() else {}
    if not result.get("trained_elsewhere"):
        raise InputError(f"{folder.path} holds a run that was trained here. Give a new run_dir.")
    _check_same_weights(folder, config["model.init_from"])
    if changes := changes_from(result["config"], config, "resume"):
        raise InputError(f"{folder.path} has other settings:\n{changes}\nGive a new run_dir.")
    prepared(make_data(config, result)).check_same_images(result["checksums"])
    check_same_origins(folder, result, config, origins_of(config), flag="run_dir")


def _check_same_weights(folder: RunFolder, source: str | None) -> None:
    """Refuse a file that has been overwritten since the run copied its weights."""
    try:
        result = folder.read_result()
        if not result.get("trained_elsewhere"):
            return
        path = weights_file(source or result["config"]["model"]["init_from"])
    except InputError:  # The run needs neither file to be evaluated.
        return
    if result["init_from"]["sha256"] != sha256_of(path):
        raise InputError(f"{folder.path} holds other weights than {path}. Give a new --run_dir.")


@contained()
def _record(config: Config, folder: RunFolder) -> None:
    data, model, bounds, arguments = instantiate(config)
    if head := model.starting_weights["new_head"]:
        raise InputError(
            f"model.init_from has no head for the data's {data.num_classes} classes "
            f"({', '.join(head)}). Test it on its own data, or fine-tune it with fit."
        )
    model.run_config = config.settings
    trainer = build_trainer(arguments | ALONE, [], logger=None)
    model.provenance = {"origins": origins_of(config), "corrections": data.corrections()}
    data.prepare_data()
    trace_lineage(model, data, checkpoint=None)
    trainer.test(model, datamodule=data, verbose=False)

    no_epoch = {"epoch": -1, "train/count": len(data.splits.labelled)}
    result = build_result(trainer, data, [no_epoch], model.epoch_metrics, planned_steps=0)
    del result["train/count"]
    origin = {"trained_elsewhere": True}
    result = with_provenance(result | origin, model, model.state_dict())
    # The weights before training are unknown, so norms will be distances from 0.
    callbacks = {bounds.state_key: {"initial": None}}
    checkpoint = {"epoch": -1, "state_dict": model.state_dict(), "callbacks": callbacks, **origin}
    model.on_save_checkpoint(checkpoint)
    checkpoint["kept_checkpoint"] = False
    with folder.locked():
        folder.write_config(config.as_yaml())
        SafeCheckpointIO().save_checkpoint(checkpoint, folder.checkpoint)
        record_mistakes(folder, data, model.row.outputs.gather()[0], result)
        folder.write_result(result)
    log.info(f"{folder.path} now holds {config['model.init_from']}, as a run trained elsewhere.")
