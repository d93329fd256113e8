"""The interface of a task, which joins an item type to a label type.

An item holds one or more *units*, each of which the model predicts: the words of a sentence, the
labels of a multi-label item, or the whole of a text or a row. Models and strategies see only
units and their *encoded* labels; a task translates to and from the user's terms.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from labelworth._core.evsi import error_probabilities
from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.errors import InputError, listing
from labelworth.pay import Pay, PerHour, TimeModel
from labelworth.tasks.item_types import ItemType
from labelworth.tasks.label_types import Label as Label
from labelworth.tasks.label_types import LabelType
from labelworth.tasks.scale import Scale
from labelworth.types import Probabilities
from labelworth.utility import Name, Utility, check_names

UNLABELLED = -1
"""The encoded class of a unit that has no label. For regression it is NaN instead."""

LabelArray = NDArray[Any]
"""An encoded label for each unit: `int64` class positions, or for regression `float64` values."""

Items = Any
"""A task's own container of checked items."""

Marks = dict[str, FloatArray]
"""For each metric, items by (numerator, denominator): it is the ratio of their sums."""


def is_labelled(encoded: LabelArray) -> BoolArray:
    """Whether each unit has a label."""
    return np.asarray(~np.isnan(encoded) if encoded.dtype.kind == "f" else encoded != UNLABELLED)


def with_known_classes(probabilities: FloatArray, known: IntArray) -> FloatArray:
    """The probabilities, changed in place so that each labelled unit's row is one-hot."""
    labelled = np.flatnonzero(known != UNLABELLED)
    probabilities[labelled] = 0
    probabilities[labelled, known[labelled]] = 1
    return probabilities


def check_collection(items: Any) -> Any:
    """The items, unless they are plainly one value and no collection of them."""
    if isinstance(items, (str, bytes)) or not np.iterable(items):
        raise InputError(f"give a list of items, not {items!r:.60}; for one item, write [item]")
    return items


