from decimal import Decimal

import numpy as np
import pytest

import labelworth as lw
from labelworth.strategies.evsi.estimator import sample_in_proportion
from tests.reference.evsi import systematic_sample

CLASSES = ["ham", "spam"]


def test_costs_are_negated_gains_and_decisions_follow_them():
    utility = lw.Utility.from_costs([[0, 5, 0.2], [1, 0, 0.2]], CLASSES, [*CLASSES, "ask"])
    assert utility == lw.Utility([[0, -5, -0.2], [-1, 0, -0.2]], CLASSES, [*CLASSES, "ask"])
    assert utility.decide([[0.9, 0.1], [0.5, 0.5], [0.01, 0.99]]).tolist() == [0, 2, 1]


def test_outcomes_are_averaged():
    probabilities = [[[1, 0], [0.5, 0.5]], [[0.25, 0.75], [1, 0]]]
    utility = lw.Utility.from_outcomes(probabilities, [2, -10], CLASSES)
    assert utility.matrix.tolist() == [[2, -4], [-7, 2]]


def test_a_mixture_matches_classes_and_decisions_by_name():
    first = lw.Utility([[1, 2], [3, 4]], CLASSES)
    second = lw.Utility([[40, 30], [20, 10]], CLASSES[::-1])
    mixed = lw.Utility.mixture([(0.5, first), (0.5, second)])
    assert mixed.matrix.tolist() == [[5.5, 11], [16.5, 22]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.Utility([[0, 1]], CLASSES), r"shape \(1, 2\), but needs \(2, 2\).*'ham'"),
        (lambda: lw.Utility([[0, 1], [1]], CLASSES), "rectangular"),
        (lambda: lw.Utility([[0, np.nan], [1, 0]], CLASSES), "NaN"),
        (lambda: lw.Utility.from_outcomes([[[0.5, 0.4]]], [1, 0], ["a"]), "sum to one"),
        (lambda: lw.Utility.mixture([(0.4, lw.Utility.zero_one(CLASSES))]), "sum to 0.4"),
        (lambda: lw.Utility.separate([(-1, lw.Utility.zero_one(CLASSES))]), "zero or more"),
        (lambda: lw.PerWord(-1), "not negative"),
        (lambda: lw.PerHour("plenty"), "must be a number"),
        (lambda: lw.TimeModel(0), "not all zero"),
    ],
)
def test_errors_are_named(make, message):
    with pytest.raises(lw.InputError, match=message):
        make()


def test_prices_and_exact_sums():
    assert lw.PerSentence(0.1).price([3, 30]).tolist() == [0.1, 0.1]
    assert lw.PerWord(0.1).owed(3, 99.0) == Decimal("0.3")
    assert lw.PerHour(18).owed(3, 100.0) == Decimal("0.5")
    assert lw.PerHour(36).price(10, 2) == pytest.approx((12.57 + 37.95 + 10.774) / 100)


def test_sampling_in_proportion_matches_the_reference():
    importance = np.random.default_rng(0).exponential(size=80) ** 2 * (np.arange(80) % 5 > 0)
    drawn, probabilities = sample_in_proportion(importance, 20, np.random.default_rng(1))
    expected = systematic_sample(importance.tolist(), 20, np.random.default_rng(1).random())
    np.testing.assert_allclose(np.column_stack([drawn, probabilities]), expected)
    assert 1 in probabilities


def test_sampling_in_proportion_keeps_sums_unbiased():
    rng = np.random.default_rng(0)
    importance = rng.pareto(1, 500) * (rng.random(500) > 0.2)
    figures = rng.random(500) * np.sqrt(importance)
    estimates = []
    for _ in range(2000):
        drawn, probabilities = sample_in_proportion(importance, 50, rng)
        assert 40 <= len(set(drawn)) == len(drawn) <= 51
        estimates.append((figures[drawn] / probabilities).sum())
    assert np.mean(estimates) == pytest.approx(figures.sum(), rel=0.01)
