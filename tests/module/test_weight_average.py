"""Lightning's averaging callbacks on a Classifier, against averages of the recorded weights."""

import copy
from functools import partial

import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks.weight_averaging import EMAWeightAveraging, WeightAveraging
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_avg_fn, get_ema_multi_avg_fn

from lit_alt.module import Classifier
from lit_alt.module.weight_average import WeightAverage
from lit_alt.regularizers import Standard
from tests.regularizers.methods import Noise


class WithTables(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.BatchNorm1d(64), nn.Linear(64, 10))
        self.register_buffer("indices", torch.arange(2401))
        self.register_buffer("allowed", torch.arange(4) > 1)
        self.register_buffer("mask", torch.tensor([0, -torch.inf]), persistent=False)


class History(Callback):
    def __init__(self):
        self.states = []

    def on_train_batch_end(self, trainer, model, *_):
        self.states.append(copy.deepcopy(model.backbone.state_dict()))


def trained(*callbacks, precision="64-true", **settings):
    """The network after two epochs of two steps, and its state after each step."""
    torch.manual_seed(0)
    model = Classifier(WithTables(), Standard(), partial(torch.optim.SGD, lr=0.1))
    history = History()
    Trainer(
        accelerator="cpu",
        precision=precision,
        max_epochs=2,
        callbacks=[*callbacks, history],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        **settings,
    ).fit(model, datamodule=Noise(batch_size=40))
    return model.backbone, history.states


EXPONENTIAL = [0.7**3, 0.3 * 0.7**2, 0.3 * 0.7, 0.3]


@pytest.mark.parametrize(
    ("build", "shares"),
    [
        (partial(EMAWeightAveraging, decay=0.7), EXPONENTIAL),
        (partial(EMAWeightAveraging, decay=0.7, update_every_n_steps=2), [0.7, 0, 0.3, 0]),
        (partial(WeightAveraging, avg_fn=get_ema_avg_fn(0.7)), EXPONENTIAL),
        (partial(WeightAveraging, multi_avg_fn=get_ema_multi_avg_fn(0.7)), EXPONENTIAL),
        (WeightAveraging, [0.25] * 4),
    ],
)
def test_weights_and_statistics_are_averaged_and_tables_are_kept(build, shares):
    network, states = trained(build())
    for name in "2.weight", "1.running_var":
        expected = sum(share * state[name] for share, state in zip(shares, states, strict=True))
        torch.testing.assert_close(network.state_dict()[name], expected, rtol=1e-12, atol=1e-14)
    for name, table in WithTables().named_buffers(recurse=False):
        assert network.get_buffer(name).tolist() == table.tolist()


def test_without_use_buffers_the_statistics_are_the_last_steps():
    network, states = trained(EMAWeightAveraging(decay=0.7, use_buffers=False))
    assert network[1].running_var.equal(states[-1]["1.running_var"])
    assert not network[2].weight.equal(states[-1]["2.weight"])


def test_validating_in_half_precision_changes_neither_the_average_nor_the_training():
    def run(**settings):
        network, states = trained(EMAWeightAveraging(decay=0.9), precision="bf16-true", **settings)
        return network.state_dict(), states

    torch.testing.assert_close(run(), run(limit_val_batches=0), rtol=0, atol=0)


def test_it_goes_on_from_the_state_of_pytorchs_averaged_model():
    networks = [nn.Linear(3, 2) for _ in range(3)]
    stock, own = AveragedModel(networks[0]), WeightAverage(networks[0])
    for network in networks[:2]:
        stock.update_parameters(network)
    own.load_state_dict(stock.state_dict())
    own.update_parameters(networks[2])
    torch.testing.assert_close(own.module.weight, sum(net.weight for net in networks) / 3)
    assert own.state_dict()["n_averaged"] == 3
