import re
import runpy

import pytest

from lit_alt.cli import main
from lit_alt.keys import ANALYSIS_KEYS, KEYS
from tests.data.files import coloured, samples, write_folders, write_parquet
from tests.helpers import ROOT, parts_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def key_table(keys):
    rows = (f"| `{name}` | {' | '.join(key)} |" for name, key in keys.items())
    return "\n".join(["| Key | Meaning | Equation | Kind |", "|---|---|---|---|", *rows]) + "\n"


def test_the_key_reference_is_the_table_in_the_code():
    page = (ROOT / "docs" / "keys.md").read_text(encoding="utf-8")
    tables = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)
    expected = [key_table(KEYS), key_table(ANALYSIS_KEYS)]
    assert tables == expected, "docs/keys.md needs these tables:\n" + "\n".join(expected)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(
        r"]\((?!http)([^)#]+)(#([^)]+))?\)", page.read_text("utf-8")
    ):
        text = (page.parent / target).read_text(encoding="utf-8", errors="replace")  # Or a figure.
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.lower()


def test_every_fit_command_is_valid(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    script = "".join(block for page in PAGES for block in code_blocks(page, "sh"))
    commands = re.findall(r"python -m lit_alt fit ([^#\n]*)", script.replace("\\\n", " "))
    assert len(commands) >= 4
    own_images = [f"--data.root={write_folders(tmp_path, coloured(6))}"]
    for command in commands:
        flags = ["--trainer.accelerator=cpu", *own_images * ("custom.yaml" in command)]
        assert parts_of([*command.split(), *flags]).trainer.max_epochs > 0


@pytest.mark.parametrize("page", ["README", "docs/index", "docs/analyze", "docs/own-images"])
def test_a_pages_commands_run_in_an_empty_folder(page, tmp_path):
    """At a small size. The sweep stops at its plan: tests/sweep trains some."""
    write_folders(tmp_path / "photos", coloured(30))
    write_folders(tmp_path / "new_photos", coloured(3))
    for name, label in ("cifar10", "label"), ("cifar100", "fine_label"):
        write_parquet(tmp_path / "data" / name, samples(), ("img", label))
    small = "--model.backbone.depth=10", "--model.backbone.width=1", "--trainer.max_epochs=1"
    small += "--trainer.accelerator=cpu", "--trainer.logger=false", "--bounds.variation_images=2"
    added = {"fit": small, "sweep": (*small, "--seeds=0", "--launcher=wandb")}

    script = "".join(code_blocks(ROOT / f"{page}.md", "sh")).replace("\\\n", " ")
    commands = re.findall(r"python -m lit_alt ([^#\n]*)", script)
    assert commands
    for name, *arguments in map(str.split, commands):
        assert main([name, *arguments, *added.get(name, ())]) == 0
    assert list(tmp_path.glob("runs/*/result.json"))


def test_the_example_experiment(tmp_path, monkeypatch):
    (text,) = code_blocks(ROOT / "docs" / "configuration.md", "yaml")
    (tmp_path / "mine.yaml").write_text(text)
    monkeypatch.chdir(ROOT)
    assert parts_of([f"--config={tmp_path / 'mine.yaml'}"]).model.regularizer.weight == 0.3


@pytest.mark.parametrize("page", ["methods", "bounds", "analyze", "theory"])
def test_the_python_example(tmp_path, capsys, page):
    (code,) = code_blocks(ROOT / "docs" / f"{page}.md", "python")
    (tmp_path / "example.py").write_text(code)
    runpy.run_path(str(tmp_path / "example.py"))
    assert 0 < float(capsys.readouterr().out.split()[-1]) < 1
