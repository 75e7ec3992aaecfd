"""The one table of what each setting is. It imports nothing of lit_alt, so any layer may read it.

A setting with no row is the plainest kind: it names the experiment, may not change on a resume,
and may change in an evaluation. A new setting needs a row with its `default`, so that runs which
leave it alone keep their default folders and share tables with stored runs.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

NO_DEFAULT: Any = object()


class Affects(IntEnum):
    """What a change of a setting changes. Each level includes those below it."""

    COMMAND = -1  # It is an instruction to one command, and never tells two runs apart.
    NOTHING = 0  # Only where and how fast a run goes, or what it shows. It may change on a resume.
    RUN = 1  # Which run of an experiment this is, or what it writes. Tables pool over it.
    EXPERIMENT = 2  # The result. An evaluation of the finished run may still override it.
    WEIGHTS = 3  # What the weights mean, or the images they met. It is fixed once trained.


@dataclass(frozen=True)
class Setting:
    """A row of the table. It covers its key and every key under it that has no row.

    Attributes:
        affects: What a change of it changes.
        default: For a key that some stored runs lack, the value that they behaved as if they had.
            At this value the key counts as absent.
        always_named: Whether it is part of folder names and groups even at its `default`.
        named_beside: It is part of them for classes that have this other argument too.
        recipe: Whether validation error may choose it, as it does the rates under `model`.
        draws: The splits that change with the seed once this is set.
    """

    affects: Affects = Affects.EXPERIMENT
    default: Any = NO_DEFAULT
    always_named: bool = False
    named_beside: str | None = None
    recipe: bool = False
    draws: tuple[str, ...] = ()


SETTINGS = {
    "seed_everything": Setting(Affects.RUN),
    "checkpoint_minutes": Setting(Affects.NOTHING, default=0.0),
    "harmless_edits": Setting(Affects.COMMAND, default=None),
    # Data
    "data.class_path": Setting(Affects.WEIGHTS),
    "data.root": Setting(Affects.NOTHING),
    "data.batch_size": Setting(recipe=True),
    "data.train_size": Setting(Affects.WEIGHTS, draws=("train",)),
    "data.val_size": Setting(Affects.WEIGHTS, draws=("train", "val")),
    "data.test_size": Setting(draws=("test",)),
    "data.labelled_size": Setting(Affects.WEIGHTS),
    "data.label_noise": Setting(Affects.WEIGHTS, default=0.0, always_named=True, draws=("train",)),
    "data.reference_size": Setting(Affects.WEIGHTS, default=0, always_named=True, draws=("train",)),
    "data.label_column": Setting(default=None),
    "data.policy": Setting(default=None, recipe=True),
    "data.unlabelled_ratio": Setting(default=1, recipe=True),
    "data.resize": Setting(Affects.WEIGHTS, default=None),
    "data.mean": Setting(Affects.WEIGHTS, default=None),
    "data.std": Setting(Affects.WEIGHTS, default=None),
    "data.padding": Setting(default=None, named_beside="test_fraction", recipe=True),
    "data.pad_mode": Setting(default="zeros", recipe=True),
    "data.flip_order": Setting(default="random", recipe=True),
    "data.drop_last": Setting(default=False, recipe=True),
    "data.split_seed": Setting(Affects.WEIGHTS, default=None),
    "data.balance_train": Setting(Affects.WEIGHTS, default=False),
    "data.keep_copies": Setting(Affects.WEIGHTS, default=False),
    "data.classes": Setting(Affects.WEIGHTS, default=None),
    "data.group_column": Setting(Affects.WEIGHTS, default=None),
    "data.split_column": Setting(default=None),
    "data.tables": Setting(default=None),
    "data.white_level": Setting(Affects.WEIGHTS, default=None),
    # Model
    "model.backbone": Setting(Affects.WEIGHTS),
    "model.backbone.uniform_norm_scale": Setting(Affects.WEIGHTS, default=False),
    "model.init_from": Setting(Affects.WEIGHTS, default=None),
    "model.regularizer.shared_flip": Setting(default=False),
    "model.regularizer.strong_policy": Setting(default=None),
    "model.lr_milestones": Setting(recipe=True),
    "model.lr_schedule": Setting(default="step", recipe=True),
    "model.lr_warmup": Setting(default=0.0),
    "model.label_smoothing": Setting(default=0.0),
    "model.mixup": Setting(default=0.0),
    "model.cutmix": Setting(default=0.0),
    "model.fast_math": Setting(default=False),
    "model.param_groups": Setting(default=None, recipe=True),
    "model.test_views": Setting(Affects.WEIGHTS, default="plain"),
    "model.compile": Setting(Affects.NOTHING),
    # Bounds
    "bounds.every_n_epochs": Setting(Affects.RUN),
    "bounds.measures": Setting(Affects.NOTHING, default=None),
    "bounds.clip": Setting(default=None, always_named=True),
    "bounds.cutout_size": Setting(default=None, always_named=True),
    "bounds.sample_share": Setting(default=0.1, always_named=True),
    "bounds.variation_images": Setting(default=None, always_named=True),
    # Trainer
    "trainer.enable_checkpointing": Setting(Affects.RUN),
    "trainer.accelerator": Setting(Affects.NOTHING),
    "trainer.benchmark": Setting(Affects.NOTHING),
    "trainer.default_root_dir": Setting(Affects.NOTHING),
    "trainer.detect_anomaly": Setting(Affects.NOTHING),
    "trainer.devices": Setting(Affects.NOTHING),
    "trainer.enable_model_summary": Setting(Affects.NOTHING),
    "trainer.enable_progress_bar": Setting(Affects.NOTHING),
    "trainer.log_every_n_steps": Setting(Affects.NOTHING),
    "trainer.logger": Setting(Affects.NOTHING),
    "trainer.num_nodes": Setting(Affects.NOTHING),
    "trainer.num_sanity_val_steps": Setting(Affects.NOTHING),
    "trainer.profiler": Setting(Affects.NOTHING),
    "trainer.strategy": Setting(Affects.NOTHING),
}


def setting(key: str) -> Setting:
    """Return the row of a key, or else of the nearest section above it that has one."""
    while key and key not in SETTINGS:
        key = key.rpartition(".")[0]
    return SETTINGS.get(key, Setting())


def is_optional(key: str) -> bool:
    """Whether an experiment's settings hold this key only when it is not at its default."""
    row = SETTINGS.get(key, Setting())
    return row.default is not NO_DEFAULT and not row.always_named


def keys_that_draw(split: str) -> list[str]:
    """Return the keys that, once set, make a split's images depend on the seed."""
    return [key for key, row in SETTINGS.items() if split in row.draws]
