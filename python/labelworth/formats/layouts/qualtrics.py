"""Qualtrics: a survey's responses, under a header of two or three rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice
from typing import TYPE_CHECKING

from labelworth.errors import InputError, listing
from labelworth.formats.labels import column_key
from labelworth.formats.layouts.crowd import cell, own_column, working_seconds
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.tabular.columns import find_column, usual_name
from labelworth.formats.tabular.layout import Layout, NamedRows
from labelworth.formats.tabular.objects import InputRow, Object
from labelworth.formats.tabular.rows import read_rows

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_DURATION = "Duration (in seconds)"
_ABOUT_RESPONSES = (
    *("StartDate", "EndDate", "Status", "IPAddress", "Progress", _DURATION, "Finished"),
    *("RecordedDate", "ResponseId", "RecipientLastName", "RecipientFirstName", "RecipientEmail"),
    *("ExternalReference", "LocationLatitude", "LocationLongitude", "DistributionChannel"),
    "UserLanguage",
)
_NOT_REAL = re.compile(r"preview|test|spam|^(?:1|2|8|9|12|17|40)$")
"""Values of `Status`, as words or codes."""


def _is_heading(row: Object) -> bool:
    """Whether a row holds the questions' wording or their import ids."""
    named = column_key(cell(row, "ResponseId")).replace(" ", "") == "responseid"
    return named or cell(row, "ResponseId").startswith('{"ImportId"')


def _responses(table: NamedRows, counts: Counter[str]) -> Iterator[tuple[int, Object]]:
    for line, row in table.rows(counts):
        status, channel = (cell(row, name).lower() for name in ("Status", "DistributionChannel"))
        if _is_heading(row):
            continue
        if _NOT_REAL.search(status) or channel in ("preview", "test"):
            counts["previews, tests and spam left out"] += 1
        else:
            yield line, row


def _matching(name: str, columns: Sequence[str], patterns: Sequence[str]) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        some = [column for column in columns if fnmatchcase(column.lower(), pattern.lower())]
        found += some or [find_column(name, columns, pattern, "--question-columns")]
    return list(dict.fromkeys(found))


def _read_questions(
    table: NamedRows, asked: list[str], task: TaskType, options: ReadOptions, report: FileReport
) -> Parsed:
    """Each question is an item, and each respondent a worker."""
    questions = _matching(table.name, asked, options.question_columns)
    wording = next((row for _, row in islice(table.rows(Counter()), 1) if _is_heading(row)), None)
    if wording is None:
        raise InputError(f"{table.name} lacks its second row, with the questions; export it again")
    wanted = options.worker_column or own_column(table.columns, "ResponseId") or ""
    worker = find_column(table.name, table.columns, wanted, "--worker-column")

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for line, row in _responses(table, counts):
            duration = working_seconds(row, [_DURATION], counts)
            answered = sum(bool(cell(row, question)) for question in questions)
            seconds = duration and round(duration / max(answered, 1), 3)
            for question in questions:
                said = {"label": row[question], "worker": row[worker], "seconds": seconds}
                yield InputRow(line, {"id": question, "text": wording[question]} | said)

    options = replace(options, worker_column="worker", seconds_column="seconds")
    return read_rows(table.name, rows, task, options, report)


def _read(table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    own = [column for column in table.columns if own_column(_ABOUT_RESPONSES, column)]
    asked = [column for column in table.columns if column not in own]
    if options.question_columns:
        source, records = _read_questions(table, asked, task, options, report)
        source.layout["assigned_ids"] = True
        return source, records
    named = options.text_columns or options.like or usual_name(asked, ["text"])
    if task.item_type.has_words and not named and len(asked) > 1:
        raise InputError(
            f"{table.name} is a survey. If each response is an item, give --text-column; if each "
            f"question is, give --question-columns. The questions are {listing(asked, 30)}"
        )
    key = None if options.worker_column else own_column(own, "ResponseId")
    options = replace(
        options,
        id_column=options.id_column or key,
        exclude_columns=[*options.exclude_columns, *own],
    )

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        return (InputRow(line, row) for line, row in _responses(table, counts))

    return read_rows(table.name, rows, task, options, report)


def _matches(columns: Sequence[str]) -> bool:
    dated = own_column(columns, "StartDate") or own_column(columns, "RecordedDate")
    return bool(dated and own_column(columns, "ResponseId"))


LAYOUT = Layout("Qualtrics", _matches, _read)
