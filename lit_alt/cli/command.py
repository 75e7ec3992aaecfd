"""What `fit`, `validate`, `test` and `predict` share: from arguments to instantiated objects."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, Namespace
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import Logger

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.cli.changes import flatten
from lit_alt.cli.compose import Section, compose
from lit_alt.cli.config_files import read_layers
from lit_alt.cli.console import set_up_console
from lit_alt.cli.flags import parse_flags
from lit_alt.cli.help_text import command_help
from lit_alt.cli.lost_settings import warn_of_lost_flags, warn_of_overridden_files
from lit_alt.cli.parse_errors import shorten
from lit_alt.cli.trainer import TRAINER_DEFAULTS, build_trainer, trainer_with_exact_limits
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.errors import InputError, check_range
from lit_alt.module import Classifier

SIZES_FROM_DATA = ("num_classes", "in_channels")


class Command(LightningCLI, ABC):
    """Building one parses its arguments and instantiates everything; `run` then does the work."""

    name: str
    model: Classifier
    datamodule: ImageDataModule

    def __init__(self, arguments: Sequence[str]) -> None:
        set_up_console()
        self.arguments = list(arguments)
        super().__init__(
            Classifier,
            ImageDataModule,
            subclass_mode_data=True,
            trainer_class=trainer_with_exact_limits,
            trainer_defaults=TRAINER_DEFAULTS,
            parser_kwargs={"exit_on_error": False, "allow_abbrev": False, "dump_header": None},
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            run=False,
        )

    def run(self) -> None:
        # Before Lightning starts any other rank, so that a fault is reported once, and early.
        self.datamodule.prepare_data()
        _ = self.datamodule.splits
        try:
            self.work()
        except MisconfigurationException as error:
            raise InputError(str(error)) from error

    @abstractmethod
    def work(self) -> None:
        """The command itself, with the data loaded."""

    def base_layers(self, given: list[Section]) -> list[Section]:
        """Settings that go beneath the user's files and flags."""
        return []

    def own_callbacks(self) -> list[Callback]:
        return []

    def own_logger(self) -> Logger | None:
        return None

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        # Unlike Lightning's, never random: the same command must mean the same run.
        parser.add_argument("--seed_everything", type=int, default=0)
        parser.add_argument("--run_dir", type=str)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(GeneralizationBounds, "bounds")
        for size in SIZES_FROM_DATA:
            parser.link_arguments(
                f"data.{size}", f"model.backbone.init_args.{size}", apply_on="instantiate"
            )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self._show_any_help()
        self.flags = parse_flags(self.arguments)
        files = [(path, read_layers(path)) for path in self.flags.files]
        given = [layer for _, layers in files for layer in layers] + self.flags.overrides
        layers = self.base_layers(given) + given
        self.composed = compose(layers)
        self.config = self.parse(self.composed, self.flags.for_parser)
        check_range("seed_everything", self.config.seed_everything, 0, 2**32 - 1)
        warn_of_overridden_files(files)
        warn_of_lost_flags(layers, self.flags.overrides, self.composed)

    def parse(self, settings: Section, for_parser: Sequence[str] = ()) -> Namespace:
        if "class_path" not in settings.get("data", {}):
            raise InputError(
                "No data set is chosen. Start from an experiment, such as "
                "--config experiments/quickstart.yaml."
            )
        try:
            config = self.parser.parse_object(copy.deepcopy(settings))
            return self.parser.parse_args(for_parser, namespace=config) if for_parser else config
        except ArgumentError as error:
            raise InputError(shorten(str(error), self.parser)) from error

    def resolved_again(self, stored: Section) -> Section:
        """A stored run's settings, with the default of any key that was added since."""
        return self.resolved(self.parse(stored))

    def resolved(self, config: Namespace) -> Section:
        """Every setting as plain data, without the run's own location: its folder can move."""
        settings = json.loads(self.parser.dump(config, format="json", skip_unset=False))
        for key in "run_dir", "ckpt_path":
            settings.pop(key, None)
        if root := config.get("data.init_args.root"):
            settings["data"]["init_args"]["root"] = str(Path(root).expanduser().absolute())
        return settings

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, MisconfigurationException) as error:
            raise InputError(" ".join(str(error).split())) from error

    def after_instantiate_classes(self) -> None:
        # The parser would replace these without a word.
        given = dict(flatten(self.composed))
        for size in SIZES_FROM_DATA:
            actual = getattr(self.datamodule, size)
            if str(given.get(f"model.backbone.{size}", actual)) != str(actual):
                raise InputError(f"model.backbone.{size} is {actual} for this data. Leave it out.")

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
                    self.parser.parse_args(self.arguments[index:])
                except ArgumentError as error:
                    raise InputError(str(error)) from error
