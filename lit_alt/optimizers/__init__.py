"""Optimizers that PyTorch lacks."""

from lit_alt.optimizers.muon_sgd import MuonSGD
from lit_alt.optimizers.sam import SAM

__all__ = ["SAM", "MuonSGD"]
