"""Training losses, one method a file, in plain PyTorch."""

from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.discrepancy_penalty import DiscrepancyPenalty
from lit_alt.regularizers.dual_cutout import DualCutout
from lit_alt.regularizers.features import features_of
from lit_alt.regularizers.fixmatch import FixMatch
from lit_alt.regularizers.mean_teacher import MeanTeacher
from lit_alt.regularizers.pi_model import PiModel
from lit_alt.regularizers.single_cutout import SingleCutout
from lit_alt.regularizers.stability import Stability
from lit_alt.regularizers.standard import Standard
from lit_alt.regularizers.variation_penalty import VariationPenalty
from lit_alt.regularizers.vat import VAT

__all__ = [
    "VAT",
    "Batch",
    "DiscrepancyPenalty",
    "DualCutout",
    "FixMatch",
    "Losses",
    "MeanTeacher",
    "PiModel",
    "Regularizer",
    "SingleCutout",
    "Stability",
    "Standard",
    "Step",
    "VariationPenalty",
    "features_of",
    "logits_of",
]
