"""All that a sample shows at one moment: figures by group, the judges' accuracy, and prices."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.errors import InputError, listing
from labelworth.evaluation.audit import AuditQuote
from labelworth.evaluation.estimator import Estimate
from labelworth.evaluation.intervals import Interval, ratio_interval
from labelworth.evaluation.survey.design import SampleWeights, inclusion_probabilities
from labelworth.evaluation.survey.estimator import MeanEstimator, Term
from labelworth.evaluation.survey.working_model import Judge, WorkingModel
from labelworth.tasks.base import Task
from labelworth.utility import Name

MISSING = "(missing)"
"""The group of the items that have no value."""
_UNIFORM = 0.1
"""This share of a round ignores the model, in case it is confidently wrong."""
_ENOUGH_TO_PLAN = 10
_NORMAL_WIDTH = 3.92


class Groups:
    """A name for each item, as numbers."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self.names = sorted(set(names), key=lambda name: (name == MISSING, str(name)))
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self.codes = np.array([self._numbers[name] for name in names], dtype=np.int64)
        self.sizes = np.bincount(self.codes)
        self.members = np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])

    def items(self, name: Hashable) -> IntArray:
        """The items of the group with that name."""
        if not isinstance(name, Hashable) or name not in self._numbers:
            known = f"choose one of {listing(self.names)}"
            known = "no groups were given" if self.names == [MISSING] else known
            raise InputError(f"there is no group {name!r:.60}; {known}")
        return self.members[self._numbers[name]]


