"""The items' states: tables derived from the log, and queries on them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from labelworth.project.store.database import Database, from_json, to_json
from labelworth.project.store.events import State
from labelworth.tasks.label_types import Label


def state_row(item: int, state: State) -> tuple[object, ...]:
    """A state as the `states` table holds it."""
    return (
        *(item, to_json(state.label), state.origin, state.complete, to_json(state.annotators)),
        *(to_json(state.words), state.second, state.disputed, state.flagged, state.noted),
        state.changed,
    )


class States:
    """Answers without reading the log, so that a large project is as quick as a small one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def restate(self, changes: Iterable[tuple[int, State, State]]) -> None:
        """Move each item from one state to another. Only the store calls this."""
        database, rows = self._database, []
        counts: Counter[str] = Counter()
        for item, before, after in changes:
            rows.append(state_row(item, after))
            counts.update(after.tallies)
            counts.subtract(before.tallies)
            if before.skipped_by != after.skipped_by:
                database.change("DELETE FROM skips WHERE item = ?", item)
                skips = [(who, item) for who in after.skipped_by]
                database.change_each("INSERT INTO skips VALUES (?, ?)", skips)
        database.change_each("REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.count(counts)

    def mark_changed(self, after: int) -> None:
        """Note the events after that one, which left their items' states as they were."""
        self._database.change(
            "INSERT INTO states (item, complete, changed) SELECT item, 0, event FROM events "
            "WHERE event > ? ORDER BY event ON CONFLICT DO UPDATE SET changed = excluded.changed",
            after,
        )

    def count(self, counts: Mapping[str, int]) -> None:
        """Add to the tallies. Only the store calls this."""
        self._database.change_each(
            "INSERT INTO tallies VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [change for change in counts.items() if change[1]],
        )

    def tallies(self) -> defaultdict[str, int]:
        """The counts named in `State.tallies`."""
        return defaultdict(int, self._database.rows("SELECT name, count FROM tallies"))

    def labels(self, since: tuple[int, int] | None = None) -> Iterator[tuple[int, Label | None]]:
        """The items' own labels: all, or those that may have changed since a log's version."""
        own = "iif(origin = 'copy', NULL, label)"
        wheres = [(f"{own} IS NOT NULL", ())] if since is None else _since(since)
        for where, values in wheres:
            rows = self._database.stream(f"SELECT item, {own} FROM states WHERE {where}", values)
            yield from ((item, from_json(label)) for item, label in rows)

    def splits(self, after: int = 0) -> dict[int, list[str] | None]:
        """For each item that has changed since that event, its words if they are not the file's."""
        rows = self._database.stream("SELECT item, words FROM states WHERE changed > ?", (after,))
        return {item: from_json(words) for item, words in rows}

    def label_counts(self, *, copies: bool = True) -> list[tuple[Label, int]]:
        """Each different label, and how many undisputed items have it, with or without `copies`."""
        sql = "SELECT label, count(*) FROM states"
        if not copies:
            sql = (
                "SELECT label, count(*) - count(original) + count(DISTINCT original) "
                "FROM states LEFT JOIN copies USING (item)"
            )
        sql += " WHERE label NOTNULL AND NOT disputed GROUP BY 1"
        return [(from_json(label), count) for label, count in self._database.stream(sql)]

    def disputed(self) -> set[int]:
        """The items whose answers differ, and that no review has settled."""
        sql = "SELECT item FROM states WHERE (disputed OR flagged) AND disputed"
        return set(self._database.column(sql))

    def count_awaiting_second(self) -> int:
        """How many items have one answer and are to get a second."""
        count: int = self._database.value("SELECT count(*) FROM states WHERE second IS NOT NULL")
        return count

    def labelling_order(self) -> list[int]:
        """The labelled items: those from the files, then the others as they were first labelled."""
        return self._database.column(
            "SELECT item FROM states s WHERE label IS NOT NULL ORDER BY (SELECT min(event) "
            "FROM events e WHERE e.item = s.item AND kind IN ('label', 'review')), item"
        )

    def skipped(self, annotator: str | None = None) -> set[int]:
        """The unfinished items that are flagged, or that this person (or else anyone) skipped."""
        sql = (
            "SELECT item FROM skips JOIN states USING (item) "
            "WHERE NOT complete AND annotator = coalesce(?, annotator) UNION "
            "SELECT item FROM states WHERE (disputed OR flagged) AND flagged AND NOT complete"
        )
        return set(self._database.column(sql, annotator))

    def count_skipped(self) -> int:
        """How many unfinished items someone has skipped."""
        count: int = self._database.value(
            "SELECT count(DISTINCT item) FROM skips JOIN states USING (item) WHERE NOT complete"
        )
        return count

    def awaiting_second(self, annotator: str) -> Iterator[int]:
        """The items that await a second answer which this person could give."""
        last = -1
        while items := self._database.column(
            "SELECT item FROM states s WHERE item > ?1 AND second IS NOT NULL AND second != ?2 AND "
            "NOT EXISTS (SELECT 1 FROM skips k WHERE k.item = s.item AND annotator = ?2) "
            "ORDER BY item LIMIT 20",
            *(last, annotator),
        ):
            yield from items
            last = items[-1]

    def unfinished(self, size: int, among: Sequence[int] | None = None) -> list[int]:
        """Those of the first `size` items that are neither complete nor flagged, in order."""
        sql = (
            "SELECT item FROM items i WHERE item < ? AND NOT EXISTS "
            "(SELECT 1 FROM states s WHERE s.item = i.item AND (complete OR flagged))"
        )
        if among is None:
            return self._database.column(f"{sql} ORDER BY item", size)
        sql += " AND item IN (SELECT value FROM json_each(?)) ORDER BY item"
        return self._database.column(sql, size, to_json(list(among)))

    def rechecked(self, after: int = 0) -> set[int]:
        """The items, changed since that event, whose label is a second look at an earlier one."""
        sql = """
            SELECT item FROM states s JOIN items USING (item) JOIN files USING (file)
            WHERE changed > ? AND (origin = 'review' OR origin = 'annotator' AND (
                existing = 'noisy' AND (given NOT NULL OR answers NOT NULL)
                OR existing = 'trust' AND given = label
                OR EXISTS (
                    SELECT 1 FROM events e WHERE e.item = s.item AND kind = 'label' AND (
                        purpose IN ('correction', 'recheck')
                        OR purpose = 'chosen' AND existing = 'trust' AND given NOT NULL
                        OR EXISTS (
                            SELECT 1 FROM events old WHERE old.item = e.item AND old.event < e.event
                            AND (old.kind = 'noisy' OR old.kind = 'label' AND e.purpose = 'chosen')
                        )))))"""
        return set(self._database.column(sql, after))

    def worked_on(self) -> list[int]:
        """The items that have a label or a dispute of their own, or any event, in order."""
        sql = "SELECT item FROM states WHERE changed OR origin IS NOT 'copy' ORDER BY item"
        return self._database.column(sql)

    def shared(self) -> list[int]:
        """The items to whose label more than one person contributed."""
        return self._database.column(
            "SELECT item FROM states WHERE changed > 0 AND json_array_length(annotators) > 1"
        )


def _since(version: tuple[int, int]) -> list[tuple[str, tuple[int, ...]]]:
    return [("item >= ?", version[:1]), ("changed > ?", version[1:])]
