"""The default model against the textbook formulas, and what it learns from the labels."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_moons

import labelworth as lw
from labelworth.models import Gaussian
from labelworth.models.gp.constants import GP
from labelworth.models.gp.posterior import LatentPosterior

ROWS, DIGITS = load_digits(return_X_y=True)
WORDS = [f"w{at}x" for at in range(90)]


def texts(count):
    rng = np.random.default_rng(0)
    topics = np.arange(count) % 3
    return [
        " ".join([*rng.choice(WORDS[30 * at : 30 * at + 30], 4), *rng.choice(WORDS, 3)])
        for at in topics
    ], topics


def digits(count=300, taught=0, **options):
    learner = lw.Learner(ROWS[:count], task="table", labels=range(10), **options)
    for index in range(taught):
        learner.teach(index, DIGITS[index])
    return learner


def textbook(model, labelled, classes):
    """The posterior mean and covariance over the pool, by one solve."""
    params, everything = model.posterior.params, np.arange(len(model.kernel))
    prior = model.kernel.covariance(params, model.kernel.pool, everything, everything).astype(float)
    among = prior[np.ix_(labelled, labelled)] + params.noise * np.eye(len(labelled))
    gain = np.linalg.solve(among, prior[labelled]).T
    return gain @ (np.eye(10)[classes] - 0.1), prior - gain @ prior[labelled]


def test_labels_added_one_by_one_give_the_textbook_posterior():
    learner = digits()
    for index in range(45):
        learner.teach(index, DIGITS[index])
        learner.update()
    means, covariance = textbook(learner.model, np.arange(45), DIGITS[:45])
    posterior, everything = learner.model.posterior, np.arange(300)
    assert posterior.means == pytest.approx(means, abs=1e-4)
    assert posterior.variances == pytest.approx(covariance.diagonal(), abs=1e-4)
    assert np.abs(posterior.pairs(everything, everything).matrix() - covariance).max() < 1e-4
    assert learner.predict_proba() == pytest.approx(digits(taught=45).predict_proba(), abs=1e-4)
    assert learner.predict_proba() == pytest.approx(learner.predict_proba(ROWS[:300]), abs=1e-4)


def test_held_out_predictions_are_those_of_refitting_without_each_label():
    model = digits(taught=25).model
    _, means = model.posterior.leave_one_out()
    for left_out in (0, 7, 24):
        others = np.delete(np.arange(25), left_out)
        expected, _ = textbook(model, others, DIGITS[others])
        assert means[left_out] == pytest.approx(expected[left_out], abs=1e-4)


def test_leaving_a_group_out_is_refitting_without_it():
    model, groups = digits(taught=25).model, np.arange(300)
    groups[[3, 11, 20, 200]] = 3
    means = model.posterior.leave_groups_out(np.arange(25), groups)
    for group in ([3, 11, 20], [7]):
        others = np.delete(np.arange(25), group)
        expected, _ = textbook(model, others, DIGITS[others])
        assert means[group] == pytest.approx(expected[group], abs=1e-4)


def test_no_label_of_a_group_reaches_its_means_through_the_projection():
    groups, together = np.arange(400), [5, 100, 330]  # The last comes after the projection.
    groups[together] = 5
    model, found = lw.Learner(ROWS[:400], "table", range(10)).model, []
    kernel, params = model.kernel, model.posterior.params
    for change in (0, 1):
        targets = np.eye(10)[(DIGITS[:335] + change * np.isin(np.arange(335), together)) % 10]
        found.append(LatentPosterior(kernel, params, np.arange(316), targets[:316], 60))
        found[-1].observe(np.arange(316, 335), targets[316:])
    first, second = (each.leave_groups_out(np.arange(335), groups) for each in found)
    assert first[together] == pytest.approx(second[together], abs=1e-3)
    assert np.abs(first - second).max() > 0.02
    held, means = found[0].leave_one_out()
    alone = ~np.isin(held, together)
    assert first[held[alone]] == pytest.approx(means[alone], abs=1e-3)


def test_a_conditioned_coupling_is_that_of_the_textbook_with_those_items_labelled():
    model = digits(taught=25).model
    candidates, targets = np.arange(100, 130), np.arange(120, 200)
    coupling = model.coupling(candidates, targets)
    noise = model.posterior.params.noise

    def expected(labelled):
        covariance = textbook(model, labelled, DIGITS[labelled])[1]
        totals = covariance.diagonal()[candidates, None] + noise
        return covariance[np.ix_(candidates, targets)] / totals

    before = expected(np.arange(25))
    scales = (coupling.rows(np.arange(30)) * before).sum(axis=0) / (before**2).sum(axis=0)
    coupling.condition(np.array([3, 4]))
    coupling.condition(np.array([20]))
    after = expected(np.append(np.arange(25), [103, 104, 120]))
    assert coupling.rows(np.arange(30)) / scales == pytest.approx(after, abs=1e-3)
    coupling.condition_on_last(np.arange(27, 30))
    for pick in range(5, 15):
        coupling.condition(np.array([pick]))
    after = expected(np.r_[:25, 103:115, 120, 127:130])[:27]
    assert coupling.rows(np.arange(27)) / scales == pytest.approx(after, abs=1e-3)


def test_unteaching_and_relabelling_leave_no_trace():
    learner = digits(taught=37)
    before = learner.predict_proba()
    for index in range(37, 60):
        learner.teach(index, 0)
    learner.teach(3, 9)
    assert np.abs(learner.predict_proba() - before).max() > 0.3
    for index in range(37, 60):
        learner.unteach(index)
    learner.teach(3, DIGITS[3])
    assert learner.predict_proba() == pytest.approx(before, abs=1e-9)


def test_taking_labels_back_gives_the_textbook_posterior_without_a_refit():
    learner, classes = digits(taught=90), DIGITS[:300].copy()
    posterior, before = learner.model.posterior, learner.predict_proba()
    learner.teach(200, 3)
    learner.update()
    learner.unteach(200)
    assert learner.predict_proba() == pytest.approx(before, abs=1e-9)
    assert not posterior.downdates
    classes[80] = 9 - classes[80]
    for index, label in ((75, None), (80, classes[80]), (91, classes[91]), (88, None)):
        learner.unteach(index) if label is None else learner.teach(index, label)
        learner.update()
    assert learner.model.posterior is posterior
    labelled, everything = posterior.basis, np.arange(300)
    assert sorted(labelled) == list(learner.labelled)
    means, covariance = textbook(learner.model, labelled, classes[labelled])
    assert posterior.means == pytest.approx(means, abs=1e-4)
    assert np.abs(posterior.pairs(everything, everything).matrix() - covariance).max() < 1e-4
    points = learner.model.kernel.pool
    assert posterior.variances == pytest.approx(covariance.diagonal(), abs=1e-4)
    assert posterior.variances_at(points) == pytest.approx(covariance.diagonal(), abs=1e-4)
    assert posterior.means_at(points) == pytest.approx(means, abs=1e-4)
    others = labelled[labelled != 80]
    left_out = textbook(learner.model, others, classes[others])[0][80]
    assert posterior.leave_one_out()[1][labelled == 80][0] == pytest.approx(left_out, abs=1e-4)


@pytest.mark.parametrize("task", ["text", "table"])
def test_a_wrong_label_that_was_projected_is_removed(task):
    items, truth = texts(700) if task == "text" else (ROWS[:700], DIGITS[:700] % 3)
    right, wrong = (lw.Learner(items, task, range(3), model=Gaussian(0.1, 60)) for _ in range(2))
    for index in range(600):
        right.teach(index, truth[index])
        wrong.teach(index, (truth[index] + (index == 560)) % 3)
    expected, posterior = right.model.posterior.means, wrong.model.posterior
    before = np.abs(posterior.means - expected).max()
    wrong.unteach(560)
    right.unteach(560)
    assert wrong.model.posterior is posterior and posterior.projected > 560
    assert np.abs(posterior.means - right.model.posterior.means).max() < before / 5
    assert posterior.means_at(wrong.model.kernel.pool) == pytest.approx(posterior.means, abs=1e-3)


@pytest.mark.parametrize("model", ["gaussian", "parzen"])
def test_added_items_are_predicted_as_before_and_can_be_taught_or_dropped(model):
    learner = digits(taught=30, model=model)
    before, outside = learner.predict_proba(), learner.predict_proba(ROWS[300:340])
    learner.model.add_items(learner.task.check(ROWS[500:503]))
    learner.model.drop_items(3)
    assert np.array_equal(learner.predict_proba(), before)
    learner.add_items(ROWS[300:340])
    assert learner.predict_proba() == pytest.approx(np.vstack([before, outside]), abs=1e-4)
    wrong = (DIGITS[310] + 1) % 10
    learner.teach(310, wrong)
    assert learner.probabilities(310)[0, wrong] > 2 * outside[10, wrong]


def test_a_pool_that_grows_from_one_row_is_scaled_afresh():
    learner = digits(1)
    learner.add_items(ROWS[1:300])
    for index in range(30):
        learner.teach(index, DIGITS[index])
    assert learner.predict_proba() == pytest.approx(digits(taught=30).predict_proba(), abs=1e-4)


def test_noise_and_confidence_are_learned_from_the_labels():
    rng = np.random.default_rng(0)
    clean, noisy = digits(600, 300), digits(600)
    answers = np.where(rng.random(600) < 0.4, rng.integers(10, size=600), DIGITS[:600])
    for index in range(300):
        noisy.teach(index, answers[index])
    assert noisy.model.posterior.params.noise >= 5 * clean.model.posterior.params.noise
    for learner, truth in ((clean, DIGITS[:600]), (noisy, answers)):
        probabilities = learner.predict_proba()[300:]
        right = np.mean(probabilities.argmax(axis=1) == truth[300:])
        assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.1)


def test_the_kernel_scale_is_learned_from_the_labels():
    line = np.arange(48)[:, None]

    def sharpness(run):
        learner = lw.Learner(line, task="table", labels=[0, 1])
        for index in range(48):
            learner.teach(index, index // run % 2)
        return learner.model.posterior.params.blocks[0].sharpness

    assert sharpness(8) > sharpness(24)


def test_a_dozen_labels_spread_along_the_pools_clusters():
    rows, classes = make_moons(400, noise=0.05, random_state=0)
    learner = lw.Learner(rows, task="table", labels=[0, 1])
    for _ in range(12):
        index = learner.query()[0].index
        learner.teach(index, classes[index])
    assert np.mean(learner.predict() == classes) > 0.98


def test_inducing_points_keep_the_words_that_no_inducing_text_has():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 9)) for _ in range(300)]
    classes = rng.integers(2, size=300)
    learner = lw.Learner(words * 2, task="text", labels=[0, 1], model=Gaussian(basis=20))
    for index in range(276):
        learner.teach(index, classes[index])
    assert len(learner.model.posterior.basis) == 20
    assert np.mean(learner.predict(words[:276]) == classes[:276]) > 0.9
    assert learner.predict_proba()[300:] == pytest.approx(learner.predict_proba(words), abs=1e-3)


def test_inducing_points_are_bounded_and_nearly_as_good():
    exact, bounded = digits(1050, 1000), digits(1050, 1000, model=Gaussian(basis=150))
    for index in range(1000, 1010):
        for learner in (exact, bounded):
            learner.teach(index, DIGITS[index])
            learner.update()
    assert len(bounded.model.posterior.basis) < 150 + 256
    right = [np.mean(each.predict(ROWS[1400:]) == DIGITS[1400:]) for each in (exact, bounded)]
    assert right[1] > right[0] - 0.03
    afresh = digits(1050, 1010, model=Gaussian(basis=150))
    assert bounded.predict_proba() == pytest.approx(afresh.predict_proba(), abs=1e-3)
    assert bounded.query()[0].index >= 1010


def test_a_pool_too_large_to_keep_all_its_pairs(monkeypatch):
    monkeypatch.setattr(GP, "landmarks", 120)
    items, topics = texts(500)
    learner = lw.Learner(items, task="text", labels=[0, 1, 2])
    assert not learner.model.kernel.pool.blocks[0].gram.size
    for _ in range(8):
        for query in learner.query(3):
            learner.teach(query.index, topics[query.index])
    assert np.mean(learner.predict() == topics) > 0.85
    assert learner.predict_proba() == pytest.approx(learner.predict_proba(items), abs=1e-3)


@pytest.mark.parametrize("settings", [{"noise": 0}, {"noise": "low"}, {"basis": 2.5}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(lw.InputError, match=next(iter(settings))):
        Gaussian(**settings)
