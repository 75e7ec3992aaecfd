"""The `model.backbone` section: any class or function that gives a network.

The parser's own handling of `class_path` cannot serve here. It takes no function without a return
type, links no sizes into a function, and needs a separate key for whatever goes to `**kwargs`.
"""

import argparse
import copy
import difflib
import inspect
import json
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from jsonargparse import ArgumentError, ArgumentParser, Namespace
from torch import nn

from lit_alt import models
from lit_alt.config.builders import call_builder, ignored_arguments, takes_any_keyword
from lit_alt.config.class_paths import full_path, locate, shortest_path
from lit_alt.config.merging import Section
from lit_alt.config.messages import shorten
from lit_alt.config.network_size import build_within_limits
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.errors import InputError, describe_fault, did_you_mean

KEY = "model.backbone"
# A builder's argument, and the DataModule's attribute that fills it.
SIZES_FROM_DATA = {
    "num_classes": "num_classes",
    "in_channels": "in_channels",
    "in_chans": "in_channels",
}


class Backbone:
    """The checked `model.backbone` section, from which a network can be built."""

    def __init__(self, section: Section) -> None:
        self.path, self.builder = _find_builder(section)
        self.name = self.path.rpartition(".")[2]
        given = section.get("init_args", {}) | section.get("dict_kwargs", {})
        self.given_sizes = {size: given.pop(size) for size in SIZES_FROM_DATA if size in given}

        whole = _parser_of(self.builder)
        self.known = _argument_names(whole)
        self.extras = [name for name in given if name.removesuffix("+") not in self.known]
        for name in self.extras:
            if not takes_any_keyword(self.builder) and name not in self._own_parameters():
                raise self._not_a_key(name)

        defaults = vars(whole.get_defaults().get(KEY) or Namespace())
        left_to_builder = {
            name
            for name in self.known
            if name not in given
            and f"{name}+" not in given
            and not (name in defaults and self._is_recorded(name, defaults[name]))
        }
        self.parser = _parser_of(self.builder, skip={*SIZES_FROM_DATA, *left_to_builder})
        for name in self.extras:
            self.parser.add_argument(f"--{KEY}.{name}", type=Any)
        try:
            self.config = self.parser.parse_object({"model": {"backbone": given}} if given else {})
        except ArgumentError as error:
            raise InputError(shorten(str(error), self.parser)) from error

    def settings(self) -> Section:
        """The section as plain data, with its defaults and without the data's sizes."""
        dumped = json.loads(self.parser.dump(self.config, format="json", skip_unset=False))
        arguments = dumped.get("model", {}).get("backbone")
        return {"class_path": self.path} | ({"init_args": arguments} if arguments else {})

    def build(
        self, data: ImageDataModule | Description, stated: Sequence[tuple[str, str]] = ()
    ) -> nn.Module:
        """Build the network, with the data's numbers of classes and channels."""
        sizes = {name: getattr(data, source) for name, source in SIZES_FROM_DATA.items()}
        for name, given in stated:
            if given != str(sizes[name]):
                raise InputError(f"{KEY}.{name} is {sizes[name]} for this data. Leave it out.")
        if isinstance(self.builder, nn.Module):
            return copy.deepcopy(self.builder)  # Or a second fit would train it further.
        arguments = dict(vars(self.parser.instantiate(self.config).get(KEY) or Namespace()))
        declared = {SIZES_FROM_DATA[name] for name in sizes if name in self.known}
        arguments |= {name: size for name, size in sizes.items() if name in self.known}
        offers = {
            name: size
            for name, size in sizes.items()
            if SIZES_FROM_DATA[name] not in declared and takes_any_keyword(self.builder)
        }
        try:
            network, arguments = build_within_limits(
                partial(call_builder, self.builder, arguments, offers),
                {f"{KEY}.{name}": arguments[name] for name in arguments if name not in sizes},
            )
        except InputError:
            raise
        except Exception as error:
            for name in self.extras:
                if f"unexpected keyword argument '{name}'" in str(error):
                    raise self._not_a_key(name) from error
            raise InputError(f"{KEY}: {self.path} failed. {describe_fault(error)}.") from error
        if not isinstance(network, nn.Module):
            raise InputError(
                f"{KEY}: {self.path} returned a {type(network).__name__}. "
                "It must return a torch.nn.Module."
            )
        if ignored := next(ignored_arguments(self.builder, arguments, self.extras), None):
            raise self._not_a_key(ignored, f"would be ignored by {self.name}")
        return network

    def _own_parameters(self) -> Sequence[str]:
        return list(inspect.signature(self.builder).parameters)

    def _is_recorded(self, name: str, default: Any) -> bool:
        """Whether a default goes into the run's config, and so comes back as an argument.

        A function may fill its `**kwargs` with other defaults than the traced ones.
        """
        is_certain = inspect.isclass(self.builder) or name in self._own_parameters()
        return is_certain and _is_plain(default)

    def _not_a_key(self, name: str, fault: str = "") -> InputError:
        choices = [known for known in self.known if known not in (name, *SIZES_FROM_DATA)]
        if takes_any_keyword(self.builder):  # Then the known ones may not be all.
            choices = difflib.get_close_matches(name, choices, cutoff=0.7)
        hint = did_you_mean(name, choices, f"{KEY}.", otherwise="Correct it, or leave it out.")
        return InputError(f"{KEY}.{name} {fault or f'is not a key of {self.name}'}. {hint}")


def show_backbone_help(arguments: Sequence[str]) -> NoReturn:
    """Print a backbone's arguments, and exit. `arguments` start with --model.backbone.help."""
    path = arguments[0].partition("=")[2] or "".join(arguments[1:2]) or "WideResNet"
    path, builder = _find_builder({"class_path": path})
    print(f"{path}\n")
    _parser_of(builder, skip=set(SIZES_FROM_DATA)).print_help()
    raise SystemExit(0)


def _parser_of(builder: Any, skip: set[str] | None = None) -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False, allow_abbrev=False, usage=argparse.SUPPRESS)
    options: dict[str, Any] = {"fail_untyped": False, "skip": skip}
    if inspect.isclass(builder):
        parser.add_class_arguments(builder, KEY, instantiate=False, **options)
    elif not isinstance(builder, nn.Module):
        parser.add_function_arguments(builder, KEY, **options)
    return parser


def _find_builder(section: Section) -> tuple[str, Any]:
    if "class_path" not in section:
        raise InputError(
            f"The configuration lacks {KEY}. "
            "Start from an experiment, such as --config experiments/quickstart.yaml."
        )
    path = full_path(str(section["class_path"]), KEY)
    if path.isidentifier():
        hint = did_you_mean(path, models.__all__)
        raise InputError(
            f"{KEY}: no class is called {path}. {hint} Your own needs its import path."
        )
    builder = locate(path, KEY)
    home = str(getattr(builder, "__module__", "")).partition(".")[0]
    if home in sys.stdlib_module_names or (
        inspect.isclass(builder) and not issubclass(builder, nn.Module)
    ):
        raise InputError(
            f"{KEY}: {path} is no network. Name a torch.nn.Module, or a function that returns one."
        )
    return shortest_path(path, builder), builder


def _argument_names(parser: ArgumentParser) -> list[str]:
    """List a builder's arguments, with those that the parser traces through `**kwargs`."""
    keys = (action.dest for action in parser._actions if action.dest.startswith(f"{KEY}."))
    return list(dict.fromkeys(key.split(".")[2] for key in keys))


def _is_plain(value: Any) -> bool:
    if isinstance(value, Namespace):  # A dataclass.
        value = list(value.values())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str | None)
