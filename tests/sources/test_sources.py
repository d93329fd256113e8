import copy
from collections import Counter

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import labelworth as lw
from benchmarks import recorded
from labelworth.models import Gaussian
from tests.learner.samples import sample

EXPERT = lw.Source(lw.PerItem(0.50))
MODEL = lw.Source(lw.PerItem(0.01), accuracy=0.75)
CROWD = lw.Source(lw.PerItem(0.05), accuracy=0.7, repeats=5)


def made(task="table", count=60, *, blind=False, goal="labels", model=None, **sources):
    """A learner and its gold. A blind one has rows that say nothing of the class."""
    items, gold, labels = sample(task, count)
    if blind:
        items = np.random.default_rng(9).normal(size=(count, 2))
    return lw.Learner(items, task, labels, sources=sources, goal=goal, model=model), gold


def careless(learner, accuracy, seed=0):
    rng = np.random.default_rng(seed)
    return lambda label: learner.task.noisy(label, 1 - accuracy, rng)


def wrong(learner, gold):
    return np.mean(np.hstack(learner.predict()) != np.hstack(gold))


def buy(learner, gold, rounds, size, **accuracies):
    answer = {name: careless(learner, value, len(name)) for name, value in accuracies.items()}
    bought = []
    for _ in range(rounds):
        queries = learner.query(size)
        assert len({query.index for query in queries}) == len(queries)
        for query in queries:
            label = answer.get(query.source, lambda label: label)(gold[query.index])
            learner.observe(query.index, label, query.source)
        bought.append(Counter(query.source for query in queries))
    return bought


def test_the_majority_outweighs_the_first_answer():
    learner, _ = made(blind=True, crowd=CROWD)
    for answer in "abb":
        learner.observe(0, answer, "crowd")
    final = learner.final_labels()
    assert (final[0].label, final[0].origin, final[0].sources) == ("b", "answers", ("crowd",))
    assert 0.5 < final[0].probability == learner.predict_proba()[0, 1] < 1
    assert (final[1].origin, final[1].sources, learner.labelled) == ("model", (), {})
    assert learner.suggest(0, "crowd").suggestion == learner.predict()[0] == "b"


def test_an_exact_answer_settles_its_item_until_it_is_untaught():
    learner, _ = made(expert=EXPERT, crowd=CROWD)
    for _ in range(5):
        learner.observe(0, "a", "crowd")
    learner.observe(0, "c", "expert")
    assert learner.labelled == {0: "c"}
    assert learner.final_labels()[0] == type(learner.final_labels()[0])(
        "c", 1.0, "exact", ("crowd", "expert")
    )
    assert 0 not in [query.index for query in learner.query(200)]
    learner.unteach(0)
    assert learner.final_labels()[0].origin == "model"
    np.testing.assert_allclose(learner.predict_proba(), 1 / 3)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        *((task, None) for task in ("text", "table", "tagging", "spans")),
        ("table", "parzen"),
        ("table", LogisticRegression()),
        ("text", Gaussian(basis=40)),
    ],
)
def test_a_model_learns_from_noisy_answers_but_changes_none_unchecked(task, model):
    learner, gold = made(task, 150, model=model, llm=lw.Source(lw.PerItem(0.01), accuracy=0.8))
    answers = [*map(careless(learner, 0.8), gold)]
    for index, answer in enumerate(answers):
        learner.observe(index, answer, "llm")
    mistaken = np.mean(np.hstack(answers) != np.hstack(gold))
    assert wrong(learner, gold) == mistaken
    items, truth, _ = sample(task, 100, seed=1)
    assert np.mean(np.hstack(learner.predict(items)) == np.hstack(truth)) > 0.8
    assert learner.query() == []


@pytest.mark.parametrize("goal", ["model", "labels"])
@pytest.mark.parametrize("task", ["table", "tagging"])
def test_the_price_decides_the_source(task, goal):
    for rate, bought in ((0.001, "model"), (0.49, "expert")):
        model = lw.Source(lw.PerItem(rate), accuracy=0.7)
        learner, gold = made(task, goal=goal, expert=EXPERT, model_=model)
        for index in range(4):
            learner.teach(index, gold[index])
        queries = learner.query(5)
        assert {query.source.strip("_") for query in queries} == {bought}
        assert {query.cost for query in queries} == {min(rate, 0.5) if bought == "model" else 0.5}
        assert {query.source for query in learner.query(3, source="expert")} == {"expert"}


def test_a_budget_is_kept_across_sources():
    learner, _ = made(count=30, expert=EXPERT, llm=MODEL)
    assert sum(query.cost for query in learner.query(budget=0.2)) == pytest.approx(0.2)
    assert len(learner.query(budget=100)) == 30


