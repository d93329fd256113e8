"""References in the tables of databases and screening tools. `bibliography` has their columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from labelworth.formats.amounts import MISSING, either_number
from labelworth.formats.bibliography import meaning, reference_columns, screening
from labelworth.formats.cells import nested
from labelworth.formats.labels import label_key
from labelworth.formats.notation import notation_of
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.references.decisions import DecisionLabels
from labelworth.formats.tabular.columns import SCREENING, usual_name
from labelworth.formats.tabular.layout import Layout, NamedRows
from labelworth.formats.tabular.objects import InputRow, Object, RawAnswer
from labelworth.formats.tabular.rows import read_rows

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_ABSTRACKR_DIVIDER = "citations that are not yet labeled by anyone"
_INVERTED = "abstract_inverted_index"


def _matches(columns: Sequence[str]) -> bool:
    return _INVERTED in columns or bool(reference_columns(columns))


def _from_openalex(work: Object) -> Object:
    """The parts that OpenAlex's JSON nests. It gives an abstract as each word's positions."""
    index = work[_INVERTED] if isinstance(work[_INVERTED], dict) else {}
    listed = ((word, places) for word, places in index.items() if isinstance(places, list))
    words = sorted((either_number(str(at)) or 0, word) for word, places in listed for at in places)
    people = work["authorships"] if isinstance(work.get("authorships"), list) else []
    authors = (nested(one, "author", "display_name") for one in people)
    return {
        "abstract": " ".join(word for _, word in words),
        "authors": "; ".join(map(str, filter(None, authors))),
        "journal": nested(work, "primary_location", "source", "display_name"),
        "pmid": nested(work, "ids", "pmid"),
        "database": "OpenAlex",
    }


def _read(table: NamedRows, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    labels, given = DecisionLabels(options.labels), set(map(label_key, options.labels))
    stated = options.label_column or options.answer_columns or options.worker_column
    column = usual_name(table.columns, ["label", "labels", *SCREENING])
    asreview = column is not None and column == usual_name(table.columns, SCREENING)
    decided = not (stated or column) and any(
        screening(row, table.name)[0] for _, row in table.rows(Counter())
    )

    def answers(row: Object, counts: Counter[str]) -> list[RawAnswer] | None:
        if decided:
            found = labels.answers(screening(row, table.name)[0], counts)
            row["label"] = found[0].value if len(found) == 1 else None
            return found
        if column is None or options.label_column not in (None, column) or options.worker_column:
            return None
        key = label_key(str(row.get(column)))
        if key in given or options.answer_columns or options.confidence_column:
            return None
        if asreview and key in (*MISSING, "-1"):  # ASReview's mark for a reference not yet read.
            return []
        decision = meaning(key) if given else None
        return labels.answers({"": decision}, counts) if decision else None

    def rows(counts: Counter[str]) -> Iterator[InputRow]:
        for line, row in table.rows(counts):
            if _ABSTRACKR_DIVIDER not in row.values():
                row = _from_openalex(row) | row if _INVERTED in row else row
                yield InputRow(line, row, answers(row, counts))

    parsed = read_rows(table.name, rows, task, options, report)
    if decided and not notation_of(task).several:
        labels.offer(report)
    return parsed


LAYOUT = Layout("references", _matches, _read, holds=("text",))
