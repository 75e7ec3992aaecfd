"""TrivialAugment and RandAugment, against torchvision's own operations."""

from collections import Counter

import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from torchvision.transforms import v2
from torchvision.transforms.functional import pil_to_tensor, to_pil_image

from lit_alt.augmentation import policies
from lit_alt.augmentation.augmenter import Augmenter
from lit_alt.augmentation.policies import OPERATIONS, RANGES, apply_policy
from lit_alt.data import CIFAR10
from lit_alt.regularizers import Step
from lit_alt.sharding import Shard

TORCHVISION = {"trivial": v2.TrivialAugmentWide(), "rand": v2.RandAugment()}


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def pixels(count, channels=3, height=32, width=36):
    shape = (count, height, width, channels)
    return torch.randint(20, 230, shape, generator=seeded(1)).byte().permute(0, 3, 1, 2)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("policy", TORCHVISION)
def test_each_operation_is_torchvisions(policy, channels):
    reference, levels = TORCHVISION[policy], torch.tensor([0, 4, -9, 9, -17, 23, -30, 30])
    images = pixels(len(levels), channels)
    assert list(OPERATIONS) == list(reference._AUGMENTATION_SPACE)
    for name, (magnitudes_of, is_signed) in reference._AUGMENTATION_SPACE.items():
        magnitudes = magnitudes_of(31, *images.shape[2:])
        found = OPERATIONS[name](images, levels.view(-1, 1, 1, 1) / 30, RANGES[policy])
        for image, level, actual in zip(images, levels, found, strict=True):
            magnitude = 0.0 if magnitudes is None else float(magnitudes[abs(level)])
            magnitude *= -1 if is_signed and level < 0 else 1
            expected = reference._apply_image_or_video_transform(
                image, name, magnitude, v2.InterpolationMode.NEAREST, {"others": 0}
            )
            # A position halfway between two pixels may round either way, as may a level.
            differs = (actual.int() - expected.int()).abs() > 1
            assert differs.float().mean() <= (0.04 if name.startswith(("Shear", "Rot")) else 0), (
                name
            )


@pytest.mark.parametrize("level", range(1, 10))
def test_fixmatchs_ranges_are_those_of_its_code(level):
    """That code calls Pillow, with levels out of 10."""
    images = pixels(1, width=32)
    image, factor = to_pil_image(images[0]), 0.1 + 0.18 * level
    expected = {
        "Brightness": ImageEnhance.Brightness(image).enhance(factor),
        "Color": ImageEnhance.Color(image).enhance(factor),
        "Posterize": ImageOps.posterize(image, 4 - 4 * level // 10),
        "TranslateX": image.transform(image.size, Image.AFFINE, (1, 0, -level, 0, 1, 0)),
    }
    for name, picture in expected.items():
        strength = torch.full((1, 1, 1, 1), 3 * level) / 30
        found = OPERATIONS[name](images, strength, RANGES["fixmatch"])
        assert (found.int() - pil_to_tensor(picture)).abs().max() <= 1, name


@pytest.fixture
def drawn(monkeypatch):
    """How often each operation is drawn, and at which levels. Each adds 1 to the pixels."""
    counts, strengths = Counter(), []

    def recorder(name):
        def operation(images, strength, ranges):
            counts[name] += len(images)
            strengths.extend((30 * strength).round().flatten().tolist())
            return images + 1

        return operation

    monkeypatch.setattr(policies, "OPERATIONS", {name: recorder(name) for name in OPERATIONS})
    return counts, strengths


def test_fixmatch_applies_half_of_its_operations_at_random_levels(drawn):
    counts, strengths = drawn
    apply_policy(pixels(2800, 1, 2, 2), "fixmatch", seeded())
    assert all(abs(counts[name] - 200) < 50 for name in OPERATIONS.keys() - {"Identity"})
    assert set(strengths) == set(range(-27, 28, 3)) - {0}


@pytest.mark.parametrize(("policy", "rounds", "levels"), [("trivial", 1, 31), ("rand", 2, 1)])
def test_each_image_draws_its_own_operation_and_strength(drawn, policy, rounds, levels):
    counts, strengths = drawn
    images = pixels(2800, 1, 2, 2)
    assert apply_policy(images, policy, seeded()).equal(images + rounds)
    assert all(abs(counts[name] / rounds - 200) < 50 for name in OPERATIONS)
    assert len({abs(strength) for strength in strengths}) == levels
    assert min(strengths) == -max(strengths) == (-30 if policy == "trivial" else -9)


@pytest.mark.parametrize("policy", RANGES)
def test_an_image_gets_the_same_draw_on_any_number_of_ranks(policy):
    images, state = pixels(50, 4, 9, 7).unflatten(0, (2, 25)), torch.get_rng_state()
    alone = apply_policy(images.flatten(0, 1), policy, seeded()).view_as(images)
    for rank in range(3):
        part = images[:, rank::3].flatten(0, 1)
        found = apply_policy(part, policy, seeded(), Shard(rank, 3, 25))
        assert found.equal(alone[:, rank::3].flatten(0, 1))
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("policy", [None, "trivial", "rand"])
def test_augment_is_strong_only_with_a_policy(policy):
    def view(name, wrapped=True):
        generator = seeded()
        plain = CIFAR10.preprocessing.augmenter(generator, Shard(), torch.float32)
        augment = Augmenter(plain, generator, policy=policy) if wrapped else plain
        return getattr(Step(0.5, generator, augment), name)(pixels(16))

    assert view("augment").equal(view("strong" if policy else "weak"))
    assert view("weak").equal(view("augment", wrapped=False))
    assert view("strong").equal(view("strong", wrapped=False)) == (policy != "trivial")
    assert not view("strong").equal(view("weak"))
    assert view("strong").is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("policy", RANGES)
def test_a_gpus_way_gives_the_same_pixels(monkeypatch, policy):
    images = pixels(90, 3, 9, 7)
    images[::3, 0] = 7  # A constant channel has no contrast to stretch.
    expected = apply_policy(images, policy, seeded())
    monkeypatch.setattr(policies, "_apply_to_groups", policies._apply_all_and_select)
    assert apply_policy(images, policy, seeded()).equal(expected)
