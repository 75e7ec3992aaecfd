"""The one parser, which checks merged settings against the signatures of the classes."""

import json
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, Namespace
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.config import data_section, optimizer_section
from lit_alt.config.backbone import Backbone, show_backbone_help
from lit_alt.config.class_paths import check_imports
from lit_alt.config.merging import Section
from lit_alt.config.messages import shorten
from lit_alt.errors import InputError, check_range
from lit_alt.module import Classifier
from lit_alt.runs.escaping import escaped

LARGEST_SEED = 2**32 - 1
TRAINER_DEFAULTS = {
    "devices": 1,
    "sync_batchnorm": True,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
    "use_distributed_sampler": False,
}
UNWRITABLE = "Unable to serialize instance"


def parse(settings: Section) -> tuple[Namespace, Backbone]:
    """Check the settings, and fill in their defaults. The backbone has a parser of its own."""
    if "experiments" in settings:
        raise InputError("This config is a sweep file. Run it with sweep --config FILE.")
    if "class_path" not in settings.get("data", {}):
        raise InputError(
            "No data set is chosen. Start from an experiment, such as "
            "--config experiments/quickstart.yaml."
        )
    settings = _without_unwritable(settings)
    check_imports(settings)
    data_section.set_aside_adapter_keys(settings["data"])
    backbone = Backbone(settings.get("model", {}).get("backbone", {}))
    model = settings["model"]
    model["backbone"] = backbone.settings()
    model["optimizer"] = optimizer_section.prepare_optimizer(model.get("optimizer", {}))
    if "param_groups" in model:
        model["param_groups"] = optimizer_section.read_param_groups(model["param_groups"])
    measures = settings.get("bounds", {}).get("measures")
    if isinstance(measures, str) and measures != "null" and not measures.lstrip().startswith("["):
        settings["bounds"]["measures"] = [name.strip() for name in measures.split(",")]
    parser = _run_parser(_has_optimizer_function(settings))
    try:
        parsed = parser.parse_object(settings)
    except ArgumentError as error:
        raise InputError(shorten(str(error), parser)) from error
    check_range("seed_everything", parsed.seed_everything, 0, LARGEST_SEED)
    check_range("checkpoint_minutes", parsed.checkpoint_minutes, 0)
    return parsed, backbone


def dump(parsed: Namespace) -> Section:
    """Return every setting as plain data, except `run_dir`."""
    parser = _run_parser(_has_optimizer_function(parsed))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=rf"\s*{UNWRITABLE}")
        dumped = parser.dump(parsed, format="json", skip_unset=False, skip_validation=True)
    settings = _without_unwritable(json.loads(dumped))
    del settings["run_dir"]
    if groups := settings["model"].get("param_groups"):
        optimizer_section.match_number_types(groups, settings["model"]["optimizer"])
    if data_section.is_foreign(settings["data"]):
        data_section.restore_adapter_keys(settings["data"])
        return settings
    if root := parsed.get("data.init_args.root"):
        settings["data"]["init_args"]["root"] = str(Path(root).expanduser().absolute())
    if parsed.get("data.init_args.policy") == "none":  # The same experiment as null.
        settings["data"]["init_args"]["policy"] = None
    return settings


def instantiate_parts(parsed: Namespace) -> Namespace:
    """Build the bounds, and the arguments of the Trainer and of `Classifier`.

    The data and the backbone are left out, since they are built first.
    """
    parsed = parsed.clone()
    parsed.pop("data")
    parsed.pop("model.backbone")
    has_function = _has_optimizer_function(parsed)
    section = parsed.pop("model.optimizer") if has_function else None
    parts = _run_parser(has_function).instantiate(parsed)
    if section:
        parts.model.optimizer = optimizer_section.OptimizerFunction(section).as_callable()
    return parts


def show_and_exit(arguments: Sequence[str], settings: Section | None = None) -> None:
    """Let the parser answer `--print_config` for the settings, or a flag such as `--data.help`."""
    flag, _, path = arguments[0].partition("=")
    path = path or "".join(arguments[1:2])
    if flag.startswith("--model.backbone."):
        show_backbone_help(path)
    if flag == "--model.optimizer.help" and optimizer_section.is_function(path):
        optimizer_section.show_function_help(path)
    parsed = parse(escaped(settings))[0] if settings else None
    has_function = parsed is not None and _has_optimizer_function(parsed)
    try:
        # A parser of its own, because it remembers that it was asked to print.
        _run_parser.__wrapped__(has_function).parse_args(arguments, parsed)
    except ArgumentError as error:
        raise InputError(str(error)) from error


def _has_optimizer_function(settings: Section | Namespace) -> bool:
    return optimizer_section.is_function(settings["model"]["optimizer"]["class_path"])


@cache
def _run_parser(has_optimizer_function: bool) -> LightningArgumentParser:
    # The order of the sections is that of config.yaml, on which default folder names depend.
    parser = LightningArgumentParser(exit_on_error=False, allow_abbrev=False, dump_header=None)
    parser.add_argument("--config", action="config")  # It brings --print_config with it.
    # Unlike Lightning's seed, this is never random: the same command must mean the same run.
    parser.add_argument("--seed_everything", type=int, default=0)
    parser.add_argument("--run_dir", type=str)
    parser.add_lightning_class_args(_trainer_with_exact_limits, "trainer")
    parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
    bound = ["backbone", "optimizer"] if has_optimizer_function else ["backbone"]
    for name in bound:
        parser.add_argument(f"--model.{name}", type=dict)  # A `Binding` checks and builds it.
    parser.add_class_arguments(
        Classifier, "model", skip=set(bound), fail_untyped=False, instantiate=False
    )
    parser.add_lightning_class_args(LightningDataModule, "data", subclass_mode=True)
    parser.add_class_arguments(GeneralizationBounds, "bounds", skip={"train_data"})
    parser.add_argument("--checkpoint_minutes", type=float, default=0.0)
    parser.add_argument("--harmless_edits", type=str)
    return parser


def _trainer_with_exact_limits(
    limit_train_batches: Any = None,
    limit_val_batches: Any = None,
    limit_test_batches: Any = None,
    limit_predict_batches: Any = None,
    **others: Any,
) -> Trainer:
    """Build the Trainer. Under this signature the parser reads the limits as they are written.

    A limit of 1 is one batch, and 1.0 is all. Given `int | float`, the parser may try `float`
    first: the order comes from typing's cache, and so from which packages happen to be installed.
    """
    return Trainer(
        limit_train_batches=limit_train_batches,
        limit_val_batches=limit_val_batches,
        limit_test_batches=limit_test_batches,
        limit_predict_batches=limit_predict_batches,
        **others,
    )


def _without_unwritable(node: Any) -> Any:
    """Drop the note that the parser writes in place of a default such as `transform=ToTensor()`.

    Read back from a config, the note itself would become the argument.
    """
    if isinstance(node, list):
        return [_without_unwritable(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        name: _without_unwritable(value)
        for name, value in node.items()
        if not (isinstance(value, str) and value.startswith(UNWRITABLE))
    }
