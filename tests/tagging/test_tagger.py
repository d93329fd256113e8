"""The tagger as the learner uses it."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import labelworth as lw
from benchmarks import datasets
from labelworth.errors import InputError
from labelworth.models.tagger.model import Tagger

TAGS = ["DET", "NOUN", "PROPN", "VERB"]


def corpus(count, seed=0):
    rng = np.random.default_rng(seed)

    def stem():
        return "".join(np.random.default_rng(rng.integers(80)).choice(list("bkmoaui"), 4))

    def phrase():
        named = rng.random() < 0.4
        return [(stem().title(), "PROPN")] if named else [("the", "DET"), (stem(), "NOUN")]

    rows = [[*phrase(), (stem() + "ed", "VERB"), *phrase()] for _ in range(count)]
    return [[word for word, _ in row] for row in rows], [[tag for _, tag in row] for row in rows]


ITEMS, GOLD = corpus(120)


def learner(taught=(), items=ITEMS, **options):
    tagging = lw.Learner(items, task="tagging", labels=TAGS, **options)
    for index in taught:
        tagging.teach(index, GOLD[index])
    return tagging


def table(tagging, items=None):
    return np.concatenate(tagging.predict_proba(items))


def accuracy(tagging, items, gold):
    return np.mean(np.concatenate(tagging.predict(items)) == np.concatenate(gold))


def test_it_starts_undecided_and_learns_one_sentence_at_a_time():
    tagging = learner()
    np.testing.assert_allclose(table(tagging), 0.25)
    for _ in range(8):
        (query,) = tagging.query()
        tagging.teach(query.index, GOLD[query.index])
    assert accuracy(tagging, *corpus(50, seed=1)) > 0.98


def test_it_learns_from_single_words():
    tagging = learner(unit="word")
    for _ in range(10):
        for query in tagging.query(3):
            tags = [tag if at in query.words else None for at, tag in enumerate(GOLD[query.index])]
            tagging.teach(query.index, tags)
    assert accuracy(tagging, *corpus(50, seed=1)) > 0.95


def test_the_pool_one_item_and_new_items_agree():
    tagging = learner(range(5))
    single = tagging.probabilities(7)
    assert np.array_equal(tagging.predict_proba()[7], single)
    assert np.array_equal(table(tagging, ITEMS), table(tagging))


@pytest.mark.parametrize("relabel", [False, True])
def test_a_withdrawn_label_leaves_no_trace(relabel):
    tagging = learner(range(5))
    tagging.teach(5, ["VERB"] * len(ITEMS[5]))
    tagging.query(2)
    if relabel:
        tagging.teach(5, GOLD[5])
    else:
        tagging.unteach(5)
    fresh, units = learner(range(5 + relabel)), np.arange(60)
    assert np.array_equal(table(tagging), table(fresh))
    np.testing.assert_allclose(tagging.model.variances(units), fresh.model.variances(units), 1e-5)


def test_withdrawing_a_label_and_giving_it_again_does_not_restart_training():
    tagging = learner(range(3))
    tagging.update()
    tagging.teach(3, GOLD[3])
    before = table(tagging)
    assert not np.array_equal(before, table(learner(range(4))))
    tagging.unteach(3)
    tagging.teach(3, GOLD[3])
    assert np.array_equal(table(tagging), before)


def test_conditioning_on_picks_is_what_labelling_them_does(monkeypatch):
    monkeypatch.setattr("labelworth.models.tagger.training.TAGGER.pick_weight", 1)
    items, units = ITEMS[:12], np.arange(40)
    tagging = learner([0], items, model=Tagger(head=2000))
    coupling = tagging.model.coupling(units, units)
    before = coupling.rows(units)
    for index in (1, 2):
        coupling.condition(np.arange(*tagging.model.offsets[index : index + 2]))
        tagging.teach(index, GOLD[index])
    after = tagging.model.coupling(units, units).rows(units)
    assert np.abs(after - before).max() > 0.5
    np.testing.assert_allclose(coupling.rows(units), after, atol=1e-3)


def test_a_batch_passes_over_copies_of_its_first_pick():
    (best,) = learner(range(3)).query()
    items = ITEMS + [ITEMS[best.index]] * 5
    chosen = [tuple(items[query.index]) for query in learner(range(3), items).query(5)]
    assert len(set(chosen)) == 5


def test_sentences_are_not_chosen_for_a_difference_that_does_not_matter():
    targets = [["the", "bill"], ["the", "runs"]] * 20 + [["the", "bill"]] * 60
    items = [*targets[:8], ["The", "bill"], ["The", "runs"]]

    def choice(utility):
        tagging = learner(items=items, targets=targets, utility=utility)
        for index, tag in enumerate(["NOUN", "NOUN", "PROPN", "VERB"] * 2):
            tagging.teach(index, ["DET", tag])
        return items[tagging.query()[0].index][1]

    gains = np.eye(4)
    gains[1, 2] = gains[2, 1] = 1
    assert (choice(None), choice(lw.Utility(gains, TAGS))) == ("bill", "runs")


def test_a_word_that_resembles_no_other_is_worth_its_own_decision():
    tagging = learner(items=[["alone"]], uses=100)
    assert tagging.values([0])[0] == pytest.approx(75)


def test_added_items_are_scored_and_a_considered_one_changes_nothing():
    tagging = learner(range(5))
    before, queries = table(tagging), tagging.query(3)
    tagging.consider(["Zed", "zapped", "the", "quux"])
    assert np.array_equal(table(tagging), before)
    assert tagging.query(3) == queries
    more, gold = corpus(10, seed=2)
    added = tagging.add_items(more)
    assert np.array_equal(table(tagging)[len(before) :], table(tagging, more))
    tagging.teach(added[0], gold[0])
    assert tagging.query(1, exclude=range(len(ITEMS)))[0].index in added[1:]


def test_a_pool_that_has_grown_much_is_studied_afresh():
    grown = learner(range(3), ITEMS[:10])
    grown.query()
    grown.add_items(ITEMS[10:])
    grown.teach(3, GOLD[3])
    assert np.array_equal(table(grown), table(learner(range(4))))


def test_any_string_is_a_word():
    words = ["", " ", "İ", "👩‍👩‍👧", "שלום", "漢字", "\ud800", "a\0b", "x" * 10_000]
    tagging = learner(items=[words, words[::-1]])
    tagging.teach(0, (TAGS * 3)[:9])
    assert tagging.predict([words]) == [(TAGS * 3)[:9]]
    assert tagging.query()[0].index == 1


def test_results_do_not_depend_on_the_number_of_threads():
    script = (
        "import hashlib; from tests.tagging.test_tagger import *\n"
        "tagging = learner(range(4), ITEMS + corpus(900, seed=3)[0])\n"
        "print(tagging.query(4), hashlib.sha256(table(tagging).tobytes()).hexdigest())"
    )
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"RAYON_NUM_THREADS": threads}
        )
        for threads in "13"
    )
    assert one == three


@pytest.mark.parametrize(
    "settings",
    [{"priors": {"colour": 1}}, {"priors": {"word": -1}}, {"epochs": 2.5}, {"dropout": np.nan}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))[:5]):
        Tagger(**settings)


def test_the_tagger_is_refused_for_other_tasks():
    with pytest.raises(InputError, match="tagging or spans"):
        lw.Learner(["a text"], task="text", labels=TAGS, model=Tagger())


@pytest.mark.usefixtures("real_data")
def test_many_small_updates_are_as_good_as_one_large_one_on_real_text():
    data = datasets.tagging("coptic", 100, dev=True)

    def after(step):
        tagging = lw.Learner(data.items, task="tagging", labels=data.labels)
        for index in range(200):
            tagging.teach(index, data.gold[index])
            if index % step == step - 1:
                tagging.update()
        return accuracy(tagging, data.test_items, data.test_gold)

    assert after(5) > after(200) - 0.005 > 0.9


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_goes_on_exactly_as_the_original_would(clone):
    sentences = [[f"w{(7 * n + at) % 23}" for at in range(4)] for n in range(40)]

    def work(learner, rounds):
        for _ in range(rounds):
            (query,) = learner.query()
            learner.teach(query.index, ["XY"[len(word) % 2] for word in sentences[query.index]])
        return learner.query(3), np.concatenate(learner.predict_proba()).tolist()

    original = lw.Learner(sentences, "tagging", ["X", "Y"])
    work(original, 4)
    twin = clone(original)
    assert work(twin, 3) == work(original, 3)


def prose(count, seed=0):
    rng = np.random.default_rng(seed)
    words = ["the", "Paris", "walks", "of", "12", "slowly", ",", "dogs", "in", "big", "ran", "U.S."]
    return [
        rng.choice(words, size=rng.integers(5, 12), replace=False).tolist() for _ in range(count)
    ]


@pytest.mark.parametrize(
    "junk", [["="] * 60, [word for n in range(25) for word in (f"user{n}@mail.com", ",")]]
)
def test_an_item_that_repeats_one_word_is_not_the_first_pick(junk):
    learner = lw.Learner([junk, *prose(60)], "tagging", list("ABCD"), pay=lw.PerHour(18))
    assert 0 not in [query.index for query in learner.query(5)]


def test_long_documents_are_valued_on_a_sample_of_their_words():
    documents = [[word for words in prose(700, seed) for word in words] for seed in range(4)]
    learner = lw.Learner(documents, "tagging", list("AB"), pay=lw.PerWord(1))
    queries = learner.query(3, pending=[0])
    assert sorted(query.index for query in queries) == [1, 2, 3]
    assert all(len(query.suggestion) == len(documents[query.index]) for query in queries)
    assert learner.explain(1).value > 0
