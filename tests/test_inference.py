"""Intervals and tests, against scipy, statsmodels, hand-worked cases and simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from roboproctor.exam.analysis.inference import clustered, paired, sign_flip_p, variance_components


def trials(hits, sizes):
    return [
        (task, attempt < hit)
        for task, (hit, size) in enumerate(zip(hits, sizes, strict=True))
        for attempt in range(size)
    ]


def ends(estimate):
    return estimate["low"], estimate["high"]


@pytest.mark.parametrize("passed", [0, 7, 20])
@pytest.mark.parametrize("repeats", [1, 50])
def test_tasks_whose_attempts_all_end_alike_count_once_each(passed, repeats):
    found = clustered(trials([repeats] * passed + [0] * (20 - passed), [repeats] * 20))
    assert ends(found) == pytest.approx(proportion_confint(passed, 20, method="wilson"), abs=1e-12)


def test_the_interval_rests_on_the_cluster_robust_variance_of_statsmodels():
    data = trials([1, 5, 3, 8, 2, 6, 4, 1], [10, 10, 6, 12, 9, 10, 7, 5])
    tasks, outcomes = np.array(data, float).T
    fit = sm.OLS(outcomes, np.ones(len(data))).fit(cov_type="cluster", cov_kwds={"groups": tasks.astype(int)})
    rate = fit.params[0]
    worth = rate * (1 - rate) / fit.bse[0] ** 2 * (stats.norm.ppf(0.975) / stats.t.ppf(0.975, 7)) ** 2
    assert ends(clustered(data)) == pytest.approx(proportion_confint(rate * worth, worth, method="wilson"))


@given(st.lists(st.tuples(st.integers(0, 6), st.floats(0, 1)), min_size=1, max_size=40))
def test_an_interval_holds_its_rate_and_has_width(data):
    found = clustered(data)
    assert -1e-12 <= found["low"] <= found["rate"] + 1e-12 and found["rate"] <= found["high"] <= 1 + 1e-12
    assert found["high"] - found["low"] > 0.01


@pytest.mark.parametrize(
    ("tasks", "attempts", "shape"),
    [
        (30, 1, (1, 1)),
        (30, 5, (1, 1)),
        (30, 10, (0.4, 0.4)),
        (30, 5, (0.5, 2)),
        (60, 3, (6, 2)),
        (50, None, (0.6, 0.9)),
    ],
)
def test_intervals_cover_95_in_100(tasks, attempts, shape):
    chance, truth, covered = np.random.default_rng(0), shape[0] / sum(shape), []
    for _ in range(2000):
        sizes = np.full(tasks, attempts) if attempts else chance.integers(1, 9, tasks)
        low, high = ends(clustered(trials(chance.binomial(sizes, chance.beta(*shape, tasks)), sizes)))
        covered.append(low <= truth <= high)
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize(
    ("tasks", "scenes", "gain"), [(30, 1, 0.2), (30, 5, 0.0), (30, 3, 0.3), (60, 2, 0.1)]
)
def test_paired_intervals_cover_95_in_100_and_a_tie_is_seldom_settled(tasks, scenes, gain, monkeypatch):
    monkeypatch.setattr("roboproctor.exam.analysis.inference._FLIPS", 1000)
    monkeypatch.setattr("roboproctor.exam.analysis.inference._EXACT_UP_TO", 10)
    chance, results = np.random.default_rng(1), []
    for _ in range(2000):
        weak = chance.uniform(0, 1, tasks)
        strong = weak + gain * (1 - weak)
        results.append(
            paired((chance.binomial(scenes, strong) - chance.binomial(scenes, weak)) / scenes, 1 / scenes)
        )
    assert 0.93 <= np.mean([one["low"] <= gain / 2 <= one["high"] for one in results]) <= 0.97
    assert gain or np.mean([one["settled"] for one in results]) <= 0.05


@given(st.integers(0, 40), st.integers(0, 40))
def test_with_one_scene_a_task_the_test_is_mcnemars(wins, losses):
    expected = mcnemar([[5, wins], [losses, 5]], exact=True).pvalue
    assert sign_flip_p([1] * wins + [-1] * losses + [0] * 10) == pytest.approx(expected)


@pytest.mark.parametrize("count", [9, 40])
def test_the_test_is_scipys_permutation_test(count):
    differences = np.random.default_rng(2).integers(-3, 5, count) / 4
    theirs = stats.permutation_test(
        [differences], np.mean, permutation_type="samples", n_resamples=40_000, rng=0
    )
    assert sign_flip_p(differences) == pytest.approx(theirs.pvalue, abs=1e-12 if count < 20 else 0.01)


def test_the_tasks_that_it_asks_for_settle_it():
    differences = [1] * 5 + [-1] * 2 + [0] * 13
    first = paired(differences, 1)
    assert not first["settled"] and 80 < first["more_tasks"] < 150
    assert paired(differences * round(1 + first["more_tasks"] / 20), 1)["settled"]
    level = paired([0] * 30, 0.1)
    assert level["more_tasks"] is None and level["high"] > 0.05


def test_variance_components_of_a_worked_case_and_of_unbalanced_draws():
    # Mean squares: 9/8 for tasks, 1/8 for scenes and 1/8 for repeats. So 1/4, 0 and 1/8.
    assert variance_components([[[1, 1], [1, 1]], [[0, 0], [0, 1]]]) == pytest.approx(
        {"task": 2 / 3, "scene": 0, "chance": 1 / 3}
    )
    chance = np.random.default_rng(3)
    tasks = [
        [
            chance.normal(task + chance.normal(0, 0.3**0.5), 0.2**0.5, chance.integers(1, 5))
            for _ in range(chance.integers(1, 5))
        ]
        for task in chance.normal(0, 0.5**0.5, 3000)
    ]
    assert variance_components(tasks) == pytest.approx({"task": 0.5, "scene": 0.3, "chance": 0.2}, abs=0.02)
    assert variance_components([[[1, 0]], [[0, 0]]]) is None
