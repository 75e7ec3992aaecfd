"""The `model.optimizer` section, where it names a function, and `model.param_groups`."""

import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any, NoReturn

import torch
from lightning.pytorch.cli import OptimizerCallable
from torch.optim import Optimizer

from lit_alt.config.binding import Binding, is_in_standard_library, parser_of
from lit_alt.config.class_paths import full_path, locate
from lit_alt.config.merging import GROUPS, OPTIMIZER, Section, is_null
from lit_alt.config.yaml_files import parse_value
from lit_alt.errors import InputError

# Without "discard", any optimizer would inherit the defaults of the parser's default, SGD.
DEFAULT_OPTIMIZER = {"class_path": "torch.optim.SGD", "prior_init_args": "discard"}
ALWAYS_FLOATS = ("lr", "until")


class OptimizerFunction(Binding):
    """A checked `model.optimizer` section that names a function of the parameters."""

    def __init__(self, section: Section) -> None:
        path = full_path(str(section["class_path"]), OPTIMIZER)
        function = locate(path, OPTIMIZER)
        first = None if is_in_standard_library(function) else _first_parameter(function)
        if not first:
            raise InputError(
                f"{OPTIMIZER}: {path} is no optimizer. Name a torch.optim.Optimizer, "
                "or a function that takes the parameters first and returns one."
            )
        given = _arguments(section)
        if first in given:
            _refuse_parameters(first)
        super().__init__(OPTIMIZER, path, function, given, filled_in=[first])

    def as_callable(self) -> OptimizerCallable:
        """Return what `Classifier` takes as its `optimizer`."""
        arguments = self.arguments()
        self.refuse_ignored(partial(self.builder, [torch.zeros(1, 1)]), arguments)

        def build_optimizer(parameters: Iterable[Any]) -> Optimizer:
            with self.reporting_faults():
                optimizer = self.builder(parameters, **arguments)
            self.check_result(optimizer, Optimizer, "torch.optim.Optimizer")
            return optimizer

        return build_optimizer


def is_function(path: str) -> bool:
    """Whether a `class_path` of model.optimizer names anything but a class."""
    path = full_path(path, OPTIMIZER)
    return "." in path and not inspect.isclass(locate(path, OPTIMIZER))


def prepare_optimizer(section: Section) -> Section:
    """Return the section as the parser takes it. A function's arguments are checked here."""
    for name in "params", "param_groups":
        if name in _arguments(section):
            _refuse_parameters(name)
    section = DEFAULT_OPTIMIZER | section
    path = full_path(str(section["class_path"]), OPTIMIZER)
    if is_function(path):
        return OptimizerFunction(section).settings()
    return section | {"class_path": path}


def show_function_help(path: str) -> NoReturn:
    """Print the arguments of a function that returns an optimizer, and exit."""
    function = locate(full_path(path, OPTIMIZER), OPTIMIZER)
    print(f"{path}\n")
    parser_of(function, OPTIMIZER, skip={_first_parameter(function) or ""}).print_help()
    raise SystemExit(0)


def read_param_groups(groups: Any) -> dict[str, Section] | None:
    """Drop the entries and arguments that are null, and read the text of flags as values.

    The entries keep their order, since the first match wins. Their arguments are sorted, so that
    one experiment has one spelling.
    """
    if is_null(groups):
        return None
    if not isinstance(groups, dict):
        raise InputError(
            f"{GROUPS} must give each group a label, as in "
            "`param_groups: {norms: {params: norms, weight_decay: 0}}`."
        )
    entries = {label: entry for label, entry in groups.items() if not is_null(entry)}
    return {label: _read_entry(entry, label) for label, entry in entries.items()} or None


def match_number_types(groups: dict[str, Section], optimizer: Section) -> None:
    """Turn a group's 0 into 0.0 where the optimizer takes a float, so that both are one run."""
    own = _arguments(optimizer)
    for entry in groups.values():
        for name, value in entry.items():
            if type(value) is int and (name in ALWAYS_FLOATS or type(own.get(name)) is float):
                entry[name] = float(value)


def _read_entry(entry: Any, label: str) -> Section:
    key = f"{GROUPS}.{label}"
    if not isinstance(entry, dict):
        raise InputError(
            f"{key} is a section, not {entry!r}. Set a key of it, such as {key}.params or {key}.lr."
        )
    values = {}
    for name in sorted(entry, key=lambda name: (name != "params", name)):
        value = entry[name]
        if isinstance(value, str) and name != "params":  # A glob such as *.bias is no YAML.
            value = parse_value(value, f"{key}.{name}")
        if not is_null(value):
            values[name] = value
    return values


def _arguments(section: Section) -> Section:
    return section.get("init_args", {}) | (section.get("dict_kwargs") or {})


def _first_parameter(function: Any) -> str | None:
    return next(iter(inspect.signature(function).parameters), None)


def _refuse_parameters(name: str) -> NoReturn:
    raise InputError(
        f"{OPTIMIZER}.{name} is not a key: the optimizer gets all of the network's parameters. "
        f"To give some of them other values, use {GROUPS}."
    )
