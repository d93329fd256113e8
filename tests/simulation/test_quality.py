import numpy as np
import pytest
from scipy import stats

import labelworth as lw
from labelworth.evaluation.intervals import ratio_interval
from labelworth.evaluation.quality import quality_on_audit, quality_on_test
from labelworth.evaluation.sampling import NEVER, Draw, Sample
from labelworth.models import Own


def test_the_interval_for_independent_items_is_about_the_binomial_one():
    marks = np.column_stack([np.arange(200) < 170, np.ones(200)])
    exact = stats.binomtest(170, 200).proportion_ci()
    assert ratio_interval(marks) == pytest.approx((0.85, *exact), abs=0.002)


def test_an_error_free_sample_is_not_certainty():
    assert ratio_interval(np.ones((10, 2))) == pytest.approx((1, 0.025**0.1, 1))


def test_the_interval_covers_when_words_err_together():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(400):
        words = rng.integers(3, 30, size=20)
        right = rng.binomial(words, rng.beta(4, 1, size=20))
        _, low, high = ratio_interval(np.column_stack([right, words]).astype(float))
        covered += low <= 0.8 <= high
    assert 0.92 <= covered / 400 < 1


def test_quality_on_a_test_file_is_the_plain_accuracy(rows):
    items, gold = rows
    learner = lw.Learner(items[:40], "table", list("abc"))
    for index in range(40):
        learner.teach(index, gold[index])
    quality = quality_on_test(learner, items[40:], gold[40:])
    accuracy = np.mean(np.equal(learner.predict(items[40:]), gold[40:]))
    assert quality["accuracy"].estimate == pytest.approx(accuracy)
    assert quality["utility"] == pytest.approx(np.subtract(quality["accuracy"], 1))


def test_a_loss_without_a_largest_gets_a_skewed_interval_that_covers():
    losses = np.random.default_rng(0).chisquare(1, size=(300, 40))
    found = [ratio_interval(np.column_stack([-row, np.ones(40)]), -np.inf, 0) for row in losses]
    assert 0.93 <= np.mean([low <= -1 <= high < 0 for _, low, high in found]) < 1


def test_the_audit_is_not_flattered_by_labels_that_the_model_has_seen(texts):
    items = texts[0]
    coin = [str(side) for side in np.random.default_rng(1).choice(["ham", "spam"], len(items))]
    learner = lw.Learner(items, "text", ["ham", "spam"])
    for index, label in enumerate(coin):
        learner.teach(index, label)
    before = learner.predict_proba()
    accuracy = quality_on_audit(learner, Sample([], np.zeros(120, dtype=int))).estimate("accuracy")
    assert accuracy.low < 0.5 < accuracy.high
    assert learner.labelled == dict(enumerate(coin))
    assert np.array_equal(learner.predict_proba(), before)


class Moody:
    """Always says "a", and is sure of it only with all of its labels."""

    def fit(self, items, labels):
        self.probability = 0.95 if len(labels) == 200 else 0.6

    def predict_proba(self, items):
        return [[self.probability, 1 - self.probability]] * len(items)


def test_the_audit_is_not_flattered_where_fewer_labels_make_the_model_less_sure():
    learner = lw.Learner(
        [f"text {at}" for at in range(2000)], "text", ["a", "b"], model=Own(Moody())
    )
    for index in range(200):
        learner.teach(index, "a" if index % 5 else "b")
    draws = [Draw(at, 1 / (2000 - at), 2000 - at, 2000) for at in range(200)]
    accuracy = quality_on_audit(learner, Sample(draws, np.full(2000, NEVER))).estimate("accuracy")
    assert accuracy.value == pytest.approx(0.8, abs=0.01)
