import pytest
import torch

from lit_alt.data import ImageDataModule, Preprocessing, Split
from lit_alt.data.copies import copies_among, first_copies, image_keys
from lit_alt.data.overview import log_overview
from lit_alt.data.rules import FIRST_RULE
from lit_alt.data.splits import share_of_each_class, stratified_rows
from lit_alt.utils.seeding import seeded_generator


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
    data = Coins(val_size=20, reference_size=10, train_size=15).for_run(0, FIRST_RULE)
    splits = data.splits
    seen = [
        brute_force(split, splits.train).any(1) | brute_force(split, splits.reference).any(1)
        for split in (splits.val, splits.test)
    ]
    assert data.heldout_copies.equal(seen[0])
    assert data.copy_counts == {"heldout": seen[0].sum(), "test": seen[1].sum()}
    assert 0 < seen[0].sum() < 20


@pytest.mark.parametrize("seed", range(5))
def test_a_new_split_keeps_copies_together(seed):
    data = Coins(val_size=20, reference_size=10)
    data.seed = seed
    train, val, reference = data.splits.train, data.splits.val, data.splits.reference
    assert (len(train), len(val), len(reference)) == (30, 20, 10)
    for one, other in (train, val), (train, reference), (val, reference):
        assert not brute_force(one, other).any()

    whole = coins(60, seed)
    tested = share_of_each_class(whole.labels, 0.3, first_copies(whole))
    assert tested.sum() == 18
    assert not brute_force(whole.select(tested), whole.select(~tested)).any()


def test_with_no_copies_both_rules_choose_the_same_rows():
    labels, own = torch.arange(50) % 7 % 3, torch.arange(50)
    assert share_of_each_class(labels, 0.2, own).equal(share_of_each_class(labels, 0.2))
    rows = [stratified_rows(labels, 9, seeded_generator(0), first) for first in (own, None)]
    assert rows[0].equal(rows[1])


def test_the_overview_counts_each_split_and_names_every_copy(tmp_path, said):
    said.set_level("INFO", "lit_alt")
    data = Coins()
    log_overview(data, tmp_path / "copies.txt")
    train, test = data.splits.train, data.splits.test
    seen = brute_force(test, train).any(1)
    repeated = brute_force(test, test).tril(-1).any(1)
    blank = (test.images.flatten(1).float().std(1) == 0).sum()
    assert f"test 30 15 {blank} {repeated.sum()} {seen.sum()}" in " ".join(said.text.split())
    assert f"{repeated.sum()} held-out images repeat another" in said.text
    assert "2 classes: 0, 1" in said.text
    names = [f"test image {row}" for row in seen.nonzero()[:, 0].tolist()]
    assert (tmp_path / "copies.txt").read_text().splitlines() == names
