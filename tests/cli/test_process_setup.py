"""What a command sets for its whole process."""

import os
from unittest import mock

import pytest

from lit_alt.cli import dispatch, main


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
