"""From a path to lines of text: standard input, compression and encodings."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO

from labelworth.errors import InputError
from labelworth.formats import limits
from labelworth.formats.files import plain_suffix

_SAMPLE_CHARACTERS = 2_000_000
_ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-32", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
)
"""Those that are detected: one code page for each script, since two of one are often confused."""


def line_error(name: str, line: int, cause: str) -> InputError:
    """The error for something wrong on one line of a file."""
    return InputError(f"{name}, line {line}: {cause}")


def long_sentence_error(name: str, line: int) -> InputError:
    """The error for a file with a word to a line, where a sentence from `line` on has no end."""
    return line_error(
        name,
        line,
        f"this sentence runs beyond the limit of {limits.ITEM_WORDS:,} words; "
        "put an empty line after each sentence",
    )


@contextmanager
def errors_at(name: str, line: int) -> Iterator[None]:
    """Add the file and line to an `InputError` that is raised in the block."""
    try:
        yield
    except InputError as error:
        raise at_line(name, line, error) from None


def at_line(name: str, line: int, error: InputError) -> InputError:
    """The error, of the same kind, with its file and line unless it has one."""
    has_place = str(error).startswith(f"{name}, line")
    return error if has_place else type(error)(f"{name}, line {line}: {error}")


class InputFile:
    """A file that can be read from its start any number of times, whatever it really is."""

    def __init__(self, path: str | Path, encoding: str | None = None) -> None:
        self.path = None if str(path) == "-" else Path(path)
        self.name = "standard input" if self.path is None else str(path)
        self.suffix = plain_suffix(path)
        self._stated = encoding
        self._held: bytes | None = None
        try:
            if self.path is None:
                self._held = sys.stdin.buffer.read()
            elif not self.path.is_file():
                self._held = self.path.read_bytes()  # A pipe can be read only once.
            with self._packed() as packed:
                self.size = packed.seek(0, io.SEEK_END)
                """The number of bytes stored, before any decompression."""
        except FileNotFoundError:
            raise InputError(f"{self.name}: there is no such file; check the path") from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}") from None

    def error_at(self, line: int, cause: str) -> InputError:
        """The error for something wrong on one of its lines."""
        return line_error(self.name, line, cause)

    def _packed(self) -> IO[bytes]:
        if self._held is not None or self.path is None:
            return io.BytesIO(self._held or b"")
        file = io.FileIO(self.path)
        file.name = ""  # So that the content tells the compression, and not the name.
        return io.BufferedReader(file)

    @contextmanager
    def _bytes(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The file as it is stored, and unpacked."""
        from xopen import xopen

        with self._packed() as packed, xopen(packed, "rb", threads=0) as stream:
            yield packed, stream

    def data(self, most: int = sys.maxsize) -> bytes:
        """The unpacked bytes, or the first `most` of them."""
        chunks, size, rows = [], 0, 0
        limit = limits.unpacked_limit(self.size)
        try:
            with self._bytes() as (packed, stream):
                while chunk := stream.read(min(most - size, 2**20)):
                    chunks.append(chunk)
                    size += len(chunk)
                    rows += chunk.count(b"\n") or chunk.count(b"\r")
                    if stream is not packed and size + rows * limits.ROW_BYTES > limit:
                        raise InputError(
                            f"{self.name} unpacks to more text than the limit for a file of its "
                            "size; if that is expected, unpack it yourself or split it"
                        )
        except InputError:
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            raise InputError(
                f"{self.name} is a damaged or incomplete gzip file or other archive ({error}); "
                "copy it again"
            ) from None
        return b"".join(chunks)

    @cached_property
    def start(self) -> bytes:
        """The first few thousand unpacked bytes."""
        return self.data(4096)

    @cached_property
    def encoding(self) -> str:
        """The encoding that was stated, or else chardet's. The whole file is valid in it."""
        from chardet import detect

        data = self.data()
        name = self._stated or detect(
            data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
        ).get("encoding")
        name = name or "utf-8"  # To chardet, a text with control characters is binary.
        try:
            io.TextIOWrapper(io.BytesIO(data), name).read()
        except UnicodeError as error:
            raise self.error_at(
                data.count(b"\n", 0, getattr(error, "start", 0)) + 1,
                f"this is not valid {name}; save the file as UTF-8, or name its encoding, as in "
                "--encoding cp1250",
            ) from None
        except (LookupError, ValueError):
            raise InputError(f"--encoding {name!r} is unknown; try utf-8 or cp1252") from None
        return name

    @property
    def encoding_note(self) -> str | None:
        """Once the text has been read: a sample of it, if its encoding was a guess."""
        certain = ("ascii", "utf-8", "utf-16", "utf-32")
        if self._stated or vars(self).get("encoding", "ascii") in certain:
            return None
        line = next((line for line in self.lines() if not line.isascii()), self.text(50))
        sample = [*re.findall(r".{0,30}?[^\0-\x7f][^\r\n]{0,50}", line), line][0]
        return f"read as {self.encoding}, as in {sample!r}; if wrong, give --encoding"

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        encoding = self.encoding
        with self._bytes() as (_, stream), io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text

    def lines(self) -> Iterator[str]:
        """Each line with its ending, without byte-order marks."""
        most = limits.LINE_CHARACTERS
        with self._text() as text:
            for number, line in enumerate(iter(partial(text.readline, most + 1), ""), 1):
                if len(line) > most:
                    raise self.error_at(
                        number, f"a line may hold {most:,} characters; split this one"
                    )
                yield line.lstrip("\ufeff") if number == 1 else line

    def first_lines(self, most: int = 1000) -> list[str]:
        """Enough of the file's start to tell its format."""
        lines, size = [], 0
        for line in islice(self.lines(), most):
            lines.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS and len(lines) > 2:
                break
        return lines

    def text(self, most: int = -1) -> str:
        """The whole text, or its first `most` characters."""
        with self._text() as text:
            return text.read(most).lstrip("\ufeff")
