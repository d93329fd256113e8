"""What every task and kind of answer must do in the library."""

import json
import pickle

import numpy as np
import pytest

import labelworth as lw
from labelworth.evaluation.quality import quality_on_test
from labelworth.strategies import STRATEGIES, suits


def test_labels_merge_and_compare_alike(kind):
    task, label_type = kind.made, kind.made.label_type
    for label in kind.data(12)[1]:
        size, other = len(label_type.parts(label)), kind.wrong(label)
        assert task.check_label(json.loads(json.dumps(label)), size) == label
        assert label_type.fits(label, size)
        assert label_type.is_complete(label)
        assert label_type.whole(label_type.parts(label)) == label
        assert label_type.overlay(label, None) == label_type.overlay(None, label) == label
        assert label_type.overlay(label, other) == label
        assert (
            label_type.keep(label, task.labels)
            == label_type.rename(label, lambda name: name)
            == label
        )
        assert (label_type.differ(label, label), label_type.differ(label, other)) == (False, True)
        assert label_type.corrections(label, label) == 0 < label_type.corrections(label, other)
        first, second = label_type.parts(label)[0], label_type.parts(other)[0]
        assert label_type.distance(first, first) == 0 < label_type.distance(first, second)
        assert label_type.show(label) != label_type.show(other)
        task.check_label(task.noisy(label, 1.0, np.random.default_rng(0)), size)


def test_it_learns_from_the_labels_that_it_asks_for(kind):
    learner, gold = kind.learner(count=90)
    test = kind.data(60, seed=1)
    before = quality_on_test(learner, *test)["utility"].estimate
    for _ in range(5):
        for query in learner.query(8):
            assert query.value >= 0
            learner.task.check_label(query.suggestion, len(learner.task.label_type.parts(gold[0])))
            learner.teach(query.index, gold[query.index])
    assert len(learner.labelled) == 40
    assert all(label == gold[index] for index, label in learner.labelled.items())
    assert quality_on_test(learner, *test)["utility"].estimate > before / 3
    assert len(learner.predict()) == len(learner.predict_proba()) == 90
    assert len(learner.predict([])) == len(learner.predict_proba([])) == 0


def test_unteaching_adding_and_pickling_keep_what_it_knows(kind):
    learner, gold = kind.learner(taught=12)
    more = kind.data(5, seed=1)[0]
    predicted = learner.task.by_unit(learner.predict_proba(more))
    learner.teach(20, kind.wrong(gold[20]))
    learner.update()
    learner.unteach(20)
    assert list(learner.add_items(more)) == [60, 61, 62, 63, 64]
    copy = pickle.loads(pickle.dumps(learner))
    assert copy.labelled == dict(enumerate(gold[:12]))
    pooled = np.concatenate([copy.probabilities(index) for index in range(60, 65)])
    assert pooled == pytest.approx(predicted, abs=0.1)


def test_values_are_explained_and_follow_the_uses(kind):
    learner, _ = kind.learner(taught=6)
    values = learner.values()
    assert not values[:6].any()
    best = int(values.argmax())
    explanation = learner.explain(best)
    assert explanation.value == pytest.approx(values[best], rel=1e-4)
    assert explanation.changes
    assert all(change.now != change.then and change.gain > 0 for change in explanation.changes)
    learner.uses *= 3
    assert learner.values([best]) == pytest.approx(3 * values[best])
    more = kind.data(5, seed=1)[0]
    assert learner.consider(more[0]).value >= 0
    assert learner.synthesize(more).item in more


def test_every_strategy_ranks_it_or_says_why_not(kind):
    for strategy in (name for name in STRATEGIES if not name.endswith("per-cost")):
        if suits(strategy, kind.made):
            learner, _ = kind.learner(taught=6, count=20, strategy=strategy, pay=lw.PerHour(20))
            queries = learner.query(3)
            assert len({query.index for query in queries} - set(range(6))) == 3
            assert all(query.cost > 0 for query in queries)
        else:
            with pytest.raises(lw.InputError, match="numbers have none; choose evsi"):
                kind.learner(strategy=strategy)


@pytest.mark.parametrize("label", ["nonsense", ["nonsense"], {"a": 1}, None, float("nan"), True])
def test_a_bad_label_is_refused_and_changes_nothing(kind, label):
    learner, gold = kind.learner(taught=1, count=5)
    with pytest.raises(lw.InputError):
        learner.teach(0, label)
    assert learner.labelled == {0: gold[0]}
