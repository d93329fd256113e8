"""Multi-label classification (`answer="several"`). An item has a binary unit for each label."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.errors import InputError, listing
from labelworth.losses import NO_YES, LabelCosts
from labelworth.tasks.base import UNLABELLED, LabelArray, Marks, Task
from labelworth.tasks.label_types import Label, LabelType, Renaming
from labelworth.utility import Name, Utility

_NOTHING = "(none)"


class NameSet(LabelType):
    """A list of the names that apply. The empty list is an answer: none of these."""

    kind = "several"
    edited_in_parts = True
    wanted = "a list of names"
    example = "billing,refund,urgent"
    fewest = 1

    def parts(self, label: Any) -> list[Any]:
        return [tuple(label)]

    def whole(self, parts: Sequence[Any]) -> Label:
        return None if parts[0] is None else list(parts[0])

    def fits(self, label: Label, size: int) -> bool:
        return isinstance(label, (list, tuple)) and None not in label

    def names(self, label: Any) -> list[Any]:
        return list(label or ())

    def show(self, label: Any) -> str:
        return ", ".join(map(str, label)) or "none of these"

    def distance(self, first: Any, second: Any) -> float:
        """Jaccard's: the share of the names in either answer that are not in both."""
        either = {*first, *second}
        return len(set(first) ^ set(second)) / max(len(either), 1)

    def differ(self, first: Any, second: Any) -> bool:
        return set(first) != set(second)

    def corrections(self, answer: Any, suggestion: Any) -> int | None:
        return None if suggestion is None else len(set(answer) ^ set(suggestion))

    def expected_corrections(self, alternatives: Sequence[tuple[Any, float]]) -> float:
        return sum(min(p, 1 - p) for _, p in alternatives)

    def confusions(self, true: Any, predicted: Any) -> list[tuple[Any, Any, int | None]]:
        """One name is taken for another only if it alone was missed and that alone was added."""
        missed = [name for name in true if name not in predicted]
        added = [name for name in predicted if name not in true]
        pairs = [(name, name) for name in true if name in predicted]
        if len(missed) == len(added) == 1:
            pairs.append((missed[0], added[0]))
        else:
            pairs += [(name, _NOTHING) for name in missed] + [(_NOTHING, x) for x in added]
        return [(*pair, None) for pair in pairs]

    def classes_from(self, rows: Sequence[Any]) -> None:
        """Its costs need name no label."""

    def keep(self, label: Any, known: Collection[Any]) -> Label | None:
        return None if label is None else [name for name in label if name in known]

    def rename(self, label: Any, renaming: Renaming) -> Label | None:
        return list(dict.fromkeys(name for name in map(renaming, label) if name is not None))


class MultiLabel(Task):
    """Any number of the labels for each item, each decided on its own."""

    answer = "several"
    label_type = NameSet()
    metrics = ("f1", "accuracy", "utility")
    usual_metric = "f1"
    plans_ahead = False
    background = 0

    @property
    def classes(self) -> tuple[Name, ...]:
        return NO_YES

    def units_in(self, parts: IntArray) -> IntArray:
        return parts * len(self.labels)

    def label_columns(self, rows: LabelArray) -> LabelArray:
        return rows

    def names_of(self, units: IntArray, classes: IntArray) -> IntArray:
        return units % len(self.labels)

    def decisions_in(self, units: int) -> float:
        return units / len(self.labels)

    def encode(self, label: Label, size: int) -> IntArray:
        if isinstance(label, (str, bytes, Mapping)) or not np.iterable(label):
            raise InputError(
                f"with answer='several', a label is a list of names such as [{self.labels[0]!r}], "
                f"or [] for none of {listing(self.labels)}; not {label!r:.80}"
            )
        applies = np.zeros(len(self.labels), dtype=np.int64)
        applies[[self.class_of(name) for name in label]] = 1
        return applies

    def decode(self, positions: IntArray, names: Sequence[Name]) -> list[Name]:
        return [self.labels[at] for at in np.flatnonzero(positions == 1).tolist()]

    def noisy(self, label: Any, noise: float, rng: np.random.Generator) -> Label:
        """Each label is missed with the probability `noise`, and as often a wrong one is added."""
        kept = [name for name in label if rng.random() >= noise]
        others = [name for name in self.labels if name not in label]
        if others and rng.random() < noise:
            kept.append(others[rng.integers(len(others))])
        return self.check_label(kept, 1)

    def align(self, utility: Utility | None) -> LabelCosts:
        if utility is not None and not isinstance(utility, LabelCosts):
            raise InputError("for answer='several', the utility must be a LabelCosts")
        return (utility or LabelCosts()).for_labels(self.labels)

    def mistakes_at(self, price: float) -> LabelCosts:
        return LabelCosts(price, price)

    def alternatives(self, probabilities: FloatArray, most: int) -> list[list[tuple[Name, float]]]:
        """Every label with the probability that it applies, since these do not compete."""
        return super().alternatives(probabilities[None, :, 1], len(self.labels))

    def figures(self, probabilities: FloatArray) -> FloatArray:
        return probabilities[:, 1].reshape(-1, len(self.labels))

    def by_item(self, probabilities: FloatArray, offsets: IntArray) -> FloatArray:
        return self.figures(probabilities)

    def by_unit(self, probabilities: Any) -> FloatArray:
        p = np.ravel(probabilities)
        return np.column_stack([1 - p, p])

    def from_rows(self, rows: FloatArray) -> FloatArray:
        return self.by_unit(rows)

    def marks(
        self,
        truth: IntArray,
        offsets: IntArray,
        classes: IntArray,
        decisions: Sequence[IntArray],
        utility: Utility,
    ) -> Marks:
        """`f1` is micro-averaged, and `accuracy` asks for all of an item's labels to be right."""
        count = len(self.labels)
        true, likeliest, given = (a.reshape(-1, count) for a in (truth, classes, decisions[0]))
        ones = np.ones(len(true))
        columns = {
            "f1": [2 * (true * given).sum(axis=1), (true + given).sum(axis=1)],
            "accuracy": [(true == likeliest).all(axis=1), ones],
            "utility": [
                self.align(utility).tables[np.arange(count), true, given].sum(axis=1),
                ones,
            ],
        }
        known = true[:, :1] != UNLABELLED
        return {name: np.column_stack(pair) * 1.0 * known for name, pair in columns.items()}

    def perfect_utility(self, truth: IntArray, utility: Utility) -> float:
        return 0.0

    def costs_of_missing(self, utility: Utility, counts: Mapping[Name, int]) -> dict[Name, float]:
        return dict(zip(self.labels, (-self.align(utility).tables[:, 1, 0]).tolist(), strict=True))

    def metric_range(self, metric: str, utility: Utility) -> tuple[float, float]:
        if metric != "utility":
            return 0.0, 1.0
        return float(self.align(utility).tables.min(axis=(1, 2)).sum()), 0.0