def test_second_opinions_go_where_answers_disagree_and_look_ahead():
    learner, _ = made(count=12, blind=True, crowd=CROWD)
    for index in range(12):
        for answer in ("abc"[index % 3], "abc"[(index + (index < 3)) % 3]):
            learner.observe(index, answer, "crowd")
    queries = learner.query(12)
    assert {query.index for query in queries[:3]} == {0, 1, 2}
    learner.look_ahead = 1
    one_step = {query.index: query.value for query in learner.query(12)}
    assert all(query.value > one_step[query.index] for query in queries[3:])


@pytest.mark.parametrize("count", [2, 6])
def test_a_disputed_item_comes_first_even_if_no_answer_is_worth_anything(count):
    crowd = lw.Source(lw.PerItem(1), accuracy=0.9, repeats=3)
    texts = [f"message {at} word{at}" for at in range(count)]
    learner = lw.Learner(texts, "text", ["ham", "spam"], sources={"crowd": crowd}, goal="labels")
    for at in range(count):
        learner.observe(at, "ham", "crowd", "ann")
        learner.observe(at, "spam" if at == 1 else "ham", "crowd", "bob")
    (first,) = learner.query()
    assert (first.index, first.value) == (1, 0)


def test_workers_are_told_apart_by_agreement_alone():
    learner, gold = made(count=200, blind=True, crowd=CROWD)
    truth = {"ann": 0.92, "bo": 0.75, "cy": 0.6, 4: 0.34}
    for seed, (worker, accuracy) in enumerate(truth.items()):
        for index, answer in enumerate(map(careless(learner, accuracy, 10 + seed), gold)):
            learner.observe(index, answer, "crowd", worker=worker)
    crowd = learner.reliability()["crowd"]
    assert (crowd.answers, crowd.random) == (800, False)
    assert sorted(truth, key=lambda name: -crowd.workers[name].accuracy) == list(truth)
    for worker, accuracy in truth.items():
        record = crowd.workers[worker]
        assert record.low < accuracy < record.high < record.low + 0.3
    np.testing.assert_allclose(crowd.confusion.sum(axis=1), 1)


def test_a_model_is_not_sure_of_what_only_a_source_has_taught_it(tmp_path):
    rows = np.random.default_rng(0).normal(size=(700, 2))
    gold = np.where(rows[:, 0] > 0, "a", "b")
    new, sources = rows[500:], {"expert": EXPERT, "llm": MODEL}
    learner = lw.Learner(rows[:500], "table", ["a", "b"], sources=sources)
    for index in range(500):  # The source could as well be wrong on a whole region.
        learner.observe(index, gold[index], "llm")
    learner.save_model(tmp_path / "m")
    for model in (learner, lw.load_model(tmp_path / "m")):
        assert 0.8 < model.predict_proba(new).max() < 0.9
    assert np.mean(learner.predict(new) == gold[500:]) > 0.95
    learner.teach_all(dict(enumerate(gold[:100])))
    assert np.median(learner.predict_proba(new).max(axis=1)) > 0.95


def test_a_tagger_is_not_sure_of_what_only_a_source_has_taught_it(tmp_path):
    learner, gold = made("tagging", 200, goal="model", expert=EXPERT, llm=MODEL)
    for index, tags in enumerate(gold):
        learner.observe(index, tags, "llm")
    new, right, _ = sample("tagging", 20, seed=4)
    learner.save_model(tmp_path / "m")
    for model in (learner, lw.load_model(tmp_path / "m")):
        assert 0.8 < np.vstack(model.predict_proba(new)).max() < 0.93
    assert np.mean(np.hstack(learner.predict(new)) == np.hstack(right)) > 0.9
    learner.teach_all(dict(enumerate(gold[:100])))
    assert np.vstack(learner.predict_proba(new)).max() > 0.97


def test_agreement_alone_leaves_room_for_shared_errors_and_random_labels_take_it_away():
    learner, gold = made(count=400, blind=True, expert=EXPERT, crowd=CROWD)
    misled, answer, right = careless(learner, 0.93, 1), careless(learner, 0.85), []
    for index, label in enumerate(gold):
        seems = misled(label)
        for worker in "abcde":
            learner.observe(index, given := answer(seems), "crowd", worker)
            right.append(given == label)
    before = learner.reliability()["crowd"]
    assert before.low < np.mean(right) < before.accuracy - 0.04
    learner.teach_all(dict(enumerate(gold[:300])))
    after = learner.reliability()["crowd"]
    assert after.low < np.mean(right) < after.high < after.low + 0.06


