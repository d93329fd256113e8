"""The columns that an item came with, as they are copied to an export."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError
from labelworth.formats.bibliography import reference_columns
from labelworth.formats.cells import list_to_cell
from labelworth.formats.exported import (
    CONCLUSION_COLUMNS,
    WEIGHT_COLUMN,
    Destination,
    Exported,
    Predicted,
)
from labelworth.formats.labels import fold
from labelworth.formats.notation import SPAN_KEYS, notation_of
from labelworth.formats.offsets import CODE_POINTS, SPAN_PARTS, locate_span
from labelworth.formats.options import SOURCE_COLUMN
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.tabular.columns import Roles
from labelworth.formats.tabular.objects import ORIGINAL, Object
from labelworth.text.iob2 import Span, checked_spans
from labelworth.text.splitting import Slice

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType


ABOUT_LABELS = (SOURCE_COLUMN, "annotators", "disputed", "flagged")


def own_columns(source: SourceFile, record: Record) -> Object:
    """The row that a record was read from, or just its fields if it came from none."""
    if source.format == "table" and record.raw:
        return dict(zip(source.layout["columns"], json.loads(record.raw), strict=True))
    if source.format == "json" and record.raw:
        row: Object = json.loads(record.raw)
        row.pop(ORIGINAL, None)
        return row
    return dict(record.fields or {})


def original_of(item: Exported, to: Destination, tool: str) -> Any:
    """What a tool's reader kept of an item, if the item came from that tool."""
    if to.sources[item.source].layout.get("tool") != tool:
        return None
    return json.loads(item.record.raw).get(ORIGINAL)


def span_extras(text: str, values: Any, unit: str) -> dict[Slice, Object]:
    """The keys that we do not read, such as an id, of each of a file's spans, by its place."""
    extras: dict[Slice, Object] = {}
    for value in values if isinstance(values, list) else ():
        # Labels that were ignored have not been checked.
        with suppress(InputError):
            start, end, _ = checked_spans(text, locate_span(text, value, unit)[:1])[0]
            if isinstance(value, dict):
                extras.setdefault((start, end), {k: value[k] for k in value if k not in SPAN_PARTS})
    return extras


def relations_of(
    item: Exported, to: Destination, spans: Sequence[Span]
) -> tuple[list[Object], list[Any]] | None:
    """If the item came with relations: each span's own keys, and the relations that still hold."""
    source = to.sources[item.source]
    if "relations" not in source.layout.get("columns", ()):
        return None
    row = own_columns(source, item.record)
    if not isinstance(relations := row.get("relations"), list):
        return None
    given = next(filter(None, map(row.get, notation_of(to.task).span_keys)), None)
    extras = span_extras(item.record.text, given, source.layout.get("offsets", CODE_POINTS))
    kept = [extras.get(span[:2], {}) for span in spans]
    return kept, valid_relations(relations, [keys.get("id") for keys in kept], to)


def valid_relations(parts: list[Any], ids: list[Any], to: Destination) -> list[Any]:
    """The parts, without the relations that lead from or to a span that is gone."""
    kept = [
        part
        for part in parts
        if not isinstance(part, dict)
        or all(part[end] in ids for end in ("from_id", "to_id") if end in part)
    ]
    if len(kept) < len(parts):
        to.counts["relations left out, since one of their spans is gone"] += len(parts) - len(kept)
    return kept


def given_columns(item: Predicted, to: Destination) -> Object:
    """The columns beside which a prediction is written."""
    source, record = to.sources[item.source], item.record
    if "columns" in source.layout:
        return own_columns(source, record)
    text = to.task.item_type.text_cells(record)
    return {"id": record.id} | text | (record.fields or {})


def unused_name(name: str, taken: Iterable[str], prefix: str = "original_") -> str:
    """The name, with a prefix if it is taken."""
    used = set(map(fold, taken))
    while fold(name) in used:
        name = prefix + name
    return name


def _roles(source: SourceFile) -> Roles:
    return Roles(**source.layout.get("roles", {}))


def _extra_columns(source: SourceFile, task: TaskType, linked: bool) -> list[str]:
    """The columns that an export copies unchanged, besides the text and the features."""
    roles, columns = _roles(source), source.layout.get("columns", [])
    used = {roles.id, roles.words, *roles.text, *roles.features}
    if source.layout.get("existing", "trust") == "trust":
        used.add(roles.label)
        # Relations point to the file's own spans, unless the export has `linked` them to its own.
        if linked or "relations" not in columns:
            used |= set(notation_of(task).span_keys)
    if roles.worker:
        used |= {roles.worker, roles.confidence, roles.seconds}
    if SOURCE_COLUMN in columns:
        used |= set(ABOUT_LABELS)
    return [name for name in columns if name not in used]


