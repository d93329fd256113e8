from dataclasses import replace

import numpy as np
import pytest

import labelworth as lw
from labelworth.models.calibration import SoftmaxPrior, fit_temperature
from labelworth.models.top_label import TopLabelCalibration, fit_top_label
from labelworth.models.tuned.heads import HEADS, ClassHead


def texts_with_flips(flips):
    """Texts of two clear topics, whose labels differ from the topic with that probability."""
    rng = np.random.default_rng(0)
    topics = rng.integers(2, size=600)
    texts = [
        " ".join(f"{'xy'[t] * 3}{'abcdefghij'[w] * 2}" for w in rng.integers(10, size=5))
        for t in topics
    ]
    return texts, np.array(["a", "b"])[topics ^ (rng.random(600) < flips)]


def trained(texts, truth, **options):
    learner = lw.Learner(texts[:300], "text", ["a", "b"], **options)
    learner.teach_all(dict(enumerate(truth[:30].tolist())))
    return learner


def test_the_tail_keeps_the_order_of_items_and_of_classes():
    margins = np.linspace(0.1, 60, 200)
    raw = np.exp(np.column_stack([0 * margins, margins, -1 + 0 * margins]))
    raw /= raw.sum(axis=1, keepdims=True)
    found = TopLabelCalibration(np.ones(3), 1.5, np.full(3, 0.5), 1.0, 1.0).apply(raw.copy())
    assert found.sum(axis=1) == pytest.approx(1)
    assert (np.diff(found[:, 1]) > 0).all()
    assert found[:, 0] / found[:, 2] == pytest.approx(np.e)
    assert found[:4] == pytest.approx(raw[:4])
    odds = np.log(raw[-1, 1] / raw[-1, [0, 2]].sum())
    expected = 1 + 1.5 * np.log1p((odds - 1) / 1.5)
    assert np.log(found[-1, 1] / (1 - found[-1, 1])) == pytest.approx(expected)


def test_a_rare_class_that_cannot_be_learned_keeps_its_share_of_the_probability():
    texts, topics = texts_with_flips(0)
    rare = [at for topic in "ab" for at in np.flatnonzero(topics == topic)[:2]]
    learner = lw.Learner(texts[:300], "text", ["a", "b"])
    learner.teach_all({at: "b" if at in rare else "a" for at in range(50)})
    assert learner.predict_proba(texts[300:]).max() < 0.95
    learner.model.top_label = replace(learner.model.top_label, knees=np.full(2, 50.0))
    assert learner.predict_proba(texts[300:]).max() < 0.95
    learner.model.top_label = replace(learner.model.top_label, learnability=1.0)
    assert learner.predict_proba(texts[300:]).max() > 0.95


@pytest.mark.parametrize(("distance", "least", "most"), [(8, 0, 0.1), (0, 0.95, 1)])
def test_a_costly_rare_class_is_ruled_out_only_if_its_labels_stand_apart(distance, least, most):
    rare = np.arange(600) % 30 == 0
    rows = np.random.default_rng(0).normal(size=(600, 4)) + distance * rare[:, None] / 2
    utility = lw.Utility.from_costs([[0, 1], [100, 0]], ["a", "b"])
    learner = lw.Learner(rows[:300], "table", ["a", "b"], utility=utility)
    learner.teach_all({at: "ab"[int(rare[at])] for at in range(120)})
    called = np.array(learner.predict(rows[300:])) == "b"
    assert called[rare[300:]].all()
    assert least <= called[~rare[300:]].mean() <= most


@pytest.mark.parametrize(("flips", "most"), [(0, 0.005), (0.15, 0.0525), (0.5, 0.0525)])
def test_handing_over_when_unsure_loses_no_more_than_handing_over_everything(flips, most):
    texts, truth = texts_with_flips(flips)
    learner = trained(texts, truth, utility=lw.Utility.zero_one(["a", "b"]).with_defer(0.05))
    decisions = np.array(learner.predict(texts[300:]))
    assert np.where(decisions == "defer", 0.05, decisions != truth[300:]).mean() <= most


