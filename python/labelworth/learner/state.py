"""The state of a learner: its pool, the labels and answers so far, and the model of them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.errors import InputError
from labelworth.learner.checks import check_worker
from labelworth.learner.copies import Copies
from labelworth.learner.pool import Pool
from labelworth.learner.results import FinalLabel
from labelworth.models.base import Model
from labelworth.sources.annotations import AnnotationTable, EncodedAnswer
from labelworth.sources.cross_fitting import CrossFittedModel
from labelworth.sources.source import Source, named
from labelworth.tasks.base import Label, LabelArray, check_collection, is_labelled

if TYPE_CHECKING:
    from labelworth.sources.noisy_labels import NoisyClasses, NoisyNumbers

_ORIGINS: tuple[Literal["model", "answers", "exact"], ...] = ("model", "answers", "exact")


class LearnerState:
    """Keeps the pool and the model in step. It knows nothing of utility, pay or saving.

    Its methods take the user's item indices and labels, and check them.
    """

    def __init__(self, pool: Pool, model: Model, seed: int) -> None:
        self.task, self.pool, self._model, self.seed = pool.task, pool, model, seed
        self.annotations = AnnotationTable()
        self.sources: dict[str, Source] = {}
        self.noisy: NoisyClasses | NoisyNumbers | None = None
        """Only while some source is noisy."""
        self._copies: Copies | None = None
        self._encoded: dict[Hashable, LabelArray] = {}
        # Candidates may come as stored predictions, for items that are only placeholders.
        if model.compares and len(np.unique(pool.content_hashes)) < len(pool.content_hashes) / 10:
            pool.has_copies = False

    @property
    def copies(self) -> Copies:
        """The pool's copies, given the labels and answers so far."""
        if self._copies is None or self._copies.originals is not self.pool.originals:
            self._copies = Copies(self.pool, self.annotations)
        return self._copies

    def set_sources(self, sources: dict[str, Source]) -> None:
        """Replace the named sources. One that has answered must stay, and stay exact or noisy."""
        for name, old in self.sources.items():
            changed = name not in sources or sources[name].exact != old.exact
            if changed and self.annotations.count_items(name):
                kind = "exact" if old.exact else "noisy"
                raise InputError(f"{name!r} has given answers, so it must stay, and stay {kind}")
        inexact = {name: each for name, each in sources.items() if not each.exact}
        if not inexact:
            self.noisy = None
        elif self._model.compares:
            raise InputError("comparing candidates needs exact labels; give no source an accuracy")
        else:
            # SciPy's optimisers are slow to import, and exact sources never need them.
            from labelworth.sources.noisy_labels import NoisyClasses, NoisyNumbers

            noisy = NoisyClasses if self.task.classes else NoisyNumbers
            self.noisy = self.noisy or noisy(self._model, self.pool, self.annotations)
            self.noisy.set_sources(inexact)
        self.sources = sources

    @property
    def model(self) -> Model:
        """The model, which has been taught every label and answer."""
        if self.noisy:
            self.noisy.update()
        return self._model

    def vectors(self) -> list[Any]:
        """The model's `vectors`, without the wait for it to learn the noisy answers."""
        return self._model.vectors()

    def teach(self, index: int, label: Label) -> None:
        """Record an exact label, replacing any earlier one. A `None` tag keeps its word's label."""
        row, given = self.pool.row(index), self.pool.encode(index, label)
        known = self.pool.labels[self.pool.span(row)]
        self._set_labels(row, np.where(is_labelled(given), given, known))

    def unteach(self, index: int, keep_answers: bool = False) -> None:
        """Forget an item's exact label and, unless they are to be kept, its answers."""
        row = self.pool.row(index)
        if not keep_answers:
            self.annotations.remove(row)
            if self.noisy:
                self.noisy.forget(row)
        self._set_labels(row, self.task.blank(self.pool.size(row)))

    def _set_labels(self, row: int, labels: LabelArray) -> None:
        span, self._copies = self.pool.span(row), None
        if not np.array_equal(labels, self.pool.labels[span], equal_nan=True):
            (self.noisy or self._model).teach(row, labels)
            self.pool.labels[span] = labels
            if self._model.compares:  # Candidates are scored on every row.
                pool, givers = self.pool, self.copies.givers
                for copy in np.flatnonzero(pool.originals == pool.originals[row]).tolist():
                    self._model.teach(copy, pool.labels[pool.span(givers[copy])].copy())

    def annotation(
        self, index: int, answer: Label, source: str, worker: object, confidence: object
    ) -> EncodedAnswer:
        """A source's answer, checked and encoded."""
        first_unit = self.pool.span(self.pool.row(index)).start
        named(self.sources, source)
        labels = self.pool.encode(index, answer)
        if not is_labelled(labels).any():
            raise InputError("this answer leaves every word blank")
        return EncodedAnswer(source, *check_worker(worker, confidence), first_unit, labels)

    def check_repeats(self, index: int, annotation: EncodedAnswer) -> None:
        """Refuse an answer that is one more than its source can give for this item."""
        source, given = annotation.source, is_labelled(annotation.labels)
        times = self.annotations.times(self.pool.row(index), source, len(given))
        if (times[given] >= (repeats := self.sources[source].repeats)).any():
            raise InputError(
                f"the source {source!r} has already answered item {index} as often as its "
                f"repeats={repeats} allows; raise that, or unteach the item to start it afresh"
            )

    def observe(
        self,
        index: int,
        answer: Label,
        source: str,
        worker: Hashable | None,
        confidence: float | None,
    ) -> None:
        """Record a source's answer. That of an exact source is also taught as the label."""
        annotation = self.annotation(index, answer, source, worker, confidence)
        row = self.pool.row(index)
        if self.noisy and not self.sources[source].exact:
            self.noisy.add(row)
        else:
            self.teach(index, answer)
        self.annotations.add(row, annotation)
        self._copies = None

    def load_answers(self, index: int, answers: Iterable[tuple[Label, str, Any, Any]]) -> None:
        """Replace all that is known of an item with noisy answers that were checked when stored."""
        pool, row = self.pool, self.pool.row(index)
        span = pool.span(row)
        if row in self.annotations.by_item or np.count_nonzero(is_labelled(pool.labels[span])):
            self.unteach(index)
        for label, source, worker, confidence in answers:
            if not isinstance(label, Hashable):
                labels = pool.encode(index, label)
            elif label in self._encoded:
                labels = self._encoded[label]
            else:
                labels = self._encoded[label] = pool.encode(index, label)
            assert self.noisy is not None
            self.noisy.add(row)
            self.annotations.add(row, EncodedAnswer(source, worker, confidence, span.start, labels))
        self._copies = None

    def add_items(self, items: Any) -> range:
        """Add unlabelled items to the pool, and return their indices."""
        rows, before = self.task.check(check_collection(items)), len(self.pool)
        if len(self.task.sizes(rows)):
            (self.noisy.cross_fitted if self.noisy else self._model).add_items(rows)
            self.pool.append(rows, items)
        return range(before, len(self.pool))

    @contextmanager
    def temporary_items(self, items: Any) -> Iterator[range]:
        """Have these items in the pool for the length of the block, which gets their indices."""
        self.model.update()  # First, so that nothing is learned from them.
        added = self.add_items(items)
        if not added:
            raise InputError("there are no candidates; give at least one")
        try:
            yield added
        finally:
            (self.noisy.cross_fitted if self.noisy else self._model).drop_items(len(added))
            self.pool.drop(len(added))

    def predictive(self, row: int | None = None) -> FloatArray:
        """The model's predictions of shape (units, classes), for one row or for all."""
        return np.array(self.model.probabilities(None if row is None else np.array([row])))

    def errors_at(self, units: IntArray) -> FloatArray:
        """Each of these units' expected corrections. In a very large pool they join the sample."""
        errors = self.task.error_probabilities
        if self.noisy:
            return errors(self.posterior_at(units))
        self.model.include(units)
        found = self.model.sample_probabilities()
        # Copying most of the rows would take longer than reading them all.
        return errors(found)[units] if 2 * len(units) > len(found) else errors(found[units])

    def posterior_at(self, units: IntArray) -> FloatArray:
        """The `posterior` of these units, which join the model's sample in a very large pool."""
        self.model.include(units)
        return self.sample_posterior()[units]

    def sample_posterior(self) -> FloatArray:
        """The `posterior` of all units, of which only the rows of the model's sample are valid."""
        return self._with_answers(np.array(self.model.sample_probabilities()))

    def posterior(self, row: int | None = None) -> FloatArray:
        """`predictive`, combined with each unit's noisy answers and exact label, or its copy's."""
        if row is None:
            return self._with_answers(self.predictive())
        row = int(self.copies.givers[row])
        return self._with_own_answers(self.predictive(row), self.pool.span(row))

    def reported_posterior(self, row: int | None = None) -> FloatArray:
        """The `posterior`, calibrated for errors that all of an item's answers share.

        Queries are valued without that, since a further answer would share those errors too.
        """
        found, givers = self.posterior(row), self.copies.givers
        if self.noisy:
            self.noisy.calibrate(found, givers if row is None else givers[[row]])
        return found

    def _with_answers(self, predicted: FloatArray) -> FloatArray:
        found, copies = self._with_own_answers(predicted, slice(None)), self.copies
        return found[copies.giver_units()] if len(copies.followers) else found

    def _with_own_answers(self, predicted: FloatArray, span: slice) -> FloatArray:
        if self.noisy:
            predicted = self.noisy.posterior(predicted, span)
        return self.task.with_labels(predicted, self.pool.labels[span])

    @property
    def answer_count(self) -> int:
        """How many exact labels of units, and answers of sources, there are."""
        return int(np.count_nonzero(is_labelled(self.pool.labels))) + self.annotations.size

    def unchecked_counts(self) -> IntArray:
        """How many of each item's units have no exact label, of their own or from a copy."""
        pool = self.pool
        counts = np.add.reduceat(1 * ~is_labelled(pool.labels), pool.offsets[:-1])
        return np.asarray(counts[self.copies.givers[pool.first :]])

    def held_out(self, unbiased: bool = True) -> FloatArray:
        """The `posterior`, with each unit as it would be without its own exact label.

        A ranking need not be `unbiased`, and so can do with hyperparameters that saw the label.
        """
        pool, noisy = self.pool, self.noisy
        if noisy and noisy.has_answers:
            if len(noisy.held_out()) != len(pool.labels):  # The pool has grown.
                noisy.refresh()
            return noisy.held_out()
        model = self.model
        if not (unbiased and len(model.not_held_out())):
            found = model.leave_groups_out(np.arange(len(pool.offsets) - 1))
            if found is not None:
                return found
        cross_fitted = CrossFittedModel(model)
        cross_fitted.split(pool.labels, pool.offsets, always=True)
        return cross_fitted.held_out(pool.offsets)

    def final_labels(self) -> list[FinalLabel]:
        """The most probable label of each item of the pool, under the `reported_posterior`."""
        task, pool, starts = self.task, self.pool, self.pool.offsets[:-1]
        givers = self.copies.givers.tolist()
        labels, right = task.conclude(self.reported_posterior(), pool.offsets)
        probabilities = np.multiply.reduceat(right, starts).tolist()
        known = np.where(is_labelled(pool.labels), 2, 0)
        if self.noisy:
            labels = self.noisy.keep_standing(labels)
            answered = np.flatnonzero(self.noisy.aggregator.answered)
            known[answered] = np.maximum(known[answered], 1)
        origins = np.minimum.reduceat(known, starts)[givers].tolist()
        return [
            FinalLabel(
                task.decode(labels[start:stop], task.labels),
                probabilities[row],
                _ORIGINS[origins[row]],
                self.annotations.sources_of(givers[row]),
                key=pool.key(row),
            )
            for row, (start, stop) in enumerate(pairwise(pool.offsets.tolist()))
            if row >= pool.first
        ]
