"""Runs a sweep on this machine. submitit would start every job at once, so they queue for slots."""

import os
import signal
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

import submitit
from filelock import FileLock

from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.manifest import SweepFolder
from lit_alt.sweep.job import POLL_S, FitJob
from lit_alt.sweep.progress import Progress

NO_TIME_LIMIT_MIN = 10**8

Slot = Mapping[str, str]  # The environment variables that confine a run to its share.


def make_slots(
    runs: Sequence[Config], count: int | None, gpus: Sequence[str], threads: int
) -> list[Slot]:
    """Divide the machine into slots, each of which trains one run at a time.

    By default there are as many as the GPUs can serve, or one on the CPU. More slots share GPUs.
    """
    if os.name != "posix":
        raise InputError(
            "A local sweep needs POSIX signals, which Windows lacks. Use WSL, or train one run at "
            "a time with sweep --run NAME."
        )
    devices = max(int(run["trainer.devices"]) for run in runs)
    if not any(run.may_use_gpu for run in runs):
        gpus = []
    groups = [gpus[start : start + devices] for start in range(0, len(gpus) - devices + 1, devices)]
    needs_gpu = any(run["trainer.accelerator"] in ("gpu", "cuda") for run in runs)
    if not groups and (gpus or needs_gpu):
        raise InputError(
            f"Each run needs {devices} of this machine's {len(gpus)} GPUs. Change trainer.devices "
            "or trainer.accelerator, or use --launcher slurm."
        )
    groups = groups or [[]]
    # Not fewer when few runs are left: the number of threads changes a run's rounding.
    count = count or len(groups)
    # Inside a SLURM job, Lightning would take each run for one task of many.
    alone = {"SLURM_NTASKS": "1"} if "SLURM_NTASKS" in os.environ else {}
    return [
        {"CUDA_VISIBLE_DEVICES": ",".join(groups[index % len(groups)])}
        | thread_limits(threads // (count * devices))
        | alone
        for index in range(count)
    ]


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(max(threads, 1)))


def run_locally(
    out: SweepFolder, runs: Sequence[Config], slots: Sequence[Slot], progress: Progress
) -> None:
    # New for each launch: submitit names its files by process number, and those come round again.
    launch = Path(tempfile.mkdtemp(prefix="local-", dir=out.launches)).absolute()
    executor = submitit.LocalExecutor(launch)
    executor.update_parameters(timeout_min=NO_TIME_LIMIT_MIN, stderr_to_stdout=True)
    sweep_lock, waiting = launch / "sweep.lock", deque(runs)
    running: dict[int, tuple[Config, submitit.Job[None]]] = {}
    try:
        with FileLock(sweep_lock):
            while waiting or running:
                for index, slot in enumerate(slots):
                    if waiting and index not in running:
                        run = waiting.popleft()
                        running[index] = run, _submit(executor, FitJob(out, run, slot, sweep_lock))
                time.sleep(POLL_S)
                for index, (run, job) in list(running.items()):
                    if job.done():
                        del running[index]
                        progress.ended(run, job.paths.stdout)
                progress.update([run for run, _ in running.values()])
    finally:
        while not all(job.done() for _, job in running.values()):
            time.sleep(POLL_S)


def _submit(executor: submitit.Executor, job: FitJob) -> submitit.Job[None]:
    """Submit with SIGINT blocked, so that the job inherits the mask.

    Otherwise submitit kills it on Ctrl-C.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return executor.submit(job)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
