"""Has a run's data agree with the weights that it starts from, in normalisation and class order."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from torch import nn

from lit_alt.config.resolved import Config
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.foreign import ForeignData
from lit_alt.errors import InputError
from lit_alt.module.starting_weights.files import published_config, run_checkpoint
from lit_alt.module.starting_weights.libraries import timm_config, timm_part, torchvision_entry
from lit_alt.module.starting_weights.state_dicts import first_few
from lit_alt.runs.validity import Record

DECLARED = "declared normalisation"  # Its name among a run's corrections.


class Normalisation(NamedTuple):
    """Each channel's mean and standard deviation, for pixels from 0 to 255."""

    mean: list[float]
    std: list[float]


def normalise_as_declared(data: ImageDataModule, config: Config, stored: Record | None) -> None:
    """Give the data the normalisation of the starting weights, if they declare one.

    A `stored` run keeps its own, and so needs neither the weights' files nor a download.
    """
    declared = _recorded_in(stored) if stored else _declared_by(config.settings["model"])
    if declared:
        data.normalise_by_default(*declared)


def check_agreement(
    network: nn.Module, data: ImageDataModule, config: Config, has_new_head: bool
) -> None:
    """Refuse a new run whose loaded weights would get other pixels or classes than they expect."""
    model = config.settings["model"]
    arguments = model["backbone"].get("init_args", {})
    if model["init_from"]:
        if not has_new_head:
            _check_classes_of_file(model["init_from"], data)
    elif torchvision_entry(model["backbone"]):
        if not has_new_head:
            data.check_class_order()
    elif arguments.get("pretrained") and (declaration := _timm_declaration(network)):
        if declaration.get("num_classes") == data.num_classes:
            data.check_class_order()
        if not _declared_by(model):
            _require_stated(_scaled(declaration), data, config)


def _recorded_in(stored: Record) -> Normalisation | None:
    if DECLARED not in stored.get("corrections", ()):
        return None
    return Normalisation(stored["data"]["mean"], stored["data"]["std"])


def _declared_by(model: Mapping[str, Any]) -> Normalisation | None:
    """Find the normalisation that the starting weights declare, without building the network."""
    if source := model["init_from"]:
        with suppress(InputError):  # Loading the weights reports it.
            if ancestor := run_checkpoint(source):
                return _recorded_in(ancestor)
        if published := _published_with(source):
            return published
    backbone = model["backbone"]
    arguments = backbone.get("init_args", {})
    if weights := torchvision_entry(backbone):
        return _scaled(vars(weights.transforms()))
    if backbone["class_path"].startswith("timm.") and arguments.get("pretrained"):
        name = arguments.get("model_name") or backbone["class_path"].rpartition(".")[2]
        chosen = arguments.get("pretrained_cfg")  # A tag, or a whole description.
        if not isinstance(chosen, dict):
            chosen = timm_config(f"{name}.{chosen}" if chosen else name)
        return _scaled(chosen | (arguments.get("pretrained_cfg_overlay") or {}))
    return None


def _published_with(source: str) -> Normalisation | None:
    if by_timm := _scaled(timm_part(published_config(source, "config.json"))):
        return by_timm
    processor = published_config(source, "preprocessor_config.json")
    if not processor.get("do_normalize", True):
        return _scaled({"mean": [0.0], "std": [1.0]})
    return _scaled({"mean": processor.get("image_mean"), "std": processor.get("image_std")})


def _scaled(declaration: Mapping[str, Any]) -> Normalisation | None:
    """Scale a library's `mean` and `std`, which are for pixels from 0 to 1."""
    mean, std = declaration.get("mean"), declaration.get("std")
    if not (isinstance(mean, list | tuple) and isinstance(std, list | tuple)):
        return None
    return Normalisation([255 * value for value in mean], [255 * value for value in std])


def _timm_declaration(network: nn.Module) -> Mapping[str, Any]:
    found = (getattr(module, "pretrained_cfg", None) for module in network.modules())
    return next((declaration for declaration in found if isinstance(declaration, Mapping)), {})


def _require_stated(declared: Normalisation | None, data: ImageDataModule, config: Config) -> None:
    """Require data.mean and data.std, since own code around timm's network may normalise."""
    given = config.settings["data"].get("init_args", {})
    is_stated = given.get("mean") is not None and given.get("std") is not None
    if declared and not is_stated and not isinstance(data, ForeignData):
        mean, std = (",".join(f"{value:g}" for value in values) for values in declared)
        raise InputError(
            "model.backbone holds a pretrained network of timm. Say how to normalise its images. "
            f"It declares: --data.mean [{mean}] --data.std [{std}]"
        )


def _check_classes_of_file(source: str, data: ImageDataModule) -> None:
    ancestor = run_checkpoint(source)
    if not ancestor:
        data.check_class_order()
        return
    then = ancestor.get("data", {}).get("class_names", [])
    now = [str(name) for name in getattr(data, "class_names", None) or ()]
    if then != now and sorted(then) == sorted(now):
        raise InputError(
            f"The run of model.init_from has the same classes in another order: {first_few(then)}. "
            "Give that order as data.classes."
        )
