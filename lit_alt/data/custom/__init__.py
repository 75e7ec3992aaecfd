"""The user's own images: class folders, a CSV file of labels, Parquet shards or an .npz file."""

from lit_alt.data.custom.folders import holds_images
from lit_alt.data.custom.own_images import Custom, NoTestSplit, read_labelled, read_unlabelled

__all__ = ["Custom", "NoTestSplit", "holds_images", "read_labelled", "read_unlabelled"]