def test_a_saved_model_gives_the_calibrated_probabilities(tmp_path):
    texts, truth = texts_with_flips(0.15)
    learner = trained(texts, truth)
    learner.update()
    learner.model.top_label = replace(learner.model.top_label, knees=np.full(2, 0.2))
    learner.save_model(tmp_path / "model.lw")
    saved, own = lw.load_model(tmp_path / "model.lw"), learner.predict_proba(texts[300:])
    gap = np.abs(saved.predict_proba(texts[300:]) - own).mean()
    assert gap < 0.02
    learner.model.top_label = None
    assert np.abs(learner.predict_proba(texts[300:]) - own).mean() > 2 * gap


def test_the_tail_does_not_make_settled_decisions_seem_easy_to_change():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    values = []
    for knee in (50, 0.5):
        learner = lw.Learner(rows, "table", ["a", "b"])
        learner.teach_all({at: "ab"[int(rows[at, 0] > 0)] for at in range(12)})
        learner.update()
        model = learner.model
        model.top_label = replace(model.top_label, knees=np.full(2, knee), learnability=1.0)
        doubtful = np.flatnonzero(learner.predict_proba(rows).max(axis=1) < 0.6)
        values.append(learner.values(doubtful.tolist()))
    assert values[0].any()
    assert values[1] == pytest.approx(values[0])


def two_classes(confidences):
    return np.column_stack([confidences, 1 - np.asarray(confidences)])


@pytest.mark.parametrize("directional", [False, True])
def test_only_confident_labels_that_prove_right_lighten_the_tail(directional):
    def shown(confidence, wrong):
        left_out, classes = two_classes([confidence] * 100), 1 * (np.arange(100) < wrong)
        pool = two_classes([0.9, 0.1])
        fitted = replace(fit_top_label(pool, left_out, classes, directional), learnability=1.0)
        return fitted.apply(two_classes([0.99]))[0, 0]

    assert shown(0.99, 10) < 0.95 < shown(0.99, 1)
    assert shown(0.6, 1) < 0.95


def test_a_large_majority_is_not_trusted_against_its_labels():
    rng = np.random.default_rng(0)
    pool = two_classes(np.append(rng.uniform(0.93, 0.98, 950), np.full(50, 0.1)))

    def confident(wrong):
        classes = 1 * (np.arange(300) < wrong)
        fitted = fit_top_label(pool, pool[:300], classes, True, assume_learned=True)
        return np.mean(fitted.apply(pool.copy())[:, 0] > 0.95)

    assert confident(wrong=3) > 0.5
    assert confident(wrong=30) == 0


def test_a_class_that_is_often_confused_has_a_heavier_tail_than_a_clear_one():
    pool = np.repeat([[0.98, 0.01, 0.01], [0.02, 0.7, 0.28], [0.02, 0.28, 0.7]], 100, axis=0)
    fitted = fit_top_label(pool, pool[::2], pool[::2].argmax(axis=1), True)
    clear, confused, _ = fitted.apply(0.001 + 0.997 * np.eye(3)).diagonal()
    assert 1 - confused > 1.2 * (1 - clear)


def test_a_class_that_looks_clear_after_two_labels_is_trusted_less_than_after_fifty():
    pool = np.repeat([[0.998, 0.001, 0.001], [0.02, 0.7, 0.28], [0.02, 0.28, 0.7]], 100, axis=0)
    few, many = (
        fit_top_label(pool, pool[100 - count :], pool[100 - count :].argmax(axis=1), True).knees
        for count in (2, 50)
    )
    assert few[0] - few[1] < 0.5 < 2 < many[0] - many[1]


def test_a_hard_task_s_most_extreme_items_are_not_shown_as_sure():
    pool = two_classes(np.linspace(0.05, 0.95, 200))
    fitted = fit_top_label(pool, pool[:0], np.zeros(0, int), True)
    assert fitted.apply(two_classes([0.9999]))[0, 0] < 0.95


def test_the_slope_steepens_only_what_exceeds_a_class_s_share():
    calibration = TopLabelCalibration(np.full(2, 50.0), 1.0, np.array([0.98, 0.5]), 1.0, 2.0)
    found = calibration.apply(two_classes([0.9, 0.98, 0.25]))
    assert found == pytest.approx(two_classes([0.9, 0.98, 0.1]))


