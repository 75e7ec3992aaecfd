"""The few-label sweeps give every method the same recipe and the same tuning budget."""

from collections import Counter

import pytest

from lit_alt.config.loading import load_config
from lit_alt.runs.identity import experiment_settings, shared_part
from lit_alt.sweep.planning import plan_sweep
from lit_alt.sweep.sweep_file import SweepFile
from tests.helpers import EXPERIMENTS


def test_the_study_varies_only_the_regularizer():
    runs = plan_sweep(EXPERIMENTS / "few_labels_digits.yaml", seeds=[0]).runs
    shared = [shared_part(experiment_settings(run.settings)) for run in runs]
    assert shared == [shared[0]] * 6


@pytest.mark.parametrize("data", ["digits", "fashion"])
def test_each_method_is_tuned_in_three_trials_on_a_validation_split(data):
    study, tuning = (
        SweepFile(EXPERIMENTS / f"few_labels_{data}{ending}.yaml", None, [])
        for ending in ("", "_tuning")
    )
    trials = Counter(tuple(trial.files) for trial in tuning.experiments)
    assert trials == {tuple(method.files): 3 for method in study.experiments}
    assert not set(study.seeds) & set(tuning.seeds)
    last = tuning.experiments[-1]
    config = load_config(last.files, [*tuning.overrides(last, 0), ("data.root", "unread.npz")])
    assert config["data.val_size"] > 0
    assert config["model.regularizer.threshold"] == 0.95
