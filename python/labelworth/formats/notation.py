"""How the labels of each label type are written in files."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

from labelworth.errors import InputError
from labelworth.formats.amounts import (
    MISSING,
    decimal_evidence,
    either_number,
    exact_number,
    is_number,
)
from labelworth.formats.cells import cell_to_list, decoded, list_to_cell, scalar
from labelworth.formats.options import ReadOptions
from labelworth.formats.tagsets import UPOS
from labelworth.text import iob2

if TYPE_CHECKING:
    from labelworth.tasks.base import Task, TaskType
    from labelworth.tasks.label_types import Label

SPAN_KEYS = ("spans", "entities")
_SEPARATORS = "\n|;#,"


class SeveralLabelsError(InputError):
    """An item has several labels, where it may have one."""


class Notation:
    """One class, written as its name. Other notations say how they differ from that."""

    span_keys: ClassVar[tuple[str, ...]] = ()
    """Where JSON may give the label as stretches of the text, if it can be given so."""
    entities: ClassVar[bool] = False
    """Whether tags are IOB2, so that a word outside every span is labelled too."""
    keeps_case: ClassVar[bool] = False
    """Whether two names that differ in letter case are two labels."""
    numeric: ClassVar[bool] = False
    several: ClassVar[bool] = False
    """Whether a label lists any number of names."""
    usual: ClassVar[tuple[str, ...]] = ()
    """The labels to offer where nothing names any."""
    tag_columns: ClassVar[tuple[str, ...]] = ()
    """The usual names of the label's column, in a table with a row for each word."""

    def parse(self, value: Any, options: ReadOptions | None = None) -> Label | None:
        """The label in a JSON value or a cell, spelled as it is there."""
        if isinstance(value, str) and value[:1] in ("[", "{") and value not in _given(options):
            value = listed if isinstance(listed := decoded(value), (list, dict)) else value
        value = _marked_names(value, options)
        if isinstance(value, list) and len(value) > 1:
            raise SeveralLabelsError(
                f"an item takes one class, but this has {value!r:.80}; give --answer several, "
                "keep one, check --task, or give --existing-labels ignore"
            )
        single = next(iter(value), None) if isinstance(value, list) else value
        return scalar(single, "a label").strip() or None

    def standard(self, label: Label) -> Label:
        """The label in the one form that we keep, where files have several."""
        return label

    def counted(self, label: Any) -> Iterable[str]:
        """The names in a label, once for each use."""
        return [label]

    def cell(self, label: Label) -> Any:
        """The label as a table's cell."""
        return label

    def choices(self, label: Label) -> list[Any]:
        """The label as other tools list an item's classes."""
        return [label]

    def claims(self, label: Label) -> set[Hashable]:
        """The things that a label states, any of which can be denied."""
        return set(self.choices(label))

    def remaining(self, denied: Sequence[Label], labels: Sequence[str]) -> Label | None:
        """The label that is left once these are ruled out, if only one is."""
        left = [name for name in labels if name not in denied]
        return left[0] if len(left) == 1 else None

    def ambiguities(self, spellings: Collection[str]) -> list[str]:
        """Notes on labels that may not be what they were taken for."""
        fractions = (cell for cell in spellings if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell))
        if (cell := next(fractions, None)) and all(map(is_number, filter(None, spellings))):
            return [f"{cell!r} is a class; --answer number makes it a number"]
        lists = likely_lists(spellings)
        return [f"{cell!r} is one class; --answer several splits it" for cell in lists[:1]]

    def estimates(self, labels: Sequence[str]) -> list[str]:
        """The columns in which a table gives a model's predictions."""
        return [f"p_{label}" for label in labels]


def _given(options: ReadOptions | None) -> Sequence[str]:
    return options.labels if options else ()


def _marked_names(value: Any, options: ReadOptions | None) -> Any:
    """The names that spaCy's `cats` or a multi-hot list marks with 1. Any other value stays."""
    if not isinstance(value, (dict, list)) or not value:
        return value
    marks = list(value.values()) if isinstance(value, dict) else value
    if not all(isinstance(mark, (int, float)) for mark in marks):
        return value
    if isinstance(value, dict):
        if not set(marks) <= {0, 1}:
            raise InputError(
                f"{value!r:.80} holds a model's scores, not labels; give --label-column none"
            )
        return [name for name, mark in value.items() if mark]
    names = (options and (options.numbered_tags or options.labels)) or ()
    if len(marks) < 2 or not set(marks) <= {0, 1} or (marks == [0, 1] and {*names} >= {"0", "1"}):
        return value
    if len(names) == len(marks):
        return [name for name, mark in zip(names, marks, strict=True) if mark]
    if marks != [0, 1]:
        raise InputError(
            f"{value!r:.80} has a 0 or 1 for each label; name all {len(marks)} in that order, as "
            "in --labels A,B,C"
        )
    return value


