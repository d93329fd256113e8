"""Copies of an item, and the label that they share.

An item without a label of its own takes that of its copies, as a state with the origin `copy`. No
event says so. An item's own label is never replaced, so conflicting ones all stay.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from labelworth.project.store.database import LISTED, Database, from_json, to_json
from labelworth.project.store.events import State
from labelworth.project.store.states import States

_IN_GROUP = "item IN (SELECT item FROM copies WHERE original = ?)"
_GIVES = "complete AND origin != 'copy' AND words IS NULL"
_TAKES = "(origin IS 'copy' OR label IS NULL AND disputed IS NOT 1 AND words IS NULL)"

COPY_TALLIES = ("labelled", "complete", "copied")
"""The counts that an item with a copy's label is part of."""

DEDUPLICATION_FACT = "deduplication"


@dataclass
class Deduplication:
    """What is kept of the matching of references, whose duplicates are their copies."""

    sources: dict[str, int] = field(default_factory=dict)
    """How many items came from each database, or else from each file."""
    merged: list[tuple[int, int]] = field(default_factory=list)
    apart: list[tuple[int, int]] = field(default_factory=list)
    """With `merged`, the pairs of items that a person has ruled on."""


class CopyGroups:
    """The groups of copies. An item that has no copy is in none."""

    def __init__(self, database: Database, states: States) -> None:
        self._database, self._states = database, states

    def deduplication(self) -> Deduplication | None:
        """`None` unless the items hold references that have been matched."""
        if (kept := from_json(self._database.fact(DEDUPLICATION_FACT))) is None:
            return None
        merged, apart = ([(a, b) for a, b in kept[name]] for name in ("merged", "apart"))
        return Deduplication(kept["sources"], merged, apart)

    def keep_deduplication(self, found: Deduplication) -> None:
        """Replace what `deduplication` returns."""
        sql = "REPLACE INTO facts VALUES (?, ?)"
        self._database.change(sql, DEDUPLICATION_FACT, to_json(vars(found)))

    def originals(self) -> dict[int, int]:
        """The item that stands for each grouped item's group: the first, but for references."""
        return dict(self._database.stream("SELECT item, original FROM copies"))

    def with_copies(self, items: Iterable[int]) -> set[int]:
        """These items and all their copies."""
        found = set(items)
        sql = "SELECT item FROM copies WHERE original IN (SELECT original FROM copies WHERE item IN"
        return found.union(self._database.column(f"{sql} {LISTED})", to_json(list(found))))

    def without_later_copies(self, items: Collection[int]) -> list[int]:
        """Those of these items that are the first of their copies, in the order given."""
        sql = f"SELECT item FROM copies WHERE item != original AND item IN {LISTED}"
        later = set(self._database.column(sql, to_json(list(items))))
        return [item for item in items if item not in later]

    def labelled_copies(self, item: int) -> list[int]:
        """The item's copies that have a whole label of their own."""
        sql = f"SELECT item FROM states WHERE {_IN_GROUP} AND {_GIVES} AND item != ?"
        return self._database.column(sql, self._original(item), item)

    def is_credited(self, item: int, annotator: str) -> bool:
        """Whether that person is paid for a copy of this item."""
        sql = f"SELECT total(items) FROM events WHERE {_IN_GROUP} AND item != ? AND +annotator = ?"
        original = self._original(item)
        return original is not None and self._database.value(sql, original, item, annotator) > 0

    def conflicts(self) -> list[list[str]]:
        """For each group whose own labels differ, the id of one item with each label."""
        rows = self._database.column(
            "SELECT json_group_array(id) FROM (SELECT original, min(item) AS item FROM copies "
            f"JOIN states USING (item) WHERE {_GIVES} GROUP BY original, label) "
            "JOIN items USING (item) GROUP BY original HAVING count(*) > 1"
        )
        return list(map(from_json, rows))

    def count_later(self) -> int:
        """How many items another one stands for."""
        count: int = self._database.value("SELECT count(*) FROM copies WHERE item != original")
        return count

    def count_repeats(self) -> dict[str | None, int]:
        """How many items repeat an earlier one, by their label's JSON; `None` if unfinished."""
        return dict(
            self._database.stream(
                "SELECT iif(complete, label, NULL), count(*) - count(DISTINCT original) "
                "FROM copies LEFT JOIN states USING (item) GROUP BY 1"
            )
        )

    def with_shared_label(self, item: int, state: State) -> State:
        """An item's own state, with the label that it takes from its copies, if any."""
        sql = "SELECT label, disputed FROM states WHERE item = ? AND origin = 'copy'"
        for label, disputed in self._database.rows(sql, item) if state.label is None else ():
            state.label, state.disputed = from_json(label), bool(disputed)
            state.origin, state.complete = "copy", True
        return state

    @contextmanager
    def restating(self, item: int) -> Iterator[None]:
        """For the block an item has only its own state. Then its group's label is shared anew."""
        if (original := self._original(item)) is not None:
            self._withdraw(original)
        yield
        if original is not None:
            self._share(original)

    def regroup(self, originals: Mapping[int, int]) -> None:
        """Replace the groups, after items have been added."""
        before = self.originals()
        moved = [at for at in before.keys() | originals if before.get(at) != originals.get(at)]
        for original in {before[item] for item in moved if item in before}:
            self._withdraw(original)
        self._database.change(f"DELETE FROM copies WHERE item IN {LISTED}", to_json(moved))
        rows = [(item, originals[item]) for item in moved if item in originals]
        self._database.change_each("INSERT INTO copies VALUES (?, ?)", rows)
        changed = {group.get(item) for item in moved for group in (before, originals)}
        self.share(changed)

    def share(self, among: Collection[int | None] | None = None) -> None:
        """Share the label of every group that has one, or of those with these originals."""
        sql = f"SELECT DISTINCT original FROM copies JOIN states USING (item) WHERE {_GIVES}"
        for original in self._database.column(sql):
            if among is None or original in among:
                self._withdraw(original)
                self._share(original)

    def are_shared(self) -> bool:
        """Whether the stored states hold just the labels that copies should take."""
        sql = "SELECT item, label, disputed FROM states WHERE origin = 'copy' AND complete"
        groups = set(self.originals().values())
        return set(self._database.rows(sql)) == {row for at in groups for row in self._due(at)}

    def _original(self, item: int) -> int | None:
        sql = "SELECT original FROM copies WHERE item = ?"
        found: int | None = self._database.value(sql, item)
        return found

    def _due(self, original: int) -> list[tuple[int, str, int]]:
        """Each item that should take the group's label, that label, and whether it is disputed."""
        from labelworth.tasks.copies import commonest

        sql = f"SELECT label, disputed FROM states WHERE {_IN_GROUP} AND {_GIVES} ORDER BY item"
        if not (given := self._database.rows(sql, original)):
            return []
        label, disputed = given[commonest([label for label, _ in given])]
        sql = (
            f"SELECT item FROM copies LEFT JOIN states USING (item) WHERE original = ? AND {_TAKES}"
        )
        return [(item, label, disputed) for item in self._database.column(sql, original)]

    def _share(self, original: int) -> None:
        self._database.change_each(
            "INSERT INTO states (item, label, disputed, origin, complete) "
            "VALUES (?1, ?2, ?3, 'copy', 1) "
            "ON CONFLICT DO UPDATE SET label = ?2, disputed = ?3, origin = 'copy', complete = 1",
            due := self._due(original),
        )
        self._states.count(dict.fromkeys(COPY_TALLIES, len(due)))

    def _withdraw(self, original: int) -> None:
        database, taken = self._database, f"WHERE origin = 'copy' AND {_IN_GROUP}"
        blank = "label = NULL, origin = NULL, complete = 0, disputed = 0"
        count = database.change(f"DELETE FROM states {taken} AND NOT changed", original).rowcount
        count += database.change(f"UPDATE states SET {blank} {taken}", original).rowcount
        self._states.count(dict.fromkeys(COPY_TALLIES, -count))
