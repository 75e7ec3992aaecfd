import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from torchvision.transforms import functional

from lit_alt.augmentation.preprocessing import crop_and_flip
from lit_alt.data import CIFAR10, CIFAR100, SVHN
from lit_alt.sharding import Shard


def augment(benchmark, images, shard=Shard()):
    generator = torch.Generator().manual_seed(0)
    return benchmark.preprocessing.augmenter(generator, shard, torch.float32)(images)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 4), st.integers(0, 99))
def test_crops_equal_torchvisions_image_by_image(height, width, padding, seed):
    reflects = seed % 2 and padding < min(height, width)
    mode, theirs = ("reflect", "reflect") if reflects else ("zeros", "constant")
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(1, 256, (5, 3, height, width), generator=generator).byte()
    tops, lefts = torch.randint(2 * padding + 1, (2, 5), generator=generator)
    flips = torch.rand(5, generator=generator) < 0.5
    batch = crop_and_flip(images, padding, tops, lefts, flips, mode)
    for actual, image, top, left, flip in zip(batch, images, tops, lefts, flips, strict=True):
        padded = functional.pad(image, padding, padding_mode=theirs)
        window = functional.crop(padded, top, left, height, width)
        assert torch.equal(actual, functional.hflip(window) if flip else window)


@pytest.mark.parametrize(
    ("benchmark", "padding", "flips"), [(CIFAR10, 4, 2), (CIFAR100, 4, 2), (SVHN, 2, 1)]
)
def test_crops_are_uniform_and_svhn_is_never_flipped(benchmark, padding, flips):
    image = torch.zeros(1, 3, 12, 12, dtype=torch.uint8)
    image[..., 5, 5:7] = torch.tensor([255, 100])  # Bright on the left, unless flipped.
    views = augment(benchmark, image.expand(6000, -1, -1, -1))[:, 0].flatten(1)
    pairs, counts = views.topk(2).indices.unique(dim=0, return_counts=True)
    assert len(pairs) == (2 * padding + 1) ** 2 * flips
    assert (pairs[:, 0] > pairs[:, 1]).sum() == (2 * padding + 1) ** 2 * (flips - 1)
    assert chisquare(counts).pvalue > 0.001


def test_padding_is_black_before_normalisation_and_the_layout_channels_last():
    views = augment(SVHN, torch.full((50, 3, 8, 8), 255, dtype=torch.uint8))
    assert views.unique().tolist() == [-1, 1]
    assert views.is_contiguous(memory_format=torch.channels_last)


@given(st.integers(1, 9), st.integers(2, 4), st.integers(1, 2))
def test_an_image_gets_the_same_crop_on_any_number_of_ranks(size, world_size, batches):
    images = torch.randint(256, (batches, size, 3, 6, 6)).byte()
    whole = augment(CIFAR10, images.flatten(0, 1)).unflatten(0, (batches, size))
    shards = [Shard(rank, world_size, size) for rank in range(world_size)]
    for shard in shards:
        local = augment(CIFAR10, images[:, shard.rows].flatten(0, 1), shard)
        assert torch.equal(local, whole[:, shard.rows].flatten(0, 1))
    assert sum(shard.weight for shard in shards) == pytest.approx(world_size)
