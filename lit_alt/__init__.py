"""Consistency regularizers for WideResNets, with generalization-bound terms every epoch."""

__version__ = "0.1.0"
