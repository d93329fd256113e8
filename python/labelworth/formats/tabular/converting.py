"""From a row of any file to a record: its text or fields, its words, and its answers."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from math import isnan
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError
from labelworth.formats import limits
from labelworth.formats.amounts import (
    NO_VALUE,
    decimal_evidence,
    either_number,
    is_number,
    settle_decimal,
)
from labelworth.formats.answers import group_rows
from labelworth.formats.cells import cell_to_list, scalar
from labelworth.formats.decoding import at_line
from labelworth.formats.exported import CONCLUDED, DISPUTED
from labelworth.formats.labels import label_key
from labelworth.formats.notation import SPAN_KEYS, notation_of
from labelworth.formats.offsets import CODE_POINTS, locate_span, offset, without_overlaps
from labelworth.formats.options import SOURCE_COLUMN, FileReport, ReadOptions
from labelworth.formats.records import FileAnswer, Record, SourceFile
from labelworth.formats.tabular.columns import Roles
from labelworth.formats.tabular.fields import FieldReader
from labelworth.formats.tabular.objects import InputRow, Object, RawAnswer
from labelworth.text.iob2 import Span, is_tag, span_tags, type_of
from labelworth.text.splitting import (
    Slice,
    character_slices,
    cut_slices,
    joined,
    locate,
    word_slices,
)

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

Tags = list[str | None]


def _words(value: Any) -> list[str] | None:
    listed = cell_to_list(value)
    if not listed:
        return None
    words: list[Any] = [word.get("text") if isinstance(word, dict) else word for word in listed]
    if all(isinstance(word, str) for word in words):
        return words
    if isinstance(value, str) and not any(isinstance(word, (str, list)) for word in words):
        return value.split()  # Such as `[1]`, which is a word.
    raise InputError(f"the words must be a list of strings, not {value!r:.80}")


def _by_character(label: list[Any] | None, size: int) -> list[Any] | None:
    """Tags of one character each may be written without spaces, as in `CCHHHE`."""
    joined = label and len(label) == 1 and isinstance(label[0], str) and len(label[0]) == size
    return list(label[0]) if label and joined else label


def _are_spans(label: list[Any]) -> bool:
    return all(isinstance(part, (list, dict)) for part in label)


class SentenceReader:
    """Makes a record for tagging or spans from each row of one file."""

    def __init__(
        self,
        task: TaskType,
        roles: Roles,
        sample: list[Object],
        options: ReadOptions,
        report: FileReport,
    ) -> None:
        self._roles, self._options, self._report = roles, options, report
        self._entities = notation_of(task).entities
        self._keys = [key for key in [roles.label, *SPAN_KEYS] if key]
        self._any_spans = any(row.get(key) for row in sample for key in self._keys)
        self._names = options.numbered_tags if self._entities else options.labels
        report.marks_entities |= (roles.label or "").lower().startswith("ner")

    def given(self, row: Object) -> list[Any] | None:
        """Tags, or spans, or an empty list for "no entities", or `None` for "not labelled"."""
        found = {key: cell_to_list(row.get(key)) for key in self._keys}
        if filled := next((value for value in found.values() if value), None):
            return filled
        empty = [key for key, value in found.items() if value is not None]
        if not empty or not self._entities:
            return None
        if self._options.empty_spans:
            return [] if self._options.empty_spans == "labelled" else None
        # doccano writes an empty list for an item that nobody has looked at.
        if row.get(SOURCE_COLUMN) or (self._any_spans and "spans" in empty):
            return []
        self._report.counts["items with no spans, taken as unlabelled (see --empty-spans)"] += 1
        return None

    def record(
        self, key: str, text: str, row: Object, raw_answers: Sequence[RawAnswer]
    ) -> tuple[Record, list[Tags | None]] | None:
        """The row's sentence and the tags of each answer, or `None` if it has no words."""
        if len(text) > limits.ITEM_CHARACTERS:
            raise InputError(
                f"this text is beyond the limit of {limits.ITEM_CHARACTERS:,} characters; divide it"
            )
        given = _words(row.get(self._roles.words)) if self._roles.words else None
        words = given and [word for word in given if word.strip()]
        labels = [cell_to_list(one.value) for one in raw_answers]
        as_spans = [
            at for at, label in enumerate(labels) if label is not None and _are_spans(label)
        ]
        if as_spans:
            text = text or " ".join(words or ())
        spans = {at: self._spans(text, labels[at] or []) for at in as_spans}
        slices = locate(text, words) if words else None
        if spans or not words:
            spaced = self._options.pretokenised or (
                not spans and any(label and len(label) == len(text.split()) for label in labels)
            )
            cuts = [edge for some in spans.values() for span in some for edge in span[:2]]
            if self._options.split == "characters":
                slices = slices or character_slices(text)
                labels = [_by_character(label, len(slices)) for label in labels]
            whole = slices or word_slices(text, spaces_only=spaced)
            # A given word may end in a space, which no span includes.
            slices = [(a, b) for a, b in cut_slices(whole, cuts) if not text[a:b].isspace()]
            if split := len(slices) - len(whole):
                self._report.counts["words split where a span begins or ends inside one"] += split
            words = [text[start:end] for start, end in slices]
        elif slices is None and (self._entities or not text):
            text, slices = joined(words)
        if not words:
            return None
        if len(words) > limits.ITEM_WORDS:
            raise InputError(
                f"this item runs beyond the limit of {limits.ITEM_WORDS:,} words; divide it"
            )
        tags = [
            self._span_tags(spans[at], slices or [], one.partial)
            if at in spans
            else label and self._tags(label, given, len(words))
            for at, (one, label) in enumerate(zip(raw_answers, labels, strict=True))
        ]
        return Record(key, text, words, slices), tags

    def _spans(self, text: str, values: list[Any]) -> list[Span]:
        self._report.marks_entities |= bool(values)
        unit = self._options.offsets or CODE_POINTS
        spans = [span for value in values for span in locate_span(text, value, unit)]
        return without_overlaps(
            text, spans, self._options.overlaps == "longest", self._report.counts
        )

    def _span_tags(self, spans: list[Span], slices: list[Slice], partial: bool) -> Tags:
        tags = span_tags(spans, slices)
        if not self._entities:
            return [type_of(tag) if tag and is_tag(tag) else None for tag in tags]
        return [tag if is_tag(tag) else None for tag in tags] if partial else tags

    def _tags(self, label: list[Any], given: list[str] | None, size: int) -> Tags | None:
        if given and len(label) == len(given):
            label = [tag for tag, word in zip(label, given, strict=True) if word.strip()]
        if len(label) != size:
            raise InputError(
                f"this item has {size} words but {len(label)} tags ({label!r:.60}); give one tag a "
                "word, check --task, or give --existing-labels ignore"
            )
        tags = list(map(self._tag, label))
        return tags if any(tags) else None

    def _tag(self, tag: Any) -> str | None:
        if isinstance(tag, (list, dict)):
            raise InputError(f"a tag must be a name, not {tag!r:.60}")
        name = "" if tag is None else str(tag).strip()
        if name[-1:].isdigit() and name not in self._names and (at := offset(name)) is not None:
            if 0 <= at < len(self._names):
                return self._names[at]
            if at in (-1, -100):  # What `datasets` and PyTorch write for no label.
                return None
            if at and self._entities:
                raise InputError(
                    f"the tag {at} is a number; give all tags in their order, as in "
                    "--labels O,B-PER,I-PER"
                )
        return None if name in ("", "_") else name


