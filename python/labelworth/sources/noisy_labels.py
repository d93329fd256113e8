"""Learning from noisy labels: keeping a model trained on the aggregated answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.models.base import Model
from labelworth.sources import overruling
from labelworth.sources.aggregation import LabelAggregator
from labelworth.sources.annotations import AnnotationTable, LabelledUnits, SourceAnswers
from labelworth.sources.cross_fitting import CrossFittedModel
from labelworth.sources.labelling_functions import LabellingFunctions, votes_of
from labelworth.sources.numeric_aggregation import NumericAggregator
from labelworth.sources.source import Source
from labelworth.tasks.base import UNLABELLED, LabelArray, Task, is_labelled
from labelworth.tasks.regression import combined

REVISION = 0.03
"""An item is taught again once one of its likelihoods has moved by this much."""
SETTLED = 0.1
"""The model is not trained a second time if the likelihoods have moved less, on average."""
PRIOR_LABELS = 10
"""The prior that a model has learned a source's errors weighs as much as so many exact labels.
`python -m benchmarks.right_by_default.noisy_probabilities --prior-labels N` tries others."""

Aggregator = TypeVar("Aggregator", LabelAggregator, NumericAggregator)


def unchecked_errors(
    task: Task, likelihoods: FloatArray, exact: BoolArray, offsets: IntArray
) -> float:
    """The share of wrong answers in what a model is taught, less as exact labels come.

    A model that predicts a source's answers well may have learned its errors too, and only exact
    labels can show whether it has.

    Args:
        task: One with classes.
        likelihoods: Of each unit's answers, under each class.
        exact: Whether each unit has an exact label.
        offsets: Where each item's units start.
    """
    answered = ~exact & (np.ptp(likelihoods, axis=1) > 1e-3)
    rows = likelihoods[answered]
    given = rows.argmax(axis=1)
    if task.background != UNLABELLED:
        # What counts is the precision of the other answers, which are rare.
        rows = rows * np.bincount(given, minlength=rows.shape[1])
    errors = 1 - rows[np.arange(len(rows)), given] / rows.sum(axis=1)
    if not len(errors := errors[given != task.background]):
        return 0.0
    labels = np.logical_or.reduceat(exact, offsets[:-1]).sum()
    share = answered.sum() / (answered | exact).sum()
    return float(errors.mean() * share / (1 + labels / PRIOR_LABELS))


class NoisyLabels(ABC, Generic[Aggregator]):
    """Aggregates the noisy answers and teaches the model the result, both only on demand.

    A learner has one only while some source is noisy.
    """

    def __init__(self, model: Model, pool: LabelledUnits, annotations: AnnotationTable) -> None:
        self.cross_fitted, self._pool = CrossFittedModel(model), pool
        self._annotations = annotations
        self._sources: dict[str, Source] = {}
        self._accuracies: dict[str, float] = {}
        self._aggregator: Aggregator | None = None
        self._held_out = np.zeros((0, 0))
        self._rows: set[int] = set()
        """The rows that have a noisy answer."""

    def set_sources(self, sources: Mapping[str, Source]) -> None:
        """Name the noisy sources."""
        if sources != self._sources:
            self._sources, self._aggregator = dict(sources), None
            self._accuracies = {name: each.accuracy or 1.0 for name, each in sources.items()}

    def refresh(self) -> None:
        """Note that something else has changed of which the aggregation takes account."""
        self._aggregator = None

    @property
    def has_answers(self) -> bool:
        """Whether any noisy source has answered."""
        return bool(self._rows)

    def has_answered(self, row: int) -> bool:
        """Whether some noisy source has answered this row."""
        return row in self._rows

    def add(self, row: int) -> None:
        """Note that the annotation table has a new noisy answer for this row."""
        self.cross_fitted.split(self._pool.labels, self._pool.offsets)
        self._rows.add(row)
        self._aggregator = None

    def forget(self, row: int) -> None:
        """Note that this row's answers were removed."""
        if row in self._rows:
            self._rows.remove(row)
            self.cross_fitted.teach_answers(row, self._pool.labels[self._pool.span(row)], None)
            self.cross_fitted.model.allow_for_errors(0.0)  # Until any others are aggregated.
            self._aggregator = None

    def teach(self, row: int, labels: LabelArray) -> None:
        """Replace a row's exact labels, against which the sources are then checked."""
        self.cross_fitted.teach(row, labels)
        self._aggregator = None

    def update(self) -> None:
        """Aggregate any new answers, and teach them to the model."""
        if self._rows and self._aggregator is None:
            self._aggregator = self._aggregate()

    @property
    def aggregator(self) -> Aggregator:
        """The aggregation of all answers so far."""
        if self._aggregator is None:
            self._aggregator = self._aggregate()
        return self._aggregator

    def posterior(self, predicted: FloatArray, span: slice) -> FloatArray:
        """The model's predictions for a range of units, combined with those units' own answers."""
        return self._combine(predicted, span) if self._rows else predicted

    def calibrate(self, posterior: FloatArray, rows: IntArray) -> None:
        """Make the `posterior` of these rows fit to be reported, in place."""

    def keep_standing(self, concluded: LabelArray) -> LabelArray:
        """The concluded labels, with no rounding of answers that the model has left as they are."""
        return concluded

    def _answers(self) -> dict[str, SourceAnswers]:
        return {name: self._annotations.answers_of(name) for name in self._accuracies}

    @abstractmethod
    def held_out(self) -> FloatArray:
        """The posterior of every unit, as it would be without that unit's own exact label."""

    @abstractmethod
    def evidence(self) -> FloatArray:
        """A row for each unit: what the model is taught of its answers."""

    @abstractmethod
    def overruled(self) -> BoolArray:
        """Whether the posterior departs from what each unit's answers say, where they say any."""

    @abstractmethod
    def mislabel_probabilities(self, rate: float) -> tuple[FloatArray, FloatArray]:
        """The model's own view of each unit, and its belief that the answers there are wrong."""

    @abstractmethod
    def _aggregate(self) -> Aggregator: ...

    @abstractmethod
    def _combine(self, predicted: FloatArray, span: slice) -> FloatArray: ...


