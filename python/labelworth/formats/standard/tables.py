"""CSV, TSV and spreadsheets."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError
from labelworth.formats.base import ROW_ITEMS, Format
from labelworth.formats.bibliography import reference_columns
from labelworth.formats.decoding import InputFile
from labelworth.formats.exported import Destination, Exported, Predicted
from labelworth.formats.files import atomic_bytes, cell_text
from labelworth.formats.layouts import read_known
from labelworth.formats.notation import notation_of
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.standard import plain
from labelworth.formats.tabular.columns import name_test
from labelworth.formats.tabular.delimited import count_names
from labelworth.formats.tabular.extra_columns import TableLayout, given_columns, unused_name
from labelworth.formats.tabular.grid import is_workbook, open_grid
from labelworth.formats.tabular.layout import NamedRows
from labelworth.formats.tabular.rows import read_grid, refuse_units

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType


def read_table(file: InputFile, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    """The rows of a delimited file or a spreadsheet."""
    # Spaces can separate cells only where no cell holds the text.
    grid = open_grid(file, options, report, spaces=not task.item_type.text_columns)
    table = NamedRows(file.name, grid.columns, grid.objects)
    title = reference_columns(grid.columns).get("title")
    if title and (first := next(grid.objects(Counter()), None)) and not first[1][title].strip():
        refuse_units(grid, options)  # A reference with a title may well be "in press".
    return read_known(table, task, options, report) or read_grid(grid, task, options, report)


def _resembles(file: InputFile, task: TaskType, options: ReadOptions) -> bool:
    """Whether a file is a table, and not lines of text."""
    stated = options.delimiter or options.text_columns or options.header_row
    if stated or not plain.FORMAT.suits(task):
        return True
    lines = [line for line in file.first_lines() if line.strip() and line[0] != "#"]
    if options.split or not lines:
        return False
    # Prose has commas too, so it takes two usual names, or one in a first row without gaps.
    names = [count_names(line, name_test(options)) for line in lines[:5]]
    named = max(names) > 1 or (names[0] and re.search(r"[\t;,|]\S", lines[0]))
    tabs = 2 * sum("\t" in line.lstrip() for line in lines) > len(lines)
    return bool(named or tabs) or options.label_column not in (None, "none")


Save = Callable[[Destination, Sequence[str], Iterable[Sequence[Any]]], int]
"""Writes a header and rows, and returns how many rows."""
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
"""The most that Excel takes below a header."""


def _save_sheet(to: Destination, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """Write a workbook in which no cell is a formula, and each reads back as it was."""
    from xlsxwriter import Workbook

    content, line = io.BytesIO(), 0
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("labels")
        sheet.freeze_panes(1, 0)
        for line, row in enumerate(chain([header], rows)):
            cells = [cell_text(value, to.raw) for value in row]
            too_long = max(map(len, cells)) > _CELL_CHARACTERS
            if too_long or line > _SHEET_ROWS or len(cells) > _SHEET_COLUMNS:
                raise InputError(
                    f"{to.path}: row {line + 1:,} does not fit a sheet of {_SHEET_ROWS:,} "
                    f"items, {_SHEET_COLUMNS:,} columns and {_CELL_CHARACTERS:,} characters in a "
                    "cell; write CSV instead"
                )
            for column, cell in enumerate(cells):
                if _is_exact_number(cell):
                    sheet.write_number(line, column, float(cell))
                elif cell:
                    sheet.write_string(line, column, cell)
    with atomic_bytes(to.path, inputs=to.inputs) as stream:
        stream.write(content.getbuffer())
    return line


def _is_exact_number(cell: str) -> bool:
    """Whether a cell is spelled as its number will be, unlike `007` and `1.50`."""
    plain = cell != "-0" and re.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9]{1,15})?", cell)
    return bool(plain) and f"{float(cell):.15g}" == cell


def _write(items: Iterable[Exported], to: Destination, save: Save) -> int:
    table = TableLayout(to)
    return save(to, table.header, map(table.row, items))


def _write_predictions(items: Iterable[Predicted], to: Destination, save: Save) -> int:
    added = [*notation_of(to.task).estimates(to.labels), "decision"]
    if notation_of(to.task).tag_columns:
        words = (
            [item.record.id, at, word, *probabilities, decision]
            for item in items
            for at, (word, probabilities, decision) in enumerate(
                zip(item.record.words or (), item.probabilities, item.decisions, strict=True), 1
            )
        )
        return save(to, ["id", "position", "word", *added], words)
    bare = ["id", *to.task.item_type.text_columns]
    columns = list(
        dict.fromkeys(c for source in to.sources for c in source.layout.get("columns", bare))
    )
    header = [unused_name(c, [*columns, *added]) if c in added else c for c in columns]

    def cells(item: Predicted) -> list[Any]:
        given = map(given_columns(item, to).get, columns)
        return [*given, *item.probabilities[0], notation_of(to.task).cell(item.decisions[0])]

    return save(to, [*header, *added], map(cells, items))


CSV = Format(
    "CSV",
    read_table,
    partial(_write, save=partial(Destination.write_rows, usual=",")),
    partial(_write_predictions, save=partial(Destination.write_rows, usual=",")),
    suffixes=(".csv",),
    holds=ROW_ITEMS,
    resembles=_resembles,
    writes_weights=True,
    writes_label_source=True,
)
TSV = Format(
    "TSV",
    read_table,
    partial(_write, save=partial(Destination.write_rows, usual="\t")),
    partial(_write_predictions, save=partial(Destination.write_rows, usual="\t")),
    suffixes=(".tsv",),
    holds=ROW_ITEMS,
    writes_weights=True,
    writes_label_source=True,
)
WORKBOOK = Format(
    "a spreadsheet",
    read_table,
    partial(_write, save=_save_sheet),
    partial(_write_predictions, save=_save_sheet),
    suffixes=(".xlsx",),
    read_suffixes=(".xls", ".ods"),
    writes_weights=True,
    writes_label_source=True,
    holds=ROW_ITEMS,
    recognises=lambda file, task, options: is_workbook(file),
)
