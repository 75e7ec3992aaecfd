"""Treats a run's folder as `fit` does. Files in the working folder make it wait, or go wrong."""

import atexit
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

from lit_alt.runs.folder import RunFolder

config, run_dir = (flag.partition("=")[2] for flag in sys.argv[1:])
folder = RunFolder(run_dir)


def is_told_to(action):
    return Path(f"{action}-{folder.path.name}").exists()


seen = {**os.environ, "pid": os.getpid(), "worker": os.getppid(), "spoiled": hasattr(yaml, "mark")}
if is_told_to("leak"):
    yaml.mark = os.environ["LEAKED"] = "yes"
    seen["left_behind"] = subprocess.Popen(["sleep", "600"]).pid
    left_open = Path("left_open").open("w")  # noqa: SIM115
    left_open.write("written")
    atexit.register(left_open.write, " and kept")
with folder.locked():
    with (folder.path / "starts.jsonl").open("a") as starts:
        print(json.dumps(seen), file=starts)
    print(f"Training {folder.path.name}")
    while Path("hold").exists():
        time.sleep(0.05)
    if is_told_to("fail"):
        sys.exit("error: told to fail")
    if is_told_to("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    if is_told_to("kill_worker"):
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)
    folder.write_result({"test/error": 0.25, "config": yaml.safe_load(Path(config).read_text())})