class NoisyClasses(NoisyLabels[LabelAggregator]):
    """Votes are weighted by their agreement with the model, which then learns from them."""

    _rows_aggregated = 0

    def held_out(self) -> FloatArray:
        return self.aggregator.held_out

    def evidence(self) -> FloatArray:
        return self.aggregator.likelihoods

    def overruled(self) -> BoolArray:
        return np.asarray(self.held_out().argmax(axis=1) != self.aggregator.voted)

    def mislabel_probabilities(self, rate: float) -> tuple[FloatArray, FloatArray]:
        believed, voted = self.aggregator.believed, self.aggregator.voted
        return believed, 1 - believed[np.arange(len(voted)), voted]

    def _combine(self, predicted: FloatArray, span: slice) -> FloatArray:
        return self.aggregator.posterior(predicted, span)

    def calibrate(self, posterior: FloatArray, rows: IntArray) -> None:
        # With many units to an item, most are easy, and a tail on each would add up to too much.
        if self._rows and len(self._pool.labels) == len(self._pool.offsets) - 1:
            self.aggregator.calibrate(posterior, rows)

    def _aggregate(self) -> LabelAggregator:
        pool, answers = self._pool, self._answers()
        rows = np.isin(np.arange(len(pool.offsets) - 1), list(self._annotations.queried))
        queried = np.repeat(rows, np.diff(pool.offsets))

        found = {
            name: votes_of(name, source, answers[name], self._annotations, pool)
            for name, source in self._sources.items()
        }
        votes = {name: own for name, own in found.items() if own is not None}
        rules = LabellingFunctions(votes, self._accuracies, (len(pool.labels), pool.task.width))
        silent = np.flatnonzero(rules.seen[pool.offsets[:-1]]).tolist()
        taught = self._rows.union(silent)
        for row in self.cross_fitted.likelihoods.keys() - taught:
            self.cross_fitted.teach_answers(row, pool.labels[pool.span(row)], None)

        def aggregate() -> LabelAggregator:
            held_out, labels = self._held_out, pool.labels
            return LabelAggregator(answers, self._accuracies, held_out, labels, queried, rules)

        # The weights need the model and the model needs the weights. The last update's
        # predictions start the iteration, which runs twice if they were much out of date.
        stale = len(self._rows) > 2 * self._rows_aggregated
        self._rows_aggregated = len(self._rows)
        if len(self._held_out) != len(pool.labels) or not self._rows:
            self._held_out = self.cross_fitted.held_out(pool.offsets)
        aggregator = aggregate()
        for _ in range(bool(self._rows) + stale):
            before, soft = aggregator.likelihoods, self.cross_fitted.model.learns_soft
            self._revise(taught, before if soft else aggregator.likelihoods_of_votes)
            self._held_out = self.cross_fitted.held_out(pool.offsets)
            aggregator = aggregate()
            moves = np.abs(aggregator.likelihoods - before).max(axis=1)
            if moves.sum() <= SETTLED * aggregator.answered.sum():
                break
        return aggregator

    def _revise(self, taught_rows: set[int], likelihoods: FloatArray) -> None:
        pool = self._pool
        errors = unchecked_errors(pool.task, likelihoods, is_labelled(pool.labels), pool.offsets)
        self.cross_fitted.model.allow_for_errors(errors)
        for row in sorted(taught_rows):
            span = pool.span(row)
            taught, rows = self.cross_fitted.likelihoods.get(row), likelihoods[span]
            if taught is None or abs(taught - rows).max() > REVISION:
                self.cross_fitted.teach_answers(row, pool.labels[span], rows.copy())


