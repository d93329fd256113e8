import numpy as np
import pytest

import labelworth as lw
from tests.learner.samples import sample, taught

TASKS = ["tagging", "spans", "text", "table"]


@pytest.mark.parametrize("task", TASKS)
def test_evsi_learns_the_task(task):
    learner, _, gold = taught(task, count=150, labelled=0)
    for _ in range(10):
        for query in learner.query(3):
            learner.teach(query.index, gold[query.index])
    items, truth, _ = sample(task, 100, seed=1)
    assert np.mean(np.hstack(learner.predict(items)) == np.hstack(truth)) > 0.8
    np.testing.assert_allclose(np.vstack(learner.predict_proba(items)).sum(axis=1), 1, atol=1e-5)
    assert learner.predict([]) == []


def test_the_suggestion_is_the_likeliest_label_not_the_decision():
    utility = lw.Utility.from_costs(
        [[0, 9, 0.01], [9, 0, 0.01], [9, 9, 0.01]], list("abc"), ["a", "b", "ask"]
    )
    learner, items, _ = taught("table", utility=utility)
    for query in learner.query(5):
        row = items[[query.index]]
        assert learner.predict(row) == ["ask"]
        assert query.suggestion == "abc"[learner.predict_proba(row).argmax()]


def test_a_utility_is_matched_by_name():
    costs = np.array([[0, 1, 7], [2, 0, 1], [5, 3, 0]])
    plain, items, _ = taught("table", utility=lw.Utility.from_costs(costs, list("abc")))
    turned, _, _ = taught("table", utility=lw.Utility.from_costs(costs[::-1, ::-1], list("cba")))
    assert plain.predict(items) == turned.predict(items)
    np.testing.assert_allclose(plain.values(), turned.values(), rtol=1e-4, atol=1e-6)


def test_sentences_are_not_chosen_for_a_difference_that_does_not_matter():
    labels = ["DET", "NOUN", "PROPN", "VERB", "ADJ"]
    rng = np.random.default_rng(0)
    # After "the" comes NOUN or PROPN, and after "dog" VERB or ADJ, with nothing to tell which.
    patterns = [("the", "DET", "NOUN"), ("the", "DET", "PROPN")]
    patterns += [("dog", "NOUN", "VERB"), ("dog", "NOUN", "ADJ")]
    shown = [
        ([first, "".join(rng.choice(list("bcdfghklmnprstaeiou"), 5))], tags)
        for first, *tags in patterns * 40
    ]
    items = [words for words, _ in shown] + [["the", "zyx"]] * 16 + [["dog", "qwv"]] * 8
    merged = np.eye(5)
    merged[1:3, 1:3] = 1
    picks = []
    for utility in (None, lw.Utility(merged, labels)):
        learner = lw.Learner(items, task="tagging", labels=labels, utility=utility)
        for index, (_, tags) in enumerate(shown):
            learner.teach(index, tags)
        picks.append(items[learner.query()[0].index])
    assert picks == [["the", "zyx"], ["dog", "qwv"]]


@pytest.mark.parametrize("task", ["tagging", "text"])
def test_a_batch_does_not_buy_copies(task):
    items, gold, labels = sample(task, 40)
    learner = lw.Learner(items * 6, task=task, labels=labels)
    for index in range(6):
        learner.teach(index, gold[index])
    batch = learner.query(5)
    assert len({str(items[query.index % 40]) for query in batch}) == 5
    copy = items[learner.query(pending=[batch[0].index])[0].index % 40]
    assert copy != items[batch[0].index % 40]


def test_ranks_and_uses():
    options = {"pay": lw.PerWord(0.5), "uses": 1000}
    first = {
        rank: taught("text", rank=rank, **options)[0].query()[0]
        for rank in ("ratio", "net", "value")
    }
    assert first["ratio"].score == pytest.approx(first["ratio"].value / first["ratio"].cost)
    assert first["net"].score == pytest.approx(first["net"].value - first["net"].cost)
    assert first["value"].score == first["value"].value >= first["ratio"].value
    doubled = taught("text", rank="value", pay=lw.PerWord(0.5), uses=2000)[0].query()[0]
    assert doubled.value == pytest.approx(2 * first["value"].value)


def test_unpaid_work_still_ranks_by_effort():
    free, paid = (taught("tagging", pay=lw.PerWord(rate))[0].query(4) for rate in (0, 2))
    assert [q.index for q in free] == [q.index for q in paid]
    assert {q.cost for q in free} == {0}


