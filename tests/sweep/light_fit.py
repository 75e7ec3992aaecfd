"""Treats a run's folder as `fit` does. Files in the working folder make it wait, or fail."""

import json
import os
import sys
import time
from pathlib import Path

import yaml

from lit_alt.runs.folder import RunFolder

config, run_dir = (flag.partition("=")[2] for flag in sys.argv[1:])
folder = RunFolder(run_dir)
with folder.locked():
    with (folder.path / "starts.jsonl").open("a") as starts:
        print(json.dumps({**os.environ, "pid": os.getpid()}), file=starts)
    while Path("hold").exists():
        time.sleep(0.05)
    if Path(f"fail-{folder.path.name}").exists():
        sys.exit("error: told to fail")
    folder.write_result({"test/error": 0.25, "config": yaml.safe_load(Path(config).read_text())})