class NoisyNumbers(NoisyLabels[NumericAggregator]):
    """Numbers are aggregated without the model, which is then taught the estimates."""

    def _combine(self, predicted: FloatArray, span: slice) -> FloatArray:
        # Not a mask, since the pool may have grown since the answers were aggregated.
        answered = np.flatnonzero(is_labelled(self.aggregator.voted[span]))
        predicted[answered] = self._beliefs[span][answered]
        return predicted

    def held_out(self) -> FloatArray:
        self.update()
        return self._beliefs

    def evidence(self) -> FloatArray:
        return np.asarray(self.aggregator.estimates)

    def overruled(self) -> BoolArray:
        return np.asarray(self.held_out()[:, 0] != self.aggregator.voted)

    def keep_standing(self, concluded: LabelArray) -> LabelArray:
        scale = self._pool.task.scale
        if self._rows and scale is not None and not scale.step:
            standing = np.flatnonzero(~self.overruled())
            standing = standing[~is_labelled(self._pool.labels[standing])]
            concluded[standing] = [float(f"{x:.12g}") for x in self.aggregator.voted[standing]]
        return concluded

    def mislabel_probabilities(self, rate: float) -> tuple[FloatArray, FloatArray]:
        voted = self.aggregator.voted
        return self._held_out, self._pool.task.mislabel_probabilities(voted, self._held_out, rate)

    def _aggregate(self) -> NumericAggregator:
        known, cross_fitted = self._pool.labels, self.cross_fitted
        # The model is asked only while there are too few numbers to tell their spread.
        few = len(self._rows) < 3
        usual = float(cross_fitted.model.probabilities()[:, 1].mean()) if few else 1.0
        answers = self._answers()
        found = NumericAggregator(answers, self._accuracies, known, usual)
        for row in sorted(self._rows):
            estimate = found.estimates[[row]] if found.answered[row] else None
            cross_fitted.teach_answers(row, known[[row]], estimate)
        self._held_out = cross_fitted.held_out(self._pool.offsets)

        estimates, answered = _estimates(found), is_labelled(found.voted)
        for fold in overruling.folds_of(np.flatnonzero(answered & is_labelled(known))):
            rest = known.copy()
            rest[fold] = np.nan
            other = NumericAggregator(answers, self._accuracies, rest, usual)
            estimates[fold] = _estimates(other)[fold]
        self._beliefs = beliefs = self._held_out.copy()
        counted = ~np.isnan(estimates[:, 0])
        beliefs[counted] = combined(self._held_out[counted], estimates[counted])
        voted = found.voted[answered]
        corrections = beliefs[answered, 0] - voted
        made = overruling.allowed_corrections(corrections, known[answered] - voted)
        beliefs[answered, 0] = voted + made
        beliefs[answered, 1] = np.hypot(beliefs[answered, 1], corrections - made)
        return found


def _estimates(aggregator: NumericAggregator) -> FloatArray:
    return np.where(aggregator.answered[:, None], aggregator.estimates, np.nan)
