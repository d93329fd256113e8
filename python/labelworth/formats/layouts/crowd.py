"""What crowd platforms' results share: a row for each worker's answer to an item."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError, listing
from labelworth.formats.labels import column_key, label_key
from labelworth.formats.notation import notation_of
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.tabular.columns import LABEL_NAMES, text_columns, usual_name
from labelworth.formats.tabular.layout import NamedRows
from labelworth.formats.tabular.objects import InputRow, Object
from labelworth.formats.tabular.rows import read_rows

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

BATCH_COLUMNS = ("id", "text", "batch")
"""What we send to a platform, and get back among its inputs."""
_SECONDS = "working seconds"
_REMARKS = ("comment", "comments", "feedback", "notes", "submit")


@dataclass(frozen=True)
class Results:
    """Where one platform's table keeps each thing. Columns that the table lacks are ignored."""

    inputs: Mapping[str, str]
    """The columns that describe the item, by their names without the platform's prefix."""
    questions: Mapping[str, str]
    """The same for the columns of answers."""
    id: str
    worker: str
    left_out: Callable[[Object], str | None]
    """Why a row's answer does not count, as a phrase such as `rejected answers`."""
    time: Sequence[str]
    """The column of the seconds that a row's page took, or those of its start and end."""
    page: Sequence[str] = ()
    """The columns that rows of one page have in common. They share its time evenly."""
    separator: str = ""
    """What lies between the ticked boxes of one answer."""
    decode: Callable[[str], str] = str
    """Reverses what was done to the cells of a batch of ours."""


def prefixed(columns: Iterable[str], prefix: str) -> dict[str, str]:
    """The columns whose names begin with that pattern, by the rest of their names."""
    found = ((re.match(prefix, column, re.IGNORECASE), column) for column in columns)
    return {column[start.end() :]: column for start, column in found if start}


@lru_cache(maxsize=2**12)
def _letters(name: str) -> str:
    """Equal for `HITId` and the `hit_id` that R or pandas scripts make of it."""
    return re.sub(r"[\W_]", "", name.casefold())


def own_column(columns: Iterable[str], name: str) -> str | None:
    """The column that a platform calls so, however it has been respelled since."""
    found = [column for column in columns if _letters(column) == _letters(name)]
    return name if name in found else next(iter(found), None)


def cell(row: Object, name: str) -> str:
    """A cell of the platform's own, as text."""
    value = row.get(name if name in row else own_column(row, name) or "")
    return "" if value is None else str(value).strip()


def working_seconds(row: Object, columns: Sequence[str], counts: Counter[str]) -> float | None:
    """The seconds in one column, or between the times in two: in ISO form, or as Appen has them."""
    cells = [cell(row, name) for name in columns]
    if not all(cells):
        return None
    for parse in (datetime.fromisoformat, lambda x: datetime.strptime(x, "%m/%d/%Y %H:%M:%S")):
        with suppress(ValueError, TypeError):
            times = [parse(text) for text in cells] if len(cells) == 2 else None
            seconds = (times[1] - times[0]).total_seconds() if times else float(cells[0])
            if 0 <= seconds < float("inf"):
                return seconds
    counts[f"unreadable working times in {listing(columns, 2)}, left out"] += 1
    return None


def question_column(
    name: str, questions: Mapping[str, str], task: TaskType, options: ReadOptions
) -> str | None:
    """The column of the question to read: the one named, the only one, or one with a usual name."""
    if wanted := options.label_column:
        short = {key.partition(".")[0]: column for key, column in [*questions.items()][::-1]}
        return {**short, **questions}.get(wanted, wanted)
    asked = [key for key in questions if column_key(key) not in _REMARKS] or list(questions)
    usual = [
        x for x in asked if column_key(x.partition(".")[0]) in LABEL_NAMES[task.item_type.holds]
    ]
    if len(found := usual or asked) > 1 and not options.ignore_labels:
        raise InputError(
            f"{name} has answers to several questions; give --label-column one of "
            f"{listing([questions[key] for key in found], 30)}"
        )
    return questions[found[0]] if found else None


def read_results(
    table: NamedRows, results: Results, task: TaskType, options: ReadOptions, report: FileReport
) -> Parsed:
    """The items, each with the answers that count. An item stays even if none of them does."""
    inputs, present = results.inputs, {column_key(column): column for column in table.columns}
    ours = inputs.keys() == set(BATCH_COLUMNS)
    own_id = inputs["id"] if "id" in inputs and (ours or options.answers_only) else None
    id_column = options.id_column or own_id or own_column(table.columns, results.id)
    worker = options.worker_column or own_column(table.columns, results.worker)
    label = question_column(table.name, results.questions, task, options)
    texts = [inputs.get(name, name) for name in options.text_columns]
    if task.item_type.has_words and not texts and inputs.keys() != {"id"}:
        free = [key for key, column in inputs.items() if key != "id" and column != label]
        texts = [inputs[key] for key in text_columns(table.name, free)]
    label = label or usual_name(list(inputs.values()), LABEL_NAMES[task.item_type.holds])
    if label is None and not options.answer_columns and not options.ignore_labels:
        raise InputError(
            f"{table.name}: it is not clear which column holds the answers; give --label-column "
            f"one of {listing([c for c in inputs.values() if c not in texts], 30)}, or `none`"
        )
    options = replace(
        options,
        text_columns=texts,
        label_column=label,
        id_column=inputs.get(id_column or "", id_column),
        worker_column=worker,
        seconds_column=options.seconds_column or _SECONDS,
        exclude_columns=[inputs.get(name, name) for name in options.exclude_columns],
    )
    stated = [*texts, label, options.id_column, worker, options.confidence_column]
    stated += [options.seconds_column, *options.answer_columns, *options.exclude_columns]
    keys = {column_key(name) for name in [*inputs.values(), *stated] if name}
    kept = [column for column in table.columns if column_key(column) in keys]
    answer = present.get(column_key(label or ""), "")
    given = set(map(label_key, options.labels))

    def page(row: Object) -> tuple[str, ...]:
        return tuple(cell(row, name) for name in results.page)

    sizes = Counter(page(row) for _, row in table.rows(Counter())) if results.page else Counter()

    def ticked(value: Any) -> Any:
        several = (
            isinstance(value, str) and results.separator and results.separator in value.strip()
        )
        if several and label_key(value) not in given and not notation_of(task).span_keys:
            return value.strip().split(results.separator)
        return value

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for line, whole in table.rows(counts):
            row = {column: whole.get(column) for column in kept}
            if not any(cell(whole, column) for column in inputs.values()):
                counts["rows without any input left out"] += 1
                continue
            if ours:
                for column in map(inputs.__getitem__, BATCH_COLUMNS):
                    row[column] = results.decode(str(row[column] or ""))
                row["batch"] = row.pop(inputs["batch"])
            if reason := results.left_out(whole):
                counts[f"{reason} left out"] += 1
            if answer:
                row[answer] = None if reason else ticked(row[answer])
            seconds = working_seconds(whole, results.time, counts)
            row[_SECONDS] = seconds and round(seconds / (sizes[page(whole)] or 1), 3)
            yield InputRow(line, row)

    source, records = read_rows(table.name, rows, task, options, report)
    source.layout["assigned_ids"] = id_column == own_column(table.columns, results.id)
    return source, records
