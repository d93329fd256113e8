from itertools import product

import numpy as np
import pytest
from scipy.special import expit, softmax

import labelworth as lw
from labelworth.models import hurdle

SETS = np.array(list(product((0.0, 1.0), repeat=4)))


def by_enumeration(logits, shift):
    """The probability of each of `SETS`."""
    return softmax(logits @ SETS.T + shift * ~SETS.any(axis=1), axis=1)


def drawn(bias, shift, count):
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 1.5, size=(count, 4))
    sets = [rng.choice(SETS, p=row) for row in by_enumeration(logits + bias, shift)]
    return logits, np.array(sets)


@pytest.mark.parametrize("shift", [-8, -1, 0, 3])
def test_probabilities_are_the_sums_over_all_sets_of_labels(shift):
    logits = np.random.default_rng(0).normal(-2, 5, size=(50, 4))
    absent, present = hurdle.probabilities(logits, shift).T
    assert present == pytest.approx((by_enumeration(logits, shift) @ SETS).ravel())
    assert absent == pytest.approx((by_enumeration(logits, shift) @ (1 - SETS)).ravel())


@pytest.mark.parametrize(("bias", "shift"), [(-0.5, -2), (1, 2)])
def test_the_fit_recovers_the_bias_and_the_shift(bias, shift):
    assert hurdle.fit(*drawn(bias, shift, 4000)) == pytest.approx((bias, shift), abs=0.2)


def test_independent_labels_are_left_as_they_are():
    logits, applies = drawn(0, 0, 300)
    assert hurdle.fit(logits, applies) == (0, 0)
    assert hurdle.probabilities(logits)[:, 1] == pytest.approx(expit(logits).ravel())


def test_where_every_item_has_a_label_an_unfamiliar_one_has_too(tmp_path, monkeypatch):
    rng, names = np.random.default_rng(0), list("abcdef")
    kinds = rng.integers(len(names), size=300)
    # One text in eight has no sign of its label.
    signs = np.where(np.arange(300) % 8, kinds, len(names) + rng.integers(20, size=300))
    texts = [f"sign{sign} word{rng.integers(20)}" for sign in signs]
    unfamiliar = [f"other word{at}" for at in range(20)]

    def taught():
        learner = lw.Learner(texts + unfamiliar, "text", names, answer="several")
        learner.teach_all({at: [names[kinds[at]]] for at in range(120)})
        return learner

    with monkeypatch.context() as patch:
        patch.setattr(hurdle, "LEAST_GAIN", np.inf)
        independent = taught().predict_proba(unfamiliar)
    learner = taught()
    given = learner.predict_proba(unfamiliar)
    assert independent.sum(axis=1).mean() < 0.6 < 0.75 < given.sum(axis=1).mean() < 1.05
    learner.save_model(tmp_path / "model.zip")
    saved = lw.load_model(tmp_path / "model.zip").predict_proba(unfamiliar)
    assert saved.sum(axis=1) == pytest.approx(given.sum(axis=1), abs=0.03)
