"""The real W&B client, offline and against a server on this machine."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import wandb

from lit_alt.cli import main
from lit_alt.reporting import wandb_logger
from lit_alt.runs.folder import RunFolder
from lit_alt.utils.files import write_text
from tests.helpers import fit, fit_arguments, result_of, rows_of, serving
from tests.plugins import Interrupt
from tests.reporting.wandb_stand_ins import (
    MADE_UP_KEY,
    FailingWandbServer,
    WandbServer,
    offline_rows,
)

FLAGS = (
    "--trainer.logger=true",
    "--trainer.callbacks=tests.plugins.Interrupt",
    "--bounds.every_n_epochs=0",
)

pytestmark = pytest.mark.usefixtures("fresh_client")


@pytest.fixture
def failing_server(monkeypatch):
    with serving(FailingWandbServer) as server:
        server.rows, server.upserts, server.fault, server.released = [], [], None, threading.Event()
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
        yield server
        server.released.set()


def after_the_first_epoch(monkeypatch, action):
    def hook(self, trainer, pl_module):
        if trainer.current_epoch == 1:
            action()

    monkeypatch.setattr(Interrupt, "on_train_epoch_start", hook)


def without_wandbs_own(rows):
    epochs = (row for row in rows if not any(key.startswith("views") for key in row))
    return [{key: row[key] for key in row if not key.startswith("_")} for row in epochs]


def sync_command(capsys):
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "wandb sync" in line)
    return shlex.split(line.partition("To upload: ")[2])


def folder_to_sync(capsys):
    return Path(sync_command(capsys)[-1])


def log_a_run(folder):
    logger = wandb_logger.WandbRunLogger(folder, {})
    logger.log_metrics({"epoch": 0})
    run = logger.experiment
    found = run.id, run.offline, run.settings.init_timeout
    logger.close(None)
    return found


def interrupt_then_resume(monkeypatch, folder):
    monkeypatch.setenv("STOP_AT_STEP", "5")
    with pytest.raises(InterruptedError):
        main(fit_arguments(folder, *FLAGS))
    monkeypatch.delenv("STOP_AT_STEP")
    wandb.teardown()
    return fit(folder, *FLAGS)


def test_with_no_key_it_logs_every_row_offline_in_the_run_folder(tmp_path, monkeypatch, capsys):
    folder = interrupt_then_resume(monkeypatch, tmp_path / "my run")
    synced = folder_to_sync(capsys)
    assert synced.parent == folder / "wandb"
    assert without_wandbs_own(offline_rows(synced)) == rows_of(folder)


def test_with_a_key_it_logs_online_and_a_resume_continues_the_run(tmp_path, monkeypatch, capsys):
    with serving(WandbServer) as server:
        server.rows, server.upserts = [], []
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
        folder = interrupt_then_resume(monkeypatch, tmp_path / "run")
    assert without_wandbs_own(server.rows) == rows_of(folder)
    assert len({upsert["name"] for upsert in server.upserts if upsert.get("name")}) == 1
    assert json.loads(server.upserts[0]["config"])["model.backbone.depth"] == {"value": 10}
    assert f"W&B: {server.url}/team/lit_alt/runs/" in capsys.readouterr().out


@pytest.mark.parametrize("key", [MADE_UP_KEY, "not a key"])
def test_a_dead_server_or_a_bad_key_falls_back_to_offline(tmp_path, monkeypatch, capsys, key):
    monkeypatch.setenv("WANDB_API_KEY", key)
    folder = fit(tmp_path / "run", *FLAGS)
    assert without_wandbs_own(offline_rows(folder_to_sync(capsys))) == rows_of(folder)


@pytest.mark.parametrize("fault", [401, "hangs"])
def test_a_rejected_key_or_a_silent_server_does_too(failing_server, monkeypatch, capsys, fault):
    failing_server.fault = fault
    monkeypatch.setattr(wandb_logger, "CONNECT_TIMEOUT_S", wandb_logger.CONNECT_TIMEOUT_S / 2)
    folder = fit("run", *FLAGS)
    synced = folder_to_sync(capsys)
    assert synced.name.startswith("offline-run")
    assert without_wandbs_own(offline_rows(synced)) == rows_of(folder)


@pytest.mark.parametrize("fault", ["dies", "hangs"])
def test_a_server_lost_in_mid_run_leaves_every_row_to_sync(
    failing_server, monkeypatch, capsys, fault
):
    def fail():
        failing_server.fault = fault
        if fault == "dies":
            failing_server.shutdown()
            failing_server.server_close()

    after_the_first_epoch(monkeypatch, fail)
    monkeypatch.setattr(wandb_logger, "FINISH_TIMEOUT_S", 1.0)
    folder = fit("run", *FLAGS)
    command = sync_command(capsys)
    wandb.teardown()
    with serving(WandbServer) as server:
        server.rows, server.upserts = [], []
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        subprocess.run([sys.executable, "-m", *command], check=True, timeout=120)
    assert without_wandbs_own(server.rows) == rows_of(folder)
    assert result_of(folder)["epoch"] == 1


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
def test_training_outlives_the_clients_own_process(monkeypatch, capsys):
    def kill_it():
        children = Path("/proc/thread-self/children").read_text().split()
        (core,) = (pid for pid in children if "wandb" in Path(f"/proc/{pid}/comm").read_text())
        os.kill(int(core), signal.SIGKILL)

    after_the_first_epoch(monkeypatch, kill_it)
    assert result_of(fit("run", *FLAGS, "--trainer.max_epochs=4"))["epoch"] == 3
    assert capsys.readouterr().err.count("warning: W&B is off") == 1


def test_wandb_mode_disabled_is_respected(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    folder = fit(tmp_path / "run", *FLAGS)
    assert result_of(folder)["epoch"] == 1
    assert not (folder / "wandb").exists()


def test_a_start_with_no_checkpoint_is_a_new_run(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "given")
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "77")
    (first, _, timeout), (second, *_), (third, *_) = (log_a_run(tmp_path) for _ in range(3))
    assert (first, timeout) == ("given", 77)
    assert len({first, second, third}) == 3
    write_text(RunFolder(tmp_path).checkpoint, "")
    assert log_a_run(tmp_path)[0] == third


@pytest.mark.parametrize("status", [409, 410])
def test_a_deleted_run_is_resumed_under_a_new_id(failing_server, tmp_path, status):
    write_text(RunFolder(tmp_path).checkpoint, "")
    write_text(tmp_path / "wandb" / "run_id", "old")
    failing_server.deleted, failing_server.refusal = {"old"}, status
    new, is_offline, _ = log_a_run(tmp_path)
    assert (new != "old", is_offline) == (True, False)
    assert [row["epoch"] for row in failing_server.rows] == [0]
