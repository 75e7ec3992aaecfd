"""The generated job array, run by hand, with shell scripts in the place of SLURM's programs."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.sweep import slurm
from tests.forked import wait_until
from tests.helpers import error_of
from tests.sweep.harness import OUT, SWEEP, starts, sweeping, write_sweep

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")

PROGRAMS = {
    "sbatch": 'cat "$1" >> submitted; printf "7_0 PENDING\\n7_1 PENDING\\n" > queue\n'
    "echo Submitted batch job 7",
    "squeue": "cat queue; echo >> polls",
    "scontrol": 'echo "$@" >> scontrol.log',
    "srun": 'while [ ! -x "$1" ]; do shift; done; echo $$ > task.pid; exec "$@"',
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, text in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    Path("queue").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "POLL_S", 0.1)
    write_sweep(seeds=[0, 1])


def start_task(index):
    place = {"SLURM_JOB_ID": "8", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": str(index)}
    return subprocess.Popen(["bash", "submitted"], env=os.environ | place)


def test_the_array_requeues_and_outlives_the_sweep(cluster, light_fit):
    flags = "--launcher=slurm", "--slots=1", "--slurm.partition=low", "--slurm.time=600"
    with sweeping(*flags):
        wait_until((OUT / "launch/slurm/quickstart-seed1.job").exists)
    script = Path("submitted").read_text()
    for option in "array=0-1%1", "partition=low", "time=600", "requeue", "ntasks-per-node=1":
        assert f"#SBATCH --{option}\n" in script

    Path("hold").touch()
    with start_task(0):
        wait_until(lambda: starts("quickstart-seed0"))
        os.kill(int(Path("task.pid").read_text()), signal.SIGUSR2)
    assert Path("scontrol.log").read_text() == "requeue 7_0\n"
    Path("hold").unlink()

    Path("polls").unlink()
    with sweeping(*flags) as sweep:
        wait_until(Path("polls").exists)
        assert [start_task(index).wait() for index in (0, 1)] == [0, 0]
        Path("queue").write_text("")
        ending = sweep.wait()
    assert ending.status == 0
    assert Path("submitted").read_text() == script
    assert [len(starts(f"quickstart-seed{seed}")) for seed in (0, 1)] == [2, 1]


def test_a_refusal_and_a_job_that_never_started(cluster, capsys):
    Path("sbatch").write_text("#!/bin/sh\necho invalid partition >&2; exit 1")
    assert "invalid partition" in error_of(capsys, [*SWEEP, "--launcher=slurm"])
    Path("sbatch").write_text("#!/bin/sh\necho Submitted batch job 7")
    assert "slurm/7_1_0_log.out" in error_of(capsys, [*SWEEP, "--launcher=slurm"], status=1)


@pytest.mark.parametrize(
    ("accelerator", "options", "gpus"),
    [
        ("auto", {}, 2),
        ("cpu", {}, None),
        ("gpu", {"gres": "gpu:a100:2"}, None),
        ("auto", {"gres": "tmp:9G,gpu:2"}, None),
        ("auto", {"gres": "tmp:9G"}, 2),
        ("auto", {"gres-flags": "enforce-binding"}, 2),
    ],
)
def test_a_job_asks_for_the_gpus_of_its_run(accelerator, options, gpus):
    run = Config(json.dumps({"trainer": {"devices": 2, "accelerator": accelerator}}))
    assert slurm.slurm_parameters("a", [run], options, None)["gpus_per_node"] == gpus


def parameters(**options):
    run = Config(json.dumps({"trainer": {"devices": 2, "accelerator": "auto"}}))
    return slurm.slurm_parameters("a", [run], options, None)


def test_cpus_per_gpu_become_cpus_per_task():
    found = parameters(cpus_per_gpu="6")
    assert (found["cpus_per_task"], found["additional_parameters"]) == (12, {"requeue": True})


@pytest.mark.parametrize(
    "options", [{"comment": "a\nb"}, {"job_name": "a\rb"}, {"a\nb": "c"}, {"clusters": "other"}]
)
def test_options_that_would_break_the_script_or_the_watch_are_refused(options):
    with pytest.raises(InputError, match="slurm"):
        parameters(**options)


def test_an_enclosing_allocation_reaches_neither_sbatch_nor_squeue(cluster, monkeypatch, capsys):
    kept = {"SLURM_CONF": "/etc/own.conf", "SBATCH_ACCOUNT": "lab"}
    for name, value in (kept | {"SLURM_MEM_PER_CPU": "1", "SQUEUE_PARTITION": "low"}).items():
        monkeypatch.setenv(name, value)
    Path("sbatch").write_text("#!/bin/sh\nenv > sbatch.env; exit 1")
    Path("squeue").write_text("#!/bin/sh\nenv > squeue.env; echo CLUSTER: own")
    assert "SLURM refused" in error_of(capsys, [*SWEEP, "--launcher=slurm"])
    seen = Path("sbatch.env").read_text().splitlines()
    assert {line for line in seen if line.startswith(("SLURM_", "SBATCH_"))} == {
        f"{name}={value}" for name, value in kept.items()
    }
    assert "SQUEUE_PARTITION" not in Path("squeue.env").read_text()
    assert os.environ["SLURM_MEM_PER_CPU"] == "1"
