import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import labelworth as lw
from labelworth.evaluation.recall import SearchCounts, fewest_missed, recall_test, run_p_value

TOPICS = [[f"{topic}{word}" for word in "abcdefgh"] for topic in ("mood", *"pqrstuv")]


def pool(size=240, every=12):
    rng = random.Random(0)
    wanted = [at % every == 0 for at in range(size)]
    topics = [TOPICS[0] if one else rng.choice(TOPICS[1:]) for one in wanted]
    texts = []
    for topic in topics:
        while (text := " ".join(rng.sample(topic, 4))) in texts:
            pass
        texts.append(text)
    return texts, wanted


def searcher(items=None, task="text", **options):
    items = pool()[0] if items is None else items
    return lw.Learner(items, task, [False, True], goal="find", wanted=True, **options)


def read(learner, wanted, count, batch=10):
    found = []
    for _ in range(count // batch):
        for query in learner.query(batch):
            learner.teach(query.index, wanted[query.index])
            found.append(wanted[query.index])
    return found


@pytest.mark.parametrize("model", [None, "parzen", LogisticRegression()], ids=str)
def test_wanted_texts_come_first(model):
    assert sum(read(searcher(model=model), pool()[1], 80)) == 20


def test_wanted_rows_come_first_among_several_classes():
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 300, p=[0.6, 0.07, 0.33])
    rows = rng.normal(size=(300, 3)) + 5 * np.eye(3)[classes]
    learner = lw.Learner(rows, "table", [0, 1, 2], goal="find", wanted=1)
    assert read(learner, classes.tolist(), 50).count(1) == (classes == 1).sum()


def test_little_is_expected_of_the_unread_items_once_the_finds_have_run_out():
    learner = searcher()
    assert sum(read(learner, pool()[1], 60)) == 20
    unread = np.setdiff1d(np.arange(len(learner)), list(learner.labelled))
    assert learner.predict_proba()[unread, 1].sum() < 1.5


def test_one_rejection_does_not_bury_a_large_cluster():
    texts, _ = pool(every=2)
    learner = searcher(texts)
    learner.teach(0, False)
    assert any("mood" in texts[query.index] for query in learner.query(10))


def test_a_description_shortens_the_start():
    learner = searcher(descriptions={True: "mooda moodb moodc"})
    assert all(read(learner, pool()[1], 10))


def test_no_item_is_offered_for_being_cheap():
    texts, wanted = pool()
    long = [text * (20 if one else 1) for text, one in zip(texts, wanted, strict=True)]
    learner = searcher(long, pay=lw.PerWord(1))
    learner.teach(0, True)
    learner.teach(1, False)
    assert all(wanted[query.index] for query in learner.query(5))
    assert 0 < sum(query.cost for query in learner.query(budget=200)) <= 200


def test_the_test_is_met_after_as_many_items_as_it_said_and_survives_pickling():
    learner, wanted = searcher(), pool()[1]
    read(learner, wanted, 60)
    early = learner.recall_test()
    assert (early.met, early.found, early.read, early.unread) == (False, 20, 60, 180)
    learner = pickle.loads(pickle.dumps(learner))
    read(learner, wanted, early.more - 1, early.more - 1)
    assert not learner.recall_test()
    read(learner, wanted, 1, 1)
    test = learner.recall_test()
    assert test.met and test.p <= 0.05 and test.unread > 30
    assert f"Of 240 records, {test.read} were screened and 20 included" in test.report
    assert not learner.recall_test(0.95, 0.99).met
    assert not learner.recall_test(1).met

    learner.add_items(["mooda moodb"])
    assert (learner.recall_test().met, learner.recall_test().run) == (False, 0)


