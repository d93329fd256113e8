"""The audit's statistics, on made-up pools whose truth is known, and `learner.audit()`."""

import itertools
import pickle

import numpy as np
import pytest

import labelworth as lw
from labelworth.evaluation.estimator import Estimator
from labelworth.evaluation.metric_terms import MetricTerms
from labelworth.evaluation.quality import quality_on_audit
from labelworth.evaluation.sampling import FLOOR, NEVER, Draw, Sample, draw, draw_weights
from labelworth.tasks import make_task

TASK = make_task("table", ["a", "b"])


class Pool:
    """Items whose true probability of "b" is `bend` of the one that the model states."""

    def __init__(self, size=1500, bend=lambda probability: probability):
        rng = np.random.default_rng(0)
        probability = rng.beta(0.25, 0.5, size)
        self.truth = (rng.random(size) < bend(probability)).astype(np.int64)
        stated = np.column_stack([1 - probability, probability])
        self.predictions = MetricTerms(TASK, TASK.align(None), stated, np.arange(size + 1), 0)
        self.weights = draw_weights(
            TASK, stated, self.predictions.offsets, np.ones(size, dtype=bool)
        )
        said, true = probability > 0.5, self.truth == 1
        self.right = said == true
        self.true = {
            "accuracy": self.right.mean(),
            ("precision", "b"): true[said].mean(),
            ("recall", "b"): said[true].mean(),
            ("f1", "b"): 2 * (said & true).sum() / (said.sum() + true.sum()),
            ("prevalence", "b"): true.mean(),
        }

    def draws(self, count, seed):
        return draw(self.weights, self.predictions.sizes, count, np.random.default_rng(seed))

    def estimator(self, draws, answers=lambda item: True):
        truths = {d.item: self.truth[[d.item]] for d in draws if answers(d.item)}
        return Estimator(self.predictions, Sample(draws, np.full(len(self.truth), NEVER)), truths)


def overconfident(probability):
    return 0.05 + 0.9 * probability


@pytest.mark.parametrize("bend", [lambda probability: probability, overconfident])
def test_estimates_are_unbiased_and_intervals_hold(bend):
    pool = Pool(bend=bend)
    audits = [pool.estimator(pool.draws(100, seed)) for seed in range(250)]
    for measure, true in pool.true.items():
        value, low, high = np.transpose(
            [(f.value, f.low, f.high) for f in (audit.estimate(measure) for audit in audits)]
        )
        assert abs(value.mean() - true) < 3 * value.std() / np.sqrt(len(value)), measure
        assert np.mean((low <= true) & (true <= high)) >= 0.91, measure
        assert (high - low).mean() < 1.35 * 2 * 1.96 * value.std(), measure


@pytest.mark.parametrize("count", [10, 30])
def test_a_small_audit_allows_for_errors_where_the_model_is_sure(count):
    """The model doubts 60 items, and is wrong about 8% of the others too."""
    rng, offsets = np.random.default_rng(0), np.arange(1501)
    doubt = np.where(offsets[:-1] < 60, 0.3, 0.001)
    stated, truth = np.column_stack([1 - doubt, doubt]), rng.random(1500) < np.maximum(doubt, 0.08)
    predictions = MetricTerms(TASK, TASK.align(None), stated, offsets, 0)
    weights, held = draw_weights(TASK, stated, offsets, np.ones(1500, dtype=bool)), []
    for _ in range(100):
        draws = draw(weights, predictions.sizes, count, rng)
        truths = {each.item: truth[[each.item]].astype(np.int64) for each in draws}
        audit = Estimator(predictions, Sample(draws, np.full(1500, NEVER)), truths)
        found = audit.estimate("accuracy")
        held.append(found.low <= 1 - truth.mean() <= found.high)
    assert np.mean(held) >= 0.9


NUMBERS = make_task("table", None, "number")


def audit_of_numbers(stated, truth, count, rng, chosen=()):
    offsets, after = np.arange(len(truth) + 1), np.full(len(truth), NEVER)
    after[list(chosen)] = 0
    draws = draw(1.0 * (after == NEVER), np.diff(offsets), count, rng)
    truths = {at: truth[[at]] for at in [*chosen, *(each.item for each in draws)]}
    return Estimator(stated, Sample(draws, after), truths)


def predicted_numbers(means, deviation):
    stated = np.column_stack([means, np.full(len(means), deviation)])
    return MetricTerms(NUMBERS, NUMBERS.align(None), stated, np.arange(len(means) + 1), 0)


