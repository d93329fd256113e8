"""Putting records into the store, and reading them back with their labels."""

from __future__ import annotations

import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import Any, Literal, get_args

import pydantic_core

from labelworth.errors import InputError, StorageError, listing
from labelworth.formats.bibliography import Reference
from labelworth.formats.records import FileAnswer, Record, SourceFile
from labelworth.formats.references.description import found_in, items_are_references, reference_of
from labelworth.project.annotator_names import FILES, anonymous_name
from labelworth.project.store import images
from labelworth.project.store.copies import CopyGroups, Deduplication
from labelworth.project.store.database import LISTED, Database, from_json, to_json
from labelworth.project.store.events import OPINION, FileLabels, NoisyAnswer, Origin, State, fold
from labelworth.project.store.states import States
from labelworth.tasks import prose, task_type
from labelworth.tasks.base import TaskType
from labelworth.tasks.image_refs import ImageRef
from labelworth.tasks.item_types import TextRecord
from labelworth.tasks.label_types import Label

Existing = Literal["trust", "noisy", "suggest", "ignore"]
Inputs = Iterable[tuple[SourceFile, Iterable[Record]]]

_COLUMNS = """item, file, id, text, i.words, offsets, fields, given, raw,
    label, origin, annotators, disputed, flagged, s.words, answers, image"""
_EVERY = f"SELECT {_COLUMNS} FROM items i LEFT JOIN states s USING (item)"
_TOUCHED = f"SELECT {_COLUMNS} FROM states s CROSS JOIN items i USING (item)"
_FILE_LABELS = "existing, words, given, answers FROM items JOIN files USING (file)"
_OWN = "(flagged OR origin IS NOT 'copy')"
_FILTERS = {
    "labelled": "label IS NOT NULL",
    "mine": "(EXISTS (SELECT 1 FROM json_each(annotators) WHERE value = :me) OR item IN "
    "(SELECT item FROM events e WHERE annotator = :me AND kind = 'noisy' AND NOT EXISTS "
    "(SELECT 1 FROM events u WHERE u.undoes = e.event)))",
    "flagged": "(disputed OR flagged) AND flagged",
    "skipped": "item IN (SELECT item FROM skips WHERE annotator = :me) AND NOT complete",
    "disputed": "(disputed OR flagged) AND disputed AND origin IS NOT 'copy'",
    "noted": "noted",
    "all": "1",
}
_HELD = {"text": "json_quote(text)", "words": "coalesce(s.words, i.words)", "fields": "fields"}
"""For each type of item that lies in the database itself, its JSON."""


@dataclass(slots=True)
class Entry:
    """An item of a project, with its label.

    Attributes:
        index: Its position in the project, as in a learner's queries.
        record: Its `id`, `text`, `words`, `fields` and `image`. `record.label` is what its file
            held.
        annotators: Those whose answers or review made its label.
        disputed: Whether their answers differ, and no review has resolved that.
    """

    index: int
    file: int
    """The number of the input file that it came from."""
    record: Record
    label: Label | None = None
    """`None` while the item is disputed."""
    origin: Origin | None = None
    annotators: list[str] = field(default_factory=list)
    disputed: bool = False
    flagged: bool = False
    read_words: list[str] | None = None
    """The file's words, if someone has since changed the token split."""
    provisional: Label | None = None
    """`label`, or in a dispute the first answer, which the model trains on until the review."""


@dataclass
class InsertedItems:
    """Items just inserted, to be validated once the settings are known."""

    start: int
    count: int = 0
    shapes: dict[tuple[bool, bool], tuple[str, Record]] = field(default_factory=dict)
    """The first record with and without words and fields, and the name of its file."""


