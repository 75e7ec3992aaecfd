"""Where lit_alt makes the test split, an image's side depends on that image alone."""

import numpy as np
import pytest

from lit_alt.data.copies import copies_among
from tests.data.custom.samples import custom

IMAGES = np.random.default_rng(0).integers(256, size=(330, 12, 12), dtype=np.uint8)


def sides(path, rows, labels, **settings):
    """The data, and the rows of IMAGES that it tests on."""
    np.savez(path, x=IMAGES[rows], y=labels)
    data = custom(path, **settings)
    places = (int(name.partition("]")[0].removeprefix("x[")) for name in data.file_names("test"))
    return data, {int(rows[place]) for place in places}


def test_adding_removing_reordering_relabelling_and_rescaling_move_no_image(tmp_path):
    rows = np.arange(300)
    first, tested = sides(tmp_path / "a.npz", rows, rows % 3)
    assert 40 < len(tested) < 80
    assert first.corrections() == ["test share by content"]

    rows = np.random.default_rng(1).permutation(np.arange(30, 330))
    second, later = sides(tmp_path / "b.npz", rows, rows % 4, image_size=16)
    assert later & set(range(300)) == tested - set(range(30))
    assert copies_among(second.splits.train, first.splits.train).sum() == 270 - len(
        tested - set(range(30))
    )
    assert later < sides(tmp_path / "b.npz", rows, rows % 4, test_fraction=0.4)[1]


@pytest.mark.parametrize("fraction", [0.01, 0.2, 0.99])
def test_every_class_of_two_different_images_is_on_both_sides(tmp_path, fraction):
    rows = np.array([*range(41), 40])
    data, _ = sides(tmp_path / "a.npz", rows, rows // 2, test_fraction=fraction)
    assert data.splits.train.labels.bincount().tolist() == [1] * 20 + [2]
    assert data.splits.test.labels.bincount().tolist() == [1] * 20