def test_a_sum_buys_exactly_what_it_covers():
    learner, _, _ = taught("table", pay=lw.PerItem(0.10))
    assert len(learner.query(budget=2.50)) == 25
    assert len(learner.query(3, budget=2.50)) == 3
    assert learner.query(budget=0.05) == []


def test_single_words_are_asked_merged_and_paid_singly():
    learner, items, gold = taught("tagging", unit="word", pay=lw.PerWord(0.02))
    query = learner.query()[0]
    (word,) = query.words
    assert query.cost == 0.02
    answer = [tag if at == word else None for at, tag in enumerate(gold[query.index])]
    learner.teach(query.index, answer)
    assert learner.labelled[query.index] == answer
    rest = learner.suggest(query.index)
    assert rest.words == tuple(at for at in range(len(items[query.index])) if at != word)
    assert rest.suggestion[word] == answer[word]
    learner.teach(
        query.index, [None if at == word else t for at, t in enumerate(gold[query.index])]
    )
    assert learner.labelled[query.index] == gold[query.index]


@pytest.mark.parametrize("task", TASKS)
def test_unteaching_and_adding(task):
    learner, _, _ = taught(task, count=12)
    assert learner.query() == []
    learner.unteach(3)
    assert [query.index for query in learner.query(5)] == [3]
    assert learner.add_items(sample(task, 2, seed=5)[0]) == range(12, 14)
    assert {query.index for query in learner.query(5)} == {3, 12, 13}


@pytest.mark.parametrize("weighted", [False, True])
def test_queries_follow_the_targets(weighted):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.uniform(-10, 10, 300), rng.normal(size=300)])
    gold = np.where(rows[:, 1] > np.sin(rows[:, 0]), "up", "down")
    for side in (-1, 1):
        wanted = rows[:, 0] * side > 5
        aim = {"target_weights": wanted} if weighted else {"targets": rows[wanted] + 0.01}
        learner = lw.Learner(rows, task="table", labels=["up", "down"], **aim)
        for index in range(20):
            learner.teach(index, gold[index])
        assert np.mean([rows[q.index, 0] * side for q in learner.query(3)]) > 3
        assert len(learner.predict()) == len(learner) == 300


def test_separate_end_uses_add_their_values():
    one = lw.Utility.zero_one(list("abc"))
    other = lw.Utility.from_costs([[0, 4], [1, 0], [1, 0]], list("abc"), ["a", "rest"])
    values = [
        taught("table", utility=utility)[0].values()
        for utility in (one, other, lw.Utility.separate([(2, one), (3, other)]))
    ]
    assert values[2].max() > 0
    np.testing.assert_allclose(values[2], 2 * values[0] + 3 * values[1], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "images"}, "no task 'images'"),
        ({"strategy": "best"}, "no strategy 'best'"),
        ({"rank": "cheap"}, "rank must be one of"),
        ({"labels": ["a", "a"]}, "'a' more than once"),
        ({"labels": {"a", "b"}}, "fixed order"),
        ({"uses": float("nan")}, "uses must be a number"),
        ({"pay": lw.PerWord(1)}, "no words"),
        ({"pay": 0.1}, "pay must be"),
        ({"unit": "word"}, "tagging or spans"),
        ({"utility": np.eye(3)}, "names its rows"),
        ({"utility": lw.Utility.zero_one(["a", "b", "x"])}, "lacks 'c' and has the unknown 'x'"),
        ({"target_weights": [1, 2]}, "each of the 60 targets"),
        ({"look_ahead": 0}, "look_ahead"),
    ],
)
def test_bad_options_are_refused(options, message):
    items, _, labels = sample("table")
    with pytest.raises(lw.InputError, match=message):
        lw.Learner(items, **{"task": "table", "labels": labels, **options})


def test_bad_labels_are_refused_and_change_nothing():
    learner, items, gold = taught("tagging")
    for index, label, message in [
        (60, gold[0], "no item 60"),
        (-1, gold[0], "no item -1"),
        (1.0, gold[1], "whole number"),
        (0, gold[0][1:], "must be a list of"),
        (0, ["NOPE"] * len(items[0]), "'NOPE' is not one of the labels"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            learner.teach(index, label)
    assert learner.labelled == dict(enumerate(gold[:12]))


def test_first_sentences_never_promise_more_than_perfect_information():
    learner, _, _ = taught("tagging", labelled=0, uses=1)
    queries = learner.query(20)
    for values in ([q.value for q in queries], [q.calibrated_value for q in queries]):
        assert min(values) > 1e-6
        assert 0.5 < sum(values) <= 0.8 + 1e-6
