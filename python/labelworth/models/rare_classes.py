"""Searching a very large pool for the items that are likeliest to be of its rare classes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from labelworth import progress
from labelworth.arrays import FloatArray, IntArray
from labelworth.tasks.base import Items, Task

BLOCK = 20_000
"""Items outside a sample are scored this many at a time."""
EXEMPLARS = 20
"""How many of a class's likeliest items stand for it, where the pool is searched by likeness."""

Scorer = Callable[[IntArray], FloatArray]
"""For some items of the pool, a row each with a score for each rare class."""


def leaders(scores: Scorer, size: int, count: int) -> IntArray:
    """About `count` of a pool's `size` items: equally many with the highest score of each class."""
    best: list[tuple[IntArray, FloatArray]] = []
    for part in progress.blocks(size, BLOCK, "Searching the pool for rare classes"):
        block = np.arange(part.start, part.stop)
        found = scores(block)
        best.append((np.broadcast_to(block[:, None], found.shape), found))
        items, found = map(np.vstack, zip(*best, strict=True))
        each = min(max(count // found.shape[1], 1), len(found))
        kept = np.argpartition(-found, each - 1, axis=0)[:each]
        best = [(np.take_along_axis(items, kept, 0), np.take_along_axis(found, kept, 0))]
    return np.unique(best[0][0])


def by_likeness(task: Task, pool: Items, sample: IntArray, probabilities: FloatArray) -> Scorer:
    """Scores by nearness to each class's centroid in the built-in features, with no encoder.

    Args:
        task: The task.
        pool: All the items.
        sample: Those that the model holds.
        probabilities: Of each rare class for those, which weigh the items of its centroid.
    """
    from labelworth.features.fields import fit_features  # Opening a project must not load SciPy.
    from labelworth.features.vectors import products, squared_lengths

    features = fit_features(task, task.take(pool, sample))
    exemplars = np.argsort(-probabilities, axis=0, kind="stable")[:EXEMPLARS].T
    shares = np.take_along_axis(probabilities.T, exemplars, axis=1) + 1e-12
    shares /= shares.sum(axis=1, keepdims=True)
    vectors = features.encode(task.take(pool, sample[exemplars.ravel()]))

    def scores(items: IntArray) -> FloatArray:
        own = features.encode(task.take(pool, items))
        inner: FloatArray = (products(own, vectors).reshape(-1, *shares.shape) * shares).sum(axis=2)
        return inner if features.directional else inner - squared_lengths(own)[:, None] / 2

    return scores
