"""The handwritten digits that scikit-learn bundles (Alpaydin and Kaynak): no download."""

from importlib.metadata import distribution

import numpy as np
import torch

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import Split, other_rows, stratified_rows
from lit_alt.utils.seeding import seeded_generator


class Digits(ImageDataModule):
    """1,797 grey images of 8 × 8 pixels. The same fifth is the test set for every seed."""

    name = "digits"
    num_classes = 10
    _has_fixed_splits = True
    image_shape = (8, 8, 1)
    official_sizes = (1437, 360)
    preprocessing = Preprocessing(mean=(73.3,), std=(90.3,), padding=1, flip=False)

    def read(self) -> tuple[Split, Split]:
        # The file that `load_digits` reads. Importing scikit-learn would take over a second.
        file = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
        rows = torch.from_numpy(np.loadtxt(str(file), delimiter=",", dtype=np.uint8))
        images = rows[:, :-1].reshape(-1, *self.image_shape) * 15  # Levels 0 to 16.
        whole = Split(images, rows[:, -1].long())
        test = stratified_rows(whole.labels, self.official_sizes[1], seeded_generator(0, "digits"))
        return whole.select(other_rows(test, len(whole))), whole.select(test)
