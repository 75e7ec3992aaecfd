"""Readable names for data sets, methods and settings."""

import json
import re
from collections.abc import Sequence
from typing import Any

from lit_alt.runs.identity import METHOD, Settings, digest, experiment_settings, flatten

DATA_SETS = {
    "lit_alt.data.CIFAR10": "CIFAR-10",
    "lit_alt.data.CIFAR100": "CIFAR-100",
    "lit_alt.data.SVHN": "SVHN",
    "lit_alt.data.Digits": "Digits",
}
# In the order of a table's rows.
METHODS = {
    "lit_alt.regularizers.Standard": "Standard",
    "lit_alt.regularizers.SingleCutout": "Single-cutout",
    "lit_alt.regularizers.DualCutout": "Dual-cutout",
    "lit_alt.regularizers.PiModel": "Π-model",
    "lit_alt.regularizers.VAT": "VAT",
    "lit_alt.regularizers.MeanTeacher": "Mean Teacher",
    "lit_alt.regularizers.FixMatch": "FixMatch",
}
OWN_PACKAGES = r"^(torch\.optim|lit_alt(\.\w+)*)\."
DUAL_VERSIONS = {"logit_mse, per_batch": "code", "softmax_l2, per_image": "text"}
# Without dots, which W&B's queries read as nesting.
WANDB_GROUPS = ("group_data", "group_method", "group_settings")


def data_name(settings: Settings) -> str:
    path = settings["data.class_path"]
    return DATA_SETS.get(path) or path.removeprefix("lit_alt.data.")


def method_name(settings: Settings) -> str:
    path = settings[f"{METHOD}.class_path"]
    name = METHODS.get(path) or path.removeprefix("lit_alt.regularizers.")
    if name != "Dual-cutout":
        return name
    version = ", ".join(str(settings.get(f"{METHOD}.{key}")) for key in ("distance", "masks"))
    return f"{name} ({DUAL_VERSIONS.get(version, version)})"


def spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def label(name: str, settings: Settings) -> str:
    """Follow a name with the settings that tell it from its namesakes."""
    parts = [name]
    for key, value in settings.items():
        text = re.sub(OWN_PACKAGES, "", value) if key.endswith(".class_path") else spelled(value)
        parts.append(f"{key.removesuffix('.class_path').removeprefix(f'{METHOD}.')}={text}")
    return ", ".join(parts)


def wandb_groups(config: dict[str, Any], distinctions: Sequence[str] = ()) -> dict[str, str]:
    """Config keys for the dashboard to group by. Only seeds of one experiment share the last.

    `distinctions` are what sets the run apart beside its settings: its corrections and origins.
    """
    settings = experiment_settings(config)
    data, method = data_name(settings), method_name(settings)
    if settings["data.class_path"] not in DATA_SETS:
        settings["data.root"] = dict(flatten(config)).get("data.root")
    if distinctions:
        settings["distinctions"] = list(distinctions)
    values = data, method, f"{data} · {method} · {digest(settings)}"
    return dict(zip(WANDB_GROUPS, values, strict=True))
