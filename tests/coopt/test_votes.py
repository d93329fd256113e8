"""Comparing candidates through the ordinary Learner."""

from dataclasses import replace

import numpy as np
import pytest

import labelworth as lw
from labelworth.models.votes.model import Votes
from labelworth.models.votes.prior import FITTED

LABELS = ["a", "b", "c", "d"]


def field(seed=0, items=400, skills=(0.9, 0.82, 0.8, 0.7, 0.6)):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=items)
    made = [np.where(rng.random(items) < s, truth, rng.integers(4, size=items)) for s in skills]
    names = np.array(LABELS)
    return names[truth].tolist(), {f"m{j}": names[row].tolist() for j, row in enumerate(made)}


def comparing(candidates, labels=LABELS, **options):
    count = len(next(iter(candidates.values())))
    items = options.pop("items", [f"item {i}" for i in range(count)])
    return lw.Learner(items, task="text", labels=labels, model=Votes(candidates), **options)


def buy(learner, truth, rounds, size=5):
    for _ in range(rounds):
        for query in learner.query(size):
            learner.teach(query.index, truth[query.index])


def test_labels_overturn_a_majority_that_is_wrong():
    truth, candidates = field(skills=(0.95, 0.7))
    candidates |= {"copy": candidates["m1"], "another": candidates["m1"]}
    learner = comparing(candidates)
    assert learner.model.standings()[0].name != "m0"
    buy(learner, truth, 6)
    leader = learner.model.standings()[0]
    assert leader.name == "m0"
    assert leader.chance > 0.95
    assert all(candidates["m0"][i] != candidates["m1"][i] for i in learner.labelled)


def test_a_lead_that_rests_on_agreement_between_poor_candidates_is_doubted():
    truth, candidates = field(skills=(0.6, 0.55, 0.5))
    rng = np.random.default_rng(1)
    candidates["near m2"] = np.where(rng.random(400) < 0.8, candidates["m2"], candidates["m1"])
    learner = comparing(candidates)
    buy(learner, truth, 1)
    leader = learner.model.standings()[0]
    learner.model.prior.constants = replace(FITTED, early_spread=0)
    undoubted = learner.model.standings()[0]
    assert leader.name != "m0"
    assert leader.chance < undoubted.chance - 0.05
    assert (leader.low, leader.high) == (undoubted.low, undoubted.high)


def test_scores_are_not_biased_by_asking_for_contested_items():
    truth, candidates = field(1, items=1000)
    learner = comparing(candidates)
    buy(learner, truth, 16)
    for standing in learner.model.standings():
        right = np.equal(candidates[standing.name], truth)
        assert standing.low <= right.mean() - 1 <= standing.high
        assert 1 + standing.score == pytest.approx(right.mean(), abs=0.05)
    assert np.equal(candidates["m0"], truth)[list(learner.labelled)].mean() < 0.8


def test_with_every_label_the_ranking_is_exact_and_twins_share_their_probability():
    truth, candidates = field(items=60)
    candidates["twin"] = candidates["m0"]
    costs = np.random.default_rng(0).integers(1, 9, (4, 4)) * (1 - np.eye(4))
    utility = lw.Utility.from_costs(costs, LABELS)
    learner = comparing(candidates, utility=utility)
    probabilities = {one.name: one.chance for one in learner.model.standings(utility)}
    assert probabilities["twin"] == probabilities["m0"]
    assert sum(probabilities.values()) == pytest.approx(1)
    buy(learner, truth, 2, size=40)
    assert len(learner.labelled) == 60
    standings = learner.model.standings(utility)
    for one in standings:
        pairs = zip(truth, candidates[one.name], strict=True)
        exact = -np.mean([costs[LABELS.index(y), LABELS.index(d)] for y, d in pairs])
        assert (one.low, one.score, one.high) == pytest.approx((exact,) * 3)
    assert [one.chance for one in standings[:3]] == [0.5, 0.5, 0]


def test_the_utility_decides_who_is_best_and_may_have_other_decisions():
    truth = ["spam"] * 10 + ["ham"] * 90
    candidates = {
        "lax": ["ham"] * 5 + truth[5:],
        "strict": ["spam"] * 25 + truth[25:],
        "wary": ["ask"] * 50 + truth[50:],
    }
    learner = comparing(candidates, labels=["ham", "spam"])
    for index, label in enumerate(truth):
        learner.teach(index, label)
    with pytest.raises(lw.InputError, match="'wary' predicts 'ask' for item 0"):
        learner.model.standings()
    for miss, ask, best in [(1, 1, "lax"), (10, 1, "strict"), (10, 0.1, "wary")]:
        costs = [[0, 1, ask], [miss, 0, ask]]
        utility = lw.Utility.from_costs(costs, ["ham", "spam"], ["ham", "spam", "ask"])
        assert learner.model.standings(utility)[0].name == best


