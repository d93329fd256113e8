"""Vectors cached on disk, by a hash of the item: one SQLite file for each encoder."""

from __future__ import annotations

import os
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from zlib import crc32

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

_CORRUPTION = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def shared_cache() -> Path:
    """Where vectors, and the runs of an unfinished study, are kept outside a project."""
    return Path(os.environ.get("LABELWORTH_CACHE") or user_cache_path("labelworth"))


class VectorCache:
    """A cache that is damaged or cannot be written only costs time. Any thread may use it."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.path = folder / f"vectors-{fingerprint}.sqlite"

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """The vectors that are cached under these keys."""
        found = {}
        with self._ignoring_errors(), self._open() as cache:
            for key in keys:
                for (stored,) in cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]):
                    vector = stored[:-4]
                    if stored == self._with_checksum(vector):
                        found[key] = vector
                    else:
                        warnings.warn(f"{self.path} is damaged; encoding again", stacklevel=1)
        return found

    def keys(self) -> set[bytes]:
        """Every key that has a vector."""
        found: set[bytes] = set()
        with self._ignoring_errors(), self._open() as cache:
            found.update(key for (key,) in cache.execute("SELECT key FROM vectors"))
        return found

    def write(self, vectors: Mapping[bytes, bytes]) -> bool:
        """Store these vectors, and return whether that worked."""
        rows = [(key, self._with_checksum(vector)) for key, vector in vectors.items()]
        for _ in range(2):  # The first try may have cleared a damaged file away.
            with self._ignoring_errors(), self._open() as cache:
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
                return True
        return False

    @contextmanager
    def turn_to_fill(self, wait: float) -> Iterator[bool]:
        """Whether this block is the only one filling the cache, after waiting up to `wait` seconds.

        The turn ends with the block or its process. Where no lock can be made, everyone has it.
        """
        with ExitStack() as stack:
            has_turn = True
            try:
                stack.enter_context(FileLock(self.path.with_suffix(".lock"), timeout=wait))
            except OSError as error:
                has_turn = not isinstance(error, Timeout)
            yield has_turn

    def copy_to(self, folder: Path) -> None:
        """Write a consistent copy, even while vectors are being added."""
        folder.mkdir(exist_ok=True)
        try:
            with (
                closing(sqlite3.connect(self.path, timeout=60)) as cache,
                closing(sqlite3.connect(folder / self.path.name)) as copy,
            ):
                cache.backup(copy)
        except sqlite3.Error as error:
            raise OSError(f"{self.path}: {error}") from None

    def _with_checksum(self, vector: bytes) -> bytes:
        return vector + crc32(vector).to_bytes(4)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch()  # SQLite would not let the umask give a team the right to write.
        with closing(sqlite3.connect(self.path, timeout=60)) as cache:
            cache.execute("PRAGMA synchronous = OFF")
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            yield cache

    @contextmanager
    def _ignoring_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPTION:
                warnings.warn(f"{self.path} is damaged ({error}); encoding again", stacklevel=1)
                with suppress(OSError):
                    self.path.unlink()
        except OSError:
            pass


def caches_in(folder: Path) -> list[VectorCache]:
    """The cache of every encoder that has stored vectors in that folder."""
    paths = sorted(folder.glob("vectors-*.sqlite"))
    return [VectorCache(folder, path.stem.removeprefix("vectors-")) for path in paths]
