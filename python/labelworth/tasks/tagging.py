"""Tagging: an item is a list of words, and its label holds a tag for each."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence, Sized
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.errors import InputError
from labelworth.pay import TAGGING_TIME
from labelworth.tasks.base import UNLABELLED, Label, Task, check_collection
from labelworth.tasks.item_types import SentenceItem
from labelworth.tasks.label_types import WordTags
from labelworth.utility import Name


class Tagging(Task):
    """One tag for each word. `None` in a label leaves that word unlabelled."""

    name = "tagging"
    item_type = SentenceItem()
    label_type = WordTags()
    default_model = "tagger"
    default_time = TAGGING_TIME

    def check(self, items: Any) -> list[list[str]]:
        sentences = []
        for position, item in enumerate(items):
            words = list(item) if isinstance(item, Iterable) and not isinstance(item, str) else None
            if not words or not all(map(isinstance, words, repeat(str))):
                raise InputError(
                    f"item {position} must be a list of one or more words, such as "
                    f"['Dogs', 'bark'], not {item!r:.80}"
                )
            sentences.append(words)
        return sentences

    def grammar(self) -> tuple[BoolArray, BoolArray]:
        """Whether each tag (column) may follow each tag (row), and may open a sentence."""
        count = len(self.labels)
        return np.ones((count, count), dtype=np.bool_), np.ones(count, dtype=np.bool_)

    def prior_log_odds(self) -> list[float]:
        """The log odds of each tag before any label is seen."""
        return [0.0] * len(self.labels)

    def sizes(self, items: list[list[str]]) -> IntArray:
        return np.fromiter(map(len, items), dtype=np.int64, count=len(items))

    def paid_words(self, items: list[list[str]]) -> IntArray:
        return self.sizes(items)

    def running_texts(self, items: list[list[str]]) -> list[str]:
        return list(map(" ".join, items))

    def split_strings(self, items: Any, split: Callable[[str], list[str]]) -> list[Any]:
        return [split(x) if isinstance(x, str) else x for x in check_collection(items)]

    def unit_predictions(self, name: str, made: list[Any], sizes: IntArray) -> list[Name]:
        for item, (tags, size) in enumerate(zip(made, sizes, strict=True)):
            if isinstance(tags, str) or not isinstance(tags, Sized) or len(tags) != size:
                raise InputError(
                    f"candidate {name!r} needs a list of {size} tags for item {item}, "
                    f"not {tags!r:.60}"
                )
        return [tag for tags in made for tag in tags]

    def content_hashes(self, items: list[list[str]]) -> IntArray:
        """Case is kept, since it can decide a tag, as of "US" and "us"."""
        return super().content_hashes(map("\0".join, items))

    def query_words(self, sizes: IntArray, item_words: FloatArray) -> FloatArray:
        return sizes.astype(np.float64)

    def as_given(self, items: list[list[str]], positions: IntArray) -> list[list[str]]:
        return list(map(list, self.take(items, positions)))

    def check_label(self, label: Any, size: int) -> Label:
        tags = self.label_type.whole(self.decode(self._tag_classes(label, size), self.labels))
        if tags is None:
            raise InputError("this label leaves every word blank")
        return self.label_type.repair(tags)

    def check_answer(self, label: Any, size: int, positions: Collection[int] | None) -> Label:
        if self.label_type.fits(label, size):
            asked = range(size) if positions is None else sorted(positions)
            if blank := [at for at in asked if label[at] is None]:
                raise InputError(f"word {blank[0] + 1} has no tag yet")
            label = self.label_type.only(label, positions)
        return self.check_label(label, size)

    def encode(self, label: Label, size: int) -> IntArray:
        return self._tag_classes(label, size)

    def _tag_classes(self, label: Label, size: int) -> IntArray:
        if isinstance(label, str) or not isinstance(label, Sized) or len(label) != size:
            raise InputError(
                f"this item has {size} words, so its label must be a list of {size} tags, "
                f"not {label!r:.120}"
            )
        tags = self.label_type.parts(label)
        classes = [UNLABELLED if tag is None else self.class_of(tag) for tag in tags]
        return np.array(classes, dtype=np.int64)

    def decode(self, positions: IntArray, names: Sequence[Name]) -> list[Name]:
        return [None if at == UNLABELLED else names[at] for at in positions.tolist()]

    def by_item(self, probabilities: FloatArray, offsets: IntArray) -> list[FloatArray]:
        return [probabilities[start:stop] for start, stop in pairwise(offsets.tolist())]

    def by_unit(self, probabilities: list[FloatArray]) -> FloatArray:
        return np.concatenate(probabilities)

    def rows_in(self, entries: list[Any], sizes: IntArray) -> list[Any]:
        for entry, size in zip(entries, sizes.tolist(), strict=True):
            if not isinstance(entry, Sized) or len(entry) != size:
                raise InputError(f"a sentence of {size} words needs {size} rows, not {entry!r:.60}")
        return [row for entry in entries for row in entry]
