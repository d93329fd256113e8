from decimal import Decimal

import numpy as np
import pytest

import labelworth as lw

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(700, 3))
NUMBERS = 10 + 2 * ROWS[:, 0] + np.sin(2 * ROWS[:, 1]) + RNG.normal(0, 0.7, 700)


def taught(count=60, numbers=NUMBERS, labels=None, **options):
    learner = lw.Learner(ROWS[:150], "table", labels, answer="number", **options)
    for index in range(count):
        learner.teach(index, numbers[index])
    return learner


def test_intervals_hold_their_share_of_new_numbers():
    learner = taught()
    for level in (0.5, 0.9):
        low, high = learner.predict_interval(ROWS[150:], level).T
        held = (low <= NUMBERS[150:]) & (NUMBERS[150:] <= high)
        assert held.mean() == pytest.approx(level, abs=0.08)
    assert learner.predict_proba(ROWS[:150]) == pytest.approx(learner.predict_proba(), rel=1e-3)


def test_the_squared_value_is_the_fall_in_variance_that_the_label_brings():
    learner = taught(30)
    value, before = learner.values([99])[0], learner.predict_proba()[:, 1]
    spread = learner.model.calibration.scale
    learner.teach(99, NUMBERS[99])
    after = learner.predict_proba()[:, 1] * spread / learner.model.calibration.scale
    assert value == pytest.approx((before**2 - after**2).sum(), rel=0.02)


def test_the_unit_and_the_origin_of_the_numbers_do_not_matter():
    plain, huge = taught(30), taught(30, 1e12 + 1000 * NUMBERS)
    assert (np.array(huge.predict()) - 1e12) / 1000 == pytest.approx(plain.predict(), abs=1e-3)
    assert huge.values() == pytest.approx(1e6 * plain.values(), rel=1e-3)


def test_a_costly_underestimate_raises_predictions_to_that_quantile():
    learner = taught(utility=lw.NumberLoss("absolute", too_low=9))
    assert np.mean(learner.predict(ROWS[150:]) > NUMBERS[150:]) == pytest.approx(0.9, abs=0.06)


def test_a_threshold_decides_sides_and_asks_near_itself():
    learner = taught(utility=lw.NumberLoss(threshold=12))
    sides = np.array(learner.predict(ROWS[150:]))
    assert np.mean(sides == np.where(NUMBERS[150:] >= 12, "above", "below")) > 0.88
    asked = [query.index for query in learner.query(10)]
    assert np.abs(NUMBERS[asked] - 12).mean() < 0.7 * np.abs(NUMBERS - 12).mean()
    learner.utility = lw.NumberLoss(threshold=12, too_low=20)
    assert learner.predict(ROWS[150:]).count("above") > (sides == "above").sum()


def test_ratings_are_suggested_on_their_steps_and_cut_between_them():
    ratings = np.clip(np.round(NUMBERS - 7), 1, 5)
    learner = taught(60, ratings, lw.Scale(1, 5, 1))
    assert {query.suggestion for query in learner.query(30)} <= {1, 2, 3, 4, 5}
    assert 1 <= learner.predict_interval().min() < learner.predict_interval().max() <= 5
    means = learner.predict_proba()[:, 0]
    learner.utility = lw.NumberLoss(threshold=4)
    assert learner.predict() == np.where(means >= 3.5, "above", "below").tolist()


@pytest.mark.parametrize("count", [0, 1, 2, 25])
def test_it_keeps_asking_while_all_numbers_are_the_same(count):
    learner = taught(count, np.zeros(30))
    assert learner.predict() == [0] * 150
    assert learner.query()[0].value > 0
    assert learner.consider(ROWS[200])


def test_a_scale_takes_any_kind_of_number_and_says_what_it_is():
    scale = lw.Scale(0, 1, 0.1)
    assert [scale.check(n) for n in (0.1 + 0.2, np.float32(0.7), Decimal("0.6"), 1)] == [
        0.3,
        0.7,
        0.6,
        1,
    ]
    assert str(scale) == "a number from 0 to 1 in steps of 0.1"
    assert str(lw.Scale(high=9, step=1)) == "a whole number up to 9"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: taught(1, [6], lw.Scale(1, 5)), "6 is out of range; .* a number from 1 to 5"),
        (lambda: taught(1, [2.5], lw.Scale(1, 5, 1)), "2.5 is between two steps"),
        (lambda: taught(1, ["3,5"]), "not the text '3,5'"),
        (lambda: taught(1, [1e300]), "too large"),
        (lambda: taught(1, [10**400]), "finite number"),
        (lambda: taught(0, labels=["low", "high"]), r"Scale\(low, high, step\)"),
        (lambda: taught(0, labels=np.arange(3)), r"Scale\(low, high, step\)"),
        (lambda: taught(0, utility=lw.LabelCosts()), "a NumberLoss"),
        (lambda: taught(0, (), lw.Scale(1, 5), utility=lw.NumberLoss(threshold=7)), "one side"),
        (lambda: taught(0).predict_interval(level=90), "such as 0.9"),
        (lambda: lw.NumberLoss("absolute", threshold=1), "not both"),
        (lambda: lw.NumberLoss("huber"), "'squared' or 'absolute'"),
        (lambda: lw.Scale(5, 1), "under its high"),
        (lambda: lw.Scale(1, 5, 3), "do not reach 5"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(lw.InputError, match=message):
        attempt()
