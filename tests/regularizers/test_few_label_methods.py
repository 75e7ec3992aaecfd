"""Mean Teacher, FixMatch and the Π-model's shared flip, against their equations."""

import copy
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn

import lit_alt
from lit_alt.augmentation.policies import apply_policy
from lit_alt.data import CIFAR10
from lit_alt.data.loaders import EpochOrder, TrainingLoader
from lit_alt.data.splits import Split
from lit_alt.errors import InputError
from lit_alt.regularizers import Batch, FixMatch, MeanTeacher, PiModel, Step
from lit_alt.sharding import Shard
from tests.helpers import fit, weights_of
from tests.regularizers.methods import train

IMAGES = torch.randint(256, (24, 3, 8, 8), generator=torch.Generator()).byte()
BATCH = Batch(IMAGES[:6], torch.arange(6), IMAGES[6:])


def new_step(fraction=0.5, preprocessing=CIFAR10.preprocessing):
    generator = torch.Generator().manual_seed(0)
    return Step(fraction, generator, preprocessing.augmenter(generator, Shard(), torch.float64))


def linear(scale=1):
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 10, dtype=torch.float64))
    nn.init.normal_(network[1].weight, std=scale / 14, generator=torch.Generator())
    return network


def surprise(logits, classes):
    return -logits.log_softmax(dim=1)[torch.arange(len(classes)), classes]


def test_fixmatch_is_its_equation():
    network, method, step = linear(scale=5), FixMatch(weight=0.7, threshold=0.9), new_step()
    labelled, weak = network(step.weak(BATCH.images)), network(step.weak(BATCH.unlabelled))
    strong = network(method.cutout(step.strong(BATCH.unlabelled), step))
    sure = weak.softmax(dim=1).amax(dim=1) >= 0.9
    assert 0 < sure.sum() < 18
    guessed = surprise(strong[sure], weak[sure].argmax(dim=1)).sum() / 18
    expected = surprise(labelled, BATCH.labels).mean() + 0.7 * guessed

    losses = method(network, BATCH, new_step())
    gradient = partial(torch.autograd.grad, inputs=network[1].weight)
    torch.testing.assert_close(
        (losses.total, gradient(losses.total)), (expected, gradient(expected))
    )
    assert losses.logs["confident"] == pytest.approx(sure.sum() / 18)


def test_mean_teacher_is_its_equation():
    student, teacher, step = linear(2), linear(1), new_step()
    method = MeanTeacher(weight=3, noise=0.2, ramp=1)
    method.on_network_ready(teacher)
    logits, targets = (
        network((view := step.augment(IMAGES)) + 0.2 * step.randn_like(view))
        for network in (student, teacher)
    )
    difference = (logits.softmax(dim=1) - targets.softmax(dim=1)).square().sum() / 240
    expected = surprise(logits, BATCH.labels).mean() + 3 * torch.e**-1.25 * difference
    total = method(student, BATCH, new_step()).total
    torch.testing.assert_close(total, expected)
    total.backward()
    assert all(parameter.grad is None for parameter in method.parameters())


@pytest.mark.parametrize("accumulate", [1, 2])
def test_the_teacher_averages_the_weights_after_each_optimizer_step(accumulate):
    history = []

    class Recording(MeanTeacher):
        def on_network_ready(self, network):
            history.append(copy.deepcopy(network.state_dict()))
            super().on_network_ready(network)

        def on_optimizer_step(self, network):
            history.append(copy.deepcopy(network.state_dict()))
            super().on_optimizer_step(network)

    method = partial(Recording, ramp=0.5, ramp_decay=0.6, decay=0.9)
    final = train(method, trainer={"accumulate_grad_batches": accumulate})
    decays = [0.6, 0.6, 0.9, 0.9] if accumulate == 1 else [0.6, 0.9]
    for name, expected in history[0].items():
        for decay, weights in zip(decays, history[1:], strict=True):
            expected = decay * expected + (1 - decay) * weights[name]
        torch.testing.assert_close(final[f"regularizer.teacher.{name}"], expected)
        torch.testing.assert_close(final[f"backbone.{name}"], history[-1][name])


@pytest.mark.parametrize("shared", [False, True])
def test_the_pi_models_views_can_share_their_flips(shared):
    network, views = linear(), []
    network.register_forward_pre_hook(lambda _, inputs: views.append(inputs[0]))
    only_flips = replace(CIFAR10.preprocessing, padding=0)
    PiModel(noise=0, shared_flip=shared)(network, BATCH, new_step(preprocessing=only_flips))
    assert views[0].equal(views[1]) == shared
    assert not views[0].equal(only_flips.normalize(IMAGES, torch.float64))


def test_a_ratio_passes_over_the_unlabelled_images_that_many_times():
    split = Split(torch.arange(11).view(11, 1, 1, 1), torch.arange(11))

    def batches(rank, ranks):
        loader = TrainingLoader(split, split, 4, EpochOrder(0), rank, ranks, unlabelled_ratio=3)
        return [batch.unlabelled.view(3, len(batch.images)) for batch, _ in loader]

    alone = batches(0, 1)
    assert torch.cat(alone, dim=1).flatten().bincount().tolist() == [3] * 11
    for rank in 0, 1:
        torch.testing.assert_close(batches(rank, 2), [batch[:, rank::2] for batch in alone])


def test_the_teacher_copies_the_network_in_its_final_form():
    flags = "--model.regularizer=MeanTeacher", "--model.backbone=tests.own_parts.Viewing"
    run = lit_alt.load_run(fit("run", *flags, "--bounds.every_n_epochs=0"))
    assert weights_of(run.path)["regularizer.teacher.head.weight"].shape == (10, 64)
    assert run.test()["test/loss"] == pytest.approx(run.result["test/loss"])


def test_under_true_half_precision_the_teacher_still_moves():
    network, method = nn.Linear(4, 4), MeanTeacher(ramp=0)
    nn.init.ones_(network.weight)
    method.on_network_ready(network)
    nn.ModuleList([network, method]).bfloat16()
    nn.init.constant_(network.weight, 2)
    for _ in range(100):
        method.on_optimizer_step(network)
    assert method.teacher.weight.mean().item() == pytest.approx(2 - 0.999**100, rel=1e-5)

    batch = Batch(torch.rand(3, 4).bfloat16(), torch.arange(3))
    assert method(network, batch, Step(0.5, torch.Generator(), lambda x: x)).total.isfinite()


def test_fixmatchs_own_policy_makes_its_strong_view():
    network, method, views = linear(), FixMatch(strong_policy="fixmatch"), []
    network.register_forward_pre_hook(lambda _, inputs: views.append(inputs[0]))
    method(network, BATCH, new_step())
    step = new_step()
    step.weak(BATCH.images), step.weak(BATCH.unlabelled)
    distorted = apply_policy(BATCH.unlabelled, "fixmatch", step.generator)
    assert views[0][-18:].equal(method.cutout(step.weak(distorted), step))


def test_a_strong_policy_that_cannot_be_applied_is_refused():
    batch = Batch(IMAGES[:6].double(), torch.arange(6))
    with pytest.raises(InputError, match="'fixmatch' needs uint8 pixels"):
        FixMatch(strong_policy="fixmatch")(linear(), batch, new_step())