class Items:
    """The items, in the order of their files."""

    def __init__(self, database: Database, states: States, copies: CopyGroups) -> None:
        self._database, self._states, self._copies = database, states, copies
        self.home = database.path.parent.resolve()
        """The project's folder, or while it is being made the one that it will have."""
        self._prose = 0, False

    @cached_property
    def task(self) -> TaskType:
        """The task that the items were read for, which is known even if the settings are lost."""
        name, answer = self._database.fact("task"), self._database.fact("answer")
        if name is None or answer is None:
            raise StorageError(f"{self._database.path} does not name its task; restore a backup")
        return task_type(name, answer)

    def __len__(self) -> int:
        last: int | None = self._database.value("SELECT max(item) FROM items")
        return 0 if last is None else last + 1

    def insert(self, inputs: Inputs, existing: Existing) -> InsertedItems:
        """Append these files' records. `validate` must follow, in the same transaction."""
        if existing not in get_args(Existing):
            raise InputError(f"existing labels are {listing(get_args(Existing))}, not {existing!r}")
        database, inserted = self._database, InsertedItems(len(self))
        first = database.value("SELECT count(*) FROM files")
        for number, (file, records) in enumerate(inputs, first):
            start, stream = inserted.start + inserted.count, iter(records)
            while batch := list(islice(stream, 100)):
                self._insert(file.name, number, inserted.start + inserted.count, batch)
                inserted.count += len(batch)
                for record in batch:
                    if (shape := (not record.words, record.fields is None)) not in inserted.shapes:
                        inserted.shapes[shape] = file.name, record
            database.change(
                "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(number, file.name, file.format, to_json(file.layout), existing),
                *(start, inserted.start + inserted.count),
            )
        return inserted

    def _insert(self, name: str, file: int, start: int, batch: list[Record]) -> None:
        for record in batch:
            if record.image is not None and record.image.data is not None:
                images.keep_copy(self._database.path.parent, record.image)
        rows = (
            (
                *(at, r.id, file, r.text, to_json(r.words), to_json(r.offsets), _fields(r)),
                to_json(r.label),
                *(r.raw, to_json(list(map(astuple, r.answers))) if r.answers else None),
                r.image and images.to_cell(r.image, self.home),
            )
            for at, r in enumerate(batch, start)
        )
        try:
            self._database.change_each(f"INSERT INTO items VALUES ({', '.join('?' * 11)})", rows)
        except sqlite3.IntegrityError:
            raise InputError(
                f"{name}: the id {batch[len(self) - start].id!r} is already taken; each item needs "
                "its own. Nothing was added"
            ) from None

    def replace_answers(
        self, item: int, label: Label | None, answers: Sequence[FileAnswer]
    ) -> None:
        """Change what the files say of an item that was just inserted, before `validate`."""
        said = to_json(list(map(astuple, answers)))
        sql = "UPDATE items SET given = ?, answers = ? WHERE item = ?"
        self._database.change(sql, to_json(label), said, item)

    def validate(
        self, inserted: InsertedItems, labels: Sequence[str], check: Callable[[Label], None]
    ) -> None:
        """Refuse new items that do not suit the task and labels, and take up their own labels."""
        for name, record in inserted.shapes.values():
            if lacking := self.task.item_type.lacks(record):
                raise InputError(
                    f"item {record.id!r} of {name} has no {lacking}, which the task "
                    f"{self.task.name!r} needs"
                )
        label_type, blank = self.task.label_type, State()
        known = set(label_type.classes(labels))
        unknown: dict[str, str] = {}
        labelled = self._labelled_in_files(inserted.start)
        while batch := list(islice(labelled, 1000)):
            for _, file_labels, place in batch:
                others = (
                    answer.label for answer in (*file_labels.noisy, *file_labels.file_answers)
                )
                for label in (x for x in (file_labels.trusted, *others) if x is not None):
                    try:
                        check(label)
                    except InputError as error:
                        raise InputError(
                            f"{place}: {error}. Fix it, or use --existing-labels ignore"
                        ) from None
                    for name in label_type.names(label):
                        if name not in known:
                            unknown.setdefault(name, place)
            states = (
                (item, blank, fold(label_type, file_labels, ())) for item, file_labels, _ in batch
            )
            self._states.restate(x for x in states if x[2].label is not None or x[2].disputed)
        for name, place in unknown.items():
            raise InputError(
                f"{place} is labelled {name!r}, but the labels are {listing(labels)}. "
                f"Add {listing(unknown)} to them, or use --existing-labels ignore"
            )
        if inserted.count:
            self.group_copies()

    def group_copies(self, ruled: Deduplication | None = None) -> None:
        """Find the copies anew. References are copies if they are duplicates, whatever their text.

        `ruled` replaces the merges and separations that people have made so far.
        """
        from labelworth.formats.references.duplicates import find_duplicates
        from labelworth.tasks.copies import find_copies

        files, references, sources = self.files(), dict[int, Reference](), Counter[str]()
        for entry, reference in self.references():
            references[entry.index] = reference
            sources[found_in(files[entry.file], reference)] += 1
        originals = find_copies(self.task, self._contents(0)) if len(references) < len(self) else {}
        if references:
            ruled = ruled or self._copies.deduplication() or Deduplication()
            self._copies.keep_deduplication(Deduplication(sources, ruled.merged, ruled.apart))
            others = defaultdict(list)
            for item in sorted(originals.keys() - references.keys()):
                others[originals[item]].append(item)
            originals = {at: own[0] for own in others.values() if len(own) > 1 for at in own}
            originals |= find_duplicates(references, ruled.merged, ruled.apart)
        self._copies.regroup(originals)

    def reference_files(self) -> dict[int, SourceFile]:
        """By number, the files whose items are references."""
        files = enumerate(self.files())
        return {number: file for number, file in files if items_are_references(file, self.task)}

    def references(self) -> Iterator[tuple[Entry, Reference]]:
        """The items that are references, in order."""
        files = self.reference_files()
        for entry in self.entries() if files else ():
            if found := self.reference(entry, files):
                yield entry, found

    def reference(
        self, entry: Entry, files: Mapping[int, SourceFile] | None = None
    ) -> Reference | None:
        """The reference that an item is, if any. For many items, pass `reference_files()`."""
        file = (self.reference_files() if files is None else files).get(entry.file)
        return None if file is None else reference_of(file, entry.record)

    def count_by_file(self) -> dict[str, int]:
        """How many items came from the files of each name."""
        return dict(self._database.stream("SELECT name, sum(stop - start) FROM files GROUP BY 1"))

    def _labelled_in_files(self, start: int) -> Iterator[tuple[int, FileLabels, str]]:
        """The items from that one on that came with labels, and their places. All must fit."""
        form, label_type = self.task.item_type, self.task.label_type
        for item, id, name, *row in self._database.stream(
            f"SELECT item, id, name, {_FILE_LABELS} WHERE item >= ? AND existing != 'ignore' "
            "AND (given NOT NULL OR answers NOT NULL) ORDER BY item",
            (start,),
        ):
            existing, words, given, answers = row[0], *map(from_json, row[1:])
            size, place = form.size(Record(id, "", words)), f"item {id!r} of {name}"
            for label in (given, *(answer[0] for answer in answers or ())):
                if label is not None and not label_type.fits(label, size):
                    raise InputError(f"the label of {place} must be {label_type.wanted}")
            yield item, _file_labels(existing, words, given, answers), place

    def with_noisy_file_labels(self, start: int = 0) -> list[int]:
        """The items from that one on that came in with noisy answers."""
        return self._database.column(
            "SELECT item FROM files CROSS JOIN items ON item >= max(start, ?) AND item < stop "
            "WHERE existing = 'noisy' AND (given NOT NULL OR answers NOT NULL)",
            start,
        )

    def noisy_file_answers(self, items: Sequence[int]) -> Iterator[tuple[int, NoisyAnswer]]:
        """Each noisy answer that one of these items came in with."""
        sql = (
            "SELECT item, given, answers FROM items CROSS JOIN files USING (file) "
            f"WHERE existing = 'noisy' AND item IN {LISTED}"
        )
        for item, *cells in self._database.stream(sql, (to_json(items),)):
            for answer in _file_labels("noisy", None, *map(from_json, cells)).noisy:
                yield item, answer

    def with_file_answers(self) -> list[int]:
        """The items for which a trusted file's answer may have another beside it."""
        return self._database.column(
            "SELECT item FROM files CROSS JOIN items ON item >= start AND item < stop "
            "WHERE existing = 'trust' AND answers NOT NULL "
            "UNION SELECT item FROM events WHERE purpose = ?",
            OPINION,
        )

    def files(self) -> list[SourceFile]:
        """The files that the items came from, in the order they were added."""
        rows = self._database.rows("SELECT name, format, layout FROM files ORDER BY file")
        return [SourceFile(name, kind, from_json(layout)) for name, kind, layout in rows]

    def file(self, number: int) -> SourceFile:
        """One of the `files`."""
        sql = "SELECT name, format, layout FROM files WHERE file = ?"
        [(name, kind, layout)] = self._database.rows(sql, number)
        return SourceFile(name, kind, from_json(layout))

    def existing(self, file: int) -> Existing:
        """What that file's own labels were taken as."""
        found: Existing = self._database.value("SELECT existing FROM files WHERE file = ?", file)
        return found

    def index_of(self, id: str) -> int | None:
        """The index of the item with that id, if there is one."""
        found: int | None = self._database.value("SELECT item FROM items WHERE id = ?", id)
        return found

    def id_of(self, item: int | None) -> str | None:
        """The id of the item with that index, if there is one."""
        found: str | None = self._database.value("SELECT id FROM items WHERE item = ?", item)
        return found

    def ids(self) -> list[str]:
        """Every item's id."""
        return self._database.column("SELECT id FROM items ORDER BY item")

    def texts(self) -> dict[str, str]:
        """Every item's text, by id."""
        return dict(self._database.stream("SELECT id, text FROM items"))

    def contents(self) -> dict[str, str]:
        """Every item's `ItemType.content`, by id."""
        if self.task.item_type.holds == "text":
            return dict(zip(self.ids(), self.for_learner(), strict=True))
        sql = "SELECT id, coalesce(json_extract(image, '$[0]'), text) FROM items"
        return dict(self._database.stream(sql))

    def images(self, start: int = 0) -> list[ImageRef]:
        """The images from item `start` on. There are none if the items are of another type."""
        if self.task.item_type.holds in _HELD:
            return []
        sql = "SELECT image, text FROM items WHERE item >= ? ORDER BY item"
        rows = self._database.stream(sql, (start,))
        return [images.from_cell(cell, name, self.home) for cell, name in rows]

    def displaced_images(self) -> list[ImageRef]:
        """The images with no file at the path from which they were added."""
        if self.task.item_type.holds in _HELD:
            return []
        is_file = cache(os.path.isfile)  # A zip file holds many.
        sql = f"SELECT {images.FIRST_PATH}, image, text FROM items ORDER BY item"
        return [
            images.from_cell(cell, name, self.home)
            for path, cell, name in self._database.stream(sql)
            if path is None or not is_file(path)
        ]

    def move_image(self, item: int, image: ImageRef) -> None:
        """Refer to another file with the same content."""
        cell = images.to_cell(image, self.home)
        self._database.change("UPDATE items SET image = ? WHERE item = ?", cell, item)

    def for_learner(self, start: int = 0) -> list[Any]:
        """The items from `start` on, in the form that a learner takes."""
        return list(self._contents(start))

    def _contents(self, start: int) -> Iterator[Any]:
        holds = self.task.item_type.holds
        if holds not in _HELD:
            yield from self.images(start)
            return
        rows = self._database.stream(
            f"SELECT {_HELD[holds]}, {'fields' if holds == 'text' else 'NULL'} FROM items i "
            "LEFT JOIN states s USING (item) WHERE item >= ? ORDER BY item",
            (start,),
        )
        parse = pydantic_core.from_json  # Much quicker than `json` over numbers.
        for item, fields in rows:
            yield parse(item) if fields is None else TextRecord(parse(item), parse(fields))

    def has_prose(self) -> bool:
        """Whether any of the items' fields is prose, to judge by a sample."""
        count = len(self)
        if self._prose[0] != count:
            sample = to_json(list(range(0, count, count // prose.SAMPLE + 1)))
            sql = "SELECT fields FROM items WHERE item IN (SELECT value FROM json_each(?))"
            rows = [from_json(fields) or {} for fields in self._database.column(sql, sample)]
            self._prose = count, prose.has_prose(rows)
        return self._prose[1]

    def file_labels(self, item: int) -> FileLabels:
        """The labels and words that an item's input file gave it."""
        for existing, *row in self._database.rows(f"SELECT {_FILE_LABELS} WHERE item = ?", item):
            return _file_labels(existing, *map(from_json, row))
        raise self._missing(item)

    def entry(self, item: int) -> Entry:
        """One item."""
        for found in list(self._entries(f"{_EVERY} WHERE item = ?", (item,))):
            return found
        raise self._missing(item)

    def _missing(self, item: int) -> InputError:
        return InputError(f"there is no item {item}: the project holds {len(self)}, from 0")

    def entries(self, only_labelled: bool = False) -> Iterator[Entry]:
        """All items in order, from one snapshot."""
        where = "label IS NOT NULL AND NOT disputed" if only_labelled else "1"
        return self._entries(f"{_EVERY} WHERE {where} ORDER BY item", ())

    def with_ids(self, ids: Iterable[str]) -> dict[str, Entry]:
        """The items that have these ids."""
        found = self._entries(f"{_EVERY} WHERE id IN {LISTED}", (to_json(list(ids)),))
        return {entry.record.id: entry for entry in found}

    def neighbours(self, item: int, count: int) -> list[Entry]:
        """An item, with up to `count` before and after it within its file."""
        sql = (
            f"{_EVERY} WHERE item BETWEEN ?1 - ?2 AND ?1 + ?2 "
            "AND file = (SELECT file FROM items WHERE item = ?1) ORDER BY item"
        )
        return list(self._entries(sql, (item, count)))

    def awaiting_review(self, limit: int) -> list[Entry]:
        """The disputed and the flagged items."""
        sql = f"{_TOUCHED} WHERE (disputed OR flagged) AND {_OWN} ORDER BY item LIMIT ?"
        return list(self._entries(sql, (limit,)))

    def search(
        self, annotator: str, text: str, only: str, tags: Sequence[str], limit: int, offset: int
    ) -> list[Entry]:
        """The items whose text, id or notes hold `text` in any letter case, the latest work first.

        With `tags`, the label must hold one of them.
        """
        if only not in _FILTERS:
            raise InputError(f"there is no list {only!r}; choose one of {listing(_FILTERS)}")
        conditions = [_FILTERS[only]]
        if text:
            conditions.append(
                "(instr(folded(text), :text) OR instr(folded(id), :text) OR noted AND EXISTS "
                "(SELECT 1 FROM events e WHERE e.item = i.item AND instr(folded(note), :text)))"
            )
        if tags:
            conditions.append(
                "EXISTS (SELECT 1 FROM json_each(label) "
                "WHERE value IN (SELECT value FROM json_each(:tags)))"
            )
        table, order = (_EVERY, "item") if only == "all" else (_TOUCHED, "changed DESC, item DESC")
        sql = f"{table} WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT :most OFFSET :skip"
        values = {"me": annotator, "text": text.casefold(), "tags": to_json(list(tags))}
        return list(self._entries(sql, {**values, "most": limit, "skip": offset}))

    def _entries(
        self, sql: str, values: Sequence[object] | Mapping[str, object]
    ) -> Iterator[Entry]:
        for row in self._database.stream(sql, values):
            entry = _entry(row)
            if row[-1] is not None:
                entry.record.image = images.from_cell(row[-1], entry.record.text, self.home)
            if entry.annotators:
                # Words answered one at a time need not add up to a well-formed label.
                entry.label = self.task.label_type.repair(entry.label)
            entry.provisional = entry.label
            if entry.disputed:
                entry.label = entry.origin = None
            yield entry


def _file_labels(existing: Existing, words: Any, given: Any, answers: Any) -> FileLabels:
    if existing != "noisy" and (existing != "trust" or (given is not None and not answers)):
        return FileLabels(given if existing == "trust" else None, words)
    said = [FileAnswer(*one) for one in answers or ([] if given is None else [[given]])]
    kept = [
        NoisyAnswer(FILES, one.who or anonymous_name(FILES, number), one.label, one.confidence)
        for number, one in enumerate(said, 1)
        if not one.negative and one.label is not None
    ]
    return (
        FileLabels(None, words, kept) if existing == "noisy" else FileLabels(given, words, (), kept)
    )


def _entry(row: Sequence[Any]) -> Entry:
    words, offsets, fields, given = map(from_json, row[4:8])
    if offsets is not None:
        offsets = [(start, stop) for start, stop in offsets]
    record = Record(row[2], row[3], words, offsets, fields, given, row[8])
    if row[15] is not None:
        record.answers = tuple(FileAnswer(*one) for one in from_json(row[15]))
    if row[11] is None:
        return Entry(row[0], row[1], record)
    annotators = [] if row[11] == "[]" else from_json(row[11])
    found = Entry(
        row[0], row[1], record, from_json(row[9]), row[10], annotators, bool(row[12]), bool(row[13])
    )
    if row[14] is not None:
        found.read_words, record.words = words, from_json(row[14])
        record.offsets = offsets and _moved_offsets(record.text, offsets, record.words or [])
    return found


def _moved_offsets(
    text: str, offsets: list[tuple[int, int]], words: list[str]
) -> list[tuple[int, int]]:
    places = [at for start, stop in offsets for at in range(start, stop) if not text[at].isspace()]
    moved, used = [], 0
    for word in words:
        size = len("".join(word.split()))
        moved.append((places[used], places[used + size - 1] + 1))
        used += size
    return moved


def _fields(record: Record) -> str | None:
    # `json` takes seven times as long over numbers, which tells in a wide table.
    return None if record.fields is None else pydantic_core.to_json(record.fields).decode()
