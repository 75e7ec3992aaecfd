"""Every method, and every recipe that changes a step, as a few steps under a given Trainer."""

from functools import partial

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks.weight_averaging import EMAWeightAveraging

from lit_alt.data import CIFAR10, Split
from lit_alt.models import WideResNet
from lit_alt.module import Classifier
from lit_alt.optimizers import SAM
from lit_alt.regularizers import VAT, DiscrepancyPenalty, DualCutout, FixMatch, MeanTeacher
from tests.helpers import EXPERIMENTS, parts_of
from tests.regularizers.methods import METHODS, Noise

CASES = {method.__name__: {"method": method} for method in METHODS} | {
    "mixup": {"method": DualCutout, "model": {"mixup": 1.0, "label_smoothing": 0.1}},
    "cutmix": {"method": DualCutout, "model": {"cutmix": 1.0}, "data": {"policy": "trivial"}},
    "SAM": {"method": VAT, "model": {"optimizer": partial(SAM, lr=0.1)}},
    "EMA": {"method": MeanTeacher, "callback": EMAWeightAveraging},
    "FixMatch's view": {"method": partial(FixMatch, strong_policy="fixmatch")},
    "mixed discrepancy": {"method": DiscrepancyPenalty, "model": {"mixup": 1.0}},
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
    noise = Noise(batch_size=8, labelled_size=20, reference_size=20, **data or {})
    return fit_briefly(events, Classifier(network, method(), **arguments), noise, **trainer)


def take_short_recipes_steps(events, **trainer):
    """The same for the short recipe's own file, on noise that is flipped and shifted like CIFAR."""
    flags = f"--data={__name__}.Colour", "--data.batch_size=8", "--model.backbone.widths=[4,4,4]"
    recipe = "--data.padding=2", "--data.pad_mode=reflect", "--data.flip_order=alternating"
    parts = parts_of([f"--config={EXPERIMENTS / 'cifar10_short.yaml'}", *flags, *recipe])
    return fit_briefly(events, parts.model, parts.data, **trainer)


class Colour(Noise):
    preprocessing = CIFAR10.preprocessing

    def read(self):
        images = torch.randint(256, (40, 16, 16, 3), generator=torch.Generator().manual_seed(0))
        whole = Split(images.byte(), torch.arange(40) % 10)
        return whole.select(torch.arange(30)), whole.select(torch.arange(30, 40))


def fit_briefly(events, classifier, data, callback=Callback, **trainer):
    watcher = DuringLastStep(events)
    Trainer(
        accelerator="cpu",
        max_steps=3,
        limit_val_batches=0,
        callbacks=[callback(), watcher],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        use_distributed_sampler=False,
        **trainer,
    ).fit(classifier, datamodule=data)
    return watcher.counted, classifier.backbone
