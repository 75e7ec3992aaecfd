"""Support for a user's own LightningDataModule."""

from lit_alt.data.foreign.adapter import ForeignData

__all__ = ["ForeignData"]
