"""Whether new items are unlike a pool, judged from aggregates that a saved model may hold.

Three signs need no label. Do the new items lie further from the nearest k-means centre than the
pool's own do? Have some parts of the clusters become much more crowded? Have some words become much
more common? The centres come from one half of the pool and the reference from the other, both ways
round, so that no item is measured against a centre that it helped to place. A moderate change in
how often the known classes occur sets off none of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from labelworth.arrays import FloatArray, IntArray, offsets_of
from labelworth.errors import InputError
from labelworth.features.embeddings import Embeddings
from labelworth.features.encoders import by_word
from labelworth.features.fields import fit_features, unwrapped
from labelworth.features.text import TextFeatures, tokens
from labelworth.features.vectors import (
    Features,
    Vectors,
    rows_with_values,
    squared_lengths,
)
from labelworth.models.base import MIN_ITEMS, Model, Teacher
from labelworth.serialization import Context, Serializable, State
from labelworth.tasks.base import Items, Task

FEWEST_IN_POOL, FEWEST_NEW = 100, 20
MOST_NEW = 2000
"""A sample of this many new items is enough."""
_MOST_IN_POOL, _MOST_COLUMNS, _MOST_CENTRES = 6000, 3000, 100
_ITEMS_PER_CENTRE, _FEWEST_FOR_A_CENTRE, _STEPS = 15, 6, 6
_BY_DISTANCE, _WITH_WORDS = 1.96, 3.5
"""The z-scores for a notice: that of the distances, or for texts its sum with that of the words."""
_CROWDED = math.log(20)
"""The log Bayes factor for a notice. By Markov's inequality chance seldom reaches it."""
_LEAST_SHIFT = 0.05
"""A smaller shift, in standard deviations, is no notice however many items show it."""
_CELL_GROWTH, _WORD_GROWTH = (0.05, (3, 6, 20)), (0.02, (4, 12, 40))
"""The prior under drift: the share of the cells or words that grow, and by which factors."""
_NULL_SIZES, _NULL_SPLITS, _WORDS_NAMED = 5, 40, 5


@dataclass(frozen=True)
class Drift:
    """How some new items compare with the pool that a model learned from; true if unlike it."""

    further: bool
    """Whether they lie significantly further from the pool's clusters than its own items do."""
    shift: float
    """By how much, in standard deviations of the pool's own distances."""
    crowded: bool
    """Whether many more of them than before lie in some parts of the clusters."""
    words: list[str]
    """Words that have become much more common, the clearest first."""

    def __bool__(self) -> bool:
        return self.further or self.crowded or bool(self.words)


def _distinct(task: Task, items: Items, most: int) -> Items:
    """A sample in random order, without copies, which would count as independent evidence."""
    first = np.unique(task.content_hashes(items), return_index=True)[1]
    first = first if task.has_copies(items) else np.arange(len(items))
    return task.take(items, np.random.default_rng(0).permutation(np.sort(first))[:most])


def _word_matrix(texts: Sequence[str]) -> tuple[list[str], Any]:
    """The words, and a sparse matrix of shape (texts, words) that says which texts have each."""
    columns: dict[str, int] = {}
    rows = [
        [
            columns.setdefault(word, len(columns))
            for word in sorted(set(tokens(text)))
            if word.isalpha()
        ]
        for text in texts
    ]
    indices = np.fromiter(chain.from_iterable(rows), np.int64)
    cells = np.ones(len(indices)), indices, offsets_of(np.array(list(map(len, rows))))
    return list(columns), sparse.csr_array(cells, (len(rows), len(columns)))


def _hash(word: str) -> int:
    return crc32(word.encode("utf-8", "replace"))


def _distances(vectors: Vectors, centres: Any, directional: bool) -> FloatArray:
    """From each vector to each centre: minus the cosine, or else the log of the distance."""
    products = np.asarray(vectors @ centres.T, dtype=np.float64)
    lengths = squared_lengths(centres)
    if directional:
        return np.asarray(-products / np.sqrt(lengths + 1e-12))
    return np.asarray(
        np.log1p(np.maximum(squared_lengths(vectors)[:, None] + lengths - 2 * products, 0))
    )


