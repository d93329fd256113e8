"""labels.sqlite: the items and the log of all work. No SQL stands anywhere else."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from labelworth.project.store import integrity
from labelworth.project.store.assignments import Assignments
from labelworth.project.store.audits import Audits
from labelworth.project.store.batches import Batches
from labelworth.project.store.copies import CopyGroups
from labelworth.project.store.database import Database
from labelworth.project.store.events import Event, State
from labelworth.project.store.invitations import Invitations
from labelworth.project.store.items import Entry, Items
from labelworth.project.store.leases import Lease, Leases
from labelworth.project.store.log import Account, Log
from labelworth.project.store.people import People
from labelworth.project.store.sample import SampleRounds
from labelworth.project.store.states import States

__all__ = ["Account", "Entry", "Event", "Lease", "State", "Store"]

DATABASE_FILE = "labels.sqlite"
CACHE_FOLDER = "cache"


class Store:
    """One project's database, as an object for each table. Any thread may use it."""

    def __init__(self, path: Path, *, new: bool = False) -> None:
        self.database = database = Database(path, new=new)
        self.path = database.path
        self.states = States(database)
        self.copies = CopyGroups(database, self.states)
        self.items = Items(database, self.states, self.copies)
        self.log = Log(database, self.items, self.states, self.copies)
        self.audits = Audits(database, self.log)
        self.sample = SampleRounds(database)
        self.leases = Leases(database)
        self.batches = Batches(database)
        self.assignments = Assignments(database)
        self.invitations = Invitations(database)
        self.people = People(database)
        self.reading, self.writing = database.reading, database.writing
        self.fact, self.share, self.close = database.fact, database.share, database.close

    def before_each_write(self, action: Callable[[], None]) -> None:
        """Run this first in every write transaction, once the write lock is held."""
        self.database.on_write = action

    def set_fact(self, name: str, value: str) -> None:
        """Set a value in the table of project metadata."""
        self.database.change("REPLACE INTO facts VALUES (?, ?)", name, value)

    def stamp(self) -> object:
        """A value that changes with all that a model or its queries rest on."""
        rows = self.database.rows
        with self.reading():
            return (
                rows("SELECT event, time FROM events ORDER BY event DESC LIMIT 1"),
                rows("SELECT * FROM facts WHERE name NOT IN ('settings', 'exported')"),
                rows("SELECT * FROM files"),
                rows("SELECT count(*), total(item), total(bought) FROM draws"),
                rows("SELECT count(*), total(item), total(original) FROM copies"),
                rows("SELECT (SELECT count(*) FROM batches), count(*) FROM sample_rounds"),
                [(lease.item, lease.holder, lease.price) for lease in self.leases.live()],
            )

    def problems(self) -> integrity.IntegrityReport:
        """Check the pages, and replay the log against all that follows from it."""
        return integrity.check(self.database, self.log, self.copies)

    def repair(self) -> list[str]:
        """Rebuild the derived tables, and name what had been wrong."""
        return integrity.repair(self.database, self.log, self.states, self.copies)

    def copy_to(self, path: Path) -> int:
        """Write a copy of one moment, without holding anyone up. Returns its number of events."""
        return integrity.copy(self.database, path)