def test_an_audit_of_numbers_allows_for_uneven_noise():
    """One item in twenty is five times as noisy as the others."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=1000) * np.where(np.arange(1000) < 50, 5, 1)
    stated = predicted_numbers(np.zeros(1000), 1.0)
    found = [audit_of_numbers(stated, truth, 20, rng).estimate("utility") for _ in range(200)]
    assert np.mean([each.low <= -np.mean(truth**2) <= each.high for each in found]) >= 0.93


def test_r2_is_about_the_pools_mean_and_not_that_of_the_chosen_items():
    rng = np.random.default_rng(0)
    means = rng.normal(size=1000)
    truth, stated = means + rng.normal(size=1000), predicted_numbers(means, 1.0)
    largest = np.argsort(-means)[:150].tolist()
    found = [audit_of_numbers(stated, truth, 50, rng, largest).estimate("r2") for _ in range(40)]
    true = 1 - np.mean((truth - means) ** 2) / truth.var()
    assert np.mean([each.value for each in found]) == pytest.approx(true, abs=0.04)


def test_the_weights_are_exactly_unbiased_while_items_are_labelled_and_added():
    """Every way of making three draws, between which a strategy labels an item and one is added."""
    figures, mean = np.array([3.0, -1, 4, 1, 5, 9, 2]), 0.0
    pools, sizes = [6, 7, 7], np.array([[1, 2, 3, 4, 5, 6, 7], [7, 1, 1, 2, 9, 3, 4], [1] * 7])
    for items in itertools.permutations(range(7), 3):
        labelled_after, draws, probability = np.full(7, NEVER), [], 1.0
        for step, item in enumerate(items):
            frame = [i for i in range(pools[step]) if i not in items[:step]]
            if step == 1:  # The strategy's choice depends on what was drawn.
                labelled_after[frame[items[0] % 2]] = 1
            frame = [i for i in frame if labelled_after[i] > step]
            own = sizes[step, item] / sizes[step, frame].sum() * (item in frame)
            draws.append(Draw(item, own, 1, pools[step]))
            probability *= own
        if probability:
            sample = Sample(draws, labelled_after)
            known = np.isin(range(7), items) | (labelled_after != NEVER)
            assert not sample.weights[~known].any()
            mean += probability * (sample.weights @ figures)
    assert mean == pytest.approx(figures.sum())


def test_a_draw_states_its_true_probability_and_no_item_is_neglected():
    pool = Pool(size=8)
    firsts = [pool.draws(1, seed)[0] for seed in range(4000)]
    for item in range(8):
        probabilities = [each.probability for each in firsts if each.item == item]
        assert len(probabilities) / 4000 == pytest.approx(probabilities[0], abs=0.02)
        assert probabilities[0] >= 0.999 * FLOOR / 8
        assert 1 / probabilities[0] <= firsts[0].reach * (1 + 1e-9)


def test_the_model_narrows_the_interval():
    pool = Pool()
    audit = pool.estimator(pool.draws(100, 0)).estimate(("prevalence", "b"))
    plain = 2 * 1.96 * pool.truth.std() / 10
    assert audit.high - audit.low < 0.75 * plain


def test_only_the_anytime_interval_survives_being_watched():
    pool = Pool(size=800, bend=overconfident)
    misled = {False: 0, True: 0}
    for seed in range(40):
        draws = pool.draws(240, seed)
        looks = [pool.estimator(draws[:count]) for count in range(10, 241, 20)]
        for anytime in misled:
            found = (look.estimate("accuracy", anytime) for look in looks)
            misled[anytime] += any(not f.low <= pool.true["accuracy"] <= f.high for f in found)
    assert misled[True] <= 1 < 4 <= misled[False]
    last = looks[-1].estimate("accuracy", True)
    assert last.high - last.low < 0.2


def test_the_anytime_interval_needs_no_trust_in_the_model():
    pool = Pool(bend=lambda probability: np.where(probability < 0.01, 0.5, probability > 0.5))
    found = [pool.estimator(pool.draws(60, seed)).estimate("accuracy", True) for seed in range(60)]
    assert all(f.low <= pool.true["accuracy"] <= f.high for f in found)


def test_skipping_the_hard_items_does_not_flatter_the_interval():
    pool = Pool()
    found = pool.estimator(pool.draws(300, 0), lambda item: pool.right[item]).estimate("accuracy")
    assert found.skipped > 30
    assert found.answered + found.skipped == 300
    assert found.low < pool.true["accuracy"] < found.high


def test_the_price_of_a_width_is_about_what_it_then_takes():
    pool = Pool()
    draws = pool.draws(1500, 0)
    for start, anytime in itertools.product((0, 60), (False, True)):
        more = pool.estimator(draws[:start]).needed("accuracy", lambda a, b: b - a <= 0.08, anytime)
        found = pool.estimator(draws[: start + more]).estimate("accuracy", anytime)
        assert found.high - found.low == pytest.approx(0.08, rel=0.25)


@pytest.fixture
def learner(rows):
    learner = lw.Learner(rows[0], "table", list("abc"), pay=lw.PerItem(0.5))
    for index in range(20):
        learner.teach(index, rows[1][index])
    return learner


def test_auditing_everything_gives_the_truth(learner, rows):
    said, true = np.array(learner.predict()[20:]), np.array(rows[1][20:])
    audit = learner.audit()
    for index in audit.draw(50) + audit.draw(1000):
        audit.record(index, rows[1][index])
    for measure, exact in {
        "accuracy": np.mean(said == true),
        "utility": -np.mean(said != true),
        "errors": np.sum(said != true),
        ("recall", "c"): np.mean(said[true == "c"] == "c"),
        ("precision", "a"): np.mean(true[said == "a"] == "a"),
    }.items():
        found = audit.estimate(measure)
        assert (found.value, found.low, found.high) == pytest.approx((exact,) * 3)
    assert audit.draw(1) == []


def test_an_audit_teaches_nothing_and_keeps_to_the_model_that_it_began_with(learner, rows):
    before, audit = learner.query(5), learner.audit()
    for index in audit.draw(40):
        audit.record(index, rows[1][index])
    first = audit.estimate()
    assert (learner.query(5), len(learner.labelled)) == (before, 20)
    learner.teach(before[0].index, "a")
    assert pickle.loads(pickle.dumps(audit)).estimate() == first
    assert learner.audit().draw(10) != learner.audit().draw(10)


def test_a_class_that_is_never_decided_or_seen_claims_nothing(rows):
    learner = lw.Learner(rows[0], "table", list("abcz"))
    for index in range(30):
        learner.teach(index, rows[1][index])
    audit = learner.audit()
    for index in audit.draw(50):
        audit.record(index, rows[1][index])
    precision = audit.estimate(("precision", "z"))
    assert (precision.value, precision.low, precision.high) == (0, 0, 1)
    assert audit.estimate(("prevalence", "z")).low == 0


def test_gaps_are_skips_but_draws_not_yet_reached_are_not(learner, rows):
    audit = learner.audit()
    drawn = audit.draw(60)
    assert (audit.estimate().low, audit.estimate().high) == (0, 1)
    for index in drawn[2:30]:
        audit.record(index, rows[1][index])
    audit.skip(drawn[30])
    assert (audit.estimate().answered, audit.estimate().skipped) == (28, 3)
    quotation = audit.price(0.25)
    assert quotation.cost == pytest.approx(0.5 * quotation.items)
    assert audit.price(1).items == 0
    assert audit.price(0.001) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda audit: audit.record(0, "a"), "not drawn"),
        (lambda audit: audit.record(audit.draw(1)[0], "z"), "not one of the labels"),
        (lambda audit: audit.draw(-1), "0 or more"),
        (lambda audit: audit.estimate("f1"), "a measure is one of"),
        (lambda audit: audit.estimate(("recall", "z")), "not one of the labels"),
        (lambda audit: audit.price(0), "above zero"),
    ],
)
def test_mistakes_are_named(learner, call, message):
    with pytest.raises(lw.InputError, match=message):
        call(learner.audit())


def test_the_errors_left_in_a_pool_that_a_machine_labelled():
    """Both a learner's audit and a project's, whose answers are then taught, must hold them."""
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    items = rng.normal(size=(400, 2)) + truth[:, None] / 2
    sources = {"expert": lw.Source(lw.PerItem(1)), "model": lw.Source(lw.PerItem(0), accuracy=0.8)}
    learner = lw.Learner(items, "table", [0, 1], sources=sources, goal="labels")
    for index, label in enumerate(truth.tolist()):
        learner.observe(index, label if rng.random() < 0.8 else 1 - label, "model")
    for index in range(30):
        learner.teach(index, truth[index])
    audit = learner.audit()
    drawn = audit.draw(120)
    for index in drawn:
        audit.record(index, truth[index])
    found = audit.estimate("errors")
    assert found.high - 60 < found.low < np.sum(learner.predict() != truth) < found.high

    draws = [Draw(at, 1 / (400 - at), 400 - at, 400) for at in range(30, 150)]
    for each in draws:
        learner.teach(each.item, truth[each.item])
    sample = Sample(draws, np.where(np.arange(400) < 30, 0, NEVER))
    found = quality_on_audit(learner, sample).errors()
    assert found.high - 60 < found.low < np.sum(learner.predict() != truth) < found.high


def test_a_simulation_can_end_with_an_audit(rows):
    options = {"strategies": "evsi", "budget": 10, "rounds": 2, "pay": lw.PerItem(0.5), "seeds": 2}
    plain, result = (lw.simulate(*rows, "table", audit=size, **options) for size in (None, 60))
    assert [run.purchases for run in result.runs] == [run.purchases for run in plain.runs]
    (outcome,) = result.to_dict()["comparisons"][0]["outcomes"]
    audit = outcome["audit"]
    assert (audit["cost"], audit["held"]) == (pytest.approx(30), 1)
    assert 0 < abs(audit["estimate"] - audit["truth"]) < audit["width"] / 2 < 0.1
    assert "closing audit" in str(result)
    assert "closing audit" not in str(plain)
    # Student's interval from two seeds would run far past both ends.
    assert all(0 <= at["low"] <= at["high"] <= 1 for at in [outcome["final"], *outcome["curve"]])


def other_tasks(kind, sentences, rows):
    items, tags = sentences
    if kind == "tagging":
        return lw.Learner(items, kind, ["ADJ", "DET", "NOUN", "VERB"]), tags
    if kind == "spans":
        marks = {"DET": "B-NP", "ADJ": "I-NP", "NOUN": "I-NP", "VERB": "O"}
        return lw.Learner(items, kind, ["NP"]), [[marks[tag] for tag in each] for each in tags]
    if kind == "several":
        gold = [[name for name, x in zip("ab", row, strict=False) if x > 1] for row in rows[0]]
        return lw.Learner(rows[0], "table", ["a", "b"], answer=kind), gold
    return lw.Learner(rows[0], "table", None, answer=kind), np.abs(rows[0]).sum(axis=1).tolist()


@pytest.mark.parametrize("kind", ["tagging", "spans", "several", "number"])
def test_every_kind_of_label_can_be_audited(kind, sentences, rows):
    learner, gold = other_tasks(kind, sentences, rows)
    for index in range(2 if kind in ("tagging", "spans") else 15):
        learner.teach(index, gold[index])
    audit = learner.audit()
    names = learner.task.label_type.declared(learner.labels)
    measures = [*learner.task.metrics, *(("recall", name) for name in names[:1])]
    for index in audit.draw(60):
        audit.record(index, gold[index])
    found = {(m, any): audit.estimate(m, anytime=any) for m in measures for any in (False, True)}
    for index in audit.draw(1000):
        audit.record(index, gold[index])
    for (measure, _), figure in found.items():
        assert figure.low <= audit.estimate(measure).value <= figure.high, measure
        assert figure.low < figure.high
    if kind == "spans":
        assert audit.estimate(("f1", "NP")).value == pytest.approx(audit.estimate("f1").value)


def test_the_watched_interval_holds_at_all_looks_together():
    pool, held = Pool(bend=overconfident), []
    for seed in range(30):
        draws = pool.draws(200, seed)
        looks = [
            pool.estimator(draws[:n]).watched().estimate("accuracy") for n in range(8, 201, 16)
        ]
        held.append(all(look.low <= pool.true["accuracy"] <= look.high for look in looks))
    assert np.mean(held) >= 0.93
    assert looks[-1].high - looks[-1].low < 0.2


def test_a_purchase_gives_its_width_though_the_model_is_overconfident():
    pool = Pool(bend=overconfident)
    count = pool.estimator([]).needed_for_width("accuracy", 0.1)
    found = [pool.estimator(pool.draws(count, seed)).estimate("accuracy") for seed in range(30)]
    widths = np.array([each.high - each.low for each in found])
    assert np.mean(widths <= 0.1) >= 0.8 and np.median(widths) > 0.06
