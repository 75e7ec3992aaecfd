"""The README and the manual: their links, their reference lists, and their commands and code."""

import re
import runpy
import shlex
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import torch
from hatchling.builders.wheel import WheelBuilder

import lit_alt
from lit_alt.cli import main
from lit_alt.keys import ANALYSIS_KEYS, KEYS, NOISE_KEYS
from lit_alt.sweep.planning import plan_sweep
from lit_alt.training.fit import fit_config
from tests.data.files import coloured, write_folders
from tests.helpers import ROOT, config_of, parts_of, result_of
from tests.test_released_names import RELEASED

README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]
SMALL = {
    "model.backbone.depth": 10,
    "model.backbone.width": 1,
    "data.train_size": 60,
    "trainer.max_epochs": 1,
    "trainer.check_val_every_n_epoch": 1,
    "trainer.accelerator": "cpu",
    "trainer.logger": False,
    "bounds.variation_images": 2,
}


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def named_files(page):
    """The blocks whose first line is a comment with a file's name."""
    blocks = code_blocks(page, "python") + code_blocks(page, "yaml")
    return {found[1]: block for block in blocks if (found := re.match(r"# (\w+\.\w+)\n", block))}


def save_files(page):
    for name, text in named_files(page).items():
        Path(name).write_text(text, encoding="utf-8")


def commands(page, language="sh"):
    """The arguments of each lit_alt command on a page."""
    script = "".join(code_blocks(page, language)).replace("\\\n", " ")
    lines = re.findall(r"^(?:python -m lit_alt|lit-alt) (.*)", script, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def run_commands(page, capsys):
    """Run a page's commands, with less training, and return what each printed."""
    printed = []
    for arguments in commands(page):
        arguments, target = (arguments[:-2], arguments[-1]) if ">" in arguments else (arguments, "")
        if arguments[0] in ("fit", "sweep"):
            arguments += [f"--{key}={value}" for key, value in SMALL.items()]
        assert main(arguments) == 0, arguments
        printed.append(capsys.readouterr().out)
        if target:
            Path(target).write_text(printed[-1], encoding="utf-8")
    assert printed
    return printed


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in "agreement", "hold":
        sys.modules.pop(name, None)


@pytest.fixture
def sweeps_in_this_process(monkeypatch):
    """Starting a process takes longer than these runs do. tests/sweep starts them."""
    monkeypatch.setattr(
        "lit_alt.sweep.launch.run_locally", lambda out, runs, *_: [*map(fit_config, runs)]
    )


def key_table(keys):
    rows = (f"| `{name}` | {' | '.join(key[:3])} |" for name, key in keys.items())
    return "\n".join(["| Key | Meaning | Equation | Kind |", "|---|---|---|---|", *rows]) + "\n"


def test_the_key_reference_is_the_table_in_the_code():
    page = (DOCS / "keys.md").read_text(encoding="utf-8")
    tables = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)
    expected = [key_table(KEYS), key_table(NOISE_KEYS), key_table(ANALYSIS_KEYS)]
    assert tables == expected, "docs/keys.md needs these tables:\n" + "\n".join(expected)


def test_the_api_reference_has_every_public_name():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    # A paragraph, or its list, names what one module offers.
    found = re.findall(r"^`(lit_alt[\w.]*)` has (.*?)\n\n(?!- )", page, re.MULTILINE | re.DOTALL)
    listed = {path: set(re.findall(r"`(\w+)`", text)) for path, text in found}
    assert listed.keys() >= RELEASED.keys()
    for path, names in listed.items():
        module = import_module(path)
        assert [name for name in names if not hasattr(module, name)] == []
        assert names >= {*getattr(module, "__all__", []), *RELEASED.get(path, "").split()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_readme_of_a_package_index_has_no_link_into_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = WheelBuilder(str(ROOT)).metadata.core.readme
    assert "The tutorial (`docs/index.md`)" in text
    assert not re.search(r"]\((?!https?:)|!\[|\.png", text)


def test_the_map_for_contributors_has_the_packages_that_are_checked():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    cells = re.findall(r"^\|[\w ]*\| (`[`\w, ]*`) \|", page, re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(cells))) == set(re.findall(r"\w+", " ".join(layers)))


def test_every_fit_command_is_valid():
    """Pages with modules of their own are left to the tests that run them."""
    pages = [page for page in PAGES if not any(name.endswith(".py") for name in named_files(page))]
    found = {(*arguments,) for page in pages for arguments in commands(page)}
    fits = [arguments for name, *arguments in found if name == "fit"]
    assert len(fits) >= 4
    for arguments in fits:
        assert config_of(arguments)["trainer.max_epochs"]


@pytest.mark.usefixtures("sweeps_in_this_process")
def test_the_tutorial_and_the_tables_that_follow_from_it(capsys):
    save_files(DOCS / "index.md")
    _, tuning, _, comparison, *_ = run_commands(DOCS / "index.md", capsys)
    assert "Digits: tuning, by validation error" in tuning
    assert len(re.findall(r"^Π-model, weight=\S+ +[\d.]+ +1 +-$", tuning, re.MULTILINE)) == 2
    assert re.search(r"^Π-model +[\d.]+ ± [\d.]+ +3$", comparison, re.MULTILINE)
    assert re.search(r"^Π-model +Standard ", comparison, re.MULTILINE)

    def outline(latex):
        return re.sub(r"(?m)^%.*\n|\\bfseries |\d", "", latex)

    shown = code_blocks(DOCS / "index.md", "latex")[0]
    assert outline(Path("table.tex").read_text("utf-8")) == outline(shown)
    assert Path("runs/compare/report.html").exists()
    run_commands(DOCS / "tables.md", capsys)
    run_commands(DOCS / "reports.md", capsys)
    for figure in "figure.pdf", "tuning.pdf":
        assert Path(figure).read_bytes().startswith(b"%PDF")


