"""Binds a section's arguments to the class or function that the section names.

The parser's own handling of `class_path` cannot serve for functions. It takes none without a return
type, passes them nothing from the data, and needs a separate key for whatever goes to `**kwargs`.
"""

import argparse
import difflib
import inspect
import json
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser, Namespace
from torch import nn

from lit_alt.config.builders import Arguments, ignored_arguments, takes_any_keyword
from lit_alt.config.class_paths import shortest_path
from lit_alt.config.merging import Section
from lit_alt.config.messages import shorten
from lit_alt.errors import InputError, describe_fault, did_you_mean


class Binding:
    """A class or function, with arguments that have been checked against its signature.

    Args:
        key: The section's key, such as model.backbone.
        path: The import path of `builder`.
        builder: The class or function.
        given: The section's arguments.
        filled_in: The arguments that lit_alt passes itself, which are no settings.
    """

    def __init__(
        self,
        key: str,
        path: str,
        builder: Callable[..., Any],
        given: Arguments,
        filled_in: Collection[str],
    ) -> None:
        self.key, self.builder, self.filled_in = key, builder, filled_in
        self.path = shortest_path(path, builder)
        self.name = self.path.rpartition(".")[2]

        whole = parser_of(builder, key)
        self.known = _argument_names(whole, key)
        self.extras = [name for name in given if name.removesuffix("+") not in self.known]
        for name in self.extras:
            if not takes_any_keyword(builder) and name not in self._own_parameters():
                raise self._not_a_key(name)

        defaults = vars(whole.get_defaults().get(key) or Namespace())
        recorded = {name for name, value in defaults.items() if self._is_recorded(name, value)}
        settings = recorded | {name.removesuffix("+") for name in given}
        left_to_builder = set(self.known) - settings
        self._parser = parser_of(builder, key, skip={*filled_in, *left_to_builder})
        for name in self.extras:
            self._parser.add_argument(f"--{key}.{name}", type=Any)
        group, _, section = key.partition(".")
        try:
            self._parsed = self._parser.parse_object({group: {section: given}} if given else {})
        except ArgumentError as error:
            raise InputError(shorten(str(error), self._parser)) from error

    def settings(self) -> Section:
        """Return the section as plain data, with its defaults."""
        text = self._parser.dump(
            self._parsed, format="json", skip_unset=False, skip_validation=True
        )
        group, _, section = self.key.partition(".")
        if arguments := json.loads(text).get(group, {}).get(section):
            return {"class_path": self.path, "init_args": arguments}
        return {"class_path": self.path}

    def arguments(self) -> Arguments:
        """Return the arguments for a call, with any objects among them newly built."""
        return dict(vars(self._parser.instantiate(self._parsed).get(self.key) or Namespace()))

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Turn any error in a call of the builder into an InputError."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            for name in self.extras:
                if f"unexpected keyword argument '{name}'" in str(error):
                    raise self._not_a_key(name) from error
            raise InputError(f"{self.key}: {self.path} failed. {describe_fault(error)}.") from error

    def check_result(self, result: Any, expected: type, expected_name: str) -> None:
        if not isinstance(result, expected):
            raise InputError(
                f"{self.key}: {self.path} returned a {type(result).__name__}. "
                f"It must return a {expected_name}."
            )

    def refuse_ignored(self, call: Callable[..., Any], arguments: Arguments) -> None:
        """Refuse a setting that `**kwargs` swallows. `call` calls the builder with `arguments`."""
        if ignored := next(ignored_arguments(call, arguments, self.extras), None):
            raise self._not_a_key(ignored, f"would be ignored by {self.name}")

    def _own_parameters(self) -> list[str]:
        return list(inspect.signature(self.builder).parameters)

    def _is_recorded(self, name: str, default: Any) -> bool:
        """Whether a default goes into the run's config, and so comes back as an argument.

        A function may fill its `**kwargs` with other defaults than the traced ones.
        """
        is_certain = inspect.isclass(self.builder) or name in self._own_parameters()
        return is_certain and _is_plain(default)

    def _not_a_key(self, name: str, fault: str = "") -> InputError:
        choices = [known for known in self.known if known != name and known not in self.filled_in]
        if takes_any_keyword(self.builder):  # Then the known ones may not be all.
            choices = difflib.get_close_matches(name, choices, cutoff=0.7)
        hint = did_you_mean(name, choices, f"{self.key}.", otherwise="Correct it, or leave it out.")
        return InputError(f"{self.key}.{name} {fault or f'is not a key of {self.name}'}. {hint}")


def parser_of(builder: Any, key: str, skip: set[str] | None = None) -> ArgumentParser:
    """Make a parser with the builder's arguments under `key`."""
    parser = ArgumentParser(exit_on_error=False, allow_abbrev=False, usage=argparse.SUPPRESS)
    options: dict[str, Any] = {"fail_untyped": False, "skip": skip}
    if inspect.isclass(builder):
        parser.add_class_arguments(builder, key, instantiate=False, **options)
    elif not isinstance(builder, nn.Module):
        parser.add_function_arguments(builder, key, **options)
    return parser


def is_in_standard_library(builder: Any) -> bool:
    """Whether the builder is one of Python's own functions, which a config may not call."""
    return str(getattr(builder, "__module__", "")).partition(".")[0] in sys.stdlib_module_names


def _argument_names(parser: ArgumentParser, key: str) -> list[str]:
    """List a builder's arguments, with those that the parser traces through `**kwargs`."""
    keys = (action.dest for action in parser._actions if action.dest.startswith(f"{key}."))
    return list(dict.fromkeys(dest.split(".")[2] for dest in keys))


def _is_plain(value: Any) -> bool:
    if isinstance(value, Namespace):  # A dataclass.
        value = list(value.values())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str | None)
