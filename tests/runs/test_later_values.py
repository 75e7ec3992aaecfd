"""Values that are kept with a run after it has finished."""

import json

import pytest

from lit_alt import load_run
from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.stored import add_values, find_runs


def test_they_join_the_result_and_leave_its_file_alone(runs):
    folder = RunFolder(runs.add("standard", 0, 0.25))
    before = folder.result.read_bytes()
    add_values(folder, {"test/fog/error": 0.5, "measure/a": 1, "test/error": 0})
    add_values(folder, {"measure/a": 2})
    for result in load_run(folder.path).result, find_runs(runs.root)[0].result:
        assert [result[k] for k in ("test/fog/error", "measure/a", "test/error")] == [0.5, 2, 0.25]
    assert folder.result.read_bytes() == before
    with pytest.raises(InputError, match="finite"):
        add_values(folder, {"measure/a": float("nan")})


def test_they_do_not_outlive_their_training(runs):
    folder = RunFolder(runs.add("standard", 0))
    add_values(folder, {"measure/a": 1})
    folder.result.write_text(json.dumps(folder.read_result() | {"train/loss": 7}))
    assert "measure/a" not in load_run(folder.path).result


@pytest.mark.parametrize("text", ["{", "[]", '{"format_version": 1, "values": 3}'])
def test_a_damaged_file_costs_only_its_own_values(runs, said, text):
    folder = runs.add("standard", 0, 0.25)
    (folder / "later_values.json").write_text(text)
    assert load_run(folder).result["test/error"] == 0.25
    assert "damaged" in said.text


def test_a_set_of_values_is_replaced_whole(runs):
    folder = RunFolder(runs.add("standard", 0))
    add_values(folder, {"test/fog/error": 0.5, "test/fog/top5_error": 0.1, "test/fog2/error": 0.3})
    add_values(folder, {"test/fog/error": 0.4}, replacing=["test/fog"])
    result = load_run(folder.path).result
    found = {key: result[key] for key in result if key.startswith("test/fog")}
    assert found == {"test/fog/error": 0.4, "test/fog2/error": 0.3}
