"""Callbacks: the bound terms, and the run's record."""

from lit_alt.callbacks.bounds import GeneralizationBounds

__all__ = ["GeneralizationBounds"]