def _extra_column_names(
    source: SourceFile,
    task: TaskType,
    own: Sequence[str],
    texts: Sequence[str],
    linked: bool = False,
) -> dict[str, str]:
    """The name under which each extra column is written, beside the export's `own` ones."""
    names: dict[str, str] = {}
    taken = set(map(fold, own))
    for column in [*texts, *_extra_columns(source, task, linked)]:
        is_label = column == _roles(source).label
        name = column
        if is_label or ("relations" in source.layout["columns"] and column in SPAN_KEYS):
            name = f"original_{column if source.layout['header'] else 'label'}"
        while fold(name) in taken:
            name = f"original_{name}"
        names[column] = name
        taken.add(fold(name))
    return names


def _share_reference_names(
    source: SourceFile, plan: dict[str, str], shared: dict[str, str]
) -> None:
    """Each database has its own names for a reference's parts: plan to write the first ones met."""
    for part, column in reference_columns(source.layout.get("columns", ())).items():
        # EBSCO's `source` is the journal, and Scopus's is the database.
        if column in plan and shared.setdefault(part, plan[column]) not in plan.values():
            plan[column] = shared[part]


def extra_column_getter(
    to: Destination, own: Sequence[str], linked: bool = False
) -> Callable[[Exported], Object]:
    """Gives an item's other columns, under names that differ from `own`."""
    plans, own = [], [*own, *to.columns]
    shared: dict[str, str] = {}
    for source in to.sources:
        texts = _roles(source).text
        plans.append(
            _extra_column_names(source, to.task, own, texts if len(texts) > 1 else (), linked)
        )
        _share_reference_names(source, plans[-1], shared)

    def others(item: Exported) -> Object:
        if not (plan := plans[item.source]):
            return {}
        row = own_columns(to.sources[item.source], item.record)
        return {name: row[column] for column, name in plan.items() if column in row}

    return others


class TableLayout:
    """The columns of a CSV export: the first file's own, the label's source, then any others."""

    def __init__(self, to: Destination) -> None:
        self._to = to
        first = to.sources[0] if to.sources else SourceFile("", "")
        roles, named = _roles(first), first.layout.get("header", False)
        columns: list[str] = first.layout.get("columns", [])
        self._features = list(first.layout.get("field_kinds", ()))
        item_type = to.task.item_type
        kept = named and not item_type.derived_columns
        alike = all(len(_roles(source).text) == len(roles.text) for source in to.sources)
        own_texts = kept and alike and len(roles.text) > 1
        named_text = kept and len(roles.text) == 1
        usual = list(item_type.text_columns)
        self._texts = roles.text if own_texts or named_text or not usual else usual
        fixed = [*self._texts, *self._features]
        self._id = (kept and roles.id) or unused_name("id", [*fixed, roles.label or ""], "item_")
        self._label = (kept and roles.label) or unused_name("label", fixed, "item_")
        own = [self._id, *fixed, *item_type.derived_columns, self._label, SOURCE_COLUMN]
        self._conclusion_columns = [*CONCLUSION_COLUMNS] * to.final + [WEIGHT_COLUMN] * to.weighted
        self._conclusion_columns += to.columns
        own += self._conclusion_columns
        self._plans = []
        shared: dict[str, str] = {}
        for source in to.sources:
            theirs = _roles(source)
            apart = theirs.text if len(theirs.text) > len(self._texts) else ()
            plan = _extra_column_names(source, to.task, own, apart)
            _share_reference_names(source, plan, shared)
            plan |= dict(zip(theirs.features, self._features, strict=False))
            if own_texts:
                plan |= dict(zip(theirs.text, self._texts, strict=True))
            self._plans.append(plan)
        self._own_texts = own_texts
        names = list(dict.fromkeys([*own, *(n for plan in self._plans for n in plan.values())]))
        place = {name: at for at, name in enumerate(columns if kept else ())}
        if place:
            names.sort(key=lambda name: place.get(name, -1 if name == self._id else len(place)))
        # A reader knows our label column by the source column that follows it.
        names.remove(SOURCE_COLUMN)
        names.insert(names.index(self._label) + 1, SOURCE_COLUMN)
        self.header = names

    def row(self, item: Exported) -> list[Any]:
        """One item's cells."""
        record, plan = item.record, self._plans[item.source]
        own = own_columns(self._to.sources[item.source], record) if plan or record.fields else {}
        cells = {name: own.get(column) for column, name in plan.items()} if plan else own
        if self._texts and not self._own_texts:
            cells[self._texts[0]] = record.text
        label = None if item.label is None else notation_of(self._to.task).cell(item.label)
        cells |= {self._id: record.id, self._label: label, SOURCE_COLUMN: item.label_source}
        for name in self._conclusion_columns:
            value = item.about.get(name)
            cells[name] = ", ".join(value) if isinstance(value, list) else value
        if record.words is not None:
            cells["words"] = list_to_cell(record.words)
        return [cells.get(name) for name in self.header]
