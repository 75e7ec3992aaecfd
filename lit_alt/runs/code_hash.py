"""Hashes the user's own classes and functions, so that a run can tell that they were edited.

The hash is of the bytecode that is loaded, and not of source text. So it is right for a class that
a notebook has defined twice, and comments, docstrings and line numbers have no part in it.
"""

import argparse
import dis
import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial, partialmethod
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

# Bytecode differs from one Python to the next, so only hashes of one scheme can be compared.
SCHEME = f"py{sys.version_info.major}.{sys.version_info.minor}"
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
LARGEST_CONSTANT = 10_000  # In elements. Anything larger is data.
DEEPEST_CONSTANT = 8
MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}
# What the compiler stores in a class's body, beside what the programmer wrote.
CLASS_NOTES = {"__doc__", "__module__", "__firstlineno__"}


def code_hash(roots: list[Any]) -> str:
    """Hash classes and functions, with all own code and constants that they refer to.

    A variable that the code itself assigns or fills, such as a counter, is state and is left out.
    """
    state = _Walk(roots, state=set()).written
    text = repr(_Walk(roots, state).parts)
    return f"{SCHEME}:{hashlib.sha256(text.encode()).hexdigest()[:10]}"


def is_own(module_name: str | None) -> bool:
    """Whether a module is the user's: not of Python, of lit_alt, or of an installed library."""
    package = (module_name or "builtins").partition(".")[0]
    if package in ("__main__", "__mp_main__"):
        return True
    if package == "lit_alt" or package in sys.stdlib_module_names:
        return False
    return LIBRARY_FOLDERS.isdisjoint(_place_of(package).parts)


