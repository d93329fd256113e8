"""Final labels are no worse than the answers alone, and the errors left rest on random draws."""

import copy

import numpy as np
import pytest

import labelworth as lw
from labelworth.sources import reliability

EXPERT = lw.Source(lw.PerItem(1))
FREE = lw.Source(lw.PerItem(0), accuracy=0.75, repeats=9, for_sale=False)


def pool(count=300, apart=1.0, share=0.5, seed=0):
    rng = np.random.default_rng(seed)
    gold = 1 * (rng.random(count) < share)
    return rng.normal(size=(count, 2)) + apart * gold[:, None], gold, rng


def answered(rows, answers, labels=(0, 1), source=FREE, **options):
    sources = {"expert": EXPERT, "noisy": source}
    learner = lw.Learner(rows, "table", labels, sources=sources, goal="labels", **options)
    for index, answer, *worker in answers:
        learner.observe(index, answer, "noisy", *worker)
    return learner


def check(learner, gold, count):
    queries = learner.query(count)
    for query in queries:
        learner.observe(query.index, gold[query.index], "expert")
    return queries


def finals(learner):
    return np.array([final.label for final in learner.final_labels()])


@pytest.mark.parametrize("accuracy", [0.7, 0.9, 0.97])
def test_a_weak_model_never_spoils_a_source(accuracy):
    ours, alone = np.zeros((2, 3))
    for seed in range(45):
        rows, gold, rng = pool(seed=seed)
        said = np.where(rng.random(len(gold)) < accuracy, gold, 1 - gold)
        learner = answered(rows, enumerate(said))
        assert (finals(learner) == said).all()
        for at, more in enumerate((10, 10, 30)):
            check(learner, gold, more)
            said[list(learner.labelled)] = gold[list(learner.labelled)]
            ours[at] += (finals(learner) != gold).sum()
            alone[at] += (said != gold).sum()
    # A few overruled items may go either way, where the model is about as good as the source.
    assert (ours <= 1.02 * alone).all()


def test_a_strong_model_overrules_once_checks_show_that_it_helps():
    rows, gold, rng = pool(apart=4)
    said = np.where(rng.random(len(gold)) < 0.8, gold, 1 - gold)
    learner = answered(rows, enumerate(said))
    assert learner.mistakes(None, changed=True) == []
    for _ in range(2):
        check(learner, gold, 10)
    assert (finals(learner) != gold).sum() < (said != gold).sum() / 2
    assert learner.predict() == finals(learner).tolist()
    overruled = set(np.flatnonzero(finals(learner) != said)) - set(learner.labelled)
    assert {each.index for each in learner.mistakes(None, changed=True)} == overruled


def test_unanimous_workers_are_not_taken_for_certain_by_any_route():
    rows, gold, rng = pool(600, apart=0)
    seen = np.where(rng.random(len(gold)) < 0.1, 1 - gold, gold)
    said = np.where(rng.random((3, len(gold))) < 0.85, seen, 1 - seen)
    learner = answered(rows, [(at, x, worker) for (worker, at), x in np.ndenumerate(said)])
    check(learner, gold, 50)
    copy_of_first = learner.add_items(rows[:1])[0]
    shown = np.array([final.probability for final in learner.final_labels()])
    assert shown[shown < 1].max() < 0.99  # Independent errors would give 0.998.
    assert set(np.flatnonzero(shown[:600] == 1)) == set(learner.labelled)
    assert learner.predict_proba().max(axis=1) == pytest.approx(shown)
    assert learner.probabilities(copy_of_first).max() == pytest.approx(shown[copy_of_first])


@pytest.mark.parametrize("spread", [0, 0.25])
def test_workers_are_weighted_only_if_they_differ(spread):
    rows, gold, rng = pool(800, apart=0)
    workers = np.array([rng.choice(50, 3, replace=False) for _ in gold])
    right = rng.random(workers.shape) < 0.7 + spread * np.where(workers % 2, 1, -1)
    said = np.where(right, gold[:, None], 1 - gold[:, None])
    votes = [(at[0], said[at], workers[at]) for at in np.ndindex(said.shape)]
    ours, majority = finals(answered(rows, votes)), said.sum(axis=1) > 1
    if spread:
        assert (ours != gold).sum() < 0.7 * (majority != gold).sum()
    else:
        assert (ours == majority).all()


def test_the_majority_stands_until_more_than_disagreement_refutes_a_crowd():
    rows, gold, rng = pool(600, apart=0)
    said = rng.permuted(np.tile([0, 1, 1], (600, 1)) ^ gold[:, None], axis=1)
    learner = answered(rows, [(at[0], said[at], at[1]) for at in np.ndindex(said.shape)])
    assert learner.reliability()["noisy"].random
    assert (finals(learner) == (said.sum(axis=1) > 1)).all()
    learner.teach_all(dict(enumerate(rng.integers(2, size=150).tolist())))
    assert np.mean(finals(learner) == (said.sum(axis=1) > 1)) < 0.6


def test_checks_count_against_a_source_only_beyond_what_the_model_foresaw():
    given, checked = np.arange(400) % 2, np.arange(400) < 60
    right = np.arange(400) // 2 % 3 == 0
    truth = np.eye(2)[np.where(right, given, 1 - given)]

    def evidence(expected):
        predicted = 0.5 + np.where(checked, expected - 0.5, 0)[:, None] * (2 * np.eye(2)[given] - 1)
        others = np.where(checked[:, None], truth, predicted)
        return reliability.log_bayes_factor(given, predicted, others, checked)

    assert evidence(0.5) < reliability.RANDOM < evidence(0.15) <= 0


