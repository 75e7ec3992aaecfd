"""Fits a user's own ModelCheckpoint callbacks to the run's folder."""

from functools import partial
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from lit_alt.module.epoch_row import require_finite_weights
from lit_alt.runs.folder import RunFolder

KEY = "other_checkpoints"


class OtherCheckpoints(Callback):
    """Looks after each ModelCheckpoint that writes inside the run's folder.

    None may take the name of the run's own checkpoint, or save diverged weights. After a resume it
    goes on in the same subfolder, even if the run has moved or a logger has a new version. A file
    from an epoch that is being repeated is overwritten, and not kept beside a "-v1" copy.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.root = folder, folder.path.resolve()
        self._known: list[str] | None = []  # The files that there were at the run's checkpoint.

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._others(trainer):
            require_finite_weights(pl_module, trainer.global_step)
        folders = {other.state_key: str(path) for other, path in self._others(trainer).items()}
        checkpoint[KEY] = {"folders": folders, "files": self._files(trainer)}

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        stored = checkpoint.get(KEY, {"folders": {}, "files": None})
        self._known = stored["files"]
        for other in self._others(trainer):
            if folder := stored["folders"].get(other.state_key):
                other.dirpath = str(self.root / folder)
                _move(checkpoint["callbacks"][other.state_key], other.dirpath)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        others, found = self._others(trainer), set[Path]()
        if self._known is not None and self.folder.metrics.exists():  # The run has begun before.
            found = {self.root / name for name in {*self._files(trainer)} - {*self._known}}
        leftovers = trainer.strategy.broadcast(found) if others else found
        for other in others:
            self._keep_off_the_runs_checkpoint(other)
            other.file_exists = partial(_is_taken, other.file_exists, leftovers)  # type: ignore[method-assign]

    def _keep_off_the_runs_checkpoint(self, other: ModelCheckpoint) -> None:
        """Rename its file if that is the run's, which it might write in mid-epoch."""
        ours = self.folder.checkpoint
        if Path(other.dirpath or "").resolve() == ours.parent.resolve():
            if ours.stem == other.CHECKPOINT_NAME_LAST:
                other.CHECKPOINT_NAME_LAST = f"{ours.stem}-v1"
            if ours.stem == other.filename:
                other.filename = f"{ours.stem}-v1"

    def _others(self, trainer: Trainer) -> dict[ModelCheckpoint, Path]:
        """Each ModelCheckpoint inside the run's folder, with its own folder relative to that."""
        return {
            other: path.relative_to(self.root)
            for other in trainer.checkpoint_callbacks
            if isinstance(other, ModelCheckpoint)
            if (path := Path(other.dirpath or "").resolve()).is_relative_to(self.root)
        }

    def _files(self, trainer: Trainer) -> list[str]:
        folders = (self.root / path for path in self._others(trainer).values())
        return [str(f.relative_to(self.root)) for path in folders for f in path.rglob("*.ckpt")]


def _is_taken(exists: Any, leftovers: set[Path], name: str, trainer: Trainer) -> bool:
    path = Path(name).resolve()
    taken = exists(name, trainer) and path not in leftovers
    leftovers.discard(path)
    return taken


def _move(state: dict[str, Any], folder: str) -> None:
    """Change the folder in each path of a ModelCheckpoint's state."""
    old = state["dirpath"]
    for key in "dirpath", "best_model_path", "kth_best_model_path", "last_model_path":
        state[key] = state[key].replace(old, folder, 1)
    best = state["best_k_models"]
    state["best_k_models"] = {path.replace(old, folder, 1): best[path] for path in best}
