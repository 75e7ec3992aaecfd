"""Training losses, one method a file, in plain PyTorch."""

from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step
from lit_alt.regularizers.dual_cutout import DualCutout
from lit_alt.regularizers.pi_model import PiModel
from lit_alt.regularizers.single_cutout import SingleCutout
from lit_alt.regularizers.standard import Standard
from lit_alt.regularizers.vat import VAT

__all__ = [
    "VAT",
    "Batch",
    "DualCutout",
    "Losses",
    "PiModel",
    "Regularizer",
    "SingleCutout",
    "Standard",
    "Step",
]
