"""The terms of both theories on the network as it trains."""

import logging
import math
import time
from contextlib import ExitStack, suppress
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from lit_alt.callbacks.adapters import (
    ClassifierAdapter,
    ModuleAdapter,
    UserModuleAdapter,
    early_stopping_warnings,
    network_of,
)
from lit_alt.errors import InputError, check_positive, check_range
from lit_alt.measures import wide_resnet_norms as norms
from lit_alt.measures.all_terms import Sides, measure_terms, variation_rows
from lit_alt.measures.frozen import backbone_of
from lit_alt.measures.initial_weights import InitialWeights
from lit_alt.measures.interface import Measure
from lit_alt.measures.measure_list import MeasureList, finite_values
from lit_alt.measures.passes import run_pass
from lit_alt.measures.surfaces import Grids
from lit_alt.measures.terms import Terms, TermSettings
from lit_alt.module import Classifier
from lit_alt.utils.lightning_fixes import is_last_validation_batch

log = logging.getLogger(__name__)

# Together with the default share, these come to 0.28 forward passes for each training image.
GRIDS = Grids(cutout=8, shift=5)
SAMPLE_PER_VARIATION_IMAGE = 50
SMALLEST_SAMPLE = 100


class GeneralizationBounds(Callback):
    """Logs the terms of the bounds after validation, for any Lightning image classifier.

    `terms` holds the newest values at full precision. `lit_alt.keys` says what each one means.

    Args:
        every_n_epochs: The interval in epochs. The last epoch is always included. 0 is never.
        gamma: The margin from which the ramp loss is 0.
        delta: Each certified value holds with probability at least 1 − delta.
        clip: Where cross-entropy is clipped. None is 2 ln K, twice the loss of a uniform guess.
        sample_share: The share of the training set in S before the last epoch, which uses it all.
        variation_images: The held-out images on which V[f_y] is measured. None is one for every
            50 images of S, and 0 skips it.
        cutout_size: The side of the square that V[f_y] moves. None is half of the image's.
        measures: Generalization measures to record beside the terms, as `measure/NAME`. Each is
            a built-in's name, such as path_norm, or a `lit_alt.measures.Measure`.
        train_data: For your own module, a Dataset or DataLoader of its training images without
            augmentation. None reads them from its training loader.
    """

    def __init__(
        self,
        every_n_epochs: int = 1,
        gamma: float = 1.0,
        delta: float = 0.05,
        clip: float | None = None,
        sample_share: float = 0.1,
        variation_images: int | None = None,
        cutout_size: int | None = None,
        measures: list[Measure | str] | None = None,
        *,
        train_data: Any = None,
    ) -> None:
        check_range("bounds.every_n_epochs", every_n_epochs, 0)
        check_positive("bounds.sample_share", sample_share)
        check_range("bounds.sample_share", sample_share, 0, 1)
        self.every_n_epochs, self.gamma, self.delta = every_n_epochs, gamma, delta
        self.clip, self.variation_images, self.cutout_size = clip, variation_images, cutout_size
        self.sample_share, self.train_data = sample_share, train_data
        if measures and not every_n_epochs:
            raise InputError(
                "bounds.every_n_epochs is 0, so bounds.measures would never be measured. "
                "Make it the number of epochs, to measure only the last."
            )
        self.initial = InitialWeights()
        self.measure_list = MeasureList(measures or (), self.initial)
        self.terms: Terms = {}
        _ = self.settings  # Checks their values.
        self._adapter: ModuleAdapter | None = None
        self._measuring = self._has_measured = False
        self._hooks = ExitStack()
        self._noted: set[str] = set()
        self._watched: LightningModule | None = None
        self._power_iteration = norms.PowerIteration()

    @property
    def settings(self) -> TermSettings:
        return TermSettings(
            self.gamma, self.delta, self.clip, self.cutout_size, self.variation_images
        )

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._adapter, self._leads = None, trainer.is_global_zero
        if self.every_n_epochs and stage in ("fit", "validate"):
            self._network = network_of(pl_module)
        if pl_module is not self._watched:
            # Lightning has not yet loaded any checkpoint, so these are the initial weights.
            self._watched = pl_module
            self.initial.watch_layers(pl_module)
            with suppress(InputError):  # With the terms off, a module need not have one network.
                copy = bool(self.measure_list.measures) or _starts_from_data(pl_module)
                self.initial.watch_parameters(backbone_of(network_of(pl_module)), copy)

    def state_dict(self) -> dict[str, Any]:
        # No seed rebuilds weights that came from the data or from a file, which may not last.
        was_loaded = isinstance(self._watched, Classifier) and self._watched.starting_weights
        state = self.initial.state_dict(bool(was_loaded) or _starts_from_data(self._watched))
        if self.initial.layers.tensors:
            state["power_iteration"] = self._power_iteration.vectors
        return state | {"has_measured": self._has_measured}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.initial.load_state_dict(state_dict)
        self._power_iteration.vectors = dict(state_dict.get("power_iteration", {}))
        self._has_measured = state_dict.get("has_measured", True)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.every_n_epochs and not trainer.enable_validation:
            self._note("The bound terms are skipped: they need validation batches.")
        elif self.every_n_epochs:
            for line in early_stopping_warnings(trainer):
                self._note(line)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._measuring, self._seconds = self._is_due(trainer), 0.0
        self._is_measured = False
        if self._measuring and not (self._adapter and self._adapter.is_current()):
            start = time.perf_counter()
            self._adapter = (
                ClassifierAdapter(trainer, pl_module)
                if isinstance(pl_module, Classifier)
                else UserModuleAdapter(
                    trainer, pl_module, self._network, self.train_data, self._note
                )
            )
            self._seconds += time.perf_counter() - start

    def on_validation_batch_start(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if self._measuring and self._adapter and not dataloader_idx:
            self._adapter.watch_validation(self._hooks)

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if self._measuring and self._adapter and not dataloader_idx:
            start = time.perf_counter()
            with self._hooks:
                self._adapter.add_batch(outputs, batch)
            self._seconds += time.perf_counter() - start
        # Not at the end of the epoch, when another callback may have swapped averaged weights out.
        if self._measuring and self._adapter and is_last_validation_batch(trainer):
            self._measure(trainer, self._adapter)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._measuring and self._adapter:
            if not self._is_measured:  # The loader ended before its stated length.
                self._measure(trainer, self._adapter)
            if self.terms:
                self._adapter.record(self.terms)

    def on_exception(self, *_: Any, **__: Any) -> None:
        self._hooks.close()
        self._adapter = None  # It may hold the scores of half a pass.

    def _is_due(self, trainer: Trainer) -> bool:
        if not self.every_n_epochs or trainer.sanity_checking:
            return False
        return _has_final_weights(trainer) or (trainer.current_epoch + 1) % self.every_n_epochs == 0

    def _measure(self, trainer: Trainer, adapter: ModuleAdapter) -> None:
        """Set `terms` to the bound terms and the measures of the present weights."""
        start, self._is_measured = time.perf_counter(), True
        with adapter.network.measuring():
            self.terms = self._bound_terms(trainer, adapter)
        if not self.terms:
            return
        final = _has_final_weights(trainer)
        # A faulty measure stops a run only at its first measurement, and never at its end.
        strict = trainer.state.fn != "fit" or not (final or self._has_measured)
        sides = adapter.train_images, adapter.heldout_images
        found = self.measure_list.by_measure(adapter.network, *sides, final, strict, self._note)
        self.terms |= finite_values(found, self._note)
        self._has_measured = True
        self.terms["time/bounds_s"] = self._seconds + time.perf_counter() - start
        self.terms = adapter.network.gather(self.terms)[0]

    def _bound_terms(self, trainer: Trainer, adapter: ModuleAdapter) -> Terms:
        heldout, images = adapter.heldout_scores(), adapter.train_images
        size = len(images)
        if not _has_final_weights(trainer):
            size = min(size, max(round(size * self.sample_share), SMALLEST_SAMPLE))
        if isinstance(trainer.limit_val_batches, int):
            # Someone who cuts validation short for a trial doesn't want a full pass here either.
            size = min(size, len(heldout.labels))
        train = run_pass(adapter.network, images, images.proportional_rows(size))
        if not (train.scores.are_finite and heldout.are_finite):
            self._note("The bound terms are skipped while the logits are not finite.")
            return {}

        settings, unseen = self.settings, adapter.heldout_images
        count = max(math.ceil(size / SAMPLE_PER_VARIATION_IMAGE), 2)
        rows = variation_rows(unseen, settings, count, self._note)
        start = self.initial.layers
        knows_start = start.tensors is None or bool(start.verified)
        if not knows_start:
            self._note(
                "rademacher/log10_* are skipped: the network was not built with the initial "
                "weights of the resumed run. Build it under the same seed."
            )
        spectral = (start.tensors, self._power_iteration) if knows_start else None
        sides = Sides(
            train, len(images), heldout, unseen, adapter.label_noise, adapter.heldout_logits
        )
        return measure_terms(adapter.network, sides, settings, rows, GRIDS, spectral, self._note)[0]

    def _note(self, line: str) -> None:
        if self._leads and line not in self._noted:
            log.warning(line)
        self._noted.add(line)


def _starts_from_data(module: LightningModule | None) -> bool:
    return isinstance(module, Classifier) and hasattr(module.backbone, "initialize_from")


def _has_final_weights(trainer: Trainer) -> bool:
    last_step = 0 <= trainer.max_steps <= trainer.global_step
    ends = trainer.current_epoch + 1 == trainer.max_epochs or last_step or trainer.should_stop
    return ends or trainer.state.fn != "fit"
