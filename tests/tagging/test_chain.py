"""The Rust tagger against enumeration and dense algebra."""

import numpy as np
import pytest

from labelworth._core import tagger as core
from labelworth.tasks.spans import Spans
from tests.reference import tagger as reference

FREE = np.ones((3, 3), dtype=bool), np.ones(3, dtype=bool)
IOB2 = Spans(["X"]).grammar()
SENTENCES = [["a", "b", "c"], ["b", "a"], ["c", "c", "a"], ["b", "c", "b"], ["c", "b", "a"]]
SETTINGS = {
    "priors": [0.8 * (name in ("word", "near_word")) for name in core.TEMPLATES],
    "transition_prior": 1.5,
    "vector_priors": [],
    "vector_rate": 0.7,
    "rate": 0.01,
    "patience": 0.15,
    "dropout": 0.0,
    "epochs": 20_000,
    "replay": 0,
    "sharpness": 1.0,
    "seed": 0,
}


def options(grammar=FREE, **changes):
    follows, opens = grammar
    return SETTINGS | {"follows": follows, "opens": opens, "biases": [0] * len(opens)} | changes


def chain(grammar=FREE, sentences=SENTENCES, vectors=(), **changes):
    model = core.Chain(sentences, options(grammar, **changes))
    model.add(sentences, vectors)
    return model


NOISY = [[0.2, 0.7, 0.1], [0.3, 0.3, 0.3], [0.1, 0.1, 0.8]]


@pytest.mark.parametrize("grammar", [FREE, IOB2], ids=["free", "iob2"])
@pytest.mark.parametrize(
    ("last", "noisy", "vector_priors"),
    [
        ([1, 2, 2], None, []),
        ([-1, 2, -1], None, []),
        ([-1, -1, -1], NOISY, []),
        ([1, -1, -1], NOISY, [0.9, 0.5, 0.3]),
    ],
    ids=["whole", "partial", "noisy", "vectors"],
)
def test_training_finds_the_most_probable_weights(grammar, last, noisy, vector_priors):
    known, size = [[0, 1, 2], [1, 0], [1, 1, 0], last], len(vector_priors)
    vectors = np.random.default_rng(0).normal(size=(14, size)).astype(np.float32)
    model = chain(grammar, vectors=[vectors[:4], vectors[4:]], vector_priors=vector_priors)
    for sentence, tags in enumerate(known):
        model.teach(sentence, tags)
    if noisy:
        model.weigh(3, np.float32(noisy))
    model.update()

    kept = model.vectors(np.arange(14), size)
    np.testing.assert_allclose(kept, vectors, atol=0.01)
    rows = (
        {f: 1 for f in own if f} | {-1 - at: entry for at, entry in enumerate(vector)}
        for own, vector in zip(model.features(np.arange(14)).tolist(), kept.tolist(), strict=True)
    )
    features = [[next(rows) for _ in words] for words in SENTENCES]
    examples = list(zip(features, known, [None, None, None, noisy], strict=False))
    priors = {None: 1.5} | {-1 - at: prior for at, prior in enumerate(vector_priors)}
    weights = reference.most_probable_weights(examples, lambda f: priors.get(f, 0.8), *grammar)
    expected = [reference.marginals(sentence, weights, *grammar) for sentence in features]
    predicted = model.predict(SENTENCES, [vectors])
    np.testing.assert_allclose(predicted, np.concatenate(expected), atol=2e-3)

    again = core.Chain.from_learned(model.learned(), options(grammar, vector_priors=vector_priors))
    np.testing.assert_array_equal(again.predict(SENTENCES, [vectors]), predicted)

    blanks = np.equal(last, -1)
    expected[3][blanks] = reference.marginals(features[3], weights, *grammar, last)[blanks]
    np.testing.assert_allclose(model.marginals(np.arange(5)), np.concatenate(expected), atol=2e-3)


@pytest.mark.parametrize("grammar", [FREE, IOB2], ids=["free", "iob2"])
def test_a_restored_chain_is_trained_again_on_its_own_features_alone(grammar):
    known, model = [[0, 1, 2], [1, 0], [1, 1, 0]], chain(grammar)
    for sentence, tags in enumerate(known):
        model.teach(sentence, tags)
    model.update()
    learned = model.learned()
    some = {name: learned[name][::2].copy() for name in ("features", "weights")}
    again = core.Chain.from_learned(learned | some, options(grammar))
    again.add(SENTENCES, [])
    for sentence, tags in enumerate(known):
        again.teach(sentence, tags)
    again.update()

    assert again.learned()["features"].tolist() == some["features"].tolist()
    rows = ({f: 1 for f in own if f} for own in again.features(np.arange(14)).tolist())
    features = [[next(rows) for _ in words] for words in SENTENCES]
    examples = [(own, tags, None) for own, tags in zip(features, known, strict=False)]
    weights = reference.most_probable_weights(examples, lambda f: 0.8 if f else 1.5, *grammar)
    expected = [reference.marginals(sentence, weights, *grammar) for sentence in features]
    np.testing.assert_allclose(again.predict(SENTENCES, []), np.concatenate(expected), atol=2e-3)


def test_withdrawn_likelihoods_leave_no_trace():
    plain, model = chain(epochs=5), chain(epochs=5)
    model.weigh(3, np.float32(NOISY))
    model.update()
    model.weigh(3, np.ones((3, 3), np.float32))
    for each in (plain, model):
        each.teach(0, [0, 1, 2])
        each.update()
    np.testing.assert_array_equal(model.marginals(np.arange(5)), plain.marginals(np.arange(5)))


