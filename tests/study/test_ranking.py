from itertools import product

import numpy as np
import pytest
from scipy.stats import kendalltau

from lit_alt.reporting.figures.ranking import ranking_figure
from lit_alt.reporting.ranking_tables import ranking_records, ranking_table
from lit_alt.study.groups import read_study
from lit_alt.study.ranking import rank_measures
from lit_alt.theory import conditional_mutual_information, granulated_tau

GRID = list(product(["standard", "code", "text"], [0.1, 0.2], [16, 32], [10, 16]))
GAPS, NOISE = np.random.default_rng(0).random((2, len(GRID))) / 2


def add_grid(runs, count):
    for (method, lr, batch, depth), gap, noise in zip(GRID[:count], GAPS, NOISE, strict=False):
        settings = {
            "model.optimizer.lr": lr,
            "data.batch_size": batch,
            "model.backbone.depth": depth,
        }
        settings["trainer.max_epochs"] = batch  # It changes with the batch, so the two are one.
        values = {"bound/zero_one/train": 0, "bound/zero_one/heldout": gap}
        values |= {"measure/good": gap + noise / 2, "measure/bad": -gap, "measure/flat": 1}
        runs.add(
            method,
            0,
            settings=settings,
            values=values | ({"measure/few": gap} if lr == 0.1 else {}),
        )
    return rank_measures(read_study(runs.root))


def test_a_complete_grid_gets_every_score_beside_those_of_random_measures(runs, tmp_path):
    (ranking,) = add_grid(runs, len(GRID))
    scores, good = {score.name: score for score in ranking.scores}, GAPS + NOISE / 2
    assert [*scores][:3] == ["measure/few", "measure/good", "measure/bad"]
    assert scores["measure/good"][2:5] == pytest.approx(
        (
            kendalltau(good, GAPS).statistic,
            granulated_tau(good, GAPS, GRID),
            conditional_mutual_information(good, GAPS, GRID),
        )
    )
    assert scores["measure/few"][1:5] == pytest.approx((12, 1, 1, 1))
    assert scores["measure/flat"].tau is None
    assert ranking.training_fit is None

    n = len(GRID)
    deviation = np.sqrt(2 * (2 * n + 5) / (9 * n * (n - 1)))
    assert ranking.random_limit.tau == pytest.approx(1.96 * deviation, rel=0.15)
    assert 0 < ranking.random_mean.information < ranking.random_limit.information < 0.3
    assert ["measure/bad", "24", "-1.00"] in [row[:3] for row in ranking_table(ranking).rows]
    assert {"against": "measure/bad", "quantity": "granulated_tau", "value": -1}.items() <= [
        *ranking_records(ranking)
    ][7].items()
    assert ranking_figure([ranking]).axes[3].get_xlabel() == "measure/few"


def test_an_incomplete_grid_keeps_tau_and_says_why_it_lacks_the_rest(runs):
    (ranking,) = add_grid(runs, len(GRID) - 1)
    bad = next(score for score in ranking.scores if score.name == "measure/bad")
    assert (bad.tau, bad.granulated_tau, bad.information) == (pytest.approx(-1), None, None)
    assert "cover 23 of the 24 combinations" in " ".join(ranking_table(ranking).notes)
    assert len(ranking_figure([ranking]).axes) == 6


def test_two_settings_give_no_information_score(runs):
    (ranking,) = add_grid(runs, 4)
    assert ranking.scores[0].granulated_tau is not None
    assert ranking.scores[0].information is None
    assert "at least three must vary" in " ".join(ranking_table(ranking).notes)


def test_seeds_alone_are_ranked_and_other_data_is_kept_apart(runs):
    for seed, data in product(range(3), ["lit_alt.data.Digits", "lit_alt.data.SVHN"]):
        values = {"bound/zero_one/heldout": seed / 10, "measure/seed": seed}
        runs.add("standard", seed, settings={"data.class_path": data}, values=values)
    rankings = rank_measures(read_study(runs.root))
    assert [(r.name, r.scores[0][:3]) for r in rankings] == [
        (name, ("measure/seed", 3, 1)) for name in ("Digits", "SVHN")
    ]


def test_knowing_the_number_of_images_beats_neither_baseline(runs):
    grid = list(product([1200, 300, None], [0.1, 0.2], [16, 32], [10, 16]))
    sizes = np.array([size or 5000 for size, *_ in grid])
    gaps = 100 / sizes + GAPS / 10
    for (size, lr, batch, depth), gap, m, noise in zip(grid, gaps, sizes, NOISE, strict=True):
        settings = {"data.train_size": size, "model.optimizer.lr": lr}
        settings |= {"data.batch_size": batch, "model.backbone.depth": depth}
        values = {"bound/zero_one/train": 0, "bound/zero_one/heldout": gap}
        values |= {"measure/m": float(noise - m), "measure/gap": gap}
        runs.add("standard", 0, settings=settings, values=values)
    (ranking,) = rank_measures(read_study(runs.root))
    assert ranking.best_setting.name == "best single setting: data.train_size"
    assert ranking.best_setting.tau == pytest.approx(kendalltau(-sizes, gaps).statistic)
    random = np.random.default_rng(1).random((300, len(grid)))
    taus = [kendalltau(noise - sizes, gaps).statistic for noise in random]
    mean, limit = ranking.within_size
    assert (mean.tau, limit.tau) == pytest.approx(
        (np.mean(taus), np.quantile(taus, 0.95)), abs=0.02
    )
    perfect, m_and_noise = ranking.scores[:2]
    assert ranking.random_limit.tau < m_and_noise.tau < ranking.tau_to_beat < perfect.tau
    assert ranking.best_setting.name in [row[0] for row in ranking_table(ranking).rows]


def test_a_measure_that_only_follows_the_training_error_does_not_beat_the_baselines(runs):
    errors, gaps = GAPS, 0.5 + NOISE / 10 - GAPS
    for seed, (error, gap) in enumerate(zip(errors, gaps, strict=True)):
        values = {"bound/zero_one/train": error, "bound/zero_one/heldout": error + gap}
        runs.add("standard", seed, values=values | {"measure/fit": -(error**2)})
    (ranking,) = rank_measures(read_study(runs.root))
    assert ranking.training_fit.tau == pytest.approx(kendalltau(-errors, gaps).statistic)
    assert ranking.random_limit.tau < ranking.scores[0].tau == ranking.tau_to_beat
    assert "training accuracy" in [row[0] for row in ranking_table(ranking).rows]


def test_a_term_is_scored_apart_for_each_of_its_meanings(runs):
    for seed, gamma in product(range(3), [1.0, 2.0]):
        values = {"bound/zero_one/heldout": seed / 10, "eq4/proxy": seed / gamma}
        runs.add("standard", seed, settings={"bounds.gamma": gamma}, values=values)
    (ranking,) = rank_measures(read_study(runs.root))
    assert [score[:3] for score in ranking.scores[:2]] == [
        (f"eq4/proxy, bounds.gamma={gamma}", 3, 1) for gamma in (1.0, 2.0)
    ]
