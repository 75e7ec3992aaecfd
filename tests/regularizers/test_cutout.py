import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from lit_alt.errors import InputError
from lit_alt.regularizers import Step
from lit_alt.regularizers.cutout import RandomCutout, draw_centres, mask_squares


def step():
    return Step(0.0, torch.Generator().manual_seed(0), lambda images: images)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 15), st.data())
def test_mask_matches_the_definition(height, width, size, data):
    row, column = data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))
    images = torch.rand(1, 2, height, width) + 1
    expected = images.clone()
    for y in range(height):
        for x in range(width):
            if row - size / 2 <= y < row + size / 2 and column - size / 2 <= x < column + size / 2:
                expected[..., y, x] = 0
    assert torch.equal(mask_squares(images, torch.tensor([[row, column]]), size), expected)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (4, 4), (3, 5), (6, 2)])
def test_a_size_is_refused_exactly_if_every_centre_blanks_the_image(height, width):
    centres = torch.cartesian_prod(torch.arange(height), torch.arange(width))
    images = torch.ones(len(centres), 1, height, width)
    for size in range(1, 14):
        if mask_squares(images, centres, size).any():
            RandomCutout(size, "per_image")(images, step())
        else:
            with pytest.raises(InputError, match=f"size {size} blanks the whole"):
                RandomCutout(size, "per_image")(images, step())


def test_centres_are_uniform_over_all_pixels():
    centres = draw_centres(torch.empty(12_000, 1, 4, 6), step(), "per_image")
    pixels, counts = centres.unique(dim=0, return_counts=True)
    assert pixels.tolist() == [[row, column] for row in range(4) for column in range(6)]
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(("masks", "shared_by_all"), [("per_batch", True), ("per_image", False)])
def test_who_shares_a_mask(masks, shared_by_all):
    masked = RandomCutout(8, masks)(torch.ones(16, 3, 32, 32), step())
    assert (len(masked.unique(dim=0)) == 1) == shared_by_all


def test_default_size_is_half_the_image():
    masked = RandomCutout(None, "per_image")(torch.ones(100, 1, 12, 12), step())
    assert (masked == 0).sum(dim=(1, 2, 3)).max() == 36


@pytest.mark.parametrize("masks", ["per_batch", "per_image"])
def test_masking_keeps_channels_last(masks):
    images = torch.ones(4, 3, 8, 8).contiguous(memory_format=torch.channels_last)
    assert RandomCutout(4, masks)(images, step()).is_contiguous(memory_format=torch.channels_last)
