import numpy as np
import pytest
import torch
from scipy.stats import binomtest, ks_2samp
from torch.utils.data import DataLoader

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.cli import main
from lit_alt.data import Digits, Split
from lit_alt.module import Classifier
from lit_alt.regularizers import Standard
from lit_alt.training.fit import fit as fit_parts
from tests.callbacks.own_modules import own_trainer
from tests.helpers import (
    TINY,
    fit,
    parts_of,
    printed_metrics,
    result_of,
    rows_of,
    untimed,
    weights_of,
)
from tests.plugins import NoBatchNorm


def test_terms_match_an_independent_computation():
    flags = "--data.train_size=300", "--data.labelled_size=200", "--bounds.gamma=2"
    parts = parts_of(
        [*TINY, "--run_dir=run", *flags, "--trainer.max_epochs=4", "--bounds.delta=0.1"]
    )
    fit_parts(parts)

    def margins(split):
        logits = parts.model.eval()((split.images.permute(0, 3, 1, 2) - 73.3) / 90.3).tolist()
        pairs = zip(logits, split.labels.tolist(), strict=True)
        return np.array([row[y] - max(row[:y] + row[y + 1 :]) for row, y in pairs])

    splits = parts.data.splits
    train, heldout = margins(splits.labelled), margins(splits.test)
    distance = ks_2samp(train.clip(0, 2), heldout.clip(0, 2)).statistic
    test = binomtest(int((heldout <= 0).sum()), 61, alternative="less")
    expected = {
        "bound/train_count": 200,
        "bound/zero_one/train": (train <= 0).mean(),
        "bound/zero_one/heldout": (heldout <= 0).mean(),
        "bound/zero_one/direct": test.proportion_ci(0.9).high,
        "bound/ramp/train": (1 - train / 2).clip(0, 1).mean(),
        "bound/ramp/heldout": (1 - heldout / 2).clip(0, 1).mean(),
        "bound/ramp/product": distance,
    }
    row = rows_of("run")[-1]
    assert {key: row[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    assert 0 < distance < 1


def test_the_inequalities_hold_on_a_real_run(finished_run):
    for row in rows_of(finished_run):
        assert row["bound/zero_one/heldout"] == row["heldout/error"]
        for loss in "bound/zero_one/", "bound/ramp/", "bound/clipped_ce/":
            assert abs(row[loss + "heldout"] - row[loss + "train"]) <= row[loss + "product"] + 1e-15
            assert row[loss + "heldout"] <= row[loss + "direct"] <= row[loss + "certified"]


def test_measuring_does_not_change_training():
    dropout = "--model.backbone.dropout=0.2"
    on, off = fit("on", dropout), fit("off", dropout, "--bounds.every_n_epochs=0")
    torch.testing.assert_close(weights_of(on), weights_of(off), rtol=0, atol=0)
    assert not any("bound" in key for row in rows_of(off) for key in row)


def test_a_sample_at_the_interval_and_every_image_at_the_end(tmp_path):
    flags = "--data.train_size=1200", "--trainer.limit_train_batches=1", "--trainer.max_epochs=5"
    rows = rows_of(
        fit(tmp_path, *flags, "--bounds.every_n_epochs=2", "--trainer.num_sanity_val_steps=1")
    )
    assert [row.get("bound/train_count") for row in rows] == [None, 120, None, 120, 1200]
    assert [row.get("variation/count") for row in rows] == [None, 3, None, 3, 24]


def test_the_final_weights_are_measured_whatever_the_validation_interval(tmp_path):
    rows = rows_of(fit(tmp_path, "--trainer.max_epochs=3", "--trainer.check_val_every_n_epoch=2"))
    assert ["bound/ramp/product" in row for row in rows] == [False, True, True]


def test_with_weight_averaging_the_record_is_the_checkpoints(tmp_path, capsys):
    averaging = "{class_path: EMAWeightAveraging, init_args: {decay: 0.8}}"
    flags = "--trainer.max_epochs=6", "--data.val_size=50", f"--trainer.callbacks={averaging}"
    result = result_of(fit(tmp_path, *flags))
    for command in "validate", "test":
        capsys.readouterr()
        assert main([command, f"--run_dir={tmp_path}"]) == 0
        (again,) = untimed([printed_metrics(capsys.readouterr().out)])
        assert again == pytest.approx({key: result[key] for key in again}, rel=1e-5)


class OwnLoaderWithCopies(Digits):
    def read(self):
        train, test = super().read()
        images = torch.cat([train.images[:20], test.images[:30]])
        labels = torch.cat([train.labels[:20], test.labels[:30]])
        return Split(train.images[:40], train.labels[:40]), Split(images, labels)

    def val_dataloader(self):
        return DataLoader(list(super().val_dataloader()), batch_size=None)


def test_copies_stay_out_of_the_bounds_under_a_subclasss_own_loader():
    bounds = GeneralizationBounds(variation_images=0)
    model = Classifier(NoBatchNorm(10, 1), Standard())
    own_trainer(bounds).validate(model, datamodule=OwnLoaderWithCopies(), verbose=False)
    assert (model.epoch_metrics["heldout/count"], bounds.terms["bound/heldout_count"]) == (50, 30)
