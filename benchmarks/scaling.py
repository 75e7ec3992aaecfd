"""An epoch's time and the peak memory, on a tenth of the training images and on all of them.

Flags go to `fit`. The tenth is stored apart, since `data.train_size` would still read all.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import SETTING, in_new_process, parts_of, peak_host_bytes
from lit_alt.cli.process_setup import set_up_process
from lit_alt.data import Split
from lit_alt.training.build import Parts
from lit_alt.training.fit import fit


def parts_in(folder: Path, flags: list[str]) -> Parts:
    own = "--trainer.max_epochs=1", "--trainer.logger=false", f"--run_dir={folder / 'run'}"
    return parts_of([*SETTING, *flags, *own])


def store(folder: Path, flags: list[str]) -> None:
    data = parts_in(folder, flags).data
    data.prepare_data()
    train, _ = data.read()
    for name, size in ("tenth", len(train) // 10), ("all", len(train)):
        (folder / name).mkdir()
        np.savez(folder / name / "train.npz", train.images[:size], train.labels[:size])


def one_epoch(folder: Path, flags: list[str]) -> tuple[int, int, float, int]:
    def read() -> tuple[Split, Split]:
        # As from the cache of decoded images.
        with np.load(folder / "train.npz") as stored:
            train = Split(*map(torch.from_numpy, stored.values()))
        return train, train.select(torch.arange(100))

    parts = parts_in(folder, flags)
    parts.data.read = read  # type: ignore[method-assign]
    set_up_process()
    fit(parts)
    images = parts.data.splits.train.images
    return len(images), images.nbytes, parts.recorder.rows[0]["time/train_s"], peak_host_bytes()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, flags = Path(name), sys.argv[1:]
        in_new_process(store, folder, flags)
        small, large = (
            in_new_process(one_epoch, folder / part, flags) for part in ("tenth", "all")
        )
    print("\n| Images | As uint8, MB | Epoch, s | Peak memory, MB |\n|---|---|---|---|")
    for count, size, seconds, peak in small, large:
        print(f"| {count:,} | {size / 1e6:.0f} | {seconds:.1f} | {peak / 1e6:,.0f} |")
    growth = (large[3] - small[3]) / (large[1] - small[1])
    print(f"The epoch takes {large[2] / small[2]:.1f} times as long; the target is 11.")
    print(f"Memory grows by {growth:.2f} times the added images' size; the target is 2.")


if __name__ == "__main__":
    main()
