"""A sweep of nine one-step runs, against a sweep of one. Flags go to `sweep`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SWEEP = """
experiments: [experiments/quickstart.yaml]
seeds: [0]
overrides: {trainer.max_steps: 1}
"""


def seconds_for(runs: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sweep.yaml")
        file.write_text(SWEEP)
        flags = [f"--config={file}", f"--out={folder}/out", "--seeds", *map(str, range(runs))]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "lit_alt", "sweep", *flags, *sys.argv[1:]],
            env=os.environ | {"WANDB_MODE": "offline"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(done.stderr)
        return time.perf_counter() - start


def main() -> None:
    nine, one = seconds_for(9), seconds_for(1)  # Cold caches count against the nine.
    print(f"One run takes {one:.1f} s, nine {nine:.1f} s, and each further one ", end="")
    print(f"{(nine - one) / 8:.2f} s.\nThe ratio is {nine / one:.2f}, and the target is at most 2.")


if __name__ == "__main__":
    main()
