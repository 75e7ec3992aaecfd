"""The `data` section: an ImageDataModule as it is, or any other DataModule through the adapter."""

import inspect
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser, Namespace
from lightning.pytorch import LightningDataModule

from lit_alt.config.class_paths import full_path, locate
from lit_alt.config.merging import Section
from lit_alt.config.messages import shorten
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.foreign import ForeignData
from lit_alt.data.global_seed import seeded_globally
from lit_alt.errors import InputError


def is_foreign(section: Section | Namespace) -> bool:
    path = full_path(str(section["class_path"]), "data")
    found = locate(path, "data") if "." in path else None
    return (
        inspect.isclass(found)
        and issubclass(found, LightningDataModule)
        and not issubclass(found, ImageDataModule)
    )


def set_aside_adapter_keys(section: Section) -> None:
    """Moves keys such as `train_size`, where the class lacks them, past the parser's check."""
    arguments = section.get("init_args", {})
    for name in _adapter_keys(section):
        if name in arguments:
            section.setdefault("dict_kwargs", {})[name] = arguments.pop(name)


def restore_adapter_keys(section: Section) -> None:
    """Move those keys back, so that a stored run has each under the name that people type."""
    if arguments := _take_adapter_arguments(section):
        section["init_args"] = section.get("init_args", {}) | arguments
        if not section["dict_kwargs"]:
            del section["dict_kwargs"]


def instantiate(section: Namespace, seed: int) -> ImageDataModule:
    """Construct the data. A DataModule of another kind is wrapped in the adapter."""
    section = section.clone()
    arguments = _adapter_arguments(section)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_subclass_arguments(LightningDataModule, "data", fail_untyped=False)
    with seeded_globally(arguments.get("split_seed")):  # A constructor may split at random.
        data = parser.instantiate(Namespace(data=section)).data
    if isinstance(data, ImageDataModule):
        return data
    return ForeignData(source=data, seed=seed, **arguments)


def _adapter_arguments(section: Namespace) -> dict[str, Any]:
    """Take the adapter's arguments out of a foreign DataModule's section, and check them."""
    if not is_foreign(section):
        return {}
    given, parser = _take_adapter_arguments(section), _class_parser(ForeignData)
    try:
        return vars(parser.parse_object({"data": given}).data)
    except ArgumentError as error:
        raise InputError(shorten(str(error), parser)) from error


def _take_adapter_arguments(section: Section | Namespace) -> dict[str, Any]:
    aside = section.get("dict_kwargs") or {}
    return {name: aside.pop(name) for name in _adapter_keys(section) if name in aside}


def _adapter_keys(section: Section | Namespace) -> list[str]:
    if not is_foreign(section):
        return []
    own = _keys_of(locate(section["class_path"], "data"))
    return [name for name in _keys_of(ForeignData) if name not in own]


def _keys_of(datamodule: type) -> list[str]:
    return list(vars(_class_parser(datamodule).get_defaults().get("data") or Namespace()))


def _class_parser(datamodule: type) -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False)
    skip = {"source", "root", "seed"} if datamodule is ForeignData else None
    parser.add_class_arguments(datamodule, "data", fail_untyped=False, skip=skip)
    return parser
