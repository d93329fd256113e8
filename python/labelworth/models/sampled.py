"""A model of a very large pool, which keeps up to date only a random sample of it.

Where labels are for a model, the pool only stands for the items to come, and a sample of this size
stands for them as well. Any other item is predicted when it is asked about, and joins the sample
when it is labelled or is a candidate.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.features.encoders import Encoder
from labelworth.models.base import Coupling, Model, ModelSkill, Portable, Resumable, Teacher
from labelworth.tasks.base import Items, Task

SAMPLE = 100_000
BLOCK = 20_000
"""Items outside the sample are predicted this many at a time."""


def sample_of(count: int, seed: int) -> IntArray:
    """Which of that many items are in the sample at first."""
    return np.sort(np.random.default_rng([seed, 5]).permutation(count)[:SAMPLE])


class Subsampled(Resumable):
    """`inner` holds the items at `rows`, in that order. All items have equally many units."""

    transient = ("items", "_pending", "_buffer")

    def __init__(self, task: Task, items: Items, rows: IntArray, inner: Model) -> None:
        assert isinstance(inner, Resumable)
        self.task, self.items, self.rows, self.inner = task, items, rows, inner
        self.learns_soft, self.holds_out = inner.learns_soft, inner.holds_out
        self._units_per_item = int(task.sizes(task.take(items, rows[:1]))[0])
        self._share = len(rows) / len(items)
        self._positions = np.full(len(items), -1)
        self._positions[rows] = np.arange(len(rows))
        self._pending: list[tuple[int, IntArray]] = []
        """Labels not yet passed on. Their items join the sample together, since that copies it."""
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
        return cls(task, items, rows, build(task.take(items, rows)))

    @property
    def size(self) -> int:
        return len(self.items)

    def resume(self, items: Items) -> None:
        self.items, self._pending, self._buffer = items, [], np.zeros((0, 0))
        self.inner.resume(self.task.take(items, self.rows))

    def call_after_fit(self, callback: Callable[[], None]) -> None:
        self.inner.call_after_fit(callback)

    def _units(self, items: IntArray) -> IntArray:
        return (items[:, None] * self._units_per_item + np.arange(self._units_per_item)).ravel()

    def _inner_units(self, units: IntArray) -> IntArray:
        items, parts = np.divmod(units, self._units_per_item)
        self._add_to_sample(items)
        return np.asarray(self._positions[items] * self._units_per_item + parts)

    def _add_to_sample(self, items: IntArray) -> None:
        if len(new := np.unique(items[self._positions[items] < 0])):
            self.inner.add_items(self.task.take(self.items, new))
            self._positions[new] = len(self.rows) + np.arange(len(new))
            self.rows = np.append(self.rows, new)

    def sample(self) -> IntArray:
        self.update()
        return self._units(np.flatnonzero(self._positions >= 0))

    def include(self, units: IntArray) -> None:
        self._add_to_sample(units if self._units_per_item == 1 else units // self._units_per_item)

    def add_items(self, items: Items) -> None:
        before, self.items = len(self.items), self.task.join(self.items, items)
        self._positions = np.append(self._positions, np.full(len(self.items) - before, -1))
        drawn = np.random.default_rng(before).random(len(self.items) - before) < self._share
        self._add_to_sample(before + np.flatnonzero(drawn))

    def drop_items(self, count: int) -> None:
        size = len(self.items) - count
        # Any that joined after these have no label either, and can join again.
        kept = int(np.append(np.flatnonzero(self.rows >= size), len(self.rows))[0])
        if kept < len(self.rows):
            self.inner.drop_items(len(self.rows) - kept)
        self._positions[self.rows[kept:]] = -1
        self.rows, self._positions = self.rows[:kept], self._positions[:size]
        self.items = self.task.take(self.items, np.arange(size))

    def teach(self, item: int, classes: IntArray) -> None:
        self._pending.append((item, classes))

    def teach_soft(self, item: int, likelihoods: FloatArray | None) -> None:
        self._add_all()
        self.inner.teach_soft(int(self._positions[item]), likelihoods)

    def held_out(self) -> FloatArray:
        self._add_all()
        self.update()
        return self.inner.held_out()[self._units(self._positions)]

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

    def _add_all(self) -> None:
        """Noisy answers are aggregated with predictions for the whole pool."""
        if len(self.rows) < len(self.items):
            self._add_to_sample(np.arange(len(self.items)))

    def update(self) -> None:
        self._add_to_sample(np.array([item for item, _ in self._pending], dtype=np.int64))
        for item, classes in self._pending:
            self.inner.teach(int(self._positions[item]), classes)
        self._pending.clear()
        self.inner.update()

    def sample_probabilities(self) -> FloatArray:
        self.update()
        found = self.inner.probabilities()
        if len(self._buffer) != len(self.items) * self._units_per_item:
            self._buffer = np.zeros((len(self.items) * self._units_per_item, found.shape[1]))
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
        for start in range(0, len(outside), BLOCK):
            part = outside[start : start + BLOCK]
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
