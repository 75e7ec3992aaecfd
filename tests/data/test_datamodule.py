import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lit_alt.data import Digits
from lit_alt.data.loaders import EpochOrder, EvaluationLoader, TrainingLoader
from lit_alt.data.splits import Split, balanced_rows, stratified_rows

class_sizes = st.lists(st.integers(1, 30), min_size=1, max_size=6).map(torch.tensor)


def numbered(count):
    """A split whose images and labels both give the row's number."""
    return Split(torch.arange(count).view(-1, 1, 1, 1), torch.arange(count))


class Numbered(Digits):
    def read(self):
        rows = torch.arange(500)
        whole = Split(rows.view(-1, 1, 1, 1), rows % 10)
        return whole.select(rows[:400]), whole.select(rows[400:])


def numbers(split):
    return set(split.images.flatten().tolist())


def chosen_per_class(choose, available, share):
    labels = torch.repeat_interleave(available)
    size = round(share * len(labels))
    rows = choose(labels, size, torch.Generator().manual_seed(0))
    assert len(rows.unique()) == size
    return labels[rows].bincount(minlength=len(available))


@given(class_sizes, st.floats(0, 1))
def test_balanced_subsets_are_level_until_a_class_runs_out(available, share):
    counts = chosen_per_class(balanced_rows, available, share)
    assert ((counts >= counts.max() - 1) | (counts == available)).all()


@given(class_sizes, st.floats(0, 1))
def test_stratified_subsets_keep_proportions(available, share):
    counts = chosen_per_class(stratified_rows, available, share)
    # Some one rate must round to every class's count.
    assert ((counts - 0.5) / available).max() <= ((counts + 0.5) / available).min() + 1e-6


def test_splits_are_disjoint_nested_and_balanced():
    splits = Numbered(train_size=200, val_size=50, test_size=30, labelled_size=20).splits
    assert numbers(splits.labelled) < numbers(splits.train)
    assert not numbers(splits.val) & numbers(splits.train)
    assert numbers(splits.test) == set((splits.test.ids + 400).tolist())
    assert splits.heldout is splits.val
    for split, each in (splits.train, 20), (splits.val, 5), (splits.test, 3), (splits.labelled, 2):
        assert split.labels.bincount().tolist() == [each] * 10


def test_reference_images_are_in_no_other_split():
    plain, splits = (Numbered(val_size=50, reference_size=size).splits for size in (0, 70))
    assert plain.reference is None
    assert numbers(splits.val) == numbers(plain.val)
    assert numbers(splits.reference) == numbers(plain.train) - numbers(splits.train)
    assert not numbers(splits.reference) & (numbers(splits.val) | numbers(splits.test))
    assert splits.reference.labels.bincount().tolist() == [7] * 10


def test_reference_images_repeat_beside_the_same_training_batches():
    plain, beside = (
        [batch for batch, _ in TrainingLoader(numbered(20), None, 8, EpochOrder(0), 0, 1, extra)]
        for extra in (None, numbered(5))
    )
    assert [batch.labels.tolist() for batch in beside] == [batch.labels.tolist() for batch in plain]
    assert [len(batch.reference) for batch in beside] == [8, 8, 4]
    assert torch.cat([b.reference for b in beside]).flatten().bincount().tolist() == [4] * 5
    assert all(batch.reference is None for batch in plain)


def test_subsets_follow_the_seed(monkeypatch):
    first, again = (numbers(Numbered(train_size=50).splits.train) for _ in range(2))
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    assert first == again != numbers(Numbered(train_size=50).splits.train)


def test_the_digits_test_set_is_the_same_for_every_seed(monkeypatch):
    first = Digits()
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    assert first.checksums == Digits().checksums
    assert (len(first.splits.train), len(first.splits.test)) == Digits.official_sizes


@pytest.mark.parametrize(
    "sizes",
    [
        {"train_size": 401},
        {"test_size": 101},
        {"val_size": 400},
        {"labelled_size": 401},
        {"reference_size": 300, "val_size": 100},
    ],
)
def test_more_images_than_exist(sizes):
    with pytest.raises(ValueError, match=f"data.{next(iter(sizes))} is"):
        _ = Numbered(**sizes).splits


def test_an_epoch_is_one_shuffled_pass_with_its_short_batch():
    loader = TrainingLoader(numbered(21), None, 8, EpochOrder(0), 0, 1)

    def order(epoch):
        loader.sampler.set_epoch(epoch)
        return [batch.labels.tolist() for batch, _ in loader]

    assert [len(batch) for batch in order(0)] == [8, 8, 5]
    assert sorted(row for batch in order(0) for row in batch) == list(range(21))
    assert order(0) != order(1) == order(1)


def test_labelled_images_repeat_beside_one_pass_over_the_unlabelled():
    batches = [b for b, _ in TrainingLoader(numbered(5), numbered(20), 8, EpochOrder(0), 0, 1)]
    assert torch.cat([b.labels for b in batches]).bincount().tolist() == [4] * 5
    assert torch.cat([b.unlabelled for b in batches]).flatten().bincount().tolist() == [1] * 20


@pytest.mark.parametrize("world_size", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 7, 501, 751])
def test_each_evaluation_image_comes_once(count, world_size):
    loaders = [EvaluationLoader(numbered(count), rank, world_size) for rank in range(world_size)]
    batches = [[labels for _, labels in loader] for loader in loaders]
    assert {len(own) for own in batches} == {len(loaders[0])}
    assert sorted(torch.cat([torch.cat(own) for own in batches]).tolist()) == list(range(count))


def test_the_training_sample_is_fixed_and_proportional():
    first, second = ([*Digits().train_sample_dataloader(100)] for _ in range(2))
    torch.testing.assert_close(first, second)
    assert first[0][1].bincount().tolist() == [10] * 10
