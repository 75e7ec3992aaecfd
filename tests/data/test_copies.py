import pytest
import torch

from lit_alt.data import ImageDataModule, Preprocessing, Split
from lit_alt.data.copies import copies_among, first_copies, image_keys
from lit_alt.data.overview import log_overview
from lit_alt.data.rules import FIRST_RULE, SECOND_RULE
from lit_alt.data.splits import share_of_each_class, stratified_rows
from lit_alt.errors import InputError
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
    assert data.met_images.heldout.equal(seen[0])
    assert data.met_images.counts == {"heldout": seen[0].sum(), "test": seen[1].sum()}
    assert 0 < seen[0].sum() < 20


@pytest.mark.parametrize("seed", range(5))
def test_a_new_split_keeps_copies_together(seed):
    data = Coins(val_size=20, reference_size=10, keep_copies=True)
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
    data = Coins(keep_copies=True)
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


class Given(Coins):
    def __init__(self, train, test, **keys):
        super().__init__(**keys)
        self.sets, self.seed = (train, test), 0

    def read(self):
        return self.sets


def distinct(labels, first=0):
    """Images whose first pixel is their number."""
    images = torch.zeros(len(labels), 2, 2, 1, dtype=torch.uint8)
    images[:, 0, 0, 0] = torch.arange(first, first + len(labels))
    return Split(images, torch.tensor(labels))


def test_training_copies_of_supplied_test_images_are_left_out_and_counted(said):
    sets = distinct([0, 1] * 10), distinct([0, 1] * 5, first=16)
    data = Given(*sets)
    assert data.splits.train.ids.tolist() == list(range(16))
    assert data.met_images.counts == {"heldout": 0, "test": 0, "left_out_of_training": 4}
    assert data.corrections() == ["copies left out"]
    log_overview(data)
    assert "Left out: 4 training images" in said.text

    for kept in Given(*sets, keep_copies=True), Given(*sets).for_run(0, SECOND_RULE):
        assert (len(kept.splits.train), kept.met_images.counts["test"]) == (20, 4)
        assert kept.corrections() == []
        assert kept.met_images.left_out_of_bounds.equal(data.met_images.left_out_of_bounds)
    assert data.met_images.left_out_of_bounds.tolist() == [True] * 4 + [False] * 6


def test_copies_that_empty_a_class_are_refused():
    with pytest.raises(InputError, match=r"class number 1.*data\.keep_copies"):
        _ = Given(distinct([0, 0, 0, 1]), distinct([1, 0], first=3)).splits


def test_a_subset_of_unequal_classes_keeps_their_shares():
    def sizes(data):
        return data.splits.train.labels.bincount().tolist(), data.corrections()

    unequal, test = distinct([0] * 120 + [1] * 20), distinct([0, 1], first=200)
    assert sizes(Given(unequal, test, train_size=28)) == ([24, 4], ["class shares"])
    assert sizes(Given(unequal, test, train_size=28, balance_train=True)) == ([14, 14], [])
    assert sizes(Given(unequal, test, train_size=28).for_run(0, SECOND_RULE)) == ([14, 14], [])
    assert sizes(Given(distinct([0] * 34 + [1] * 26), test, train_size=28)) == ([14, 14], [])


def test_looking_for_corrections_changes_no_random_draw():
    class Shuffled(Coins):
        def read(self):
            whole = distinct([0, 1] * 10).select(torch.randperm(20))
            return whole.select(torch.arange(15)), whole.select(torch.arange(15, 20))

    def weights_and_images(looks):
        torch.manual_seed(0)
        data = Shuffled().for_run(0)
        if looks:
            data.corrections()
        return torch.rand(3).tolist(), data.checksums

    assert weights_and_images(looks=True) == weights_and_images(looks=False)
