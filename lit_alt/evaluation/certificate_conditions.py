"""Finds out from a run's record what shaped its network, and refuses what would void a bound."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from lit_alt.data import ImageDataModule, Split
from lit_alt.data.description import Description
from lit_alt.data.splits import is_unbalanced
from lit_alt.errors import InputError
from lit_alt.evaluation.trained import Trained, open_trained
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import flatten
from lit_alt.runs.validity import heldout_uses
from lit_alt.training.build import prepared
from lit_alt.utils.files import expand_home


@dataclass
class History:
    """All that is known to have shaped a network.

    Attributes:
        seen: The images on which it, or a run that it derives from, was trained or selected.
        runs: The folders of those runs.
        unknown: A name for each source of weights whose own history cannot be read.
        starts: What the runs recorded of those of their `init_from` that are such sources.
    """

    seen: list[Split] = field(default_factory=list)
    runs: set[Path] = field(default_factory=set)
    unknown: list[str] = field(default_factory=list)
    starts: list[dict[str, Any]] = field(default_factory=list)

    def add(self, trained: Trained, data: ImageDataModule) -> "History":
        """Add a run, and each run that its settings name, as `init_from` or as a teacher."""
        path, result = trained.folder.path, trained.folder.read_result()
        self.runs.add(path.resolve())
        self.seen += filter(None, data.splits.seen)
        if heldout_uses(result):
            self.seen.append(data.splits.heldout)
        settings = dict(flatten({"model": result["config"]["model"]}))
        for key, value in settings.items():
            is_followed = isinstance(value, str) and self._follow(value, data)
            if value and not is_followed and _may_bring_weights(key, str(value)):
                self.unknown.append(f"What {path.resolve().name} took from {key} ({value})")
                if key == "model.init_from":
                    self.starts.append(result.get("init_from", {}))
        return self

    def _follow(self, setting: str, child: ImageDataModule) -> bool:
        """Add the run to which a setting leads. Returns whether its images could be compared."""
        place = expand_home(setting)
        folder = place.parent.parent if place.parent.name == "checkpoints" else place
        if not os.path.isfile(RunFolder(folder).checkpoint):  # noqa: PTH113 (any text may come)
            return False
        if folder.resolve() in self.runs:
            return True
        try:
            parent = open_trained(folder)
            data = prepared(parent.whole_data())
            parent.check_images(data, "train")
            self.add(parent, data)
        except InputError:  # Its data, or one of its classes, is gone.
            self.runs.add(folder.resolve())
            return False
        return are_comparable(data, child)


def are_comparable(first: ImageDataModule, second: ImageDataModule) -> bool:
    """Whether an image that both hold is sure to have the same pixels in both."""
    if Description.of(first).image_shape != Description.of(second).image_shape:
        return False
    if all(_example(data).dtype == torch.uint8 for data in (first, second)):
        return True
    is_random = any(getattr(data.preprocessing, "is_random", False) for data in (first, second))
    return not is_random and first.splits.source == second.splits.source


def check_labels(data: ImageDataModule) -> None:
    """Require training images on which an error rate is that of the population."""
    if data.label_noise:
        raise refusal(
            f"data.label_noise is {data.label_noise}, so the surrogate's error would be counted "
            "against noisy labels. Certify a run without it."
        )
    if getattr(data.preprocessing, "is_random", False):
        raise refusal(
            "the training images pass through random transforms, so they are not of the same "
            "population as the unlabelled ones. Read them with lit_alt.data.Custom."
        )


def check_population(data: ImageDataModule, *keys: str) -> None:
    """Refuse the class-balanced subsets that `keys` ask for, if the data itself is unbalanced."""
    if not any(getattr(data, key) for key in keys):
        return
    train, test = data.read()
    counts = train.labels[train.labels >= 0].bincount(minlength=data.num_classes).tolist()
    for key in keys:
        whole = (
            len(test) if key == "test_size" else len(train) - data.val_size - data.reference_size
        )
        if (getattr(data, key) or whole) < whole and is_unbalanced(train.labels):
            raise refusal(
                f"data.{key} draws a class-balanced subset of data whose classes have from "
                f"{min(counts):,} to {max(counts):,} images, so the two terms would be about "
                f"different populations. Set data.{key} to null."
            )


def refusal(reason: str) -> InputError:
    return InputError(f"The certificate would not be valid: {reason}")


def _example(data: ImageDataModule) -> torch.Tensor:
    return data.splits.train.batch(torch.arange(1))[0]


def _may_bring_weights(key: str, value: str) -> bool:
    """Whether a setting names weights, or a class that could load some unseen."""
    if key in ("model.backbone.class_path", "model.regularizer.class_path"):
        return not value.startswith("lit_alt.")
    return key == "model.init_from"
