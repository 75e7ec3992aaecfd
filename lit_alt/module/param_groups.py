"""Splits a model's parameters into the optimizer's groups, as `model.param_groups` asks."""

import inspect
import math
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn
from torch.optim import Optimizer

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.errors import InputError, did_you_mean
from lit_alt.module.sample_images import trial_images
from lit_alt.utils.layers import head_of

# By the class's name, since timm's and transformers' norms have no base in common with PyTorch's.
NORM_CLASS = re.compile(r"Norm(Act)?(\dd)?$")
KINDS = "norms", "biases", "head"
SELECTORS = "norms, biases, head, or a glob on the names of backbone.* and regularizer.*"


class ParamGroups:
    """The entries of `model.param_groups`. The first entry that matches a parameter gets it.

    An entry has `params`, which selects them, and any arguments of the optimizer. Its `until` ends
    its schedule at that fraction of the run. An entry labelled as one of `KINDS` needs no `params`.
    """

    def __init__(self, entries: Mapping[str, Mapping[str, Any]] | None, trial: Optimizer) -> None:
        """Check the entries' arguments against `trial`, an optimizer of the run's kind."""
        self.entries = {
            label: {"params": label, **entry} if label in KINDS else entry
            for label, entry in (entries or {}).items()
        }
        self._names: dict[str, list[str]] = {}
        for label, entry in self.entries.items():
            _check_entry(f"model.param_groups.{label}", entry, trial)

    def __bool__(self) -> bool:
        return bool(self.entries)

    def match(self, model: nn.Module, data: ImageDataModule) -> None:
        """Find each entry's parameters. Those with `lr: 0` get no gradient, which saves time."""
        free = dict(model.named_parameters())
        held: list[Tensor] = []
        for label, entry in self.entries.items():
            selected = _select(entry["params"], model, data)
            self._names[label] = [name for name, param in free.items() if param in selected]
            if not self._names[label]:
                raise InputError(_why_empty(label, entry["params"], model, bool(selected)))
            params = [free.pop(name) for name in self._names[label]]
            if entry.get("lr") == 0:
                held += params
        # With no gradient at all, there could be no backward pass.
        if {param for param in model.parameters() if param.requires_grad} - set(held):
            for param in held:
                param.requires_grad_(False)

    def for_optimizer(self, model: nn.Module) -> Any:
        """What to build the optimizer from: the rest first, then a group for each entry."""
        if not self:
            return model.parameters()
        free = dict(model.named_parameters())
        groups = [
            {**entry, "params": [free.pop(name) for name in self._names[label]]}
            for label, entry in self.entries.items()
        ]
        return [{"params": list(free.values())}, *groups]


def _select(selector: str, model: nn.Module, data: ImageDataModule) -> set[Tensor]:
    if selector == "head":
        backbone = model.get_submodule("backbone")
        with isolate_rng(include_cuda=False):
            head = head_of(backbone, trial_images(backbone, data))
        return set() if head is None else set(head.parameters())
    if selector == "norms":
        norms = filter(_is_norm, model.modules())
        return {param for layer in norms for param in layer.parameters(recurse=False)}
    pattern = "*bias" if selector == "biases" else selector
    named = model.named_parameters(remove_duplicate=False)
    return {param for name, param in named if fnmatchcase(name, pattern)}


def _is_norm(layer: nn.Module) -> bool:
    return any(NORM_CLASS.search(base.__name__) for base in type(layer).__mro__)


def _why_empty(label: str, selector: str, model: nn.Module, matched_any: bool) -> str:
    start = f"model.param_groups.{label}.params is {selector!r}"
    if matched_any:
        return f"{start}, and earlier entries take all that it matches. Put it before them."
    names = [name for name, _ in model.named_parameters()]
    return (
        f"{start}, which matches no parameter. Give {SELECTORS}. "
        f"The names run from {names[0]} to {names[-1]}."
    )


def _check_entry(key: str, entry: Any, trial: Optimizer) -> None:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("params"), str):
        raise InputError(f"{key} needs `params`: {SELECTORS}.")
    arguments = {name: value for name, value in entry.items() if name not in ("params", "until")}
    until = entry.get("until", 1)
    if not (_is_number(until) and 0 < until <= 1):
        raise InputError(f"{key}.until is a fraction of the run, above 0 and up to 1, not {until}.")
    kind = type(trial)
    for name, value in arguments.items():
        if name not in trial.defaults:
            advice = did_you_mean(name, [*trial.defaults, "until"], otherwise="")
            raise InputError(f"{key}.{name}: {kind.__name__} has no {name} for a group. {advice}")
        default = trial.defaults[name]
        if _is_number(default) and not (_is_number(value) and 0 <= value < math.inf):
            raise InputError(f"{key}.{name} must be a number of at least 0, not {value!r}.")
        if isinstance(default, bool) and not isinstance(value, bool):
            raise InputError(f"{key}.{name} must be true or false, not {value!r}.")

    # An optimizer checks the values that its constructor gets, and not those of a group.
    signature = inspect.signature(kind)
    values = {k: v for k, v in (trial.defaults | arguments).items() if k in signature.parameters}
    required = {n for n, p in signature.parameters.items() if p.default is p.empty}
    if len(required - values.keys()) == 1:  # Nothing is missing but the parameters.
        try:
            kind([param for group in trial.param_groups for param in group["params"]], **values)
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"{key}: {error}") from error


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
