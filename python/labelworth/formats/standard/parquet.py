"""Parquet, with the names of classes where Hugging Face's `datasets` keeps them."""

from __future__ import annotations

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from typing import TYPE_CHECKING, Any

import pydantic_core

from labelworth.errors import InputError, listing
from labelworth.formats.base import ROW_ITEMS, Format
from labelworth.formats.decoding import InputFile, errors_at
from labelworth.formats.exported import WEIGHT_COLUMN, Destination, Exported
from labelworth.formats.files import atomic_bytes, to_json
from labelworth.formats.isolated_readers import read_parquet
from labelworth.formats.isolation import DamagedFileError, read_isolated
from labelworth.formats.layouts import read_known
from labelworth.formats.notation import notation_of
from labelworth.formats.options import SOURCE_COLUMN, FileReport, Parsed, ReadOptions
from labelworth.formats.standard.jsonl import predicted_rows
from labelworth.formats.tabular import layout
from labelworth.formats.tabular.columns import LABEL_NAMES, usual_name
from labelworth.formats.tabular.extra_columns import ABOUT_LABELS, extra_column_getter
from labelworth.formats.tabular.objects import InputRow, Object
from labelworth.formats.tabular.rows import read_rows
from labelworth.text.iob2 import ENTITY_TAG

if TYPE_CHECKING:
    from arro3.core import ChunkedArray, DataType

    from labelworth.tasks.base import TaskType

_METADATA = "huggingface"
_NO_LABEL = -1


def _class_names(metadata: str) -> dict[str, list[str]]:
    """The names of the classes, for each column that holds their positions."""
    names = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for column, feature in json.loads(metadata)["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                names[column] = list(map(str, inner["names"]))
    return names


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(part, names) for part in value]
    if not isinstance(value, int):
        return value
    if value >= len(names):
        raise InputError(f"the class {value} has no name: the file lists only {listing(names)}")
    return names[value] if value >= 0 else None


def read(file: InputFile, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    """The rows of a Parquet file. A message calls the first one line 1."""
    try:
        header, *lines = read_isolated(file, read_parquet)
    except DamagedFileError as error:
        raise InputError(
            f"{file.name} is not a Parquet file that can be read ({error!s:.200})"
        ) from None
    columns, metadata = json.loads(header)
    classes = _class_names(metadata)
    report.description.append("Parquet")

    def objects(counts: Counter[str]) -> Iterator[tuple[int, Object]]:
        for number, line in enumerate(lines, 1):
            row = dict(zip(columns, json.loads(line), strict=True))
            with errors_at(file.name, number):
                row |= {c: _named(row[c], names) for c, names in classes.items() if c in row}
            yield number, row

    if known := read_known(layout.NamedRows(file.name, columns, objects), task, options, report):
        return known
    guessed = options.label_column is None and not options.answer_columns and not options.like
    if guessed and len(classes) == 1 and not usual_name(columns, LABEL_NAMES[task.item_type.holds]):
        options = replace(options, label_column=next(iter(classes)))
    source, records = read_rows(
        file.name, lambda counts: starmap(InputRow, objects(counts)), task, options, report
    )
    offered = classes.get(source.layout.get("roles", {}).get("label"), [])
    if notation_of(task).entities:
        offered = [found[2] for tag in offered if (found := ENTITY_TAG.fullmatch(tag)) and found[2]]
    report.offered = offered
    return source, records


def _has_null_in_a_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any("\0" in key or _has_null_in_a_key(inner) for key, inner in value.items())
    return isinstance(value, list) and any(map(_has_null_in_a_key, value))


def _column(values: list[Any], dtype: DataType | None) -> ChunkedArray:
    """Values as an Arrow column. Without `dtype` its type is inferred; mixed values become text."""
    from arro3.core import DataType, Field, Schema
    from arro3.io import infer_json_schema, read_json

    # arro3 builds nested arrays from JSON only, and JSON has no NaN.
    data = b"".join(pydantic_core.to_json({"v": v}, inf_nan_mode="null") + b"\n" for v in values)

    def typed(dtype: DataType) -> ChunkedArray:
        return read_json(io.BytesIO(data), Schema([Field("v", dtype)])).read_all()["v"]

    if dtype is not None:
        return typed(dtype)
    # Arrow aborts the process at a null character in the name of a struct's field, or of a column.
    if any(value is not None for value in values) and not any(map(_has_null_in_a_key, values)):
        with suppress(Exception):  # arro3 has no error class of its own.
            inferred = infer_json_schema(io.BytesIO(data)).field("v").type
            # Parquet has no empty structs, and integers beyond 64 bits would be rounded.
            exact = all(abs(value) < 2**63 for value in values if isinstance(value, int))
            if exact and "Struct()" not in str(inferred):
                return typed(inferred)
    texts = [v if v is None or isinstance(v, str) else to_json(v) for v in values]
    return _column(texts, DataType.string())


def _save(
    rows: list[Object], to: Destination, dtypes: dict[str, DataType], features: Object
) -> int:
    """Write rows, with the types of some columns and their `features` for `datasets`."""
    from arro3.core import Table
    from arro3.io import write_parquet

    names = dict.fromkeys([*(name for row in rows for name in row), *dtypes])
    columns: dict[str, Any] = {
        name.replace("\0", "\ufffd"): _column([row.get(name) for row in rows], dtypes.get(name))
        for name in names
    }
    metadata = {_METADATA: json.dumps({"info": {"features": features}})}
    table, content = Table.from_pydict(columns, metadata=metadata), io.BytesIO()
    write_parquet(table, content, compression="snappy", key_value_metadata=metadata)
    with atomic_bytes(to.path, inputs=to.inputs) as stream:
        stream.write(content.getbuffer())
    return len(rows)


def _write(items: Iterable[Exported], to: Destination) -> int:
    from arro3.core import DataType

    notation, names = notation_of(to.task), to.task.label_type.classes(to.labels)
    key = "ner_tags" if notation.entities else "tags" if notation.span_keys else "label"
    places: dict[Any, int] = {name: at for at, name in enumerate(names)}
    others = extra_column_getter(
        to, ["id", "text", "tokens", "label", key, *ABOUT_LABELS, *[WEIGHT_COLUMN] * to.weighted]
    )

    def row(item: Exported) -> Object:
        record, label = item.record, item.label
        own: Object = {"id": record.id} | to.task.item_type.text_cells(record)
        for name, value in (record.fields or {}).items():
            own[f"field_{name}" if name in ("id", key) else name] = value
        if record.words is not None:
            own["tokens"], label = record.words, [places.get(t, _NO_LABEL) for t in item.tags]
        elif notation.several:
            label = None if label is None else [places[name] for name in label]
        elif not notation.numeric:
            label = _NO_LABEL if label is None else places[label]
        return own | {key: label, SOURCE_COLUMN: item.origin} | item.about | others(item)

    rows = list(map(row, items))
    if notation.numeric:
        return _save(rows, to, dtypes={key: DataType.float64()}, features={})
    dtype = DataType.int64()
    feature: Object = {"_type": "ClassLabel", "names": names}
    if notation.span_keys or notation.several:
        dtype, feature = DataType.list(dtype), {"_type": "Sequence", "feature": feature}
    return _save(rows, to, dtypes={key: dtype}, features={key: feature})


FORMAT = Format(
    "a Parquet file",
    read,
    _write,
    lambda items, to: _save(list(predicted_rows(items, to)), to, dtypes={}, features={}),
    writes_weights=True,
    suffixes=(".parquet", ".pq"),
    holds=ROW_ITEMS,
    recognises=lambda file, task, options: file.start.startswith(b"PAR1\x15"),
)
