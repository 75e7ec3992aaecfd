"""What `fit`, `validate`, `test` and `predict` share: from arguments to instantiated objects."""

import json
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, Namespace
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, LightningDataModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import Logger

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.cli import data_section
from lit_alt.cli.backbone import Backbone, show_backbone_help
from lit_alt.cli.backbone_trial import try_backbone
from lit_alt.cli.class_paths import check_imports, import_from_working_folder
from lit_alt.cli.compose import Section, compose
from lit_alt.cli.config_files import read_layers
from lit_alt.cli.console import set_up_console
from lit_alt.cli.flags import parse_flags
from lit_alt.cli.hardware import configure_process
from lit_alt.cli.help_text import command_help
from lit_alt.cli.lost_settings import warn_of_lost_flags, warn_of_overridden_files
from lit_alt.cli.parse_errors import shorten
from lit_alt.cli.trainer import TRAINER_DEFAULTS, build_trainer, trainer_with_exact_limits
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.errors import InputError, check_range
from lit_alt.module import Classifier

BACKBONE_FLAG = "--model.backbone."
UNKNOWN_MONITOR = re.compile("Early stopping conditioned on metric `(.*?)`")
UNWRITABLE = "Unable to serialize instance"


class Command(LightningCLI, ABC):
    """Building one parses its arguments and instantiates everything; `run` then does the work."""

    name: str
    model: Classifier
    datamodule: ImageDataModule

    def __init__(self, arguments: Sequence[str]) -> None:
        set_up_console()
        import_from_working_folder()
        self.arguments = list(arguments)
        super().__init__(
            Classifier,
            trainer_class=trainer_with_exact_limits,
            trainer_defaults=TRAINER_DEFAULTS,
            parser_kwargs={"exit_on_error": False, "allow_abbrev": False, "dump_header": None},
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            run=False,
        )

    def run(self) -> None:
        configure_process(self.trainer)
        # Before Lightning starts any other rank, so that a fault is reported once, and early.
        self.datamodule.prepare_data()
        trains = self.name == "fit"
        try_backbone(self.model.backbone, self.datamodule, self.trainer if trains else None)
        try:
            self.work()
        except MisconfigurationException as error:
            raise InputError(str(error)) from error
        except RuntimeError as error:
            if unknown := UNKNOWN_MONITOR.match(str(error)):
                raise InputError(
                    f"EarlyStopping monitors {unknown[1]}, which nothing logs. "
                    "Use a recorded key, such as heldout/loss."
                ) from error
            raise

    @abstractmethod
    def work(self) -> None:
        """The command itself, with the data loaded."""

    def base_layers(self, given: list[Section]) -> list[Section]:
        """Settings that go beneath the user's files and flags."""
        return []

    def build_data(self, data_class: type[ImageDataModule], **arguments: Any) -> ImageDataModule:
        return data_class(**arguments)

    def own_callbacks(self) -> list[Callback]:
        return []

    def own_logger(self) -> Logger | None:
        return None

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        # Unlike Lightning's, never random: the same command must mean the same run.
        parser.add_argument("--seed_everything", type=int, default=0)
        parser.add_argument("--run_dir", type=str)

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(self.trainer_class, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
        parser.add_argument("--model.backbone", type=dict)  # `Backbone` checks and builds it.
        parser.add_class_arguments(
            Classifier, "model", skip={"backbone"}, fail_untyped=False, instantiate=False
        )
        parser.add_lightning_class_args(LightningDataModule, "data", subclass_mode=True)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(GeneralizationBounds, "bounds", skip={"train_data"})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self._show_any_help()
        self.flags = parse_flags(self.arguments)
        files = [(path, read_layers(path)) for path in self.flags.files]
        given = [layer for _, layers in files for layer in layers] + self.flags.overrides
        layers = self.base_layers(given) + given
        self.composed = compose(layers)
        self.config, self.backbone = self._parse(self.composed, self.flags.for_parser)
        check_range("seed_everything", self.config.seed_everything, 0, 2**32 - 1)
        warn_of_overridden_files(files)
        warn_of_lost_flags(layers, self.flags.overrides, self.composed)

    def _parse(
        self, settings: Section, for_parser: Sequence[str] = ()
    ) -> tuple[Namespace, Backbone]:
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
        appends = [flag for flag in for_parser if flag.startswith(BACKBONE_FLAG)]
        for_parser = [flag for flag in for_parser if flag not in appends]
        backbone = Backbone(settings.get("model", {}).get("backbone", {}), appends)
        settings["model"]["backbone"] = backbone.settings()
        try:
            config = self.parser.parse_object(settings)
            if for_parser:
                config = self.parser.parse_args(for_parser, namespace=config)
        except ArgumentError as error:
            raise InputError(shorten(str(error), self.parser)) from error
        return config, backbone

    def resolved_again(self, stored: Section) -> Section:
        """A stored run's settings, with the default of any key that was added since."""
        return self.resolved(self._parse(stored)[0])

    def resolved(self, config: Namespace) -> Section:
        """Every setting as plain data, without the run's own location: its folder can move."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=rf"\s*{UNWRITABLE}")
            dumped = self.parser.dump(config, format="json", skip_unset=False)
        settings = _without_unwritable(json.loads(dumped))
        for key in "run_dir", "ckpt_path":
            settings.pop(key, None)
        if data_section.is_foreign(settings["data"]):
            data_section.restore_adapter_keys(settings["data"])
        elif root := config.get("data.init_args.root"):
            settings["data"]["init_args"]["root"] = str(Path(root).expanduser().absolute())
        return settings

    def instantiate_classes(self) -> None:
        try:
            # In this order, on which the seed's initial weights depend.
            self.datamodule = data_section.instantiate(self.config.data, self.build_data)
            backbone = self.backbone.build(self.datamodule)
            others = self.config.clone()
            del others["data"], others["model.backbone"]
            self.config_init = self.parser.instantiate(others)
            self.model = Classifier(backbone, **vars(self.config_init.model))
            self.trainer = self.instantiate_trainer()
        except (ValueError, MisconfigurationException) as error:
            raise _own_error(error) or InputError(" ".join(str(error).split())) from error

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        callbacks = [self.config_init.bounds, *self.own_callbacks()]
        return build_trainer(
            {**vars(self.config_init.trainer), **kwargs}, callbacks, self.own_logger()
        )

    def _show_any_help(self) -> None:
        for index, argument in enumerate(self.arguments):
            if argument in ("-h", "--help"):
                print(command_help(self.name))
                raise SystemExit(0)
            if argument.startswith("--") and argument.partition("=")[0].endswith(".help"):
                try:
                    if argument.startswith(BACKBONE_FLAG):
                        show_backbone_help(self.arguments[index:])
                    self.parser.parse_args(self.arguments[index:])
                except ArgumentError as error:
                    raise InputError(str(error)) from error


def _without_unwritable(node: Any) -> Any:
    """A copy without the parser's note for a default such as `transform=ToTensor()`.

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


def _own_error(error: BaseException | None) -> InputError | None:
    """The InputError that a class raised, with its line breaks, if the parser has wrapped it."""
    while error and not isinstance(error, InputError):
        error = error.__cause__
    return InputError(str(error)) if error else None