@dataclass(frozen=True, eq=False)
class Findings:
    """A pool, its sample and its labels. Arrays have a row for each item."""

    task: Task
    focus: list[int]
    """The columns of `values` that the sample is drawn for."""
    values: FloatArray
    """A column for each label, or one for a number; NaN for an item without a label."""
    copied: BoolArray
    """Which items have only the label of a copy."""
    weights: SampleWeights
    groups: Groups
    clusters: IntArray
    judges: Mapping[str, Judge]
    unused: Sequence[str]
    """The judges that the `model` leaves out, since their answers depend on the sample."""
    model: WorkingModel
    efforts: FloatArray
    """What labelling each item takes, in the unit of the pay. All are above zero."""
    prices: FloatArray

    @property
    def numeric(self) -> bool:
        """Whether the figures are means of a number, and not shares."""
        return self.task.scale is not None

    @cached_property
    def labelled(self) -> BoolArray:
        """Which items have a label."""
        return np.asarray(~np.isnan(self.values[:, 0]))

    @cached_property
    def sampled(self) -> IntArray:
        """The labelled items of the sample, in the order in which they were drawn."""
        found = np.flatnonzero(self.labelled & (self.weights.probabilities > 0))
        return found[np.argsort(self.weights.units[found], kind="stable")]

    @cached_property
    def predictions(self) -> FloatArray:
        """The working model's, for the columns in `focus`."""
        return self._predict(self.focus)

    def _predict(self, columns: list[int]) -> FloatArray:
        # A sampled item's copies would give its own label away.
        hidden = self.copied & (self.weights.probabilities == 0)
        values = np.where(hidden[:, None], np.nan, self.values)
        return self.model.predict(values, columns, self.sampled, self.clusters)

    @cached_property
    def importance(self) -> FloatArray:
        """Each item's standard deviation, times its weight in the figures.

        The variance of the whole pool's figure counts as much as that of half of the groups'.
        """
        deviations = self.model.deviations(self.values, self.predictions, self.sampled)
        deviations = (1 - _UNIFORM) * deviations + _UNIFORM * deviations.mean()
        sizes = self.groups.sizes
        squared = (sizes.sum() / sizes) ** 2 + len(sizes) / 2
        return np.asarray(deviations * np.sqrt(squared)[self.groups.codes])

    def ranks(self, rng: np.random.Generator) -> IntArray:
        """Each item's place by group, the judges' answers, their confidence and its length.

        Ties fall at random. Predictions play no part: their last digits vary with the processor.
        """
        judges, codes = list(self.judges.values())[::-1], np.arange(len(self.focus)) + 1
        sure = [np.nan_to_num(judge.confidences) for judge in judges]
        said = [(judge.answers[:, self.focus] * codes).sum(axis=1) for judge in judges]
        keys = [rng.random(len(self.values)), self.model.lengths, *sure, *said, self.groups.codes]
        return np.argsort(np.lexsort(keys))

    def column(self, label: Name | None) -> int:
        """The column of that label, or of the only one that the sample is for."""
        if label is not None and self.numeric:
            raise InputError("a number has no labels; leave `label` out to estimate its mean")
        if label is None and len(self.focus) > 1:
            raise InputError(
                f"say whose share to estimate, as in estimate(label={self.task.labels[0]!r}), "
                "or give the learner `wanted`"
            )
        return self.focus[0] if label is None else self.task.class_of(label)

    def estimator(self, column: int) -> MeanEstimator:
        """The estimator for one column."""
        bounds = 0.0, 1.0
        if (scale := self.task.scale) is not None:
            low, high = scale.low, scale.high
            bounds = -math.inf if low is None else low, math.inf if high is None else high
        if column in self.focus:
            predictions = self.predictions[:, self.focus.index(column)]
        else:
            predictions = self._predict([column])[:, 0]
        values = self.values[:, column]
        return MeanEstimator(values, predictions, self.weights, self.clusters, bounds, self.numeric)

    def estimate(
        self, group: Hashable, minus: Hashable, label: Name | None, generalise: bool
    ) -> Estimate:
        """One figure. See `Learner.estimate`."""
        if minus is not None and (group is None or group == minus):
            raise InputError("a difference needs two groups, as in group='a', minus='b'")
        terms: list[Term] = [(1, np.arange(len(self.values)))]
        if group is not None:
            named = [(1, group), *[(-1, minus)] * (minus is not None)]
            terms = [(sign, self.groups.items(name)) for sign, name in named]
        found = self.estimator(self.column(label)).estimate(terms, generalise)
        if found is None:
            names = [name for name in (group, minus) if name is not None]
            empty = [x for x in names if not np.isin(self.groups.items(x), self.sampled).any()]
            where = f" of the group {listing(empty)}" if empty else ""
            raise InputError(
                f"no sampled item{where} has an exact label yet, so there is no estimate; "
                "label more of the queries, in their order"
            )
        return found

    def item_weights(self) -> FloatArray:
        """How many items each stands for. If every group is sampled, they sum to its size."""
        estimator, found = self.estimator(self.focus[0]), np.zeros(len(self.values))
        for items in self.groups.members:
            found[items] = estimator.item_weights(items)
        every_group = np.bincount(self.groups.codes, found).all()
        return found if every_group else estimator.item_weights(np.arange(len(found)))

    def judge_accuracy(self, judge: Judge, column: int, items: IntArray) -> dict[str, Any]:
        """A judge's own figure for some items, and its sensitivity and specificity there."""
        items = items[judge.answered[items]]
        said = judge.answers[items, column]
        found: dict[str, Any] = {"answered": len(items), "figure": float(said.mean())}
        weights = self._item_weights[items]
        for name, truth in () if self.numeric else (("sensitivity", 1), ("specificity", 0)):
            cases = (weights > 0) & (self.values[items, column] == truth)
            right = 1 - np.abs(truth - said[cases])
            found[name] = _weighted_share(right, weights[cases], self.clusters[items[cases]])
        return found

    @cached_property
    def _item_weights(self) -> FloatArray:
        return self.item_weights()

    def _domains(self) -> list[IntArray]:
        members = self.groups.members
        return [np.arange(len(self.values)), *(members if len(members) > 1 else ())]

    def _widths(self) -> Iterator[float]:
        """The widest interval for the whole pool, and then for each group."""
        estimators = list(map(self.estimator, self.focus))
        for items in self._domains():
            found = [each.estimate([(1, items)]) for each in estimators]
            yield max(math.inf if one is None else one.high - one.low for one in found)

    @cached_property
    def widths(self) -> FloatArray:
        """For the whole pool and then each group, the width of its widest interval."""
        return np.array(list(self._widths()))

    def price(self, width: float) -> AuditQuote | None:
        """About what it takes to make every interval that narrow, but those of differences.

        It is `None` while nothing shows how much the numbers vary.
        """
        if (
            isinstance(width, bool)
            or not isinstance(width, (int, float))
            or not 0 < width < math.inf
        ):
            raise InputError(f"a width is a number above zero, such as 0.05, not {width!r}")
        if (too_wide := self.widths > width).sum() == 0:
            return AuditQuote(0, 0.0)
        open_items, domains = np.flatnonzero(~self.labelled), self._domains()
        answered = np.isin(np.arange(len(self.values)), self.sampled)
        done, left = (
            np.array([x[items].sum() for items in domains]) for x in (answered, ~self.labelled)
        )
        if self.numeric and self.labelled.sum() < _ENOUGH_TO_PLAN:
            return None
        spread = float(np.nanstd(self.values)) if self.numeric else 0.5

        def shrinkage(counts: FloatArray) -> FloatArray:
            relative = 1 / np.maximum(counts, 1e-9) - 1 / np.maximum(done + left, 1)
            return np.asarray(np.sqrt(np.maximum(relative, 0)))

        measured = (done >= _ENOUGH_TO_PLAN) & self.weights.represented.all()
        scales = np.where(
            measured, self.widths / np.maximum(shrinkage(done), 1e-9), _NORMAL_WIDTH * spread
        )
        scores = (self.importance / np.sqrt(self.efforts))[open_items]

        def enough(count: int) -> bool:
            drawn = inclusion_probabilities(scores, count)
            by_group = np.bincount(self.groups.codes[open_items], drawn, len(self.groups.sizes))
            more = np.append(count, by_group)[: len(domains)]
            return bool((scales * shrinkage(done + more) <= width)[too_wide].all())

        count = bisect_left(range(len(open_items)), True, 1, key=enough)
        return AuditQuote(
            count, float(inclusion_probabilities(scores, count) @ self.prices[open_items])
        )


def _weighted_share(right: FloatArray, weights: FloatArray, clusters: IntArray) -> Interval | None:
    if not len(right):
        return None
    # Scaled so that they sum to the effective sample size, which the interval cannot then exceed.
    weights = weights * weights.sum() / (weights @ weights)
    cluster_of = np.unique(clusters, return_inverse=True)[1]
    columns = [np.bincount(cluster_of, each) for each in (weights * right, weights)]
    return ratio_interval(np.column_stack(columns))