def test_numbers_stand_until_checks_show_their_bias():
    rows, _, rng = pool(200)
    gold = rows[:, 0] + rng.normal(size=200)
    said = (gold + 1 + rng.normal(size=200) / 4).round(4)
    learner = answered(rows, enumerate(said), None, answer="number")
    assert (finals(learner) == said).all()
    learner.teach_all(dict(enumerate(gold[:40])))
    assert np.square(finals(learner) - gold).sum() < np.square(said - gold)[40:].sum() / 2


def test_checks_of_gross_outliers_spoil_neither_the_numbers_nor_the_model():
    rows, _, rng = pool(400)
    gold = rows[:, 0] / 2 + rng.normal(size=400)
    said = np.where(rng.random(400) < 0.1, gold + 8 * rng.normal(size=400), gold).round(4)
    learner = answered(rows, enumerate(said), None, answer="number")
    before = np.square(learner.predict(rows) - gold).sum()
    for query in check(learner, gold, 10):
        said[query.index] = gold[query.index]
    assert np.square(finals(learner) - gold).sum() <= np.square(said - gold).sum() + 1e-6
    assert np.square(learner.predict(rows) - gold).sum() < 1.1 * before


def test_a_rule_s_silence_means_the_other_class():
    rows, gold, rng = pool(share=0.2, apart=2)
    fires = (gold == 1) & (rng.random(len(gold)) < 0.7)
    votes = [(index, 1) for index in np.flatnonzero(fires)]
    learner = answered(rows, votes)
    assert (finals(learner) == fires).all()
    assert np.mean(learner.predict(rows) == gold) > 0.85
    learner.teach_all(dict(enumerate(gold[:20])))
    assert (finals(learner) != gold).sum() <= (fires != gold)[20:].sum()
    asked = answered(rows, votes, source=lw.Source(lw.PerItem(0), 0.75, abstains=False))
    assert {final.origin for final in asked.final_labels()} == {"answers", "model"}


def test_the_first_answers_of_a_job_in_progress_are_no_rule():
    rows, _, _ = pool(50)
    for source, step in ((FREE, 1), (lw.Source(lw.PerItem(0.1), accuracy=0.8), 3)):
        learner = answered(rows, [(at * step, 0) for at in range(10)], source=source)
        assert learner.final_labels()[49].origin == "model"


def test_one_sided_voters_are_no_worse_than_their_majority():
    rows, gold, rng = pool(600, apart=0, share=0.15)
    sides = np.array([1, 1, 0, 0, 0, 0])
    fires = rng.random((600, 6)) < np.where(gold[:, None] == sides, 0.4, 0.02)
    votes = [(index, sides[voter], voter) for index, voter in zip(*fires.nonzero(), strict=True)]
    majority = fires @ (2 * sides - 1) > 0
    assert (finals(answered(rows, votes)) != gold).sum() <= (majority != gold).sum()


@pytest.mark.parametrize("task", ["several", "spans"])
def test_rules_for_one_name_each_do_not_vote_against_each_other(task):
    words = [["see", *(["ann"] * (at % 2)), *(["rome"] * (at % 3 == 1))] for at in range(30)]
    rules, spans = {"ann": "PER", "rome": "LOC"}, task == "spans"

    def label(item, known):
        tags = [f"B-{rules[word]}" if word in known else "O" for word in item]
        return tags if spans else [tag[2:] for tag in tags if tag != "O"]

    items = words if spans else [" ".join(item) for item in words]
    kind = {"task": "spans"} if spans else {"task": "text", "answer": "several"}
    learner = lw.Learner(items, labels=["PER", "LOC"], sources=dict.fromkeys(rules, FREE), **kind)
    for word in rules:
        for index in (at for at, item in enumerate(words) if word in item):
            learner.observe(index, label(words[index], [word]), word)
    assert [final.label for final in learner.final_labels()] == [label(w, rules) for w in words]


def test_a_simulated_rule_s_silence_counts():
    rows, gold, rng = pool(100, apart=0, share=0.3)
    fires = (gold == 1) & (rng.random(100) < 0.9)
    answers = [(index, 1, "rule") for index in np.flatnonzero(fires).tolist()]
    sources = {"expert": EXPERT, "rule": lw.Source(lw.PerItem(0), accuracy=0.75)}
    options = {"sources": sources, "answers": answers, "goal": "labels", "seeds": 2, "rounds": 2}
    (scenario,) = lw.simulate(rows, gold.tolist(), "table", budget=(2,), **options).scenarios
    assert min(scenario.scores("evsi", 0)) >= np.mean(fires == gold)


def test_errors_that_the_model_shares_are_found_by_random_draws():
    rows, said, rng = pool(500, apart=5)
    gold = np.where(rng.random(500) < 0.3, 1 - said, said)
    learner = answered(rows, enumerate(said))
    left = learner.errors_left()
    assert (left.known, left.low, left.high, left.cost_to_know) == (False, 0, 500, 20)
    assert learner.query(10) == learner.query(10) == copy.deepcopy(learner).query(10)
    assert sum(query.cost for query in learner.query(budget=12)) == 12
    queries = [query for _ in range(3) for query in check(learner, gold, 50)]
    assert len({query.index for query in queries}) == 150
    left = learner.errors_left()
    assert left.known and left.draws == 30 >= sum(bool(query.drawn) for query in queries) > 20
    assert left.high - 180 < left.low < (finals(learner) != gold).sum() < left.high