def test_only_the_order_of_offers_is_evidence():
    learner, wanted = searcher(), pool()[1]
    mine = sorted(range(230), key=lambda at: not wanted[at])
    for index in mine:
        learner.teach(index, wanted[index])
    assert (learner.recall_test().run, learner.recall_test(order=mine).run) == (0, 210)

    learner = searcher(strategy="random")
    offered = [query.index for query in learner.query(200)]
    for index in sorted(offered, key=lambda at: not wanted[at]):
        learner.teach(index, wanted[index])
    assert learner.recall_test().run == [wanted[at] for at in offered][::-1].index(True)


def test_items_that_are_passed_over_count_as_missed():
    learner, wanted = searcher(), pool()[1]
    hidden = [0, 12, 24]
    while queries := learner.query(60, exclude=hidden):
        for query in queries:
            learner.teach(query.index, wanted[query.index])
    test = learner.recall_test()
    assert (test.met, test.more, test.passed_over) == (False, None, 3)
    assert learner.recall_test(0.8).met

    learner = searcher()
    for query in learner.query(235):
        if not wanted[query.index]:
            learner.teach(query.index, False)
    assert not learner.recall_test().met


@pytest.mark.parametrize(("run", "unread", "missed"), [(30, 10, 1), (9, 90, 40), (1, 999, 2)])
def test_p_is_the_product_that_it_is_said_to_be(run, unread, missed):
    left = unread / (unread + run)
    product = math.prod(1 - left ** (missed + j) for j in range(100_000))
    assert run_p_value(run, unread, missed) == pytest.approx(1 - product)


def worst_error(size, wanted, target, alpha):
    """The exact risk of stopping too soon, under the worst order that is no worse than random.

    At each turn the order may draw at random, or bring a wanted item for certain.
    """
    errors = {}
    for read_ in range(size, -1, -1):
        for found in range(min(wanted, read_) + 1):
            left, unread = wanted - found, size - read_
            for run in range(read_ - found + 1):
                if Fraction(found, wanted) >= Fraction(str(target)) or left > unread:
                    error = 0.0
                elif run_p_value(run, unread, fewest_missed(found, target)) <= alpha:
                    error = 1.0
                else:
                    hit, miss = errors[read_ + 1, found + 1, 0], errors[read_ + 1, found, run + 1]
                    error = max(hit, hit * left / unread + miss * (1 - left / unread))
                errors[read_, found, run] = error
    return errors[0, 0, 0]


@pytest.mark.parametrize(("wanted", "target"), [(1, 0.95), (6, 0.8), (11, 0.8), (5, 1)])
def test_asking_after_every_item_errs_no_more_often_than_stated(wanted, target):
    assert 0.02 < worst_error(36, wanted, target, 0.1) <= 0.1


def test_a_search_with_nothing_left_is_complete():
    test = recall_test(SearchCounts(found=0, read=9, unread=0, run=0))
    assert (test.met, test.p, test.more) == (True, 0, 0)
    assert fewest_missed(19, 0.95) == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"wanted": None}, "needs `wanted`"),
        ({"wanted": "yes"}, "wanted: 'yes' is not one of"),
        ({"goal": "model"}, "is for the goal find"),
        ({"answer": "several"}, "one class for each item"),
        ({"targets": ["a text"]}, "no targets"),
        ({"sources": {"crowd": lw.Source(lw.PerItem(1), accuracy=0.7)}}, "no sources"),
        ({"strategy": "margin"}, "proves nothing"),
        ({"goal": "model", "wanted": None}, "is for a search"),
    ],
)
def test_what_a_search_cannot_do_is_refused(options, complaint):
    options = {"goal": "find", "wanted": "b", **options}
    with pytest.raises(lw.InputError, match=complaint):
        lw.Learner(["one text", "another"], "text", ["a", "b"], **options).recall_test()


@pytest.mark.parametrize("shares", [(95,), (0,), ("0.9",), (0.9, 1), (math.nan,)])
def test_a_target_and_a_confidence_are_shares(shares):
    with pytest.raises(lw.InputError, match="must"):
        searcher(["a", "b"]).recall_test(*shares)
