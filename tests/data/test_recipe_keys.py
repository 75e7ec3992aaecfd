"""data.padding, pad_mode, flip_order, drop_last and split_seed, and the ids of images."""

import pytest
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, TensorDataset, random_split

from lit_alt.data import Digits, ImageDataModule, Preprocessing, Split
from lit_alt.data.foreign import ForeignData
from lit_alt.errors import InputError
from lit_alt.module.soft_labels import SoftLabels
from lit_alt.module.step_inputs import apply_recipe

GENERATOR = torch.Generator().manual_seed(0)
IMAGES = torch.randint(1, 256, (440, 6, 6, 1), generator=GENERATOR, dtype=torch.uint8)
LABELS = torch.arange(440) % 4


class Noise(ImageDataModule):
    num_classes = 4
    preprocessing = Preprocessing((0.0,), (1.0,), padding=0, flip=True)

    def read(self):
        return Split(IMAGES[:400], LABELS[:400]), Split(IMAGES[400:], LABELS[400:])


class SplitAtRandom(LightningDataModule):
    def setup(self, stage):
        whole = TensorDataset(IMAGES[:24].permute(0, 3, 1, 2).float(), LABELS[:24])
        self.train, self.test = random_split(whole, [16, 8])

    def train_dataloader(self):
        return DataLoader(self.train, batch_size=8)

    def test_dataloader(self):
        return DataLoader(self.test)


def steps(data, epoch=0, rank=0, ranks=1):
    loader = data.train_dataloader()
    loader.sampler.set_epoch(epoch)
    loader.rank, loader.world_size = rank, ranks
    for number, (batch, shard) in enumerate(loader):
        generator = torch.Generator().manual_seed(100 * epoch + number)
        yield apply_recipe(data, SoftLabels(), batch, generator, shard, torch.float32, epoch)


def mirrored(data, epoch, choose=lambda batch: batch.images, ranks=1):
    """Whether each image is mirrored, by id: in a first view, one that shares it, and a third."""
    found = torch.zeros(3, 400, dtype=torch.bool)
    for rank in range(ranks):
        for batch, augment in steps(data, epoch, rank, ranks):
            images = choose(batch)
            views = augment(images), augment(images, same_flip=True), augment(images)
            for row, view in enumerate(views):
                found[row, batch.ids] = (view == images.flip(3)).flatten(1).all(1)
    return found


@pytest.mark.parametrize("choose", [lambda batch: batch.images, lambda batch: batch.images.clone()])
def test_flips_start_at_random_and_then_alternate(choose):
    data = Noise(flip_order="alternating").for_run(0)
    first, second, third = (mirrored(data, epoch, choose) for epoch in range(3))
    assert torch.equal(second, ~first)
    assert torch.equal(third, first)
    assert torch.equal(first[0], first[1])
    other_seed = mirrored(Noise(flip_order="alternating").for_run(1), 0, choose)[0]
    for coins in first[0], first[0] ^ first[2], first[0] ^ other_seed, first[0] ^ first[0].roll(1):
        assert 160 < coins.sum() < 240
    assert torch.equal(mirrored(data, 0, choose, ranks=2), first)


@pytest.mark.parametrize(
    ("keys", "repeated"), [({"labelled_size": 8}, "images"), ({"reference_size": 8}, "reference")]
)
def test_an_image_that_an_epoch_repeats_is_seen_both_ways_in_it(keys, repeated):
    seen = set()
    for batch, augment in steps(Noise(flip_order="alternating", **keys).for_run(0)):
        views = augment(getattr(batch, repeated))
        seen |= {view.numpy().tobytes() for view in views}
    assert len(seen) == 2 * 8


def test_a_data_set_without_flips_gets_none():
    data = Digits(flip_order="alternating", padding=0, mean=0, std=1).for_run(0)
    batch, augment = next(steps(data, epoch=1))
    assert torch.equal(augment(batch.images), batch.images.float())


@pytest.mark.parametrize(("pad_mode", "has_black"), [("zeros", True), ("reflect", False)])
def test_any_data_set_takes_a_shift(pad_mode, has_black):
    keys = {"padding": 2, "pad_mode": pad_mode}
    for data in Noise(**keys).for_run(0), ForeignData(SplitAtRandom(), seed=0, **keys):
        batch, augment = next(steps(data))
        views = augment(batch.images)
        assert not torch.equal(views.sum((1, 2, 3)), batch.images.sum((1, 2, 3)).float())
        assert bool((views == 0).any()) == has_black


@pytest.mark.parametrize(
    "keys",
    [
        {"padding": -1},
        {"padding": 4},
        {"pad_mode": "wrap"},
        {"flip_order": "x"},
        {"split_seed": -1},
    ],
)
def test_bad_values_are_refused(keys):
    with pytest.raises(InputError, match=f"data.{next(iter(keys))} must be"):
        _ = Noise(**keys).for_run(0).splits


def test_a_foreign_datamodule_cannot_alternate_its_flips():
    with pytest.raises(InputError, match=r"data\.flip_order"):
        ForeignData(SplitAtRandom(), flip_order="alternating")


@pytest.mark.parametrize(("size", "batches"), [(130, [64, 64]), (128, [64, 64]), (40, [40])])
def test_a_short_last_batch_is_dropped_unless_it_is_alone(size, batches):
    data = Noise(train_size=size, drop_last=True).for_run(0)
    assert [len(batch.ids) for batch, _ in steps(data)] == batches
    assert (len(data.train_dataloader()), data.epoch_size) == (len(batches), sum(batches))


SUBSETS = {"train_size": 200, "val_size": 40, "test_size": 20, "labelled_size": 80}


def test_ids_lead_back_to_the_whole_sets():
    data = Noise(**SUBSETS, label_noise=0.5, unlabelled_ratio=2).for_run(0)
    for name, offset in ("train", 0), ("labelled", 0), ("val", 0), ("test", 400):
        split = getattr(data.splits, name)
        assert torch.equal(split.images, IMAGES[split.ids + offset])
        assert torch.equal(split.clean_labels, LABELS[split.ids + offset])
    assert not torch.equal(data.splits.labelled.labels, data.splits.labelled.clean_labels)
    for batch, _ in steps(data, rank=1, ranks=2):
        assert torch.equal(batch.images[:, 0], IMAGES[batch.ids][..., 0])
        assert torch.equal(batch.unlabelled[:, 0], IMAGES[batch.unlabelled_ids][..., 0])


def test_one_split_seed_gives_every_seed_the_same_images_and_noise():
    def noise(seed, **keys):
        return Noise(**SUBSETS, label_noise=0.5, **keys).for_run(seed)

    def foreign(seed, **keys):
        return ForeignData(SplitAtRandom(), seed=seed, train_size=12, **keys)

    for make in noise, foreign:
        fixed, plain = make(1, split_seed=7), make(7)
        assert fixed.checksums == plain.checksums != make(1).checksums
        assert torch.equal(fixed.splits.labelled.ids, plain.splits.labelled.ids)
        assert not torch.equal(next(steps(fixed))[0].ids, next(steps(plain))[0].ids)
