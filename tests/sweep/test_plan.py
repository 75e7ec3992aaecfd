"""From a sweep file to its runs, and what a folder's earlier runs allow."""

import shutil
from pathlib import Path

import pytest

from lit_alt.cli import main
from lit_alt.config.loading import load_config
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import flatten
from lit_alt.sweep.grid import Experiment
from lit_alt.sweep.planning import plan_sweep
from tests.data.files import samples, write_parquet
from tests.helpers import EXPERIMENTS, ROOT, TINY, config_of, error_of, result_of
from tests.sweep.harness import OUT, OVERRIDES, QUICKSTART, SWEEP, listed_runs, write_sweep

AS_THE_FINISHED_RUN = [*SWEEP, "--trainer.max_epochs=3", "--data.val_size=51"]
ONLY_PLAN = "--launcher=wandb"


@pytest.fixture
def stored(finished_run):
    write_sweep()
    return RunFolder(shutil.copytree(finished_run, OUT / "quickstart-seed0"))


def test_files_overrides_flags_and_grid_merge_in_that_order():
    text = ROOT / "configs" / "text_loss.yaml"
    write_sweep(
        experiments=[[QUICKSTART, str(text)]],
        overrides=OVERRIDES | {"model": {"lr_milestones": [0.2]}, "data.train_size": None},
        grid={"trainer.limit_train_batches": [1, 1.0]},
    )
    first, second = plan_sweep("small.yaml", {"trainer.max_epochs": 5}, seeds=[7]).runs
    assert first.folder.path.name == "quickstart+text_loss,limit_train_batches=1-seed7"
    assert repr(second.settings["trainer"]["limit_train_batches"]) == "1.0"
    flags = "--model.lr_milestones=[0.2]", "--data.train_size=null", "--trainer.max_epochs=5"
    alone = [*TINY, f"--config={text}", *flags, "--trainer.limit_train_batches=1"]
    assert repr(first.settings) == repr(config_of([*alone, "--seed_everything=7"]).settings)


def test_the_same_settings_under_two_names_run_once(said):
    write_sweep(grid={"vars.text_cutout_size": [2, 4]})
    assert len(plan_sweep("small.yaml").runs) == 1
    assert "text_cutout_size=4 is left out" in said.text


def test_a_variable_gets_a_warning_only_if_no_experiment_uses_it(said):
    standard = [QUICKSTART, str(ROOT / "configs" / "method" / "standard.yaml")]
    write_sweep(experiments=[standard, QUICKSTART], grid={"vars.masks": ["per_image", "per_batch"]})
    assert len(plan_sweep("small.yaml", {"vars.cutout_size": 2}).runs) == 3
    assert not [record for record in said.records if record.levelname == "WARNING"]
    plan_sweep("small.yaml", {"vars.unheard_of": 2})
    assert said.text.count("vars.unheard_of has no effect") == 1


def test_runs_that_are_spared_the_parser_get_the_settings_that_it_gives():
    grid = {
        "model.optimizer.lr": [1, 2, 1e-5, 0.5],
        "vars.cutout_size": [2, 4],
        "trainer.limit_train_batches": [1, 1.0],
    }
    write_sweep(grid=grid, seeds=[3, 4])
    sweep = plan_sweep("small.yaml")
    experiments = {experiment.name: experiment for experiment in sweep.file.experiments}
    assert len(sweep.runs) == 32
    for run in sweep.runs[::5]:
        experiment, seed = experiments[run.name], int(run.folder.path.name[-1])
        alone = load_config(experiment.files, sweep.file.overrides(experiment, seed))
        assert run.as_json == alone.as_json


def test_a_dry_run_tries_each_method_once_and_the_extremes_of_a_rate(monkeypatch):
    tried = []
    monkeypatch.setattr("lit_alt.sweep.rehearsal._operations", lambda run: tried.append(run) or 1)
    grid = {"model.regularizer": ["Standard", "VAT"], "model.optimizer.lr": [0.2, 0.3, 0.4, 0.1]}
    write_sweep(grid=grid, seeds=[0, 1])
    assert main([*SWEEP, "--dry_run"]) == 0
    assert [run.name.partition("=")[2] for run in tried] == [
        *("Standard,lr=0.2", "Standard,lr=0.4", "Standard,lr=0.1", "VAT,lr=0.2")
    ]


