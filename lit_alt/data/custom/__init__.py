"""The user's own images: class folders, Parquet shards or an .npz file."""

from lit_alt.data.custom.datamodule import Custom

__all__ = ["Custom"]
