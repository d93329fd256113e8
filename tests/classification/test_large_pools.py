"""Pools that are larger than the model's sample, which is made small here."""

import copy
from unittest.mock import Mock

import numpy as np
import pytest

import labelworth as lw
from labelworth.features.encoders import resolve
from labelworth.learner import selection
from labelworth.models import sampled
from labelworth.models.gp import posterior
from tests.classification.test_gaussian import DIGITS, ROWS, texts
from tests.saved.closeness import assert_alike

TEXTS, TOPICS = texts(400)
KINDS = {
    "one": ([0, 1, 2], lambda at: TOPICS[at]),
    "several": (["a", "b", "c"], lambda at: ["abc"[TOPICS[at]]]),
    "number": (None, lambda at: float(TOPICS[at])),
}


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampled, "SAMPLE", 100)
    monkeypatch.setattr(selection, "_FEWEST_CANDIDATES", 5)


@pytest.mark.parametrize("answer", KINDS)
def test_it_learns_from_a_sample_and_answers_for_every_item(answer, tmp_path):
    labels, truth = KINDS[answer]
    learner = lw.Learner(TEXTS, "text", labels, answer=answer, pay=lw.PerHour(10))
    inside = set(learner.model.rows.tolist())
    for _ in range(9):
        for query in learner.query(5):
            assert query.index in inside
            learner.teach(query.index, truth(query.index))
    assert len(learner.model.rows) == 100 and learner.uses == 400
    first, second, third = sorted(set(range(400)) - inside)[:3]
    before = learner.probabilities(first)
    learner.teach(first, truth(first + 1))
    assert np.abs(learner.probabilities(first) - before).max() > 0.01
    learner.unteach(first)
    assert learner.probabilities(first) == pytest.approx(before, abs=1e-3)
    assert learner.explain(second).value == pytest.approx(learner.values([second])[0])
    assert learner.consider(TEXTS[0]).value >= 0 and len(learner) == 400
    assert third not in [query.index for query in learner.query(3, pending=[third])]
    assert learner.predict_proba() == pytest.approx(learner.predict_proba(TEXTS), abs=1e-3)
    learner.save_model(tmp_path / "m")
    # The neighbour graph of 100 texts is rough, and a distilled model smooths it.
    assert_alike(lw.load_model(tmp_path / "m"), copy.deepcopy(learner), TEXTS, tolerance=0.09)
    if answer == "one":
        assert np.mean(learner.predict() == TOPICS) > 0.85


@pytest.mark.parametrize("strategy", ["evsi", "margin", "committee", "random"])
def test_every_item_is_offered_in_the_end(strategy):
    learner = lw.Learner(ROWS[:250], "table", range(10), strategy=strategy)
    learner.teach(0, DIGITS[0])
    assert len(learner.query(budget=3)) == 3 and len(learner.model.rows) <= 101
    outside = int(np.setdiff1d(np.arange(250), learner.model.rows)[0])
    assert learner.query(exclude=set(range(250)) - {outside})[0].index == outside
    assert sorted(query.index for query in learner.ranking()) == list(range(1, 250))


def test_given_targets_all_stay_and_other_goals_take_the_whole_pool():
    aimed = lw.Learner(TEXTS[50:], "text", range(3), targets=TEXTS[:50])
    assert aimed.model.rows[:50].tolist() == list(range(50)) and len(aimed.model.rows) == 150
    assert aimed.query()[0].index < 350
    for options in ({"goal": "labels"}, {"target_weights": np.arange(400)}):
        assert lw.Learner(TEXTS, "text", range(3), **options).model.sample() is None


@pytest.mark.parametrize("answer", ["one", "number"])
def test_noisy_answers_are_learned_without_holding_the_whole_pool(answer):
    labels, truth = KINDS[answer]
    crowd = {"crowd": lw.Source(lw.PerItem(1), accuracy=0.9), "expert": lw.Source(lw.PerItem(9))}
    learner = lw.Learner(TEXTS, "text", labels, answer=answer, sources=crowd)
    outside = np.setdiff1d(np.arange(400), learner.model.rows)[:30].tolist()
    for index in outside:
        learner.observe(index, truth(index), "crowd")
    for _ in range(3):
        for query in learner.query(10):
            learner.observe(query.index, truth(query.index), query.source)
    assert set(outside) < set(learner.model.rows) and len(learner.model.rows) < 160
    assert np.corrcoef(learner.predict(), TOPICS)[0, 1] > 0.7
    final = learner.final_labels()
    assert [round(final[index].label) for index in outside] == [TOPICS[at] for at in outside]


