"""Measurements of a frozen network: the terms of the bounds, and measures that you can add to."""

from lit_alt.measures.built_in import (
    DistanceFromInit,
    Flatness,
    InverseMargin,
    LabelFreeDiscrepancy,
    LabelFreeVariation,
    MixupError,
    MixupVariation,
    PathNorm,
    SurrogateDisagreement,
)
from lit_alt.measures.interface import Measure, Samples

__all__ = [
    "DistanceFromInit",
    "Flatness",
    "InverseMargin",
    "LabelFreeDiscrepancy",
    "LabelFreeVariation",
    "Measure",
    "MixupError",
    "MixupVariation",
    "PathNorm",
    "Samples",
    "SurrogateDisagreement",
]
