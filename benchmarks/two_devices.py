"""Checks a run on two devices: VAT trains, the command exits promptly, and a resume is exact.

    python -m benchmarks.two_devices

Flags go to `fit`. It needs no download, and uses two CPU ranks where there is no GPU.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from lit_alt.runs.folder import RunFolder

SETTING = (
    "--config=experiments/quickstart.yaml",
    "--model.regularizer=VAT",
    "--trainer.devices=2",
    "--trainer.max_epochs=6",
    "--trainer.deterministic=true",
    "--trainer.logger=false",
    "--trainer.enable_progress_bar=false",
)
MOST_EXIT_S = 20


@contextmanager
def started(run: RunFolder) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-m", "lit_alt", "fit", *SETTING, *sys.argv[1:]]
    with subprocess.Popen([*command, f"--run_dir={run.path}"], start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def require(holds: bool, check: str, finding: str) -> None:
    print(f"| {check} | {'passed' if holds else 'FAILED'} | {finding} |", flush=True)
    if not holds:
        sys.exit(1)


def check(whole: RunFolder, broken: RunFolder) -> None:
    with started(whole) as process:
        status, ended = process.wait(), time.time()
    require(status == 0, "VAT on two devices", f"exit status {status}")
    result = json.loads(whole.result.read_text())
    require(result["test/error"] < 0.3, "It learns", f"test error {result['test/error']:.1%}")
    lag = ended - whole.result.stat().st_mtime
    require(lag < MOST_EXIT_S, "A clean exit", f"{lag:.1f} s after the result")

    with started(broken) as process:
        while process.poll() is None and not broken.checkpoint.exists():
            time.sleep(0.02)
        process.terminate()
        status = process.wait()
    require(status == 128 + signal.SIGTERM, "SIGTERM stops it", f"exit status {status}")
    with started(broken) as process:
        status = process.wait()
    require(status == 0, "It resumes", f"exit status {status}")
    first, second = (torch.load(run.checkpoint, "cpu")["state_dict"] for run in (whole, broken))
    gap = max(float((first[name] - second[name]).abs().max()) for name in first)
    require(gap == 0, "The resume is exact", f"the weights differ by {gap:.2g}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that a time limit ends the ranks.
    with tempfile.TemporaryDirectory() as folder:
        check(RunFolder(Path(folder, "whole")), RunFolder(Path(folder, "broken")))