def test_a_grids_class_keeps_the_grids_arguments():
    write_sweep(grid={"model.regularizer.weight": [0.3], "model.regularizer": ["PiModel"]})
    (run,) = plan_sweep("small.yaml").runs
    assert run.settings["model"]["regularizer"]["init_args"]["weight"] == 0.3


def test_a_grids_optimizer_keeps_the_grids_groups():
    groups = {"norms": {"params": "norms", "weight_decay": 0}}
    write_sweep(grid={"model.param_groups": [groups], "model.optimizer": ["AdamW"]})
    (run,) = plan_sweep("small.yaml").runs
    assert run.settings["model"]["param_groups"] == groups


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--dryrun"], "Did you mean --dry_run?"),
        (["--seed", "3"], "Did you mean --seeds?"),
        (["--data.help", "Digits"], "Give it to fit"),
        (["--dry_run", "--data=CIFAR10", "--data.train_size=21"], "only 20 images"),
    ],
)
def test_mistakes_are_found_before_any_run(capsys, monkeypatch, flags, expected):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    write_sweep()
    write_parquet(Path("data"), samples())
    assert expected in error_of(capsys, [*SWEEP, *flags])


def test_folder_names_are_plain_and_distinct():
    names = {Experiment([Path("a")], {"k": v}).folder_name(0) for v in ("../x", "..:x", "x" * 300)}
    assert len(names) == 3
    assert all("/" not in name and len(name) < 200 for name in names)


def test_a_copy_of_the_experiments_uses_its_own_files():
    for folder in "experiments", "configs":
        shutil.copytree(ROOT / folder, Path("copy") / folder)
    Path("copy/experiments/quickstart.yaml").write_text(f"extends: {QUICKSTART}\ndata.val_size: 9")
    Path("copy/experiments/s.yaml").write_text(
        "experiments: [experiments/quickstart.yaml]\nseeds: [0]"
    )
    (run,) = plan_sweep("copy/experiments/s.yaml").runs
    assert dict(flatten(run.settings))["data.val_size"] == 9


def test_a_dry_run_needs_no_data_and_no_gpu_and_writes_nothing(capsys):
    write_sweep(
        experiments=[str(EXPERIMENTS / f"svhn_{method}.yaml") for method in ("standard", "dual")],
        overrides={"model.backbone.depth": 10, "model.backbone.width": 1},
    )
    assert main([*SWEEP, "--dry_run", "--trainer.accelerator=gpu", "--trainer.devices=4"]) == 0
    _, standard, dual, total, _ = (line.split() for line in capsys.readouterr().out.splitlines())
    multiplications = 32**2 * 9 * 16 * (3 + 2 * 16) + sum(
        side**2 * (4 * 9 * before * width + 9 * width**2 + before * width)
        for side, before, width in [(16, 16, 32), (8, 32, 64)]
    )
    expected = 3 * 2 * multiplications * 73_257 * 300  # Forward, and twice that backward.
    printed = [float(standard[-1]), float(dual[-1]), float(total[2])]
    assert printed == pytest.approx([expected, 2 * expected, 3 * expected], rel=0.04)
    assert [path.name for path in Path().iterdir()] == ["small.yaml"]


def test_a_finished_run_is_skipped_and_other_seeds_join_it(stored, capsys):
    assert main(AS_THE_FINISHED_RUN) == 0
    printed = capsys.readouterr()
    assert "nothing was trained" in printed.out
    assert "another data.root" in printed.err
    assert main([*AS_THE_FINISHED_RUN, "--seeds=4,5", ONLY_PLAN]) == 0
    assert [run["seed"] for run in listed_runs()] == [0, 4, 5]
    assert listed_runs()[0]["config"] == result_of(stored.path)["config"]

    message = error_of(capsys, [*AS_THE_FINISHED_RUN, "--seeds=6", "--model.optimizer.lr=0.5"])
    assert "model.optimizer.lr: 0.1 in the run, 0.5 now" in message
    assert len(listed_runs()) == 3


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_with_other_settings_is_refused(stored, capsys, finished):
    if not finished:
        stored.result.unlink()
    assert "trainer.max_epochs: 3 in the run, 2 now" in error_of(capsys, SWEEP)
    assert not (OUT / "sweep.json").exists()


