"""The mathematics of the bounds, on tensors: no Lightning, no files."""

from lit_alt.theory.concentration import discrepancy_bound

__all__ = ["discrepancy_bound"]
