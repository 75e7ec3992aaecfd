"""Reads YAML config files, and follows their `extends:` lists."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from lit_alt.config.packaged import packaged_files, stand_in_for, warn_if_users_copy_is_passed_over
from lit_alt.config.yaml_values import load_yaml
from lit_alt.errors import InputError, did_you_mean
from lit_alt.utils.files import expand_home, read_error

log = logging.getLogger(__name__)

LARGEST_FILE_BYTES = 100_000
DEEPEST_NESTING = 20
MOST_DIGITS = 100
NESTED_REFERENCES = re.compile(rf"(\$\{{[^$}}]*){{{DEEPEST_NESTING + 1}}}")
MOST_VALUES = 100_000
# Text copied from a web page may have no-break spaces where YAML needs plain ones.
PASTED_SPACES = re.compile(r"(?:^|(?<=:)|(?<=[ \xa0]-)|(?<=^-))[ \xa0]+", re.MULTILINE)


def read_layers(path: Path) -> list[dict[str, Any]]:
    """Read a file and all that it extends, each once. Ancestors come first, as they are merged."""
    path = expand_home(path)
    found = path if path.is_file() else stand_in_for(path)
    if not found:
        advice = _suggest(path, otherwise="Check the path after --config.")
        raise InputError(f"There is no config file {path}. {advice}")
    return list(_layers(found, chain=(), seen=set()))


def parse_yaml(text: str, source: str) -> dict[str, Any]:
    """Read a text of `key: value` lines. `source` names it in any message."""
    contents = parse_value(text, source)
    if not isinstance(contents, dict | None):
        raise InputError(f"{source} is not a config: it must hold `key: value` lines.")
    return contents or {}


def parse_value(text: str, source: str) -> Any:
    """Read any YAML value, within the limits."""
    try:
        _check_outline(text, source)
        contents = load_yaml(text)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, KeyError) as error:  # The last two come from `!!int x`.
        mark = getattr(error, "problem_mark", None)
        place = f"{source}, line {mark.line + 1}," if mark else source
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{place} is not valid YAML: {problem}. Correct it.") from error
    check_nesting(contents, source)
    return contents


def check_nesting(node: Any, source: str, depth: int = 0) -> None:
    """Refuse deep nesting, counting what dotted keys and aliases add, and absurd numbers."""
    if depth > DEEPEST_NESTING or (isinstance(node, str) and NESTED_REFERENCES.search(node)):
        raise _too_deep(source)
    if _has_long_number(node):
        raise InputError(f"{source} has a number of over {MOST_DIGITS} digits. Correct it.")
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            check_nesting(child, source, depth + 1 + str(key).count("."))


def _has_long_number(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) >= 10**MOST_DIGITS
    return isinstance(value, str) and bool(re.search(rf"\d{{{MOST_DIGITS + 1}}}", value))


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} nests more than {DEEPEST_NESTING} deep. Flatten it.")


def _check_outline(text: str, source: str) -> None:
    """Refuse a text that is past a limit, before any alias is expanded."""
    count = 0
    opened: list[tuple[Any, int]] = []  # Each open collection's anchor, and the count at its start.
    sizes: dict[Any, int] = {}  # The number of values that each anchor stands for.
    for event in yaml.parse(text):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MOST_VALUES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MOST_VALUES:
            raise InputError(
                f"{source} is recursive, or expands past the limit of {MOST_VALUES:,} values. "
                "Use fewer aliases."
            )
        if len(opened) > DEEPEST_NESTING:
            raise _too_deep(source)
        if isinstance(event, yaml.ScalarEvent):  # Python cannot even read the longest numbers.
            mark: Any = event.start_mark
            check_nesting(event.value, f"{source}, line {mark.line + 1},")


def _layers(path: Path, chain: tuple[Path, ...], seen: set[Path]) -> Iterator[dict[str, Any]]:
    identity = path.resolve()
    if identity in chain:
        loop = " -> ".join(file.name for file in (*chain[chain.index(identity) :], identity))
        raise InputError(f"`extends:` forms a cycle: {loop}. Remove one of these entries.")
    if len(chain) > DEEPEST_NESTING:
        raise InputError(f"`extends:` goes more than {DEEPEST_NESTING} files deep, at {path}.")
    # A shared ancestor applied twice would undo the first child's changes.
    if identity in seen:
        return
    seen.add(identity)

    text = PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), _read_text(path))
    contents = parse_yaml(text, str(path))
    if not contents:
        log.warning(f"{path} is empty, so it sets nothing.")
    parents = contents.pop("extends", None) or []
    for parent in parents if isinstance(parents, list) else [parents]:
        yield from _layers(_find_parent(str(parent), path), (*chain, identity), seen)
    yield contents


def _find_parent(name: str, child: Path) -> Path:
    parent = expand_home(name)
    beside = child.resolve().parent / parent
    for candidate in beside, parent:
        if candidate.is_file():
            warn_if_users_copy_is_passed_over(candidate, child)
            return candidate
    # The user's files in both places come before any packaged one.
    if not parent.is_absolute() and not os.path.lexists(beside):
        beside = Path(os.path.normpath(beside))
        candidates = [parent]
        if beside.is_relative_to(Path.cwd()):
            candidates.insert(0, beside.relative_to(Path.cwd()))
        for candidate in candidates:
            if packaged := stand_in_for(candidate):
                return packaged
    raise InputError(
        f"{child} extends {name}, which is neither beside it nor in the working folder. "
        + _suggest(parent, otherwise="Correct the path.")
    )


def _suggest(missing: Path, otherwise: str) -> str:
    """Suggest the nearest packaged file, since a user cannot list them."""
    names = packaged_files()
    if missing in names or missing.parent not in {name.parent for name in names}:
        return otherwise
    siblings = [name.name for name in names if name.parent == missing.parent]
    return did_you_mean(missing.name, siblings, f"{missing.parent}{os.sep}", otherwise)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path} is not a config: the limit is {LARGEST_FILE_BYTES:,} bytes.")
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise read_error(path, error) from error
