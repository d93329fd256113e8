"""What a label is, and how labels are merged and compared, whatever the classes are called.

A label is a plain JSON value, made of *parts*: one for each word, or just one. A part that nobody
has answered is `None`, and a label of nothing but such blanks is itself `None`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate
from typing import Any, ClassVar, TypeAlias

from labelworth.errors import InputError
from labelworth.text import iob2
from labelworth.utility import Name

Label: TypeAlias = Name | float | Sequence[Name | None]
"""A class name, a list with one for each word, a list of those that apply, or a number."""

Renaming = Callable[[Any], Any]
"""Gives a name's new spelling, or `None` to drop it."""


class LabelType:
    """One class for the whole item. Other label types say how they differ from that."""

    kind: ClassVar[str] = "class"
    """Editors, and the ways of writing a label in a file, are listed under this."""
    parts_are: ClassVar[str] = "items"
    edited_in_parts: ClassVar[bool] = False
    """Whether annotators correct a suggestion part by part, and so always need one."""
    wanted: ClassVar[str] = "one class"
    example: ClassVar[str] = "ham,spam"
    fewest: ClassVar[int] = 2
    """How many names a project must declare."""

    def parts(self, label: Label) -> list[Any]:
        """The label's parts."""
        return [label]

    def whole(self, parts: Sequence[Any]) -> Label:
        """The label of these parts, or `None` if all are blank."""
        return parts[0]

    def fits(self, label: Label, size: int) -> bool:
        """Whether a label has the shape for an item of `size` parts. Names are not looked at."""
        return label is not None and not isinstance(label, (list, tuple, dict))

    def names(self, label: Label | None) -> list[Any]:
        """The classes that a label uses, as often as it does."""
        return [] if label is None else [part for part in self.parts(label) if part is not None]

    def show(self, label: Label) -> str:
        """The label as one line for people to read."""
        return " ".join("_" if part is None else str(part) for part in self.parts(label))

    def is_complete(self, label: Label | None) -> bool:
        """Whether a label is there and leaves nothing blank."""
        return label is not None and None not in self.parts(label)

    def overlay(self, top: Label | None, bottom: Label | None) -> Label | None:
        """`top`, with its blanks filled from `bottom`."""
        if top is None or bottom is None:
            found = bottom if top is None else top
            return None if found is None else self.whole(self.parts(found))
        pairs = zip(self.parts(top), self.parts(bottom), strict=True)
        return self.whole([under if over is None else over for over, under in pairs])

    def distance(self, first: Any, second: Any) -> float:
        """How far apart two parts are, as Krippendorff's alpha takes it. Equal ones are at 0."""
        return float(first != second)

    def differ(self, first: Label, second: Label) -> bool:
        """Whether two answers are in dispute over a part that both give."""
        pairs = zip(self.parts(first), self.parts(second), strict=True)
        return any(a is not None and b is not None and a != b for a, b in pairs)

    def corrections(self, answer: Label, suggestion: Label | None) -> int | None:
        """How many changes turn the suggestion into the answer, if there was a suggestion."""
        if suggestion is None:
            return None
        pairs = zip(self.parts(answer), self.parts(suggestion), strict=True)
        return sum(given is not None and given != shown for given, shown in pairs)

    def expected_corrections(self, alternatives: Sequence[tuple[Any, float]]) -> float:
        """The corrections that a part is expected to need, from its task's `alternatives`."""
        return 1 - alternatives[0][1]

    def confusions(self, true: Label, predicted: Label) -> list[tuple[Any, Any, int | None]]:
        """The pairs for a confusion matrix, each with the position of its word, if any."""
        parts = zip(self.parts(true), self.parts(predicted), strict=True)
        return [
            (self.type_of(a) or a, self.type_of(b) or b, self.place(at))
            for at, (a, b) in enumerate(parts)
        ]

    def span_f1(self, pairs: Iterable[tuple[Label, Label]]) -> float | None:
        """How well pairs of answers agree on whole spans, or `None` if they mark none."""
        return None

    def paid_words(self, label: Label | None, item_words: int) -> int:
        """The words that an answer is paid for, in an item of `item_words`."""
        return item_words

    def check_unit(self, unit: str) -> None:
        """Refuse to ask about single words unless they have labels of their own."""
        if unit == "word":
            raise InputError(
                f"unit='word' needs the task tagging or spans; here a label is {self.wanted}"
            )

    def check_word_setting(self, setting: str) -> None:
        """Refuse a project's setting that only makes sense where words have labels."""
        if self.place(0) is None:
            raise InputError(f"{setting} is for tagging and spans; remove it")

    def has_enough(self, declared: Collection[str]) -> bool:
        """Whether a project can do with these names."""
        return len(declared) >= self.fewest

    def placeholder_names(self) -> list[str]:
        """Just enough names to check other settings with, before the labels are known."""
        return ["one", "other"][: self.fewest]

    def place(self, part: int) -> int | None:
        """The position of the word that a part is for, if it is for a word."""
        return None

    def positions(self, label: Label | None, blank: bool = False) -> list[int] | None:
        """The words that a label tags, or those that it leaves `blank`, if it is for words."""
        return None

    def only(self, label: Label, positions: Collection[int] | None) -> Label | None:
        """The label with all but these words blank. `None` stands for the whole item."""
        return label

    def spans(self, label: Label) -> list[iob2.Span]:
        """The ranges of words that a label marks."""
        return []

    def realign(self, label: Label | None, old: Sequence[str], new: Sequence[str]) -> Label | None:
        """A label moved to a new split into words. Those that changed lose their tags."""
        raise InputError("only tagging and spans have words to split")

    def repair(self, label: Label | None) -> Label | None:
        """A label made well formed, as one that was put together from pieces may not be."""
        return label

    def keep(self, label: Label | None, known: Collection[Any]) -> Label | None:
        """The label without the classes that are not `known`."""
        if label is None:
            return None
        return self.whole([part if part in known else None for part in self.parts(label)])

    def rename(self, label: Label, renaming: Renaming) -> Label | None:
        """The label with each of the declared names in it replaced."""
        return self.whole([None if part is None else renaming(part) for part in self.parts(label)])

    def without(self, label: Label, declared: Collection[Any]) -> Label | None:
        """What a label still says once these declared names are no longer in use."""
        return self.rename(label, lambda name: None if name in declared else name)

    def type_of(self, name: Any) -> Any:
        """The declared name that a class belongs to."""
        return name

    def declared(self, names: Iterable[str]) -> list[str]:
        """Names or classes as a project's settings list them."""
        return list(names)

    def classes(self, declared: Sequence[str]) -> list[str]:
        """All that a label may hold, given the declared names."""
        return list(declared)

    def utility_rows(self, declared: Sequence[str], rows: Iterable[str]) -> list[str]:
        """The rows that a utility must have, given those that it does have."""
        return list(declared)

    def classes_from(self, rows: Sequence[Any]) -> Sequence[Any] | None:
        """The classes, if a utility's rows are sure to be just those."""
        return rows

    def labels_in(self, gold: Iterable[Label]) -> list[Any]:
        """The classes for a learner of these labels."""
        return sorted({name for label in gold for name in self.names(label)}, key=str)


