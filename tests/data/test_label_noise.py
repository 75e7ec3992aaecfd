import pytest
import torch

from lit_alt.data import Digits


@pytest.mark.parametrize("chance", [0.3, 1.0])
def test_that_share_of_training_labels_is_drawn_again(chance):
    clean, noisy = (Digits(val_size=100, label_noise=p).splits for p in (0, chance))
    changed = (noisy.train.labels != clean.train.labels).double().mean()
    assert changed == pytest.approx(0.9 * chance, abs=0.04)
    assert noisy.labelled is noisy.train
    assert torch.equal(noisy.train.images, clean.train.images)
    assert noisy.val.checksum() == clean.val.checksum()
    assert noisy.test.checksum() == clean.test.checksum()


def test_the_noise_follows_the_seed_and_keeps_the_labelled_images(monkeypatch):
    def labelled(noise):
        return Digits(labelled_size=50, label_noise=noise).splits.labelled

    clean, noisy, whole = labelled(0), labelled(1), Digits(label_noise=1).checksums
    assert torch.equal(noisy.images, clean.images)
    assert clean.checksum() != noisy.checksum() == labelled(1).checksum()
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    assert Digits(label_noise=1).checksums != whole


@pytest.mark.parametrize("chance", [-0.1, 20, float("nan")])
def test_it_is_a_probability(chance):
    with pytest.raises(ValueError, match="label_noise"):
        Digits(label_noise=chance)
