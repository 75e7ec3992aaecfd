"""Within a sweep, a folder of images is decoded once for each way of reading it."""

from unittest import mock

from lit_alt.data.custom import loading
from lit_alt.utils.read_once import reading_once
from tests.data.custom.samples import custom, write_all


def seen(root, **settings):
    data = custom(root, **settings)
    return data.checksums, data.class_names, data.corrections(), data.file_names("test")


def test_further_runs_get_the_same_data_without_decoding(tmp_path):
    root = write_all(tmp_path / "images", ["train"])
    ways = [{}, {"image_size": 12}, {"test_fraction": 0.5}]
    expected = [seen(root, **way) for way in ways]
    assert expected[0][2]  # The test split is one that an earlier rule drew otherwise.
    with reading_once(), mock.patch.object(loading, "load", wraps=loading.load) as decode:
        assert [seen(root, **way) for way in ways * 2] == expected * 2
    assert decode.call_count == len(ways)
