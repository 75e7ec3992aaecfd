"""Builds the parts of a run from its `Config`: the data, the model and the Trainer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jsonargparse import Namespace
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer, seed_everything

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.config import data_section
from lit_alt.config.loading import with_current_defaults
from lit_alt.config.parser import instantiate_parts, parse
from lit_alt.config.resolved import Config
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.rules import CURRENT_RULE
from lit_alt.errors import InputError
from lit_alt.module import Classifier
from lit_alt.module.sample_images import initialize_from_data
from lit_alt.module.starting_weights import load_matching, torchvision_weights, without_download
from lit_alt.runs.default_folder import earlier_folders, new_folder
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import file_origin, flatten
from lit_alt.runs.migrations import corrections_to_method, predates_corrections
from lit_alt.runs.names import wandb_groups
from lit_alt.runs.origins import Origins
from lit_alt.runs.validity import Record
from lit_alt.training.other_checkpoints import OtherCheckpoints
from lit_alt.training.pretrained import check_agreement, normalise_as_declared
from lit_alt.training.recorder import Recorder
from lit_alt.training.resume import ResumeAtNextEpoch
from lit_alt.training.same_run import has_same_origins, origins_of, stored_record
from lit_alt.training.trainer import build_trainer
from lit_alt.utils.lightning_fixes import SeparateEpochsLogs

if TYPE_CHECKING:
    from lit_alt.reporting.wandb_logger import WandbRunLogger


@dataclass(frozen=True)
class Parts:
    """All that one `fit` needs. Building them writes nothing."""

    config: Config
    data: ImageDataModule
    model: Classifier
    trainer: Trainer
    folder: RunFolder
    recorder: Recorder
    wandb: "WandbRunLogger | None"


def build(config: Config) -> Parts:
    """Build the parts that train a run and record it in its folder."""
    check_length(config)
    settings, origins = config.settings, origins_of(config)
    folder = config.folder if config.run_dir else _earlier_run(config, origins)
    stored = stored_record(folder) if folder else None
    data, model, bounds, arguments = instantiate(config, stored)
    corrections = stored.get("corrections", []) if stored else _corrections(config, data)
    folder = folder or new_folder(_folder_name(config), settings, corrections, origins)
    model.run_config = settings
    if stored:  # Its file of starting weights may be gone.
        origins = stored.get("origins", {}) | origins
    elif start := model.starting_weights:  # Weights from the hub are known only by now.
        origins |= {"model.init_from.sha256": file_origin(start["sha256"])}
    model.provenance = {"origins": origins, "corrections": corrections}

    saves = arguments["enable_checkpointing"] is not False
    recorder = Recorder(folder, saves, config["checkpoint_minutes"])
    records = not arguments["fast_dev_run"]
    callbacks: list[Callback] = [bounds]
    if records:
        callbacks += [SeparateEpochsLogs(), ResumeAtNextEpoch(), OtherCheckpoints(folder)]
    wandb = None
    if arguments["logger"] in (None, True):
        from lit_alt.reporting.wandb_logger import WandbRunLogger  # wandb is slow to import.

        groups = wandb_groups(settings, [*corrections, *origins.values()])
        wandb = WandbRunLogger(folder.path, dict(flatten(settings)) | groups)
    arguments["default_root_dir"] = arguments["default_root_dir"] or str(folder.path)
    trainer = build_trainer(
        arguments, callbacks, wandb, model.fast_math, recorder if records else None
    )
    return Parts(config, data, model, trainer, folder, recorder, wandb)


def _earlier_run(config: Config, origins: Origins) -> RunFolder | None:
    """Find the default folder in which this command has begun a run, if there is one."""
    for folder in earlier_folders(_folder_name(config), config.settings, with_current_defaults):
        stored = stored_record(folder)
        assert stored is not None
        if has_same_origins(folder, stored, config, origins) and not _is_outdated(config, stored):
            return folder
    return None


def _is_outdated(config: Config, stored: Record) -> bool:
    """Whether the settings of a stored run would read its data, or train, otherwise today."""
    if not predates_corrections(stored):
        return False
    try:
        return bool(_corrections(config, make_data(config)))
    except InputError:  # No new run could be made, and the stored one keeps its own reading.
        return False


def _corrections(config: Config, data: ImageDataModule) -> list[str]:
    return data.corrections() + corrections_to_method(config.settings)


def _folder_name(config: Config) -> str:
    return f"{config.name}-seed{config.seed}"


def instantiate(
    config: Config, stored: Record | None = None, data: ImageDataModule | None = None
) -> tuple[ImageDataModule, Classifier, GeneralizationBounds, dict[str, Any]]:
    """Return the data, the model, the callback for the bounds, and the Trainer's arguments.

    The network's first weights depend on the order here: seed, make the data, build the network,
    then load its weights or else initialise it from images. Only after that may the method copy it.

    Args:
        config: The run's settings.
        stored: The checkpoint or result of a run that has begun. Its data is read as it was then,
            and no starting weights are read.
        data: What `make_data` has just returned, or images that stand in for it.
    """
    fresh = stored is None
    settings = config.settings
    section = settings["model"]["backbone"]
    pretrained = torchvision_weights(section) if fresh else None
    if pretrained or not fresh:
        settings["model"]["backbone"] = without_download(section)
    if not fresh:
        settings["model"]["init_from"] = None
    parsed, backbone = parse(settings)
    if data is None:
        data = _seed_and_construct(parsed.data, config, stored)
    with _as_input_error():
        data.require_checks()
        network = backbone.build(data, config.stated_sizes)
        new_head = []
        if pretrained:
            new_head = load_matching(network, pretrained, "model.backbone.weights")
        elif fresh and not settings["model"]["init_from"]:
            initialize_from_data(network, data)
        made = instantiate_parts(parsed)
        model = Classifier(network, **vars(made.model))
        if fresh:
            new_head = model.starting_weights.get("new_head", new_head)
            check_agreement(network, data, config, has_new_head=bool(new_head))
    return data, model, made.bounds, vars(made.trainer)


def make_data(config: Config, stored: Record | None = None) -> ImageDataModule:
    """Construct the run's data alone, without reading it. `stored` is as for `instantiate`."""
    return _seed_and_construct(parse(config.settings)[0].data, config, stored)


