"""The mathematics of the bounds, on tensors, arrays or nested lists: no Lightning, no files."""

from lit_alt.theory.capacity import (
    finite_class_bound,
    l2_ball_bound,
    linear_complexity,
    log10_deep_complexity,
    two_layer_complexity,
)
from lit_alt.theory.class_conditional import class_conditional_bound
from lit_alt.theory.concentration import (
    attainable_discrepancy,
    discrepancy_bound,
    hoeffding_tail,
    mcdiarmid_tail,
    surrogate_certificate,
)
from lit_alt.theory.discrepancy import local_discrepancy, star_discrepancy
from lit_alt.theory.gap import gap_bound, gap_identity
from lit_alt.theory.norms import conv_operator_norm, norm_21
from lit_alt.theory.rademacher import (
    average_rademacher,
    empirical_rademacher,
    linear_rademacher,
    rademacher_bound,
)
from lit_alt.theory.regression import (
    structured_label_bound,
    structured_label_variation,
    unstructured_label_bound,
    unstructured_label_variation,
)
from lit_alt.theory.variation import hardy_krause_variation, smooth_variation, vitali_variation
from lit_alt.utils.rank_scores import conditional_mutual_information, granulated_tau

__all__ = [
    "attainable_discrepancy",
    "average_rademacher",
    "class_conditional_bound",
    "conditional_mutual_information",
    "conv_operator_norm",
    "discrepancy_bound",
    "empirical_rademacher",
    "finite_class_bound",
    "gap_bound",
    "gap_identity",
    "granulated_tau",
    "hardy_krause_variation",
    "hoeffding_tail",
    "l2_ball_bound",
    "linear_complexity",
    "linear_rademacher",
    "local_discrepancy",
    "log10_deep_complexity",
    "mcdiarmid_tail",
    "norm_21",
    "rademacher_bound",
    "smooth_variation",
    "star_discrepancy",
    "structured_label_bound",
    "structured_label_variation",
    "surrogate_certificate",
    "two_layer_complexity",
    "unstructured_label_bound",
    "unstructured_label_variation",
    "vitali_variation",
]
