"""Runs a sweep as a SLURM job array, which outlives the command that submitted it."""

import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, JobPaths
from submitit.helpers import clean_env

from lit_alt.config.resolved import Config
from lit_alt.errors import InputError, RunError
from lit_alt.runs.manifest import SweepFolder
from lit_alt.sweep.job import thread_limits
from lit_alt.sweep.progress import Progress
from lit_alt.sweep.slurm_job import FitJob
from lit_alt.utils.files import write_text

log = logging.getLogger(__name__)

POLL_S = 15.0
TIME_LIMIT_MIN = 24 * 60
CPUS_PER_DEVICE = 4
MOST_TIMEOUTS = 20
# These decide which process trains which run, and where it logs.
OWN_OPTIONS = ("array", "error", "nodes", "ntasks", "ntasks_per_node", "output", "signal")
# squeue shows the jobs of one cluster, and would lose sight of these.
OTHER_CLUSTERS = ("cluster", "clusters")
# What an enclosing allocation has set must not reach new jobs, but the user's own defaults must.
KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SBATCH_")


def slurm_parameters(
    name: str, runs: Sequence[Config], options: Mapping[str, str], slots: int | None
) -> dict[str, Any]:
    """Return submitit's parameters. `options` are sbatch's, and override the defaults."""
    options = {key.replace("-", "_"): value for key, value in options.items()}
    for key in options.keys() & OWN_OPTIONS:
        raise InputError(f"The sweep sets slurm.{key} itself. Leave it out.")
    for key in options.keys() & OTHER_CLUSTERS:
        raise InputError(f"The sweep cannot watch jobs under slurm.{key}. Set SLURM_CLUSTERS.")
    for key, value in options.items():
        if not re.fullmatch(r"\w+", key) or not value.isprintable():
            raise InputError(f"slurm.{key!r:.40} must be one option, with its value on one line.")
    devices = max(int(run["trainer.devices"]) for run in runs)
    # sbatch refuses cpus-per-gpu beside the cpus-per-task that srun needs, so convert it.
    cpus = devices * _take_count(options, "cpus_per_gpu", CPUS_PER_DEVICE, "CPUs")
    cpus = _take_count(options, "cpus_per_task", cpus, "CPUs")
    in_gres = re.search(r"(^|,)(gres[:/])?(gpu|mps|shard)\b", options.get("gres", ""))
    names_gpus = in_gres or any(key.startswith("gpus") for key in options)
    asks_for_gpus = any(run.may_use_gpu for run in runs) and not names_gpus
    return {
        "job_name": options.pop("job_name", " ".join(name.split())),
        "time": _take_count(options, "time", TIME_LIMIT_MIN, "minutes"),
        "ntasks_per_node": 1,
        "cpus_per_task": cpus,
        "srun_args": [f"--cpus-per-task={cpus}"],  # Some versions of srun don't inherit it.
        "gpus_per_node": devices if asks_for_gpus else None,
        "array_parallelism": slots or len(runs),
        "stderr_to_stdout": True,
        "additional_parameters": {"requeue": True}
        | {key: value == "true" or value for key, value in options.items()},
    }


def check_for_slurm() -> None:
    for program in "sbatch", "squeue", "srun":
        if not shutil.which(program):
            raise InputError(
                f"SLURM's {program} is not on the PATH. "
                "Run this on the cluster's login node, or leave out --launcher slurm."
            )


def run_on_slurm(
    out: SweepFolder, runs: Sequence[Config], parameters: Mapping[str, Any], progress: Progress
) -> None:
    with out.locked():
        queued = _queued_jobs()
        if unqueued := [run for run in runs if _job_of(out, run) not in queued]:
            _submit(out, unqueued, parameters)
        jobs = {run: _job_of(out, run) for run in runs}
    arrays = " ".join(sorted({job.partition("_")[0] for job in jobs.values()}))
    progress.say(
        f"SLURM: {len(unqueued)} submitted, {len(runs) - len(unqueued)} already in the queue. "
        f"They go on if this command ends. To stop them: scancel {arrays}"
    )
    while runs:
        time.sleep(POLL_S)
        try:
            queued = _queued_jobs()
        except RunError as error:  # A busy controller is no reason to give up a week's watch.
            log.warning(error)
            continue
        for run in runs:
            if jobs[run] not in queued:
                progress.ended(run, JobPaths(_job_files(out), jobs[run]).stdout)
        runs = [run for run in runs if jobs[run] in queued]
        progress.update([run for run in runs if queued[jobs[run]] == "RUNNING"])


def _submit(out: SweepFolder, runs: Sequence[Config], parameters: Mapping[str, Any]) -> None:
    executor = submitit.SlurmExecutor(_job_files(out), max_num_timeout=MOST_TIMEOUTS)
    executor.update_parameters(**parameters)
    cpus = parameters["cpus_per_task"]
    fits = [FitJob(out, run, thread_limits(cpus // int(run["trainer.devices"]))) for run in runs]
    kept = {key: value for key, value in os.environ.items() if key.startswith(KEPT_VARIABLES)}
    try:
        with clean_env():
            os.environ.update(kept)
            jobs = executor.submit_array(fits)
    except FailedJobError as error:
        raise InputError(
            f"SLURM refused the jobs:\n{str(error).strip()}\n"
            "Set --slurm.OPTION VALUE, or for a cluster without GPUs, --trainer.accelerator cpu."
        ) from error
    for run, job in zip(runs, jobs, strict=True):
        write_text(_job_record(out, run), job.job_id)


def _queued_jobs() -> dict[str, str]:
    """Ask squeue for the state of each live job. submitit asks sacct, which needs accounting."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %T"]
    # Variables such as SQUEUE_PARTITION would hide live jobs.
    unfiltered = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
    if answer.returncode:
        raise RunError(f"squeue failed: {answer.stderr.strip()}")
    return dict(re.findall(r"^ *(\d\S*) (\S+)", answer.stdout, re.MULTILINE))


def _job_files(out: SweepFolder) -> Path:
    return out.launches / "slurm"


def _job_record(out: SweepFolder, run: Config) -> Path:
    return _job_files(out) / f"{run.folder.path.name}.job"


def _job_of(out: SweepFolder, run: Config) -> str:
    record = _job_record(out, run)
    return record.read_text() if record.exists() else ""


def _take_count(options: dict[str, str], key: str, default: int, unit: str) -> int:
    text = options.pop(key, str(default))
    if not text.isdecimal() or not int(text):
        raise InputError(f"slurm.{key} must be a whole number of {unit} above 0, not {text}.")
    return int(text)
