from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.stats import kendalltau
from sklearn.metrics import mutual_info_score

from lit_alt.errors import InputError
from lit_alt.theory import conditional_mutual_information, granulated_tau
from lit_alt.utils.rank_scores import kendall_tau

OFFICIAL = {
    1: {
        "VPM_1": (0.060700993773, 0.395833),
        "VPM_80": (0.056105256539, 0.409722),
        "VR": (0.093162888051, 0.479167),
        "WCV": (0.277451042877, 0.545139),
    },
    2: {
        "VPM_1": (0.064400298278, 0.194444),
        "VPM_80": (0.168424760148, 0.509259),
        "VR": (0.195814607566, 0.629630),
        "WCV": (0.374413798762, 0.435185),
    },
}
GRID = list(product([0.1, 0.2], ["a", "b", None], [[1], [1, 2]]))


@pytest.mark.parametrize("task", OFFICIAL)
def test_the_scores_are_those_of_the_pgdl_competition(shared, task):
    runs = np.genfromtxt(shared / f"vectors/pgdl_task{task}.csv", delimiter=",", names=True)
    factors = np.stack([runs[name] for name in runs.dtype.names if "factor" in name], axis=1)
    for name, (information, tau) in OFFICIAL[task].items():
        arguments = runs[name], runs["gap"], factors
        assert conditional_mutual_information(*arguments) == pytest.approx(information, abs=1e-11)
        assert granulated_tau(*arguments) == pytest.approx(tau, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_scores_follow_their_definitions_with_ties_and_repeated_runs(seed):
    random = np.random.default_rng(seed)
    rows = GRID + GRID[: 3 * seed]
    measure, gap = random.integers(5, size=(2, len(rows)))
    pairs = list(product(range(len(rows)), repeat=2))

    by_setting = [
        [
            np.sign(measure[i] - measure[j]) * np.sign(gap[i] - gap[j])
            for i, j in pairs
            if [k for k in range(3) if rows[i][k] != rows[j][k]] == [setting]
        ]
        for setting in range(3)
    ]
    expected = np.mean([np.mean(signs) for signs in by_setting])
    assert granulated_tau(torch.tensor(measure), gap, rows) == pytest.approx(expected)

    shares = []
    for known in combinations(range(3), 2):
        groups = {}
        for i, j in pairs:
            key = repr([rows[run][k] for run in (i, j) for k in known])
            groups.setdefault(key, []).append((measure[i] > measure[j], gap[i] > gap[j]))
        bits = [np.array(group).T for group in groups.values()]
        information = sum(len(g) * mutual_info_score(m, g) for m, g in bits)
        shares.append(information / sum(len(g) * mutual_info_score(g, g) for _, g in bits))
    assert conditional_mutual_information(measure, gap, rows) == pytest.approx(min(shares))


def test_the_gap_itself_scores_one_and_a_constant_nothing():
    gap = np.random.default_rng(0).random(len(GRID))
    for score in granulated_tau, conditional_mutual_information:
        assert score(gap, gap, [(*row, "fixed") for row in GRID]) == pytest.approx(1)
        assert score(0 * gap, gap, GRID) == pytest.approx(0)
    assert kendall_tau(0 * gap, gap) is None


@pytest.mark.parametrize(
    ("measure", "factors", "cause"),
    [
        ([1, 2, 3], [[0, 0], [0, 1], [1, 0]], "3 of the 4 combinations"),
        ([1, 2], [[0], [1], [2]], "measure must be one finite number"),
        ([1, 2, np.nan], [[0], [1], [2]], "measure must be one finite number"),
        ([1, 2, 3], [[0], [1], [2, 3]], "equally long"),
        ([1, 2, 3], [[0], [0], [0]], "No setting differs"),
    ],
)
def test_runs_that_cannot_be_scored_are_refused(measure, factors, cause):
    with pytest.raises(InputError, match=cause):
        granulated_tau(measure, [1, 2, 3], factors)


@pytest.mark.parametrize(("n", "rho"), [(8, 0.9), (48, 0), (48, -0.7)])
def test_the_interval_of_tau_covers_the_true_value(n, rho):
    draws = np.random.default_rng(0).multivariate_normal([0, 0], [[1, rho], [rho, 1]], (400, n))
    found = np.array([kendall_tau(*draw.T) for draw in draws])
    true = 2 / np.pi * np.arcsin(rho)
    assert found[0, 0] == kendalltau(*draws[0].T).statistic
    assert np.mean((found[:, 1] <= true) & (true <= found[:, 2])) >= 0.93
    assert n < 48 or np.mean(found[:, 2] - found[:, 1]) < 0.4
