"""Merges config files and flags into the one mapping that the parser checks."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

from lit_alt.config.class_paths import same_class
from lit_alt.config.interpolation import fill_in
from lit_alt.config.yaml_files import parse_value
from lit_alt.errors import InputError

Section = dict[str, Any]

METHOD, OPTIMIZER, GROUPS = "model.regularizer", "model.optimizer", "model.param_groups"
PLAIN_SECTIONS = ("model", "trainer", "bounds", "vars")
CLASS_SECTIONS = ("data", "model.backbone", METHOD, OPTIMIZER)
CLASS_KEYS = ("class_path", "init_args", "dict_kwargs")


class Dotted(dict[str, Any]):
    """The `{b: 1}` that `a.b: 1` stands for. It sets one key of a mapping, and keeps the others."""


def compose(layers: Iterable[Section]) -> Section:
    """Merge the layers, of which the later win, key by key.

    `${...}` is resolved last, and `vars` is then dropped. Its `method_defaults` lets a recipe give
    a method other defaults, however that method is chosen.
    """
    layers = [_without_dots(layer) for layer in layers]
    referenced = re.findall(r"vars\.(\w+)", repr(layers))
    merged: Section = {}
    for layer in layers:
        _check_vars(layer, merged, referenced)
        merged = _merge_sections(merged, layer, "")
    resolved = fill_in(merged)
    variables = _section(resolved.pop("vars", None))
    _fill_in_method_defaults(_section(resolved.get("model")), variables.get("method_defaults"))
    return resolved


def is_null(value: Any) -> bool:
    """Whether a value is null, as a file or a flag spells it."""
    return value is None or value == "null"


def _fill_in_method_defaults(model: Section, defaults_by_class: Any) -> None:
    """Give the method each argument that is listed under its class, unless a layer has set it."""
    method = _section(model.get("regularizer"))
    chosen = method.get("class_path")
    for name, defaults in _section(defaults_by_class).items():
        if chosen and same_class(name, chosen, METHOD):
            method["init_args"] = _section(defaults) | _section(method.get("init_args"))


def _check_vars(layer: Section, merged: Section, referenced: list[str]) -> None:
    """Refuse a mistyped name under `vars`, which would otherwise silently change nothing."""
    known = list(_section(merged.get("vars")))
    for name in _section(layer.get("vars")):
        nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
        if nearest and name not in known + referenced:
            raise InputError(f"Nothing uses vars.{name}. Did you mean vars.{nearest[0]}?")


def _without_dots(node: Any) -> Any:
    """Expand dotted keys: `a.b: 1` is short for `a: {b: 1}`."""
    if not isinstance(node, dict):
        return node
    expanded: Section = type(node)()
    for dotted, value in node.items():
        name, _, rest = str(dotted).partition(".")
        child = _without_dots(Dotted({rest: value}) if rest else value)
        expanded[name] = _merge(expanded[name], child, "") if name in expanded else child
    return expanded


def _merge(base: Any, layer: Any, key: str) -> Any:
    if layer is None and key in PLAIN_SECTIONS:
        return _section(base)  # A heading with nothing under it.
    if key in CLASS_SECTIONS:
        return _merge_classes(base, layer, key)
    if not isinstance(layer, dict):
        if key in PLAIN_SECTIONS:
            raise InputError(f"{key} is a section, not {layer!r}. Set a key of it: {key}.NAME.")
        return _replace_list(base, layer, key)
    if key == "model":
        return _merge_models(_section(base), layer)
    if key == GROUPS:
        return _merge_groups(_section(base), layer)
    if _is_one_value(layer, key):
        return layer
    if isinstance(base, str) or "class_path" in layer or "class_path" in _section(base):
        return _merge_classes(base if isinstance(base, str | dict) else None, layer, key)
    return _merge_sections(_section(base), layer, key)


def _merge_models(base: Section, layer: Section) -> Section:
    """Merge two `model` sections. Another optimizer drops the groups, as it drops the arguments."""
    old, new = (_spelled_out(model.get("optimizer"), OPTIMIZER) for model in (base, layer))
    if _changes_class(old, new, OPTIMIZER):
        base = {name: value for name, value in base.items() if name != "param_groups"}
    return _merge_sections(base, layer, "model")


def _merge_groups(base: Section, layer: Section) -> Section:
    """Merge parameter groups entry by entry. An entry keeps its place, and a new one goes last."""
    merged = dict(base)
    for label, entry in layer.items():
        if not isinstance(merged.get(label), dict):  # A removed entry has lost its place.
            merged.pop(label, None)
        if isinstance(entry, dict):
            entry = {**merged.get(label, {}), **entry}
        merged[label] = entry
    return merged


def _is_one_value(mapping: Section, key: str) -> bool:
    """Whether a mapping is a duration or a schedule by epoch, which replaces an earlier one."""
    is_by_epoch = bool(mapping) and all(str(name).isdecimal() for name in mapping)
    return not isinstance(mapping, Dotted) and (key == "trainer.max_time" or is_by_epoch)


def _merge_sections(base: Section, layer: Section, key: str) -> Section:
    """Merge key by key. As in LightningCLI, `name+` appends to a list.

    A list that no layer has set stays under `name+`, so that the parser appends to its default.
    """
    merged = dict(base)
    for given, value in layer.items():
        name = str(given).removesuffix("+")
        child = f"{key}.{name}".lstrip(".")
        held = name if name in merged else f"{name}+"
        if str(given) != name:
            merged[held] = _as_list(merged.get(held), child) + _as_list(value, child)
        elif _sets_arguments(value) and (items := _list_of_classes(merged.get(held), child)):
            # As in `--trainer.callbacks+ EarlyStopping --trainer.callbacks.patience 3`.
            merged[held] = [*items[:-1], _merge_classes(items[-1], value, child)]
        else:
            appended = merged.pop(f"{name}+", None)
            merged[name] = _merge(merged.get(name, appended), value, child)
    return merged


def _replace_list(base: Any, layer: Any, key: str) -> Any:
    """Replace a value.

    As in LightningCLI, if a list of classes replaces one of the same length, a class that stays in
    its place keeps its arguments.
    """
    old = [base] if isinstance(base, dict) else _list_of_classes(base, key)
    new = _list_of_classes(layer, key) if "class_path" in repr(old) else []
    if not new or len(old) != len(new):
        return layer
    return [
        _merge_classes(before, after, key) if "class_path" in _section(before) else after
        for before, after in zip(old, new, strict=True)
    ]


def _as_list(value: Any, key: str) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("["):  # A flag's text.
        value = parse_value(value, f"--{key}")
    if value is None or str(value).lower() in ("null", "true", "false"):
        return []
    return value if isinstance(value, list) else [value]


def _list_of_classes(value: Any, key: str) -> list[Any]:
    is_list = isinstance(value, list) or (isinstance(value, str) and value.lstrip()[:1] == "[")
    items = _as_list(value, key) if is_list else []
    return items if items and isinstance(items[-1], str | dict) else []


def _sets_arguments(value: Any) -> bool:
    return isinstance(value, dict) and "class_path" not in value


def _merge_classes(base: Any, layer: Any, key: str) -> Section:
    """Merge two class sections. A new class starts afresh, since its arguments may differ."""
    base, layer = _spelled_out(base, key), _spelled_out(layer, key)
    if _changes_class(base, layer, key):
        base = {}
    elif base.get("class_path") and layer.get("class_path"):
        layer["class_path"] = base["class_path"]
    return _merge_sections(base, layer, key)


def _changes_class(base: Section, layer: Section, key: str) -> bool:
    old, new = base.get("class_path"), layer.get("class_path")
    return bool(old and new) and not same_class(str(old), str(new), key)


def _spelled_out(node: Any, key: str) -> Section:
    """Expand the short forms: a bare class name, and arguments without `init_args`."""
    if isinstance(node, str):
        return {"class_path": node}
    if not isinstance(node, dict | None):
        raise InputError(f"{key} must be a class name or a section, not {node!r}.")
    arguments = dict(node or {})
    spelled = {name: arguments.pop(name) for name in CLASS_KEYS if name in arguments}
    if not isinstance(spelled.get("class_path", ""), str):
        raise InputError(f"{key}.class_path must name a class. Give one, or leave it out.")
    if key == "model.backbone":  # It has one set of arguments, whether or not they go to **kwargs.
        arguments = _section(spelled.pop("dict_kwargs", None)) | arguments
    return spelled | {"init_args": _section(spelled.get("init_args")) | arguments}


def _section(node: Any) -> Section:
    return node if isinstance(node, dict) else {}
