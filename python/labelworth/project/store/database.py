"""Connections to labels.sqlite, its transactions, and its errors as messages."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from labelworth.errors import InputError, StorageError
from labelworth.project import migrations
from labelworth.project.store import schema
from labelworth.project.store.filesystem import on_network_drive, sqlite_uri

_BUSY_TIMEOUT = 60.0
_LONGEST_WAL = 4 << 20
_SAFE = "This change was not saved; all earlier work is safe."
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)

LISTED = "(SELECT value FROM json_each(?))"
"""In SQL, the values of a list that is given as JSON."""

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def to_json(value: object) -> str | None:
    """A value for a JSON column."""
    return None if value is None else _encode(value)


def from_json(text: str | None) -> Any:
    """The value of a JSON column."""
    return None if text is None else json.loads(text)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, isolation_level=None, timeout=_BUSY_TIMEOUT, check_same_thread=False
    )
    # Without the first, macOS leaves commits in the drive's cache. For the other: `_checkpoint`.
    for setting in ("fullfsync = ON", "wal_autocheckpoint = 0"):
        connection.execute(f"PRAGMA {setting}")
    # SQLite's own functions know the letter case of ASCII only.
    connection.create_function("folded", 1, str.casefold, deterministic=True)
    return connection


class Database:
    """One SQLite file. Each thread gets a connection of its own.

    Where the file cannot be written, for want of room or permission, reads go to a copy in memory.
    """

    def __init__(self, path: Path, *, new: bool = False) -> None:
        self.path = path.absolute()
        self._wal = self.path.with_name(f"{self.path.name}-wal")
        self._local = threading.local()
        self._uri = self._file("mode=rw")
        self._in_memory: sqlite3.Connection | None = None
        self._write_error: str | None = None
        self.on_write: Callable[[], None] = lambda: None
        """Called first in every write transaction, once the write lock is held."""
        with self.explained():
            if new:
                schema.create_file(self.path)
                schema.create_tables(self.connection)
                self.connection.execute("PRAGMA cache_size = -65536")
            else:
                self._admit()

    def _file(self, option: str) -> str:
        return sqlite_uri(self.path, option)

    def _admit(self) -> None:
        # An immutable connection creates no files, so a newer project is refused untouched.
        # It reads the header alone, and may catch a writer midway, so its failures do not count.
        with suppress(sqlite3.Error), closing(_connect(self._file("immutable=1"))) as glance:
            schema.version_of(glance, self.path)
        effective = os.access in os.supports_effective_ids
        places = (self.path, self.path.parent)
        if not all(os.access(place, os.W_OK, effective_ids=effective) for place in places):
            self._read_from(self._copy_read_only(), self._advice(sqlite3.SQLITE_READONLY, ""))
            return
        self._uri, self._in_memory, self._write_error = self._file("mode=rw"), None, None
        try:
            if schema.version_of(self.connection, self.path) < schema.VERSION:
                self.close()
                migrations.migrate(self.path, schema.VERSION)
            if on_network_drive(self.path):
                self._leave_wal()
        except sqlite3.Error as error:
            self.close()
            if _code(error) not in _NO_ROOM:
                raise
            # An exclusive connection keeps the index of the write-ahead log in memory, not on disk.
            copy = self._copy("mode=rw", "PRAGMA locking_mode = EXCLUSIVE")
            self._read_from(copy, self._advice(_code(error), str(error)))

    def share(self) -> None:
        """Let readers and a writer work at once, where a write-ahead log is safe.

        Elsewhere, and where SQLite cannot keep one, its rollback journal makes them take turns.
        """
        if not on_network_drive(self.path):
            self.rows("PRAGMA journal_mode = WAL")

    def _leave_wal(self) -> None:
        """The log's index is in shared memory, which programs on two machines do not share."""
        if self.connection.execute("PRAGMA journal_mode = DELETE").fetchone()[0] != "delete":
            raise StorageError(self._advice(sqlite3.SQLITE_BUSY, ""))

    def _copy(self, option: str, first: str = "") -> tuple[str, sqlite3.Connection]:
        uri = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
        copy = _connect(uri)
        with closing(_connect(self._file(option))) as original:
            original.execute(first)
            schema.version_of(original, self.path)
            original.backup(copy)
        return uri, copy

    def _copy_read_only(self) -> tuple[str, sqlite3.Connection]:
        """SQLite can lock such a file only while a writer has it open, so watch for changes."""
        journal = self.path.with_name(f"{self.path.name}-journal")

        def stamp() -> tuple[int, int, bool]:
            found = self.path.stat()
            return found.st_mtime_ns, found.st_size, self._wal.exists() or journal.exists()

        for _ in range(20):
            *_, in_use = before = stamp()
            try:
                copy = self._copy("mode=ro" if in_use else "immutable=1")
                if in_use or stamp() == before:
                    return copy
            except sqlite3.Error:
                if stamp() == before:
                    raise
        raise StorageError(f"{self.path} keeps changing while it is read; try again")

    def _read_from(self, copy: tuple[str, sqlite3.Connection], write_error: str | None) -> None:
        migrations.upgrade(copy[1], self.path, schema.VERSION)
        (self._uri, self._in_memory), self._write_error = copy, write_error

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's connection."""
        local = self._local
        found: sqlite3.Connection | None = getattr(local, "connection", None)
        if found is None or (local.uri != self._uri and not found.in_transaction):
            found = local.connection = _connect(self._uri)
            local.uri, local.durable = self._uri, None
        return found

    def close(self) -> None:
        """Close this thread's connection. The next use opens another."""
        if (connection := getattr(self._local, "connection", None)) is not None:
            self._local.connection = None
            connection.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn SQLite's errors into ones that say what to do."""
        try:
            yield
        except sqlite3.Error as error:
            advice = self._advice(_code(error), str(error))
            if advice is None:
                raise
            raise StorageError(advice) from error
        except UnicodeEncodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(f"{near!a} holds half of a surrogate pair; remove it") from None

    def _advice(self, code: int, error: str) -> str | None:
        folder = self.path.parent
        if code == sqlite3.SQLITE_FULL:
            return f"the disk that holds {folder} is full. {_SAFE} Free some space and try again"
        if code == sqlite3.SQLITE_IOERR:
            return (
                f"{self.path} cannot be written or read ({error}); the disk may be full. {_SAFE} "
                "Free some space and try again"
            )
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM, sqlite3.SQLITE_CANTOPEN):
            return (
                f"{folder} is read-only or out of reach. {_SAFE} Make the folder and its files "
                "writable, or work on a copy made with `labelworth backup`"
            )
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return (
                f"another program has {self.path} locked. {_SAFE} Close it or wait, and try again"
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return (
                f"{self.path} is damaged ({error}). Keep a copy of the folder, then restore a "
                "backup or recover the file with the `.recover` command of sqlite3"
            )
        return None

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """One transaction, on the disk before this ends. Inside another, it joins that one.

        Without `durable`, a power cut may undo the transaction; a crash still cannot.
        """
        with self.explained():
            if self._write_error is not None:
                self._admit()
            if self._write_error is not None:
                raise StorageError(self._write_error)
            connection = self.connection
            if connection.in_transaction:
                yield
                return
            if self._local.durable != durable:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.execute(f"PRAGMA journal_size_limit = {_LONGEST_WAL}")
                self._local.durable = durable
            self._checkpoint(connection)
            connection.execute("BEGIN IMMEDIATE")
            try:
                self.on_write()
                yield
                connection.execute("COMMIT")
            finally:
                connection.rollback()

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Move a long write-ahead log into the database, while nobody can commit.

        SQLite's own checkpoints run beside other writers, and up to 3.51.2 a commit at the wrong
        moment is then lost (sqlite.org/wal.html, "The WAL-Reset Bug").
        """
        with suppress(OSError):
            if self._wal.stat().st_size > _LONGEST_WAL:
                connection.execute("BEGIN IMMEDIATE")
                with suppress(sqlite3.Error), closing(_connect(self._uri)) as other:
                    other.execute("PRAGMA wal_checkpoint(PASSIVE)")
                connection.rollback()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Let several reads see the same moment."""
        with self.explained():
            connection = self.connection
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN")
            try:
                yield
            finally:
                connection.rollback()

    def change(self, sql: str, *values: object) -> sqlite3.Cursor:
        """Run a statement that writes. On its own, it is a transaction that is not durable."""
        with self.writing(durable=False):
            return self.connection.execute(sql, values)

    def change_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Run a statement that writes, once for each row of values."""
        with self.writing(durable=False):
            self.connection.executemany(sql, rows)

    def rows(self, sql: str, *values: object) -> list[Any]:
        """All rows of a query."""
        with self.explained():
            return self.connection.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        """The first column of a query."""
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or `None`."""
        return next(iter(self.column(sql, *values)), None)

    def stream(
        self, sql: str, values: Sequence[object] | Mapping[str, object] = ()
    ) -> Iterator[Any]:
        """The rows of a query, without holding them all."""
        with self.explained():
            cursor = self.connection.execute(sql, values)
            while batch := cursor.fetchmany(2000):
                yield from batch

    def fact(self, name: str) -> str | None:
        """A value from the table of project metadata."""
        found: str | None = self.value("SELECT value FROM facts WHERE name = ?", name)
        return found
