"""An encoder's kernel beside the built-in one, and labels' names as a prior."""

import numpy as np
import pytest

import labelworth as lw
from labelworth.features.label_texts import label_texts
from labelworth.models import Gaussian
from tests.encoders import tiny

LABELS = ["red", "green", "blue"]
RNG = np.random.default_rng(0)
MEANT, SPELT = RNG.integers(3, size=(2, 400))
TEXTS = [f"{['ab', 'cd', 'ef'][kind] * 3} item {at}" for at, kind in enumerate(SPELT)]
VECTORS = dict(zip(TEXTS, RNG.normal(0, 0.3, (400, 12)) + np.eye(12)[MEANT], strict=True))
VECTORS |= dict(zip(LABELS, np.eye(12), strict=False))


def encode(texts):
    return [VECTORS.get(text, np.ones(12)) for text in texts]


def taught(truth, count, labels=LABELS, **options):
    options = {"embeddings": encode, "descriptions": {}} | options
    learner = lw.Learner(TEXTS[:300], "text", labels, **options)
    for index in range(count):
        learner.teach(index, labels[truth[index]])
    return learner


def accuracy(learner, truth):
    return np.mean(learner.predict_proba(TEXTS[300:]).argmax(axis=1) == truth[300:])


def test_the_weight_goes_to_the_kernel_that_explains_the_labels():
    by_meaning, by_spelling = (taught(truth, 60, [0, 1, 2]) for truth in (MEANT, SPELT))
    assert by_meaning.model.posterior.params.blocks[1].weight > 0.6
    assert by_spelling.model.posterior.params.blocks[1].weight < 0.3
    assert min(accuracy(by_meaning, MEANT), accuracy(by_spelling, SPELT)) > 0.9


def test_names_help_at_once_and_wrong_ones_are_outgrown():
    assert all(accuracy(taught(MEANT, count), MEANT) > 0.9 for count in (0, 1, 3, 12))
    shifted = (MEANT + 1) % 3
    assert accuracy(taught(shifted, 0), shifted) < 0.1
    misled = taught(shifted, 20)
    assert (
        misled.model.posterior.params.zero_shot_weight
        < taught(MEANT, 20).model.posterior.params.zero_shot_weight
    )
    assert accuracy(misled, shifted) > 0.85


def test_names_that_say_nothing_cost_nothing():
    plain = taught(MEANT, 5, [0, 1, 2]).predict_proba()
    for labels in (["0", "1", "2"], ["A", "B", "C"], ["class 1", "class 2", "class 3"]):
        assert np.array_equal(taught(MEANT, 5, labels).predict_proba(), plain)
    assert taught(MEANT, 0, [0, 1, 2]).predict_proba() == pytest.approx(1 / 3)


def test_a_label_without_a_meaning_gets_what_the_others_leave():
    assert accuracy(taught(MEANT, 0, ["red", "green", "2"]), MEANT) > 0.8


def test_names_are_read_as_words():
    labels = ["card_arrival", "LostCard", "group_a", "group_b", 7, "运动"]
    assert label_texts(labels, {7: " seven ", "card_arrival": "not here yet"}) == [
        *("card arrival: not here yet", "Lost Card", "", "", "seven", "运动")
    ]


def test_descriptions_help_without_an_encoder():
    described = dict(zip(LABELS, ["ababab", "cdcdcd", "efefef"], strict=True))
    assert accuracy(taught(SPELT, 0, embeddings=None, descriptions=described), SPELT) == 1


def test_the_posterior_is_the_exact_one_around_the_prior_mean():
    learner = taught(MEANT, 21)
    learner.update()
    learner.teach(21, "red")
    learner.add_items(TEXTS[300:320])
    posterior, kernel, held = learner.model.posterior, learner.model.kernel, np.arange(22)
    params, targets = posterior.params, np.eye(3)[[*MEANT[:21], 0]] - 1 / 3
    assert params.zero_shot_weight and params.blocks[1].weight
    prior = kernel.covariance(params, kernel.pool, np.arange(320), np.arange(320)).astype(float)
    expected = params.zero_shot_weight * kernel.pool.zero_shot

    def given(known):
        noisy = prior[np.ix_(known, known)] + params.noise * np.eye(len(known))
        return expected + prior[:, known] @ np.linalg.solve(noisy, targets[known] - expected[known])

    assert posterior.means == pytest.approx(given(held), abs=1e-4)
    assert posterior.leave_one_out()[1][0] == pytest.approx(given(held[1:])[0], abs=1e-4)
    assert kernel.variances(params, kernel.pool) == pytest.approx(prior.diagonal(), abs=1e-4)
    pool = learner.predict_proba()
    assert learner.query(3) and learner.consider(TEXTS[399]).value >= 0
    assert learner.predict_proba(TEXTS[:300]) == pytest.approx(pool[:300], abs=1e-3)
    assert kernel.points(TEXTS[:320]).zero_shot == pytest.approx(kernel.pool.zero_shot, abs=1e-3)


def test_inducing_points_keep_the_prior_mean():
    projected, exact = (taught(MEANT, 290, model=Gaussian(basis=size)) for size in (30, 2000))
    assert np.abs(projected.predict_proba() - exact.predict_proba()).mean() < 0.03


@pytest.mark.parametrize(
    ("descriptions", "message"),
    [(["a"], "must be a dict"), ({"pink": "a"}, "'pink', not among"), ({"red": 1}, "be a text")],
)
def test_bad_descriptions_are_refused(descriptions, message):
    with pytest.raises(lw.InputError, match=message):
        taught(MEANT, 0, descriptions=descriptions)


def test_descriptions_that_no_model_reads_are_pointed_out():
    with pytest.warns(UserWarning, match="only the default model for texts"):
        taught(MEANT, 0, model="parzen", descriptions={"red": "like blood"})


def test_a_text_that_says_nothing_teaches_nothing_of_the_others(model):
    junk = ["", "=" * 30, "- - -"]
    learner = lw.Learner(
        junk + tiny.texts(80)[0], "text", [0, 1], pay=lw.PerHour(9), embeddings=model
    )
    assert min(query.index for query in learner.query(8)) >= len(junk)
    learner.teach(0, 0)
    probabilities = learner.predict_proba()[:, 0]
    assert probabilities[:3].min() > 0.85 and probabilities[3:].mean() < 0.7
    kernel, params, items = learner.model.kernel, learner.model.posterior.params, np.arange(9)
    prior = kernel.covariance(params, kernel.pool, items, items).diagonal()
    assert prior == pytest.approx(kernel.variances(params, kernel.pool)[:9], abs=1e-5)
    assert lw.Learner(junk, "text", ["a b", "cd"], embeddings=model).query()
