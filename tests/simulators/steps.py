"""Every method, and every recipe that changes a step, as a few steps under a given Trainer."""

from functools import partial

import torch
from lightning.pytorch import Callback, Trainer

from lit_alt.models import WideResNet
from lit_alt.module import Classifier
from lit_alt.optimizers import SAM
from lit_alt.regularizers import VAT, DualCutout
from tests.regularizers.methods import METHODS, Noise

CASES = {method.__name__: {"method": method} for method in METHODS} | {
    "mixup": {"method": DualCutout, "model": {"mixup": 1.0, "label_smoothing": 0.1}},
    "cutmix": {"method": DualCutout, "model": {"cutmix": 1.0}, "data": {"policy": "trivial"}},
    "SAM": {"method": VAT, "model": {"optimizer": partial(SAM, lr=0.1)}},
}


class DuringLastStep(Callback):
    """Counts `events` from the end of one step to the end of the next, once DDP has settled."""

    def __init__(self, events):
        self.events = events

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == trainer.max_steps:
            self.counted = dict(self.events)
        self.events.clear()


def take_steps(events, method, model=None, data=None, depth=10, **trainer):
    """Return the events of the last step, and the backbone."""
    torch.manual_seed(0)
    network = WideResNet(depth, 1, 10, dropout=0.1, in_channels=1)
    arguments = {"optimizer": partial(torch.optim.SGD, lr=0.1)} | (model or {})
    classifier, watcher = Classifier(network, method(), **arguments), DuringLastStep(events)
    Trainer(
        accelerator="cpu",
        max_steps=3,
        limit_val_batches=0,
        callbacks=[watcher],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        use_distributed_sampler=False,
        **trainer,
    ).fit(
        classifier,
        datamodule=Noise(batch_size=8, labelled_size=20, reference_size=20, **data or {}),
    )
    return watcher.counted, network