def _split(cell: str) -> list[str]:
    """The names in a cell, separated by the first mark that has something on either side."""
    readings = ([name.strip() for name in cell.split(mark)] for mark in _SEPARATORS)
    return next((names for names in readings if len(names) > 1 and all(names)), [cell])


def likely_lists(cells: Collection[str]) -> list[str]:
    """The cells whose parts all stand alone in others, or together in another order."""
    parts = {cell: names for cell in cells if len(names := _split(cell)) > 1}
    orders = Counter(map(frozenset, parts.values()))
    return [
        cell
        for cell, names in parts.items()
        if orders[frozenset(names)] > 1 or all(name in cells for name in names)
    ]


class ListNotation(Notation):
    """Any number of names: a list, or a cell in which lines, `|`, `;`, `#` or `,` part them."""

    several = True

    def parse(self, value: Any, options: ReadOptions | None = None) -> Label | None:
        if not isinstance(value := _marked_names(decoded(value), options), list):
            cell = scalar(value, "a label").strip()
            if cell.casefold() in map(str.casefold, _given(options)):
                return [cell]
            if cell.casefold() in ("none", "none of these"):
                return []
            return None if cell.casefold() in MISSING else _split(cell.strip("|;, "))
        return [name for part in value if (name := scalar(part, "a label").strip())]

    def counted(self, label: Label) -> Iterable[str]:
        return self.choices(label)

    def cell(self, label: Any) -> Any:
        with suppress(InputError):
            if self.parse(cell := "|".join(label)) == label:
                return cell
        return json.dumps(label, ensure_ascii=False)

    def choices(self, label: Any) -> list[Any]:
        return list(label)

    def remaining(self, denied: Sequence[Label], labels: Sequence[str]) -> Label | None:
        return None

    def ambiguities(self, spellings: Collection[str]) -> list[str]:
        return []


class NumberNotation(Notation):
    """A number, in which a comma may be the decimal mark."""

    numeric = True

    def parse(self, value: Any, options: ReadOptions | None = None) -> Label | None:
        if isinstance(value, float) and math.isfinite(value):
            return value
        text = super().parse(value)
        if not isinstance(text, str) or text.lower() in MISSING:
            return None
        mark = options and options.decimal
        if not mark and "," in text and decimal_evidence(text) == "unclear":
            raise InputError(
                f"{text!r} may be {exact_number(text, 'point')} or {exact_number(text, 'comma')}; "
                "write it with a decimal point, and without grouping thousands"
            )
        number = exact_number(text, mark) if mark and text == value else either_number(text)
        if number is None:
            raise InputError(f"the label must be a number, not {text!r:.60}; check --label-column")
        return float(number)

    def counted(self, label: Label) -> Iterable[str]:
        return ()

    def cell(self, label: Any) -> Any:
        whole = isinstance(label, float) and label.is_integer() and abs(label) < 1e15
        return int(label) if whole else label

    def choices(self, label: Label) -> list[Any]:
        return [str(self.cell(label))]

    def estimates(self, labels: Sequence[str]) -> list[str]:
        return list(labels)


class TagNotation(Notation):
    """A tag for each word: a list, or a cell in which spaces separate them."""

    span_keys = SPAN_KEYS
    keeps_case = True
    usual: ClassVar[tuple[str, ...]] = tuple(UPOS)
    tag_columns: ClassVar[tuple[str, ...]] = ("label", "upos", "pos", "tag", "xpos")

    def parse(self, value: Any, options: ReadOptions | None = None) -> Label | None:
        return cell_to_list(list(value) if isinstance(value, tuple) else value)

    def counted(self, label: Any) -> Iterable[str]:
        return filter(None, label)

    def cell(self, label: Any) -> Any:
        return list_to_cell(label)

    def claims(self, label: Any) -> set[Hashable]:
        return {(at, tag) for at, tag in enumerate(label) if tag}

    def remaining(self, denied: Sequence[Label], labels: Sequence[str]) -> Label | None:
        return None


class SpanNotation(TagNotation):
    """Entities, as tags of any IOB scheme."""

    entities = True
    keeps_case = False
    usual = ()
    tag_columns = ("label", "ner", "ner tag", "entity", "tag", "iob", "bio")

    def standard(self, label: Any) -> Label:
        return iob2.to_iob2(label)

    def counted(self, label: Any) -> Iterable[str]:
        return [kind for _, _, kind in iob2.spans_of(label)]

    def claims(self, label: Any) -> set[Hashable]:
        return set(iob2.spans_of(label))


NOTATIONS = {
    "class": Notation(),
    "several": ListNotation(),
    "number": NumberNotation(),
    "tags": TagNotation(),
    "spans": SpanNotation(),
}


def notation_of(task: Task | TaskType) -> Notation:
    """How a task's labels are written. A label type that is not listed is written as a class is."""
    return NOTATIONS.get(task.label_type.kind, NOTATIONS["class"])