def test_a_few_labels_do_not_keep_a_sure_model_from_a_costly_decision():
    left_out, classes = np.full((5, 2), 0.5), np.array([0, 0, 0, 0, 1])
    fitted = fit_top_label(np.array([[0.7, 0.3], [0.3, 0.7]]), left_out, classes, True)
    assert fitted.apply(np.array([[0.03, 0.97]]))[0, 1] > 5 / 6


def test_labels_that_stand_apart_steepen_the_softmax_only_for_a_class_that_is_rare():
    prior, classes = SoftmaxPrior.default(2, False, 0.0), 1 * (np.arange(50) < 10)
    means = np.eye(2)[classes] - 0.5
    rare, common = (np.eye(2)[1 * (np.arange(100) < count)] for count in (2, 20))
    assert prior.for_rare_class(means, classes, rare).slope > 2 * prior.slope
    assert prior.for_rare_class(means, classes, common) is prior


def tuned_outputs(count, overconfidence, seed):
    """A network's outputs, whose true log odds are these over `overconfidence`, and the classes."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(0, 1.2, count)
    classes = (rng.logistic(size=count) < log_odds).astype(np.int64)
    return np.column_stack([0 * log_odds, overconfidence * log_odds]), classes


def test_a_few_held_out_labels_do_not_make_a_tuned_model_sure():
    head = ClassHead(lw.Learner(["a", "b"], "text", ["a", "b"]).task)
    pool, truth = tuned_outputs(2000, 5, seed=0)
    wrong_and_sure = 0
    for seed in range(1, 21):
        found = head.predictive(pool, head.calibrate(*tuned_outputs(15, 5, seed), pool[:200]))
        wrong_and_sure += np.mean((found.max(axis=1) > 0.95) & (found.argmax(axis=1) != truth))
    assert wrong_and_sure / 20 < 0.003


def test_many_held_out_labels_outweigh_the_prior_temperature():
    head = ClassHead(lw.Learner(["a", "b"], "text", ["a", "b"]).task)
    outputs, classes = tuned_outputs(1000, 5, seed=0)
    plain = fit_temperature(outputs, classes)
    assert plain < head.calibrate(outputs, classes, outputs).temperature < 1.2 * plain


@pytest.mark.parametrize("answer", ["one", "several"])
def test_a_tuned_model_that_copies_its_source_allows_for_that_sources_errors(answer):
    head = HEADS[answer](lw.Learner(["a", "b"], "text", ["a", "b"], answer=answer).task)
    classes = np.arange(200) % 2
    outputs = 12.0 * np.eye(2)[classes] - 8
    labels = classes[:, None] if answer == "one" else np.eye(2, dtype=np.int64)[classes]
    trusting, careful = (
        head.predictive(outputs, head.calibrate(outputs, labels, outputs, errors))[:, 1].max()
        for errors in (0, 0.25)
    )
    assert trusting > 0.95
    assert careful == pytest.approx(0.875, abs=0.005)


def test_a_label_that_is_often_left_off_is_not_given_with_confidence(tmp_path):
    """A word calls for its label, but a quarter of those labels are left off."""
    rng, names = np.random.default_rng(0), ["anger", "joy", "pride", "fear"]
    own = rng.choice(names, 900).tolist()
    texts = [
        " ".join([name] * rng.integers(1, 6) + [f"word{x}" for x in rng.integers(60, size=3)])
        for name in own
    ]
    gold = [[name] * (rng.random() < 0.75) for name in own]
    learner = lw.Learner(texts[:400], "text", names, answer="several")
    learner.teach_all(dict(enumerate(gold[:100])))
    found = np.asarray(learner.predict_proba(texts[400:]))
    assert 0.75 < found.max() < 0.95
    assert np.median(found) < 0.05
    learner.save_model(tmp_path / "model")
    assert np.max(lw.load_model(tmp_path / "model").predict_proba(texts[400:])) < 0.95
