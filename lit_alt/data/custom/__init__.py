"""The user's own images: class folders, CSV files of labels, Parquet shards or NumPy arrays."""

from lit_alt.data.custom.folders import holds_images
from lit_alt.data.custom.further_images import read_labelled, read_unlabelled
from lit_alt.data.custom.own_images import Custom, NoTestSplit

__all__ = ["Custom", "NoTestSplit", "holds_images", "read_labelled", "read_unlabelled"]