def test_a_run_with_another_seed_or_other_images_is_refused(stored, capsys):
    stored.write_result(stored.read_result() | {"checksums": {"train": "other"}})
    assert "not those of the stored run" in error_of(capsys, AS_THE_FINISHED_RUN)
    stored.path.rename(OUT / "quickstart-seed1")
    assert "0 in the run, 1 now" in error_of(capsys, [*AS_THE_FINISHED_RUN, "--seeds=1"])


@pytest.mark.parametrize(
    ("keys", "flags", "expected"),
    [
        ({"seed": [1]}, [], "Did you mean seeds?"),
        ({"trainer": {"max_epochs": 1}}, [], "Put it under `overrides:`"),
        ({"seeds": 5}, [], "Write `seeds: [0, 1, 2]`"),
        ({"seeds": [0.5]}, [], "whole numbers"),
        ({"seeds": [1, 1]}, [], "seed 1 comes up twice"),
        ({"seeds": [0, -1]}, [], "seed must be between 0 and"),
        ({"grid": {f"vars.v{n}": [*range(10)] for n in range(5)}}, [], "has 100,000 runs"),
        ({"grid": {f"vars.v{n}": [*range(10)] for n in range(9)}}, [], "the limit is 10,000"),
        ({"grid": {"model.optimizer.lr": [0.1, 0.2, -0.1]}}, [], "lr=-0.1: Invalid learning"),
        ({"experiments": []}, [], "experiments must hold a list"),
        ({"experiments": [{"a": 1}]}, [], "lists of files to merge"),
        ({"experiments": ["absent.yaml"]}, [], "lists absent.yaml"),
        ({"experiments": [QUICKSTART] * 2}, [], "quickstart comes up twice"),
        ({"overrides": ["a=1"]}, [], "`key: value` pairs"),
        ({"overrides": {"seed_everything": 1}}, [], "Use `seeds:`"),
        ({"grid": {"data.batch_size": 8}}, [], "a list of values"),
        ({"grid": {"data.batch_size": [8]}}, ["--data.batch_size=4"], "key of the sweep's grid"),
        ({"grid": {"data.batch_size": [8, 0]}}, [], "quickstart,batch_size=0: data.batch_size"),
        ({}, ["--trainer.max_epoch=1"], "Did you mean trainer.max_epochs?"),
        ({}, ["--data.train_size=9999", "--dry_run"], "only 1,437 images"),
        ({}, ["--trainer.devices=auto"], "must be a count"),
        ({}, ["--run_dir=x"], "Use --out"),
        ({}, ["--run=quickstart-seed9"], "Did you mean quickstart-seed0?"),
        ({}, ["--config=small.yaml"], "one sweep file"),
        ({}, ["--seeds=0-4"], "such as 3,4"),
        ({}, ["--slots=0"], "at least 1"),
        ({}, ["--launcher=slrum"], "Did you mean slurm?"),
        ({}, ["--slurm.mem=1G"], "Add --launcher slurm"),
        ({}, ["--launcher=slurm", "--slurm.time=2:00:00", "--dry_run"], "number of minutes"),
        ({}, ["--out=small.yaml"], "Give a folder as --out"),
    ],
)
def test_bad_input(capsys, keys, flags, expected):
    write_sweep(**keys)
    assert expected in error_of(capsys, [*SWEEP, *flags])
    assert not OUT.exists()


def test_an_experiment_is_no_sweep(capsys):
    assert "Run it with fit" in error_of(capsys, ["sweep", "--config", QUICKSTART])


@pytest.mark.parametrize(
    ("text", "expected"), [("{", "is damaged"), ('{"format_version": 2}', "Upgrade")]
)
def test_an_unreadable_list_of_runs_is_not_overwritten(capsys, text, expected):
    write_sweep()
    OUT.mkdir()
    (OUT / "sweep.json").write_text(text)
    assert expected in error_of(capsys, SWEEP)
    assert (OUT / "sweep.json").read_text() == text


def test_a_users_own_file_for_wandb_is_not_overwritten(capsys):
    write_sweep()
    OUT.mkdir()
    (OUT / "wandb_sweep.yaml").write_text("program: train.py")
    assert "wandb_sweep.yaml" in error_of(capsys, [*SWEEP, ONLY_PLAN])
    assert (OUT / "wandb_sweep.yaml").read_text() == "program: train.py"
