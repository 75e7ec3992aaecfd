"""Every term of both theories for one trained classifier, at full budget."""

from lit_alt.analysis.analysis_result import Analysis
from lit_alt.analysis.full_budget import analyze

__all__ = ["Analysis", "analyze"]
