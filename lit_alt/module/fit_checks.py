"""Checks of a fit's parts together, for `lit_alt.fit` and for a Trainer of the user's own."""

import logging
import os

from lightning.pytorch import Trainer
from torch import nn

from lit_alt.data.datamodule import SEED_VARIABLE, ImageDataModule
from lit_alt.errors import InputError
from lit_alt.module.backbone_checks import refuse_softmax
from lit_alt.module.callback_checks import check_callbacks
from lit_alt.module.sample_images import trial_images

log = logging.getLogger(__name__)


def check_new_training(network: nn.Module, data: ImageDataModule, trainer: Trainer) -> None:
    """Refuse parts with which a stored run may go on, but no new one may start."""
    check_callbacks(trainer)
    refuse_softmax(network, trial_images(network, data))


def check_seeds(data: ImageDataModule, trainer: Trainer) -> None:
    """Require one seed on all ranks, and say so if it is not the one that was set last."""
    seed = os.environ.get(SEED_VARIABLE)
    if seed not in (None, str(data.seed)):
        log.warning(
            f"seed_everything is {seed}, but {data.name} has the seed {data.seed}. "
            "Build the DataModule after seed_everything."
        )
    strategy = trainer.strategy
    if not strategy.reduce_boolean_decision(strategy.broadcast(data.seed) == data.seed):
        raise InputError("The ranks have different seeds. Call seed_everything(N) on each.")
