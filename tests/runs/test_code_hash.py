"""What counts as an edit of the user's code."""

import importlib
import sys
from pathlib import Path

import pytest

from lit_alt.runs.code_hash import code_hash, is_own
from lit_alt.runs.origins import code_origins, common_names, edits_since

SOURCE = '''
import functools
import torch
from torch.nn.functional import relu as activation

SCALE, TABLE, LOG, COUNTS, steps = 2, {"a": 0.5}, [], {}, 0
WEIGHTS = torch.tensor([1.0, 3.0])
UNUSED = 7

def traced(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments) + 0
    return wrapper

@torch.no_grad()
def helper(x, power=2):
    """Square it."""
    return x**power * SCALE

class Base:
    def shift(self):
        return 11

class Mine(Base):
    """A method."""
    strength = 0.25
    calls = 0

    @property
    def size(self):
        return 13

    @traced
    def forward(self, x):
        # The penalty.
        global steps
        steps += 1
        type(self).calls += 1
        LOG.append(x)
        COUNTS[x] = 1
        if x in {"p", "q"}:
            return [activation(item) * 5 for item in x]
        return helper(x) * TABLE["a"] * WEIGHTS
'''


def defined(source):
    """The class as a notebook's cell defines it."""
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace


def hash_of(source):
    return code_hash([defined(source)["Mine"]])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("helper(x) *", "helper(x) +"),
        ("x**power", "x*power"),
        ("power=2", "power=3"),
        ("= 2, {", "= 3, {"),
        ("0.5", "0.6"),
        ("3.0", "4.0"),
        ("0.25", "0.3"),
        ("11", "12"),
        ("13", "14"),
        ("* 5", "* 6"),
        ("+ 0", "+ 1"),
        ('"q"', '"r"'),
        ("relu", "gelu"),
    ],
)
def test_an_edit_anywhere_that_the_class_reaches_counts(old, new):
    assert hash_of(SOURCE.replace(old, new)) != hash_of(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# The penalty.", "# Two\n\n        # lines."),
        ("# The penalty.", '"""A new docstring."""'),
        ('"""Square it."""', ""),
        ("A method.", "My method."),
        ("UNUSED = 7", "UNUSED = 8\ndef other(): pass"),
        ("helper(x) *", "helper(\n            x\n        ) *"),
    ],
)
def test_comments_docstrings_layout_and_unused_code_do_not(old, new):
    assert hash_of(SOURCE.replace(old, new)) == hash_of(SOURCE)


def test_running_the_code_does_not_change_its_hash():
    mine = defined(SOURCE)["Mine"]
    before = code_hash([mine])
    mine().forward(3)
    assert (mine.calls, code_hash([mine])) == (1, before)


@pytest.mark.parametrize(
    "source",
    [
        "import own_helpers\ndef schedule(t): return own_helpers.factor(t)",
        "def schedule(t):\n    from own_helpers import factor\n    return factor(t)",
    ],
)
def test_own_modules_are_followed(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("own_schedule.py").write_text(source)
    found = []
    for factor in "t", "t * t":
        Path("own_helpers.py").write_text(f"def factor(t): return {factor}")
        importlib.invalidate_caches()
        found.append(code_origins({"model": {"lr_schedule": "own_schedule.schedule"}}))
        del sys.modules["own_helpers"], sys.modules["own_schedule"]
    assert list(found[0]) == ["model.lr_schedule.code"]
    assert found[0] != found[1]


def test_a_file_name_does_not_run_the_script_of_that_name(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("weights.py").write_text("raise SystemExit")
    assert code_origins({"model": {"init_from": "weights.pt"}}) == {}


def test_libraries_are_not_the_users():
    names = "torch.nn", "lit_alt.models", "json", "tests.plugins", "__main__"
    assert [is_own(name) for name in names] == [False, False, False, True, True]


def test_a_missing_hash_or_another_pythons_matches_any():
    current = {"a": "py3.11:2", "b": "py3.11:2", "c": "py3.11:2"}
    assert edits_since({"a": "py3.11:1", "b": "py3.12:1"}, current, []) == {"a": "py3.11:2"}
    assert len(set(common_names([["a", "b"], ["c", "d"], ["b", "c"]]).values())) == 1
