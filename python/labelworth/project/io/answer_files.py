"""Any file of answers, as the rows of a batch: an id, a label, and who gave it in what time."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from labelworth.errors import InputError, listing
from labelworth.formats.decoding import InputFile
from labelworth.formats.layouts import layout_of
from labelworth.formats.options import SOURCE_COLUMN, ReadOptions
from labelworth.formats.reading import read
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.registry import FORMATS, ROW_FORMATS, input_format
from labelworth.formats.standard.conllu import MARK
from labelworth.formats.tabular.extra_columns import own_columns
from labelworth.formats.tabular.objects import read_objects
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.input_files import InputFiles
from labelworth.project.io.row_matching import same_cell
from labelworth.project.io.workbooks import PROBLEM, sentence_rows

Cells = Mapping[str, Any]
"""One row, by its columns' names in lower case, with `None` for an empty cell."""
LocatedRow = tuple[str, Cells]
"""A row with the place that a message should name."""

UNMARKED = "unmarked"
"""The `label_source` of a row whose format does not say where its label came from."""
_OF_BATCHES = ("batch", "suggestion", "ask")
_LABELLED_HERE = re.compile(rf'^{MARK}|"{SOURCE_COLUMN}": ?"project"', re.MULTILINE)


class AnswerFiles(Service):
    """Reads a batch or an export of ours as it is, and any other file as `init` would."""

    def __init__(
        self, config: ProjectConfig, options: ReadOptions, annotator: str | None, source: str | None
    ) -> None:
        super().__init__(config)
        self._options, self._annotator, self._source = options, annotator, source
        self.notes: list[str] = []

    def read(self, path: str) -> Iterator[LocatedRow]:
        """A row for each answer in a file or a folder."""
        file = None if Path(path).is_dir() else InputFile(path, self._options.encoding)
        rows = None if file is None else self._batch_rows(file)
        return self._other_rows(file or path) if rows is None else sentence_rows(rows)

    def _batch_rows(self, file: InputFile) -> list[LocatedRow] | None:
        """The rows of a plain table with `id` and `label`, unless options name other columns."""
        options, task = self._options, self.settings.task_type
        named = [options.label_column, options.id_column, options.worker_column, options.decimal]
        named += [options.confidence_column, options.seconds_column]
        if any([*named, *options.answer_columns, *options.text_columns, *options.question_columns]):
            return None
        with suppress(InputError):
            if input_format(file, task, options) not in map(FORMATS.get, ROW_FORMATS):
                return None
        if options.header_row == 0:
            return None
        files = self.items.files()
        roles = files[0].layout.get("roles", {}) if files else {}
        rows: list[LocatedRow] = []
        columns: dict[str, None] = {}
        for line, row in read_objects(file, options):
            columns.update(dict.fromkeys(row))
            cells = {
                name.strip().casefold(): None if not str(cell).strip() else cell
                for name, cell in row.items()
            }
            # An exported table keeps the names that these columns had when they came in.
            for role in ("id", "label") if SOURCE_COLUMN in cells else ():
                names = (str(roles.get(role)).strip().casefold(), f"item_{role}")
                if own := next((name for name in names if name in cells), None):
                    cells[role] = cells[own]
            if "annotator" not in cells and (self._source or not self._annotator):
                cells["annotator"] = cells.get("worker")
            rows.append((f"{file.name}, line {line}", cells))
        plain = not rows or any(cells.keys() >= {"id", "label"} for _, cells in rows)
        return rows if plain and layout_of(list(columns), task) is None else None

    def _other_rows(self, given: InputFile | str) -> Iterator[LocatedRow]:
        history, options = self.label_history, InputFiles(self.config).read_options(self._options)
        labels = list(dict.fromkeys([*options.labels, *history.names(history.version)]))
        options = replace(options, labels=labels, renamed=None, answers_only=True, join=False)
        reading = read(given, self.settings.task_type, options)
        for file, records in reading:
            roles, report = file.layout.get("roles"), reading.report.files[-1]
            if roles and not (report.columns.get("label") or roles["answers"]):
                raise InputError(
                    f"{file.name}: each answer needs a `label`; name its column with "
                    f"--label-column, one of {listing(file.layout['columns'], 30)}"
                )
            if file.layout.get("by_machine") and not self._is_noisy():
                raise InputError(
                    f"{file.name} holds a language model's answers, which are not exact; give "
                    "--source file, or the name of a source that has an `accuracy`"
                )
            for record in records:
                place = f"{file.name}, line {reading.line}"
                cells = self._about_item(file, record, reading.numbered)
                yield from ((place, cells | said) for said in self._answers(file, record))
        self.notes += reading.report.notes

    def _is_noisy(self) -> bool:
        if self._source is None:
            return self.settings.is_noisy(self._annotator)
        return self.settings.source(self._source).prior_accuracy is not None

    def _about_item(self, file: SourceFile, record: Record, numbered: bool) -> dict[str, Any]:
        """The item's id: the row's own, or else that of the one item with the same text."""
        row = {name.casefold(): cell for name, cell in own_columns(file, record).items()}
        cells: dict[str, Any] = {name: row[name] or None for name in _OF_BATCHES if name in row}
        cells |= {"id": record.id, "text": record.text or None}
        own, found = self._texts.get(record.id), self._ids.get(_spaced(record.text), [])
        foreign = numbered or file.layout.get("assigned_ids")
        if own is not None and (same_cell(record.text, own, None) or not foreign):
            return cells
        if len(found) == 1:
            return cells | {"id": found[0]}
        if numbered or found or (foreign and own is None):
            many = "several items" if found else "no item"
            return {
                PROBLEM: f"the project has {many} with the text {record.text!r:.60}; give its id"
            }
        return cells

    def _answers(self, file: SourceFile, record: Record) -> Iterator[dict[str, Any]]:
        """Each person's answer, or the item's label if the file is all one person's work."""
        roles = file.layout.get("roles", {})
        by_column = roles.get("worker") or roles.get("answers")
        answers = [one for one in record.answers if not one.negative]
        named = any(one.who for one in answers) and not self._annotator
        origin = self._origin(file, record)
        alone = len(record.answers) == 1 and not origin
        if not (answers and (self._source or by_column or named or alone)):
            yield {"label": record.label, SOURCE_COLUMN: origin}
            return
        # The only column of answers is named after its question as often as after its worker.
        mine = self._annotator and len(answers) == 1 and not roles.get("worker")
        mine = mine and len(roles.get("answers", ())) < 2
        for one in answers:
            said = {"label": one.label, "confidence": one.confidence, "seconds": one.seconds}
            yield said | {"annotator": None if mine else one.who or None}

    def _origin(self, file: SourceFile, record: Record) -> str | None:
        """A file that may be an export of ours holds labels that are nobody's new work."""
        if record.unverified:
            return "model"
        if "roles" in file.layout and "tool" not in file.layout:
            row, label = own_columns(file, record), file.layout["roles"]["label"]
            ours = SOURCE_COLUMN in row and (label == "label" or not self._options.label_column)
            return (row[SOURCE_COLUMN] or None) if ours else None
        if _LABELLED_HERE.search(record.raw):
            return "project"
        index = self.items.index_of(record.id)
        from_file = index is not None and self.items.entry(index).origin == "file"
        theirs = file.layout.get("assigned_ids") and SOURCE_COLUMN not in record.raw
        return None if theirs and not from_file else UNMARKED

    @cached_property
    def _texts(self) -> dict[str, str]:
        return self.items.texts()

    @cached_property
    def _ids(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for id, text in self._texts.items():
            ids[_spaced(text)].append(id)
        return ids


def _spaced(text: str) -> str:
    return " ".join(text.split())
