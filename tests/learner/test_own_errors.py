"""What a faulty strategy or model is told, by the learner and by the published checks."""

import itertools

import numpy as np
import pytest

import labelworth as lw
from labelworth.contract import check_model, check_strategy
from labelworth.models import Own
from tests.learner.samples import sample, taught


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda view: [1, 2], r"each of the \d+ candidates.*shape \(2,\)"),
        (lambda view: np.ones((len(view), 3)), r"shape \(\d+, 3\)"),
        (lambda view: [row[:, 0] for row in view.probabilities], "unequal lengths"),
        (lambda view: None, "not None"),
        (lambda view: ["high"] * len(view), "one number for each"),
        (lambda view: np.where(view.indices == 20, np.nan, 0), "NaN for 1 of .* item 20"),
        (lambda view: 1 / 0, r"line \d+ of .*test_own_errors.py: ZeroDivisionError"),
        (lambda view: view.probabilities[0].fill(0), "read-only"),
        (lambda view: view.costs.fill(0), "read-only"),
        (lambda view: setattr(view, "costs", 0), "cannot assign"),
    ],
)
def test_a_bad_strategy_is_named_with_its_error(scores, message):
    learner, _, _ = taught("tagging", strategy=scores)
    with pytest.raises(lw.InputError, match=f"the strategy <lambda> .*{message}"):
        learner.query()
    assert len(learner.labelled) == 12


def test_single_words_are_offers_and_the_items_are_copies():
    def last_words(view):
        scores = [
            words == (len(item) - 1,) for item, words in zip(view.items, view.words, strict=True)
        ]
        view.items[0].clear()
        view.labelled[0].clear()
        return scores

    learner, items, gold = taught("tagging", strategy=last_words, unit="word")
    queries = learner.query(40)
    assert [query.words for query in queries] == [(len(items[q.index]) - 1,) for q in queries]
    assert learner.query(40) == queries
    assert learner.labelled[0] == gold[0]


class Says:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, items, labels):
        pass

    def predict_proba(self, items):
        return self.answer(items)


@pytest.mark.parametrize(
    ("task", "answer", "message"),
    [
        ("text", lambda items: None, "an entry for each item"),
        ("text", lambda items: [[1, 0, 0]], "1 entries for 60 items"),
        ("text", lambda items: [[1, 0]] * len(items), "3 numbers, for 'food', 'sport', 'sky'"),
        ("text", lambda items: [[np.nan, 0, 0]] * len(items), "NaN"),
        ("text", lambda items: [[2, -1, 0]] * len(items), "from -1 to 2"),
        ("text", lambda items: [[1, 1, 0]] * len(items), "sum to 2"),
        ("text", lambda items: [{"soup": 1}] * len(items), "'soup' is not one of the labels"),
        ("text", lambda items: [{"sky": 1}, [1, 0, 0]] * 30, "all be dicts"),
        ("text", lambda items: items.missing, r"line \d+ of .*AttributeError"),
        ("tagging", lambda items: [[{"DET": 1}]] * len(items), r"of \d words needs \d rows"),
    ],
)
def test_a_bad_model_is_named_with_its_error(task, answer, message):
    learner, _, _ = taught(task, model=Own(Says(answer)))
    with pytest.raises(lw.LabelworthError, match=f"the model Says .*{message}"):
        learner.query()
    assert len(learner.labelled) == 12


def test_what_is_no_model_is_refused_at_once():
    for given, message in ((Says, "not its class"), (object(), "must have a fit method")):
        with pytest.raises(lw.InputError, match=message):
            Own(given)
    with pytest.raises(lw.InputError, match=r"Own\(yours\)"):
        taught("tagging", model=Says(None))


def test_the_checks_name_the_broken_rule():
    items, gold, labels = sample("text")
    data, calls = (items, gold, "text", labels), itertools.count()
    with pytest.raises(AssertionError, match="the same seed"):
        check_strategy(lambda view: np.roll(view.indices, next(calls)), *data)
    with pytest.raises(AssertionError, match="must do better"):
        check_model(Own(Says(lambda items: [[1 / 3] * 3] * len(items))), *data)

    def by_company(asked):
        sure = 0.9 if len(asked) > 5 else 0.6
        return [
            sure * np.eye(3)[labels.index(gold[items.index(t)])] + (1 - sure) / 3 for t in asked
        ]

    with pytest.raises(AssertionError, match="which others"):
        check_model(Own(Says(by_company)), *data)
    with pytest.raises(lw.InputError, match="30 or more items"):
        check_strategy("random", items[:5], gold[:5], "text", labels)
