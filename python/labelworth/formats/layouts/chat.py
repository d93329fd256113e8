"""A language model's files: conversations for fine-tuning, and the replies of a batch job."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError
from labelworth.formats.cells import decoded, nested
from labelworth.formats.decoding import errors_at
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.tabular.columns import LABEL_NAMES, usual_name
from labelworth.formats.tabular.layout import Layout, NamedRows
from labelworth.formats.tabular.objects import InputRow, objects_in
from labelworth.formats.tabular.rows import read_rows

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType


def _text(content: Any) -> Any:
    """A message's content, which may come in parts."""
    if not isinstance(content, list):
        return content
    return "\n".join(text for part in content if isinstance(text := nested(part, "text"), str))


def _read_chat(
    table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport
) -> Parsed:
    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for line, row in table.rows(counts):
            with errors_at(table.name, line):
                turns = objects_in(decoded(row.get("messages")), "messages")
            asked = [at for at, turn in enumerate(turns) if turn.get("role") == "user"]
            if len(asked) > 1:
                counts["conversations of which only the last exchange is read"] += 1
            last = reversed(turns[asked[-1] :] if asked else [])
            said = {str(turn.get("role")): _text(turn.get("content")) for turn in last}
            yield InputRow(line, row | {role: said.get(role) for role in ("user", "assistant")})

    options = replace(options, text_columns=options.text_columns or ["user"])
    labelled = options.label_column or usual_name(table.columns, LABEL_NAMES["text"])
    if not (labelled or options.answer_columns or "assistant" in options.text_columns):
        options = replace(options, label_column="assistant")
    return read_rows(table.name, rows, task, options, report)


CHAT = Layout(
    "conversations",
    lambda columns: "messages" in columns and not usual_name(columns, ["text"]),
    _read_chat,
    holds=("text",),
)


def _read_replies(
    table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport
) -> Parsed:
    if not options.answers_only:
        raise InputError(
            f"{table.name} holds a model's replies without their texts; make the project from the "
            "texts, then give this file to `labelworth import`"
        )

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for line, row in table.rows(counts):
            body = nested(row, "response", "body")
            replies = [
                nested(body, "choices", 0, "message", "content"),
                nested(body, "output", -1, "content"),
                nested(row, "result", "message", "content"),
            ]
            if (reply := next(filter(None, replies), None)) is None:
                counts["requests without a reply"] += 1
            yield InputRow(line, {"id": row.get("custom_id"), "label": _text(reply)})

    file, records = read_rows(table.name, rows, task, options, report)
    file.layout["by_machine"] = True
    return file, records


REPLIES = Layout(
    "replies of a batch job",
    lambda columns: (
        {"custom_id"} < set(columns) <= {"id", "custom_id", "response", "error", "result"}
    ),
    _read_replies,
)
