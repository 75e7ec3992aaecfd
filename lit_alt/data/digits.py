"""The handwritten digits that scikit-learn bundles (Alpaydin and Kaynak): no download."""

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
        from sklearn.datasets import load_digits  # Slow to import, and needed only here.

        digits = load_digits()
        images = torch.from_numpy(digits.images * 15).to(torch.uint8)  # Levels 0 to 16.
        whole = Split(images[..., None], torch.from_numpy(digits.target).long())
        test = stratified_rows(whole.labels, self.official_sizes[1], seeded_generator(0, "digits"))
        return whole.select(other_rows(test, len(whole))), whole.select(test)
