"""Splitting CSV and its relatives into cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator

from labelworth.errors import InputError
from labelworth.formats import limits
from labelworth.formats.decoding import InputFile
from labelworth.formats.options import SOURCE_COLUMN, ReadOptions

Row = tuple[int, list[str]]
"""The line on which a row begins, and its cells."""

DELIMITERS = {
    "tab": "\t",
    "semicolon": ";",
    "comma": ",",
    "pipe": "|",
    "space": " ",
    "none": "\x1f",
}
_SAVED_AGAIN = re.compile(r'^\w\t"|\t"[^\t]*""[^\t]*"\t')
"""Web of Science quotes nothing, but a spreadsheet quotes the authors, or doubles a mark."""


def count_names(line: str, is_name: Callable[[str], bool]) -> int:
    """How many known names of columns a line holds, whatever its delimiter."""
    return sum(map(is_name, re.split('[\t;,|"]', line)))


def find_delimiter(
    file: InputFile, options: ReadOptions, is_name: Callable[[str], bool], spaces: bool
) -> str:
    """The delimiter that is stated, or else CleverCSV's. `spaces` allows it to be a space.

    CleverCSV sees only the header if there is a known one, since prose below it has commas too.
    """
    lines = file.first_lines(100) or [""]
    if options.delimiter is not None:
        delimiter = {**DELIMITERS, "\\t": "\t"}.get(options.delimiter.lower(), options.delimiter)
    elif declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        delimiter = declared[1]
    else:
        from clevercsv import Detector

        header = max(lines[:30], key=lambda line: count_names(line, is_name))
        sample = header if count_names(header, is_name) else "".join(lines)
        found = Detector().detect(sample[:5000].replace("\0", ""), "\t;,|" + " " * spaces)
        delimiter = (found.delimiter or "\t") if found else ""
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(
            f"{file.name}: it is not clear what separates the cells; give --delimiter one "
            f"character, or one of {', '.join(DELIMITERS)}"
        )
    return delimiter


def _holds_rows(cells: list[str]) -> bool:
    """Whether a cell has just the tabs and line breaks of some whole rows."""
    return any(0 < cell.count("\t") == cell.count("\n") * (len(cells) - 1) for cell in cells)


def _known_quotes(header: str, lines: list[str]) -> str | None:
    """The quoting of Web of Science's files, Toloka's and our own."""
    if "PT\tAU\t" in header:
        return "cells" if any(map(_SAVED_AGAIN.search, lines)) else "text"
    return "cells" if "INPUT:" in header or SOURCE_COLUMN in header else None


def split_rows(file: InputFile, delimiter: str, quotes: str | None) -> Iterator[Row]:
    """The rows that are not empty. Unless `quotes` is `text`, quoting is as in RFC 4180."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    spaced = delimiter == " "
    lines = file.first_lines(30)
    first = next((line for line in lines if delimiter in line), "")
    quotes = quotes or _known_quotes(first, lines)
    reader = csv.reader(
        (line.strip(" \t\r\n") + "\n" for line in file.lines()) if spaced else file.lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if quotes == "text" else csv.QUOTE_MINIMAL,
        skipinitialspace=spaced or first.count(delimiter) == first.count(delimiter + " ") > 0,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            # Many programs write tab-separated files without quoting, so marks may pair by chance.
            if delimiter == "\t" and not quotes and _holds_rows(cells):
                raise file.error_at(
                    line,
                    f"quotation marks join the lines up to {reader.line_num} into one row; give "
                    "--quotes text if they are ordinary characters, or else --quotes cells",
                )
            if "".join(cells).strip() and not (line == 1 and re.fullmatch("sep=.?", cells[0])):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell runs beyond the limit of {limits.LINE_CHARACTERS:,} characters"
        elif "end of data" in str(error):
            cause = "a quotation mark opens a cell and is never closed"
        else:
            cause = "text or a space follows the quotation mark that closes a cell"
        raise file.error_at(
            line,
            f"{cause}. Give --quotes text if the file's quotation marks are all ordinary "
            'characters, or else double those inside a quoted cell ("")',
        ) from None
