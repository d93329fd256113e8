import numpy as np
import pytest

import labelworth as lw
from labelworth.evaluation import stopping
from labelworth.evaluation.stopping import ModelRecord, PricedLabel, StoppingContext
from labelworth.evaluation.value_calibration import scaling_of
from labelworth.tasks import make_task

NAMES = {"text": ["ham", "spam"], "table": ["ham", "spam"], "spans": ["PER"]}


def advise(name, history, upcoming, answers=None, names=None, utility=None, uses=1, **more):
    task = make_task(name, names or NAMES[name])
    answers = ["ham", "spam"] * (len(history) // 2) if answers is None else answers
    context = StoppingContext(task.align(utility), uses, **more)
    return stopping.advise(task, context, history, upcoming, answers)


def labels(*values, cost=1.0):
    return [PricedLabel(index, value, cost) for index, value in enumerate(values)]


def test_it_is_the_calibrated_value_that_must_cover_the_price():
    history = labels(*[1.1] * 200)
    found = advise("text", history, [])
    assert found.stop
    assert found.value == pytest.approx(
        1.1 * scaling_of(make_task("text", ["a", "b"]), True).at(200)
    )
    assert not advise("text", labels(*[1.1] * 200, cost=0.1), []).stop


def test_a_short_run_of_zeros_is_no_reason_to_stop():
    assert not advise("text", labels(*[10] * 60, 0, 0, 0), labels(0, 0)).stop
    assert not advise("text", labels(*[0] * 10), labels(0)).stop
    assert advise("text", labels(*[10] * 60, *[0] * 20), labels(0)).stop


def test_valuable_new_items_withdraw_the_advice():
    history = labels(*[0.1] * 50)
    assert advise("table", history, []).stop
    assert not advise("table", history, labels(50, 40)).stop


@pytest.mark.parametrize(
    ("task", "common", "rare"),
    [("text", "ham", "spam"), ("spans", ["O", None], ["B-PER", "I-PER"])],
)
def test_no_stop_before_a_second_class_has_been_met(task, common, rare):
    history = labels(*[0.01] * 50)
    waiting = advise(task, history, [], [common] * 49 + [rare])
    assert not waiting.stop
    assert "one class" in waiting.reason
    assert advise(task, history, [], [common] * 47 + [rare] * 3).stop


def test_a_costly_class_that_has_not_been_seen_is_worth_looking_for():
    def ask(cost, count):
        costs = lw.Utility.from_costs([[0, 1, 1], [1, 0, 1], [cost, cost, 0]], list("abc"))
        history, answers = labels(*[0.1] * count), ["a", "b"] * (count // 2)
        return advise("text", history, [], answers, list("abc"), costs, uses=5000)

    assert ask(1, 100).stop
    assert not ask(100, 100).stop
    assert "'c' has not been seen" in ask(100, 100).reason
    assert ask(100, 2000).stop


def test_advice_says_how_far_the_budget_goes():
    found = advise("text", labels(*[50] * 30, cost=0.5), [], left=10, currency="$")
    assert found.reason.endswith("cost $0.50; the budget covers about 20 more")


@pytest.mark.parametrize("taught", [0, 30])
def test_a_batch_never_promises_more_than_is_left_to_gain(rows, taught):
    learner = lw.Learner(rows[0], "table", list("abc"), uses=1000)
    for index in range(taught):
        learner.teach(index, rows[1][index])
    left = 1000 * (1 - learner.predict_proba().max(axis=1).mean())
    queries = learner.query(200)
    assert 0 < sum(query.calibrated_value for query in queries) <= left * (1 + 1e-6)
    assert learner.explain(queries[0].index).calibrated_value == pytest.approx(
        queries[0].calibrated_value, rel=0.3
    )
    baseline = lw.Learner(rows[0], "table", list("abc"), strategy="random")
    assert baseline.query()[0].calibrated_value is None


def test_labels_that_evsi_did_not_value_give_no_advice():
    assert advise("text", labels(*[None] * 50), labels(None)) is None


def test_more_uses_mean_a_later_stop(rows):
    def stop(uses):
        learner = lw.Learner(rows[0], "table", list("abc"), uses=uses)
        history = []
        while queue := learner.query(1):
            if advise("table", history, queue, learner.labelled.values(), list("abc")).stop:
                break
            learner.teach(queue[0].index, rows[1][queue[0].index])
            history += queue
        return len(history)

    assert 20 <= stop(300) < stop(10_000) < 240


def test_a_class_that_the_model_finds_by_its_name_needs_no_search_unless_it_is_costly():
    def ask(cost, found):
        costs = lw.Utility.from_costs([[0, 1, 1], [1, 0, 1], [cost, cost, 0]], list("abc"))
        history, record = labels(*[0.1] * 30), ModelRecord(found=frozenset(found))
        answers = ["a", "b"] * 15
        return advise("text", history, [], answers, list("abc"), costs, uses=5000, record=record)

    assert not ask(1, "ab").stop
    assert ask(1, "abc").stop
    assert not ask(20, "abc").stop


def test_values_fall_where_the_labels_have_taught_nothing(rows):
    def share_kept(truth):
        learner = lw.Learner(rows[0], "table", list("abc"), uses=10_000)
        learner.teach_all(dict(enumerate(truth[:100])))
        query = learner.query()[0]
        record = ModelRecord.of(learner.task, learner.model, learner.utility)
        history, known = labels(*[5] * 100), {"uses": 10_000, "record": record}
        found = advise("table", history, [], truth[:100], list("abc"), **known)
        return query.calibrated_value / query.value, found

    kept, found = share_kept(list(rows[1]))
    assert kept > 0.3
    assert not found.stop
    kept, found = share_kept(np.random.default_rng(0).permutation(rows[1]).tolist())
    assert kept < 0.1
    assert found.stop
    assert "hardly better" in found.reason


def test_before_twenty_labels_the_advice_gives_no_value():
    found = advise("text", labels(*[50] * 10), labels(50))
    assert not found.stop
    assert found.reason == "what a label is worth is not known before 20 labels"


def test_a_model_that_expects_to_lose_little_has_little_to_gain():
    def ask(loss):
        record = ModelRecord(found=frozenset(["ham", "spam"]), loss=loss)
        return advise("text", labels(*[3] * 100), [], uses=5000, record=record)

    assert not ask(0.3).stop
    assert ask(0.01).stop


def test_a_model_that_does_no_better_than_a_constant_decision_is_not_worth_more_labels(rows):
    def ask(loss):
        record = ModelRecord(found=frozenset(["ham", "spam"]), loss=loss, constant_loss=0.2)
        return advise("text", labels(*[5] * 100), [], uses=10_000, record=record)

    assert not ask(0.1).stop
    assert ask(0.199).stop
    utility = lw.Utility.zero_one(list("abc")).with_defer(0.2)
    learner = lw.Learner(rows[0], "table", list("abc"), utility=utility)
    learner.teach_all(dict(enumerate(rows[1][:100])))
    learner.update()
    record = ModelRecord.of(learner.task, learner.model, learner.utility)
    assert record.loss < record.constant_loss == pytest.approx(0.2)


def learnable_and_not(kind):
    """A learner's arguments, with labels that follow from the items and labels that do not."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 2))
    if kind == "tagging":
        stems, tags = rng.integers(40, size=(300, 8)), np.array(["N", "V"])
        items = [[f"w{stem}" for stem in own] for own in stems]
        truth, options = tags[stems % 2].tolist(), {"task": "tagging", "labels": ["N", "V"]}
    elif kind == "number":
        items, truth = rows, (rows[:, 0] + 0.3 * rng.normal(size=300)).tolist()
        options = {"task": "table", "labels": None, "answer": "number"}
    elif kind == "several":
        items, truth = (
            rows,
            [[name for name, x in zip("ab", row, strict=True) if x > 0] for row in rows],
        )
        options = {"task": "table", "labels": ["a", "b"], "answer": "several"}
    else:
        items, truth = rows, np.where(rows[:, 0] > 0, "a", "b").tolist()
        crowd = {"crowd": lw.Source(lw.PerItem(1), accuracy=0.9)}
        options = {"task": "table", "labels": ["a", "b"], "sources": crowd}
    return items, options, truth, [truth[at] for at in rng.permutation(300)]


@pytest.mark.parametrize("kind", ["tagging", "number", "several", "noisy"])
def test_values_of_every_kind_follow_what_the_labels_have_taught(kind):
    items, options, *both = learnable_and_not(kind)
    kept = []
    for truth in both:
        learner = lw.Learner(items, **options)
        for index, label in enumerate(truth[:200]):
            if learner.sources:
                learner.observe(index, label, "crowd")
            else:
                learner.teach(index, label)
        query = learner.query()[0]
        kept.append(query.calibrated_value / query.value)
    assert kept[0] > 0.2
    assert kept[1] < kept[0] / 5


def test_the_taggers_record_does_not_depend_on_when_it_was_trained():
    items, options, _, truth = learnable_and_not("tagging")
    at_once, by_steps = lw.Learner(items, **options), lw.Learner(items, **options)
    at_once.teach_all(dict(enumerate(truth[:60])))
    by_steps.teach(70, truth[70])
    for index in range(60):
        by_steps.teach(index, truth[index])
        by_steps.model.skill()
    by_steps.unteach(70)
    assert by_steps.model.skill() == at_once.model.skill()


def test_a_stream_is_not_bought_where_the_labels_have_taught_nothing():
    items, options, *both = learnable_and_not("number")
    verdicts = []
    for truth in both:
        learner = lw.Learner(items, uses=100_000, **options)
        learner.teach_all(dict(enumerate(truth[:250])))
        learner.pay = lw.PerItem(learner.consider([1.0, 1.0]).value / 2)
        verdicts.append(learner.consider([1.0, 1.0]))
    assert verdicts[0]
    assert verdicts[1].reason == "the labels so far have taught the model too little"
