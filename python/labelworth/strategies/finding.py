"""Active search: querying the items of the wanted class first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.strategies.base import Pick, QueryContext
from labelworth.strategies.evsi.items import ItemEvsi
from labelworth.utility import Utility

SHORTLIST = 500


@dataclass(frozen=True)
class Find:
    """Scores an item by the finds that it is worth: its own probability, and its label's EVSI.

    The decision that a label may turn is whether another item is read sooner than in random
    order, which gains that item's probability less the mean. Once there is a find or a description
    to rank by, no item below the mean is picked while there is one above it, as the test of recall
    assumes. Until then the shortlist is drawn at random.

    Prices play no part. Probabilities are too flat to be divided by them: that reads every bare
    title before the first likely abstract.
    """

    wanted: int
    """The class, by position."""
    explore: bool = True
    described: bool = False

    def picks(self, context: QueryContext) -> Iterator[Pick]:
        candidates = context.candidates
        p = context.probabilities[candidates.units, self.wanted]
        left = context.rng.permutation(len(candidates))
        found = (context.labels[context.labelled] == self.wanted).any()
        # Rejections alone put outliers first, and bury a large cluster for one bad record.
        ranked = found or self.described or not self.explore
        left = left[np.argsort(-p[left], kind="stable")] if ranked else left
        picked: list[int] = []
        while len(left := left[candidates.costs[left] <= context.budget]):
            mean = min(float(p[left].mean()), p[left].max())
            listed = (left[p[left] >= mean] if ranked else left)[:SHORTLIST]
            view = self._view(context, left, picked, mean)
            for pick in self._from_shortlist(view, listed, p[listed]):
                if candidates.costs[pick.candidate] <= context.budget:
                    picked.append(pick.candidate)
                    yield pick
            left = left[~np.isin(left, picked)]

    def _explores(self, context: QueryContext) -> bool:
        """Not while every label is a find: a whole batch would go to looking for the contrast."""
        seen = context.labels[context.labelled]
        return self.explore and not (len(seen) and (seen == self.wanted).all())

    def _view(
        self, context: QueryContext, left: IntArray, picked: list[int], mean: float
    ) -> QueryContext:
        """The context with that decision about the unread items as the end use."""
        classes, units = context.task.labels, context.candidates.units
        gains = np.zeros((len(classes), 2))
        gains[:, 1] = (np.arange(len(classes)) == self.wanted) - mean
        return replace(
            context,
            utility=Utility(gains, classes, ["later", "sooner"]),
            targets=units[left],
            target_weights=np.full(len(left), 1 / len(left)),
            targets_seen=1.0,
            uses=float(len(left)),
            pending=np.concatenate([context.pending, units[picked]]),
        )

    def _from_shortlist(
        self, view: QueryContext, listed: IntArray, p: FloatArray
    ) -> Iterator[Pick]:
        """The better half, each valued as if those before it had been read."""
        estimator = ItemEvsi(view, listed, whole=True) if self._explores(view) else None
        open_ = np.arange(len(listed))
        finds = p + (estimator.values(open_) if estimator else 0)
        for _ in range(max(1, len(listed) // 2)):
            # A pick seldom raises another's value, so only the leaders are valued again.
            leaders = open_[np.argsort(-finds[open_], kind="stable")[:8]]
            if estimator:
                finds[leaders] = p[leaders] + estimator.values(leaders)
            best = int(leaders[finds[leaders].argmax()])
            yield Pick(int(listed[best]), float(finds[best]))
            open_ = open_[open_ != best]
            if estimator:
                estimator.condition(best)
