"""What a run keeps of its data, so that its network can be used when the data is gone."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import torch

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.rules import CURRENT_RULE
from lit_alt.data.splits import Split


@dataclass(frozen=True)
class Description:
    """The network's inputs and outputs.

    `image_shape` is the height, width and channels of the stored images, before any `resize`.
    `white_level` is the level of white, if any of the user's files had 16 bits. `split_rule` is the
    run's, by which further files are decoded; a run stores it beside its description.
    """

    class_names: list[str]
    image_shape: list[int]
    mean: list[float]
    std: list[float]
    resize: int | None = None
    white_level: int | None = None
    split_rule: int = field(default=CURRENT_RULE, compare=False)

    @classmethod
    def of(cls, data: ImageDataModule) -> Self:
        """Describe a DataModule. Its `class_names` and `image_shape` are optional."""
        names = getattr(data, "class_names", None) or range(data.num_classes)
        shape = getattr(data, "image_shape", None) or _image_shape(data.splits.train)
        own = data.applied_preprocessing
        mean, std = list(map(float, own.mean)), list(map(float, own.std))
        names, shape = list(map(str, names)), list(map(int, shape))
        white_level = getattr(data, "white_level", None)
        return cls(names, shape, mean, std, own.resize, white_level, data.split_rule)

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def in_channels(self) -> int:
        return self.image_shape[-1]

    def as_dict(self) -> dict[str, Any]:
        stated = {name: value for name, value in asdict(self).items() if value is not None}
        del stated["split_rule"]
        return {"num_classes": self.num_classes, **stated}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], split_rule: int = CURRENT_RULE) -> Self:
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        return cls(**known, split_rule=split_rule)

    def preprocessing(self, stated: Any = None) -> Preprocessing:
        """Rebuild the run's normalisation. `stated` may be a subclass that does it its own way."""
        base = stated if isinstance(stated, Preprocessing) else Preprocessing((), (), 0, flip=False)
        return replace(base, mean=tuple(self.mean), std=tuple(self.std), resize=self.resize)


def _image_shape(split: Split) -> torch.Size:
    images, _ = split.batch(torch.arange(1))
    return images.permute(0, 2, 3, 1).shape[1:]


class EvaluationImages(ImageDataModule):
    """A test set for a trained run, which stands in for the run's own DataModule."""

    name = "evaluation"
    _has_fixed_splits = True

    def __init__(
        self,
        images: Split,
        trained: Description,
        test_size: int | None = None,
        split_seed: int = 0,
        files: list[str] | None = None,
    ) -> None:
        super().__init__(test_size=test_size, split_seed=split_seed)
        self.images, self._files = images, files
        self.num_classes = trained.num_classes
        self.preprocessing = trained.preprocessing()

    def file_names(self, split: str) -> list[str] | None:
        if self._files is None:
            return None
        return [self._files[place] for place in getattr(self.splits, split).ids.tolist()]

    def _check_images(self, whole: tuple[Split, Split]) -> None:
        """Check nothing: the images were read for the run's own description."""

    def read(self) -> tuple[Split, Split]:
        # The base class requires a training set. Nothing trains on this one.
        return self.images.select(torch.arange(1)), self.images
