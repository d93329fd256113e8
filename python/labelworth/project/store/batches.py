"""Batches: work that one person does away from the project, and the terms on which it went out."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from labelworth.pay import Pay, make_pay
from labelworth.project.store.database import LISTED, Database, to_json

Turn = tuple[int, int, int]
"""When an item came up: the log's latest event, then its batch and its place there, if any."""


@dataclass(frozen=True)
class Batch:
    """One person's rows that are paid together: a file from `next`, or other imported work."""

    number: int
    id: str
    """As its file gives it. It is random, so that a restored backup cannot use one twice."""
    annotator: str
    pay: Pay
    after: int
    """The log's latest event when it went out, and so the version of its label names."""
    id_in_file: bool


@dataclass(frozen=True)
class BatchItem:
    """One item of a batch from `next`. It outlives the item's lease."""

    item: int
    batch: int
    place: int
    purpose: str = "ranked"
    value: float | None = None
    """The EVSI for one use."""


# An item that goes to the same person again keeps its first turn, since a search has gone on
# without it since then.
FIRST_BATCH_ITEMS = (
    "SELECT item, annotator, after, min(batch) AS batch, place "
    "FROM handouts JOIN batches USING (batch) GROUP BY item, annotator"
)


class Batches:
    """Batches are only ever added, and are numbered in the order in which they were made."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, annotator: str, pay: Pay) -> Batch:
        """Start a batch at the log's present position."""
        added = self._database.change(
            "INSERT INTO batches (id, annotator, unit, rate, id_in_file, after) "
            "SELECT ?, ?, ?, ?, 1, coalesce(max(event), 0) FROM events",
            *(f"batch-{secrets.token_hex(5)}", annotator, pay.unit, pay.terms),
        )
        return self.get(added.lastrowid)

    def hand_out(self, batch_items: Iterable[BatchItem]) -> None:
        """Note the items that go out."""
        sql = "INSERT INTO handouts VALUES (?, ?, ?, ?, ?)"
        self._database.change_each(sql, map(astuple, batch_items))

    def _select(self, condition: str, *values: object) -> list[Batch]:
        rows = self._database.rows(
            "SELECT batch, id, annotator, unit, rate, after, id_in_file FROM batches "
            f"WHERE {condition} ORDER BY batch",
            *values,
        )
        return [
            Batch(number, id, annotator, make_pay(unit, rate), after, bool(id_in_file))
            for number, id, annotator, unit, rate, after, id_in_file in rows
        ]

    def get(self, number: int | None) -> Batch:
        """The batch with a number that the store gave."""
        (found,) = self._select("batch = ?", number)
        return found

    def find(self, id: str) -> Batch | None:
        """The batch with the id that a file gives."""
        return next(iter(self._select("id = ?", id)), None)

    def of_item(self, item: int, annotator: str) -> list[Batch]:
        """The batches in which that person got the item, the oldest first."""
        held = "batch IN (SELECT batch FROM handouts WHERE item = ?) AND annotator = ?"
        return self._select(held, item, annotator)

    def recipients(self, items: Sequence[int]) -> dict[int, set[str]]:
        """For each of these items that has gone out in a batch, to whom."""
        sql = "SELECT item, annotator FROM handouts JOIN batches USING (batch) "
        sql += f"WHERE item IN {LISTED}"
        found: dict[int, set[str]] = {}
        for item, annotator in self._database.stream(sql, (to_json(items),)):
            found.setdefault(item, set()).add(annotator)
        return found

    def batch_item(self, item: int, batch: int | None) -> BatchItem | None:
        """The item as it went out in that batch, if it did."""
        sql = "SELECT * FROM handouts WHERE item = ? AND batch = ?"
        return next((BatchItem(*row) for row in self._database.rows(sql, item, batch)), None)

    def next_turn(self) -> Turn:
        """A turn after all that have come up, and before all that will."""
        ((event, batch),) = self._database.rows(
            "SELECT (SELECT max(event) FROM events), (SELECT max(batch) FROM batches)"
        )
        return event or 0, (batch or 0) + 1, -1

    def unanswered(self, before: Turn) -> set[int]:
        """The items that went out before that turn, and have no whole label."""
        sql = (
            "SELECT item FROM handouts JOIN batches USING (batch) LEFT JOIN states USING (item) "
            "WHERE complete IS NOT 1 AND (after, batch, place) < (?, ?, ?)"
        )
        return set(self._database.column(sql, *before))
