import os
from pathlib import Path
from unittest import mock

from lit_alt.utils.read_once import FOLDER_VARIABLE, read_once, reading_once


def test_a_value_is_read_once_for_each_key_and_only_inside_the_block():
    read = mock.Mock(side_effect=[[1], [2], [3]])
    with reading_once():
        read_once("a", read).append("changed by its reader")
        assert [read_once(key, read) for key in "aba"] == [[1], [2], [1]]
        folder = Path(os.environ[FOLDER_VARIABLE])
    assert read_once("a", read) == [3]
    assert not folder.exists()
