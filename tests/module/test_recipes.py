"""Schedules, SAM and the overlays, alone and in whole runs."""

import copy
from functools import partial

import pytest
import torch
from torch import nn
from torch.optim import SGD
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR

from lit_alt.errors import InputError
from lit_alt.models import WideResNet
from lit_alt.module.schedule import Schedule
from lit_alt.optimizers import SAM
from lit_alt.regularizers import MeanTeacher, Standard
from lit_alt.training.trial import try_parts
from tests.helpers import (
    ROOT,
    TINY,
    assert_same_run,
    config_of,
    fit,
    parts_of,
    result_of,
    rows_of,
    weights_of,
)
from tests.regularizers.methods import train
from tests.training.test_resume import INTERRUPTIBLE, interrupt

EMA, MODERN, WITH_SAM = (
    f"--config={ROOT / 'configs' / name}.yaml" for name in ("ema", "modern", "sam")
)


@pytest.mark.parametrize("warm", [0, 5])
def test_the_cosine_rate_is_pytorchs(warm):
    optimizer = SGD([torch.zeros(1)], lr=1)
    rise, fall = LinearLR(optimizer, 1e-12, 1, warm), CosineAnnealingLR(optimizer, 40 - warm)
    reference = SequentialLR(optimizer, [rise, fall], [warm]) if warm else fall
    if not warm:
        optimizer.param_groups[0]["lr"] = 1
    schedule = Schedule("cosine", warm / 40, (0.5,), 0.1)
    for step in range(41):
        assert schedule.factor(step / 40) == pytest.approx(
            optimizer.param_groups[0]["lr"], abs=1e-9
        )
        optimizer.step()
        reference.step()


def test_a_warm_up_goes_with_milestones_too():
    factors = map(Schedule("step", 0.2, (0.5,), 0.1).factor, (0, 0.05, 0.2, 0.5))
    assert list(factors) == pytest.approx([0, 0.25, 1, 0.1])


def test_sam_on_a_quadratic_is_its_closed_form():
    curvature, expected = torch.tensor([[1.0, 3, 9], [2, -1, 0.5]], dtype=torch.float64)
    parts = [part.clone().requires_grad_() for part in expected.split(2)]
    optimizer = SAM(parts, lr=0.1, radius=0.3, momentum=0.9, weight_decay=0.01)
    velocity = 0
    for _ in range(3):
        optimizer.step(lambda: (curvature * torch.cat(parts) ** 2 / 2).sum().backward())
        uphill = expected + 0.3 * curvature * expected / (curvature * expected).norm()
        velocity = 0.9 * velocity + curvature * uphill + 0.01 * expected
        expected = expected - 0.1 * velocity
        torch.testing.assert_close(torch.cat(parts), expected)
        optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))


@pytest.mark.parametrize("method", [Standard, MeanTeacher])
def test_sam_of_radius_0_is_sgd_with_each_statistic_and_image_counted_once(method):
    def trained(optimizer):
        settings = {"optimizer": partial(optimizer, lr=0.1, momentum=0.9), "mixup": 1.0}
        return train(method, backbone=partial(WideResNet, 10, 1, 10, in_channels=1), model=settings)

    torch.testing.assert_close(trained(partial(SAM, radius=0)), trained(SGD))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model.lr_warmup=5", "fraction of the run"),
        ("--model.label_smoothing=1.5", "model.label_smoothing"),
        ("--model.cutmix=-1", "model.cutmix"),
        ("--data.unlabelled_ratio=7", "data.labelled_size"),
        ("--data.unlabelled_ratio=0 --data.labelled_size=20", "between 1 and 100"),
        ("--model.optimizer=SAM --model.optimizer.radius=-1", "radius"),
        ("--model.optimizer=SAM --trainer.accumulate_grad_batches=2", "twice"),
    ],
)
def test_bad_settings_are_named(flags, cause):
    def try_run():
        parts = parts_of([*TINY, *flags.split()])
        try_parts(parts.model, parts.data, parts.trainer)

    with pytest.raises(InputError, match=cause):
        try_run()


def test_the_ema_overlay_adds_to_the_callbacks(tmp_path):
    (tmp_path / "own.yaml").write_text("trainer: {callbacks: [{class_path: ModelSummary}]}")
    callbacks = config_of([*TINY, f"--config={tmp_path / 'own.yaml'}", EMA])["trainer.callbacks"]
    assert [item["class_path"].split(".")[-1] for item in callbacks] == [
        "ModelSummary",
        "EMAWeightAveraging",
    ]


def test_the_sam_overlay_keeps_the_recipes_sgd():
    sgd, sam = (parts_of([*TINY, *more]).model.build_optimizer for more in ([], [WITH_SAM]))
    weights = [torch.zeros(1)]
    assert (sam(weights).defaults, sam(weights).radius) == (sgd(weights).defaults, 0.05)


def test_a_run_with_every_addition_resumes_exactly(monkeypatch):
    added = "--model.regularizer=MeanTeacher --model.mixup=1 --model.cutmix=1"
    hidden = "--data.labelled_size=20 --data.unlabelled_ratio=2 --data.batch_size=8"
    short = "--trainer.limit_train_batches=3 --trainer.max_epochs=2 --model.label_smoothing=0.1"
    flags = EMA, MODERN, WITH_SAM, *INTERRUPTIBLE, *f"{added} {hidden} {short}".split()
    interrupt(monkeypatch, "broken", *flags, step=4)
    assert [row["train/count"] for row in rows_of("broken")] == [24]
    assert_same_run(fit("broken", *flags), fit("whole", *flags))


def test_the_final_training_error_is_of_true_labels_on_clean_images():
    flags = (
        MODERN,
        "--model.mixup=1",
        "--model.label_smoothing=0.3",
        "--model.regularizer=MeanTeacher",
    )
    folder, parts = fit("run", *flags), parts_of([*TINY, *flags])
    parts.model.load_state_dict(weights_of(folder))
    images, labels = parts.data.splits.train.batch(torch.arange(130))
    logits = parts.model.eval()(parts.data.applied_preprocessing.normalize(images, torch.float32))
    error = (logits.argmax(dim=1) != labels).double().mean().item()
    assert result_of(folder)["bound/zero_one/train"] == pytest.approx(error)
    assert any(key.startswith("rademacher/log10") for key in result_of(folder))
    # The third and the sixth of six steps, after a warm-up of a twentieth.
    fallen = (torch.tensor([2, 5]) / 6 - 0.05) / 0.95
    rates = 0.05 * (1 + (torch.pi * fallen).cos())
    assert [row["train/lr"] for row in rows_of(folder)] == pytest.approx(rates.tolist(), rel=1e-5)


def test_batch_norms_scales_can_start_uniform():
    def scales(**options):
        layers = WideResNet(16, 2, 10, **options).modules()
        return torch.cat([layer.weight for layer in layers if isinstance(layer, nn.BatchNorm2d)])

    assert scales().eq(1).all()
    drawn = scales(uniform_norm_scale=True).sort().values
    assert (drawn - torch.linspace(0, 1, len(drawn))).abs().max() < 0.1
