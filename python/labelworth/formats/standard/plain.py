"""Plain text, in one file or in a folder of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from labelworth.formats import limits
from labelworth.formats.base import Format
from labelworth.formats.decoding import InputFile
from labelworth.formats.labels import fold
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.standard.documents import with_places
from labelworth.text.splitting import (
    Slice,
    character_slices,
    find_words,
    sentence_slices,
    word_slices,
)

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_ENDINGS = tuple(".!?\"'”’)。！？:")


def _is_wrapped(lines: list[str]) -> bool:
    """Whether lines were broken at a margin, in the middle of sentences."""
    lines = [line.strip() for line in lines]
    breaks = [(one, other) for one, other in pairwise(lines) if one and other]
    lasts = [one for one, other in pairwise([*lines, ""]) if one and not other]
    margin = max(map(len, lines), default=0)
    if not breaks or not 40 <= margin <= 130:
        return False
    full = [one for one, other in breaks if len(one) + 1 + len(other.split()[0]) > 0.85 * margin]
    unfinished = sum(not one.endswith(_ENDINGS) for one in full)
    finished = sum(line.endswith(_ENDINGS) for line in lasts)
    return (
        len(full) >= 0.8 * len(breaks) and unfinished * 2 > len(full) and finished * 2 > len(lasts)
    )


def _passages(file: InputFile, unit: str) -> Iterator[tuple[int, str]]:
    held: list[str] = []
    first = size = 0
    for number, line in enumerate(file.lines(), 1):
        if line.strip() or (held and unit == "files"):
            first = first if held else number
            held.append(line.rstrip("\r\n"))
            size += len(line)
            if size > limits.ITEM_CHARACTERS and (len(held) > 1 or unit == "files"):
                raise file.error_at(
                    first,
                    f"this text runs beyond the limit of {limits.ITEM_CHARACTERS:,} characters; "
                    "divide it, or give --split lines",
                )
        if held and (unit == "lines" or (unit == "paragraphs" and not line.strip())):
            yield first, "\n".join(held).strip()
            held, size = [], 0
    if held:
        yield first, "\n".join(held).strip()


def _records(
    file: InputFile, words: bool, split: str, options: ReadOptions, report: FileReport
) -> Iterator[tuple[int, Record]]:
    unit = "lines" if split == "characters" else split
    if split == "sentences":
        unit = "paragraphs" if _is_wrapped(file.first_lines()) else "lines"
        if unit == "paragraphs":
            report.counts[
                "files whose wrapped lines were joined (--split lines keeps them apart)"
            ] += 1
    for line, text in _passages(file, unit):
        if not words and split != "sentences":
            yield line, Record("", text)
            continue
        parts: Iterable[list[Slice]]
        if split == "sentences":
            text = text.replace("\n", " ")
            parts = sentence_slices(text, find_words(text, options.pretokenised))
        elif split == "characters":
            parts = [character_slices(text)]
        else:
            parts = [word_slices(text, spaces_only=options.pretokenised)]
        for part in parts:
            start = part[0][0]
            record = Record("", text[start : part[-1][1]])
            if words:
                record.words = [text[a:b] for a, b in part]
                record.offsets = [(a - start, b - start) for a, b in part]
            yield line, record


def _split(task: TaskType, options: ReadOptions, whole: str) -> tuple[bool, str]:
    """Whether items are split into words, and what an item is."""
    words = task.item_type.holds == "words"
    sentences = "lines" if options.pretokenised else "sentences"
    return words, options.split or (sentences if words else whole)


def read(file: InputFile, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    """A text a line, or for tagging and spans, the sentences of running text."""
    words, split = _split(task, options, "lines")
    report.description.append(f"plain text in {split}")
    records = _records(file, words, split, options, report)
    name = Path(file.name).name
    return SourceFile(file.name, "text"), with_places(file, name, records) if words else records


def read_folder(
    folder: Path, paths: Sequence[Path], task: TaskType, options: ReadOptions, report: FileReport
) -> Parsed:
    """A text a file, labelled by its subfolder if every file lies in one."""
    words, split = _split(task, options, "files")
    report.description.append(f"a folder of {len(paths):,} text files")
    places = [path.relative_to(folder).parts for path in paths]
    groups = {fold(parts[0]) for parts in places}
    by_folder = (
        not words
        and options.label_column != "none"
        and all(len(parts) == 2 for parts in places)
        and (groups <= set(map(fold, options.labels)) if options.labels else len(groups) > 1)
    )
    if by_folder:
        report.notes.append(
            "the subfolders' names are the labels; --label-column none ignores them"
        )

    def records() -> Iterator[tuple[int, Record]]:
        for path, parts in zip(paths, places, strict=True):
            number = 0
            file = InputFile(path, options.encoding)
            found = _records(file, words, split, options, report)
            found = with_places(file, "/".join(parts), found) if words else found
            for number, (line, record) in enumerate(found, 1):
                record.id = "/".join(parts) + ("" if split == "files" else f"#{number}")
                record.label = parts[0] if by_folder else None
                yield line, record
            if note := file.encoding_note:
                report.counts[f"files read as {file.encoding} (see --encoding)"] += 1
                report.notes += [f"{path.name} was {note}"] * (len(report.notes) < 3)
            if not number:
                report.counts["empty files left out"] += 1

    return SourceFile(str(folder), "text"), records()


FORMAT = Format("plain text", read, holds=("text", "words"))
