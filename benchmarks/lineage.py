"""The cost of recording which images a run has met: on random images, and on CIFAR-100.

It includes hashing the images, which the search for copies would do anyway.
"""

import argparse
import io
import time

import torch

from benchmarks.copies import noise
from lit_alt.data import CIFAR100, ImageDataModule, Split
from lit_alt.training.lineage import RunImages


class Noise(CIFAR100):
    """Random images of CIFAR's size, of which a sixth are for testing."""

    total = 0

    def read(self) -> tuple[Split, Split]:
        return noise(self.total * 5 // 6), noise(self.total // 6)


def record(data: ImageDataModule) -> str:
    """Return a table's cells: the CPU seconds, and the megabytes that a checkpoint gains."""
    _ = data.for_run(seed=0).splits
    start, file = time.process_time(), io.BytesIO()
    torch.save(RunImages.of(data)._asdict(), file)
    return f"{time.process_time() - start:.2f} | {file.tell() / 1e6:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="data", help="where CIFAR-100 is, or is downloaded to")
    cifar = CIFAR100(parser.parse_args().root)
    cifar.prepare_data()
    print("| Images | Seconds | MB |\n|---|---|---|")
    for total in 18_000, 180_000:
        data = Noise()
        data.total = total
        print(f"| {total:,}, random | {record(data)} |")
    print(f"| CIFAR-100 | {record(cifar)} |")
    print("The targets are 1 second and 1 MB for CIFAR-100, and at most 12 times the cost for 10.")


if __name__ == "__main__":
    main()
