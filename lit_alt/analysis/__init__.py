"""Every term of both theories for one trained classifier, at full budget."""

from lit_alt.analysis.full_budget import analyze
from lit_alt.analysis.outcome import Analysis

__all__ = ["Analysis", "analyze"]
