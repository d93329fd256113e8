"""Whether new items are unlike a pool, judged from aggregates that a saved model may hold.

There are three tests, none of which needs a label. Do the new items lie further from the nearest
k-means centre than the pool's own do? Has the outer half of some cluster become much more crowded?
Has some word become much more common? The centres come from one half of the pool and the reference
from the other, both ways round, so that no item is measured against a centre that it helped to
place. A moderate change in how often the known classes occur sets off none of them.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.special import bdtrc, ndtri

from labelworth.arrays import FloatArray, IntArray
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
_DISTANCE_LEVEL, _CLUSTER_LEVEL, _WORD_LEVEL = 0.025, 0.015, 0.01
"""The probability with which each test fires by chance."""
_LEAST_SHIFT = 0.05
"""A smaller shift, in standard deviations, is no notice however many items show it."""
_CLUSTER_GROWTH, _WORD_GROWTH, _LEAST_SHARE, _WORDS_NAMED = 3, 5, 0.01, 5


@dataclass(frozen=True)
class Drift:
    """How some new items compare with the pool that a model learned from; true if unlike it."""

    further: bool
    """Whether they lie significantly further from the pool's clusters than its own items do."""
    shift: float
    """By how much, in standard deviations of the pool's own distances."""
    crowded: bool
    """Whether many more of them than before lie on the outskirts of some cluster."""
    words: list[str]
    """Words that have become much more common, the clearest first."""

    def __bool__(self) -> bool:
        return self.further or self.crowded or bool(self.words)


def _distinct(task: Task, items: Items, most: int) -> Items:
    """A sample in random order, without copies, which would count as independent evidence."""
    first = np.unique(task.content_hashes(items), return_index=True)[1]
    first = first if task.has_copies(items) else np.arange(len(items))
    return task.take(items, np.random.default_rng(0).permutation(np.sort(first))[:most])


def _word_counts(texts: Sequence[str]) -> Counter[str]:
    return Counter(word for text in texts for word in set(tokens(text)) if word.isalpha())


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
        "outer": _outer_counts(distances, edges),
    }


def _outer_counts(distances: FloatArray, edges: FloatArray) -> IntArray:
    """For each cluster, how many of the items nearest to it lie beyond its edge."""
    nearest = distances.argmin(axis=1)
    return np.bincount(nearest[distances.min(axis=1) > edges[nearest]], minlength=len(edges))


def _grown(counts: IntArray, before: IntArray, sizes: tuple[int, int], growth: float) -> FloatArray:
    """Bonferroni-corrected p-values that shares have risen, by an exact binomial test.

    `sizes` are those of the new items and the pool. A rise by less than `growth` gets a one.
    """
    new, pool = sizes
    large = counts / new >= np.maximum(growth * before / pool, _LEAST_SHARE)
    return np.where(large, len(counts) * bdtrc(counts - 1, counts + before, new / (new + pool)), 1)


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
    def of(cls, task: Task, items: Items, model: Model) -> Self | None:
        """The profile of a model's checked items, or `None` if there are too few to tell."""
        items = _distinct(task, items, _MOST_IN_POOL)
        if len(items) < FEWEST_IN_POOL:
            return None
        halves = None if by_word(task) else _encoder_halves(model)
        if halves is None:
            halves = [] if task.item_type.needs_encoder else _built_in_halves(task, items)
        counts = _word_counts(task.running_texts(items) or ())
        common = sorted((_hash(word), n) for word, n in counts.items() if n >= MIN_ITEMS)
        words = np.array(common, dtype=np.int64).reshape(-1, 2)
        return cls({"halves": halves, "items": len(items), "words": words}) if halves else None

    def compare(self, task: Task, items: Items) -> Drift | None:
        """How these checked items differ, or `None` if there are too few to tell."""
        items = _distinct(task, items, MOST_NEW)
        if len(items) < FEWEST_NEW:
            return None
        texts, halves = task.running_texts(items), self._state["halves"]
        vectors: dict[int, Vectors] = {}
        scores, crowded = np.zeros(len(items)), False
        for half in halves:
            features = half["features"]
            if id(features) not in vectors:
                vectors[id(features)] = features.encode(texts or items)
            found = _distances(vectors[id(features)], half["centres"], features.directional)
            scores += (found.min(axis=1) - half["mean"]) / max(half["sd"], 1e-6) / len(halves)
            outer = _outer_counts(found, half["edges"])
            p = _grown(outer, half["outer"], (len(items), half["items"]), _CLUSTER_GROWTH)
            crowded |= bool(p.min() * len(halves) < _CLUSTER_LEVEL)
        pool, shift = sum(half["items"] for half in halves), float(scores.mean())
        error = math.sqrt(min(scores.var(), 1) / len(items) + 1 / pool)
        further = shift > max(-float(ndtri(_DISTANCE_LEVEL)) * error, _LEAST_SHIFT)
        return Drift(further, shift, crowded, self._new_words(texts or ()))

    def _new_words(self, texts: Sequence[str]) -> list[str]:
        counts = {word: n for word, n in _word_counts(texts).items() if n >= MIN_ITEMS}
        if not counts:
            return []
        known = dict(self._state["words"].tolist())
        before = np.array([known.get(_hash(word), MIN_ITEMS - 1) for word in counts])
        sizes = len(texts), self._state["items"]
        p = _grown(np.array(list(counts.values())), before, sizes, _WORD_GROWTH)
        # Any of the pool's words might have been the one to rise.
        p *= len(known.keys() | map(_hash, counts)) / len(counts)
        found = sorted(zip(p.tolist(), counts, strict=True))[:_WORDS_NAMED]
        return [word for p_value, word in found if p_value < _WORD_LEVEL]