def _place_of(package: str) -> Path:
    """Return where a top-level module is, without importing it. One with no file is nowhere."""
    if file := getattr(sys.modules.get(package), "__file__", None):
        return Path(file)
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            return Path(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
    return Path()


class _Walk:
    """Describes, as plain data, each own class and function that the roots lead to.

    Attributes:
        parts: The descriptions.
        written: The names of the variables that this code assigns or fills as it runs.
    """

    def __init__(self, roots: list[Any], state: set[str]) -> None:
        self.written: set[str] = set()
        self._state = state
        self._found: list[Any] = []
        self.parts = [self._describe(root) for root in roots]
        for found in self._found:  # It grows on the way.
            is_class = inspect.isclass(found)
            self.parts.append(self._class(found) if is_class else self._function(found))

    def _class(self, own: type) -> list[Any]:
        members = {
            name: value
            for name, value in vars(own).items()
            if not name.startswith(("__", "_abc_")) or callable(value)
        }
        return [self._describe(own.__bases__), self._variables(dict(sorted(members.items())))]

    def _function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        names = [name for name in _names_in(code) if not name.startswith("__")]
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is empty.
                used[name] = cell.cell_contents
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        used |= _members([*modules, *_imported_by(function)], names)
        defaults = function.__defaults__, function.__kwdefaults__
        return [self._code(code), self._describe(defaults), self._variables(used)]

    def _variables(self, variables: dict[str, Any]) -> list[Any]:
        return [
            (name, self._describe(value))
            for name, value in variables.items()
            if callable(value) or name.rpartition(".")[2] not in self._state
        ]

    def _code(self, code: CodeType) -> list[Any]:
        steps = _instructions(code)
        self.written.update(_written_by(steps))
        described: list[Any] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
        for step in steps:
            if step.opcode in dis.hasjrel:  # Its target by count, since offsets follow the layout.
                argument = sum(other.offset < step.argval for other in steps)
            elif step.opcode in dis.hasconst and step.arg is not None:
                argument = self._describe(code.co_consts[step.arg])
            else:
                argument = self._describe(step.argval)
            described.append((step.opname, argument))
        return described

    def _describe(self, value: Any, depth: int = 0) -> Any:
        """Describe a value. An own class or function is named here, and described in its turn."""
        if isinstance(value, bool | int | float | complex | str | bytes | range | slice | Enum):
            return repr(value)
        if isinstance(value, CodeType):
            return self._code(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if inspect.isclass(value) or isinstance(value, FunctionType):
            return self._definition(value)
        contents = _contents(value) if depth < DEEPEST_CONSTANT else []
        name = value.__name__ if inspect.isbuiltin(value) else self._definition(type(value))
        described = [self._describe(item, depth + 1) for item in contents]
        return name, sorted(described, key=repr) if isinstance(
            value, set | frozenset
        ) else described

    def _definition(self, value: Any) -> Any:
        # A decorator gives its wrapper the module's name of the wrapped, but not its globals.
        is_function = isinstance(value, FunctionType)
        module = value.__globals__.get("__name__", "__main__") if is_function else value.__module__
        if is_own(module):
            if not any(value is found for found in self._found):
                self._found.append(value)
        elif is_function and hasattr(value, "__wrapped__"):
            return self._describe(value.__wrapped__)
        return value.__name__


def _contents(value: Any) -> list[Any]:
    """Return the values inside a container, a wrapper of a function, or an own object."""
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if len(value) <= LARGEST_CONSTANT else []
    if isinstance(value, dict):
        return list(value.items()) if len(value) <= LARGEST_CONSTANT else []
    if isinstance(value, partial | partialmethod):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod | MethodType):
        return [value.__func__]
    if type(value).__name__ in ("Tensor", "ndarray"):
        items = value.flatten()
        return items.tolist() if len(items) <= LARGEST_CONSTANT else []
    attributes = getattr(value, "__dict__", {})
    if "__wrapped__" in attributes:
        return [attributes["__wrapped__"]]
    if isinstance(value, SimpleNamespace | argparse.Namespace) or is_own(type(value).__module__):
        public = (name for name in attributes if not name.startswith("_") and name != "training")
        return [(name, attributes[name]) for name in public]
    return []


def _instructions(code: CodeType) -> list[dis.Instruction]:
    """Return the instructions, without those that only follow from layout and docstrings."""
    steps: list[dis.Instruction] = []
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME" and step.argval in CLASS_NOTES:
            steps.pop()  # The one that loaded its value.
        elif step.opname not in ("NOP", "EXTENDED_ARG"):
            steps.append(step)
    return steps


def _written_by(steps: list[dis.Instruction]) -> Iterator[str]:
    """Yield the names of shared variables that are assigned, or that are filled as containers."""
    for index, step in enumerate(steps):
        if not isinstance(step.argval, str) or step.opcode in dis.hasconst:
            continue
        following = steps[index + 1 : index + 3]
        is_assigned = step.opname in ("STORE_GLOBAL", "STORE_DEREF") or (
            step.opname == "STORE_ATTR" and steps[index - 1].argval != "self"
        )
        is_filled = len(following) == 2 and (
            (following[0].opcode in dis.hasname and following[0].argval in MUTATORS)
            or following[1].opname == "STORE_SUBSCR"  # name[key] = …
            or (following[1].opname, following[1].arg) == ("COPY", 2)  # name[key] += …
        )
        if is_assigned or is_filled:
            yield step.argval


def _all_code(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _names_in(code: CodeType) -> list[str]:
    return sorted({name for inner in _all_code(code) for name in inner.co_names})


def _imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """Yield the own modules that a function imports in its body."""
    for code in _all_code(function.__code__):
        steps = _instructions(code)
        for index, step in enumerate(steps):
            if step.opname != "IMPORT_NAME":
                continue
            level, wanted = steps[index - 2].argval, steps[index - 1].argval
            package = function.__globals__.get("__package__")
            if is_own(package if level else step.argval):
                with suppress(Exception):  # The function will report it, if it ever gets there.
                    yield importlib.__import__(
                        step.argval, function.__globals__, None, wanted or (), level
                    )


def _members(modules: list[ModuleType], names: list[str]) -> dict[str, Any]:
    """Return what `names` mean as attributes of the own modules, and of their submodules."""
    members: dict[str, Any] = {}
    modules = list(modules)
    for module in modules:  # It grows on the way.
        if not is_own(module.__name__):
            continue
        for name in filter(vars(module).__contains__, names):
            value = vars(module)[name]
            if not isinstance(value, ModuleType):
                members[f"{module.__name__}.{name}"] = value
            elif value not in modules:
                modules.append(value)
    return members
