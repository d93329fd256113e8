"""Files of candidates' predictions, matched row by row with a pool."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError, listing
from labelworth.formats.amounts import exact_number
from labelworth.formats.decoding import line_error
from labelworth.formats.files import plain_name, plain_suffix
from labelworth.formats.labels import fold, label_key
from labelworth.formats.notation import notation_of
from labelworth.formats.options import ReadOptions, counted
from labelworth.formats.reading import load
from labelworth.formats.records import Record
from labelworth.formats.registry import named_by
from labelworth.formats.tabular.columns import find_column
from labelworth.formats.tabular.objects import Object, read_objects

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

Prediction = str | list[str]

_IDS = ("id", "record_id", "item_id", "sent_id", "doc_id", "uid", "uuid")
_TEXTS = ("text", "sentence", "body", "content", "message", "title", "abstract")
_TRUTHS = ("label", "labels", "class", "target", "gold", "truth", "original_label", "most_probable")
_UNNAMED = (*_TRUTHS, "prediction", "predictions", "predicted", "pred", "decision", "tags")


class CandidateLabels:
    """Turns what a candidate wrote into the project's own spelling of a label or decision."""

    def __init__(self, task: TaskType, names: Sequence[str]) -> None:
        self._task, self._names = task, list(dict.fromkeys(names))
        self._spelled = {name: name for name in names}
        self._by_key = {label_key(name): name for name in reversed(self._names)}

    def of(self, value: Any, record: Record) -> Prediction:
        """The prediction for this item, or an `InputError` that says what is wrong with it."""
        notation = notation_of(self._task)
        if record.words is None:
            return self._name(value)
        tags = self._task.label_type.parts(notation.parse(value) or [])
        if len(tags) != len(record.words):
            raise InputError(f"{counted(len(tags), 'tag')} for {len(record.words)} words")
        standard = notation.standard([str(tag) for tag in tags])
        return list(map(self._name, self._task.label_type.parts(standard)))

    def _name(self, value: Any) -> str:
        written = "" if value is None else str(value)
        if written not in self._spelled:
            if not written.strip():
                raise InputError("no prediction")
            if (name := self._by_key.get(label_key(written))) is None:
                raise InputError(f"{written!r:.80}, which is none of {listing(self._names, 20)}")
            self._spelled[written] = name
        return self._spelled[written]


@dataclass
class CandidateFile:
    """The candidates of one file, each with a prediction for every item in the pool's order."""

    candidates: dict[str, list[Prediction]]
    left_out: list[str] = field(default_factory=list)
    """Columns that were not taken for candidates."""


