"""From a `class_path` to the class or function that it names."""

import importlib
import pkgutil
import sys
from typing import Any

from lit_alt.errors import InputError, describe_fault, did_you_mean

# Where a bare name is looked for.
HOMES = {
    "data": ("lit_alt.data",),
    "model.backbone": ("lit_alt.models", "torchvision.models"),
    "model.regularizer": ("lit_alt.regularizers",),
    "model.optimizer": ("torch.optim", "lit_alt.optimizers"),
}


def full_path(path: str, key: str) -> str:
    """Expand a bare name, such as `VAT`, to its import path. Return any other path as it is."""
    if "." not in path:
        for home in HOMES.get(key, ()):
            if callable(getattr(importlib.import_module(home), path, None)):
                return f"{home}.{path}"
    return path


def locate(path: str, key: str) -> Any:
    """Import what the dotted `path` names. `key` is the setting that holds it."""
    parts = path.split(".")
    if not all(part.isidentifier() for part in parts) or parts[-1] == "py":
        raise InputError(
            f"{key}: {path} is not an import path. For the class Net in my/nets.py, "
            "write my.nets.Net."
        )
    found = None
    for count, part in enumerate(parts, start=1):
        name = ".".join(parts[:count])
        # A package's submodule first, unless it is the last part: a function may share its name.
        may_be_module = count == 1 or hasattr(found, "__path__")
        is_attribute = count > 1 and hasattr(found, part)
        if may_be_module and not (is_attribute and count == len(parts)):
            module = _import(name, key)
            if module:
                found = module
                continue
        if not is_attribute:
            raise InputError(f"{key}: {_describe_missing(found, name)}")
        found = getattr(found, part)
    if not callable(found):
        raise InputError(f"{key}: {path} is not a class or a function. Name one: {path}.NAME.")
    return found


def shortest_path(path: str, target: Any) -> str:
    """Return the shortest import path of a class, so that a resume sees no change."""
    *modules, name = path.split(".")
    for count in range(1, len(modules)):
        package = ".".join(modules[:count])
        if getattr(sys.modules.get(package), name, None) is target:
            return f"{package}.{name}"
    return path


def same_class(first: str, second: str, key: str) -> bool:
    """Whether two paths name one class, as `VAT` and `lit_alt.regularizers.vat.VAT` do."""
    first, second = full_path(first, key), full_path(second, key)
    if first.rpartition(".")[2] != second.rpartition(".")[2]:
        return False
    if first == second or "." not in first or "." not in second:
        return True
    try:
        return locate(first, key) is locate(second, key)
    except InputError:
        return False


def check_imports(node: Any, key: str = "") -> None:
    """Import every `class_path` in the settings, since the parser would misreport a failure."""
    if isinstance(node, list):
        for item in node:
            check_imports(item, key)
    elif isinstance(node, dict):
        if "." in (path := str(node.get("class_path"))):
            locate(path, key)
        for name, child in node.items():
            check_imports(child, key if name == "init_args" else f"{key}.{name}".lstrip("."))


def _import(name: str, key: str) -> Any:
    """Import a module, or return None if there is none. One that fails raises InputError."""
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            return None
        raise InputError(f"{key}: importing {name} failed. {describe_fault(error)}.") from error


def _describe_missing(parent: Any, name: str) -> str:
    owner, _, part = name.rpartition(".")
    if not owner:
        return (
            f"No module named '{name}' is installed or in the working folder. "
            "Correct the path, or install its package."
        )
    choices = [choice for choice in dir(parent) if callable(getattr(parent, choice, None))]
    choices += [module.name for module in pkgutil.iter_modules(getattr(parent, "__path__", []))]
    public = [choice for choice in choices if not choice.startswith("_")]
    hint = did_you_mean(part, public, f"{owner}.", otherwise="Correct the path.")
    return f"{owner} has no {part}. {hint}"
