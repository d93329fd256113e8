import json

import numpy as np
import pytest
from scipy.optimize import minimize

import labelworth as lw
from benchmarks import savings_answers
from labelworth.models.calibration import hierarchical_logistic
from tests.kinds.samples import TOPICS, Kind
from tests.reference import evsi as reference

TEXTS = Kind("text", "several")


def test_none_of_these_is_an_answer_and_order_is_not():
    learner, _ = TEXTS.learner(count=3)
    learner.teach(0, [])
    learner.teach(1, ("family", "money", "family"))
    assert learner.labelled == {0: [], 1: ["money", "family"]}
    assert [query.index for query in learner.query(3)] == [2]


def test_the_value_is_the_reference_summed_over_labels():
    missing, adding = {"money": 6.0}, {"hurry": 3.0, "family": 0.5}
    learner, _ = TEXTS.learner(8, count=25, utility=lw.LabelCosts(missing, adding), uses=1000)
    probabilities, total = learner.predict_proba(), 0
    for at, name in enumerate(TOPICS):
        targets = [[1 - p, p] for p in probabilities[:, at]]
        shifts = learner.model.coupling(np.array([20 * 3 + at]), np.arange(25) * 3 + at)
        table = [[0, -adding.get(name, 1)], [-missing.get(name, 1), 0]]
        row = shifts.rows(np.array([0]))[0].tolist()
        total += reference.evsi(targets, [1 / 25] * 25, targets[20], row, [(1, table)])
    assert total > 0
    assert learner.values([20])[0] == pytest.approx(1000 * total, rel=1e-3)


def test_each_label_is_given_from_the_probability_that_its_costs_set():
    learner, _ = TEXTS.learner(taught=8, utility=lw.LabelCosts({"money": 9}, {"family": 3}))
    given = [[name in label for name in TOPICS] for label in learner.predict()]
    assert np.array_equal(given, learner.predict_proba() > [0.1, 0.5, 0.75])
    assert not np.array_equal(given, learner.predict_proba() > 0.5)
    assert learner.uses == 60


def test_a_text_is_paid_by_its_words_once_and_not_for_each_label():
    learner, _ = TEXTS.learner(pay=lw.PerWord(0.5))
    assert {query.cost for query in learner.query(4)} == {2.0}


def test_a_name_that_a_text_uses_is_a_hint_and_a_number_is_none():
    texts = ["my refunds are late", "the login page hangs", "hello 1"]
    probabilities = lw.Learner(texts, "text", ["refund", "login"], answer="several").predict_proba()
    assert probabilities[0, 0] > probabilities[2, 0]
    assert probabilities[1, 1] > probabilities[0, 1]
    assert not np.ptp(lw.Learner(texts, "text", [0, 1], answer="several").predict_proba())


def test_the_shared_regression_finds_the_most_probable_weights():
    rng = np.random.default_rng(0)
    evidence = rng.normal(size=(40, 3, 2))
    applies = 1.0 * (evidence @ [2, -1] + rng.logistic(size=(40, 3)) > 0)
    usual, uncertainty, own = np.array([[0.0, 1.0], [2.0, 1.0], [0.5, 1.0]])

    def loss(flat):
        shared, weights = flat[:2], flat[2:].reshape(3, 2)
        logits = (evidence * weights).sum(axis=2)
        prior = (((weights - shared) / own) ** 2).sum() + (
            ((shared - usual) / uncertainty) ** 2
        ).sum()
        return (np.logaddexp(0, logits) - applies * logits).sum() + prior / 2

    best = minimize(loss, np.zeros(8)).x[2:].reshape(3, 2)
    assert hierarchical_logistic(evidence, applies, usual, uncertainty, own) == pytest.approx(
        best, abs=0.01
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: TEXTS.learner()[0].teach(0, ["money", "mony"]), "'mony' is not one of"),
        (lambda: TEXTS.learner()[0].teach(0, "money"), r"a list of names such as \['money'\]"),
        (lambda: TEXTS.learner(utility=lw.LabelCosts({"mony": 2})), "unknown 'mony'"),
        (lambda: TEXTS.learner(utility=lw.Utility.zero_one(list(TOPICS))), "a LabelCosts"),
        (lambda: Kind("text", "one").learner(utility=lw.LabelCosts()), "answer='several'"),
        (lambda: TEXTS.learner(model="parzen"), "leave the model out"),
        (lambda: TEXTS.learner(look_ahead=2), "one label ahead"),
        (lambda: TEXTS.learner()[0].predict_interval(), "answer='number'"),
        (lambda: lw.LabelCosts(missing=-1), "above zero"),
        (lambda: lw.Learner([["a"]], "tagging", ["x"], answer="several"), "'text', 'table'"),
        (lambda: lw.Learner(["a"], "text", ["x"], answer="many"), "'one', 'several', 'number'"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(lw.InputError, match=message):
        attempt()


def test_a_label_that_only_a_source_has_taught_is_not_given_as_sure(tmp_path):
    texts = [f"{('red apple', 'blue sky')[at % 2]} n{at % 50}" for at in range(200)]
    sources = {"expert": lw.Source(lw.PerItem(1)), "rule": lw.Source(lw.PerItem(0), 0.75)}
    learner = lw.Learner(texts, "text", ["one", "two"], answer="several", sources=sources)
    for at in range(200):
        learner.observe(at, [("one", "two")[at % 2]], "rule")
    learner.save_model(tmp_path / "m")
    for model in (learner, lw.load_model(tmp_path / "m")):
        assert 0.8 < model.predict_proba(["a red apple"])[0, 0] < 0.9
    for at in range(200):
        learner.unteach(at)
    learner.teach_all({at: [("one", "two")[at % 2]] for at in range(100)})
    assert learner.predict_proba(["a red apple"])[0, 0] > 0.95


@pytest.mark.usefixtures("real_data")
def test_checks_that_find_a_rule_wrong_never_teach_the_opposite_of_its_answers():
    data = savings_answers.several("nlupp")[0].sample(1300, 102)
    texts, new = data.items[:800], data.items[800:]
    sources = {"expert": lw.Source(lw.PerItem(1)), "rule": lw.Source(lw.PerItem(0), 0.75)}
    learner = lw.Learner(texts, "text", data.labels, answer="several", sources=sources, seed=102)
    answers = [[x for x in data.labels if x.split("_")[0][:5] in text.lower()] for text in texts]
    for at, names in enumerate(answers):
        learner.observe(at, names, "rule")
    learner.update()
    # Ten queries, most of which the rule has wrong.
    for at in [12, 146, 228, 290, 528, 705, 751, 757, 766, 775]:
        learner.load(at, data.gold[at], [(answers[at], "rule", None, None)], queried=True)
    assert np.mean([len(label) for label in learner.predict(new)]) < 3


def test_predict_counts_shares_of_items_and_those_with_no_label(tmp_path, run):
    kinds = ["red round,red;round", "red flat,red", "blue flat,", "blue flat,"]
    rows = [
        {"text": f"{text} n{at}", "labels": names.split(";") if names else []}
        for at, (text, names) in enumerate(kind.split(",") for kind in kinds * 10)
    ]
    (path := tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("init", tmp_path / "p", path, "--task", "text", "--answer", "several")
    said = run("predict", tmp_path / "p", "-o", tmp_path / "out.csv")
    assert "Decisions red 20 (50%), none of these 20 (50%), round 10 (25%)" in said
