"""Wherever a pandas object has names, their order makes no difference."""

import numpy as np
import pandas as pd
import pytest

import labelworth as lw
from labelworth.exact import Dirichlet, Hypotheses
from labelworth.models import Own, Votes

LABELS = ["ham", "spam"]
COSTS = pd.DataFrame([[0, 5], [1, 0]], index=LABELS, columns=LABELS)
TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(size=(30, 3)) + np.array([0, 10, 100]),
    index=[f"row {number}" for number in range(30)],
    columns=["x", "y", "z"],
)
GOLD = TABLE["x"].gt(0).map({False: "ham", True: "spam"})
REORDERED = TABLE[["z", "x", "y"]]


def taught(items=TABLE, **options):
    learner = lw.Learner(items, "table", LABELS, **options)
    for index in range(12):
        learner.teach(index, GOLD.iloc[index])
    return learner


@pytest.mark.parametrize("make", [lw.Utility, lw.Utility.from_costs])
def test_a_utility_matches_rows_and_columns_by_name(make):
    expected = make(COSTS.to_numpy(), LABELS)
    for table in (COSTS.iloc[::-1], COSTS.iloc[:, ::-1], COSTS.iloc[::-1, ::-1]):
        assert make(table, LABELS) == expected
    assert make(COSTS.iloc[:, ::-1]) == make(pd.DataFrame(COSTS.to_numpy()), LABELS) == expected
    assert make([row.iloc[::-1] for _, row in COSTS.iterrows()], LABELS) == expected
    assert make(COSTS.assign(person=0.2), LABELS).decisions == ("ham", "spam", "person")
    with pytest.raises(lw.InputError, match=r"index of .* holds 'HAM', 'SPAM'.*to_numpy"):
        make(COSTS.rename(index=str.upper), LABELS)
    with pytest.raises(lw.InputError, match="give the classes"):
        make(COSTS.to_numpy())


def test_outcomes_probabilities_and_label_costs_are_matched_by_name():
    ham = pd.DataFrame({"fine": [1, 0], "loss": [0, 1]}, index=LABELS)
    spam = pd.DataFrame({"loss": [0, 0.2], "fine": [1, 0.8]}, index=LABELS[::-1])
    utility = lw.Utility.from_outcomes([ham, spam], pd.Series({"loss": -5, "fine": 0}), LABELS)
    assert utility == lw.Utility.from_costs(COSTS)
    probabilities = pd.DataFrame({"spam": [0.9, 0.1], "ham": [0.1, 0.9]})
    assert utility.decide(probabilities).tolist() == [1, 0]
    assert utility.decide(probabilities.iloc[0]) == 1
    assert lw.LabelCosts(pd.Series({"a": 3.0})) == lw.LabelCosts({"a": 3})


def test_exact_posteriors_match_classes_by_name():
    probabilities = pd.DataFrame({"spam": [0.75], "ham": [0.25]})
    for posterior in (Dirichlet(probabilities, LABELS), Hypotheses([probabilities], LABELS)):
        assert posterior.predictive().tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("model", ["gaussian", "parzen"])
@pytest.mark.parametrize("sparse", [False, True])
def test_columns_may_come_in_any_order(model, sparse):
    table, reordered = (
        each.astype(pd.SparseDtype(float, 0)) if sparse else each for each in (TABLE, REORDERED)
    )
    learner = taught(table, model=model)
    expected = learner.predict_proba(table)
    np.testing.assert_allclose(learner.predict_proba(reordered), expected, atol=1e-5)
    learner.add_items(reordered.iloc[20:22])
    np.testing.assert_allclose(learner.predict_proba()[30:], expected[20:22], atol=0.02)


@pytest.mark.parametrize("targets", [REORDERED, TABLE.to_numpy()], ids=["reordered", "unnamed"])
def test_the_pool_and_not_the_targets_gives_the_order_of_columns(targets):
    expected, learner = taught(targets=TABLE).predict_proba(TABLE), taught(targets=targets)
    for items in (REORDERED, TABLE.to_numpy()):
        np.testing.assert_allclose(learner.predict_proba(items), expected, atol=1e-5)


def test_bounds_are_matched_to_the_columns():
    item = taught().synthesize(bounds=REORDERED.agg(["min", "max"]).T).item
    assert (TABLE.min() <= item).all()
    assert (item <= TABLE.max()).all()


@pytest.mark.parametrize(
    ("argument", "given"), [("target_weights", TABLE["x"] ** 2), ("embeddings", TABLE**2)]
)
def test_values_for_each_item_are_matched_by_index(argument, given):
    expected = taught(**{argument: given.to_numpy()}).values()
    np.testing.assert_allclose(taught(**{argument: given.iloc[::-1]}).values(), expected)
    with pytest.raises(lw.InputError, match="another order than the items'"):
        taught(TABLE.reset_index(drop=True), **{argument: given.reset_index(drop=True).iloc[::-1]})


def test_candidates_are_matched_by_index():
    wrong = GOLD.map({"ham": "spam", "spam": "ham"})
    learner = taught(model=Votes({"right": GOLD.sort_values(), "wrong": wrong.iloc[::-1]}))
    assert learner.predict() == GOLD.tolist()


def test_a_simulation_matches_labels_by_index_and_sees_overlap_in_any_order():
    options = {"strategies": ["random"], "seeds": 1, "budget": 10, "rounds": 2, "jobs": 1}
    sorted_first = lw.simulate(TABLE, GOLD.sort_values(), "table", **options)
    assert sorted_first.to_dict() == lw.simulate(TABLE, GOLD, "table", **options).to_dict()
    with pytest.raises(lw.InputError, match="pool has no others"):
        lw.simulate(TABLE, GOLD, "table", test=(REORDERED, GOLD), **options)


class Framed:
    def fit(self, items, labels):
        pass

    def predict_proba(self, items):
        spam = np.where(items["x"] > 0, 0.9, 0.1)
        return pd.DataFrame({"spam": spam, "ham": 1 - spam})


def test_an_own_model_may_answer_with_a_dataframe():
    assert taught(model=Own(Framed())).predict(REORDERED) == GOLD.tolist()


def test_scores_in_another_order_are_refused():
    best = taught(strategy=lambda view: view.items["x"]).query()[0].index
    assert best == 12 + TABLE["x"].iloc[12:].argmax()
    with pytest.raises(lw.InputError, match="another order"):
        taught(strategy=lambda view: view.items["x"].sort_values()).query()
