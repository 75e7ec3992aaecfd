import pytest
import torch

from lit_alt.data import ImageDataModule, Preprocessing, Split
from lit_alt.data.copies import copies_among, first_copies, image_keys


def coins(count, seed):
    """Images of so few kinds that some are copies."""
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(2, (count, 2, 3, 1), generator=generator, dtype=torch.uint8)
    return Split(images, torch.arange(count) % 2)


def brute_force(split, other):
    return (split.images[:, None] == other.images).flatten(2).all(2)


class Coins(ImageDataModule):
    num_classes = 2
    preprocessing = Preprocessing((0.0,), (1.0,), 0, flip=False)

    def read(self):
        return coins(60, 0), coins(30, 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_comparing_all_pairs(seed):
    one, other = coins(40, seed), coins(30, seed + 10)
    assert copies_among(one, None, other).equal(brute_force(one, other).any(1))
    assert first_copies(one).equal(brute_force(one, one).int().argmax(1))


def test_keys_do_not_depend_on_strides_or_labels():
    split = coins(5, 0)
    strided = split.images.transpose(1, 2).contiguous().transpose(1, 2)
    assert image_keys(Split(strided, 1 - split.labels)) == image_keys(split)
    assert image_keys(split.select(torch.arange(0))) == []


def test_a_datamodule_marks_copies_of_training_and_reference_images():
    data = Coins(val_size=20, reference_size=10, train_size=15)
    splits = data.splits
    seen = [
        brute_force(split, splits.train).any(1) | brute_force(split, splits.reference).any(1)
        for split in (splits.val, splits.test)
    ]
    assert data.heldout_copies.equal(seen[0])
    assert data.copy_counts == {"heldout": seen[0].sum(), "test": seen[1].sum()}
    assert 0 < seen[0].sum() < 20
