"""The `model.backbone` section: any class or function that gives a network."""

import copy
import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from torch import nn

from lit_alt import models
from lit_alt.config.binding import Binding, is_in_standard_library, parser_of
from lit_alt.config.builders import call_builder, takes_any_keyword
from lit_alt.config.class_paths import full_path, locate, shortest_path
from lit_alt.config.merging import Section
from lit_alt.config.network_size import build_within_limits
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.errors import InputError, did_you_mean

KEY = "model.backbone"
# A builder's argument, and the DataModule's attribute that fills it.
SIZES_FROM_DATA = {
    "num_classes": "num_classes",
    "in_channels": "in_channels",
    "in_chans": "in_channels",
}


class Backbone(Binding):
    """The checked `model.backbone` section, from which a network can be built."""

    def __init__(self, section: Section) -> None:
        path, builder = _find_builder(section)
        given = section.get("init_args", {}) | section.get("dict_kwargs", {})
        self.given_sizes = {size: given.pop(size) for size in SIZES_FROM_DATA if size in given}
        super().__init__(KEY, path, builder, given, filled_in=SIZES_FROM_DATA)

    def build(
        self, data: ImageDataModule | Description, stated: Sequence[tuple[str, str]] = ()
    ) -> nn.Module:
        """Build the network, with the data's numbers of classes and channels."""
        sizes = {name: getattr(data, source) for name, source in SIZES_FROM_DATA.items()}
        for name, given in stated:
            if given != str(sizes[name]):
                raise InputError(f"{KEY}.{name} is {sizes[name]} for this data. Leave it out.")
        if isinstance(self.builder, nn.Module):
            return copy.deepcopy(self.builder)  # Or a second fit would train it further.
        settings = self.arguments()
        arguments = settings | {name: size for name, size in sizes.items() if name in self.known}
        declared = {SIZES_FROM_DATA[name] for name in sizes if name in self.known}
        offers = {
            name: size
            for name, size in sizes.items()
            if SIZES_FROM_DATA[name] not in declared and takes_any_keyword(self.builder)
        }
        with self.reporting_faults():
            network, arguments = build_within_limits(
                partial(call_builder, self.builder, arguments, offers),
                {f"{KEY}.{name}": value for name, value in settings.items()},
            )
        self.check_result(network, nn.Module, "torch.nn.Module")
        self.refuse_ignored(self.builder, arguments)
        if self.path.startswith("torchvision.") and data.in_channels == 1:
            _take_grey_images(network)  # Its networks have no argument for their channels.
        return network


def show_backbone_help(path: str) -> NoReturn:
    """Print a backbone's arguments, and exit."""
    path, builder = _find_builder({"class_path": path or "WideResNet"})
    print(f"{shortest_path(path, builder)}\n")
    parser_of(builder, KEY, skip=set(SIZES_FROM_DATA)).print_help()
    raise SystemExit(0)


def _take_grey_images(network: nn.Module) -> None:
    """Have the first convolution treat one channel as it would treat three copies of it."""
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    if first and first.in_channels == 3:
        first.in_channels = 1
        first.weight = nn.Parameter(first.weight.detach().sum(dim=1, keepdim=True))


def _find_builder(section: Section) -> tuple[str, Any]:
    if "class_path" not in section:
        raise InputError(
            f"The configuration lacks {KEY}. "
            "Start from an experiment, such as --config experiments/quickstart.yaml."
        )
    path = full_path(str(section["class_path"]), KEY)
    if path.isidentifier():
        hint = did_you_mean(path, models.__all__)
        raise InputError(
            f"{KEY}: no class is called {path}. {hint} Your own needs its import path."
        )
    builder = locate(path, KEY)
    is_other_class = inspect.isclass(builder) and not issubclass(builder, nn.Module)
    if is_other_class or is_in_standard_library(builder):
        raise InputError(
            f"{KEY}: {path} is no network. Name a torch.nn.Module, or a function that returns one."
        )
    return path, builder