@pytest.mark.parametrize("reversed_", [False, True])
def test_confidence_is_calibrated_not_believed(reversed_):
    learner, gold = made(count=300, blind=True, expert=EXPERT, llm=MODEL)
    sure, unsure = careless(learner, 0.95), careless(learner, 0.45)
    for index, label in enumerate(gold):
        answer = (sure if index % 2 else unsure)(label)
        learner.observe(index, answer, "llm", confidence=0.99 if index % 2 != reversed_ else 0.6)
    for index in range(80):
        learner.observe(index, gold[index], "expert")
    probabilities = np.array([final.probability for final in learner.final_labels()[80:]])
    assert probabilities[1::2].mean() > 0.8 > 0.65 > probabilities[::2].mean()
    assert all(query.index % 2 == 0 for query in learner.query(20) if not query.drawn)
    left = learner.errors_left(10)
    assert left.expected == pytest.approx(300 * wrong(learner, gold), rel=0.3)
    assert left.removable == 10 and 10 * 0.5 < left.cost < 25 * 0.5


def test_a_source_that_answers_at_random_is_soon_not_bought():
    dropped = 0
    for seed in range(20):
        learner, gold = made(count=400, blind=True, expert=EXPERT, junk=MODEL)
        answer, bought = careless(learner, 1 / 3, seed), []
        for size in (100, 100, 16, 16, 16):
            queries = learner.query(size)
            for query in queries:
                label = answer(gold[query.index]) if query.source == "junk" else gold[query.index]
                learner.observe(query.index, label, query.source)
            bought.append(sum(query.source == "junk" for query in queries))
        assert bought[:2] == [100, 100]
        if any(bought[2:]):
            continue
        dropped += 1
        assert sum(final.sources == ("junk", "expert") for final in learner.final_labels()) >= 16
        assert learner.reliability()["junk"].accuracy < 0.55
    # In about one run of twenty, 200 random answers happen to agree with the items' features.
    assert dropped >= 17


def test_answers_that_ignore_the_class_come_to_count_for_nothing():
    learner, gold = made(count=200, blind=True, expert=EXPERT, junk=MODEL)
    for place, index in enumerate(np.argsort(gold).tolist()):
        learner.observe(index, "abc"[place % 3], "junk")
        if place % 10:
            learner.observe(index, gold[index], "expert")
    learner.add_items([[0, 0]])
    assert learner.reliability()["junk"].random
    assert learner.query(source="junk") == []
    assert {final.origin for final in learner.final_labels()} == {"exact", "model"}


def test_a_good_source_is_bought_on_once_it_is_checked():
    learner, gold = made(count=400, blind=True, expert=EXPERT, llm=MODEL)
    bought = sum(buy(learner, gold, 8, 50, llm=0.85), Counter())
    assert bought["llm"] > 340 and bought["expert"] > 0


