"""A model of a very large pool, which keeps up to date only a stratified sample of it.

Where labels are for a model, the pool only stands for the items to come, and a sample stands for
them as well. One stratum is drawn at random. The other holds items that were *selected*, and each
of those stands only for itself: items with a label or an answer, candidates that the user named,
and the items of the whole pool that are likeliest to be of a rare class, of which a random sample
has too few. Any other item is predicted when it is asked about.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from labelworth import progress
from labelworth.arrays import FloatArray, IntArray
from labelworth.features.encoders import Encoder
from labelworth.models.base import Coupling, Model, Portable, Resumable, Teacher
from labelworth.models.rare_classes import BLOCK, by_likeness, leaders
from labelworth.models.skill import ModelSkill
from labelworth.tasks.base import Items, LabelArray, Task, is_labelled

SAMPLE = 100_000
RARE_SHARE = 0.003
"""A class is rare if it is the likeliest for less than this share of the pool."""
RENEWED_SHARE = 0.05
"""A renewal selects this many items, as a share of `SAMPLE`, for all rare classes together."""
FIRST_RENEWAL = 8
"""With fewer answers than this, nearly every class would seem rare."""
RENEWAL_GROWTH = 4
"""A renewal reads the whole pool, so it waits until all answers, or the rare classes' labels, have
grown by this factor."""


def sample_of(count: int, seed: int) -> IntArray:
    """Which of that many items are in the sample at first."""
    return np.sort(np.random.default_rng([seed, 5]).permutation(count)[:SAMPLE])


class Subsampled(Resumable):
    """`inner` holds the items at `rows`, in that order. All items have equally many units.

    Args:
        task: The task.
        items: The whole pool.
        rows: The items that `inner` was built on.
        inner: The model of the sample.
        first: How many of the first items were selected. The other `rows` were drawn at random.
        slow: Whether predicting an item means running an encoder on it.
    """

    transient = ("items", "_pending", "_buffer", "_after_fit")

    def __init__(
        self, task: Task, items: Items, rows: IntArray, inner: Model, *, first: int, slow: bool
    ) -> None:
        assert isinstance(inner, Resumable)
        self.task, self.items, self.rows, self.inner = task, items, rows, inner
        self.learns_soft, self.holds_out = inner.learns_soft, inner.holds_out
        self._units_per_item = int(task.sizes(task.take(items, rows[:1]))[0])
        self._share, self._slow = (len(rows) - first) / (len(items) - first), slow
        self._selected = np.arange(len(items)) < first
        self._renewed_at = (0, 0)
        """The number of all answers, and of labels of rare classes, at the last renewal."""
        self._after_fit: Callable[[], None] | None = None
        self._positions = np.full(len(items), -1)
        self._positions[rows] = np.arange(len(rows))
        self._pending: list[tuple[int, bool, Any]] = []
        """What is still to be passed on: an item, whether its label is exact, and the label. The
        items join the sample together, since that copies it."""
        self._buffer = np.zeros((0, 0))

    @classmethod
    def of(
        cls,
        task: Task,
        items: Items,
        first: int,
        seed: int,
        encoder: Encoder | None,
        build: Callable[[Items], Model],
    ) -> Model:
        """A model of the items, which is a sampled one if they are many. The `first` all stay."""
        if len(items) - first <= SAMPLE or (encoder and not encoder.is_content_based()):
            return build(items)
        rows = np.append(np.arange(first), first + sample_of(len(items) - first, seed))
        slow = encoder is not None and (encoder.encodes_text or encoder.spec is not None)
        return cls(task, items, rows, build(task.take(items, rows)), first=first, slow=slow)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_after_fit": None}

    @property
    def size(self) -> int:
        return len(self.items)

    def resume(self, items: Items) -> None:
        self.items, self._pending, self._buffer = items, [], np.zeros((0, 0))
        self.inner.resume(self.task.take(items, self.rows))

    def call_after_fit(self, callback: Callable[[], None]) -> None:
        self._after_fit = callback
        self.inner.call_after_fit(callback)

    def _units(self, items: IntArray) -> IntArray:
        return (items[:, None] * self._units_per_item + np.arange(self._units_per_item)).ravel()

    def _inner_units(self, units: IntArray) -> IntArray:
        items, parts = np.divmod(units, self._units_per_item)
        self._add_to_sample(items)
        return np.asarray(self._positions[items] * self._units_per_item + parts)

    def _add_to_sample(self, items: IntArray, *, selected: bool = True) -> None:
        if len(new := np.unique(items[self._positions[items] < 0])):
            self.inner.add_items(self.task.take(self.items, new))
            self._positions[new] = len(self.rows) + np.arange(len(new))
            self.rows, self._selected[new] = np.append(self.rows, new), selected

    def sample(self) -> IntArray:
        self.update()
        return self._units(np.flatnonzero(self._positions >= 0))

    def sample_weights(self) -> FloatArray:
        self.update()
        return np.repeat(self._weights(np.flatnonzero(self._positions >= 0)), self._units_per_item)

    def _weights(self, items: IntArray) -> FloatArray:
        """How many of the pool's items each of these items of the sample stands for."""
        selected = int(np.count_nonzero(self._selected))
        drawn = max(len(self.rows) - selected, 1)
        return np.where(self._selected[items], 1.0, (len(self.items) - selected) / drawn)

    def renew_sample(self, labels: LabelArray, answers: int) -> None:
        """Select the rare classes' likeliest items, if that is due."""
        if not self.task.classes or answers < FIRST_RENEWAL or len(self.rows) == len(self.items):
            return
        self.update()
        found = self.inner.probabilities()
        # With several labels for an item, the yes and the no of each count as classes here.
        width, parts = found.shape[1], self._units_per_item
        likeliest = found.argmax(axis=1) + width * (np.arange(len(found)) % parts)
        counts = np.bincount(likeliest, np.repeat(self._weights(self.rows), parts), width * parts)
        rare = np.flatnonzero(counts < RARE_SHARE * len(self.items))
        labelled = np.flatnonzero(is_labelled(labels))
        examples = int(np.isin(labels[labelled] + width * (labelled % parts), rare).sum())
        answers_before, examples_before = self._renewed_at
        if not len(rare) or (
            answers < RENEWAL_GROWTH * answers_before
            and examples <= RENEWAL_GROWTH * examples_before
        ):
            return

        def by_model(items: IntArray) -> FloatArray:
            return self.probabilities(items).reshape(len(items), -1)[:, rare]

        known = found.reshape(len(self.rows), -1)[:, rare]
        scores = by_likeness(self.task, self.items, self.rows, known) if self._slow else by_model
        best = leaders(scores, len(self.items), int(RENEWED_SHARE * SAMPLE))
        self._add_to_sample(best)
        self._selected[best], self._renewed_at = True, (answers, examples)
        if self._after_fit is not None:
            self._after_fit()

    def include(self, units: IntArray) -> None:
        self._add_to_sample(units if self._units_per_item == 1 else units // self._units_per_item)

    def add_items(self, items: Items) -> None:
        before, self.items = len(self.items), self.task.join(self.items, items)
        self._positions = np.append(self._positions, np.full(len(self.items) - before, -1))
        self._selected = np.pad(self._selected, (0, len(self.items) - before))
        drawn = np.random.default_rng(before).random(len(self.items) - before) < self._share
        self._add_to_sample(before + np.flatnonzero(drawn), selected=False)

    def drop_items(self, count: int) -> None:
        size = len(self.items) - count
        # Any that joined after these have no label either, and can join again.
        kept = int(np.append(np.flatnonzero(self.rows >= size), len(self.rows))[0])
        if kept < len(self.rows):
            self.inner.drop_items(len(self.rows) - kept)
        self._positions[self.rows[kept:]], self._selected[self.rows[kept:]] = -1, False
        self._selected = self._selected[:size]
        self.rows, self._positions = self.rows[:kept], self._positions[:size]
        self.items = self.task.take(self.items, np.arange(size))

    def teach(self, item: int, classes: IntArray) -> None:
        self._pending.append((item, True, classes))

    def teach_soft(self, item: int, likelihoods: FloatArray | None) -> None:
        self._pending.append((item, False, likelihoods))

    def allow_for_errors(self, share: float) -> None:
        self.inner.allow_for_errors(share)

    def held_out(self) -> FloatArray:
        """Items outside the sample, of which nothing was taught, have the pool's mean."""
        self.update()
        known = self.inner.held_out()
        by_item = known.reshape(len(self.rows), self._units_per_item, -1)
        mean = np.average(by_item, axis=0, weights=self._weights(self.rows))
        found = np.tile(mean, (len(self.items), 1))
        found[self._units(self.rows)] = known
        return found

    def leave_groups_out(self, groups: IntArray) -> FloatArray | None:
        self.update()
        if (own := self.inner.leave_groups_out(groups[self.rows])) is None:
            return None
        found = np.array(self.probabilities())
        found[self._units(self.rows)] = own
        return found

    def not_held_out(self) -> IntArray:
        self.update()
        return self.rows[self.inner.not_held_out()]

    def skill(self) -> ModelSkill | None:
        self.update()
        return self.inner.skill()

    def update(self) -> None:
        self._add_to_sample(np.array([item for item, *_ in self._pending], dtype=np.int64))
        for item, exact, label in self._pending:
            teach = self.inner.teach if exact else self.inner.teach_soft
            teach(int(self._positions[item]), label)
        self._pending.clear()
        self.inner.update()

    def sample_probabilities(self) -> FloatArray:
        self.update()
        found = self.inner.probabilities()
        if len(self._buffer) != len(self.items) * self._units_per_item:
            self._buffer = np.tile(found[: self._units_per_item], (len(self.items), 1))
        self._buffer[self._units(self.rows)] = found
        return self._buffer

    def probabilities(self, items: IntArray | None = None) -> FloatArray:
        self.update()
        items = np.arange(len(self.items)) if items is None else items
        positions = self._positions[items]
        held = self.inner.probabilities(positions[positions >= 0])
        found = np.empty((len(items) * self._units_per_item, held.shape[1]))
        found[self._units(np.flatnonzero(positions >= 0))] = held
        outside = np.flatnonzero(positions < 0)
        for block in progress.blocks(len(outside), BLOCK, "Predicting"):
            part = outside[block]
            found[self._units(part)] = self.predict_proba(self.task.take(self.items, items[part]))
        return found

    def predict_proba(self, items: Items) -> FloatArray:
        self.update()
        return self.inner.predict_proba(items)

    def coupling(self, candidates: IntArray, targets: IntArray) -> Coupling:
        self.update()
        return self.inner.coupling(self._inner_units(candidates), self._inner_units(targets))

    def variances(self, units: IntArray) -> FloatArray:
        self.update()
        return self.inner.variances(self._inner_units(units))

    def export(self) -> Portable | Teacher:
        self.update()
        return self.inner.export()
