"""Which images a network's weights have met, by content, through every run that they come from.

A checkpoint holds this history whole, so it passes down `model.init_from` to any depth, wherever
the files move and whether or not the earlier runs and their data still exist.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor

from lit_alt.config.loading import load_config
from lit_alt.data import ImageDataModule, Split
from lit_alt.data.benchmarks import Benchmark
from lit_alt.data.copies import has_any_mark, marks_of
from lit_alt.data.foreign import ForeignData
from lit_alt.errors import InputError
from lit_alt.module import Classifier
from lit_alt.module.starting_weights import sha256_of
from lit_alt.runs.checkpoint import read_checkpoint, weights_checksum
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import flatten
from lit_alt.runs.origins import teachers_of
from lit_alt.runs.tuning import tuning_choices
from lit_alt.runs.validity import Record, own_heldout_uses
from lit_alt.training.build import make_data, prepared
from lit_alt.training.process import contained

OWN_CLASSES = ("model.backbone.class_path", "model.regularizer.class_path")


@dataclass(frozen=True)
class History:
    """All that is known to have shaped some weights.

    Attributes:
        marks: The marks, as `marks_of` gives them, of the images that trained or selected them.
        ancestors: The checksums of the weights that they come from, of runs and of plain files.
        assumed: A name for each source from outside lit_alt, which is assumed to be innocent.
        untraced: A clause for each lit_alt ancestor whose images cannot be told.
    """

    marks: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.long))
    ancestors: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    untraced: list[str] = field(default_factory=list)

    def __or__(self, other: Self) -> "History":
        return History(
            torch.cat([self.marks, other.marks]).unique(),
            _without_repeats(self.ancestors + other.ancestors),
            _without_repeats(self.assumed + other.assumed),
            _without_repeats(self.untraced + other.untraced),
        )

    def has_met(self, split: Split) -> Tensor:
        """Return a mask of the split's images that shaped the weights."""
        return has_any_mark(split, self.marks)

    def summary(self) -> dict[str, list[str]]:
        """Return all but the marks, as plain data."""
        return {"ancestors": self.ancestors, "assumed": self.assumed, "untraced": self.untraced}


class RunImages(NamedTuple):
    """One run's own images.

    Attributes:
        trained: The marks of those that training sees.
        heldout: The marks of its held-out split.
        source: The checksum of the whole data set.
        form: "pixels", or for a DataModule that transforms them first, "fixed" or "random".
        shape: The images' shape, if a class of the user's reads them and so may have scaled them.
        root: Where they were found.
    """

    trained: Tensor
    heldout: Tensor
    source: str
    form: str
    shape: list[int] | None
    root: str

    @classmethod
    def of(cls, data: ImageDataModule) -> Self:
        splits, example = data.splits, data.splits.train.batch(torch.arange(1))[0]
        if getattr(data.preprocessing, "is_random", False):
            form = "random"
        else:
            form = "pixels" if example.dtype == torch.uint8 else "fixed"
        is_users = isinstance(data, ForeignData) or not data.read.__module__.startswith("lit_alt.")
        shape = list(example.shape[1:]) if is_users else None
        trained, heldout = marks_in(splits.seen), marks_in([splits.heldout])
        return cls(trained, heldout, splits.source, form, shape, str(data.root))

    def can_be_matched_with(self, other: Self) -> bool:
        """Whether an image that both runs hold is sure to have the same marks in both."""
        forms = {self.form, other.form}
        if self.source == other.source:
            return True
        if forms == {"pixels"}:
            return self.shape is None or other.shape is None or self.shape == other.shape
        # An image in common shows that both apply the same transforms.
        own, theirs = (torch.cat([run.trained, run.heldout]) for run in (self, other))
        return forms == {"fixed"} and bool(torch.isin(own, theirs).any())


def marks_in(splits: Iterable[Split | None]) -> Tensor:
    return torch.cat([marks_of(split).flatten() for split in splits if split]).unique()


def trace_lineage(model: Classifier, data: ImageDataModule, checkpoint: Record | None) -> None:
    """Tell the data which images the starting weights have met, and put that in each checkpoint.

    `checkpoint` is that of a run that is being resumed.
    """
    record = checkpoint or {"config": model.run_config, "init_from": model.starting_weights}
    own = RunImages.of(data)
    inherited = inheritance(record, own)
    data.inherited_marks = marks = data.with_their_groups(inherited.marks)
    own = own._replace(trained=own.trained[~torch.isin(own.trained, marks)])
    model.provenance["lineage"] = inherited.summary()
    model.provenance["images_met"] = {"inherited": marks, **own._asdict()}


