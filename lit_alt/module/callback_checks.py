"""Refuses Lightning's callbacks that would train a `Classifier` otherwise than they promise."""

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import BackboneFinetuning

from lit_alt.errors import InputError
from lit_alt.utils.lightning_fixes import callbacks_of


def check_callbacks(trainer: Trainer) -> None:
    """Refuse `BackboneFinetuning`, unless a subclass chooses for itself what to freeze."""
    for callback in callbacks_of(trainer):
        freeze = getattr(type(callback), "freeze_before_training", None)
        if freeze is BackboneFinetuning.freeze_before_training:
            raise InputError(
                "BackboneFinetuning freezes all of model.backbone, which includes the head. "
                "To train only the head, leave it out and set model.param_groups:\n"
                '  {head: {params: head}, rest: {params: "backbone.*", lr: 0}}\n'
                "Then go on from that run with model.init_from."
            )