def test_pay_budget_and_uses_count():
    _, candidates = field()
    items = ["word " * (1 + 19 * (i % 2)) for i in range(400)]
    learner = comparing(candidates, items=items, pay=lw.PerWord(0.01), uses=1000)
    queries = learner.query(budget=0.1)
    assert [query.cost for query in queries] == [0.01] * 10
    assert all(query.score == pytest.approx(query.value / 0.01) for query in queries)
    learner.uses = 3000
    assert learner.query()[0].value == pytest.approx(3 * queries[0].value)
    assert queries[0].value > 0
    assert sorted(query.index for query in learner.query(500)) == list(range(400))


def test_a_pending_label_lowers_the_value_of_its_like():
    learner = comparing(field()[1])
    first, second = learner.query(2)
    held = learner.query(pending=[first.index])[0]
    assert held.value == pytest.approx(second.value)
    assert held.value < learner.query(exclude=[first.index])[0].value


def test_identical_candidates_leave_nothing_to_learn():
    learner = comparing({"x": ["a", "b", "c"], "y": ["a", "b", "c"]})
    assert [query.value for query in learner.query(3)] == pytest.approx([0] * 3, abs=1e-9)
    assert [one.chance for one in learner.model.standings()] == [0.5, 0.5]


def test_functions_serve_new_items_and_stored_predictions_cannot():
    rules = {f"over {n}": lambda rows, n=n: (rows[:, 0] > n).astype(int) for n in (3, 5, 8)}
    learner = lw.Learner(np.arange(12.0)[:, None], task="table", labels=[0, 1], model=Votes(rules))
    learner.add_items([[5.5]])
    buy(learner, [0] * 6 + [1] * 7, 1, size=6)
    assert learner.model.standings()[0].name == "over 5"
    assert learner.predict([[0.0], [20.0]]) == [0, 1]
    np.testing.assert_allclose(learner.predict_proba().sum(axis=1), 1)
    with pytest.raises(lw.InputError, match="no predictions of 'm0'"):
        comparing(field()[1]).add_items(["new"])


@pytest.mark.parametrize("unit", ["item", "word"])
def test_taggers_are_compared_word_by_word(unit):
    sentences = [["the", "run"], ["they", "run", "far"], ["dogs"]]
    good, poor = [["D", "N"], ["N", "V", "N"], ["N"]], [["D", "N"], ["N", "N", "N"], ["N"]]
    model = Votes({"poor": poor, "good": good})
    learner = lw.Learner(sentences, task="tagging", labels=["D", "N", "V"], model=model, unit=unit)
    [query] = learner.query()
    assert (query.index, query.words) == (1, (1,) if unit == "word" else None)
    learner.teach(1, good[1])
    leader = learner.model.standings()[0]
    assert (leader.name, leader.chance) == ("good", 1)


@pytest.mark.parametrize("strategy", ["random", "margin", "committee"])
def test_baselines_and_explanations_work_with_votes(strategy):
    truth, candidates = field(items=80)
    learner = comparing(candidates, strategy=strategy)
    buy(learner, truth, 2)
    assert len(learner.labelled) == 10
    assert learner.explain(learner.query()[0].index).value >= 0


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ({"x": ["a", "b"]}, "two candidates"),
        ({"x": ["a", "b"], "y": ["a"]}, "'y' has 1 predictions for 2 items"),
        ({"x": ["a", "b"], "y": [["a"], ["b"]]}, "one name for each item"),
        ({"x": ["a", "b"], "y": 3}, "list of predictions"),
        ({"x": ["a", "b"], "y": ["a", "z"]}, "'y' predicts 'z' for item 1"),
    ],
)
def test_bad_candidates(candidates, message):
    with pytest.raises(lw.InputError, match=message):
        comparing(candidates).query()


def test_four_wins_in_a_row_are_not_shown_as_certain():
    truth = ["a", "b"] * 100
    learner = comparing({"right": truth, "wrong": truth[::-1]}, labels=["a", "b"])
    buy(learner, truth, 4, size=1)
    leader = learner.model.standings()[0]
    assert leader.name == "right"
    assert 0.8 < leader.chance < 0.99


def test_the_interval_reaches_further_down_while_the_majority_is_unchecked():
    truth, candidates = field(items=1000, skills=(0.8,) * 12)
    learner = comparing(candidates)
    buy(learner, truth, 4)
    leader = learner.model.standings()[0]
    assert leader.score - leader.low > 2 * (leader.high - leader.score) > 0


def weights_after(candidates, truth, *, step=100, **options):
    """The spread of the weights after 100 labels, and the scores."""
    votes = Votes(candidates, **options)
    learner = lw.Learner([""] * len(truth), task="text", labels=LABELS, model=votes)
    for index in range(100):
        learner.teach(index, truth[index])
        if (index + 1) % step == 0:
            scores = learner.model.score_model(learner.utility).scores
    return learner.model._weight_sd, scores


def test_the_spread_of_the_weights_is_learned_unless_it_is_given():
    truth, equals = field(skills=(0.6,) * 8)
    _, unequal = field(skills=(0.9, 0.9, 0.6, 0.6, 0.3, 0.3, 0, 0))
    spread, scores = weights_after(unequal, truth)
    assert spread > 2 * weights_after(equals, truth)[0]
    assert weights_after(unequal, truth, weight_sd=0.1)[0] == 0.1
    assert weights_after(unequal, truth, step=5)[1] == pytest.approx(scores, abs=2e-3)
