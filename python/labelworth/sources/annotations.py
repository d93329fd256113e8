"""The annotation table: every source's answers, by item and as arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.tasks.base import LabelArray, Task, is_labelled


class LabelledUnits(Protocol):
    """A pool's exact labels by unit, and where each row's units start."""

    task: Task
    first: int
    """How many rows are targets, which come before the pool's own."""
    labels: LabelArray
    offsets: IntArray

    def span(self, row: int) -> slice: ...


class EncodedAnswer(NamedTuple):
    """What one source said of one item, in the model's terms."""

    source: str
    worker: Hashable | None
    confidence: float | None
    first_unit: int
    labels: LabelArray


@dataclass(frozen=True)
class SourceAnswers:
    """One source's answers, with an entry for each unit answered."""

    units: IntArray
    labels: LabelArray
    workers: IntArray
    """Positions in `names`."""
    names: list[Hashable | None]
    confidences: FloatArray
    """NaN where none was stated."""
    order: IntArray
    """An answer's place among all of its item's."""

    def only(self, kept: BoolArray) -> SourceAnswers:
        """The answers that this mask keeps."""
        units, labels, workers = self.units[kept], self.labels[kept], self.workers[kept]
        rest = self.confidences[kept], self.order[kept]
        return SourceAnswers(units, labels, workers, self.names, *rest)


class AnnotationTable:
    """Every answer, under the number of its item."""

    def __init__(self) -> None:
        self.by_item: dict[int, list[EncodedAnswer]] = {}
        self.declined: defaultdict[str | None, set[int]] = defaultdict(set)
        """By source, the items for which it has no further answer."""
        self.seen: dict[str, int] = {}
        """For a source that abstains, how many items it has looked at, if not all."""
        self.queried: set[int] = set()
        """The items that a query or an audit chose, as against those that a person picked."""
        self._arrays: dict[tuple[str | None, bool], SourceAnswers] = {}

    def add(self, item: int, answer: EncodedAnswer) -> None:
        """Append an answer to an item's."""
        self.by_item.setdefault(item, []).append(answer)
        self._arrays.clear()

    def remove(self, item: int) -> None:
        """Forget an item's answers."""
        if self.by_item.pop(item, None):
            self._arrays.clear()

    @property
    def size(self) -> int:
        """How many answers there are."""
        return sum(map(len, self.by_item.values()))

    def sources_of(self, item: int) -> tuple[str, ...]:
        """The sources that have answered an item, in the order of their first answers."""
        return tuple(dict.fromkeys(annotation.source for annotation in self.by_item.get(item, ())))

    def count_items(self, source: str) -> int:
        """How many items a source has answered."""
        return len(
            {x.first_unit for own in self.by_item.values() for x in own if x.source == source}
        )

    def times(self, item: int, source: str, size: int) -> IntArray:
        """How often a source has answered each of an item's `size` units."""
        own = [each.labels for each in self.by_item.get(item, ()) if each.source == source]
        return np.asarray(is_labelled(np.reshape(own, (-1, size))).sum(axis=0))

    def answers_of(self, source: str | None, *, superseded: bool = False) -> SourceAnswers:
        """A source's answers. Of a named worker's for one unit only the last counts, by default."""
        if (source, superseded) not in self._arrays:
            if superseded:
                found = self._gathered(source)
            else:
                found = self.answers_of(source, superseded=True)
                last = _is_last(found.units * len(found.names) + found.workers)
                nameless = found.names.index(None) if None in found.names else -1
                found = found.only(last | (found.workers == nameless))
            self._arrays[source, superseded] = found
        return self._arrays[source, superseded]

    def _gathered(self, source: str | None) -> SourceAnswers:
        found = [
            (place, annotation)
            for annotations in self.by_item.values()
            for place, annotation in enumerate(annotations)
            if annotation.source == source
        ]
        own = [annotation for _, annotation in found]
        names = {name: at for at, name in enumerate(dict.fromkeys(each.worker for each in own))}
        sizes = np.array([len(each.labels) for each in own], dtype=np.int64)
        labels = np.concatenate([sizes[:0], *(each.labels for each in own)])
        owners = np.repeat(np.arange(len(own)), sizes)
        shifts = (
            np.array([each.first_unit for each in own], dtype=np.int64) - sizes.cumsum() + sizes
        )
        units = shifts[owners] + np.arange(len(owners))
        workers = np.array([names[each.worker] for each in own], dtype=np.int64)[owners]
        kept = np.flatnonzero(is_labelled(labels))
        return SourceAnswers(
            units[kept],
            labels[kept],
            workers[kept],
            list(names),
            np.array([each.confidence for each in own], dtype=np.float64)[owners[kept]],
            np.array([place for place, _ in found], dtype=np.int64)[owners[kept]],
        )


def _is_last(keys: IntArray) -> BoolArray:
    last = np.zeros(len(keys), dtype=np.bool_)
    last[::-1][np.unique(keys[::-1], return_index=True)[1]] = True
    return last
