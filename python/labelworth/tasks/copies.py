"""Copies: items with the same content, which are labelled once.

A task says what content is, by `Task.content_hashes` and `Task.reencoded`, and whether equal items
are copies at all, by `Task.has_copies`. The learner and the project's store both follow this.
"""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from labelworth.arrays import BoolArray, IntArray
from labelworth.tasks.base import Items, Task, TaskType, digests

_BLANK = digests([b""])[0]
_CHUNK = 2000
_HARDLY_REPEATS = 0.9


def folded(text: str) -> str:
    """A text without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def originals_of(task: Task, items: Items, hashes: IntArray) -> IntArray:
    """For each item, the position of its first copy. A blank text is a copy of nothing.

    The items are read only if they `may_be_reencoded`. Otherwise their hashes say all.
    """
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    originals = np.where(hashes == _BLANK, np.arange(len(hashes)), first[group])
    if task.may_be_reencoded and len(distinct := np.sort(first)) > 1:
        for copies in task.reencoded(task.take(items, distinct)):
            originals[distinct[copies]] = distinct[copies[0]]
    return originals[originals]


def have_copies_in(task: Task, items: Items, others: Items, hashes: IntArray) -> BoolArray:
    """Whether each item has the content of one of those `others` that have these hashes."""
    own = task.content_hashes(items)
    if not task.may_be_reencoded:
        return np.isin(own, hashes)
    both = np.append(own, task.content_hashes(others))
    originals = originals_of(task, task.join(items, others), both)
    return np.isin(originals[: len(own)], originals[np.isin(both, hashes)])


def are_among(task: Task, others: Items, pool: Items, hashes: IntArray) -> BoolArray:
    """Whether each of some test items is one of the pool's items that have these hashes.

    An equal item counts where the pool has copies, and also where its items hardly ever repeat.
    """
    found = have_copies_in(task, task.ordered_like(others, pool), pool, hashes)
    if found.any() and not task.has_copies(pool):
        own = task.content_hashes(pool)
        found &= len(np.unique(own)) >= _HARDLY_REPEATS * len(own)
    return found


def find_copies(kind: TaskType, items: Iterable[Any]) -> dict[int, int]:
    """The original of each item that is one of several copies, by position, from a stream."""
    task: Task = kind(kind.label_type.placeholder_names())
    stream, hashes, head = iter(items), [], None
    kept: list[Any] = []
    while chunk := list(islice(stream, _CHUNK)):
        rows = task.check(chunk)
        if head is None and not task.has_copies(head := rows):
            break
        hashes.append(task.content_hashes(task.ordered_like(rows, head)))
        kept += rows if task.may_be_reencoded else []
    if not hashes:
        return {}
    originals = originals_of(task, kept, np.concatenate(hashes))
    several = np.flatnonzero(np.bincount(originals)[originals] > 1)
    return dict(zip(several.tolist(), originals[several].tolist(), strict=True))


def commonest(labels: Sequence[Hashable]) -> int:
    """Whose label the unlabelled copies take: the position of the first with the commonest."""
    counts = Counter(labels)
    return max(range(len(labels)), key=lambda at: counts[labels[at]])
