"""Label smoothing, mixup and CutMix, against PyTorch, torchvision and timm's formulas."""

from dataclasses import replace

import pytest
import torch
from scipy.stats import beta, kstest
from torch.nn.functional import cross_entropy, one_hot
from torchvision.transforms import v2

from lit_alt.data import Digits, Preprocessing
from lit_alt.errors import InputError
from lit_alt.module.soft_labels import SoftLabels
from lit_alt.module.step_inputs import apply_recipe
from lit_alt.regularizers import Batch, Losses, Regularizer, Standard
from lit_alt.sharding import Shard
from lit_alt.training.trial import try_parts
from tests.helpers import TINY, parts_of

PLAIN = Preprocessing((0.0,), (1.0,), padding=0, flip=False)
IMAGES, OTHERS = torch.randint(256, (2, 6, 1, 9, 12), generator=torch.Generator()).byte()
LABELS = torch.arange(6)


def prepared(seed=0, images=IMAGES, preprocessing=PLAIN, **settings):
    data, generator = Digits(), torch.Generator().manual_seed(seed)
    data.preprocessing = preprocessing
    batch = Batch(images, LABELS, OTHERS)
    return apply_recipe(data, SoftLabels(**settings), batch, generator, Shard(), torch.float64)


def test_smoothing_is_pytorchs():
    batch, augment = prepared(label_smoothing=0.2)
    logits = torch.randn(6, 10, dtype=torch.float64)
    expected = cross_entropy(logits, LABELS, label_smoothing=0.2)
    torch.testing.assert_close(cross_entropy(logits, batch.labels), expected)
    assert augment(IMAGES).equal(IMAGES.double())


def test_mixup_is_torchvisions(monkeypatch):
    batch, augment = prepared(mixup=1.0)
    reference = v2.MixUp(num_classes=10)
    monkeypatch.setattr(reference, "make_params", lambda _: {"lam": float(batch.labels[0, 0])})
    images, labels = reference(IMAGES.double(), LABELS)
    assert batch.images is IMAGES
    assert 0 < batch.labels[0, 0] < 1
    torch.testing.assert_close((augment(IMAGES), batch.labels.float()), (images, labels))


@pytest.mark.parametrize("resize", [None, 17])
def test_cutmix_gives_each_label_the_share_of_its_pixels(resize):
    flat = (10 * LABELS).byte().view(6, 1, 1, 1).expand(6, 1, 9, 12)
    for seed in range(20):
        batch, augment = prepared(seed, flat, replace(PLAIN, resize=resize), cutmix=1.0)
        owners = (augment(flat)[:, 0] / 10).round().long()
        torch.testing.assert_close(one_hot(owners, 10).double().mean(dim=(1, 2)), batch.labels)
        pasted = owners[0] != 0
        assert pasted.equal(pasted.any(dim=1)[:, None] & pasted.any(dim=0))  # A rectangle.


def test_the_draws_have_their_distributions():
    def mixers(**settings):
        generators, batch = map(torch.Generator().manual_seed, range(2000)), Batch(IMAGES, LABELS)
        draw = SoftLabels(**settings).draw_mixer
        return [draw(batch, generator, Shard(), torch.Size((999, 999))) for generator in generators]

    assert kstest([mixer.share for mixer in mixers(mixup=0.4)], beta(0.4, 0.4).cdf).pvalue > 0.01
    assert 900 < sum(mixer.box is None for mixer in mixers(mixup=1, cutmix=1)) < 1100
    # A side s = √U, clipped at the border, has the mean s − s²/4; E(s − s²/4)² = 77/240.
    area = sum(mixer.share for mixer in mixers(cutmix=1)) / 2000
    assert area == pytest.approx(77 / 240, abs=0.015)


@pytest.mark.parametrize("kind", ["mixup", "cutmix"])
def test_every_view_mixes_the_labelled_images_alike_and_no_others(kind):
    _, augment = prepared(3, **{kind: 5.0})
    mixed = augment(IMAGES)
    assert not mixed.equal(IMAGES.double())
    assert augment(OTHERS).equal(OTHERS.double())
    together = augment.weak(torch.cat([OTHERS, IMAGES, IMAGES, OTHERS[:2]]))
    assert together.equal(torch.cat([OTHERS, mixed, mixed, OTHERS[:2]]))


class Written(Regularizer):
    def __init__(self, view, loss):
        super().__init__()
        self.view, self.loss = view, loss

    def forward(self, network, batch, step):
        logits = network(self.view(batch.images, step.augment))
        return Losses(self.loss(logits, batch.labels), logits, {})


def augmented(images, augment):
    return augment(images)


@pytest.mark.parametrize(
    ("view", "loss", "cause"),
    [
        (augmented, lambda z, y: -z.log_softmax(1).gather(1, y[:, None]).mean(), "Error"),
        (augmented, lambda z, y: -z.log_softmax(1)[:, y.long()].mean(), "change its loss"),
        (lambda x, augment: x.float(), cross_entropy, "whole and unchanged"),
        (lambda x, augment: augment(x) + augment(255 - x), cross_entropy, "whole and unchanged"),
    ],
)
def test_the_trial_refuses_a_method_that_would_be_mixed_wrongly(view, loss, cause):
    parts = parts_of([*TINY, "--model.mixup=1"])
    parts.model.regularizer = Written(view, loss)
    with pytest.raises(InputError, match=cause):
        try_parts(parts.model, parts.data, parts.trainer)
    for fine in Standard(), Written(augmented, cross_entropy):
        parts.model.regularizer = fine
        assert try_parts(parts.model, parts.data, parts.trainer) > 0
