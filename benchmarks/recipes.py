"""The time of a WRN-16-1 step with each part of a recipe, as a multiple of a plain step's.

Flags go to `fit`. It needs no data. Run it on a quiet machine, from the project's root:

    python -m benchmarks.recipes
"""

import statistics
import sys

import torch

from benchmarks.common import SETTING, now, parts_of
from lit_alt.augmentation.policies import Policy
from lit_alt.cli.process_setup import set_up_process
from lit_alt.module.soft_labels import SoftLabels
from lit_alt.module.step_inputs import apply_recipe
from lit_alt.regularizers import Batch, Step
from lit_alt.sharding import Shard
from lit_alt.utils.seeding import seeded_generator

WARM_UP, STEPS = 5, 60
# Each with its target.
RECIPES: dict[str, tuple[Policy | None, SoftLabels, float]] = {
    "Plain": (None, SoftLabels(), 1),
    "TrivialAugment": ("trivial", SoftLabels(), 1.25),
    "RandAugment": ("rand", SoftLabels(), 1.25),
    "Smoothing": (None, SoftLabels(label_smoothing=0.1), 1.05),
    "mixup and smoothing": (None, SoftLabels(0.1, mixup=1), 1.05),
    "CutMix and smoothing": (None, SoftLabels(0.1, cutmix=1), 1.05),
}


def main() -> None:
    set_up_process()
    parts = parts_of([*SETTING, "--model.regularizer=Standard", *sys.argv[1:]])
    data, device = parts.data, parts.trainer.strategy.root_device
    model, shard = parts.model.to(device), Shard(batch_size=data.batch_size)
    optimizer = model.build_optimizer(model.parameters())
    pixels = torch.randint(256, (data.batch_size, 32, 32, 3), dtype=torch.uint8, device=device)
    plain = Batch(pixels.permute(0, 3, 1, 2), pixels[:, 0, 0, 0].long() % data.num_classes)

    times: dict[str, list[float]] = {name: [] for name in RECIPES}
    for index in range(WARM_UP + STEPS):
        # In turns, so that a change in the machine's speed affects all alike.
        for name, (data.augmentation_policy, soft_labels, _) in RECIPES.items():
            start, generator = now(), seeded_generator(0, index, device=device)
            with parts.trainer.precision_plugin.forward_context():
                batch, augment = apply_recipe(
                    data, soft_labels, plain, generator, shard, torch.float32
                )
                step = Step(0.5, generator, augment, shard)
                loss = model.regularizer(model.backbone, batch, step).total
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            times[name].append(now() - start)

    medians = {name: statistics.median(seconds[WARM_UP:]) for name, seconds in times.items()}
    print("| Recipe | Median step, ms | Ratio | Target |\n|---|---|---|---|")
    for name, median in medians.items():
        ratio = median / medians["Plain"]
        print(f"| {name} | {1000 * median:.1f} | {ratio:.3f} | {RECIPES[name][2]} |")


if __name__ == "__main__":
    main()
