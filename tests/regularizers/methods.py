"""Finds every regularizer that the package exports, and trains one briefly."""

import inspect
from functools import partial

import torch
from lightning.pytorch import Trainer

from lit_alt import regularizers
from lit_alt.callbacks import GeneralizationBounds
from lit_alt.data import Digits
from lit_alt.data.splits import Split
from lit_alt.module import Classifier
from lit_alt.optimizers import SAM
from lit_alt.regularizers import Regularizer
from tests.helpers import untimed
from tests.plugins import NoBatchNorm

METHODS = [
    member
    for member in vars(regularizers).values()
    if inspect.isclass(member) and issubclass(member, Regularizer) and member is not Regularizer
]

# Every part of a recipe at once, as arguments of `train`.
RECIPE = {
    "model": {
        "optimizer": partial(SAM, lr=0.1, momentum=0.9),
        "lr_schedule": "cosine",
        "label_smoothing": 0.1,
        "mixup": 1.0,
        "cutmix": 1.0,
    },
    "policy": "trivial",
    "labelled_size": 20,
    "unlabelled_ratio": 2,
}


class Noise(Digits):
    def read(self):
        images = torch.randint(256, (100, 8, 8, 1), generator=torch.Generator().manual_seed(0))
        whole = Split(images.byte(), torch.arange(100) % 10)
        return whole.select(torch.arange(80)), whole.select(torch.arange(80, 100))


def train(method, devices=1, backbone=None, model=(), trainer=(), **data):
    """The weights and the record after one epoch, without the cost of the command line."""
    torch.manual_seed(0)
    settings = {"optimizer": partial(torch.optim.SGD, lr=0.1)} | dict(model)
    model = Classifier(backbone() if backbone else NoBatchNorm(10, 1), method(), **settings)
    trainer = Trainer(
        accelerator="cpu",
        devices=devices,
        precision="64-true",
        max_epochs=1,
        callbacks=[GeneralizationBounds()],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        **dict(trainer),
    )
    trainer.fit(model, datamodule=Noise(batch_size=16, reference_size=20, **data))
    assert trainer.world_size == devices
    return {**model.state_dict(), **untimed([model.epoch_metrics])[0]}
