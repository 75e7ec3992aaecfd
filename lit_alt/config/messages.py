"""Shortens jsonargparse's nested messages to the key, the fault and the remedy."""

import inspect
import pydoc
import re
from collections.abc import Callable
from types import ModuleType

from jsonargparse import ArgumentParser, Namespace
from lightning.pytorch import LightningDataModule
from torch import optim

from lit_alt import data, optimizers, regularizers
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.errors import did_you_mean


def _usable_classes(package: ModuleType, base: type) -> list[str]:
    return [
        name
        for name, found in inspect.getmembers(package, inspect.isclass)
        if name in getattr(package, "__all__", [name])
        if issubclass(found, base) and not inspect.isabstract(found)
    ]


BUILT_IN_CLASSES = {
    "data": _usable_classes(data, ImageDataModule),
    "model.regularizer": _usable_classes(regularizers, regularizers.Regularizer),
    "model.optimizer": _usable_classes(optim, optim.Optimizer)
    + _usable_classes(optimizers, optim.Optimizer),
}


def shorten(message: str, parser: ArgumentParser) -> str:
    path = re.findall(r"""(?:Parser key|Group) ["']([^"']+)["']""", message)
    key = ".".join(path)
    innermost = message.rpartition("Parser key")[2]
    if unknown := re.search(r"[Oo]ption '([^']+)'", message):
        name, prefix = unknown[1].split(".")[0], f"{key}." if key else ""
        if name == "ckpt_path":
            return "fit has no --ckpt_path. To resume, repeat the command with the same --run_dir."
        classes = re.findall(r"class_path[ =]'([^']+)'", message)
        choices = _arguments_of(classes[-1]) if classes else _keys_of(parser, key)
        filled_in = ["params"] if key == "model.optimizer" else []
        choices = [choice for choice in choices if choice != name and choice not in filled_in]
        owner = f" of {classes[-1].rpartition('.')[2]}" if classes else ""
        return f"{prefix}{name} is not a key{owner}. {did_you_mean(name, choices, prefix)}"
    if expected := _expected_types(innermost):
        given = re.search(r"(?:Got|Given) value: (.*?)(?:\. Got value: |$)", message, re.M)
        return f"{key} must be {expected}" + (f", not {given[1]}." if given else ".")
    if short_name := re.search(r"Expected a dot import path string: (\S+)", innermost):
        hint = did_you_mean(short_name[1], BUILT_IN_CLASSES.get(key, ()))
        return f"{key}: no class is called {short_name[1]}. {hint} Your own needs its import path."
    if wrong := re.search(r"Import path (\S+) does not correspond to a subclass of (\w+)", message):
        return (
            f"{key}: {wrong[1]} is no {wrong[2]}. "
            f"Name a subclass of it, or a function annotated with -> {wrong[2]}."
        )
    if abstract := re.search(r"but (\S+) is abstract", message):
        methods = sorted(getattr(pydoc.locate(abstract[1]), "__abstractmethods__", ()))
        return f"{key}: {abstract[1]} is abstract. It needs a method {' and '.join(methods)}."
    if missing := re.search(r"arguments are required: (.+)", message):
        name = ".".join([*path, missing[1].split(",")[0]]).replace("init_args.", "")
        if key or name.startswith("model.backbone."):
            return f"{name} has no default. Give it: --{name} VALUE."
        return (
            f"The configuration lacks {missing[1]}. "
            "Start from an experiment, such as --config experiments/quickstart.yaml."
        )
    lines = (line.strip(" -") for line in message.splitlines())
    noise = ("Parser key", "Does not validate", "Subtypes", "Errors", "Given value", "Expected a <")
    return f"{key}: {' '.join(line for line in lines if not line.startswith(noise))}"[:400]


def _expected_types(message: str) -> str:
    innermost = message.partition("Given value type")[0]
    names = re.findall(
        r"Expected a (?:<class '(?:[\w.]+\.)?(\w+)'>|\S*Literal\[(.*?)\])", innermost
    )
    choices = dict.fromkeys(kind or values for kind, values in names if kind != "NoneType")
    return " or ".join(choices)


def _arguments_of(class_path: str) -> list[str]:
    found = pydoc.locate(class_path)
    if inspect.isclass(found) and issubclass(found, LightningDataModule):
        # Each takes the subset keys, through its **kwargs or through the adapter.
        return list(dict.fromkeys([*_named_arguments(found), *_named_arguments(ImageDataModule)]))
    return _named_arguments(found) if callable(found) else []


def _named_arguments(function: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _keys_of(parser: ArgumentParser, group: str) -> list[str]:
    defaults = parser.get_defaults()
    section = defaults.get(group) if group else defaults
    return list(vars(section)) if isinstance(section, Namespace) else []
