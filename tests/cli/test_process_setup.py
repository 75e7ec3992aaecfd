"""What a command sets for its whole process."""

import os
from unittest import mock

import pytest

from lit_alt.cli import dispatch, main, process_setup


@pytest.mark.parametrize(
    ("own", "expected"),
    [({}, "10000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "ACTIVE"}, None)],
)
def test_spins_are_short_before_pytorch_loads_unless_the_user_has_chosen(own, expected):
    seen = []

    def import_command(name):
        seen.append(os.environ.get("GOMP_SPINCOUNT"))
        return mock.Mock()

    with (
        mock.patch.dict(os.environ, own, clear=True),
        mock.patch.object(dispatch, "import_quickly", import_command),
    ):
        assert main(["fit"]) == 0
    assert seen == [expected]


@pytest.mark.parametrize(
    ("kernel_has_them", "own", "expected"),
    [(True, {}, "1"), (True, {"THP_MEM_ALLOC_ENABLE": "0"}, "0"), (False, {}, None)],
)
def test_huge_pages_are_asked_for_where_they_exist(tmp_path, kernel_has_them, own, expected):
    folder = tmp_path if kernel_has_them else tmp_path / "absent"
    with (
        mock.patch.dict(os.environ, own, clear=True),
        mock.patch.object(process_setup, "HUGE_PAGES", folder),
    ):
        process_setup.set_up_process()
        assert os.environ.get("THP_MEM_ALLOC_ENABLE") == expected
