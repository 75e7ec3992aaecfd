"""A command means its stored run only while the code, the starting weights and the reading do."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch

from lit_alt.errors import InputError
from lit_alt.runs.stored import find_runs
from lit_alt.study.groups import read_study
from lit_alt.sweep.planning import plan_sweep
from tests.helpers import EXPERIMENTS, result_of
from tests.training.small_runs import SMALL, Linear, fit_small, noise, save_split

METHOD = """
from lit_alt.regularizers import Standard

class Mine(Standard):
    def forward(self, network, batch, step):
        losses = super().forward(network, batch, step)
        return losses._replace(total=losses.total + {})
"""
MINE = {"model.regularizer": "cell.Mine"}


@pytest.fixture(autouse=True)
def define(monkeypatch):
    """Run a cell that defines the method, with this much added to its loss."""
    save_split(noise(20), noise(10, 1))
    cell = ModuleType("cell")
    monkeypatch.setitem(sys.modules, "cell", cell)
    return lambda added: exec(METHOD.format(added), vars(cell))


def rows_in(root):
    groups = (group for table in read_study(Path(root)).comparisons for group in table.groups)
    return sorted(len(group.trials) for group in groups)


def test_edited_code_gets_another_default_folder_and_each_is_found_again(define):
    found = []
    for added in 0, 100, "0  # A comment.\n", 100:
        define(added)
        found.append(fit_small(None, MINE))
    assert found[1].result["train/loss"] == pytest.approx(found[0].result["train/loss"] + 100)
    assert found[0].path == found[2].path != found[1].path == found[3].path
    assert rows_in("runs") == [1, 1]


def test_a_named_folder_refuses_an_edit_until_it_is_declared_harmless(define):
    define(0)
    fit_small("runs/0", MINE)
    define(0.0)
    fit_small("runs/1", MINE | {"seed_everything": 1})
    assert rows_in("runs") == [1, 1]
    with pytest.raises(InputError, match=r"code of model\.regularizer has changed") as refusal:
        fit_small("runs/0", MINE)
    declared = {"harmless_edits": re.search(r"--harmless_edits (\S+)", str(refusal.value))[1]}
    stored = result_of("runs/0")
    assert fit_small("runs/0", MINE | declared).result == fit_small("runs/0", MINE).result == stored
    assert rows_in("runs") == [2]
    define(1)
    with pytest.raises(InputError, match="has changed"):
        fit_small("runs/0", MINE | declared)


def test_a_sweep_refuses_to_add_seeds_to_runs_of_other_code(define):
    Path("grid.yaml").write_text(f"experiments: [{EXPERIMENTS / 'custom.yaml'}]")
    define(0)
    (planned,) = plan_sweep("grid.yaml", SMALL | MINE, seeds=[0]).runs
    fit_small(planned.run_dir, MINE)
    assert len(plan_sweep("grid.yaml", SMALL | MINE, seeds=[0, 1]).unfinished()) == 1
    define(1)
    with pytest.raises(InputError, match="another --out"):
        plan_sweep("grid.yaml", SMALL | MINE, seeds=[0, 1])


def test_a_replaced_file_of_weights_is_like_an_edit_and_a_deleted_one_is_none():
    start, paths = {"model.init_from": "start.pt"}, []
    for _ in range(2):
        torch.save(Linear(2).state_dict(), "start.pt")
        paths.append(fit_small(None, start).path)
    assert paths[0] != paths[1]
    with pytest.raises(InputError, match=r"the file that model\.init_from names has changed"):
        fit_small(paths[0], start)
    Path("start.pt").unlink()
    assert fit_small(paths[1], start).path == paths[1]


def test_a_corrected_reading_gets_another_folder_than_the_stored_run(monkeypatch):
    images = noise(20)
    save_split(images, images[:4].repeat(2, axis=0))
    with monkeypatch.context() as patch:
        patch.setattr("lit_alt.training.build.CURRENT_RULE", 2)
        old = fit_small(None)
    new = fit_small(None)
    assert (old.result["sizes"]["train"], new.result["sizes"]["train"]) == (20, 16)
    assert fit_small(None).path == new.path != old.path
    assert fit_small(old.path).result == old.result
    assert sorted("data.corrections" in run.settings for run in find_runs(Path("runs"))) == [0, 1]


@pytest.mark.parametrize(
    ("hashes", "rows"), [("aa-", [3]), ("aab", [1, 2]), ("ab-", [1, 1, 1]), ("aA-", [3])]
)
def test_tables_keep_codes_apart_and_a_run_without_a_hash_matches_any(runs, hashes, rows):
    spelled = {"a": "py3.11:a", "b": "py3.11:b", "A": "py3.12:c"}
    for seed, letter in enumerate(hashes):
        origins = {"model.regularizer.code": spelled[letter]} if letter in spelled else {}
        runs.add("standard", seed, values={"origins": origins})
    assert rows_in(runs.root) == rows


def test_more_epochs_for_a_finished_run_point_to_init_from():
    fit_small("run")
    with pytest.raises(InputError, match=r"--model\.init_from run and another --run_dir"):
        fit_small("run", {"trainer.max_epochs": 2})
    assert result_of("run")["epoch"] == 0
