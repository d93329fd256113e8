"""Appen, once Figure Eight and CrowdFlower: the full and the aggregated report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from labelworth.formats.layouts.crowd import Results, cell, own_column, read_results
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.tabular.layout import Layout, NamedRows

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_COMPANIONS = ("_gold", ":confidence", "_confidence", "_gold_reason")
"""Endings of the columns that Appen adds to a question's own. Nothing else marks a question."""


def _read(table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    own = [column for column in table.columns if not column.startswith("_")]
    questions = {c: c for c in own if any(c + ending in own for ending in _COMPANIONS)}
    added = {question + ending for question in questions for ending in ("", *_COMPANIONS)}
    results = Results(
        inputs={column: column for column in own if column not in added},
        questions=questions,
        id="_unit_id",
        worker="_worker_id",
        left_out=lambda row: "tainted answers" if cell(row, "_tainted").lower() == "true" else None,
        time=["_started_at", "_created_at"],
        page=["_worker_id", "_started_at"],
        separator="\n",
    )
    return read_results(table, results, task, options, report)


def _matches(columns: Sequence[str]) -> bool:
    respelled = own_column(columns, "_unit_id") and own_column(columns, "_tainted")
    return "_unit_id" in map(str.lower, columns) or bool(respelled)


LAYOUT = Layout("Appen", _matches, _read)
