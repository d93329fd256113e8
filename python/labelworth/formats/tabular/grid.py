"""A table of text cells under a header, from a delimited file or a spreadsheet."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from labelworth.errors import InputError, listing
from labelworth.formats import limits
from labelworth.formats.amounts import MISSING, is_number
from labelworth.formats.decoding import InputFile, line_error
from labelworth.formats.files import guard, unguard
from labelworth.formats.isolated_readers import read_sheet
from labelworth.formats.isolation import DamagedFileError, read_isolated
from labelworth.formats.labels import TOTALS, fold
from labelworth.formats.options import SOURCE_COLUMN, FileReport, ReadOptions, counted
from labelworth.formats.tabular.columns import name_test
from labelworth.formats.tabular.delimited import DELIMITERS, Row, find_delimiter, split_rows


def is_workbook(file: InputFile) -> bool:
    """Whether the file begins as a spreadsheet file does."""
    return file.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def sheet_rows(file: InputFile, sheet: str | None, report: FileReport) -> list[Row]:
    """The rows of one sheet that are not empty, with every cell as text."""
    try:
        lines = read_isolated(file, partial(read_sheet, name=file.name, sheet=sheet))
    except DamagedFileError as error:
        raise InputError(
            f"{file.name} is not a spreadsheet that can be read ({error}); if it is an archive, "
            "unpack it, and if it is huge, damaged or has a password, save it again as CSV"
        ) from None
    *rows, (chosen, notes) = map(json.loads, lines)
    report.description += [f"sheet {chosen!r}"] if chosen else []
    report.notes += notes
    return [(line, cells) for line, cells in rows]


_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 50_000
_MOST_TITLE_ROWS = 30


@dataclass
class Grid:
    """Named columns, and rows that can be gone through any number of times."""

    name: str
    columns: list[str]
    header: Row | None
    delimiter: str
    all_rows: Callable[[], Iterator[Row]]
    after: int = 0
    """The last line above the items."""
    guarded: bool = False
    """Whether we wrote the file, with apostrophes before formulas."""

    def rows(self, needed: int = 0, counts: Counter[str] | None = None) -> Iterator[Row]:
        """The rows under the header, of equal width. Each must have `needed` cells of its own."""
        width = len(self.columns)
        after, names = self.after, self.header and self.header[1]
        for line, cells in self.all_rows():
            if line <= after:
                continue
            if cells == names and width > 1:
                if counts is not None:
                    counts["repeats of the header left out"] += 1
                continue
            if len(cells) != width:
                if len(cells) < needed or "".join(cells[width:]).strip():
                    raise line_error(
                        self.name,
                        line,
                        f"this row has {counted(len(cells), 'cell')}, but the table has "
                        f"{counted(width, 'column')}. Put quotation marks around a cell that holds "
                        "the delimiter or a line break, or check --delimiter and --header-row",
                    )
                cells = (cells + [""] * width)[:width]
            yield line, [unguard(cell) for cell in cells] if self.guarded else cells

    def objects(self, counts: Counter[str]) -> Iterator[tuple[int, dict[str, str]]]:
        """The rows by column name, without a row of totals or the end of a Markdown block."""
        for line, cells in self.rows(0, counts):
            if cells[0].lower() not in (*TOTALS, "```") or any(
                map(str.isalpha, "".join(cells[1:]))
            ):
                yield line, dict(zip(self.columns, cells, strict=True))
            else:
                counts[f"rows of only {cells[0]!r} and numbers left out"] += 1

    def sample(self) -> list[list[str]]:
        """The first rows."""
        most = max(20, min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(self.columns), 1)))
        return [cells for _, cells in islice(self.rows(), most)]


def raw_rows(
    file: InputFile,
    options: ReadOptions,
    report: FileReport,
    is_name: Callable[[str], bool],
    spaces: bool,
) -> tuple[Callable[[], Iterator[Row]], str]:
    """A function that yields the rows that are not empty, titles included; and the delimiter."""
    if is_workbook(file):
        return sheet_rows(file, options.sheet, report).__iter__, ""
    delimiter = find_delimiter(file, options, is_name, spaces)
    return partial(split_rows, file, delimiter, options.quotes), delimiter


def _width(cells: list[str]) -> int:
    """The width of a row without its empty last cells."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def heads_numbers(cells: list[str], below: list[list[str]]) -> list[str]:
    """The filled cells of a row that stand above columns of numbers."""

    def numeric(at: int) -> bool:
        column = ("".join(row[at : at + 1]).strip().lower() for row in below[:50])
        values = [value for value in column if value not in MISSING]
        return bool(values) and all(map(is_number, values))

    return [cell.strip() for at, cell in enumerate(cells[:200]) if cell.strip() and numeric(at)]


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for none."""
    return cell.lower() not in MISSING and not is_number(cell)


def _find_header(
    name: str, rows: list[Row], is_name: Callable[[str], bool], options: ReadOptions
) -> Row | None:
    """The row with known names, or a first row with words above numbers.

    A first row is an item if it holds only numbers, a label, or a value that recurs in its column.
    """

    def recurs(cells: list[str], at: int) -> bool:
        column = (fold(row[at]) for _, row in rows if at < len(row) and row != cells)
        return fold(cells[at]) != "" and fold(cells[at]) in column

    def names(row: Row) -> int:
        known = sum(is_name(cell) and not recurs(row[1], at) for at, cell in enumerate(row[1]))
        return min(known, 2) if known > 1 or row in full else 0

    width = Counter(_width(cells) for _, cells in rows).most_common(1)[0][0]
    full = list(islice((row for row in rows if _width(row[1]) >= width), 4))
    top = [row for row in rows[:_MOST_TITLE_ROWS] if row[0] <= full[-1][0]]
    if names(header := max(top, key=names)):
        return header
    line, cells = full[0]
    is_header = any(map(is_word, heads_numbers(cells, [row for at, row in rows if at > line])))
    is_item = not any(map(is_word, cells))
    is_item |= any(recurs(cells, at) for at in range(min(len(cells), 200)))
    is_item |= not set(map(fold, options.labels)).isdisjoint(map(fold, cells))
    is_item &= not {"0", "1", "2"} <= set(cells[:4])  # A data frame without names numbers them.
    if is_header == is_item:
        raise line_error(
            name,
            line,
            f"{listing(cells, 5):.200} may be a header or an item; say which with --header-row "
            f"{line} or --no-header, and check --delimiter",
        )
    return full[0] if is_header else None


def _names(header: list[str], width: int) -> list[str]:
    names: dict[str, None] = {}
    for at in range(width):
        given = " ".join(header[at].split()) if at < len(header) else ""
        name = given or f"column{at + 1}"
        while name in names:
            name = f"{name}_{at + 1}"
        names[name] = None
    return list(names)


def open_grid(
    file: InputFile,
    options: ReadOptions,
    report: FileReport,
    *,
    spaces: bool = False,
    ours: bool = False,
) -> Grid:
    """The table in a file. `ours` says that we wrote it, even if nothing in it shows that."""
    is_name = name_test(options)
    options = replace(options, quotes=options.quotes or "cells") if ours else options
    all_rows, delimiter = raw_rows(file, options, report, is_name, spaces)
    stated = options.header_row
    later = (row for row in all_rows() if row[0] >= (stated or 0))
    rows = list(islice(later, 2 * _MOST_TITLE_ROWS))
    if sum(len(cells) for _, cells in rows) < _SAMPLE_CELLS:
        rows += islice(later, 300 - len(rows))
    if not rows:
        return Grid(file.name, [], None, delimiter, list[Row]().__iter__)
    if (widest := max(len(cells) for _, cells in rows)) > limits.COLUMNS:
        raise InputError(
            f"{file.name} has {widest:,} columns, and the limit is {limits.COLUMNS:,}; check "
            "--delimiter"
        )
    if stated is None:
        header = _find_header(file.name, rows, is_name, options)
    else:
        header = rows[0] if stated else None
    if header:
        below = [cells for line, cells in rows if line > header[0]]
        # A column with no name counts if the header has a cell for it and a row fills it.
        width = max([_width(header[1]), *(min(_width(row), len(header[1])) for row in below)])
        if titles := [line for line, _ in rows if line < header[0]]:
            report.notes.append(
                f"the header is on line {header[0]}; {counted(len(titles), 'row')} above it left "
                "out"
            )
    else:
        usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        width = max(min(usual, _width(cells)) for _, cells in rows)
        line = next(line for line, cells in rows if _width(cells) >= min(width, 2))
        if line > rows[0][0] and stated is None and not options.first_row:
            raise file.error_at(
                rows[0][0],
                f"{listing(rows[0][1], 5):.200} may be a title or an item; say where the items "
                f"begin, with --first-row {rows[0][0]} or --first-row {line}",
            )
    after = max(header[0] if header else 0, (options.first_row or 0) - 1)
    if delimiter and width > 1:
        names = {mark: name for name, mark in DELIMITERS.items()}
        report.description.append(f"{names.get(delimiter, repr(delimiter))}-separated")
    report.description += ["one column"] * (width == 1) + ["no header"] * (not header)
    columns = _names(header[1] if header else [], width)
    grid = Grid(file.name, columns, header, delimiter, all_rows, after)
    predictions = columns[-1] == "decision" and any(name[:2] == "p_" for name in columns)
    if not options.raw and (ours or predictions or SOURCE_COLUMN in columns):
        # An export made with --raw shows itself by a formula that has no guard.
        cells = (cell for _, row in all_rows() for cell in row if cell[:1] != "'")
        grid.guarded = ours or all(guard(cell) == cell for cell in cells)
        if grid.guarded:
            grid.columns = [unguard(name) for name in columns]
    return grid