@pytest.mark.usefixtures("sweeps_in_this_process")
def test_the_worked_example(capsys):
    page = DOCS / "example.md"
    save_files(page)
    experiment = Path("noisy.yaml")
    experiment.write_text(experiment.read_text().replace("max_epochs: 10", "max_epochs: 2"))
    finding, sweeping, exporting = code_blocks(page, "python")
    names = {}

    exec(finding, names)
    among_suspects, among_all = re.findall(r"Mislabelled: (\d+)%", capsys.readouterr().out)
    assert int(among_suspects) > 3 * int(among_all) > 0

    exec(sweeping.replace("[300, 600, 1200]", "[30, 60]").replace("[0, 1]", "[0]"), names)
    run_commands(page, capsys)
    assert Path("gap.pdf").read_bytes().startswith(b"%PDF")

    exec(exporting, names)
    best, blank = names["best"], torch.zeros(1, 1, 8, 8)
    mean, std = (best.result["data"][key][0] for key in ("mean", "std"))
    expected = best.network()((blank - mean) / std)
    torch.testing.assert_close(names["network"](blank.byte()), expected, atol=1e-4, rtol=0)


def test_the_files_that_freeze_a_network_leave_all_but_its_head(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    save_files(DOCS / "fine-tuning.md")
    quickstart, small = "experiments/quickstart.yaml", SMALL | {"bounds.every_n_epochs": 0}
    before = lit_alt.fit(quickstart, small, run_dir="first").network().state_dict()
    tuned = lit_alt.fit([quickstart, "head_only.yaml"], small | {"model.init_from": "first"})
    after = tuned.network().state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed == ["head.weight", "head.bias"]


def test_the_readme(capsys):
    save_files(README)
    quickstart, _ = run_commands(README, capsys)
    (own,) = Path("runs").glob("quickstart-*")
    assert result_of(own)["train/consistency"] > 0

    shown = re.search(r"```\n(Test error.*?)```", README.read_text("utf-8"), re.DOTALL)[1]
    for line in shown.splitlines():
        assert re.findall(r"[a-z]+", line) in [
            re.findall(r"[a-z]+", real.replace("1 epoch", "epochs"))
            for real in re.sub(r" \(vacuous\)", "", quickstart).splitlines()
        ]

    exec(code_blocks(README, "python")[0].replace("run_dir=", f"{SMALL}, run_dir="), {})
    error, bound = map(float, capsys.readouterr().out.split()[-2:])
    assert error == result_of("runs/quickstart")["test/error"] < bound


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("own-images", "photos/predictions.csv"),
        ("analysis", "digits/analysis.json"),
        ("measures", "digits/later_values.json"),
    ],
)
def test_a_pages_commands_run_in_an_empty_folder(page, made, tmp_path, capsys):
    write_folders(tmp_path / "photos", coloured(90))
    write_folders(tmp_path / "new_photos", coloured(3))
    run_commands(DOCS / f"{page}.md", capsys)
    assert (tmp_path / "runs" / made).exists()


def test_the_example_experiment():
    (text,) = code_blocks(DOCS / "configuration.md", "yaml")
    Path("mine.yaml").write_text(text)
    assert config_of(["--config=mine.yaml"])["model.regularizer.weight"] == 0.3


def test_the_example_parameter_groups():
    save_files(DOCS / "recipes.md")
    parts = parts_of(["--config=experiments/quickstart.yaml", "--config=groups.yaml"])
    parts.model.param_groups.match(parts.model, parts.data)
    _, norms, stem = parts.model.param_groups.for_optimizer(parts.model)
    assert norms["weight_decay"] == 0
    assert stem["params"][0] is parts.model.backbone.stem.weight


def test_the_short_recipe_keeps_its_augmentation_on_your_own_images():
    cifar, own, _ = (config_of(arguments[1:]) for arguments in commands(DOCS / "recipes.md"))
    for key in "data.batch_size", "data.padding", "data.flip_order", "model.regularizer.class_path":
        assert own[key] == cifar[key]


def test_the_example_sweep():
    save_files(DOCS / "sweeps.md")
    names = [run.folder.path.name for run in plan_sweep("my_sweep.yaml").runs]
    assert len(names) == 12
    assert "cifar10_dual+text_loss,lr=0.03-seed2" in names


@pytest.mark.parametrize(("page", "index"), [("analysis", 0), ("analysis", 1), ("theory", 0)])
def test_the_python_example(capsys, page, index):
    Path("example.py").write_text(code_blocks(DOCS / f"{page}.md", "python")[index], "utf-8")
    runpy.run_path("example.py")
    assert 0 < float(capsys.readouterr().out.split()[-1]) < 1
