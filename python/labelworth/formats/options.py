"""The options for reading files, and the report of what was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from labelworth.formats.records import Record, SourceFile

SOURCE_COLUMN = "label_source"
"""The column or key in which an export says where each label came from."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read some files. Anything left out is inferred from them."""

    labels: Sequence[str] = ()
    """The only labels allowed; for spans, the entity types."""
    renamed: dict[str, str] | None = None
    """For names that a project's labels once had, those that they have now."""
    text_columns: Sequence[str] = ()
    label_column: str | None = None
    """A name, a number from 1, `last` or `none`."""
    answer_columns: Sequence[str] = ()
    """Columns that each hold one worker's answers."""
    worker_column: str | None = None
    """Says whose answer a row holds. Rows with the same id, or else content, are one item."""
    confidence_column: str | None = None
    seconds_column: str | None = None
    question_columns: Sequence[str] = ()
    """The columns of a survey that are each an item, by name or by a pattern such as `*_Q1`."""
    id_column: str | None = None
    exclude_columns: Sequence[str] = ()
    feature_columns: Sequence[str] = ()
    """Columns to learn from besides a text, or the only ones of a table."""
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    """The line of the header, or 0 if there is none."""
    first_row: int | None = None
    """The line of a table's first item, below any titles or units."""
    quotes: str | None = None
    """`cells` if quotation marks enclose cells, `text` if they are ordinary characters."""
    decimal: str | None = None
    """`point` or `comma`."""
    sheet: str | None = None
    image_folder: str | None = None
    """Where a table's paths start from, and which no path or link may lead out of."""
    split: str | None = None
    """How plain text becomes items: `sentences`, `lines`, `paragraphs` or `files`.

    With `characters` an item is a line or a cell, and its words are its characters.
    """
    pretokenised: bool = False
    empty_spans: str | None = None
    """Whether an item with an empty list of spans is `labelled` or `unlabelled`."""
    offsets: str | None = None
    """Whether spans count `code-points` or `utf-16` units."""
    overlaps: str | None = None
    """`longest` keeps the longest of spans that overlap, which are otherwise refused."""
    raw: bool = False
    """Leave in place the apostrophes that guard formulas in our own CSV files."""
    numbered_tags: Sequence[str] = ()
    """For spans, the tags that a file gives by their positions in this list."""
    ignore_labels: bool = False
    predictions: bool = False
    """Take another tool's predictions where it has no annotation."""
    noisy: bool = False
    """The answers may be wrong, so one that is none of `labels` is counted and left out."""
    answers_only: bool = False
    """Each row is an answer to a known item, so an id may stand in for its content, or repeat."""
    join: bool = False
    """Join the answers to one item across files; see `Reading.joined`."""
    field_kinds: dict[str, str] | None = None
    """The fields that a table must have, each a `number` or `text`, as in an earlier file."""
    like: SourceFile | None = None
    """An earlier file, whose choice of columns is followed where the names recur."""


@dataclass
class FileReport:
    """What was read from one file."""

    name: str
    description: list[str] = field(default_factory=list)
    """Phrases for its format, dialect and encoding."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The columns used, by their role."""
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """How often each thing was changed or left out, by a phrase that says what."""
    spellings: Counter[str] = field(default_factory=Counter)
    """How the first rows write their labels."""
    items: int = 0
    empty: int = 0
    """Items whose text is empty."""
    offered: Sequence[str] = ()
    """The labels that the file declares, whether or not it uses them."""
    hints: list[str] = field(default_factory=list)
    """Where labels may lie that were not read."""
    marks_entities: bool = False
    """Whether it has shown that it is about spans, even if they could not be read."""
    marks_tags: bool = False
    """Whether it has said that its spans are the tags of single words."""


@dataclass
class Report:
    """What was read from all the files. It is complete once every record has been taken."""

    files: list[FileReport] = field(default_factory=list)
    items: int = 0
    labelled: int = 0
    """Items that came with a whole label."""
    partly_labelled: int = 0
    answered: int = 0
    """Not zero if any item came with an answer, be it only a negative one."""
    disputed: int = 0
    words: int = 0
    duplicates: int = 0
    """Items whose content equals that of an earlier one."""
    labels: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    """The working time of all the answers that give theirs."""

    @property
    def notes(self) -> list[str]:
        """Every guess that was made and everything that was left out."""
        return [f"{file.name}: {note}" for file in self.files for note in _notes(file)]

    @property
    def hints(self) -> list[str]:
        """Where labels may lie, if none were read."""
        found = [f"{file.name}: {hint}" for file in self.files for hint in file.hints]
        return [] if self.answered else found[:3]

    @property
    def warnings(self) -> list[str]:
        """What suggests that the files were not read as they were meant."""
        warnings = [f"no labels were read. In {hint}" for hint in self.hints]
        return warnings + [
            f"every text in {file.name} is empty; name their column with --text-column"
            for file in self.files
            if file.empty == file.items > 0
        ]

    def lines(self, most_files: int = 10) -> list[str]:
        """The report in words. They quote the files, so print them through `printable`."""
        lines = []
        for file in self.files[:most_files]:
            lines.append(
                f"Read {file.name} ({', '.join(file.description)}): {counted(file.items, 'item')}"
            )
            used = [f"{role}: {_some(names, 8)}" for role, names in file.columns.items() if names]
            if used:
                lines.append(f"  Columns used for {'; '.join(used)}")
            lines += [f"  Note: {note}" for note in _notes(file)]
        if rest := self.files[most_files:]:
            lines.append(f"Read {counted(len(rest), 'more file')}")
            lines += [f"  Note: {file.name}: {note}" for file in rest for note in _notes(file)]
        totals = [counted(self.items, "item")]
        if self.words:
            totals.append(counted(self.words, "word"))
        totals.append(f"{self.labelled:,} with a label")
        if self.partly_labelled:
            totals.append(f"{self.partly_labelled:,} with part of one")
        if self.disputed:
            totals.append(f"{self.disputed:,} disputed")
        lines.append(f"In all: {', '.join(totals)}, {counted(self.duplicates, 'duplicate')}")
        if self.seconds:
            lines.append(f"Working time in the files: {self.seconds / 60:,.1f} minutes")
        if self.labels:
            found = [f"{name} ({count:,})" for name, count in self.labels.most_common()]
            lines.append(f"Labels found: {_some(found, 20)}")
        return lines + [f"Warning: {warning}" for warning in self.warnings]


Parsed = tuple[SourceFile, Iterator[tuple[int, Record]]]
"""What each reader returns: the file's layout, and its records, each with its first line."""


def counted(count: int, noun: str) -> str:
    """`1 item`, `2,000 items`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _some(names: Sequence[str], most: int) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _notes(file: FileReport) -> list[str]:
    counts = file.counts + Counter({"items whose text is empty": file.empty})
    return file.notes + [f"{what}: {count:,}" for what, count in counts.items()]
