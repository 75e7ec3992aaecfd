from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import (
    ChainDataset,
    DataLoader,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.cli import main
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.foreign import ForeignData
from lit_alt.data.splits import Split
from lit_alt.errors import InputError
from lit_alt.sharding import Shard
from tests.forked import run_python
from tests.helpers import (
    assert_same_run,
    error_of,
    fit,
    fit_arguments,
    result_of,
    rows_of,
    untimed,
    weights_of,
)
from tests.own_parts import Noisy, Plain

PLAIN = "--data=tests.own_parts.Plain", "--model.backbone=tests.own_parts.linear"
IMAGES, LABELS = torch.zeros(4, 8, 8, 3, dtype=torch.uint8), torch.tensor([0, 1, 0, 1])


def source_of(train, **members):
    loaders = {
        "train_dataloader": lambda _: train,
        "test_dataloader": lambda _: DataLoader(Noisy(5, start=90)),
    }
    return type("Mine", (LightningDataModule,), loaders | members)()


def splits_of(data):
    data.require_checks()
    return data.splits


def augmenter_of(data):
    return data.applied_preprocessing.augmenter(
        torch.Generator().manual_seed(0), Shard(), torch.float32
    )


def test_each_view_is_a_fresh_draw_of_the_same_image():
    data = ForeignData(Plain(noise=0.001))
    rows = torch.tensor([7, 3, 30])
    images, labels = data.splits.train.batch(rows)
    assert labels.tolist() == [7, 3, 0]
    assert torch.equal(images, data.splits.train.batch(rows)[0])
    augment, state = augmenter_of(data), torch.get_rng_state()
    views = [images, augment(images), *augment(torch.cat([images, images])).chunk(2)]
    assert len({float(view[0, 0, 0, 0]) for view in views}) == 4
    for view in views:
        assert (view.mean(dim=(1, 2, 3)) * 100).round().tolist() == [7, 3, 30]
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(InputError, match="Augment first"):
        augment(images + 1)


def test_an_unseeded_random_split_is_the_same_in_every_stage():
    splits = ForeignData(Plain()).splits
    values = [part.batch(torch.arange(len(part)))[0] for part in (splits.val, splits.test)]
    assert sorted((torch.cat(values)[:, 0, 0, 0] * 100).round().tolist()) == list(range(50, 68))


def test_a_subset_sampler_chooses_the_images():
    loader = DataLoader(Noisy(30), sampler=SubsetRandomSampler([29, 3, 4]))
    assert ForeignData(source_of(loader)).splits.train.labels.tolist() == [9, 3, 4]


def test_randomness_that_cannot_be_seeded_stays_random(capsys, caplog):
    class Unseeded(Noisy):
        def __getitem__(self, index):
            return np.random.default_rng().random((1, 8, 8)), index

    first, second = (ForeignData(source_of(DataLoader(Unseeded(10)))) for _ in range(2))
    assert "cannot be repeated exactly" in capsys.readouterr().err + caplog.text
    assert first.checksums == second.checksums
    images, _ = first.splits.train.batch(torch.arange(2))
    assert not torch.equal(augmenter_of(first)(images), images)


def test_a_plain_datamodule_trains_resumes_and_is_evaluated(capsys, monkeypatch):
    flags = *PLAIN, "--data.train_size=30", "--data.labelled_size=20", "--data.label_noise=0.2"
    flags += "--model.regularizer=PiModel", "--model.regularizer.noise=0"
    flags += ("--trainer.callbacks=tests.plugins.Interrupt",)
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", "3")
        with pytest.raises(InterruptedError):
            main(fit_arguments("resumed", *flags))
    result = result_of(fit("resumed", *flags))
    assert "one fixed draw" in capsys.readouterr().err
    assert result["sizes"] == {"train": 30, "labelled": 20, "val": 7, "test": 11}
    assert (result["heldout/count"], result["test/count"]) == (7, 11)
    assert result["train/consistency"] > 0  # Only their transform sets the two views apart.
    assert "bound/zero_one/certified" in result

    assert main(["fit", "--config=resumed/config.yaml", "--run_dir=repeated"]) == 0
    assert_same_run("resumed", "repeated")
    assert main(["predict", "--run_dir=resumed"]) == 0
    assert len(Path("resumed/predictions.csv").read_text().splitlines()) == 12
    validate = ["validate", "--run_dir=resumed"]
    assert "no longer gives the images" in error_of(capsys, [*validate, "--data.noise=0.2"])
    assert "data.train_size" in error_of(capsys, [*validate, "--data.train_size=25"])


def test_two_ranks_of_the_script_with_parts_from_the_working_folder():
    Path("bin").mkdir()
    Path("bin/lit-alt").write_text("from lit_alt.cli import main\nraise SystemExit(main())")
    Path("my_parts.py").write_text("from tests.own_parts import Plain, Untyped")
    flags = "--data={0}.Plain --model.backbone={0}.Untyped --trainer.precision=64-true"
    arguments = fit_arguments("two", *flags.format("my_parts").split(), "--trainer.devices=2")
    run_python(["bin/lit-alt", *arguments], ranks=2)
    fit("one", *flags.format("tests.own_parts").split())
    torch.testing.assert_close(weights_of("two"), weights_of("one"), rtol=0, atol=1e-10)
    two, one = (untimed(rows_of(name))[-1] for name in ("two", "one"))
    assert two == pytest.approx(one, abs=1e-9)
    assert (two["train/count"], two["heldout/count"]) == (40, 7)


@pytest.mark.parametrize(
    ("train", "members", "complaint"),
    [
        (DataLoader(ChainDataset([])), {}, "streams its data"),
        ([DataLoader(Noisy(10))] * 2, {}, "one plain DataLoader"),
        (DataLoader(Noisy(10), collate_fn=list), {}, "collate_fn"),
        (DataLoader(Noisy(10), batch_sampler=[[0]]), {}, "no batch_sampler"),
        (DataLoader(Noisy(2), sampler=WeightedRandomSampler([1, 2], 2)), {}, "WeightedRandom"),
        (DataLoader(Noisy(10)), {"on_after_batch_transfer": print}, "would never run"),
        (DataLoader(Noisy(10)), {"test_dataloader": lambda _: None}, "needs a val_dataloader"),
        (DataLoader(Noisy(10)), {"num_classes": 5}, "labels run from 0 to 9"),
        (DataLoader(Noisy(10)), {"setup": lambda *_: 1 / 0}, "setup failed. ZeroDivisionError"),
        (DataLoader(Noisy(0)), {}, "has no images"),
        (DataLoader(TensorDataset(IMAGES, LABELS)), {}, "must be a float tensor"),
        (DataLoader(TensorDataset(IMAGES / 1, LABELS / 1)), {}, "must be one int"),
        (DataLoader([{"image": 0, "label": 0}]), {}, "must be a pair"),
        (DataLoader([(torch.zeros(1, n, n), 0) for n in (8, 9)]), {}, "to one size"),
    ],
)
def test_what_the_adapter_cannot_follow_is_refused(train, members, complaint):
    with pytest.raises(InputError, match=complaint):
        ForeignData(source_of(train, **members))


def test_a_test_stage_that_replaces_the_training_transform_is_refused():
    dataset = Noisy(10)
    source = source_of(
        DataLoader(dataset), setup=lambda _, stage: setattr(dataset, "noise", stage == "fit")
    )
    with pytest.raises(InputError, match="changes the training set"):
        ForeignData(source)


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"num_classes": None}, "Mine has no num_classes"),
        ({"preprocessing": None}, "Mine has no preprocessing"),
        ({"__init__": lambda _: None}, "Call super"),
        ({"preprocessing": Preprocessing((1,) * 3, (0,) * 3, 0, False)}, "std above 0"),
        ({"preprocessing": Preprocessing((0.5,) * 3, (0.2,) * 3, 0, False)}, "Multiply both"),
        ({"split": (IMAGES, LABELS)}, "must return two splits"),
        ({"split": Split(IMAGES.numpy(), LABELS)}, "must be a tensor"),
        ({"split": Split(IMAGES / 255, LABELS)}, "must be torch.uint8"),
        ({"split": Split(IMAGES, LABELS.int())}, "must be torch.int64"),
        ({"split": Split(IMAGES.permute(0, 3, 1, 2), LABELS)}, "Put the channels last"),
        ({"split": Split(IMAGES[..., 0], LABELS)}, "add the axis"),
        ({"split": Split(IMAGES, LABELS[:3])}, "one class number for each"),
        ({"split": Split(IMAGES, LABELS + 1)}, "labels run from 1 to 2"),
    ],
)
def test_a_faulty_subclass_is_named(members, complaint):
    sound = {
        "num_classes": 2,
        "preprocessing": Preprocessing((128,) * 3, (64,) * 3, 0, False),
        "split": Split(IMAGES + 255, LABELS),
        "read": lambda self: (self.split, self.split),
    }
    with pytest.raises(InputError, match=complaint):
        splits_of(type("Mine", (ImageDataModule,), sound | members)())
