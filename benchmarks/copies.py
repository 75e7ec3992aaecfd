"""Times the search for identical images: on random images of CIFAR's size, and on CIFAR-100."""

import argparse
import time

import torch

from lit_alt.data import CIFAR100, Split
from lit_alt.data.copies import copies_among


def search(train: Split, test: Split) -> tuple[float, int]:
    """The CPU seconds that it takes, and the number of test images that are training images."""
    start = time.process_time()
    count = int(copies_among(test, train).sum())
    return time.process_time() - start, count


def noise(count: int) -> Split:
    return Split(torch.randint(256, (count, 32, 32, 3), dtype=torch.uint8), torch.zeros(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="data", help="where CIFAR-100 is, or is downloaded to")
    data = CIFAR100(parser.parse_args().root)
    data.prepare_data()
    print("| Images | Seconds | Microseconds an image | Copies |\n|---|---|---|---|")
    for total in 6000, 60_000, 240_000:
        seconds, count = search(noise(total * 5 // 6), noise(total // 6))
        print(f"| {total:,}, random | {seconds:.2f} | {1e6 * seconds / total:.1f} | {count} |")
    seconds, count = search(*data.read())
    print(f"| CIFAR-100 | {seconds:.2f} | {1e6 * seconds / 60_000:.1f} | {count} |")
    print("The targets are the same time an image at each size, and 2 seconds for CIFAR-100.")


if __name__ == "__main__":
    main()
