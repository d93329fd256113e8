"""The draws of a project's audit, each with its selection probability."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from labelworth.project.store.database import Database
from labelworth.project.store.log import Log

_OPEN = "NOT EXISTS (SELECT 1 FROM states s WHERE s.item = d.item AND complete)"
_ASKED = "purpose = 'audit' AND kind IN ('label', 'skip', 'flag')"


@dataclass(frozen=True)
class StoredDraw:
    """The first four fields are those of `evaluation.sampling.Draw`."""

    item: int
    probability: float
    reach: float
    pool: int
    after: int
    """The log's latest event at the time."""
    bought: bool = False
    """Whether the owner asked for it, so that it goes out before any other item."""


class Audits:
    """Draws are only ever added. Their answers are ordinary events of the log."""

    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log

    def __len__(self) -> int:
        count: int = self._database.value("SELECT count(*) FROM draws")
        return count

    def draws(self, only_open: bool = False) -> list[StoredDraw]:
        """In the order in which they were made: all, or those whose items have no whole label."""
        rows = self._database.rows(
            "SELECT item, chance, reach, pool, after, bought FROM draws d "
            f"WHERE {_OPEN if only_open else 1} ORDER BY draw"
        )
        return [StoredDraw(*row[:5], bool(row[5])) for row in rows]  # type: ignore[call-arg]

    def add(self, draws: list[StoredDraw]) -> None:
        """Keep these draws."""
        sql = (
            "INSERT INTO draws (item, chance, reach, pool, after, bought) VALUES (?, ?, ?, ?, ?, ?)"
        )
        self._database.change_each(sql, [astuple(each) for each in draws])

    def buy(self, items: list[int]) -> None:
        """Have these drawn items go out first."""
        sql = "UPDATE draws SET bought = 1 WHERE item = ?"
        self._database.change_each(sql, [(item,) for item in items])

    def latest_event(self) -> int:
        """The number of the log's last event, or zero."""
        return int(self._database.value("SELECT max(event) FROM events") or 0)

    def out_of_frame(self) -> list[int]:
        """The items that have a whole label, or were drawn before."""
        return self._database.column(
            "SELECT item FROM states WHERE complete UNION SELECT item FROM draws"
        )

    def completed(self) -> dict[int, int]:
        """For each item with a whole label of its own, the event since when; zero for a file's."""
        found = {}
        for item, count, first, given in self._database.rows(
            "SELECT item, count(event), min(event), given NOTNULL FROM states JOIN items USING "
            "(item) LEFT JOIN events USING (item) WHERE complete AND origin != 'copy' "
            "GROUP BY item"
        ):
            found[item] = self._completed(item) if count + given > 1 else first or 0
        return found

    def _completed(self, item: int) -> int:
        events = self._log.of_item(item)
        while events and self._log.state(item, events[:-1]).complete:
            events.pop()
        return (events[-1].event or 0) if events else 0

    def asked(self) -> set[int]:
        """The items that were put to someone as a part of the audit."""
        return set(self._database.column(f"SELECT item FROM events WHERE {_ASKED}"))

    def passed_over(self) -> set[int]:
        """The open draws that someone skipped or flagged, or left blank in a returned batch."""
        return set(
            self._database.column(
                f"SELECT item FROM draws d WHERE {_OPEN} AND (item IN (SELECT item FROM skips) "
                "OR item IN (SELECT item FROM states WHERE flagged OR disputed) OR EXISTS "
                "(SELECT 1 FROM handouts h WHERE h.item = d.item AND h.batch IN "
                "(SELECT batch FROM events WHERE batch NOT NULL)))"
            )
        )

    def suggested(self) -> set[int]:
        """The drawn items whose first answer was given with the model's suggestion in view."""
        rows = self._database.rows(
            "SELECT item, suggestion NOTNULL, min(event) FROM events WHERE kind = 'label' AND "
            "item IN (SELECT item FROM draws) GROUP BY item"
        )
        return {item for item, seen, _ in rows if seen}

    def count_worked(self) -> int:
        """How many items people have answered or hold, by the routes that hand out audits."""
        count: int = self._database.value(
            "SELECT count(*) FROM (SELECT item FROM events WHERE kind = 'label' AND route IN "
            "('annotator', 'import') UNION SELECT item FROM leases)"
        )
        return count
