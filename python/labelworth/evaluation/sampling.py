"""Unequal-probability sampling for an audit, and its inverse-probability weights.

Items are drawn one at a time and without replacement, each from the *frame*: the items that are in
the pool at that moment, have no label and were not drawn before. Uncertain items get the greater
probabilities. Whatever those are, one draw's value over its probability is an unbiased estimate of
the frame's total (the ordered estimator of Des Raj, 1956), so the model may learn, and the pool
grow, between draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.tasks.base import Task

FLOOR = 0.5
"""No item's probability is below this share of that in a uniform draw of a word or item."""
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Draw:
    """One item of an audit."""

    item: int
    probability: float
    """The probability that this draw would select it."""
    reach: float
    """The largest size over probability in the frame, which bounds one draw's weight."""
    pool: int
    """How many items the pool held."""


def draw_weights(
    task: Task, probabilities: FloatArray, offsets: IntArray, frame: BoolArray
) -> FloatArray:
    """Relative probabilities: the standard deviation of each item's errors, with a floor."""
    sizes = np.diff(offsets) * frame
    weights = np.sqrt(np.add.reduceat(task.uncertainties(probabilities), offsets[:-1])) * frame
    if not weights.any():
        return sizes.astype(np.float64)
    for _ in range(12):
        weights = np.maximum(weights, FLOOR * sizes * weights.sum() / sizes.sum())
    return np.asarray(weights)


def draw(
    weights: FloatArray,
    sizes: IntArray,
    count: int,
    rng: np.random.Generator,
    originals: IntArray | None = None,
) -> list[Draw]:
    """Up to `count` draws among the items that have any weight.

    With `originals`, a draw takes its item's copies out of the frame too. It names the first of
    them, with their mean probability, which gives the same estimate as whichever was hit.
    """
    frame = np.flatnonzero(weights)
    groups = frame if originals is None else originals[frame]
    _, first, group, copies = np.unique(groups, True, True, True)
    frame, totals = frame[first], np.bincount(group, weights[frame])
    # Sorting by exponential keys gives the same distribution as successive weighted draws.
    order = np.argsort(rng.exponential(size=len(frame)) / totals)
    items, each = frame[order], (totals / copies)[order]
    left = np.cumsum(totals[order][::-1])[::-1]
    reach = left * np.maximum.accumulate((sizes[items] / each)[::-1])[::-1]
    rows = zip(*(column[:count].tolist() for column in (items, each / left, reach)), strict=True)
    return [Draw(item, probability, most, len(weights)) for item, probability, most in rows]


class Sample:
    """Draws in their order, as weights on the items that they represent.

    `labelled_after` holds, for each item, how many of the draws came before it got a label, or
    `NEVER`. Items that came late are left out until enough draws were open to them. `originals` is
    as for `draw`.
    """

    def __init__(
        self, draws: Sequence[Draw], labelled_after: IntArray, originals: IntArray | None = None
    ) -> None:
        pools = np.array([each.pool for each in draws], dtype=np.int64)
        count = len(draws)
        arrived = np.searchsorted(pools, np.arange(len(labelled_after)), side="right")
        self.covered = _covered(arrived, pools)
        """The sample represents this many items, from the first."""
        self.items = np.array([each.item for each in draws], dtype=np.int64)
        self.probabilities = np.array([each.probability for each in draws])
        self.max_weights, self.pools = np.array([each.reach for each in draws]), pools
        self.originals = np.arange(len(arrived)) if originals is None else originals
        drawn_at = np.full(len(arrived), NEVER)
        np.minimum.at(drawn_at, self.originals[self.items], np.arange(count) + 1)
        labelled_after = np.minimum(labelled_after, drawn_at[self.originals])
        self.left = np.clip(labelled_after, arrived, count)
        """For each item, the first draw whose frame it had left."""
        self.left[self.items] = np.arange(count) + 1
        self.in_frame = (self.left > arrived) | (labelled_after == NEVER)
        """Whether an item was ever open to a draw."""

        # A draw counts for more the less it has to estimate, so that a census is exact.
        frames = pools - np.cumsum(np.bincount(self.left, minlength=count + 1))[:count]
        importance = 1 / (frames * np.maximum(frames - 1, 1e-9))
        later = np.append(np.cumsum(importance[::-1])[::-1], 0.0)
        cover = np.where(later[arrived] > 0, later[arrived], 1.0)
        self.design_weights = importance / (self.probabilities * cover[self.items])
        """How many items each draw represents."""
        self.weights = np.where(self.in_frame, later[self.left] / cover, 1.0)
        """Summed with these weights, the labelled items' values estimate the total of all."""
        self.weights[self.items] += self.design_weights
        self.weights[self.covered :] = self.design_weights[self.items >= self.covered] = 0

    def __len__(self) -> int:
        return len(self.items)


def _covered(arrived: IntArray, pools: IntArray) -> int:
    """The largest pool for which the draws are worth at least half their number."""
    if not len(pools):
        return len(arrived)
    sizes = np.unique(pools)
    variances = np.cumsum(1 / (len(pools) - arrived[: sizes[-1]]))[sizes - 1] / sizes
    return int(sizes[variances <= 2 / len(pools)].max())
