"""Nothing of the user's is overwritten, and writers do not get in each other's way."""

from pathlib import Path

import pytest

from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.inputs import check_not_input
from lit_alt.utils.files import atomic_writer, check_is_ours, remove_partial_files, write_text


@pytest.mark.parametrize("name", ["config.yaml", "metrics.jsonl", "report.html", "views.png"])
def test_a_folder_that_holds_a_file_of_the_users_is_not_made_a_run(name):
    write_text(Path("project", name), '{"epoch": 0}')
    with pytest.raises(InputError, match=f"{name} exists and is not a run's"):
        RunFolder("project").write_config("a: 1")
    assert [path.read_text() for path in Path("project").iterdir()] == ['{"epoch": 0}']


def test_an_unnamed_file_is_replaced_only_if_it_has_our_mark():
    path = Path("analysis.json")
    check_is_ours(path, b"format_version")
    path.write_text('{"format_version": 1}')
    check_is_ours(path, b"other", b"format_version")
    path.write_text("{}")
    with pytest.raises(InputError, match="not written by lit_alt"):
        check_is_ours(path, b"format_version")


@pytest.mark.parametrize(
    ("root", "out", "refused"),
    [
        ("birds", "birds/labels.csv", True),
        ("birds", "run/../birds/labels.csv", True),
        ("birds", "start.pt", True),
        ("birds", "run/result.json", True),
        ("birds", "birds/new.csv", False),
        ("birds", "run/predictions.csv", False),
        (".", "run/predictions.csv", False),
        ("run/data", "run/data/labels.csv", True),
    ],
)
def test_an_input_is_never_an_output(root, out, refused):
    there = "birds/labels.csv", "start.pt", "run/result.json", "run/predictions.csv"
    for name in *there, "run/data/labels.csv":
        write_text(Path(name), "")
    data = {"class_path": "lit_alt.data.Custom", "init_args": {"root": root}}
    arguments = Path(out), {"data": data, "model": {"init_from": "start.pt"}}, RunFolder("run")
    if refused:
        with pytest.raises(InputError, match="another --out"):
            check_not_input(*arguments)
    else:
        assert check_not_input(*arguments) is None


def test_two_writers_of_one_file_both_succeed():
    path = Path("out/file")
    with atomic_writer(path) as first:
        first.write(b"first")
        write_text(path, "second")
        assert path.read_text() == "second"
    assert path.read_text() == "first"
    Path("out/.file.123.partial").touch()
    remove_partial_files(path.parent)
    assert list(path.parent.iterdir()) == [path]


def test_a_row_that_is_being_appended_is_not_read():
    folder = RunFolder("run")
    folder.write_metrics([{"epoch": 0}])
    folder.append_metrics([{"epoch": 1}])
    with folder.metrics.open("a") as file:
        file.write('{"epoch": 2, "tra')
    assert folder.read_metrics() == [{"epoch": 0}, {"epoch": 1}]
