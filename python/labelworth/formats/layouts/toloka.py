"""Toloka: a pool's results, aggregated or not, and the file from which its tasks are uploaded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth.formats.files import unguard, write_csv
from labelworth.formats.layouts.crowd import BATCH_COLUMNS, Results, cell, prefixed, read_results
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.tabular.layout import Layout, NamedRows
from labelworth.formats.tabular.objects import Object

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType


def _left_out(row: Object) -> str | None:
    status = cell(row, "ASSIGNMENT:status").lower()
    return f"{status} answers" if status in ("rejected", "skipped", "expired", "active") else None


def _read(table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    questions = prefixed(table.columns, "OUTPUT:") or prefixed(table.columns, "GOLDEN:")
    results = Results(
        inputs=prefixed(table.columns, "INPUT:"),
        questions=questions,
        id="ASSIGNMENT:task_id",
        worker="ASSIGNMENT:worker_id",
        left_out=_left_out,
        time=["ASSIGNMENT:started", "ASSIGNMENT:submitted"],
        page=["ASSIGNMENT:assignment_id", "ASSIGNMENT:worker_id", "ASSIGNMENT:started"],
        decode=unguard,
    )
    options = options if questions else replace(options, label_column="none")
    return read_results(table, results, task, options, report)


def write_batch(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write the tasks of a project with the input fields `id`, `text` and `batch`."""
    cells = ([row[name] for name in BATCH_COLUMNS] for row in rows)
    write_csv(path, [f"INPUT:{name}" for name in BATCH_COLUMNS], cells, delimiter="\t")


LAYOUT = Layout("Toloka", lambda columns: bool(prefixed(columns, "INPUT:")), _read)