def _centres(vectors: Vectors, directional: bool) -> Any:
    """k-means on rows in random order. Each centre that is kept is the mean of several rows."""
    count = vectors.shape[0]
    members = sparse.eye_array(min(count // _ITEMS_PER_CENTRE, _MOST_CENTRES), count, format="csr")
    for step in range(_STEPS + 1):
        sizes = members.sum(axis=1)
        kept = np.flatnonzero(sizes >= (_FEWEST_FOR_A_CENTRE if step == _STEPS else 1))
        totals = members[kept] @ vectors
        centres = (totals.toarray() if sparse.issparse(totals) else totals) / sizes[kept, None]
        nearest = _distances(vectors, centres, directional).argmin(axis=1)
        members = sparse.csr_array((np.ones(count), (nearest, np.arange(count))))
    return centres.astype(np.float32)


def _half(features: Features, own: Vectors, others: Vectors) -> dict[str, Any]:
    """The centres of one half of the pool, and how far the other half lies from them."""
    centres = _centres(own, features.directional)
    distances = _distances(others, centres, features.directional)
    found, nearest = distances.min(axis=1), distances.argmin(axis=1)
    # Each cluster's edge is its own mean distance, shrunk towards that of all.
    totals, sizes = (np.bincount(nearest, x, len(centres)) for x in (found, None))
    edges = (totals + _FEWEST_FOR_A_CENTRE * found.mean()) / (sizes + _FEWEST_FOR_A_CENTRE)
    return {
        "features": features,
        "centres": centres,
        "mean": float(found.mean()),
        "sd": float(found.std()),
        "items": len(found),
        "edges": edges,
        "cells": _cell_counts(distances, edges),
    }


def _cell_counts(distances: FloatArray, edges: FloatArray) -> IntArray:
    """For each cluster, how many of the items nearest to it lie within its edge, and beyond."""
    nearest = distances.argmin(axis=1)
    cells = 2 * nearest + (distances.min(axis=1) > edges[nearest])
    return np.bincount(cells, minlength=2 * len(edges))


def _growth(
    counts: Any, before: Any, ratio: float, prior: tuple[float, tuple[int, ...]]
) -> FloatArray:
    """For each count, the log Bayes factor for drift. Many that rose a little add up.

    `ratio` is the number of new items over the pool's. Given the sum of the two counts, the new one
    is binomial, with odds of that ratio times any growth.
    """
    share, factors = prior[0], np.array(prior[1])[:, None]
    logs = counts * np.log(factors) - (counts + before) * np.log(
        (1 + factors * ratio) / (1 + ratio)
    )
    grown = np.logaddexp.reduce(logs, axis=0) + math.log(share / len(factors))
    return np.asarray(np.logaddexp(math.log1p(-share), grown))


def _word_growth(counts: Any, before: Any, ratio: float) -> FloatArray:
    """Only the evidence for growth, since that against it would just follow the vocabulary's size.

    A profile holds no count for a rare word, so each such word counts as seen once.
    """
    found, often = np.zeros(len(counts)), counts >= MIN_ITEMS
    before = np.where(before >= MIN_ITEMS, before, 1)[often] + 0.5
    found[often] = np.maximum(_growth(counts[often], before, ratio, _WORD_GROWTH), 0)
    return found


def _null_word_growth(matrix: Any) -> FloatArray:
    """Rows of a ratio of new to old items, and the mean and variance of the growth without drift.

    Words come together, the more so in long texts, so this is measured on splits of the pool. It is
    scaled up, since a real comparison has all of the pool on one side.
    """
    rng, size, totals, rows = np.random.default_rng(0), matrix.shape[0], matrix.sum(axis=0), []
    for count in np.geomspace(FEWEST_NEW, size // 3, _NULL_SIZES).round().astype(int).tolist():
        ratio = count / (size - count)
        parts = (matrix[rng.permutation(size)[:count]].sum(axis=0) for _ in range(_NULL_SPLITS))
        found = np.array([_word_growth(x, totals - x, ratio).sum() for x in parts])
        rows.append([ratio, (1 + ratio) * found.mean(), (1 + ratio) * found.var(ddof=1)])
    return np.array(rows)


def _common_columns(vectors: Vectors) -> IntArray:
    """The columns in which enough rows differ from the usual value that none is given away."""
    counts = rows_with_values(vectors)
    common = np.flatnonzero(counts >= MIN_ITEMS)
    return np.sort(common[np.argsort(-counts[common], kind="stable")[:_MOST_COLUMNS]])


def _built_in_halves(task: Task, items: Items) -> list[dict[str, Any]]:
    """Each half has features of its own, since the pool's rare words are rarer in new items."""
    parts, halves = [task.take(items, np.arange(n, len(items), 2)) for n in (0, 1)], []
    texts = [task.running_texts(part) for part in parts]
    parts = [text or part for text, part in zip(texts, parts, strict=True)]
    for own, others in (parts, parts[::-1]):
        features = fit_features(task, own) if None in texts else TextFeatures(own, (1, 0, 0))
        vectors = features.encode(own)
        if len(kept := _common_columns(vectors)):
            features = features.pruned(kept)
            halves.append(_half(features, vectors[:, kept], features.encode(others)))
    return halves


def _encoder_halves(model: Model) -> list[dict[str, Any]] | None:
    """From the vectors that the model holds already, if it has an encoder."""
    try:
        teacher = model.export()
    except InputError:  # A model of the user's own.
        return None
    pairs = (
        zip(teacher.features, teacher.vectors, strict=True) if isinstance(teacher, Teacher) else ()
    )
    for features, vectors in pairs:
        inner = unwrapped(features)
        if isinstance(inner, Embeddings) and inner.encoder.is_content_based():
            rng = np.random.default_rng(0)
            rows = np.unique(vectors[rng.permutation(len(vectors))[:_MOST_IN_POOL]], axis=0)
            first, second = np.array_split(rng.permutation(rows), 2)
            if len(rows) >= FEWEST_IN_POOL:
                return [_half(features, first, second), _half(features, second, first)]
    return None


class PoolProfile(Serializable):
    """Aggregates of a pool: cluster centres, and how many items have each of the commoner words."""

    kind = "pool profile"

    def __init__(self, state: State) -> None:
        self._state = state

    def to_dict(self) -> dict[str, Any]:
        return dict(self._state)

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        return cls(state)

    @classmethod
    def of(cls, task: Task, items: Items, model: Model | None) -> Self | None:
        """The profile of these checked items, or `None` if there are too few to tell.

        It uses the model's encoder, if there is one, and then cannot be loaded without it.
        """
        items = _distinct(task, items, _MOST_IN_POOL)
        if len(items) < FEWEST_IN_POOL:
            return None
        halves = None if model is None or by_word(task) else _encoder_halves(model)
        if halves is None:
            halves = [] if task.item_type.needs_encoder else _built_in_halves(task, items)
        if not halves:
            return None
        state: dict[str, Any] = {"halves": halves, "items": len(items), "words": None, "null": None}
        if texts := task.running_texts(items):
            words, matrix = _word_matrix(texts)
            counts = zip(map(_hash, words), matrix.sum(axis=0).tolist(), strict=True)
            common = sorted(pair for pair in counts if pair[1] >= MIN_ITEMS)
            state["words"] = np.array(common, dtype=np.int64).reshape(-1, 2)
            state["null"] = _null_word_growth(matrix)
        return cls(state)

    def compare(self, task: Task, items: Items) -> Drift | None:
        """How these checked items differ, or `None` if there are too few to tell."""
        items = _distinct(task, items, MOST_NEW)
        if len(items) < FEWEST_NEW:
            return None
        texts, halves = task.running_texts(items), self._state["halves"]
        vectors: dict[int, Vectors] = {}
        scores, growths = np.zeros(len(items)), []
        for half in halves:
            features = half["features"]
            if id(features) not in vectors:
                vectors[id(features)] = features.encode(texts or items)
            found = _distances(vectors[id(features)], half["centres"], features.directional)
            scores += (found.min(axis=1) - half["mean"]) / max(half["sd"], 1e-6) / len(halves)
            cells, ratio = _cell_counts(found, half["edges"]), len(items) / half["items"]
            growths.append(_growth(cells, half["cells"], ratio, _CELL_GROWTH).sum())
        crowded = bool(logsumexp(growths, b=1 / len(halves)) > _CROWDED)
        pool, shift = sum(half["items"] for half in halves), float(scores.mean())
        distance = shift / math.sqrt(min(scores.var(), 1) / len(items) + 1 / pool)
        distance = distance if shift > _LEAST_SHIFT else min(distance, 0)
        if not texts or self._state["null"] is None:
            return Drift(distance > _BY_DISTANCE, shift, crowded, [])
        score, words = self._grown_words(texts)
        # Either sign is named if it has a fair part in the sum.
        part = _WITH_WORDS / 3 if distance + score > _WITH_WORDS else math.inf
        return Drift(distance > part, shift, crowded, words if score > part else [])

    def _grown_words(self, texts: Sequence[str]) -> tuple[float, list[str]]:
        """The z-score of the words' growth, and those that grew most clearly."""
        (ratios, *moments), pool = self._state["null"].T, self._state["items"]
        texts, known = texts[: pool // 2], dict(self._state["words"].tolist())
        (words, matrix), ratio = _word_matrix(texts), len(texts) / pool
        before = np.array([known.get(_hash(word), 0) for word in words])
        growth = _word_growth(matrix.sum(axis=0), before, ratio)
        mean, variance = (np.interp(math.log(ratio), np.log(ratios), each) for each in moments)
        clearest = np.argsort(-growth, kind="stable")[:_WORDS_NAMED].tolist()
        named = [words[at] for at in clearest if growth[at] > 0]
        return float((growth.sum() - mean) / math.sqrt(max(variance, 1))), named
