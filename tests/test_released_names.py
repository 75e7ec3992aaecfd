"""Each name that a released manual shows still imports. Names are added here, and never removed."""

import importlib

import pytest

from lit_alt.api import Run

RELEASED = {
    "lit_alt": "fit run_sweep load_run load_runs __version__",
    "lit_alt.api": "Run",
    "lit_alt.errors": "InputError RunError",
    "lit_alt.regularizers": """
        Standard SingleCutout DualCutout PiModel MeanTeacher VAT FixMatch Stability
        DiscrepancyPenalty VariationPenalty Regularizer Batch Step Losses logits_of
    """,
    "lit_alt.optimizers": "SAM",
    "lit_alt.models": "WideResNet",
    "lit_alt.data": "CIFAR10 CIFAR100 SVHN Digits Custom ImageDataModule Split Preprocessing",
    "lit_alt.data.foreign": "ForeignData",
    "lit_alt.module": "Classifier",
    "lit_alt.callbacks": "GeneralizationBounds",
    "lit_alt.analysis": "analyze Analysis",
    "lit_alt.measures": """
        LabelFreeDiscrepancy LabelFreeVariation MixupVariation MixupError InverseMargin
        Flatness PathNorm DistanceFromInit SurrogateDisagreement Measure Samples
    """,
    "lit_alt.theory": """
        local_discrepancy star_discrepancy discrepancy_bound attainable_discrepancy
        vitali_variation hardy_krause_variation smooth_variation gap_bound gap_identity
        structured_label_variation structured_label_bound unstructured_label_variation
        unstructured_label_bound class_conditional_bound empirical_rademacher
        average_rademacher linear_rademacher rademacher_bound finite_class_bound
        l2_ball_bound linear_complexity two_layer_complexity log10_deep_complexity
        mcdiarmid_tail hoeffding_tail conv_operator_norm norm_21 granulated_tau
        conditional_mutual_information surrogate_certificate
    """,
    "lit_alt.testing": "check_regularizer",
    "lit_alt.sharding": "Shard",
    "lit_alt.keys": "KEYS ANALYSIS_KEYS",
}
RUN_MEMBERS = "metrics summary network loader test validate predict analyze measure certify"


@pytest.mark.parametrize("module", RELEASED)
def test_a_module_has_its_released_names(module):
    imported = importlib.import_module(module)
    assert [name for name in RELEASED[module].split() if not hasattr(imported, name)] == []


def test_a_run_has_its_released_members():
    assert [name for name in RUN_MEMBERS.split() if not hasattr(Run, name)] == []
