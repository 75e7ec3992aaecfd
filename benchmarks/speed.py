"""Training speed: lit_alt against a baseline, and against its own step in a bare loop.

    python -m benchmarks.speed
    python -m benchmarks.speed --model.regularizer VAT --model.backbone.depth 28

Other flags go to `fit`. It uses a GPU if there is one.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
from typing import Any, NamedTuple

import torch

from benchmarks import baseline
from benchmarks.common import SETTING, Stopwatch, in_new_process, now, parts_of, peak_host_bytes
from lit_alt.cli.process_setup import set_up_process
from lit_alt.regularizers import Step
from lit_alt.seeding import seeded_generator
from lit_alt.speedups import fused
from lit_alt.training.build import Parts
from lit_alt.training.fit import fit
from lit_alt.training.hardware import describe_hardware
from lit_alt.training.trial import try_parts

CONTENDERS = ("baseline", "bare", "default", "compile")
TITLES = ("Baseline", "lit_alt's step in a bare loop", "lit_alt", "lit_alt, compiled")


class Timing(NamedTuple):
    images_per_second: float
    peak_bytes: int
    share_of_matmul: float
    hardware: dict[str, Any]


def bare_loop(parts: Parts, stopwatch: Stopwatch) -> None:
    trainer, data = parts.trainer, parts.data
    set_up_process()
    device, data.trainer = trainer.strategy.root_device, trainer
    model = parts.model.to(device)
    optimizer = fused(parts.model.build_optimizer(model.parameters()), trainer)
    scaler = torch.amp.GradScaler(device.type, enabled=trainer.precision == "16-mixed")
    for index, (batch, shard) in zip(range(stopwatch.total), data.train_dataloader(), strict=False):
        generator = seeded_generator(data.seed, "step", 0, index, device=device)
        augment = data.preprocessing.augmenter(generator, shard, torch.float32)
        with trainer.precision_plugin.forward_context():
            losses = model.regularizer(model.backbone, batch, Step(0.5, generator, augment, shard))
        optimizer.zero_grad()
        scaler.scale(losses.total).backward()
        scaler.step(optimizer)
        scaler.update()
        stopwatch.on_train_batch_end()


def through_fit(parts: Parts, stopwatch: Stopwatch) -> None:
    parts.trainer.callbacks.insert(0, stopwatch)  # type: ignore[attr-defined]
    set_up_process()
    fit(parts)


def matmul_rate(device: torch.device, precision: str) -> float:
    """Operations a second, at the best of five tries."""
    dtype = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.half}.get(precision, torch.float32)
    side, times = 2048 if device.type == "cpu" else 8192, []
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    for _ in range(5):
        start = now()
        torch.mm(matrix, matrix)
        times.append(now() - start)
    return 2 * side**3 / min(times)


def measure(contender: str, flags: list[str], warm_up: int, steps: int) -> Timing:
    stopwatch, quiet = Stopwatch(warm_up, steps), contextlib.redirect_stdout(io.StringIO())
    with tempfile.TemporaryDirectory() as folder, quiet:
        own = {
            "run_dir": folder,
            "model.compile": str(contender == "compile").lower(),
            "trainer.max_epochs": 1,
            "trainer.limit_train_batches": stopwatch.total,
            "trainer.logger": "false",
            "data.test_size": 10,
        }
        parts = parts_of([*SETTING, *flags, *(f"--{key}={value}" for key, value in own.items())])
        parts.data.prepare_data()
        operations = try_parts(parts.model, parts.data, parts.trainer)
        loops = {"baseline": baseline.train, "bare": bare_loop}
        loops.get(contender, through_fit)(parts, stopwatch)
    device = parts.trainer.strategy.root_device
    peak = torch.cuda.max_memory_reserved() if device.type == "cuda" else peak_host_bytes()
    speed = stopwatch.steps_per_second * parts.data.batch_size
    share = speed * operations / matmul_rate(device, parts.trainer.precision)
    return Timing(speed, peak, share, describe_hardware(parts.trainer))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm_up", type=int, default=5, help="steps before the clock starts")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS[1:], default=CONTENDERS[1:])
    options, flags = parser.parse_known_args()

    timings: dict[str, list[Timing]] = {name: [] for name in ("baseline", *options.only)}
    for _ in range(options.rounds):  # In turns, so that a slow minute falls on all alike.
        for name, found in timings.items():
            found.append(in_new_process(measure, name, flags, options.warm_up, options.steps))
            print(f"{name}: {found[-1].images_per_second:.4g} images a second", flush=True)

    heading = "\n{device}, {threads} threads. The baseline is float32, and lit_alt {precision}.\n"
    print(heading.format(**timings["baseline"][0].hardware))
    print("| | Images a second (range) | Ratio | Peak memory, MB | Of the matmul rate |")
    print("|---" * 5 + "|")
    reference = statistics.median(timing.images_per_second for timing in timings["baseline"])
    for name, found in timings.items():
        speeds, peaks, shares, _ = zip(*found, strict=True)
        speed, peak, share = map(statistics.median, (speeds, peaks, shares))
        print(
            f"| {TITLES[CONTENDERS.index(name)]} | {speed:.4g} ({min(speeds):.4g} to "
            f"{max(speeds):.4g}) | {speed / reference:.2f} | {peak / 1e6:,.0f} | {share:.0%} |"
        )


if __name__ == "__main__":
    main()
