"""Optimizers that PyTorch lacks."""

from lit_alt.optimizers.sam import SAM

__all__ = ["SAM"]
