"""The labelled data of a simulation, and the checks that it passes before any run starts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelworth.alignment import axis_names, by_item, is_pandas
from labelworth.arrays import IntArray
from labelworth.errors import InputError, listing
from labelworth.learner.checks import check_worker
from labelworth.pay import Pay
from labelworth.sources.source import Source, named
from labelworth.tasks import make_task, task_type, text
from labelworth.tasks.base import Label, Task
from labelworth.tasks.copies import are_among, have_copies_in, originals_of
from labelworth.tasks.item_types import TextRecord
from labelworth.tasks.label_types import LabelType
from labelworth.utility import Utility

OVERLAP = ("check", "drop", "keep")

NATURAL_OVERLAP = 0.1
"""Real corpora repeat short items such as "Thanks"; a larger share is likely a mistake."""


def take(items: Any, positions: IntArray) -> Any:
    """Some of a user's items, in the kind of container that they came in."""
    if is_pandas(items):
        return items.iloc[positions].reset_index(drop=True)
    if sparse.issparse(items):
        return items.tocsr()[positions]
    if isinstance(items, np.ndarray):
        return items[positions]
    return [items[position] for position in positions]


def item_keys(items: Any) -> list[str]:
    """A string for each item that is equal exactly where the items' content is."""
    if sparse.issparse(items):
        rows = items.tocsr(copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return [
            repr((rows.indices[start:stop].tolist(), rows.data[start:stop].tolist()))
            for start, stop in zip(rows.indptr, rows.indptr[1:], strict=False)
        ]
    if is_pandas(items):
        items = items.to_numpy()
    plain = (repr(item) if isinstance(item, TextRecord) else item for item in items)
    return [json.dumps(item, default=_json_default, ensure_ascii=False) for item in plain]


def _json_default(value: Any) -> Any:
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else repr(value)


class SimulatedAnswer(NamedTuple):
    """What a source says about one item."""

    label: Label
    worker: Hashable | None = None
    confidence: float | None = None


@dataclass(frozen=True, eq=False)
class GoldSet:
    """A pool and a test set, each with its true labels, and the utility that scores them."""

    task: str
    labels: Any
    """The names, or for numbers a `Scale`."""
    items: Any
    gold: Sequence[Label]
    test_items: Any
    test_gold: Sequence[Label]
    utility: Utility | None = None
    name: str = ""
    answer: str = "one"
    recorded: Mapping[str, Sequence[Sequence[SimulatedAnswer]]] = field(default_factory=dict)
    """For each source that has recorded answers, those for each item of the pool."""

    def make_task(self) -> Task:
        """The task that these items and labels belong to."""
        return make_task(self.task, self.labels, self.answer)

    def paid_words(self, items: Any) -> IntArray:
        """The words that are paid for in each of some items. A row of a table counts as one."""
        task = self.make_task()
        checked = task.check(items)
        words = task.paid_words(checked)
        return np.ones_like(task.sizes(checked)) if words is None else words

    def mean_price(self, pay: Pay) -> float:
        """The price of a pool item of average length."""
        task = self.make_task()
        task.item_type.check_paid_by(pay.unit)
        length = self.paid_words(self.items).mean()
        return float(pay.with_default_time(task.default_time).price(length))

    def subset(self, positions: IntArray) -> GoldSet:
        """The same data with only these items of the pool, in this order."""
        return replace(
            self,
            items=take(self.items, positions),
            gold=take(self.gold, positions),
            recorded={name: take(each, positions) for name, each in self.recorded.items()},
        )

    def sample(self, size: int | None, seed: int) -> GoldSet:
        """The same data with at most `size` of the pool, drawn and shuffled by seed."""
        return self.subset(np.random.default_rng(seed).permutation(len(self.gold))[:size])

    def hold_out(self, seed: int, share: float = 1 / 3) -> GoldSet:
        """The same data with a share of the pool, drawn by seed, as its only test set.

        The copies of an item stay together.
        """
        originals = self.originals
        distinct = np.random.default_rng([seed, 1]).permutation(np.unique(originals))
        if len(distinct) < 2:
            raise InputError("all the items are copies of one, so none can be held out as a test")
        places = np.zeros_like(originals)
        places[distinct] = np.arange(len(distinct))
        order = np.argsort(places[originals], kind="stable")
        tested = places[originals[order]] < max(1, round(share * len(distinct)))
        test, pool = order[tested], order[~tested]
        return replace(
            self.subset(pool), test_items=take(self.items, test), test_gold=take(self.gold, test)
        )

    @cached_property
    def originals(self) -> IntArray:
        """For each item of the pool, the position of its first copy."""
        task = self.make_task()
        hashes = task.content_hashes(items := task.check(self.items))
        return (
            originals_of(task, items, hashes) if task.has_copies(items) else np.arange(len(hashes))
        )

    @cached_property
    def digest(self) -> str:
        """Changes whenever anything that a run depends on does."""
        task = self.make_task()
        parts = (task.labels, self.items, self.gold, self.test_items, self.test_gold)
        content = [
            self.task,
            self.answer,
            repr(task.declared),
            repr(self.utility),
            *item_keys(self.recorded.items()),
            *map(item_keys, parts),
        ]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def is_missing(label: Any) -> bool:
    """Whether a label, or any tag of it, is absent."""
    return any(part in (None, "") for part in _cells(label))


def _cells(label: Any) -> list[Any]:
    """The values in a label as a user gave it, with `None` for each way of saying "no value"."""
    cells = np.array(label, dtype=object).ravel().tolist()
    return [None if text.is_missing(cell) else cell for cell in cells]


def _as_python(label: Any) -> Any:
    return (
        label.tolist() if isinstance(label, (np.ndarray, np.generic)) or is_pandas(label) else label
    )


def _checked_part(
    part: str, label_type: LabelType, items: Any, gold: Any
) -> tuple[Any, list[Label]]:
    if isinstance(items, str) or isinstance(gold, str) or not np.iterable(gold):
        raise InputError(f"give the {part} as a list of items and a list of their labels")
    if isinstance(items, (Iterator, ValuesView, Set)):
        items = list(items)
    gold = [_as_python(label) for label in by_item(f"the {part}'s labels", gold, items)]
    gold = [list(map(_as_python, g)) if isinstance(g, (list, tuple, Set)) else g for g in gold]
    count = items.shape[0] if sparse.issparse(items) else len(items)
    if count != len(gold) or not count:
        raise InputError(f"the {part} has {count} items and {len(gold)} labels; give one for each")
    if missing := [index for index, label in enumerate(gold) if is_missing(label)]:
        raise InputError(
            f"{len(missing)} of the {part}'s {count} items have no gold label (items "
            f"{listing(missing, 5)}); a replay needs every answer, so leave them out"
        )
    for index, label in enumerate(gold):
        if not label_type.fits(label, len(_cells(label))):
            raise InputError(
                f"label {index} of the {part} must be {label_type.wanted}, not {label!r:.80}"
            )
    return items, gold


def checked_dataset(
    task: str, items: Any, gold: Any, test: tuple[Any, Any] | None, labels: Any, answer: str = "one"
) -> GoldSet:
    """The user's data with every item and label checked. Without `test` its test set is empty."""
    label_type = task_type(task, answer).label_type
    parts = {"pool": _checked_part("pool", label_type, items, gold)}
    if test is not None:
        if not isinstance(test, (tuple, list)) or len(test) != 2:
            raise InputError("test must be a pair: (items, labels)")
        test_items, header = test[0], axis_names(items, 1)
        if header and set(header) == set(axis_names(test_items, 1) or ()):
            test_items = test_items[header]  # So that rows which are in both are seen to be.
        parts["test set"] = _checked_part("test set", label_type, test_items, test[1])
    elif len(parts["pool"][1]) < 3:
        raise InputError("at least three items are needed to hold some out as a test set")
    if labels is None:
        labels = label_type.labels_in(label for _, part in parts.values() for label in part)
    checker = make_task(task, labels, answer)
    for name, (part_items, part_gold) in parts.items():
        checked = checker.check(part_items)
        parts[name] = checker.to_keep(part_items, checked), part_gold
        sizes = checker.sizes(checked).tolist()
        for index, (label, size) in enumerate(zip(part_gold, sizes, strict=True)):
            try:
                checker.encode(label, size)
            except InputError as error:
                raise InputError(f"item {index} of the {name}: {error}") from None
    return GoldSet(task, labels, *parts["pool"], *parts.get("test set", ([], [])), answer=answer)


def without_overlap(data: GoldSet, overlap: str) -> tuple[GoldSet, list[str]]:
    """The data after dealing with pool items that are also test items, and what was found."""
    if overlap not in OVERLAP:
        raise InputError(f"overlap must be one of {listing(OVERLAP)}, not {overlap!r}")
    if not len(data.test_gold):
        return data, []
    task = data.make_task()
    pool, test = task.check(data.items), task.check(data.test_items)
    hashes = task.content_hashes(pool)
    if not (shared := are_among(task, test, pool, hashes)).any():
        return data, []
    found = f"Pool and test set overlap: {shared.sum()} of the {len(shared)} test items are in both"
    if overlap == "keep":
        return data, [f"{found}. They are kept, which inflates every score."]
    test = task.ordered_like(test, pool)
    kept = np.flatnonzero(~have_copies_in(task, pool, test, task.content_hashes(test)))
    if not len(kept):
        raise InputError(f"{found}, and the pool has no others. Give a separate test set, or none")
    if overlap == "check" and shared.mean() > NATURAL_OVERLAP:
        (example,) = item_keys(take(data.test_items, np.flatnonzero(shared)[:1]))
        raise InputError(
            f"{found}, such as {example:.80}. Give a separate test set, or set overlap to "
            "'drop' (take them out of the pool) or 'keep'"
        )
    dropped = len(hashes) - len(kept)
    return data.subset(kept), [f"{found}. Their {dropped} copies in the pool are left out."]


def with_answers(data: GoldSet, answers: Iterable[Any], sources: Mapping[str, Source]) -> GoldSet:
    """The data with the sources' recorded answers, each given as `Learner.observe`'s arguments."""
    if not np.iterable(answers) or isinstance(answers, (str, Mapping)):
        raise InputError("answers must be a list of (index, answer, source, worker, confidence)")
    task, recorded = data.make_task(), dict[str, list[list[SimulatedAnswer]]]()
    sizes = task.sizes(task.check(data.items)).tolist()
    for position, row in enumerate(answers):
        try:
            if not isinstance(row, (tuple, list)) or not 3 <= len(row) <= 5:
                raise InputError(
                    "it must be (index, answer, source), with a worker and a confidence if any"
                )
            index, label, source = row[:3]
            worker, confidence = (*row[3:], None, None)[:2]
            named(sources, source)
            if not isinstance(index, (int, np.integer)) or not 0 <= index < len(sizes):
                raise InputError(f"there is no item {index!r}")
            task.encode(label, sizes[index])
            answer = SimulatedAnswer(label, *check_worker(worker, confidence))
        except InputError as error:
            raise InputError(f"answer {position}: {error}") from None
        if source not in recorded:
            recorded[source] = [[] for _ in sizes]
        recorded[source][index].append(answer)
    return replace(data, recorded=recorded)
