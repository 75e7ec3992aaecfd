"""Three small splits, and ways to write and read them."""

import pytest

from lit_alt.data import Custom
from lit_alt.errors import InputError
from tests.data.files import coloured, write_folders

SPLITS = {"train": coloured(36), "val": coloured(9, seed=1), "test": coloured(6, seed=2)}


def write_all(root, splits=("train", "test")):
    for split in splits:
        write_folders(root / split, SPLITS[split])
    return root


def custom(root, **settings):
    return Custom(str(root), **{"image_size": 8, **settings})


def refusal(root, **settings):
    with pytest.raises(InputError) as caught:
        _ = custom(root, **settings).splits
    return str(caught.value)