def inheritance(record: Record, own: RunImages, followed: tuple[Path, ...] = ()) -> History:
    """Return what had shaped a run's weights before it trained them.

    Args:
        record: Its checkpoint, or for a new run only its `config` and its `init_from`.
        own: Its own images.
        followed: The files that led here, which guard against a circle of paths.
    """
    if "images_met" in record:
        return History(record["images_met"]["inherited"], **record["lineage"])
    history = History()
    if start := record.get("init_from"):
        history |= _history_of_start(start, own, followed)
    for key, file in teachers_of(record["config"]).items():
        if _is_checkpoint_of_run(file) and file.resolve() not in followed:
            history |= _history_of_file(file, key, own, followed)
    settings = dict(flatten(record["config"]))
    own_classes = [key for key in OWN_CLASSES if not settings[key].startswith("lit_alt.")]
    return history | History(assumed=[f"{key} ({settings[key]})" for key in own_classes])


def history_of(checkpoint: Record, own: RunImages, followed: tuple[Path, ...] = ()) -> History:
    """Return all that shaped the weights in a checkpoint, whose run had these images."""
    history = inheritance(checkpoint, own, followed)
    history |= History(ancestors=[weights_checksum(checkpoint["state_dict"])])
    if checkpoint.get("trained_elsewhere") and checkpoint["init_from"].get("is_run"):
        return history  # Its start is a run of lit_alt, so nothing needs to be supposed.
    history |= History(own.trained)
    if own_heldout_uses({**checkpoint, "stopped_early": checkpoint.get("should_stop")}):
        history |= History(own.heldout)
    return history


def listed_images(checkpoint: Record) -> RunImages | None:
    """Return the images that a checkpoint lists. The inherited ones count as trained on."""
    if not (met := checkpoint.get("images_met")):
        return None
    trained = torch.cat([met["trained"], met["inherited"]])
    return RunImages(trained, *(met[name] for name in RunImages._fields[1:]))


def _is_checkpoint_of_run(file: Path) -> bool:
    """Whether a file of weights is the checkpoint of a run."""
    try:
        return {"config", "checksums"} <= read_checkpoint(file, tensors=False).keys()
    except InputError:
        return False


def _history_of_start(start: Record, own: RunImages, followed: tuple[Path, ...]) -> History:
    """Follow model.init_from, as a run has recorded it. The SHA-256 decides, and not the path."""
    file = Path(start["file"])
    if not start.get("is_run"):
        return History(ancestors=[start["sha256"][:16]], assumed=[f"model.init_from ({file})"])
    if not (file.is_file() and sha256_of(file) == start["sha256"]):
        return History(untraced=[f"the checkpoint of model.init_from is no longer at {file}"])
    return _history_of_file(file, "model.init_from", own, followed)


def _history_of_file(file: Path, key: str, heir: RunImages, followed: tuple[Path, ...]) -> History:
    checkpoint = read_checkpoint(file)
    images = listed_images(checkpoint) or _images_read_again(checkpoint, heir.root)
    if images is None:
        return History(untraced=[f"the images of the run that {key} names are gone, or changed"])
    history = history_of(checkpoint, images, (*followed, file.resolve()))
    if file.parent.name == "checkpoints" and tuning_choices(RunFolder(file.parent.parent)) > 1:
        history |= History(images.heldout)  # Its sweep's validation error may have chosen it.
    if not images.can_be_matched_with(heir):
        clause = f"scaling or transforms hide which images the run that {key} names has met"
        history |= History(untraced=[clause])
    return history


def _images_read_again(checkpoint: Record, other_root: str) -> RunImages | None:
    """Read the data of a run whose checkpoint lists no images, where it was or at `other_root`."""
    stored = {name: checkpoint["config"][name] for name in ("seed_everything", "data")}
    stored["model"] = {"backbone": "torch.nn.Identity", "regularizer": "Standard"}
    for overrides in {}, {"data.root": other_root}:
        with suppress(InputError, OSError), contained():  # Its data or its class may be gone.
            data = make_data(load_config((), overrides, base=stored), checkpoint)
            if isinstance(data, Benchmark) and not (data.root.is_file() or data.is_under_root()):
                continue  # Nobody asked for a download.
            prepared(data).check_same_images(checkpoint["checksums"])
            return RunImages.of(data)
    return None


def _without_repeats(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))
