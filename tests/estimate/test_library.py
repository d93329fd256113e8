"""`goal="estimate"` in the library: the sample, its weights, and what must not mislead it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import labelworth as lw
from labelworth.evaluation import sampling
from labelworth.evaluation.estimator import Estimator
from labelworth.evaluation.metric_terms import MetricTerms
from labelworth.evaluation.survey.design import SampleWeights, draw_round, spread_sample
from labelworth.evaluation.survey.summary import figures, section
from tests.kinds.samples import Kind

SIZE = 400
SOURCES = {"judge": lw.Source(lw.PerItem(0), accuracy=0.9), "person": lw.Source(lw.PerItem(1))}
ROWS = np.random.default_rng(0).normal(size=(SIZE, 2))
GROUPS = np.where(np.arange(SIZE) < 100, "a", "b")
YES = np.random.default_rng(1).random(SIZE) < np.where(GROUPS == "a", 0.7, 0.4)
NAMES = np.array(["no", "yes"])


def made(said=None, **options):
    options = {"goal": "estimate", "wanted": "yes", "sources": SOURCES, **options}
    learner = lw.Learner(ROWS, "table", list(NAMES), **options)
    for index, answer in enumerate(() if said is None else said):
        learner.observe(index, NAMES[int(answer)], "judge")
    return learner


def buy(learner, count, truth=YES):
    queries = learner.query(count)
    for query in queries:
        learner.observe(query.index, NAMES[int(truth[query.index])], query.source)
    return [query.index for query in queries]


def holds(found, truth):
    return found.low <= truth <= found.high


def test_the_weights_are_unbiased_when_probabilities_follow_the_labels_and_the_pool_grows():
    values, totals = np.arange(60.0) ** 2, []
    for seed in range(400):
        rng, rounds, labelled = np.random.default_rng(seed), [], np.zeros(60, dtype=bool)
        for size in (40, 40, 60):
            seen = values[labelled].mean() if labelled.any() else 0
            arrays = {"importance": 1.0 + (values[:size] > seen), "costs": np.ones(size)}
            arrays |= {"clusters": np.arange(size), "ranks": rng.permutation(size)}
            rounds.append(draw_round(rounds, labelled[:size], 12, rng=rng, **arrays))
            labelled[rounds[-1].items] = True
            labelled[np.flatnonzero(~labelled[:size])[-1]] = True  # The largest, picked by hand.
        weights = SampleWeights(rounds, labelled, *np.zeros((3, 60), dtype=bool))
        assert weights.represented.all()
        totals.append((weights.drawn + weights.own) @ values)
    assert abs(np.mean(totals) - values.sum()) < 3 * np.std(totals) / 20


def test_a_spread_sample_has_its_probabilities_and_ignores_rounding_errors():
    probabilities = np.array([0.3, 0.9, 0.95, 0.05, 0.4, 0.4, 0.7, 0.3])
    samples = [spread_sample(probabilities, np.random.default_rng(seed)) for seed in range(3000)]
    assert {len(set(each)) for each in samples} == {4}
    assert np.bincount(np.concatenate(samples)) / 3000 == pytest.approx(probabilities, abs=0.025)

    many = np.random.default_rng(0).uniform(0.1, 1, 5000)
    others = many * (1 + np.linspace(0, 1e-5, 5000))
    first, second = (
        np.array([spread_sample(40 * x / x.sum(), np.random.default_rng(n)) for n in range(100)])
        for x in (many, others)
    )
    assert (first != second).any(axis=1).sum() <= 4  # Plain systematic sampling: about 17.


def test_intervals_hold_with_a_judge_that_is_wrong_in_one_group():
    learner, held = made(np.where(GROUPS == "a", True, YES), groups=GROUPS), []
    for seed in range(25):
        learner.survey.seed, learner.survey.rounds = seed, []
        for index in learner.labelled:
            learner.withhold(index)
        for _ in range(2):
            learner.teach_all({q.index: NAMES[int(YES[q.index])] for q in learner.query(40)})
        held.append(holds(learner.estimate("a", "b"), YES[:100].mean() - YES[100:].mean()))
    assert sum(held) >= 22
    assert learner.estimate("a").high < 0.9 and learner.estimate("a").answered > 35


def test_a_good_judge_narrows_the_interval_and_no_suggestion_is_shown():
    alone, judged = made(), made(YES ^ (np.arange(SIZE) % 20 == 0))
    assert {(q.suggestion, q.source) for q in judged.query(5)} == {(None, "person")}
    assert judged.query(5) == judged.query(9)[:5]
    buy(alone, 100), buy(judged, 100)
    wide, narrow = alone.estimate(), judged.estimate()
    assert holds(wide, YES.mean()) and holds(narrow, YES.mean())
    assert narrow.high - narrow.low < 0.7 * (wide.high - wide.low)
    assert judged.estimate(label="no").value == pytest.approx(1 - narrow.value)
    assert pickle.loads(pickle.dumps(judged)).estimate() == narrow


def test_answering_only_the_positives_leaves_a_wide_interval_and_not_a_wrong_one():
    learner = made()
    for query in learner.query(100):
        if YES[query.index]:
            learner.teach(query.index, "yes")
    found = learner.estimate()
    assert found.skipped > 40 and holds(found, YES.mean())
    buy(learner, 100 - found.answered)
    assert (learner.estimate().answered, learner.estimate().skipped) == (100, 0)


def test_labels_from_outside_the_sample_do_not_sway_it_and_corrections_do():
    learner = made()
    sampled = buy(learner, 60)
    learner.teach_all(dict.fromkeys(np.flatnonzero(YES)[:120].tolist(), "yes"))
    assert holds(learner.estimate(), YES.mean())
    buy(learner, 40)
    before = learner.estimate()
    assert holds(before, YES.mean()) and before.answered == 100
    learner.teach_all(dict.fromkeys(sampled, "no"))
    assert learner.estimate().value < before.value - 0.1
    learner.unteach(sampled[0])
    assert learner.estimate().skipped == 1 and learner.query()[0].index == sampled[0]


def test_added_items_widen_the_interval_until_they_are_sampled():
    learner, truth = made(groups=GROUPS), np.append(YES, np.ones(200, dtype=bool))
    buy(learner, 80)
    learner.add_items(ROWS[:200], groups=["b"] * 200)
    found = learner.estimate()
    assert holds(found, truth.mean()) and found.high - found.low > 1 / 3
    assert np.mean(np.array(buy(learner, 40, truth)) >= SIZE) > 0.5
    found = learner.estimate()
    assert holds(found, truth.mean()) and found.high - found.low < 0.25


def test_a_judge_that_has_answered_only_the_sample_is_left_out():
    learner = made()
    for index in buy(learner, 80):
        learner.observe(index, NAMES[int(YES[index])], "judge")
    found = learner.estimate()
    assert learner.findings().unused == ["judge"] and found.high - found.low > 0.18


def test_clusters_are_drawn_whole_and_count_as_one():
    clusters = np.arange(SIZE) // 8
    truth = YES[clusters]
    apart, together = made(), made(clusters=clusters)
    buy(apart, 96, truth)
    asked = clusters[buy(together, 96, truth)].reshape(12, 8)
    assert (asked == asked[:, :1]).all()
    narrow, wide = apart.estimate(), together.estimate()
    assert holds(wide, truth.mean()) and wide.high - wide.low > 2 * (narrow.high - narrow.low)
    buy(together, SIZE, truth)
    exact, general = together.estimate(), together.estimate(generalise=True)
    assert exact.low == exact.high == pytest.approx(truth.mean())
    error = truth[::8].std(ddof=1) / 50**0.5
    assert general.high - general.value == pytest.approx(2.01 * error, rel=0.01)


def test_cheap_items_are_drawn_more_often_and_a_budget_ends_the_queries():
    texts = [" ".join([f"w{n}"] * (1 + 15 * (n % 2))) for n in range(300)]
    learner = lw.Learner(texts, "text", ["a", "b"], goal="estimate", pay=lw.PerWord(1))
    queries = learner.query(100)
    assert 70 < sum(query.cost == 1 for query in queries) < 90
    assert learner.query(budget=sum(q.cost for q in queries[:7])) == queries[:7]


def test_the_price_of_a_width_is_about_what_it_takes():
    learner = made(groups=GROUPS)
    buy(learner, 60)
    buy(learner, learner.estimate_price(0.16).items)
    widths = [found.high - found.low for found in map(learner.estimate, "ab")]
    assert max(widths) == pytest.approx(0.16, abs=0.025)


@pytest.mark.parametrize("answer", ["several", "number"])
def test_several_labels_and_numbers(answer):
    kind = Kind("text", answer)
    learner, gold = kind.learner(count=200, goal="estimate")
    learner.teach_all({query.index: gold[query.index] for query in learner.query(60)})
    label = "money" if answer == "several" else None
    found = learner.estimate(label=label)
    assert holds(found, np.mean([label in x for x in gold] if label else gold))
    assert found.high - found.low < (0.25 if label else 1.5)


def test_missing_empty_and_very_many_groups():
    groups = pd.Series([None, np.nan, "", *range(SIZE - 3)], dtype=object)
    learner = made(groups=groups)
    sampled = buy(learner, 80)
    assert holds(learner.estimate(), YES.mean())
    assert len(learner.findings().groups.items("(missing)")) == 3
    known, unknown = max(sampled), max({*range(SIZE)} - {*sampled})
    assert learner.estimate(known - 3).low == learner.estimate(known - 3).high == YES[known]
    with pytest.raises(lw.InputError, match=f"no sampled item of the group {unknown - 3}"):
        learner.estimate(unknown - 3)
    shown = section(figures(learner.findings()))
    assert len(shown.tables[0].rows) == 51 and "no sampled" not in str(shown.tables[0].rows)
    assert "runs from" not in shown.summary


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: made(groups=["a"]), "1 names, but there are 400"),
        (lambda: made(groups="a"), "a name for each item"),
        (lambda: made(goal="model", wanted=None, groups=GROUPS), "for the goal estimate"),
        (lambda: made(goal="model", wanted=None).estimate(), "needs a probability sample"),
        (lambda: made(strategy="margin"), "needs a probability sample"),
        (lambda: made(wanted=None).estimate(), "whose share"),
        (lambda: made().estimate(), "no sampled item has an exact label"),
        (lambda: made().estimate("a"), "no groups were given"),
        (lambda: made(groups=GROUPS).estimate(minus="a"), "needs two groups"),
        (lambda: lw.simulate(ROWS, NAMES[YES * 1], task="table", goal="estimate"), "replay"),
    ],
)
def test_what_cannot_work_is_refused(attempt, message):
    with pytest.raises(lw.InputError, match=message):
        attempt()


def test_a_groups_audit_allows_for_errors_where_the_model_is_sure():
    """A dozen right answers cannot show that under a tenth are wrong, whatever the model thinks."""
    learner, offsets = lw.Learner(ROWS, "table", ["no", "yes"]), np.arange(1001)
    wrong = np.where(np.arange(1000) < 100, 0.4, 1e-4)
    believed = np.column_stack([1 - wrong, wrong])
    terms = MetricTerms(learner.task, learner.utility, believed, offsets, 0)
    weights = sampling.draw_weights(learner.task, believed, offsets, np.ones(1000, bool))
    draws = sampling.draw(weights, terms.sizes, 50, np.random.default_rng(0))
    sample = sampling.Sample(draws, np.full(1000, sampling.NEVER))
    estimator = Estimator(terms, sample, {each.item: np.zeros(1, int) for each in draws})
    found = estimator.within(np.arange(1000) % 4 == 0).estimate("accuracy")
    assert found.answered < 15 and 0.7 < found.low < 0.9
