"""Runs a sweep on this machine, where the runs queue for slots and each slot has one worker."""

import os
from collections.abc import Mapping, Sequence
from multiprocessing.connection import wait
from typing import NamedTuple

from filelock import BaseFileLock

from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.manifest import SweepFolder
from lit_alt.sweep.job import POLL_S, fit_command, take_turn, thread_limits
from lit_alt.sweep.progress import Progress
from lit_alt.sweep.worker import Worker
from lit_alt.utils.files import write_error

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


class Started(NamedTuple):
    run: Config
    turn: BaseFileLock


def run_locally(
    out: SweepFolder, runs: Sequence[Config], slots: Sequence[Slot], progress: Progress
) -> None:
    waiting = list(runs)
    workers: dict[int, Worker] = {}  # Both are by the slot's index.
    running: dict[int, Started] = {}
    try:
        while waiting or running:
            for index, slot in enumerate(slots):
                if index not in running and (started := _take_next(waiting, progress)):
                    running[index] = started
                    log = started.run.folder.log.absolute()
                    if index not in workers or not workers[index].is_alive():
                        workers[index] = Worker(slot, log)
                    workers[index].start(fit_command(out, started.run), log)
            wait([workers[index].connection for index in running], POLL_S)
            for index in [index for index in running if workers[index].has_finished()]:
                run, turn = running.pop(index)
                turn.release()
                progress.ended(run)
            progress.update([started.run for started in running.values()])
    finally:
        for worker in workers.values():
            worker.stop()
        for worker in workers.values():
            worker.join()
        for started in running.values():
            started.turn.release()


def _take_next(waiting: list[Config], progress: Progress) -> Started | None:
    """Take from the queue the first run that no other process is training, or has finished."""
    for run in list(waiting):
        try:
            turn = take_turn(run.folder)
        except OSError as error:  # This fails one run, and not the sweep.
            waiting.remove(run)
            progress.say(str(write_error(run.folder.path, error)))
            progress.ended(run)
            continue
        if turn:
            waiting.remove(run)
            if not run.folder.is_finished():
                return Started(run, turn)
            turn.release()
            progress.ended(run)
    return None
