"""Whatever a plain LightningCLI accepts means the same here, or is refused.

The deliberate differences are kept out of the comparison: here files come before flags, and a
different class starts afresh.
"""

import json
import random
from pathlib import Path

import pytest
from jsonargparse import ArgumentError
from lightning.pytorch import LightningModule
from lightning.pytorch.cli import LightningCLI, OptimizerCallable

from lit_alt.config.parser import TRAINER_DEFAULTS
from lit_alt.errors import InputError
from tests.helpers import config_of

BASE = "data: Digits\nmodel: {backbone: tests.plugins.NoBatchNorm, regularizer: Standard}"
STOPPING = "{class_path: EarlyStopping, init_args: {monitor: a, patience: 7}}"
SCHEDULER = "{class_path: GradientAccumulationScheduler, init_args: {scheduling: {0: 4}}}"
CSV = "{class_path: CSVLogger, init_args: {save_dir: a, name: b}}"
# The settings of a family act on each other. Each is tried as a flag and as a file.
FAMILIES = {
    "callbacks": [
        ("trainer.callbacks", f"[{STOPPING}]"),
        ("trainer.callbacks", "[{class_path: EarlyStopping, init_args: {monitor: b}}]"),
        ("trainer.callbacks", f"[ModelSummary, {STOPPING}]"),
        ("trainer.callbacks", STOPPING),
        ("trainer.callbacks", "LearningRateMonitor"),
        ("trainer.callbacks", "null"),
        ("trainer.callbacks", "[]"),
        ("trainer.callbacks+", "LearningRateMonitor"),
        ("trainer.callbacks+", STOPPING),
        ("trainer.callbacks+", f"[ModelSummary, {STOPPING}]"),
        ("trainer.callbacks+", "[]"),
        ("trainer.callbacks.patience", "2"),
        ("trainer.callbacks.init_args.mode", "max"),
    ],
    "mappings": [
        ("trainer.callbacks+", SCHEDULER),
        ("trainer.callbacks", f"[{SCHEDULER}]"),
        ("trainer.callbacks.scheduling", "{2: 3}"),
        ("trainer.max_time", "{hours: 1}"),
        ("trainer.max_time", "{minutes: 5}"),
        ("trainer.max_time", "00:00:01:00"),
    ],
    "loggers": [
        ("trainer.logger", CSV),
        ("trainer.logger", f"[{CSV}]"),
        ("trainer.logger+", CSV),
        ("trainer.logger", "false"),
        ("trainer.logger", "null"),
        ("trainer.logger.name", "c"),
        ("trainer.logger.dict_kwargs.x", "1"),
    ],
    "numbers": [
        ("model.lr_milestones", "[0.5]"),
        ("model.lr_milestones+", "0.9"),
        ("model.lr_milestones+", "[0.1, 0.2]"),
        ("trainer.devices", "[0]"),
        ("trainer.devices", "2"),
        ("trainer.devices+", "1"),
        ("trainer.precision", "64"),
        ("trainer.gradient_clip_val", "5e-1"),
    ],
    "optimizer": [
        ("model.optimizer", "AdamW"),
        ("model.optimizer", "{class_path: torch.optim.AdamW, init_args: {lr: 0.3}}"),
        ("model.optimizer.betas", "[0.5, 0.6]"),
        ("model.optimizer.init_args.eps", "1e-3"),
        ("model.optimizer.dict_kwargs.amsgrad", "true"),
    ],
}


class Plain(LightningModule):
    def __init__(self, optimizer: OptimizerCallable | None = None, lr_milestones: list[float] = []):  # noqa: B006
        super().__init__()


class OnlyTheParser(LightningCLI):
    def instantiate_classes(self):
        pass


@pytest.fixture(scope="module")
def lightning():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["plain"])
        options = {"run": False, "args": [], "parser_kwargs": {"exit_on_error": False}}
        return OnlyTheParser(Plain, trainer_defaults=TRAINER_DEFAULTS, **options).parser


def spelled(settings, files):
    """The arguments that give the first few settings in a file each, and the rest as flags."""
    for index, (key, value) in enumerate(settings):
        if index >= files:
            yield f"--{key}={value}"
            continue
        for part in reversed(key.split(".")):
            value = f"{{{part}: {value}}}"
        Path(f"{index}.yaml").write_text(value)
        yield f"--config={index}.yaml"


def agree(lightning, arguments):
    """Whether both accept the arguments. If so, they must read them alike."""
    Path("base.yaml").write_text(BASE)
    try:
        theirs = lightning.parse_args(arguments)
        ours = config_of(["--config=base.yaml", *arguments]).settings
    except (ArgumentError, InputError):
        return False
    theirs = json.loads(lightning.dump(theirs, format="json", skip_unset=False))
    files = [file.read_text() for file in sorted(Path().glob("?.yaml"))]
    assert ours["trainer"] == theirs["trainer"], (arguments, files)
    for key, value in theirs["model"].items():
        assert not value or ours["model"][key] == value, (arguments, files)
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", FAMILIES)
def test_seeded_sequences_of_settings(lightning, family):
    draw, compared = random.Random(family), 0
    for _ in range(8):
        settings = draw.choices(FAMILIES[family], k=draw.randint(2, 3))
        compared += agree(lightning, list(spelled(settings, draw.randint(0, 3))))
    assert compared >= 2


@pytest.mark.parametrize("files", [0, 1, 2])
def test_callbacks_plus_appends_in_files_and_flags_alike(lightning, files):
    settings = ("trainer.callbacks", f"[{STOPPING}]"), ("trainer.callbacks+", "[ModelSummary]")
    assert agree(lightning, list(spelled(settings, files)))


@pytest.mark.parametrize(
    "settings",
    [
        FAMILIES["callbacks"][:2],
        FAMILIES["mappings"][1:3],
        FAMILIES["mappings"][3:5],
        [("trainer.max_time.hours", "1"), ("trainer.max_time.minutes", "5")],
    ],
)
def test_a_later_list_or_mapping_keeps_what_it_would_in_lightning(lightning, settings):
    assert agree(lightning, list(spelled(settings, files=1)))


@pytest.mark.parametrize("name", ["AdamW", "RMSprop", "Adadelta"])
def test_an_optimizer_has_its_own_defaults(lightning, name):
    assert agree(lightning, [f"--model.optimizer={name}"])
