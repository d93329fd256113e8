"""Each item's terms in a metric, as a model expects them and as the true labels give them.

Every measure is a ratio of two sums over items. Here it is turned into a *loss*: zero where the
measure is at its best, and one where it is at its worst, if it has a worst. An item's *terms* are
its loss and its part of the denominator, the *base*.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray, offsets_of, ranges
from labelworth.errors import InputError, listing
from labelworth.tasks.base import Task
from labelworth.text import iob2
from labelworth.utility import Name, Utility

Measure = str | tuple[str, Name]
"""One of a task's metrics, or a pair such as `("recall", "spam")`."""

PER_LABEL_MEASURES = {
    "precision": ((1, -1, 0, 0), (1, 0, 0, 0)),
    "recall": ((0, 0, 1, 0), (0, 1, 1, 0)),
    "f1": ((1, -1, 1, 0), (1, 1, 1, 0)),
    "prevalence": ((0, -1, -1, 1), (0, 0, 0, 1)),
}
"""The loss and the base of each, as multiples of the first four `ConfusionCounts`."""

_MAX_SAMPLES, _MIN_SAMPLES, _SAMPLED_UNITS = 64, 8, 1_000_000


@dataclass(frozen=True)
class ExpectedTerms:
    """The terms that the model expects for one measure. Each array has a row for each item."""

    expected: FloatArray
    """The item's loss, and its part of the base by which the summed losses are divided."""
    moments: FloatArray
    """The variance of the loss, its covariance with the base, and the variance of the base."""
    most: FloatArray
    """The largest that the base can be."""
    best: float = 1.0
    scale: float = 1.0
    bounded: bool = True
    one_sided: bool = True
    """Whether a residual can only add to the loss. For prevalence it may go either way."""

    @property
    def believed(self) -> float:
        """The score that the model expects."""
        loss, base = self.expected.sum(axis=0)
        return self.score(float(loss / (base or 1)))

    def variances(self, loss: float) -> FloatArray:
        """The variance of each item's own loss, less its base times that overall `loss`."""
        return np.asarray(np.maximum(self.moments @ [1, -2 * loss, loss**2], 0))

    def score(self, loss: float) -> float:
        """A loss on the measure's own scale."""
        return self.best - self.scale * loss


