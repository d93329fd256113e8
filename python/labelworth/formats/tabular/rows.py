"""Reading a table's rows, or objects with named values, as items."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import pydantic_core

from labelworth.errors import InputError, listing
from labelworth.formats.amounts import is_number
from labelworth.formats.decoding import line_error
from labelworth.formats.labels import TOTALS, fold
from labelworth.formats.limits import COLUMNS
from labelworth.formats.notation import notation_of
from labelworth.formats.options import SOURCE_COLUMN, FileReport, Parsed, ReadOptions
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.tabular.columns import choose_roles, find_column, usual_name
from labelworth.formats.tabular.converting import RowConverter, RowSource
from labelworth.formats.tabular.grid import Grid, heads_numbers, is_word
from labelworth.formats.tabular.objects import ORIGINAL, InputRow, Object
from labelworth.text.splitting import joined

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_WORD = ("word", "token", "form")
_SENTENCE = ("sentence #", "sentence id", "sent id", "sentence", "sent")


def _has_word_rows(grid: Grid, options: ReadOptions) -> bool:
    """Whether a table for tagging or spans has a word a row, and not a sentence."""
    texts = options.text_columns or usual_name(grid.columns, ["text"])
    return usual_name(grid.columns, _WORD) is not None and not texts


def _read_word_rows(grid: Grid, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    """A sentence ends at an empty row, and where the column that names sentences changes."""
    columns = grid.columns
    word = columns.index(usual_name(columns, _WORD) or "")
    label, key = usual_name(columns, notation_of(task).tag_columns), usual_name(columns, _SENTENCE)
    if options.label_column not in (None, "none"):
        label = find_column(grid.name, columns, options.label_column or "", "--label-column")
    if options.id_column not in (None, "none"):
        key = find_column(grid.name, columns, options.id_column or "", "--id-column")
    elif key is None and usual_name(columns, ["position"]):
        key = usual_name(columns, ["id"])
    report.description.append("one word a row")
    report.columns = {
        "words": [columns[word]],
        "label": [label] if label else [],
        "id": [key] if key else [],
    }

    def sentences() -> Iterator[list[tuple[int, list[str]]]]:
        held: list[tuple[int, list[str]]] = []
        current = ""
        for line, cells in grid.rows(word + 1, report.counts):
            name = cells[columns.index(key)].strip() if key else ""
            if held and (name not in ("", current) or (not key and line > held[-1][0] + 1)):
                yield held
                held = []
            current = name or current
            if cells[word].strip():
                held.append((line, cells))
            else:
                report.counts["rows without any word left out"] += 1
        if held:
            yield held

    def record(rows: list[tuple[int, list[str]]]) -> tuple[int, Record]:
        words = [cells[word].strip() for _, cells in rows]
        given = [cells[columns.index(label)].strip() for _, cells in rows] if label else []
        tags = [None if tag in ("", "_") else tag for tag in given]
        text, offsets = joined(words)
        name = rows[0][1][columns.index(key)].strip() if key else ""
        return rows[0][0], Record(name, text, words, offsets, label=tags if any(tags) else None)

    return SourceFile(grid.name, "text"), map(record, sentences())


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def refuse_units(grid: Grid, options: ReadOptions) -> None:
    """Stop at a first row that has no number where all the others do, as a row of units has."""
    if not grid.header or options.first_row or SOURCE_COLUMN in grid.columns:
        return
    (line, cells), *below = islice(grid.rows(), 51)
    heads = heads_numbers(cells, [row for _, row in below])
    filled = [cell.strip() for cell in cells if cell.strip()]
    telling = heads and (any(map(is_word, heads)) or heads == filled)
    if telling and not any(map(is_number, heads)):
        raise line_error(
            grid.name,
            line,
            f"{listing(heads, 5):.200} stands above numbers, so this row may be units or an item; "
            f"say where the items begin, with --first-row {below[0][0]} or --first-row {line}",
        )


def read_grid(grid: Grid, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    """The rows of a delimited file or a spreadsheet."""
    if notation_of(task).tag_columns and _has_word_rows(grid, options):
        return _read_word_rows(grid, task, options, report)
    columns = grid.columns
    sample = [dict(zip(columns, cells, strict=True)) for cells in grid.sample()]
    source = SourceFile(grid.name, "table", {"columns": columns, "header": grid.header is not None})
    if not sample:
        return source, iter(())
    refuse_units(grid, options)
    roles = choose_roles(
        grid.name, columns, sample, task, options, report, grid.header is not None, in_order=True
    )
    # Some programs leave out a row's empty last cells, but a row without its text is broken.
    essential = set(roles.text[:1] or roles.features)
    needed = max((at for at, name in enumerate(columns, 1) if name in essential), default=0)

    places = {name: at for at, name in enumerate(columns)}
    features = [places.pop(name) for name in roles.features]
    pick = itemgetter(*features, 0)

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for line, cells in grid.rows(needed, counts):
            row = {name: cells[at] for name, at in places.items()}
            # A table's total has no label. Among texts it has no text, and may sum the labels.
            telling = roles.text or [roles.label or ""]
            if cells[0].lower() in TOTALS and not all(cells) and not any(map(row.get, telling)):
                counts[f"rows of totals ({cells[0]!r}) left out"] += 1
            else:
                yield InputRow(line, row, None, cells, pick(cells)[:-1] if features else None)

    converter = RowConverter(source, task, roles, sample, rows, options, report, grid.delimiter)
    return source, converter.records(lambda read: pydantic_core.to_json(read.original).decode())


def read_rows(
    name: str,
    objects: RowSource,
    task: TaskType,
    options: ReadOptions,
    report: FileReport,
    unused: Collection[str] = (),
) -> Parsed:
    """Records from objects whose values are JSON's. The `unused` keys are kept for export."""
    span_keys, table = notation_of(task).span_keys, not task.item_type.text_columns
    has_fields = table or options.field_kinds or options.feature_columns
    spellings: dict[str, str] = {}
    usual: dict[str, str] = {}
    nested: Object = {}

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for read in objects(counts):
            row = read.row
            if has_fields and isinstance(fields := row.get("fields"), dict):
                row = {k: v for k, v in row.items() if k != "fields" and (k != "text" or not table)}
                fields = {f"field_{k}" if k in row else k: v for k, v in fields.items()}
                nested.update(fields)
                row |= fields
            if not spellings.keys() >= row.keys():
                for key in row:
                    spellings.setdefault(key, usual.setdefault(fold(key), key))
            if len(usual) < len(spellings):
                renamed = {spellings[key]: value for key, value in row.items()}
                row = renamed if len(renamed) == len(row) else row
            yield read if row is read.row else replace(read, row=row)

    # A key may first appear far down, as the label does in a file that is partly labelled.
    keys: dict[str, Any] = {}
    sample: list[Object] = []
    for read in rows(Counter()):
        if len(sample) < 1000 or not keys.keys() >= read.row.keys():
            keys.update(read.row)
            sample.append(read.row)
            if len(keys) > COLUMNS:
                raise InputError(
                    f"{name} has more than {COLUMNS:,} different keys, which is the limit"
                )
    source = SourceFile(name, "json", {"columns": list(keys), "header": True})
    if options.offsets:
        source.layout["offsets"] = options.offsets
    if not sample:
        return source, iter(())
    apart = {*span_keys, *unused} - {options.label_column, *options.answer_columns}
    columns = [key for key in keys if key not in apart]
    if not columns:
        raise InputError(
            f'{name} holds no text; each item must be an object such as {{"text": "..."}}'
        )
    roles = choose_roles(name, columns, sample, task, options, report)
    if table and nested and options.field_kinds is None and not options.feature_columns:
        # Our own export keeps a row's features apart from its other columns.
        report.columns["export only"] += [key for key in roles.features if key not in nested]
        roles.features[:] = [key for key in roles.features if key in nested]
    report.columns["label"] += [key for key in span_keys if key in keys and key != roles.label]
    report.columns["export only"] += [key for key in unused if key in keys and key in apart]
    converter = RowConverter(source, task, roles, sample, rows, options, report)
    return source, converter.records(_raw)


def _raw(read: InputRow) -> str:
    return _encode(read.row if read.original is None else read.row | {ORIGINAL: read.original})
