import os
from pathlib import Path

import pytest
import torch

from lit_alt.data import CIFAR10
from lit_alt.data.readers import cache, parquet
from tests.data.files import sample, samples, write_parquet


@pytest.fixture
def decoded(monkeypatch):
    """A list that grows with each image decoded."""
    monkeypatch.setenv("LIT_ALT_CACHE", "cache")
    monkeypatch.setattr(cache, "SMALLEST_CACHED_BYTES", 0)
    write_parquet(Path("data"), samples())
    rows, decode = [], parquet._decode
    monkeypatch.setattr(parquet, "_decode", lambda *cell: rows.append(cell) or decode(*cell))
    return rows


def checksums():
    return CIFAR10("data").checksums


def test_images_are_decoded_once(decoded):
    first, count = checksums(), len(decoded)
    assert (checksums(), len(decoded)) == (first, count)
    assert len(list(Path("cache").iterdir())) == 2


def test_a_replaced_file_is_read_afresh(decoded):
    checksums()
    dates = {path: path.stat().st_mtime_ns for path in Path("data").rglob("*.parquet")}
    other = sample(20, 10, seed=9)
    write_parquet(Path("data"), {**samples(), "train": other})
    for path, date in dates.items():
        os.utime(path, ns=(date, date))
    assert torch.equal(CIFAR10("data").splits.train.images, torch.as_tensor(other[0]))


@pytest.mark.parametrize("damage", ["flip", "cut"])
def test_a_damaged_cache_is_rebuilt(decoded, damage):
    first = checksums()
    for path in Path("cache").iterdir():
        contents = bytearray(path.read_bytes())
        contents[len(contents) // 2] ^= 1
        path.write_bytes(contents if damage == "flip" else contents[:1000])
    assert checksums() == first
    decoded.clear()
    assert (checksums(), decoded) == (first, [])


@pytest.mark.parametrize("place", ["", "file/cache"])
def test_it_works_without_a_cache(decoded, monkeypatch, place):
    Path("file").touch()
    monkeypatch.setenv("LIT_ALT_CACHE", place)
    assert checksums() == checksums()
    assert sorted(os.listdir()) == ["data", "file"]  # noqa: PTH208
