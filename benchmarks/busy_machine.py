"""The quickstart's speed with the command's short spins, on an idle machine and on a busy one.

Arguments are further values of GOMP_SPINCOUNT to compare. It needs Linux, and two or more cores.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from lit_alt.utils.openmp import SHORT_SPINS

TURN_S = 0.4
TURNS = 8
# Each setting needs a process of its own. It trains for one turn whenever it reads a line.
TRAINER = f"""
import sys, time, torch
from lit_alt.models import WideResNet

network = WideResNet(depth=10, width=2, num_classes=10, in_channels=1)
optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9)
images, labels = torch.randn(64, 1, 8, 8), torch.randint(10, (64,))
for _ in sys.stdin:
    start, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < {TURN_S}:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images), labels).backward()
        optimizer.step()
        steps += 1
    print(steps * len(images) / seconds, flush=True)
"""

Process = subprocess.Popen[str]


@contextmanager
def running(code: str, variables: Mapping[str, str]) -> Iterator[Process]:
    about_threads = ("OMP_", "GOMP_", "KMP_", "MKL_")
    plain = {name: text for name, text in os.environ.items() if not name.startswith(about_threads)}
    with subprocess.Popen(
        [sys.executable, "-c", code],
        env={**plain, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def images_a_second(trainer: Process) -> float:
    assert trainer.stdin
    assert trainer.stdout
    print(file=trainer.stdin, flush=True)
    speed = float(trainer.stdout.readline())
    time.sleep(0.02)  # Until its threads sleep.
    return speed


def median_speeds(trainers: Mapping[str, Process]) -> dict[str, float]:
    """The settings take turns, so that a drift in the machine's speed affects them alike."""
    turns = [{name: images_a_second(one) for name, one in trainers.items()} for _ in range(TURNS)]
    return {name: statistics.median(turn[name] for turn in turns) for name in trainers}


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Two busy processes fill these.
    settings = {"One thread": {"OMP_NUM_THREADS": "1"}, "OpenMP's own": {}, "lit_alt": SHORT_SPINS}
    settings |= {f"{spins} spins": {"GOMP_SPINCOUNT": spins} for spins in sys.argv[1:]}
    with ExitStack() as stack:
        trainers = {
            name: stack.enter_context(running(TRAINER, variables))
            for name, variables in settings.items()
        }
        for trainer in trainers.values():
            images_a_second(trainer)  # To warm up.
        idle = median_speeds(trainers)
        for _ in range(2):
            stack.enter_context(running("while True: pass", {}))
        busy = median_speeds(trainers)
    print(
        "| Images a second | Idle | Of OpenMP's own | Beside two busy processes | Of one thread |"
    )
    print("|---|---|---|---|---|")
    for name in settings:
        of_own, of_one = idle[name] / idle["OpenMP's own"], busy[name] / busy["One thread"]
        print(f"| {name} | {idle[name]:.0f} | {of_own:.2f} | {busy[name]:.0f} | {of_one:.2f} |")
    print("lit_alt's targets are 0.97 when idle, and 0.5 when busy.")


if __name__ == "__main__":
    main()
