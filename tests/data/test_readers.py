import os
import pickle
import shutil

import numpy as np
import pytest

from lit_alt.data import CIFAR10, CIFAR100, SVHN
from lit_alt.errors import InputError
from tests.data.files import assert_holds, samples, write_cifar, write_parquet, write_svhn


def refusal(data):
    with pytest.raises(InputError) as caught:
        data.read()
    return str(caught.value)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("benchmark", [CIFAR10, CIFAR100])
def test_official_cifar_files(tmp_path, benchmark, packed):
    splits = samples(benchmark.num_classes)
    write_cifar(tmp_path, splits, benchmark.num_classes, packed)
    assert_holds(benchmark(tmp_path), splits)


def test_root_may_be_the_unpacked_folder(tmp_path):
    assert_holds(CIFAR10(write_cifar(tmp_path, samples())), samples())


def test_a_whole_archive_wins_over_a_part_unpacked(tmp_path):
    write_cifar(tmp_path, samples(), packed=True)
    (write_cifar(tmp_path, samples()) / "data_batch_3").unlink()
    assert_holds(CIFAR10(tmp_path), samples())


def test_svhn_label_10_is_the_digit_0(tmp_path):
    write_svhn(tmp_path, samples())
    assert_holds(SVHN(tmp_path), samples())
    assert SVHN(tmp_path).splits.test.labels.tolist() == list(range(10))


@pytest.mark.parametrize(
    ("benchmark", "folder", "columns"),
    [
        (CIFAR10, ".", ("img", "label")),
        (CIFAR10, "plain_text", ("img", "label")),
        (CIFAR10, "cifar10/data", ("img", "label")),
        (CIFAR100, "cifar100", ("img", "fine_label")),
        (SVHN, "svhn/cropped_digits", ("image", "label")),
    ],
)
def test_parquet_shards(tmp_path, benchmark, folder, columns):
    splits = samples(benchmark.num_classes)
    write_parquet(tmp_path / folder, {**splits, "extra": splits["test"]}, columns, shards=3)
    assert_holds(benchmark(tmp_path), splits)


def test_real_cifar_100(shared):
    splits = CIFAR100(shared / "data" / "cifar100").splits
    assert splits.train.labels.bincount().tolist() == [500] * 100
    assert splits.test.labels.bincount().tolist() == [100] * 100
    pixels = splits.train.images[:10_000].flatten(0, 2).double()
    assert pixels.mean(dim=0).tolist() == pytest.approx(CIFAR100.preprocessing.mean, abs=1)
    assert pixels.std(dim=0).tolist() == pytest.approx(CIFAR100.preprocessing.std, abs=1)


def flip_a_byte(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "error page": lambda data: b"<html><body>503 Service Unavailable</body></html>" * 9,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize(
    ("benchmark", "write", "name"),
    [
        (CIFAR10, write_cifar, "cifar-10-batches-py/data_batch_2"),
        (CIFAR10, lambda *given: write_cifar(*given, packed=True), "cifar-10-python.tar.gz"),
        (CIFAR10, write_parquet, "test-00000-of-00001.parquet"),
        (SVHN, write_svhn, "train_32x32.mat"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, benchmark, write, name, damage):
    write(tmp_path, samples())
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    assert str(tmp_path / name) in refusal(benchmark(tmp_path))


def test_one_wrong_bit_in_an_archive_is_noticed(tmp_path):
    archive = write_cifar(tmp_path, samples(), packed=True)
    archive.write_bytes(flip_a_byte(archive.read_bytes()))
    assert archive.name in refusal(CIFAR10(tmp_path))


def test_another_data_sets_shards_are_refused(tmp_path):
    write_parquet(tmp_path, samples(100), ("img", "fine_label"))
    assert "fine_label" in refusal(CIFAR10(tmp_path))


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        (np.arange(20), "labels from 0 to 19"),
        (np.full(20, -1), "-1"),
        (np.full(20, None), "missing"),
    ],
)
def test_impossible_labels_are_refused(tmp_path, labels, complaint):
    write_parquet(tmp_path, {**samples(), "train": (samples()["train"][0], labels)})
    assert complaint in refusal(CIFAR10(tmp_path))


def test_images_of_another_size_are_refused(tmp_path):
    images, labels = samples()["test"]
    write_parquet(tmp_path, {**samples(), "test": (images[:, :28, :28], labels)})
    assert "(28, 28)" in refusal(CIFAR10(tmp_path))


@pytest.mark.parametrize(
    "copy", ["train-00000-of-00001 (1).parquet", "train-00001-of-00002.parquet"]
)
def test_repeated_shards_are_refused(tmp_path, copy):
    write_parquet(tmp_path, samples())
    shutil.copy(tmp_path / "train-00000-of-00001.parquet", tmp_path / copy)
    assert copy in refusal(CIFAR10(tmp_path))


def test_a_missing_split_is_named(tmp_path):
    write_svhn(tmp_path, {"train": samples()["train"]})
    SVHN(tmp_path).prepare_data()
    assert "no test images" in refusal(SVHN(tmp_path))


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (write_cifar(tmp_path, samples()) / "data_batch_1").write_bytes(pickle.dumps(MakesAFolder()))
    assert "mkdir" in refusal(CIFAR10(tmp_path))
    assert not (tmp_path / "ran").exists()
