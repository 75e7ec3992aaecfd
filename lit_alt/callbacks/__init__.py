"""The callback that records the bound terms, and its adapters."""

from lit_alt.callbacks.bounds import GeneralizationBounds

__all__ = ["GeneralizationBounds"]
