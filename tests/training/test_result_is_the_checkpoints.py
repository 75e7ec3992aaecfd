"""result.json is of the checkpoint's weights, and an interruption changes neither."""

import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback, callbacks
from lightning.pytorch.callbacks import Checkpoint

from lit_alt import load_run
from lit_alt.cli import main
from lit_alt.runs.checkpoint import read_checkpoint
from tests.forked import run_ranks
from tests.helpers import assert_same_run, fit, fit_arguments, result_of, rows_of, untimed

pytestmark = pytest.mark.filterwarnings("ignore:Checkpoint directory")

QUICK = "--trainer.max_epochs=4", "--bounds.every_n_epochs=0", "--trainer.enable_progress_bar=false"
AVERAGE = {"class_path": "EMAWeightAveraging", "init_args": {"decay": 0.7}}
# This one changes the average at the end of each epoch, which is after validation.
LATE_AVERAGE = AVERAGE | {"init_args": {"decay": 0.7, "update_starting_at_epoch": 0}}
needs_averaging = pytest.mark.skipif(
    not hasattr(callbacks, "EMAWeightAveraging"), reason="needs Lightning's EMAWeightAveraging"
)


class Stop(Checkpoint):
    """Stops the run at $STOP_AT, "HOOK EPOCH". As a Checkpoint, it acts after a ModelCheckpoint."""

    def _stop(self, hook, trainer):
        if os.environ.get("STOP_AT") == f"{hook} {trainer.current_epoch}":
            if "STOP_RANK" not in os.environ:
                raise InterruptedError
            if str(trainer.global_rank) in os.environ["STOP_RANK"]:
                os.kill(os.getpid(), signal.SIGTERM)

    def on_train_batch_end(self, trainer, *_):
        self._stop("step", trainer)

    def on_train_epoch_end(self, trainer, _):
        self._stop("end", trainer)

    def on_test_start(self, trainer, _):
        self._stop("test", trainer)


class SpoilsWeightsForTheTest(Callback):
    def on_test_start(self, trainer, pl_module):
        pl_module.backbone.head.weight.data.zero_()


def best(count=1):
    arguments = {"monitor": "heldout/loss", "save_top_k": count}
    return {"class_path": "ModelCheckpoint", "init_args": arguments}


def with_callbacks(*given):
    return f"--trainer.callbacks={json.dumps([*filter(None, given), f'{__name__}.Stop'])}"


def stop(monkeypatch, moment, flags, folder="broken"):
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT", moment)
        with pytest.raises(InterruptedError):
            main(fit_arguments(folder, *flags))


def epochs_saved(folder):
    files = Path(folder, "checkpoints").iterdir()
    return {file.name: read_checkpoint(file)["epoch"] for file in files}


def assert_result_is_the_checkpoints(folder):
    run = load_run(folder)
    afresh = run.test() | run.validate()
    assert {key: run.result[key] for key in afresh} == afresh


def drawn_cases(count):
    """Each value of each factor comes up about as often as the others, in a seeded order."""
    draw = random.Random(0)
    factors = [
        ["32-true", "64-true", "bf16-mixed"],
        [None, AVERAGE, LATE_AVERAGE],
        [0, 40],
        [best(1), best(2), None],
        [0, 60],
        ["end 0", "step 1", "end 1", "end 2", "step 3", "end 3", "test 4"],
    ]
    return zip(*(draw.sample((values * count)[:count], count) for values in factors), strict=True)


@needs_averaging
@pytest.mark.parametrize(
    ("precision", "average", "val_size", "monitored", "minutes", "moment"), [*drawn_cases(7)]
)
def test_any_interruption_leaves_the_same_run_and_its_result(
    monkeypatch, precision, average, val_size, monitored, minutes, moment
):
    sizes = f"--trainer.precision={precision}", f"--data.val_size={val_size}"
    flags = *QUICK, *sizes, with_callbacks(average, monitored)
    stop(monkeypatch, moment, [*flags, f"--checkpoint_minutes={minutes}"])
    broken, whole = fit(Path("broken").rename("moved"), *flags), fit("whole", *flags)
    assert_same_run(broken, whole)
    assert untimed([result_of(broken)]) == untimed([result_of(whole)])
    assert epochs_saved(broken) == epochs_saved(whole)
    assert_result_is_the_checkpoints(broken)