@pytest.mark.parametrize("encoded", [False, True])
def test_a_renewal_finds_a_rare_class_and_weights_it_back(monkeypatch, encoded):
    monkeypatch.setattr(sampled, "SAMPLE", 300)
    monkeypatch.setattr(sampled, "RARE_SHARE", 0.05)
    monkeypatch.setattr(sampled, "RENEWED_SHARE", 0.1)
    pool, rare, seen = texts(3000)[0], list(range(0, 3000, 150)), []
    for index in rare:
        pool[index] = f"chargeback fraud alert {pool[index].split()[0]} {index}"

    def embed(items):
        seen.extend(items)
        return np.array([[text.count(letter) for letter in "aefgk"] for text in items], float)

    learner = lw.Learner(pool, "text", ["usual", "fraud"], embeddings=embed if encoded else None)
    for index in [*rare[:3], *range(1, 21)]:
        learner.teach(index, "fraud" if index in rare else "usual")
    assert len(set(rare) & set(learner.model.sample())) < 10
    learner.query()
    sample, weights = learner.model.sample(), learner.model.sample_weights()
    assert weights[np.isin(sample, rare)].tolist() == [1] * len(rare)
    assert weights.sum() == pytest.approx(3000) and len(sample) < 360 and len(set(seen)) < 400
    monkeypatch.delattr(sampled, "leaders")  # The next one is not due yet.
    learner.teach(learner.query()[0].index, "usual")
    assert learner.query()


def test_a_large_file_of_vectors_is_mapped(monkeypatch, tmp_path):
    monkeypatch.setattr(resolve, "MAPPED_FROM", 0)
    np.save(tmp_path / "v.npy", ROWS[:400])
    learner = lw.Learner(TEXTS, "text", range(10), embeddings=tmp_path / "v.npy")
    for index in range(150):
        learner.teach(index, DIGITS[index])
    assert isinstance(
        learner.model.inner.kernel.blocks[0].features.encoder._vectors.base, np.memmap
    )
    assert np.mean(learner.predict() == DIGITS[:400]) > 0.85


def test_equal_items_keep_the_different_vectors_that_they_were_given():
    items = [f"picture {at % 2}" for at in range(400)]
    learner = lw.Learner(items, "text", range(10), embeddings=ROWS[:400])
    for index in range(150):
        learner.teach(index, DIGITS[index])
    assert np.mean(learner.predict() == DIGITS[:400]) > 0.85
    alike = lw.Learner(items, "text", range(10), embeddings=ROWS[np.arange(400) % 2])
    assert len(alike.model.sample()) == 100


def test_a_function_may_give_part_of_a_mapped_file(tmp_path):
    np.save(tmp_path / "v.npy", ROWS[:90].astype(np.float64))
    mapped = np.load(tmp_path / "v.npy", mmap_mode="r")
    learner = lw.Learner(TEXTS[:90], "text", range(10), embeddings=lambda x: mapped[: len(x)])
    for index in range(60):
        learner.teach(index, DIGITS[index])
    assert learner.query() and np.mean(learner.predict() == DIGITS[:90]) > 0.6


@pytest.mark.parametrize("answer", KINDS)
def test_an_interruption_as_an_item_joins_the_sample_misplaces_no_label(monkeypatch, answer):
    labels, truth = KINDS[answer]
    learner = lw.Learner(TEXTS, "text", labels, answer=answer)
    first, second = np.setdiff1d(np.arange(400), learner.model.rows)[:2].tolist()
    learner.update()
    twin = copy.deepcopy(learner)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(posterior.LatentPosterior, "_means", Mock(side_effect=KeyboardInterrupt))
        learner.explain(first)
    for each in (learner, twin):
        each.teach(second, truth(second))
    assert learner.predict_proba() == pytest.approx(twin.predict_proba())
    assert learner.query() == twin.query()