def prepared(data: ImageDataModule) -> ImageDataModule:
    """Check the data, download it if need be, and draw its splits."""
    with _as_input_error():
        data.require_checks()
    data.prepare_data()
    _ = data.splits
    return data


def _seed_and_construct(
    section: Namespace, config: Config, stored: Record | None
) -> ImageDataModule:
    seed_everything(config.seed, workers=True, verbose=False)
    with _as_input_error():
        data = data_section.instantiate(section, config.seed)
    data.for_run(config.seed, stored["split_rule"] if stored else CURRENT_RULE)
    normalise_as_declared(data, config, stored)
    return data


def check_length(config: Config) -> None:
    """Require a run of at least one step, which ends in a test."""
    epochs, steps = config["trainer.max_epochs"], config["trainer.max_steps"]
    if epochs == 0 or steps == 0 or max(epochs or -1, steps) < 1:
        raise InputError(
            "The run needs a length for its schedule to stretch over. "
            f"Set trainer.max_epochs (now {epochs}) or trainer.max_steps (now {steps}) above 0."
        )
    for key in "trainer.limit_train_batches", "trainer.limit_test_batches":
        if config[key] == 0:
            raise InputError(f"{key} must be above 0: a run ends with a test error.")


@contextmanager
def _as_input_error() -> Iterator[None]:
    """Report a class's complaint about its arguments, which the parser may have wrapped."""
    try:
        yield
    except (ValueError, MisconfigurationException) as error:
        own: BaseException | None = error
        while own and not isinstance(own, InputError):
            own = own.__cause__
        raise InputError(str(own) if own else " ".join(str(error).split())) from error