def read_predictions(
    path: str | Path,
    pool: Sequence[Record],
    task: TaskType,
    answers: CandidateLabels,
    columns: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> CandidateFile:
    """Read the named columns, or else every column that holds labels.

    Rows are matched by id if the file has ids, and else by position. Any text or fields that the
    file repeats must agree with the pool's.
    """
    name, options = str(path), options or ReadOptions()
    stem = plain_name(path).stem
    file_format = named_by(plain_suffix(path))
    if file_format and file_format.holds == ("words",):
        return CandidateFile({stem: _read_sentences(name, pool, task, answers, options)})
    rows = list(read_objects(path, replace(options, header_row=options.header_row or 1)))
    if not rows:
        raise InputError(f"{name} has no rows under its header; it needs one for each item")
    header = list(dict.fromkeys(column for _, row in rows[:100] for column in row))
    id_column = next((column for column in header if fold(column) in _IDS), None)
    if options.id_column == "none":
        id_column = None
    elif options.id_column:
        id_column = find_column(name, header, options.id_column, "--id-column")
    ordered = rows if id_column is None else _by_id(name, rows, id_column, pool)

    chosen = [find_column(name, header, column, "--columns") for column in columns]
    repeated = [
        c for c in header if c not in chosen and c != id_column and _repeats_item(c, pool[0])
    ]
    for (line, row), record in zip(ordered, pool, strict=False):
        for column in repeated:
            if not _agrees(row.get(column), column, record):
                raise line_error(
                    name,
                    line,
                    f"{column} is {row.get(column)!r:.80}, but item {record.id!r} of the pool is "
                    f"{record.text!r:.120}; give the rows in the pool's order, or with its ids",
                )
    _check_count(name, [line for line, _ in ordered], pool)

    others = [column for column in header if column != id_column and column not in repeated]
    chosen = chosen or _label_columns(name, others, ordered, pool, answers)
    candidates: dict[str, list[Prediction]] = {column: [] for column in chosen}
    for (line, row), record in zip(ordered, pool, strict=True):
        for column, made in candidates.items():
            try:
                made.append(answers.of(row.get(column), record))
            except InputError as error:
                cause = f"column {column!r} has {error}; fix it, or name the others in --columns"
                raise line_error(name, line, cause) from None
    if len(chosen) == 1 and fold(chosen[0]) in _UNNAMED:
        candidates = {stem: candidates[chosen[0]]}
    return CandidateFile(candidates, [column for column in others if column not in chosen])


def _check_count(name: str, lines: list[int], pool: Sequence[Record]) -> None:
    counts = f"{counted(len(lines), 'row')} for the pool's {counted(len(pool), 'item')}"
    if len(lines) < len(pool):
        raise InputError(f"{name} has {counts}; the first without one is {pool[len(lines)].id!r}")
    if len(lines) > len(pool):
        raise line_error(
            name, lines[len(pool)], f"the pool has no item for this row; there are {counts}"
        )


def _by_id(
    name: str, rows: list[tuple[int, Object]], column: str, pool: Sequence[Record]
) -> list[tuple[int, Object]]:
    known, found = {record.id for record in pool}, dict[str, tuple[int, Object]]()
    for line, row in rows:
        given = str(row.get(column, "")).strip()
        if given not in known:
            raise line_error(
                name,
                line,
                f"the pool has no item {given!r:.80}; its ids begin "
                f"{listing(record.id for record in pool[:3])}. "
                "To match rows by position, give --id-column none",
            )
        if given in found:
            raise line_error(
                name, line, f"item {given!r} is on line {found[given][0]} too; keep one"
            )
        found[given] = (line, row)
    if missing := next((record for record in pool if record.id not in found), None):
        raise InputError(
            f"{name} has no row for item {missing.id!r}; it covers {len(found):,} of the pool's "
            f"{counted(len(pool), 'item')}, and must cover all"
        )
    return [found[record.id] for record in pool]


def _repeats_item(column: str, record: Record) -> bool:
    return fold(column) in _TEXTS if record.fields is None else column in record.fields


def _agrees(cell: Any, column: str, record: Record) -> bool:
    written = "" if cell is None else str(cell)
    if record.fields is None:
        # The pool's text may join several columns, and may be spaced otherwise.
        return "".join(fold(written).split()) in "".join(fold(record.text).split())
    held = record.fields.get(column)
    if held is None or isinstance(held, str):
        return held is None or label_key(held) == label_key(written)
    readings = [exact_number(written.strip(), mark) for mark in ("point", "comma")]
    numbers = [float(number) for number in readings if number is not None]
    return not numbers or any(abs(number - held) <= 1e-4 * (1 + abs(held)) for number in numbers)


def _label_columns(
    name: str,
    columns: list[str],
    rows: list[tuple[int, Object]],
    pool: Sequence[Record],
    answers: CandidateLabels,
) -> list[str]:
    def fits(column: str, row: Object, record: Record) -> bool:
        try:
            answers.of(row.get(column), record)
        except InputError:
            return False
        return True

    sample = list(zip(rows[:200], pool, strict=False))
    fitting = [
        column
        for column in columns
        if 2 * sum(fits(column, row, record) for (_, row), record in sample) >= len(sample)
    ]
    if not fitting:
        raise InputError(
            f"{name}: none of the columns {listing(columns)} holds the project's labels; the first "
            "line must name the candidates, and --columns says which they are"
        )
    return [column for column in fitting if fold(column) not in _TRUTHS] or fitting


def _read_sentences(
    name: str,
    pool: Sequence[Record],
    task: TaskType,
    answers: CandidateLabels,
    options: ReadOptions,
) -> list[Prediction]:
    records, made = load([name], task, options).records, []
    for number, (given, record) in enumerate(zip(records, pool, strict=False), start=1):
        try:
            if given.words != record.words:
                raise InputError(f"the words {given.words!r:.120}, not {record.words!r:.120}")
            made.append(answers.of(given.label, record))
        except InputError as error:
            raise InputError(
                f"{name}: sentence {number} (item {record.id!r}) has {error}"
            ) from None
    if len(records) != len(pool):
        raise InputError(
            f"{name} has {counted(len(records), 'sentence')} and the pool {len(pool):,}; the first "
            f"without a match is number {len(made) + 1}"
        )
    return made
