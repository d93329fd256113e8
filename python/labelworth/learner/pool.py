"""The pool: which units each item holds, and their exact labels."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from labelworth.alignment import is_pandas
from labelworth.arrays import BoolArray, FloatArray, IntArray, ranges
from labelworth.errors import InputError
from labelworth.tasks.base import Items, Label, LabelArray, Task, is_labelled
from labelworth.tasks.copies import originals_of


class Pool:
    """The units of all the *rows* that the model holds.

    Separate target items are the `first` rows, so the user's item `i` is row `first + i`.
    """

    def __init__(self, task: Task, rows: Items, first: int, given: list[Any]) -> None:
        """`rows` are the checked targets and items, and `given` the user's collections of them."""
        self.task, self.first, self.columns = task, first, task.column_names(rows)
        self.rows: Items = rows
        """The items themselves."""
        self.offsets: IntArray = np.zeros(1, dtype=np.int64)
        self.labels: LabelArray = task.blank(0)
        self.content_hashes: IntArray = np.zeros(0, dtype=np.int64)
        self.words: FloatArray = np.zeros(0)
        """The words paid for in each row; one for a table row."""
        self.keys: dict[int, Hashable] = {}
        """By row, the pandas index of those that came with one."""
        self._stated: IntArray = np.zeros(0, dtype=np.int64)
        self._one_unit_each = True
        self._count(rows)
        for start, items in zip((0, first), given, strict=True):
            self._keep_keys(start, items)

    def __len__(self) -> int:
        return len(self.words) - self.first

    def append(self, rows: Items, given: Any) -> None:
        """Add unlabelled rows, which are the user's `given` items once checked."""
        self.rows = self.task.join(self.rows, rows)
        self._keep_keys(len(self.words), given)
        self._count(self.task.ordered_like(rows, self.rows))

    def _count(self, rows: Items) -> None:
        self._originals: IntArray | None = None
        sizes, words = self.task.sizes(rows), self.task.paid_words(rows)
        self._one_unit_each &= bool((sizes == 1).all())
        self.offsets = np.concatenate([self.offsets, self.offsets[-1] + np.cumsum(sizes)])
        self.labels = np.concatenate([self.labels, self.task.blank(sizes.sum())])
        self.words = np.concatenate([self.words, sizes if words is None else words])
        starts = self.task.content_hashes(rows)
        self.content_hashes = np.concatenate([self.content_hashes, ranges(starts, starts + sizes)])

    def _keep_keys(self, start: int, items: Any) -> None:
        if is_pandas(items):
            self.keys.update(enumerate(items.index, start))

    def drop(self, count: int) -> None:
        """Forget the last rows."""
        kept = len(self.words) - count
        self.rows, self._originals = self.task.take(self.rows, np.arange(kept)), None
        for row in range(kept, kept + count):
            self.keys.pop(row, None)
        self.words, self.offsets = self.words[:kept], self.offsets[: kept + 1]
        self.labels = self.labels[: self.offsets[-1]]
        self.content_hashes = self.content_hashes[: self.offsets[-1]]

    @cached_property
    def has_copies(self) -> bool:
        """Whether equal items are copies of each other."""
        return self.task.has_copies(self.items())

    def items(self) -> Items:
        """The user's items, without separate targets."""
        rows = np.arange(self.first, len(self.words))
        return self.task.take(self.rows, rows) if self.first else self.rows

    def state_originals(self, originals: Mapping[int, int]) -> None:
        """Take these as the copies among the present items, by index, whatever their content."""
        self._stated, self._originals = np.arange(len(self.words)), None
        for index, original in originals.items():
            self._stated[self.first + index] = self.first + original

    @property
    def originals(self) -> IntArray:
        """For each row, the row that stands for its copies: the first, unless they were stated."""
        if self._originals is None:
            self._originals = np.arange(len(self.words))
            if len(self._stated) < len(self.words):
                hashes = self.content_hashes[self.offsets[self.first : -1]]
                items = self.items() if self.task.may_be_reencoded else None
                found = self.first + originals_of(self.task, items, hashes)
                if (found != self._originals[self.first :]).any() and self.has_copies:
                    self._originals[self.first :] = found
            self._originals[: len(self._stated)] = self._stated
            self._originals = self._originals[self._originals]
        return self._originals

    def key(self, row: int) -> Hashable:
        """A row's pandas index, or else its position; `None` if it was added to keyed items."""
        if row < self.first:
            return self.keys.get(row, row)
        return self.keys.get(row, None if self.first in self.keys else row - self.first)

    def encode(self, index: int, label: Label) -> LabelArray:
        """A label for the user's item `index`, checked and encoded."""
        return self.task.encode(label, self.size(self.row(index)))

    def labelled(self) -> dict[int, Label]:
        """The exact labels so far, by index."""
        rows = np.unique(self.rows_of(np.flatnonzero(is_labelled(self.labels)))).tolist()
        decode, names = self.task.decode, self.task.labels
        return {row - self.first: decode(self.labels[self.span(row)], names) for row in rows}

    def index(self, index: int) -> int:
        """The user's index as a plain number, if it is one of an item."""
        if isinstance(index, (bool, np.bool_)):
            raise InputError(
                f"an item's index is a whole number, not {index!r}; "
                "numpy.flatnonzero turns a mask into indices"
            )
        try:
            position = operator.index(index)
        except TypeError:
            raise InputError(f"an item's index is a whole number, not {index!r}") from None
        if not 0 <= position < len(self):
            raise InputError(f"there is no item {position}: the pool holds {len(self)}, from 0")
        return position

    def indices(self, argument: str, indices: Iterable[int]) -> list[int]:
        """The checked indices that the user gave as that argument."""
        if isinstance(indices, (str, bytes)) or not np.iterable(indices):
            raise InputError(
                f"{argument} must be a list of items' indices, such as [5], not {indices!r:.60}"
            )
        return [self.index(index) for index in indices]

    def row(self, index: int) -> int:
        """The row of the user's item `index`."""
        return self.first + self.index(index)

    def span(self, row: int) -> slice:
        """The units of one row."""
        return slice(int(self.offsets[row]), int(self.offsets[row + 1]))

    def size(self, row: int) -> int:
        """The number of units in one row."""
        return int(self.offsets[row + 1] - self.offsets[row])

    def units(self, indices: Iterable[int]) -> IntArray:
        """The units of the items at these checked indices, joined."""
        rows = self.first + np.fromiter(indices, dtype=np.int64)
        return ranges(self.offsets[rows], self.offsets[rows + 1])

    def mask(self, indices: Iterable[int]) -> BoolArray:
        """Whether each unit is one of `units`."""
        return np.bincount(self.units(indices), minlength=len(self.labels)) > 0

    def units_to_ask(self, index: int) -> IntArray:
        """An item's unlabelled units, or all of them if it would be labelled again."""
        units = self.units([self.index(index)])
        rest = units[~is_labelled(self.labels[units])]
        return rest if len(rest) else units

    def rows_of(self, units: IntArray) -> IntArray:
        """The row that holds each unit."""
        if self._one_unit_each:
            return units.astype(np.int64)
        if len(units) > len(self.offsets):  # One pass is then quicker than a search for each.
            return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))[units]
        return np.asarray(np.searchsorted(self.offsets, units, side="right") - 1, dtype=np.int64)

    def locate(self, unit: int) -> tuple[int, int | None]:
        """A unit's row, and its place in the row if that is a word."""
        row = int(self.rows_of(np.array([unit]))[0])
        return row, self.task.label_type.place(unit - int(self.offsets[row]))

    def sample(self, count: int, seed: int, before: int) -> IntArray:
        """The units of up to `count` random rows without a label, among items before that index."""
        sizes = np.diff(self.offsets)
        blank = np.add.reduceat(~is_labelled(self.labels), self.offsets[:-1]) == sizes
        rows = np.flatnonzero(blank[: self.first + before])
        rows = np.sort(np.random.default_rng(seed).permutation(rows)[:count])
        return ranges(self.offsets[rows], self.offsets[rows + 1])

    def unlabelled(self) -> BoolArray:
        """A fresh mask of the units that could be bought: targets and labelled ones cannot."""
        mask: BoolArray = ~is_labelled(self.labels)
        mask[: self.offsets[self.first]] = False
        return mask
