"""Greedy batch selection by expected value of sample information (EVSI)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from labelworth.arrays import BoolArray, IntArray
from labelworth.strategies.base import Pick, QueryContext
from labelworth.strategies.evsi import look_ahead
from labelworth.strategies.evsi.estimator import EvsiEstimator
from labelworth.strategies.evsi.items import ItemEvsi
from labelworth.strategies.evsi.multi_label import MultiLabelEvsi
from labelworth.strategies.evsi.regression import RegressionEvsi
from labelworth.strategies.evsi.words import WordEvsi

# A shortlist is drawn afresh once this share of it is picked, since the rest are its worst.
_SHARE_PICKED = 0.5

_ESTIMATORS: dict[str, type[EvsiEstimator]] = {
    "class": ItemEvsi,
    "tags": WordEvsi,
    "spans": WordEvsi,
    "several": MultiLabelEvsi,
    "number": RegressionEvsi,
}


def make_estimator(
    context: QueryContext, indices: IntArray, *, whole: bool = False, exact: bool = False
) -> EvsiEstimator:
    """The EVSI estimator that suits the context's task."""
    kind = _ESTIMATORS[context.task.label_type.kind]
    return kind(context, indices, whole=whole, exact=exact)


def _damped(raw_value: float, raw_total: float, evpi: float) -> float:
    """What one more raw value adds to `evpi * raw_total / (evpi + raw_total)`.

    Summing over words counts shared gains twice, which early on predicts more than perfect
    information would give. That total approaches the bound, and so slowly that the last pick of a
    long list still has a value to show.
    """
    before = evpi + raw_total
    return raw_value * (evpi / before) * (evpi / (before + raw_value)) if evpi else 0.0


class _Batch:
    """Greedy picks from one shortlist.

    A pick seldom raises another candidate's value, so an outdated value serves as a bound and only
    the leaders are valued again.
    """

    def __init__(self, context: QueryContext, indices: IntArray, raw_total: float = 0.0) -> None:
        self.context = context
        self.estimator = make_estimator(context, indices)
        self.listed = self.estimator.listed
        self.hashes = context.hashes_of(self.listed)
        everything = np.arange(len(self.listed))
        self.values = self.estimator.values(everything)
        self.current: BoolArray = np.ones(len(self.listed), dtype=np.bool_)
        self.left = context.rng.permutation(everything)
        self.picked: list[int] = []
        self.raw_total = raw_total
        """The undamped values of the picks so far, with those from earlier shortlists."""
        task = context.task
        self.depths = look_ahead.depths(task.width, context.look_ahead) if task.plans_ahead else []

    def take(self) -> Pick | None:
        """The best affordable candidate left on the shortlist."""
        context = self.context
        self.left = self.left[context.candidates.costs[self.listed[self.left]] <= context.budget]
        if not len(self.left):
            return None
        position = self._leader()
        value = self.values[position]
        if (context.look_ahead or 1) > 1 or not self.values[self.left].any():
            position, value = self._further_ahead(position)
        self.left = self.left[self.hashes[self.left] != self.hashes[position]]
        self.picked.append(position)
        raw_value, evpi = float(value), self.estimator.evpi
        if self.estimator.sums_units and raw_value > 0:
            value = _damped(raw_value, self.raw_total, evpi)
            self.raw_total += raw_value
        score = context.scores(np.array([value]), self.listed[[position]])[0]
        candidate = int(self.listed[position])
        return Pick(candidate, float(score), float(value), evpi, raw_value)

    def condition(self) -> None:
        """Count the last pick as bought."""
        if self.estimator.condition(self.picked[-1]):
            self.current[:] = False

    def _leader(self) -> int:
        count = 4
        while True:
            scores = self.context.scores(self.values[self.left], self.listed[self.left])
            if self.current[leader := int(self.left[scores.argmax()])]:
                return leader
            order = self.left[np.argsort(-scores, kind="stable")]
            outdated = order[~self.current[order]][:count]
            self.values[outdated] = self.estimator.values(outdated)
            self.current[outdated] = True
            count *= 2

    def _further_ahead(self, leader: int) -> tuple[int, float]:
        """The best first label of a longer plan, or failing that the most influential one."""
        context, left = self.context, self.left
        influence = self.estimator.influence(left)
        if context.rank != "value":
            influence = context.candidates.per_cost(influence, self.listed[left])
        # The most valuable first, and among the worthless the most influential.
        scores = context.scores(self.values[left], self.listed[left])
        order = left[np.lexsort((-influence, -scores if self.values[left].any() else 0 * scores))]
        bought = context.candidates.units_of(self.listed[self.picked])
        pending = np.concatenate([context.pending, bought])
        sources = context.candidates.sources_of(self.listed[order])
        for depth, count in self.depths if self.estimator.plans_labels else ():
            firsts = order[sources == sources[0]][:count]
            values = look_ahead.planned_values(self.estimator, firsts, depth, pending)
            if values.any():
                best = context.scores(values, self.listed[firsts]).argmax()
                return int(firsts[best]), float(values[best])
        self.depths = []  # Later picks have even less to find.
        position = leader if self.values[leader] else int(order[0])
        return position, float(self.values[position])


class Evsi:
    """Picks the candidate that would most improve the targets' decisions, given those before."""

    def picks(self, context: QueryContext) -> Iterator[Pick]:
        candidates = context.candidates
        free, raw_total = np.ones(len(candidates), dtype=np.bool_), 0.0
        while len(affordable := np.flatnonzero(free & (candidates.costs <= context.budget))):
            bought = candidates.units_of(np.flatnonzero(~free))
            view = replace(context, pending=np.concatenate([context.pending, bought]))
            if len(view.pending):
                # A model that allows for noise would pay again for the very same text.
                copies = np.isin(view.hashes_of(affordable), view.content_hashes[view.pending])
                affordable = affordable if copies.all() else affordable[~copies]
            batch = _Batch(view, affordable, raw_total)
            most = len(batch.listed)
            if most < len(affordable):
                most = min(max(1, int(most * _SHARE_PICKED)), batch.estimator.most_picks or most)
            for _ in range(most):
                view.budget = context.budget
                if (pick := batch.take()) is None:
                    break
                free[pick.candidate] = False
                yield pick
                batch.condition()
            raw_total = batch.raw_total
