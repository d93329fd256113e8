"""Listing and correcting the merges of duplicate references, which are a project's copies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from labelworth.errors import InputError
from labelworth.formats.bibliography import Reference
from labelworth.formats.references.description import found_in
from labelworth.formats.references.duplicates import compare
from labelworth.project.config import Service
from labelworth.project.store import Store
from labelworth.project.store.copies import Deduplication


@dataclass(frozen=True)
class Duplicate:
    """One of several records of the same report."""

    id: str
    duplicate_of: str | None
    """The id of the record that is screened for its group; `None` for that record itself."""
    matched_by: str | None
    source: str
    """Its database, or else its file."""
    file: str
    year: int | None
    doi: str
    title: str


def duplicates_note(store: Store) -> str:
    """What `init` and `add` say of the merges."""
    merged = store.copies.count_later()
    return f"duplicate references, merged: {merged:,} (see `labelworth duplicates`)"


class Duplicates(Service):
    """`labelworth duplicates`. No record is ever deleted, so every merge can be undone."""

    def groups(self) -> list[list[Duplicate]]:
        """The merged records, each group's screened one first."""
        with self.store.reading():
            references, files = self._references(), self.items.files()
            by_hand = {at for pair in self._deduplication().merged for at in pair}
            groups: defaultdict[int, list[Duplicate]] = defaultdict(list)
            for item, original in sorted(self.store.copies.originals().items()):
                if item not in references:
                    continue
                entry, own, first = self.items.entry(item), references[item], item == original
                file = files[entry.file]
                verdict: str = compare(references.get(original, own), own)
                if verdict in ("different", "unknown"):
                    verdict = "hand" if by_hand & {item, original} else "another duplicate"
                record = Duplicate(
                    id=entry.record.id,
                    duplicate_of=None if first else self.items.id_of(original),
                    matched_by=None if first else verdict,
                    source=found_in(file, own),
                    file=file.name,
                    year=own.year,
                    doi=own.doi,
                    title=own.title,
                )
                groups[original].insert(0 if first else len(groups[original]), record)
        return list(groups.values())

    def separate(self, ids: Sequence[str]) -> None:
        """Take each record out of its group for good. It keeps only a decision made on itself."""
        with self.store.writing():
            items, known = {self._index(id): id for id in ids}, self._deduplication()
            for item, id in items.items():
                if not (others := self.store.copies.with_copies([item]) - {item}):
                    raise InputError(f"the record {id!r} is merged with no other")
                # The rest stay together, even if only this record linked them.
                rest = sorted(others - items.keys())
                known.merged = [pair for pair in known.merged if item not in pair]
                known.merged += [(rest[0], at) for at in rest[1:]]
                known.apart += [(item, other) for other in sorted(others)]
            self.items.group_copies(known)

    def merge(self, ids: Sequence[str]) -> None:
        """Make one group of these records and their duplicates."""
        with self.store.writing():
            items, known = {self._index(id) for id in ids}, self._deduplication()
            if len(items) < 2:
                raise InputError("name two or more different records to merge")
            first, *rest = group = sorted(self.store.copies.with_copies(items))
            within = set(product(group, group))
            known.apart = [pair for pair in known.apart if pair not in within]
            known.merged += [(first, item) for item in rest]
            self.items.group_copies(known)

    def _deduplication(self) -> Deduplication:
        return self.store.copies.deduplication() or Deduplication()

    def _references(self) -> dict[int, Reference]:
        if not (references := {entry.index: one for entry, one in self.items.references()}):
            raise InputError(
                "this project holds no references; they need a title, with an abstract, a DOI or "
                "a PubMed id"
            )
        return references

    def _index(self, id: str) -> int:
        if (item := self.items.index_of(id)) is None:
            raise InputError(f"the project has no item with the id {id!r:.80}")
        if self.items.reference(self.items.entry(item)) is None:
            raise InputError(f"the item {id!r} is not a reference")
        return item
