"""Every term of both theories for one trained classifier, at full budget."""

from lit_alt.analysis.findings import Analysis
from lit_alt.analysis.full_budget import analyze

__all__ = ["Analysis", "analyze"]
