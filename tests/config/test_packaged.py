import logging
from pathlib import Path

import pytest

from lit_alt.cli import main
from lit_alt.config import packaged
from lit_alt.config.yaml_files import read_layers
from lit_alt.errors import InputError
from tests.helpers import ROOT, error_of, run_process

QUICKSTART = Path("experiments/quickstart.yaml")
RECIPE = Path("configs/recipe.yaml")


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def contents_of(folder):
    files = [*folder.glob("experiments/**/*.*"), *folder.glob("configs/**/*.*")]
    return {file.relative_to(folder): file.read_bytes() for file in files}


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(packaged.log, "handlers", [caplog.handler])
    monkeypatch.setattr(packaged.log, "propagate", False)
    caplog.set_level(logging.INFO, packaged.log.name)
    return caplog


def test_a_missing_file_falls_back_on_the_packaged_one_and_says_so_once(said):
    for path in QUICKSTART, Path("configs/../experiments/quickstart.yaml"):
        assert read_layers(path) == read_layers(ROOT / QUICKSTART)
    assert said.messages == [f"Using the packaged {QUICKSTART}: there is none in {Path.cwd()}"]


def test_the_users_file_wins(said):
    assert read_layers(write(QUICKSTART, "a: 1")) == [{"a": 1}]
    assert not said.messages


@pytest.mark.parametrize(
    ("child", "extends", "parent"),
    [
        ("mine.yaml", QUICKSTART, QUICKSTART),
        ("deep/down/mine.yaml", QUICKSTART, QUICKSTART),
        ("experiments/mine.yaml", "quickstart.yaml", QUICKSTART),
        ("experiments/mine.yaml", "../configs/recipe.yaml", RECIPE),
        ("experiments/mine.yaml", RECIPE, RECIPE),
    ],
)
def test_extends_falls_back_only_while_the_user_has_no_such_file(said, child, extends, parent):
    child = write(child, f"extends: {extends}\nb: 2")
    assert read_layers(child) == [*read_layers(ROOT / parent), {"b": 2}]
    assert f"Using the packaged {parent}" in said.text
    write(parent, "a: 1")
    assert read_layers(child) == [{"a": 1}, {"b": 2}]


def test_a_packaged_file_warns_that_it_passes_over_an_edited_parent(said):
    write(RECIPE, (ROOT / RECIPE).read_text())
    layers = read_layers(QUICKSTART)
    assert "no effect" not in said.text

    write(RECIPE, "a: 1")
    assert read_layers(QUICKSTART) == layers
    assert f"{RECIPE.absolute()} has no effect" in said.text

    assert main(["init", "."]) == 0
    assert read_layers(QUICKSTART) == [{"a": 1}, *layers[1:]]


@pytest.mark.parametrize("name", ["pyproject.toml", "quickstart.yaml", f"../{QUICKSTART}"])
def test_no_other_name_falls_back(name):
    with pytest.raises(InputError, match="no config file"):
        read_layers(Path(name))


def test_an_absolute_path_never_falls_back():
    for path in QUICKSTART.absolute(), write("mine.yaml", f"extends: {QUICKSTART.absolute()}"):
        with pytest.raises(InputError, match=r"quickstart\.yaml"):
            read_layers(path)


@pytest.mark.parametrize("link", [QUICKSTART, QUICKSTART.parent])
def test_a_broken_link_is_not_papered_over(link):
    link.parent.mkdir(exist_ok=True)
    link.symlink_to("unmounted")
    with pytest.raises(InputError, match="no config file"):
        read_layers(QUICKSTART)


def test_a_near_miss_is_told_the_packaged_name():
    with pytest.raises(InputError, match=r"Did you mean experiments.cifar10_dual\.yaml"):
        read_layers(Path("experiments/cifar10_duel.yaml"))


def test_init_copies_everything_without_importing_torch():
    output = run_process(["init", "new/project"], PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "lit_alt.config.packaged" in imported
    assert "torch" not in imported
    assert contents_of(Path("new/project")) == contents_of(ROOT)


def test_init_overwrites_nothing_and_names_what_differs(capsys):
    assert main(["init", "."]) == 0
    write(RECIPE, "a: 1")
    QUICKSTART.unlink()
    capsys.readouterr()
    assert main(["init", "."]) == 0
    assert contents_of(Path()) == {**contents_of(ROOT), RECIPE: b"a: 1"}
    copied, kept, _ = capsys.readouterr().out.splitlines()
    assert copied.startswith("Copied 1 file ")
    assert kept.startswith(f"Kept your {RECIPE}")


@pytest.mark.parametrize("arguments", [[], [""], ["a", "b"], ["--force"], ["taken"]])
def test_init_needs_one_folder(capsys, arguments):
    taken = write("taken", "")
    assert "folder" in error_of(capsys, ["init", *arguments])
    assert list(Path().iterdir()) == [taken]


def test_init_help_copies_nothing(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["init", "here", "--help"])
    assert "example: python -m lit_alt init" in capsys.readouterr().out
    assert not Path("here").exists()
