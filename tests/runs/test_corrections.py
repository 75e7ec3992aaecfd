"""An old command that now means something else says so when it meets its old run."""

import shutil

import pytest

from lit_alt.runs.folder import RunFolder
from lit_alt.runs.migrations import what_was_corrected
from tests.helpers import TINY, config_of, error_of, fit, fit_arguments, parts_of, result_of
from tests.sweep.harness import OUT, SWEEP, write_sweep

ADAMW = "--model.optimizer=AdamW"
AS_RELEASED = ADAMW, "--model.optimizer.weight_decay=0.0"
NOTE = "gave AdamW the defaults of SGD"


def test_an_old_adamw_run_is_explained_wherever_it_is_met(capsys):
    old = fit(parts_of([*TINY, *AS_RELEASED]).folder.path, *AS_RELEASED)
    message = error_of(capsys, fit_arguments(old, ADAMW))
    assert NOTE in message
    assert "add --model.optimizer.weight_decay 0.0" in message

    assert parts_of([*TINY, ADAMW]).folder.path != old
    assert f"leaves {old} as it is.\nlit_alt 0.1 {NOTE}" in capsys.readouterr().err

    write_sweep()
    shutil.copytree(old, OUT / "quickstart-seed0")
    assert NOTE in error_of(capsys, [*SWEEP, ADAMW])

    stored, folder = result_of(old), RunFolder(old)
    folder.result.unlink()
    assert result_of(fit(old, f"--config={folder.config}", *AS_RELEASED)) == stored


@pytest.mark.parametrize(
    ("stored", "given", "note"),
    [
        (
            ["--trainer.callbacks+=ModelSummary"],
            ["--trainer.callbacks=[LearningRateMonitor, ModelSummary]"],
            "dropped",
        ),
        (AS_RELEASED, [ADAMW, "--model.optimizer.weight_decay=0.5"], ""),
        (AS_RELEASED, [ADAMW, "--trainer.max_epochs=9"], ""),
        ([], [ADAMW], ""),
    ],
)
def test_only_a_correction_is_called_one(stored, given, note):
    said = what_was_corrected(*(config_of([*TINY, *flags]).settings for flags in (stored, given)))
    assert note in said if note else not said


def test_sam_goes_by_its_bare_name():
    config = config_of([*TINY, "--model.optimizer=SAM", "--model.optimizer.momentum=0.5"])
    assert config["model.optimizer.class_path"] == "lit_alt.optimizers.SAM"


def test_no_policy_has_one_spelling():
    assert config_of([*TINY, "--data.policy=none"]) == config_of(TINY)