def unproven(shift=0, **others):
    """A learner whose source has given 200 answers that are independent of the class."""
    learner, gold = made(count=400, blind=True, goal="model", junk=MODEL, **others)
    for place, index in enumerate(np.argsort(gold[:200]).tolist()):
        learner.observe(index, "abc"[(place + shift * (place // 3)) % 3], "junk")
    return learner, gold


def test_which_answers_of_an_unproven_source_are_checked_does_not_depend_on_what_they_say():
    first, second = (unproven(shift, expert=EXPERT)[0].query(16) for shift in (0, 1))
    assert {(query.source, query.index < 200) for query in first} == {("expert", True)}
    assert {query.index for query in first} == {query.index for query in second}


def test_a_crowd_checks_new_items_of_an_unproven_source_in_each_batch():
    (learner, gold), checked = unproven(crowd=CROWD), set()
    for _ in range(2):
        for query in learner.query(16):
            assert query.source == "crowd" and query.index < 200
            learner.observe(query.index, gold[query.index], "crowd")
            checked.add(query.index)
    assert len(checked) == 32


def test_words_are_answered_singly_and_a_worker_counts_once():
    items, gold, labels = sample("tagging", 20)
    crowd = lw.Source(lw.PerWord(0.01), accuracy=0.8, repeats=2)
    learner = lw.Learner(items, "tagging", labels, sources={"crowd": crowd}, unit="word")
    (query,) = learner.query()
    assert (len(query.words), query.cost, query.source) == (1, 0.01, "crowd")
    first = [gold[0][0]] + [None] * (len(gold[0]) - 1)
    for _ in range(2):
        learner.observe(0, first, "crowd", worker="ann")
    assert learner.reliability()["crowd"].answers == 1
    learner.observe(0, [None, *gold[0][1:]], "crowd")
    with pytest.raises(lw.InputError, match="repeats=2"):
        learner.observe(0, first, "crowd")
    assert (0, (0,)) not in [(query.index, query.words) for query in learner.query(500)]


@pytest.mark.parametrize("task", ["table", "tagging"])
def test_the_rest_of_a_learner_works_beside_answers(task):
    learner, gold = made(task, expert=EXPERT, llm=MODEL)
    buy(learner, gold, 2, 20, llm=0.8)
    items = sample(task, 3, seed=4)[0]
    index = learner.query(source="expert")[0].index
    assert learner.explain(index).value == pytest.approx(learner.values([index])[0])
    assert learner.consider(items[0]).cost == 0.5
    assert learner.add_items(items) == range(60, 63)
    learner.observe(62, sample(task, 3, seed=4)[1][2], "llm")
    assert learner.final_labels()[62].origin == "answers"
    assert copy.deepcopy(learner).query(4) == learner.query(4)


def test_a_pool_s_own_labels_need_no_sources():
    items, gold, labels = sample("table", 40)
    learner = lw.Learner(items, "table", labels, goal="labels", pay=lw.PerItem(2))
    for query in learner.query(40):
        assert query.source is None
        learner.teach(query.index, "a" if query.index == 7 else gold[query.index])
    assert learner.predict() == [*gold[:7], "a", *gold[8:]]
    assert (learner.errors_left().expected, learner.reliability()) == (0, {})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.observe(1, "a", "intern"), "no source 'intern'; choose one of 'llm'"),
        (lambda it: it.query(source="intern"), "no source 'intern'"),
        (lambda it: it.observe(0, "b", "llm"), "'llm' has already answered item 0 .*repeats=1"),
        (lambda it: it.observe(1, "z", "llm"), "'z' is not one of the labels"),
        (lambda it: it.observe(1, "a", "llm", confidence=90), "from 0 to 1"),
        (lambda it: it.observe(1, "a", "llm", worker=[1]), "worker must be"),
        (lambda it: setattr(it, "sources", {"expert": EXPERT}), "'llm' has given answers"),
        (lambda _: lw.Source(0.5), "pay must be"),
        (lambda _: lw.Source(lw.PerItem(1), accuracy=75), "at most 1"),
        (lambda _: lw.Source(lw.PerItem(1), repeats=0), "repeats must be"),
        (lambda _: made(llm=lw.Source(lw.PerWord(1))), "no words"),
        (lambda _: made(llm=0.01), "must be a Source"),
        (lambda _: made(goal="profit", llm=MODEL), "goal must be one of"),
        (
            lambda _: lw.Learner(["a"], "text", ["x", "y"], goal="labels", targets=["b"]),
            "no targets",
        ),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, message):
    learner, _ = made(llm=MODEL)
    learner.observe(0, "a", "llm")
    with pytest.raises(lw.InputError, match=message):
        call(learner)
    assert learner.reliability()["llm"].answers == 1


@pytest.mark.parametrize("goal", ["model", "labels"])
def test_several_labels_are_weighed_one_by_one(goal):
    rows = np.random.default_rng(0).normal(size=(120, 2))
    gold = [[name for name, x in zip("xy", row, strict=True) if x > 0] for row in rows]
    sources = {"expert": EXPERT, "crowd": CROWD}
    learner = lw.Learner(rows, "table", ["x", "y"], answer="several", sources=sources, goal=goal)
    assert sum(buy(learner, gold, 3, 30, crowd=0.9), Counter())["crowd"] > 45
    assert np.mean([a == b for a, b in zip(learner.predict(), gold, strict=True)]) > 0.75
    (edge,) = learner.add_items([[0.0, 0.0]])
    for answer in (["x"], ["x", "y"], ["y"], ["x", "y"], ["x", "y"]):
        learner.observe(edge, answer, "crowd")
    assert learner.final_labels()[edge].label == ["x", "y"]
    assert 0 < learner.errors_left().expected < 120


def test_a_real_crowd_is_not_explained_away_by_the_model_that_it_taught(real_data):
    data, rng = recorded.treatments(), np.random.default_rng(1)
    left = [[] for _ in data.gold]
    for at in rng.permutation(len(data.answers)):
        index, said, _, worker = data.answers[at]
        left[index].append((said, worker))
    crowd = {"crowd": lw.Source(lw.PerItem(1), accuracy=0.7, repeats=9)}
    learner = lw.Learner(data.texts, "text", ["no", "yes"], sources=crowd, goal="labels", seed=1)
    for _ in range(6):
        for query in learner.query(101):
            said, worker = left[query.index].pop(0)
            learner.observe(query.index, said, "crowd", worker)
    assert not learner.reliability()["crowd"].random
    assert np.mean(np.array(learner.predict()) == data.gold) > 0.75


def test_correcting_a_few_mistakes_does_not_turn_a_source_around():
    learner, gold = made(count=200, blind=True, expert=EXPERT, llm=MODEL)
    said = list(map(careless(learner, 0.85), gold))
    for index, label in enumerate(said):
        learner.observe(index, label, "llm")
    before = wrong(learner, gold)
    for index in [at for at, label in enumerate(said) if label != gold[at]][:15]:
        learner.observe(index, gold[index], "expert")
    assert wrong(learner, gold) < before
    assert learner.reliability()["llm"].accuracy > 0.6
