"""What must hold for every regularizer that the package exports."""

import copy
import pkgutil
from dataclasses import replace
from functools import partial
from importlib import import_module

import pytest
import torch
from lightning.pytorch import Trainer
from torch import nn

from lit_alt import regularizers
from lit_alt.data import CIFAR10, drawing
from lit_alt.data.drawing import Splits
from lit_alt.data.splits import Split
from lit_alt.models import WideResNet
from lit_alt.module import Classifier
from lit_alt.module.soft_labels import SoftLabels
from lit_alt.module.step_inputs import apply_recipe
from lit_alt.regularizers import (
    VAT,
    Batch,
    DiscrepancyPenalty,
    DualCutout,
    FixMatch,
    MeanTeacher,
    PiModel,
    Regularizer,
    SingleCutout,
    Stability,
    Standard,
    Step,
    VariationPenalty,
)
from lit_alt.sharding import Shard
from lit_alt.testing import check_regularizer
from lit_alt.training.trial import try_parts
from tests.helpers import ROOT
from tests.regularizers.methods import METHODS, RECIPE, Noise, train

every_method = pytest.mark.parametrize("method", METHODS)


def losses_of(regularizer, network, seed=0, unlabelled=False):
    images = torch.randint(256, (6, 3, 8, 8), generator=torch.Generator().manual_seed(1)).byte()
    batch = Batch(images, torch.arange(6), images.flip(1) if unlabelled else None, images.flip(2))
    generator = torch.Generator().manual_seed(seed)
    augment = CIFAR10.preprocessing.augmenter(generator, Shard(), torch.float32)
    return regularizer(network, batch, Step(0.5, generator, augment))


def test_every_method_is_exported_and_has_a_card_and_a_config():
    for module in pkgutil.iter_modules(regularizers.__path__, "lit_alt.regularizers."):
        import_module(module.name)
    defined = Regularizer.__subclasses__()
    assert {method for method in defined if method.__module__.startswith("lit_alt.")} == {*METHODS}
    cards = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    configs = "".join(path.read_text() for path in (ROOT / "configs" / "method").iterdir())
    for method in METHODS:
        assert f"## {method.__name__}\n" in cards
        assert f"lit_alt.regularizers.{method.__name__}\n" in configs


@every_method
def test_the_checks_that_authors_get(method):
    check_regularizer(method)


@pytest.mark.parametrize(
    "build",
    [
        partial(DualCutout, distance="logit_mse", masks="per_batch"),
        partial(FixMatch, threshold=0.15),
        partial(PiModel, shared_flip=True),
        lambda: VAT(entropy_weight=1),
        lambda: Stability(views=2, exclusivity_weight=1),
    ],
)
def test_the_checks_with_other_settings(build):
    check_regularizer(build)


@every_method
def test_the_trial_accepts_it_under_a_whole_recipe(method):
    data = Noise(reference_size=20, **{key: RECIPE[key] for key in RECIPE.keys() - {"model"}})
    model = Classifier(WideResNet(10, 1, 10, in_channels=1), method(), **RECIPE["model"])
    assert try_parts(model, data, Trainer(accelerator="cpu", logger=False)) > 0


def mislabel(splits):
    """The labelled split stays. Every other copy of a training label is changed."""
    train, reference = (
        Split(split.images, (split.labels + torch.arange(len(split)) % 9 + 1) % 10)
        for split in (splits.train, splits.reference)
    )
    return replace(splits, train=train, reference=reference)


@every_method
def test_hidden_labels_reach_neither_the_weights_nor_the_bounds(method, monkeypatch):
    true = train(method, labelled_size=20)
    assert true["bound/train_count"] == 20
    checksums = Noise(reference_size=20).checksums
    monkeypatch.setattr(drawing, "Splits", lambda *fields: mislabel(Splits(*fields)))
    assert Noise(reference_size=20).checksums != checksums
    torch.testing.assert_close(train(method, labelled_size=20), true, rtol=0, atol=0)


@pytest.mark.parametrize("method", [m for m in METHODS if m not in (Standard, SingleCutout)])
@pytest.mark.filterwarnings("ignore:step.strong adds no policy")
def test_unlabelled_images_reach_the_consistency_term(method):
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 10))
    images = torch.rand(3, 6, 3, 8, 8)
    unlabelled = images[1].clone().requires_grad_()
    step = Step(0.5, torch.Generator().manual_seed(0), lambda x: x + torch.rand(x.shape))
    regularizer = FixMatch(threshold=0) if method is FixMatch else method()
    losses = regularizer(network, Batch(images[0], torch.arange(6), unlabelled, images[2]), step)
    losses.logs["consistency"].backward()
    assert unlabelled.grad.flatten(1).any(dim=1).all()


@every_method
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("unlabelled", [False, True])
def test_every_parameter_gets_a_finite_gradient(method, autocast, unlabelled):
    network = WideResNet(10, 1, 10)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        losses = losses_of(method(), network, unlabelled=unlabelled)
    losses.total.backward()
    assert losses.logits.shape == (6, 10)
    assert losses.total.dtype == torch.float32
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@every_method
def test_all_randomness_comes_from_the_step(method):
    network = WideResNet(10, 1, 10)
    state = torch.get_rng_state()
    totals = [losses_of(method(), copy.deepcopy(network), seed).total for seed in (0, 0, 1)]
    assert totals[0] == totals[1] != totals[2]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (SingleCutout, "size", 0),
        (SingleCutout, "masks", "each"),
        (DualCutout, "weight", -1),
        (DualCutout, "weight", float("nan")),
        (DualCutout, "distance", "kl"),
        (PiModel, "ramp", 80),
        (PiModel, "noise", -0.1),
        (MeanTeacher, "decay", 1.5),
        (FixMatch, "threshold", 95),
        (VAT, "radius", 0),
        (VAT, "xi", 0),
        (Stability, "views", 1),
        (Stability, "exclusivity_weight", -1),
        (DiscrepancyPenalty, "weight", -1),
        (VariationPenalty, "grid", 1),
        (VariationPenalty, "size", 0),
    ],
)
def test_bad_arguments_are_named(method, name, value):
    with pytest.raises(ValueError, match=name):
        method(**{name: value})


@pytest.mark.parametrize("method", [method for method in METHODS if method is not VAT])
@pytest.mark.parametrize("modern", [False, True])
def test_a_step_stays_on_its_device_and_never_reads_from_it(method, modern):
    """The meta device refuses CPU operands and has no values, nor the autocast that VAT uses."""
    split = Split(torch.zeros(4, 8, 8, 3).byte(), torch.arange(4)).to("meta")
    images, labels = split.batch(torch.arange(2))
    generator, batch = torch.Generator(), Batch(images, labels, images, images)
    data, soft = CIFAR10(policy="rand" if modern else None), SoftLabels(*[float(modern)] * 3)
    batch, augment = apply_recipe(data, soft, batch, generator, Shard(), torch.float32)
    total = method()(WideResNet(10, 1, 10).to("meta"), batch, Step(0.5, generator, augment)).total
    total.backward()
    assert total.is_meta
