"""Reprs of results: one readable line in a console, and an escaped table in a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from html import escape
from typing import Any, TypeVar, cast

MOST_ROWS = 30


def html_table(rows: Sequence[Mapping[str, object]], total: int = 0) -> str:
    """A table with a column for each key. `total` is the number of rows before any were cut."""
    columns = dict.fromkeys(name for row in rows for name in row)

    def cell(value: object) -> str:
        return escape(f"{value:.4g}" if isinstance(value, float) else str(value))

    head = "".join(f"<th>{cell(name)}</th>" for name in columns)
    body = ("".join(f"<td>{cell(row.get(name, ''))}</td>" for name in columns) for row in rows)
    more = f"<p>and {total - len(rows):,} more</p>" if total > len(rows) else ""
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in body)}</table>{more}"


class Displayed:
    """For a dataclass with `repr=False`: shows the fields that are not `None`."""

    def _shown(self) -> dict[str, object]:
        values = ((f.name, getattr(self, f.name)) for f in fields(cast(Any, self)) if f.repr)
        return {name: value for name, value in values if value is not None}

    def __repr__(self) -> str:
        shown = (
            f"{name}={float(f'{value:.4g}') if _is_estimate(name, value) else value!r}"
            for name, value in self._shown().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return DisplayedList([self])._repr_html_()


def _is_estimate(name: str, value: object) -> bool:
    """Whether a field may be shown rounded. A user's own key or label never is."""
    return isinstance(value, float) and name not in ("key", "label", "suggestion", "solution")


Result = TypeVar("Result", bound=Displayed)


class DisplayedList(list[Result]):
    """A plain list, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [
            {k: v if _is_estimate(k, v) else str(v) for k, v in result._shown().items()}
            for result in self[:MOST_ROWS]
        ]
        return html_table(rows, len(self))
