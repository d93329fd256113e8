"""Chains of more than 64 tags, whose slightest links are pruned, against whole ones."""

import numpy as np
import pytest

import labelworth as lw
from labelworth._core import tagger as core
from labelworth.learner import selection
from labelworth.models.tagger.training import TAGGER
from labelworth.strategies.evsi.words import WordEvsi
from labelworth.tasks.spans import Spans
from tests.project.samples import LABELS, records
from tests.reference import tagger as reference
from tests.tagging.test_chain import chain, options

SLACK = 0.2
WORDS = [f"w{number}" for number in range(12)]


def free(count):
    return np.ones((count, count), dtype=bool), np.ones(count, dtype=bool)


def iob2(types):
    return Spans([f"T{number}" for number in range(types)]).grammar()


def random_chain(grammar, seed):
    """The core's probabilities for one sentence under random weights, its scores and its links."""
    rng, count = np.random.default_rng(seed), len(grammar[1])
    transitions = rng.normal(size=(count, count)) * rng.uniform(0, 0.8, size=(count, 1))
    learned = chain(grammar, [WORDS]).learned() | {"transitions": np.float32(transitions)}
    # Each word's vector picks out one row of these scores, in steps that the core keeps exactly.
    scores = rng.integers(-8191, 8191, size=(len(WORDS), count)) / 1024
    scores[0, 0] = 8191 / 1024
    learned["vector_weights"] = np.float32(scores)
    model = core.Chain.from_learned(learned, options(grammar, vector_priors=[1] * len(WORDS)))
    found = model.predict([WORDS], [np.eye(len(WORDS), dtype=np.float32)])
    return found, scores, np.exp(transitions) * grammar[0]


@pytest.mark.parametrize("grammar", [free(64), iob2(31)], ids=["free", "iob2"])
def test_up_to_64_tags_nothing_is_pruned(grammar):
    found, scores, links = random_chain(grammar, 0)
    whole = reference.forward_backward(scores, [links] * 11, grammar[1])
    np.testing.assert_allclose(found, whole, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("grammar", [free(65), free(500), iob2(70)], ids=["65", "500", "iob2"])
def test_a_pruned_chain_matches_the_reference_and_keeps_to_its_bound(grammar, seed):
    found, scores, links = random_chain(grammar, seed)
    pruned = reference.pruned_links(scores, links, *grammar, SLACK)
    expected = reference.forward_backward(scores, pruned, grammar[1])
    np.testing.assert_allclose(found, expected, atol=1e-5)

    for word, matrix in enumerate(pruned):
        so_far = reference.forward_backward(scores[: word + 1], pruned[:word], grammar[1])[-1]
        assert 0 < np.abs(so_far @ (matrix - links)).max() <= SLACK
    whole = reference.forward_backward(scores, [links] * 11, grammar[1])
    assert np.abs(found - whole).max() < 0.05


def test_a_known_tag_settles_the_blank_before_it_however_unlikely():
    model = chain(iob2(70), [WORDS[:2]], epochs=1)
    model.teach(0, [-1, 140])
    model.update()
    assert model.marginals(np.arange(1))[0, 139] == pytest.approx(1)


def test_a_step_counts_the_pairs_after_the_tags_that_are_kept():
    grammar, biases = free(100), np.random.default_rng(0).normal(0, 2, size=100)
    model = chain(grammar, [WORDS[:2]], biases=biases.tolist(), epochs=1)
    model.teach(0, [3, 7])
    model.update()
    step = model.learned()["transitions"]

    probabilities = np.exp(biases) / np.exp(biases).sum()
    # In training no sway counts as less than one, which is that of links twice as strong.
    (links,) = reference.pruned_links([biases] * 2, 2.0 * grammar[0], *grammar, SLACK)
    kept = links[:, 0] == 2
    assert 1 - SLACK <= probabilities[kept].sum() < 1
    gradient = -np.outer(probabilities * kept, probabilities)
    gradient[3, 7] += 1
    np.testing.assert_allclose(step / step[3, 7], gradient / gradient[3, 7], atol=1e-6)


@pytest.mark.parametrize("last", [[1, 2, 2], [-1, 2, -1]], ids=["whole", "partial"])
def test_pruned_training_predicts_much_as_whole_training_does(last):
    def learned(count):
        # All but three tags are as good as impossible, so their number does not matter.
        biases = [0, 0, 0] + [-30] * (count - 3)
        model = chain(free(count), biases=biases, epochs=500, rate=0.05)
        for sentence, tags in enumerate([[0, 1, 2], [1, 0], [1, 1, 0], last]):
            model.teach(sentence, tags)
        model.update()
        return model.marginals(np.arange(5))[:, :3]

    np.testing.assert_allclose(learned(65), learned(64), atol=0.01)


@pytest.mark.parametrize("unit", ["item", "word"])
def test_a_pool_of_too_many_words_by_tags_is_seen_a_part_at_a_time(monkeypatch, unit):
    monkeypatch.setattr(TAGGER, "max_cells", 600)
    monkeypatch.setattr(selection, "_FEWEST_CANDIDATES", 5)
    made = list(records("tagging", 200, 200))
    items, gold = [each.words for each in made], [each.label for each in made]
    learner, seen = lw.Learner(items, "tagging", LABELS["tagging"], unit=unit), set()
    for _ in range(12):
        (query,), sample = learner.query(), learner.model.sample()
        assert len(sample) < 400 and 5 * query.index in sample
        expected = np.vstack(learner.predict_proba(items))[sample]
        assert learner.model.sample_probabilities()[sample] == pytest.approx(expected, abs=1e-5)
        seen.update(sample.tolist())
        learner.teach(query.index, gold[query.index])
    assert len(seen) > 800 and np.mean(np.array(learner.predict()) == gold) > 0.95
    assert learner.consider(items[0]).cost == 1
    aimed = lw.Learner(items, "tagging", LABELS["tagging"], targets=items[:2], strategy="margin")
    assert sorted(query.index for query in aimed.ranking()) == list(range(200))


def test_a_word_seen_in_a_part_of_the_pool_stands_only_for_itself(monkeypatch):
    items = [[f"{at}"] for at in range(300)]
    nothing = lambda self, units, confusion: np.zeros(len(units))  # noqa: E731
    monkeypatch.setattr(WordEvsi, "indirect_gains", nothing)
    whole = lw.Learner(items, "tagging", LABELS["tagging"]).values([7])
    monkeypatch.setattr(TAGGER, "max_cells", 90)
    assert lw.Learner(items, "tagging", LABELS["tagging"]).values([7]) == pytest.approx(whole)
    assert whole > 0