class Task(ABC):
    """One kind of item and label. The defaults here suit an item with a single class."""

    name: ClassVar[str]
    answer: ClassVar[str] = "one"
    item_type: ClassVar[ItemType]
    label_type: ClassVar[LabelType] = LabelType()
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "utility")
    usual_metric: ClassVar[str] = "accuracy"
    plans_ahead: ClassVar[bool] = True
    """Whether the exact planner, which knows one table of gains, can look further ahead."""
    may_be_reencoded: ClassVar[bool] = False
    """Whether copies of an item may have other hashes, as a resized photo has."""
    default_model: ClassVar[str]
    default_time: ClassVar[TimeModel]
    scale: Scale | None = None
    """Only where the answer is a number."""
    background: int = UNLABELLED
    """The class of a unit to which an answer gives no name, if there is such a class."""

    def __init__(self, labels: Sequence[Name]) -> None:
        self.labels = check_names("labels", labels)
        if len(self.classes) < 2:
            raise InputError(f"labels needs at least two names, not just {listing(self.labels)}")
        self._places = {name: position for position, name in enumerate(self.labels)}

    @property
    def classes(self) -> tuple[Name, ...]:
        """What one unit can be: the columns of its probabilities."""
        return self.labels

    @property
    def width(self) -> int:
        """How many columns a unit's probabilities have."""
        return len(self.classes)

    @property
    def declared(self) -> Any:
        """What makes this task again, as `make_task`'s `labels`."""
        return self.labels

    @abstractmethod
    def check(self, items: Any) -> Items:
        """The user's items in this task's container, or an `InputError` naming the invalid one."""

    @abstractmethod
    def paid_words(self, items: Items) -> IntArray | None:
        """The words paid for in each item, or `None` where items have no words."""

    def sizes(self, items: Items) -> IntArray:
        """The number of units in each item."""
        return self.units_in(np.ones(len(items), dtype=np.int64))

    def units_in(self, parts: IntArray) -> IntArray:
        """The number of units in items whose labels have that many parts."""
        return parts

    def decisions_in(self, units: int) -> float:
        """How many of a learner's `uses` that many units are."""
        return float(units)

    def texts(self, items: Items) -> list[str] | None:
        """The items as strings to look for words in, if that is what they are."""
        return None

    def running_texts(self, items: Items) -> list[str] | None:
        """Each item's words as one string, if items consist of words."""
        return self.texts(items)

    def split_strings(self, items: Any, split: Callable[[str], list[str]]) -> Any:
        """Unchecked items, with any string `split` where the task takes lists of words."""
        return items

    def unit_predictions(self, name: str, made: list[Any], sizes: IntArray) -> list[Name]:
        """A candidate model's predictions, one for each item, as one for each unit."""
        return made

    def label_columns(self, rows: LabelArray) -> LabelArray:
        """Encoded labels, a row for each item, with a column for each name or one for a number."""
        return np.asarray(rows == np.arange(len(self.labels)))

    def encoder_inputs(self, items: Any) -> list[Sequence[Any]]:
        """For each field that a pretrained encoder reads, its value in each of these items."""
        return [items]

    def to_encode(self, items: Any) -> list[Any]:
        """All the `encoder_inputs` in one list, field by field."""
        return [value for values in self.encoder_inputs(items) for value in values]

    def content_hashes(self, items: Items) -> IntArray:
        """A hash of each item's content, which its copies share. See `tasks.copies`."""
        return digests(item.encode(errors="replace") for item in items)

    def reencoded(self, items: Items) -> list[list[int]]:
        """If items `may_be_reencoded`, the groups of these distinct ones that are copies too."""
        return []

    def has_copies(self, items: Items) -> bool:
        """Whether, in a pool that begins with these, equal items are copies that need one label."""
        return True

    def query_words(self, sizes: IntArray, item_words: FloatArray) -> FloatArray:
        """The words paid for in queries about that many units of items with that many words."""
        return item_words

    def join(self, first: Items, second: Items) -> Items:
        """Both containers as one."""
        return [*first, *second]

    def column_names(self, items: Items) -> Sequence[Name] | None:
        """The names of the items' columns, if they have any."""
        return None

    def ordered_like(self, items: Items, pool: Items) -> Items:
        """The items with the pool's header, if they have the same columns or unnamed ones."""
        return items

    def take(self, items: Items, positions: IntArray) -> Items:
        """The container holding just the items at `positions`."""
        return [items[position] for position in positions]

    def as_given(self, items: Items, positions: IntArray) -> Any:
        """A copy of the items at `positions`, in the form in which users give them."""
        return self.take(items, positions)

    def to_keep(self, given: Any, checked: Items) -> Any:
        """Which form of some items to hold, if they are to be checked many more times."""
        return given

    def check_bounds(self) -> None:
        """Refuse to search for an item within numeric bounds, unless items are rows."""
        raise InputError(f"bounds describe table rows; give candidates for {self.name}")

    def check_pay(self, pay: Pay) -> Pay:
        """The pay model as it applies to these items: hourly pay gets the default time model."""
        if not isinstance(pay, Pay):
            raise InputError(f"pay must be PerSentence, PerItem, PerWord or PerHour, not {pay!r}")
        self.item_type.check_paid_by(pay.unit)
        if isinstance(pay, PerHour) and pay.time is None:
            return PerHour(pay.rate, self.default_time)
        return pay

    def class_of(self, name: Name) -> int:
        """The position of a class name in `labels`."""
        try:
            return self._places[name]
        except (KeyError, TypeError):
            raise InputError(f"{name!r} is not one of the labels {listing(self.labels)}") from None

    def names_of(self, units: IntArray, classes: IntArray) -> IntArray:
        """A number for the declared label that each of these units is given by its class."""
        return classes

    def plain(self, items: Any, like: Any) -> list[Any]:
        """Items as checked JSON values, laid out `like` one that is stored already."""
        return list(self.check(items))

    def check_label(self, label: Any, size: int) -> Label:
        """A label for an item of `size` parts, well formed and in plain values."""
        return self.decode(self.encode(label, size), self.labels)

    def check_answer(self, label: Any, size: int, positions: Collection[int] | None) -> Label:
        """`check_label` for an answer that must cover these words, or all, and no others."""
        return self.check_label(label, size)

    def check_trusted(self, label: Label) -> None:  # noqa: B027
        """Refuse a file's label for any error beyond its shape and its names."""

    def as_suggestion(self, label: Label) -> Label | None:
        """The part of another model's label that can be shown as a suggestion."""
        return self.label_type.keep(label, self._places)

    def noisy(self, label: Label, noise: float, rng: np.random.Generator) -> Label:
        """What someone answers who gets each part wrong with the probability `noise`."""
        parts = self.label_type.parts(label)
        return self.label_type.whole([with_noise(part, self.labels, noise, rng) for part in parts])

    def blank(self, size: int) -> LabelArray:
        """The encoded labels of that many unlabelled units."""
        return np.full(size, UNLABELLED, dtype=np.int64)

    def with_labels(self, probabilities: FloatArray, known: LabelArray) -> FloatArray:
        """The predictions, changed in place so that each labelled unit is certain of its label."""
        return with_known_classes(probabilities, known)

    def encode(self, label: Label, size: int) -> LabelArray:
        """A label as one value for each of the item's `size` units."""
        return np.array([self.class_of(label)], dtype=np.int64)

    def decode(self, positions: LabelArray, names: Sequence[Name]) -> Label:
        """One item's classes or decisions by name."""
        return names[positions[0]]

    def align(self, utility: Utility | None) -> Utility:
        """The user's utility, or the default one, with a row for each of `labels` in order."""
        if utility is None:
            return Utility.zero_one(self.labels)
        if utility.answer != self.answer:
            raise InputError(f"a {type(utility).__name__} is for answer={utility.answer!r}")
        return utility.for_classes(self.labels)

    def mistakes_at(self, price: float) -> Utility:
        """The default utility, with every mistake at this price."""
        return Utility(price * Utility.zero_one(self.labels).matrix, self.labels)

    def most_probable(self, probabilities: FloatArray, offsets: IntArray) -> LabelArray:
        """The class to suggest for each unit; item `i` owns rows `offsets[i]:offsets[i + 1]`."""
        return np.asarray(probabilities.argmax(axis=1), dtype=np.int64)

    def decide(self, probabilities: FloatArray, offsets: IntArray, utility: Utility) -> LabelArray:
        """The decision of highest expected utility for each unit."""
        return utility.decide(probabilities)

    def predictions(
        self, probabilities: FloatArray, offsets: IntArray, utility: Utility
    ) -> list[Label]:
        """Each item's decision, by name."""
        decisions = self.decide(probabilities, offsets, utility)
        bounds = pairwise(offsets.tolist())
        return [self.decode(decisions[start:stop], utility.decisions) for start, stop in bounds]

    def suggest(self, probabilities: FloatArray, known: LabelArray) -> Label:
        """One item's likeliest label, given the `known` classes of its units."""
        probabilities = self.with_labels(probabilities.copy(), known)
        likeliest = self.most_probable(probabilities, np.array([0, len(known)]))
        return self.decode(likeliest, self.labels)

    def conclude(self, beliefs: FloatArray, offsets: IntArray) -> tuple[LabelArray, FloatArray]:
        """The class to give each unit as its label, and the probability that it is right."""
        classes = self.most_probable(beliefs, offsets)
        return classes, beliefs[np.arange(len(classes)), classes]

    def error_probabilities(self, probabilities: FloatArray) -> FloatArray:
        """How many corrections each unit's suggestion is expected to need."""
        return error_probabilities(np.ascontiguousarray(probabilities))

    def uncertainties(self, probabilities: FloatArray) -> FloatArray:
        """What uncertainty sampling ranks units by."""
        return self.error_probabilities(probabilities)

    def intervals(self, probabilities: FloatArray, level: float) -> FloatArray:
        """For each item, two numbers between which its answer lies with the probability `level`."""
        raise InputError("intervals are for answer='number'; for classes, use predict_proba")

    def sample_labels(self, probabilities: FloatArray, levels: FloatArray) -> Iterator[LabelArray]:
        """For each row of `levels`, the encoded labels at those quantiles of the predictions."""
        passed = probabilities[:, :-1].cumsum(axis=1)
        return ((passed <= row[:, None]).sum(axis=1) for row in levels)

    def alternatives(self, probabilities: FloatArray, most: int) -> list[list[tuple[Name, float]]]:
        """For each part of one item, the likeliest classes with their probabilities, best first."""
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :most].tolist()
        return [
            [(self.labels[at], round(row[at], 4)) for at in best]
            for row, best in zip(probabilities.tolist(), order, strict=True)
        ]

    def mislabel_probabilities(
        self, given: LabelArray, probabilities: FloatArray, rate: float
    ) -> FloatArray:
        """The probability that each unit's label is wrong, if labels are so at this prior `rate`.

        The `probabilities` must not have been learned from these labels.
        """
        agreeing = probabilities[np.arange(len(given)), given]
        wrong = (1 - agreeing) * rate / (self.width - 1)
        return np.asarray(wrong / (wrong + agreeing * (1 - rate)))

    def instead_of(self, given: LabelArray, probabilities: FloatArray, unit: int) -> LabelArray:
        """One item's likeliest classes, given that this unit's is not the `given` one."""
        others = probabilities + 1e-12
        others[unit, given[unit]] = 0
        others[unit] = others[unit].argmax() == np.arange(self.width)
        found = self.most_probable(others, np.array([0, len(given)]))
        return np.where(is_labelled(given), found, given)

    @property
    def columns(self) -> tuple[Name, ...]:
        """The names of the columns of `figures`."""
        return self.labels

    def figures(self, probabilities: FloatArray) -> FloatArray:
        """What a file of predictions says of each part, from the units' probabilities."""
        return probabilities

    def by_item(self, probabilities: FloatArray, offsets: IntArray) -> Probabilities:
        """The units' probabilities in the shape that users are given."""
        return probabilities

    def by_unit(self, probabilities: Any) -> FloatArray:
        """The reverse of `by_item`."""
        return np.asarray(probabilities)

    def rows_in(self, entries: list[Any], sizes: IntArray) -> list[Any]:
        """The rows in what `by_item` gives for items of these sizes, if a user made it."""
        return entries

    def from_rows(self, rows: FloatArray) -> FloatArray:
        """The units' probabilities, from a table of those rows."""
        return rows

    def marks(
        self,
        truth: LabelArray,
        offsets: IntArray,
        classes: LabelArray,
        decisions: Sequence[LabelArray],
        utility: Utility,
    ) -> Marks:
        """Each of `metrics`, from the units' likeliest classes and each end use's decisions."""
        known = truth != UNLABELLED

        def summed(per_unit: Any) -> FloatArray:
            columns = np.column_stack([per_unit * known, known]).astype(np.float64)
            return np.add.reduceat(columns, offsets[:-1])

        gains = sum(
            weight * use.matrix[truth, chosen]
            for (weight, use), chosen in zip(utility.end_uses, decisions, strict=True)
        )
        return {"accuracy": summed(classes == truth), "utility": summed(gains)}

    def perfect_utility(self, truth: LabelArray, utility: Utility) -> float:
        """The utility per decision of a model that knows these true labels."""
        return sum(w * float(use.matrix.max(axis=1)[truth].mean()) for w, use in utility.end_uses)

    def costs_of_missing(self, utility: Utility, counts: Mapping[Name, int]) -> dict[Name, float]:
        """For each class, what is lost on a unit of it that is taken for the commonest class."""
        commonest = max(range(len(self.labels)), key=lambda at: counts.get(self.labels[at], 0))
        losses = np.zeros(len(self.labels))
        for weight, use in utility.end_uses:
            losses += weight * (
                use.matrix.max(axis=1) - use.matrix[:, use.matrix[commonest].argmax()]
            )
        return dict(zip(self.labels, losses.tolist(), strict=True))

    def metric_range(self, metric: str, utility: Utility) -> tuple[float, float]:
        """The worst and the best that a metric can be."""
        if metric != "utility":
            return 0.0, 1.0
        worst = sum(weight * float(use.matrix.min()) for weight, use in utility.end_uses)
        return worst, sum(weight * float(use.matrix.max()) for weight, use in utility.end_uses)


TaskType = type[Task]


def with_noise(name: Name, names: Sequence[Name], noise: float, rng: np.random.Generator) -> Name:
    """With the probability `noise` another of `names`, and otherwise this one."""
    others = [other for other in names if other != name]
    return others[rng.integers(len(others))] if rng.random() < noise else name


def digests(contents: Iterable[bytes]) -> IntArray:
    """A number for each. Unlike `hash`, it is the same in every process."""
    joined = b"".join(blake2b(each, digest_size=8).digest() for each in contents)
    return np.frombuffer(joined, dtype=np.int64) >> 1
