"""Steps on a strict second device, and on two ranks under SyncBatchNorm, without a GPU.

Each simulator changes its process for good, so all its cases run in one process of their own.
"""

import os
import traceback
from collections import Counter
from functools import partial
from unittest import mock

import pytest
import torch
from lightning.pytorch.plugins import TorchSyncBatchNorm
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from lit_alt.augmentation import policies
from lit_alt.cli import main
from lit_alt.module import Classifier
from lit_alt.module.shared_batch_norm import _SyncInPlace
from lit_alt.regularizers import Standard
from tests.forked import results_of_ranks
from tests.helpers import fit_arguments
from tests.regularizers.methods import Noise
from tests.simulators.steps import CASES, fit_briefly, take_short_recipes_steps, take_steps

pytestmark = pytest.mark.skipif(torch.__version__ < "2.14", reason="uses PyTorch's internals")


def attempt(function, *arguments, **keywords):
    """So that one case's fault fails only its own test."""
    try:
        return function(*arguments, **keywords)
    except Exception:
        return traceback.format_exc()


def outcome(results, name):
    assert not isinstance(results[name], str), results[name]
    return results[name]


def on_second_device():
    from tests.simulators.second_device import SIM, Simulation, events

    class Reads(CASES["Standard"]["method"]):
        def forward(self, network, batch, step):
            assert batch.labels.max().item() < 10
            return super().forward(network, batch, step)

    def events_of(**case):
        return take_steps(events, **case)[0]

    def commands():
        evaluations = [[name, "--run_dir=run"] for name in ("validate", "test", "predict")]
        training = fit_arguments("run", "--trainer.max_steps=1", "--bounds.variation_images=2")
        return [main(arguments) for arguments in (training, *evaluations)]

    with Simulation():
        cases = CASES | {"reads": {"method": Reads}}
        results = {name: attempt(events_of, **case) for name, case in cases.items()}
        results["short"] = attempt(lambda: take_short_recipes_steps(events)[0])
        mixed = attempt(lambda: torch.ones(2, device=SIM) + torch.ones(2))
        return results | {"commands": attempt(commands), "mixed": mixed}


@pytest.fixture(scope="module")
def second_device(offline, tmp_path_factory):
    return results_of_ranks(on_second_device, 1, tmp_path_factory.mktemp("device"))[0]


class Traffic(TorchDispatchMode):
    """Counts collectives, and the operations after which a GPU would have to be waited for."""

    WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2")

    def __init__(self):
        super().__init__()
        self.events = Counter()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name = op.overloadpacket.__name__
        indices = args[1] if name in ("index", "index_put", "index_put_") else ()
        masks = any(index is not None and index.dtype == torch.bool for index in indices)
        self.events["waits"] += name in self.WAITS or masks
        self.events["collectives"] += op.namespace == "c10d"
        return op(*args, **kwargs or {})


def under_sync_batch_norm():
    import tests.simulators.sync_batchnorm_on_cpu  # noqa: F401

    def steps(take=take_steps, shared=True, **case):
        as_on_gpu = mock.patch.object(policies, "_apply_to_groups", policies._apply_all_and_select)
        with as_on_gpu, Traffic() as traffic:
            settings = {"devices": 2, "sync_batchnorm": shared, "precision": "bf16-mixed"}
            events, network = take(traffic.events, **case, **settings)
        return events, arrays_of(network)

    def with_an_empty_rank():
        layers, maps = nn.Sequential(nn.BatchNorm2d(3)), torch.randn(4, 3, 2, 2)
        _SyncInPlace().apply(layers)
        own = maps[: 4 * int(os.environ["LOCAL_RANK"])].requires_grad_()
        (output := layers(own)).square().sum().backward()
        plain = nn.BatchNorm2d(3)
        torch.testing.assert_close(output, plain(own))
        return layers[0].running_var.tolist(), plain.running_var.tolist()

    results = {name: attempt(steps, **case) for name, case in CASES.items()}
    deep = CASES["DualCutout"] | {"depth": 28}
    results |= {"deep": attempt(steps, **deep), "per GPU": attempt(steps, shared=False, **deep)}
    with mock.patch("lit_alt.module.classifier.share_batch_norm"):
        results |= {"PyTorch's": attempt(steps, **deep)}
        results |= {"VAT, PyTorch's": attempt(steps, **CASES["VAT"])}
    return results | {
        "short": attempt(steps, take_short_recipes_steps),
        "empty": attempt(with_an_empty_rank),
        "subclasses": attempt(train_other_norms, devices=2, sync_batchnorm=True),
        "own plugin": attempt(train_other_norms, devices=2, plugins=[OwnSync()]),
    }


class NormThenTanh(nn.BatchNorm2d):
    def forward(self, maps):
        return super().forward(maps).tanh()


class OwnSync(TorchSyncBatchNorm):
    """A user's plugin, which converts as PyTorch does."""


def train_other_norms(**trainer):
    """The weights of a network whose norms are subclasses, or have unusual settings."""
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(1, 4, 3),
        NormThenTanh(4),
        NormThenTanh(4, momentum=None),
        nn.BatchNorm2d(4, track_running_stats=False),
        nn.Flatten(),
        nn.Linear(144, 10),
    )
    model = Classifier(network, Standard(), partial(torch.optim.SGD, lr=0.1))
    fit_briefly(Counter(), model, Noise(batch_size=8), precision="64-true", **trainer)
    return arrays_of(network)


def arrays_of(network):
    return {name: value.numpy() for name, value in network.state_dict().items()}


@pytest.fixture(scope="module")
def two_ranks(offline, tmp_path_factory):
    return results_of_ranks(under_sync_batch_norm, 2, tmp_path_factory.mktemp("ranks"))


# One test for each simulator, so that parallel workers do not each start it.
def test_on_one_device_a_step_never_waits_for_it(second_device, subtests):
    for name in *CASES, "short":
        with subtests.test(name):
            assert not [place for place in outcome(second_device, name) if place[0] == "wait"]
    assert outcome(second_device, "commands") == [0] * 4
    assert [kind for kind, _ in outcome(second_device, "reads")] == ["wait"]
    assert "same device" in second_device["mixed"]


def test_two_ranks_share_batch_norm_with_few_waits(two_ranks, subtests):
    for name in *CASES, "deep", "short":
        with subtests.test(name):
            (events, weights), (_, others) = (outcome(rank, name) for rank in two_ranks)
            # On CPU ranks, reading a value that a GPU run keeps on the host is counted too.
            assert events["waits"] <= (2 if name in ("deep", "short") else 6)
            torch.testing.assert_close(weights, others, rtol=0, atol=0)

    first, second = two_ranks
    for name, stock in ("deep", "PyTorch's"), ("VAT", "VAT, PyTorch's"):
        torch.testing.assert_close(
            outcome(first, name)[1], outcome(first, stock)[1], rtol=0, atol=0
        )
    layers_and_views = 25 * 2
    assert first["PyTorch's"][0]["waits"] >= 3 * layers_and_views
    assert outcome(first, "per GPU")[0]["collectives"] <= 5
    assert first["deep"][0]["collectives"] <= 2 * layers_and_views + 5

    torch.testing.assert_close(outcome(first, "subclasses"), train_other_norms())
    assert "OwnSync changes what the network computes" in first["own plugin"]

    shared, of_all_images = outcome(second, "empty")
    assert outcome(first, "empty")[0] == shared == pytest.approx(of_all_images)