RowSource = Callable[[Counter[str]], Iterable[InputRow]]
"""Goes through a file's rows from its start, and tallies what it leaves out."""

_LABEL_LIKE = re.compile("(?i)label|class|annotat|verdict|decision|gold|truth|answer")
_AMBIGUOUS = ("na", "n/a", "n.a.", "?", "-", "–", "—", ".")
_NEVER_LABELS = NO_VALUE - {*_AMBIGUOUS, "none"}
_BLANK: tuple[Any, ...] = (None, "", [], {})


class RowConverter:
    """Makes the records of one file, given the role of each column."""

    def __init__(
        self,
        source: SourceFile,
        task: TaskType,
        roles: Roles,
        sample: list[Object],
        rows: RowSource,
        options: ReadOptions,
        report: FileReport,
        delimiter: str = "",
    ) -> None:
        source.layout["roles"] = asdict(roles)
        self._name, self._roles, self._rows, self._report = source.name, roles, rows, report
        self._notation = notation = notation_of(task)
        self._ours = SOURCE_COLUMN in source.layout["columns"]
        self._wanted = not options.ignore_labels and options.label_column != "none"
        self._columns = roles.answers or ([roles.label] if roles.label else [])
        self._own_labels = self._ours and _reads_own_labels(source, options, self._columns)
        self._fields = self._sentences = None
        self._numbers: set[str] = set()
        snorkel = options.noisy and _is_label_matrix(sample, roles.answers)
        self._no_labels = _NEVER_LABELS | {"-1"} if snorkel else _NEVER_LABELS
        if roles.features:
            cells = ((read.line, self._features(read)) for read in rows(Counter()))
            self._fields = FieldReader(
                source.name, roles.features, cells, delimiter, options, report
            )
            source.layout |= {
                "field_kinds": self._fields.kinds,
                "described": self._fields.described,
            }
        elif notation.span_keys and (roles.text or roles.words):
            self._sentences = SentenceReader(task, roles, sample, options, report)
        if notation.numeric and self._wanted and not options.decimal:
            numbers = ((line, cell) for line, cell in self._label_cells() if isinstance(cell, str))
            options = replace(options, decimal=settle_decimal(source.name, numbers, delimiter))
        self._options = options
        if self._wanted and not self._sentences and not notation.numeric:
            found = [row.get(column) for row in sample for column in self._columns]
            report.spellings = Counter(name.strip() for name in found if isinstance(name, str))
            floats = {str(cell) for cell in found if isinstance(cell, float) and not isnan(cell)}
            report.notes += notation.ambiguities(
                dict.fromkeys([*report.spellings, *sorted(floats)])
            )
        if self._wanted and not roles.label:
            report.hints += _unused_labels(sample, report, options)

    def _features(self, read: InputRow) -> Sequence[Any]:
        return read.features or list(map(read.row.get, self._roles.features))

    def _label_cells(self) -> Iterator[tuple[int, Any]]:
        for read in self._rows(Counter()):
            yield from ((read.line, read.row.get(column)) for column in self._columns)

    def records(self, raw: Callable[[InputRow], str]) -> Iterator[tuple[int, Record]]:
        """Each record with its line. `raw` gives what is kept of its row."""
        counts = self._report.counts
        groups: Iterable[list[InputRow]] = ([read] for read in self._rows(counts))
        if self._roles.worker and not self._options.answers_only:
            tallies = iter([counts, Counter[str]()])  # The rows are gone through twice.
            groups = group_rows(lambda: self._rows(next(tallies)), self._item)()
        for group in groups:
            read = group[0]
            try:
                raw_answers: list[RawAnswer] = []
                for read in group:
                    if read is not group[0] and self._content(read) != self._content(group[0]):
                        raise InputError(
                            f"the id {self._item(read)!r} stands for another item on line "
                            f"{group[0].line}; fix one of them, or give --id-column none"
                        )
                    raw_answers += self._raw_answers(read) if self._wanted else ()
                read = group[0]
                record = self._record(read, raw_answers)
            except InputError as error:
                raise at_line(self._name, read.line, error) from None
            if record is None:
                counts["rows without any word left out"] += 1
            else:
                record.raw = raw(read)
                record.unverified = self._own_labels and _is_unverified(read.row)
                yield read.line, record

    def _item(self, read: InputRow) -> Hashable:
        """What the rows of one item have in common: its id, or else its content."""
        key = read.row.get(self._roles.id or "")
        return ("" if key is None else str(key).strip()) or self._content(read)

    def _content(self, read: InputRow) -> str:
        cells = map(read.row.get, [*self._roles.text, self._roles.words or ""])
        return json.dumps([" ".join(str(cell).split()) for cell in [*cells, *self._features(read)]])

    def _raw_answers(self, read: InputRow) -> list[RawAnswer]:
        """The answers in a row, still as the file writes them."""
        roles, row = self._roles, read.row
        if read.raw_answers is not None:
            return list(read.raw_answers)
        confidence = _confidence(row.get(roles.confidence)) if roles.confidence else None
        seconds = _seconds(row.get(roles.seconds)) if roles.seconds else None
        who = scalar(row.get(roles.worker), "a worker").strip() if roles.worker else ""
        if roles.answers:
            return [
                RawAnswer(row.get(c), who or c, confidence, seconds=seconds) for c in roles.answers
            ]
        value = self._sentences.given(row) if self._sentences else row.get(roles.label or "\0")
        if value == [] and self._ours and not (self._sentences or row.get(SOURCE_COLUMN)):
            value = None  # Our export for doccano writes no label as it writes none of them.
        return [RawAnswer(value, who, confidence, seconds=seconds)]

    def _record(self, read: InputRow, raw_answers: list[RawAnswer]) -> Record | None:
        roles, row = self._roles, read.row
        key = scalar(row.get(roles.id), "an id").strip() if roles.id else ""
        if roles.text and not any(name in row for name in [*roles.text, roles.words]):
            raise InputError(
                f"this item has no {roles.text[0]!r}, as the others do; add it or remove the item"
            )
        if len(roles.text) == 1:
            text = scalar(row.get(roles.text[0]), "the text")
        else:
            parts = (scalar(row.get(name), "the text") for name in roles.text)
            text = "\n\n".join(part for part in parts if part.strip())
        if self._sentences:
            if (made := self._sentences.record(key, text, row, raw_answers)) is None:
                return None
            record, labels = made
        else:
            plain = read.raw_answers is None
            record, labels = Record(key, text), [self._label(x.value, plain) for x in raw_answers]
            if self._fields:
                record.fields, described = self._fields.fields(self._features(read))
                record.text = text if roles.text else described
        if len(raw_answers) == 1 and raw_answers[0].is_bare():
            record.label = labels[0]
        else:
            record.answers = tuple(
                FileAnswer(label, one.who, one.negative, one.confidence, one.seconds)
                for one, label in zip(raw_answers, labels, strict=True)
                if label is not None
            )
        return record

    def _label(self, value: Any, plain: bool) -> Any:
        """The label in a value, which is `plain` unless a tool has said that it is an answer."""
        label = self._notation.parse(value, self._options)
        if not plain or not isinstance(label, str) or self._options.labels or self._report.offered:
            return label
        key = label_key(label)
        if key in self._no_labels and not self._ours:
            self._report.counts[f"labels of {label!r}, taken as none"] += 1
            return None
        if key in ("-1", "0"):
            self._numbers.add(key)
        if (key in _AMBIGUOUS or len(self._numbers) > 1) and not self._ours:
            raise InputError(
                f"{label if key in _AMBIGUOUS else '-1'!r} may be a class, or stand for no label; "
                "name all the classes, as in --labels=A,B, with it or without it"
            )
        return label