class MetricTerms:
    """A model's predictions for some items, from which each measure's terms follow.

    The probabilities must come from a model that was not trained on these items' labels.
    """

    def __init__(
        self, task: Task, utility: Utility, probabilities: FloatArray, offsets: IntArray, seed: int
    ) -> None:
        self.task, self.utility, self.seed = task, utility, seed
        self.probabilities, self.offsets = probabilities, offsets
        self.sizes = np.diff(offsets)
        self.classes = task.most_probable(probabilities, offsets)
        self.decisions = [task.decide(probabilities, offsets, use) for _, use in utility.end_uses]
        self._expected: dict[Measure, ExpectedTerms] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def names(self) -> list[Name]:
        """The classes, or types of span, that have measures of their own."""
        return self.task.label_type.declared(self.task.labels)

    def check(self, measure: object) -> Measure:
        """The measure, if these items have it."""
        if isinstance(measure, str) and measure in self.task.metrics:
            return measure
        if (
            isinstance(measure, (tuple, list))
            and len(measure) == 2
            and measure[0] in [*PER_LABEL_MEASURES]
        ):
            if measure[1] not in self.names:
                raise InputError(f"{measure[1]!r} is not one of the labels {listing(self.names)}")
            return measure[0], measure[1]
        pairs = (
            f", or a pair of one of {listing(PER_LABEL_MEASURES)} and a label" if self.names else ""
        )
        raise InputError(
            f"a measure is one of {listing(self.task.metrics)}{pairs}; not {measure!r}"
        )

    def expected_terms(self, measure: Measure) -> ExpectedTerms:
        """The terms that the model expects."""
        if measure not in self._expected:
            found = (
                self._of_metric(measure) if isinstance(measure, str) else self._of_name(*measure)
            )
            self._expected[measure] = found
        return self._expected[measure]

    def observed_terms(
        self, measure: Measure, items: IntArray, truths: Sequence[IntArray]
    ) -> FloatArray:
        """The loss and the base of these items, given the true codes of each one's units."""
        if not len(items):
            return np.zeros((0, 2))
        units = ranges(self.offsets[items], self.offsets[items + 1])
        truth, offsets = np.concatenate(truths), offsets_of(self.sizes[items])
        if isinstance(measure, str):
            decisions = [each[units] for each in self.decisions]
            terms = self.task.marks(truth, offsets, self.classes[units], decisions, self.utility)
            return self._as_loss(measure, terms[measure])
        one_hot = np.eye(self.probabilities.shape[1])[truth]
        counts = confusion_counts(self.task, measure[1], one_hot, self._chosen[units], offsets)
        return _combined(measure[0], counts)

    @cached_property
    def _chosen(self) -> IntArray:
        """The decisions as classes, or the likeliest classes where decisions are something else."""
        decisions = self.utility.decisions
        if set(decisions) != set(self.task.classes):
            return self.classes
        return np.array([self.task.classes.index(name) for name in decisions])[self.decisions[0]]

    def _of_name(self, what: str, name: Name) -> ExpectedTerms:
        counts = confusion_counts(self.task, name, self.probabilities, self._chosen, self.offsets)
        loss, base = np.array(PER_LABEL_MEASURES[what])
        variances = np.column_stack([counts.hits_variance, counts.misses_variance])
        moments = variances @ np.array([loss * loss, loss * base, base * base])[:, 1:3].T
        most = base[0] * counts.found + base[1:].max() * counts.places
        return ExpectedTerms(_combined(what, counts), moments, most, one_sided=what != "prevalence")

    def _of_metric(self, metric: str) -> ExpectedTerms:
        terms = np.array([self._as_loss(metric, each[metric]) for each in self._sampled])
        expected = terms.mean(axis=0)
        loss, base = np.moveaxis(terms - expected, 2, 0)
        moments = np.column_stack([x.mean(axis=0) for x in (loss * loss, loss * base, base * base)])
        return ExpectedTerms(expected, moments, terms[:, :, 1].max(axis=0), *self._range(metric))

    @cached_property
    def _sampled(self) -> list[dict[str, FloatArray]]:
        """The terms under labels sampled from the model, by stratified sampling."""
        task, rng = self.task, np.random.default_rng([self.seed, 4])
        units = len(self.probabilities)
        count = min(max(_SAMPLED_UNITS // units, _MIN_SAMPLES), _MAX_SAMPLES)
        starts = rng.random(units)
        # A stride that is prime to the count takes each unit through every stratum in turn.
        strides = rng.choice([n for n in range(count) if math.gcd(n, count) == 1], units)
        levels = (starts + strides * np.arange(count)[:, None] / count) % 1
        return [
            task.marks(truth, self.offsets, self.classes, self.decisions, self.utility)
            for truth in task.sample_labels(self.probabilities, levels)
        ]

    def _range(self, metric: str) -> tuple[float, float, bool]:
        worst, best = self.task.metric_range(metric, self.utility)
        bounded = math.isfinite(worst)
        return best, best - worst if bounded else 1.0, bounded

    def _as_loss(self, metric: str, terms: FloatArray) -> FloatArray:
        best, scale, _ = self._range(metric)
        return np.column_stack([(best * terms[:, 1] - terms[:, 0]) / (scale or 1), terms[:, 1]])


def _combined(what: str, counts: ConfusionCounts) -> FloatArray:
    return np.asarray(np.column_stack(counts[:4]) @ np.array(PER_LABEL_MEASURES[what]).T)


class ConfusionCounts(NamedTuple):
    """Expected counts for one class or span type, each of shape `(n_items,)`.

    `found` are the predicted positives, `hits` the true positives and `misses` the false negatives.
    """

    found: FloatArray
    hits: FloatArray
    misses: FloatArray
    places: FloatArray
    """Where a positive could be: the item itself, or each of its words."""
    hits_variance: FloatArray
    misses_variance: FloatArray


def confusion_counts(
    task: Task, name: Name, probabilities: FloatArray, chosen: IntArray, offsets: IntArray
) -> ConfusionCounts:
    """The expected counts for a label, given the class `chosen` for each unit.

    One-hot probabilities give the true counts.
    """
    count = _COUNTS.get(task.label_type.kind, _class_counts)
    return ConfusionCounts(
        *np.add.reduceat(count(task, name, probabilities, chosen, offsets), offsets[:-1], 1)
    )


def _unit_counts(probabilities: FloatArray, found: BoolArray, places: FloatArray) -> FloatArray:
    variances = probabilities * (1 - probabilities)
    rows = [found, probabilities * found, probabilities * ~found, found | ~found]
    return np.array([*rows, variances * found, variances * ~found]) * places


def _class_counts(
    task: Task, name: Name, probabilities: FloatArray, chosen: IntArray, offsets: IntArray
) -> FloatArray:
    column = task.class_of(name)
    return _unit_counts(probabilities[:, column], chosen == column, np.ones(len(chosen)))


def _multi_label_counts(
    task: Task, name: Name, probabilities: FloatArray, chosen: IntArray, offsets: IntArray
) -> FloatArray:
    places = np.zeros(len(chosen))
    places[offsets[:-1] + task.class_of(name)] = 1
    return _unit_counts(probabilities[:, 1], chosen == 1, places)


def _span_counts(
    task: Task, name: Name, probabilities: FloatArray, chosen: IntArray, offsets: IntArray
) -> FloatArray:
    """Each span counts at its first word, and is as likely as the least likely of its parts."""
    begins, inside = (
        probabilities[:, task.class_of(tag)] if tag in task.labels else np.zeros(len(chosen))
        for tag in iob2.tags_of_span(name, 2)
    )
    found, hits = np.zeros((2, len(chosen)))
    tags = task.label_type.parts(task.decode(chosen, task.labels))
    for first, last in pairwise(offsets.tolist()):
        for start, stop, kind in iob2.spans_of(tags[first:last]):
            if kind == name:
                start, stop = first + start, first + stop
                ends = 1 - inside[stop] if stop < last else 1
                found[start], hits[start] = 1, min(begins[start], *inside[start + 1 : stop], ends)
    misses = begins - hits
    variances = [hits * (1 - hits), misses * (1 - misses)]
    return np.array([found, hits, misses, np.ones(len(chosen)), *variances])


_COUNTS = {"several": _multi_label_counts, "spans": _span_counts}