class WordTags(LabelType):
    """A list with a tag for each word."""

    kind = "tags"
    edited_in_parts = True
    parts_are = "words"
    wanted = "a list with a tag for each word"

    def parts(self, label: Any) -> list[Any]:
        return list(label)

    def whole(self, parts: Sequence[Any]) -> Label:
        return list(parts) if any(part is not None for part in parts) else None

    def fits(self, label: Label, size: int) -> bool:
        return isinstance(label, (list, tuple)) and len(label) == size

    def paid_words(self, label: Label | None, item_words: int) -> int:
        return len(self.names(label))

    def check_unit(self, unit: str) -> None:
        """Single words and whole sentences can both be asked about."""

    def place(self, part: int) -> int:
        return part

    def positions(self, label: Any, blank: bool = False) -> list[int]:
        return [at for at, tag in enumerate(label or ()) if (tag is None) == blank]

    def only(self, label: Any, positions: Collection[int] | None) -> Label | None:
        asked = range(len(label)) if positions is None else set(positions)
        return self.whole([tag if at in asked else None for at, tag in enumerate(label)])

    def spans(self, label: Any) -> list[iob2.Span]:
        return [(at, at + 1, label[at]) for at in self.positions(label)]

    def realign(self, label: Any, old: Sequence[str], new: Sequence[str]) -> Label | None:
        if label is None:
            return None
        tags = dict(zip(_extents(old), label, strict=True))
        return self.whole([tags.get(extent) for extent in _extents(new)])


def _extents(words: Sequence[str]) -> list[tuple[int, int]]:
    ends = list(accumulate(len("".join(word.split())) for word in words))
    return list(zip([0, *ends], ends, strict=False))


class SpanTags(WordTags):
    """IOB2 tags. The names that a project declares are the spans' types."""

    kind = "spans"
    example = "PER,ORG,LOC"
    fewest = 1

    def spans(self, label: Any) -> list[iob2.Span]:
        return iob2.spans_of(label)

    def span_f1(self, pairs: Iterable[tuple[Label, Label]]) -> float | None:
        matched = marked = 0
        for first, second in pairs:
            both = {*self.positions(first)} & {*self.positions(second)}
            one, other = (
                set(self.spans(self.repair(self.only(label, both)) or []))
                for label in (first, second)
            )
            matched, marked = matched + 2 * len(one & other), marked + len(one) + len(other)
        return matched / marked if marked else None

    def repair(self, label: Any) -> Label | None:
        return None if label is None else iob2.repaired(label)

    def rename(self, label: Label, renaming: Renaming) -> Label | None:
        def renamed(tag: str) -> str | None:
            if not iob2.is_tag(tag):
                return tag
            kind = renaming(iob2.type_of(tag))
            return None if kind is None else iob2.retyped(tag, kind)

        return super().rename(label, renamed)

    def without(self, label: Any, declared: Collection[Any]) -> Label | None:
        return [iob2.OUTSIDE if tag and iob2.type_of(tag) in declared else tag for tag in label]

    def type_of(self, name: Any) -> Any:
        return iob2.type_of(name)

    def declared(self, names: Iterable[str]) -> list[str]:
        return iob2.types_of(names)

    def classes(self, declared: Sequence[str]) -> list[str]:
        return iob2.tags_for(declared)

    def utility_rows(self, declared: Sequence[str], rows: Iterable[str]) -> list[str]:
        return self.classes(declared) if any(map(iob2.is_tag, rows)) else [iob2.OUTSIDE, *declared]

    def classes_from(self, rows: Sequence[Any]) -> None:
        """Rows may be types, where the classes are tags."""

    def labels_in(self, gold: Iterable[Label]) -> list[Any]:
        return self.classes(sorted(self.declared(map(str, super().labels_in(gold)))))