def _is_label_matrix(sample: list[Object], columns: Sequence[str]) -> bool:
    """Whether these are Snorkel's votes: mostly one class to a column, and -1 for abstaining."""
    votes = [{label_key(str(row.get(column))) for row in sample} for column in columns]
    one_sided = [some for some in votes if "-1" in some and len(some) <= 2]
    return len(sample) >= 20 and 2 * len(one_sided) > len(votes) > 1


def _reads_own_labels(source: SourceFile, options: ReadOptions, read: Sequence[str]) -> bool:
    """Whether the columns `read` from an export are those that `label_source` describes."""
    if options.label_column is None and not options.answer_columns:
        return True
    columns = source.layout["columns"]
    return not {"label", *SPAN_KEYS, columns[columns.index(SOURCE_COLUMN) - 1]}.isdisjoint(read)


def _is_unverified(row: Object) -> bool:
    source = str(row.get(SOURCE_COLUMN)).strip().casefold()
    return source in (*CONCLUDED, DISPUTED) or str(row.get(DISPUTED)).casefold() == "true"


def _confidence(value: Any) -> float | None:
    if (text := scalar(value, "a confidence").strip()).lower() in NO_VALUE:
        return None
    number = either_number(text)
    if number is None or not 0 <= number <= 1:
        raise InputError(
            f"a confidence must lie from 0 to 1, as 0.9 and 90% do, but this is {text!r:.40}"
        )
    return float(number)


def _seconds(value: Any) -> float | None:
    if (text := scalar(value, "a time").strip()).lower() in NO_VALUE:
        return None
    number = either_number(text)
    if number is None or number < 0 or ("," in text and decimal_evidence(text) == "unclear"):
        raise InputError(f"a time must be a number of seconds, such as 12.5, not {text!r:.40}")
    return float(number)


def _unused_labels(sample: list[Object], report: FileReport, options: ReadOptions) -> Iterator[str]:
    """What to say of columns that look like labels, in a file where none was found."""
    given = {key for key in map(label_key, options.labels) if not is_number(key)}
    for column in report.columns["export only"][:50] if not options.answer_columns else ():
        cells = [row[column] for row in sample if row.get(column) not in _BLANK]
        names = Counter(label_key(str(cell)) for cell in cells)
        known = sum(names[name] for name in given) * 2 > len(cells)
        if cells and column in SPAN_KEYS:
            yield f"{column!r} holds spans, which --task spans reads"
        elif known or (_LABEL_LIKE.search(column) and 0 < len(names) < 100):
            examples = ", ".join(f"{name:.30}" for name, _ in names.most_common(3))
            yield f"{column!r} may hold them ({examples}); give --label-column {column!r}"
