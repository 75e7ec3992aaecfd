"""Times exact star discrepancy. Run it on a quiet machine; it uses one core."""

import argparse
import statistics
import time
import tracemalloc

import numpy as np
from scipy.stats import qmc

from lit_alt.theory import star_discrepancy

# As reported for the R package dandy, on one core of another machine.
DANDY_SECONDS = {(2, 50_000): 2.0, (3, 4000): 1.4, (5, 200): 0.23}


def timed(samples: list[np.ndarray], repeats: int) -> tuple[float, str]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        found = star_discrepancy(*samples)
        times.append(time.perf_counter() - start)
    exact = found.lower == found.upper
    return statistics.median(times), "exact" if exact else f"{found.lower:.4f} to {found.upper:.4f}"


def peak_bytes(samples: list[np.ndarray]) -> int:
    tracemalloc.start()
    star_discrepancy(*samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, random = parser.parse_args().repeats, np.random.default_rng(0)

    print("| Two samples, d = 2 | Seconds | Bytes a point | D* |\n|---|---|---|---|")
    times = []
    for total in 60_000, 600_000:
        samples = np.split(random.random((total, 2)), [total * 5 // 6])
        seconds, outcome = timed(samples, repeats)
        times.append(seconds)
        print(f"| {total:,} | {seconds:.2f} | {peak_bytes(samples) / total:.0f} | {outcome} |")
    print(f"Ten times the points take {times[1] / times[0]:.1f} times as long; the target is 20.\n")

    print("| Uniform measure | Points | Seconds | D* | dandy, as reported |\n|---|---|---|---|---|")
    for (d, n), dandy in DANDY_SECONDS.items():
        sets = {"i.i.d.": random.random((n, d)), "Halton": qmc.Halton(d, scramble=False).random(n)}
        for name, points in sets.items():
            seconds, outcome = timed([points], repeats)
            print(f"| d = {d}, n = {n:,} | {name} | {seconds:.2f} | {outcome} | {dandy} |")


if __name__ == "__main__":
    main()
