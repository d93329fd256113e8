"""Amazon Mechanical Turk: the results of a batch, and the file from which one is published."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth.formats.cells import decoded
from labelworth.formats.files import write_csv
from labelworth.formats.layouts.crowd import (
    BATCH_COLUMNS,
    Results,
    cell,
    own_column,
    prefixed,
    read_results,
)
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.tabular.layout import Layout, NamedRows
from labelworth.formats.tabular.objects import Object

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_INPUT, _ANSWER = "Input[._ ]", "Answer[._ ]"
_FORM = "Answer.taskAnswers"
_ESCAPED = re.compile(r"""[&<>"'\r\n\t\U00010000-\U0010ffff]|^(?:\s|[-=+@＝＋－＠])""")


def _flattened(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, value
        return
    for key, part in value.items():
        yield from _flattened(part, f"{name}.{key}")


def _with_questions(row: Object) -> Object:
    """The row with a column for each question.

    A `crowd-form` may put all its answers in one cell of JSON, and gives each radio button or
    checkbox as true or false: under `question.option`, or `option.on` if it has no value.
    """
    row = dict(row)
    if isinstance(form := decoded(row.pop(_FORM, None)), list):
        for part in form:
            row.update(_flattened(part, "Answer"))
    for column in list(prefixed(row, _ANSWER).values()):
        question, _, option = column.rpartition(".")
        ticked = str(row[column]).lower()
        if "." in question and option != "label" and ticked in ("true", "false"):
            if option == "on":
                question, option = "Answer.choice", question.partition(".")[2]
            if isinstance(row.setdefault(question, []), list):
                row[question] += [option] * (ticked == "true")
                del row[column]
    return row


def _left_out(row: Object) -> str | None:
    # `Reject` is where a requester marks, in the same file, the work that is to be rejected.
    status = cell(row, "AssignmentStatus").lower()
    marked = status != "approved" and cell(row, "Reject")
    return "rejected answers" if status == "rejected" or marked else None


def _read(table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    def rows(counts: Counter[str]) -> Iterator[tuple[int, Object]]:
        return ((line, _with_questions(row)) for line, row in table.rows(counts))

    filled = {key: None for _, row in rows(Counter()) for key in row if row[key] not in ("", None)}
    results = Results(
        inputs=prefixed(table.columns, _INPUT),
        questions=prefixed(filled, _ANSWER) or prefixed(table.columns, _ANSWER),
        id="HITId",
        worker="WorkerId",
        left_out=_left_out,
        time=["WorkTimeInSeconds"],
        separator="|",
        decode=html.unescape,
    )
    columns = list(dict.fromkeys([*table.columns, *filled]))
    return read_results(NamedRows(table.name, columns, rows), results, task, options, report)


def write_batch(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write the input of a project whose template shows `${text}`.

    Mechanical Turk pastes each cell into HTML as it is, and refuses characters of four bytes. So
    those, markup and the start of a formula become character references.
    """
    cells = (
        [_ESCAPED.sub(lambda found: f"&#{ord(found[0])};", row[name]) for name in BATCH_COLUMNS]
        for row in rows
    )
    write_csv(path, BATCH_COLUMNS, cells, delimiter=",")


def _matches(columns: Sequence[str]) -> bool:
    if own_column(columns, "HITId"):
        return bool(prefixed(columns, _INPUT))
    return "WorkerId" in columns and bool(prefixed(columns, r"Input\."))


LAYOUT = Layout("Mechanical Turk", _matches, _read)