@pytest.mark.parametrize("count", [8, 9, 17, 24, 25, 50, 64, 65, 150])
def test_tags_are_treated_alike_wherever_they_fall_in_a_register(count):
    def learned(names):
        model = chain((np.ones((count, count), bool), np.ones(count, bool)), epochs=20, rate=0.3)
        model.teach(0, [names[0], names[1], names[2]])
        model.teach(2, [names[2], -1, names[1]])
        model.update()
        return model.marginals(np.arange(5))[:, names]

    plain, shuffled = np.arange(count), np.random.default_rng(count).permutation(count)
    assert learned(plain.tolist())[0].argmax() == 0
    np.testing.assert_allclose(learned(shuffled.tolist()), learned(plain.tolist()), atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_best_paths_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    grammar = Spans(["A", "B"]).grammar()
    offsets = np.cumsum([0, *rng.integers(1, 5, size=4)])
    scores = rng.normal(size=(offsets[-1], 5))
    expected = [reference.best_path(part, *grammar) for part in np.split(scores, offsets[1:-1])]
    assert core.best_paths(scores, offsets, *grammar).tolist() == np.concatenate(expected).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_word_classes_match_the_plain_exchange_algorithm(seed):
    text = (np.random.default_rng(seed).zipf(1.4, size=200) % 14).tolist()
    assert core.cluster(text, 2 + seed % 3, 3) == reference.exchange(text, 2 + seed % 3, 3)


@pytest.mark.parametrize(
    ("head_size", "entries"), [(0, 0), (5, 0), (64, 0), (130, 0), (0, 3), (40, 70)]
)
@pytest.mark.parametrize("batches", [[], [1, 1, 3], [60, 60], [200, 2]], ids=str)
def test_covariance_matches_the_inverse_of_the_precision(head_size, entries, batches):
    rng = np.random.default_rng(head_size)
    priors = rng.uniform(0.1, 4, size=210 + entries).astype(np.float32)
    head = rng.permutation(210)[:head_size].tolist()

    def words(count):
        slots = len(core.TEMPLATES)
        features = 6 * np.arange(slots) + rng.integers(6, size=(count, slots))
        return features.astype(np.uint32), rng.normal(0, 0.5, (count, entries)).astype(np.float32)

    def rows(described):
        return np.hstack([reference.indicators(described[0], 210), described[1]])

    covariance = core.Covariance(priors[:210], head, priors[210:].tolist(), 0.2)
    labelled = [words(count) for count in [0, *batches]]
    for batch in labelled:
        covariance.observe(batch)
    whole = [*head, *range(210, 210 + entries)]
    matrix = reference.covariance(
        priors.astype(float), whole, 0.2, np.vstack([*map(rows, labelled)])
    )
    left, right = words(140), words(70)
    expected = rows(left) @ matrix @ rows(right).T
    np.testing.assert_allclose(covariance.columns(right).rows(left), expected, atol=1e-4)
    paired = covariance.paired((left[0][:70], left[1][:70]), right)
    np.testing.assert_allclose(paired, expected.diagonal(), atol=1e-4)
    assert covariance.columns(words(0)).rows(left).shape == (140, 0)


def test_repeats_match_the_plain_sum():
    sentences = [["a"], ["="] * 9, ["to", "a@x.org", ",", "b@x.org", ",", "c@x.org"]]
    priors = np.random.default_rng(0).uniform(0.1, 2, len(core.TEMPLATES)).tolist()
    model = chain(sentences=sentences, priors=priors)
    words = np.split(model.features(np.arange(1, 16)), [9])
    expected = [repeat for own in words for repeat in reference.repeats(own, priors)]
    np.testing.assert_allclose(model.repeats(1), expected, rtol=1e-5)


def test_a_very_long_sentence_neither_overflows_nor_underflows():
    model = chain(IOB2, [["a", "b"] * 5000], epochs=3, rate=0.3)
    model.teach(0, [1, 2] * 5000)
    model.update()
    probabilities = model.marginals(np.arange(1))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)
    assert probabilities.argmax(axis=1).tolist() == [1, 2] * 5000


ONES = np.ones(3, dtype=np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chain().teach(5, [0]), "no sentence 5"),
        (lambda: chain().teach(1, [0]), "1 entries, but needs 2"),
        (lambda: chain().teach(1, [0, 3]), "no tag 3"),
        (lambda: chain().marginals(np.array([-1])), "negative"),
        (lambda: chain().features(np.array([14])), "no word 14"),
        (lambda: chain(vector_priors=[1], vectors=[ONES[:, None]]), "3 entries, but needs 14"),
        (lambda: chain(vector_priors=[1], vectors=[np.nan * ONES[:, None]]), "cannot be NaN"),
        (lambda: chain().weigh(1, ONES[None]), "3 entries, but needs 6"),
        (lambda: chain().weigh(0, -np.float32(NOISY)), "a likelihood cannot be"),
        (lambda: chain(epochs=0), "epochs"),
        (lambda: chain(rate=float("nan")), "rate"),
        (lambda: chain((np.eye(3, dtype=bool), FREE[1])), "after every tag"),
        (lambda: core.Covariance(ONES, [3], [], 1), "no feature 3"),
        (
            lambda: core.Covariance(ONES, [], [], 1).observe(
                (np.zeros((1, 2), np.uint32), ONES[None])
            ),
            "columns",
        ),
        (lambda: core.Covariance(ONES, [2], [], 1).set_priors(ONES[:1]), "priors"),
        (lambda: core.best_paths(np.zeros((2, 3)), np.array([0, 3]), *FREE), "scores"),
        (lambda: core.best_paths(np.zeros((2, 3)), np.array([0, 3, 2]), *FREE), "offsets"),
    ],
)
def test_bad_arguments_raise_value_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