@needs_averaging
def test_the_bounds_are_measured_again_if_the_weights_change_after_validation():
    run = load_run(fit("run", with_callbacks(LATE_AVERAGE)))
    afresh = run.validate()
    for key in "heldout/loss", "bound/ramp/train", "bound/ramp/certified":
        assert run.result[key] == afresh[key] != run.metrics[-1][key]


def test_a_callback_cannot_have_other_weights_tested():
    assert_result_is_the_checkpoints(
        fit("run", *QUICK, with_callbacks(f"{__name__}.SpoilsWeightsForTheTest"))
    )


def test_the_checkpoint_that_lightning_writes_for_slurm_is_never_loaded(monkeypatch):
    flags = *QUICK, "--data.val_size=40", with_callbacks()
    stop(monkeypatch, "step 1", flags)
    Path("broken/checkpoints/last.ckpt").rename("broken/hpc_ckpt_1.ckpt")
    stale = torch.load("broken/hpc_ckpt_1.ckpt")
    stale["state_dict"]["backbone.head.weight"].zero_()
    torch.save(stale, "broken/hpc_ckpt_1.ckpt")
    shutil.copy("broken/hpc_ckpt_1.ckpt", ".")
    whole = fit("whole", *flags)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    assert_same_run(fit("broken", *flags), whole)
    assert_result_is_the_checkpoints("broken")


def test_an_interval_spares_writes_and_a_kill_loses_only_the_epochs_since_one(monkeypatch):
    flags, written = (*QUICK, with_callbacks(best())), []
    whole, save = fit("whole", *flags), torch.save

    def noting(checkpoint, file):
        if "last.ckpt" in file.name:
            written.append(checkpoint["epoch"])
        save(checkpoint, file)

    monkeypatch.setattr(torch, "save", noting)
    with monkeypatch.context() as patch:  # As under SIGKILL, nothing is written at the end.
        patch.delattr("lit_alt.training.recorder.Recorder.on_exception")
        stop(monkeypatch, "step 1", flags)
        stop(monkeypatch, "step 3", [*flags, "--checkpoint_minutes=60"])
    assert (written, len(rows_of("broken"))) == ([0], 3)
    assert_same_run(fit("broken", *flags, "--checkpoint_minutes=30"), whole)
    assert (written, epochs_saved("broken")) == ([0, 3], epochs_saved(whole))


@needs_averaging
def test_with_an_interval_sigterm_on_any_rank_loses_only_the_current_epoch():
    flags = *QUICK, with_callbacks(LATE_AVERAGE), "--checkpoint_minutes=60"
    for ranks, epoch in ("1", 1), ("01", 3):
        moment = {"STOP_AT": f"step {epoch}", "STOP_RANK": ranks}
        endings = run_ranks(fit_arguments("broken", *flags), 2, **moment)
        assert endings[1].status == 143, endings
        assert epochs_saved("broken") == {"last.ckpt": epoch - 1}
    for folder in "broken", "whole":
        endings = run_ranks(fit_arguments(folder, *flags), 2)
        assert [ending.status for ending in endings] == [0, 0], endings
    assert_same_run("broken", "whole")
    afresh = load_run("broken").validate()
    assert result_of("broken")["heldout/loss"] == pytest.approx(afresh["heldout/loss"], rel=1e-6)


class SignalledAtAwkwardTimes(Callback):
    """SIGTERM comes while an object is being deleted, and again while the run is stopping."""

    class _Deleted:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def on_train_epoch_start(self, trainer, _):
        if trainer.current_epoch == 2:
            self._Deleted()

    def on_exception(self, *_):
        signal.raise_signal(signal.SIGTERM)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_sigterm_is_never_lost_and_a_second_does_not_cost_the_checkpoint():
    callback = with_callbacks(f"{__name__}.SignalledAtAwkwardTimes")
    with pytest.raises(SystemExit, match="143"):
        main(fit_arguments("run", *QUICK, callback, "--checkpoint_minutes=60"))
    assert epochs_saved("run") == {"last.ckpt": 1}
