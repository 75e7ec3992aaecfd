"""The speed of an epoch, held-out pass included: lit_alt against a hand-written loop.

    python -m benchmarks.speed
    python -m benchmarks.speed --model.regularizer VAT --model.backbone.depth 28

It times some steps and part of the held-out pass, and adds them in an epoch's proportions.
Other flags go to `fit`. It uses a GPU if there is one.
"""

import argparse
import os
import statistics
import tempfile
from typing import Any, NamedTuple

import torch

from benchmarks import baseline
from benchmarks.common import SETTING, Stopwatch, in_new_process, now, parts_of, peak_host_bytes
from lit_alt.cli.process_setup import set_up_process
from lit_alt.training.hardware import describe_hardware
from lit_alt.training.process import contained
from lit_alt.training.trial import try_parts

FAST = "--config=configs/fast.yaml"
# Each contender's title, and the flags that it adds.
CONTENDERS = {
    "baseline": ("Baseline", []),
    "default": ("lit_alt", []),
    "uncompiled": ("fast.yaml, in a run too short to compile", [FAST, "--model.compile=false"]),
    "fast": ("fast.yaml", [FAST]),
}
HELDOUT_IMAGES = 1000


class Timing(NamedTuple):
    images_per_second: float
    heldout_share: float
    peak_bytes: int
    share_of_matmul: float
    first_step_s: float
    hardware: dict[str, Any]


def matmul_rate(device: torch.device, precision: str) -> float:
    """Measure operations a second, at the best of five tries."""
    dtype = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.half}.get(precision, torch.float32)
    side, times = 2048 if device.type == "cpu" else 8192, []
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    for _ in range(5):
        start = now()
        torch.mm(matrix, matrix)
        times.append(now() - start)
    return 2 * side**3 / min(times)


def measure(contender: str, flags: list[str], warm_up: int, steps: int) -> Timing:
    stopwatch = Stopwatch(warm_up, steps)
    with tempfile.TemporaryDirectory() as folder, contained():
        own = f"--run_dir={folder}", "--trainer.logger=false", f"--data.test_size={HELDOUT_IMAGES}"
        parts = parts_of([*SETTING, *CONTENDERS[contender][1], *own, *flags])
        data, trainer = parts.data, parts.trainer
        data.prepare_data()
        operations = try_parts(parts.model, data, trainer)
        if contender == "baseline":
            baseline.train(parts, stopwatch)
        else:
            set_up_process()
            trainer.callbacks.insert(0, stopwatch)  # type: ignore[attr-defined]
            trainer.fit(parts.model, datamodule=data)
    device = trainer.strategy.root_device
    peak = torch.cuda.max_memory_reserved() if device.type == "cuda" else peak_host_bytes()
    # Seconds for each training image of an epoch.
    train_size, test_size = data.official_sizes
    training = stopwatch.step_s / data.batch_size
    heldout = stopwatch.heldout_s / stopwatch.heldout_images * test_size / train_size
    hardware = describe_hardware(trainer)
    if contender == "baseline":
        hardware["precision"] = "32-true"
    return Timing(
        1 / (training + heldout),
        heldout / (training + heldout),
        peak,
        operations / training / matmul_rate(device, hardware["precision"]),
        stopwatch.times[1] - stopwatch.times[0],
        hardware,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm_up", type=int, default=5, help="steps before the clock starts")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--only", nargs="+", choices=[*CONTENDERS][1:], default=["default", "fast"])
    options, flags = parser.parse_known_args()

    timings: dict[str, list[Timing]] = {name: [] for name in ("baseline", *options.only)}
    with tempfile.TemporaryDirectory() as cache:
        # Empty, so that the first round shows what compiling costs.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        for _ in range(options.rounds):  # In turns, so that a slow minute falls on all alike.
            for name, found in timings.items():
                found.append(in_new_process(measure, name, flags, options.warm_up, options.steps))
                print(f"{name}: {found[-1].images_per_second:.4g} images a second", flush=True)

    print("\n{device}, {threads} threads.\n".format(**timings["baseline"][0].hardware))
    print(
        "| | Precision | Images a second (range) | Ratio | Held-out share | Peak memory, MB "
        "| Of the matmul rate | First step in each round, s |\n" + "|---" * 8 + "|"
    )
    reference = statistics.median(timing.images_per_second for timing in timings["baseline"])
    for name, found in timings.items():
        speeds, heldouts, peaks, shares, firsts, hardware = zip(*found, strict=True)
        speed, heldout, share = map(statistics.median, (speeds, heldouts, shares))
        print(
            f"| {CONTENDERS[name][0]} | {hardware[0]['precision']} | {speed:.4g} "
            f"({min(speeds):.4g} to {max(speeds):.4g}) | {speed / reference:.2f} | {heldout:.1%} "
            f"| {max(peaks) / 1e6:,.0f} | {share:.0%} | {', '.join(f'{s:.1f}' for s in firsts)} |"
        )


if __name__ == "__main__":
    main()
