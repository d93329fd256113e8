"""One description for the references of every format."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from labelworth.formats.bibliography import Reference, describe, meaning, reference_columns
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.tabular.extra_columns import own_columns
from labelworth.tasks.base import TaskType


def holds_references(source: SourceFile) -> bool:
    """Whether a file's items are references."""
    return bool(reference_columns(source.layout.get("columns", ())))


def items_are_references(source: SourceFile, task: TaskType) -> bool:
    """Whether each item is a whole reference, and not, say, one of the sentences of a paper."""
    if task.item_type.holds != "text":
        return False
    parts = reference_columns(source.layout.get("columns", ()))
    roles = source.layout.get("roles", {})
    whole = set(roles.get("text", ())) <= {parts.get("title"), parts.get("abstract")}
    whole |= roles.get("joined", False)
    return bool(parts and roles.get("text")) and whole and not roles.get("features")


def found_in(source: SourceFile, reference: Reference | None) -> str:
    """Where a reference was found: its database, or else the name of its file."""
    return (reference and reference.database_name) or PurePath(source.name).name


def reference_of(source: SourceFile, record: Record) -> Reference | None:
    """The reference that a record was read from, whether it is fresh or comes from a store.

    Args:
        source: The record's file. In a project it is `store.items.files()[entry.file]`.
        record: The record, whose `raw` holds its row.

    Returns:
        Its description, or `None` if the file holds no references. The decisions are those of
        the file, and leave out any that were made in the project since.

    Example:
        >>> source = SourceFile("found.csv", "table", {"columns": ["Title", "DOI", "EID"]})
        >>> record = Record("1", "Owls", raw='["Owls", "https://doi.org/10.1000/A1", "2-s2.0-1"]')
        >>> reference = reference_of(source, record)
        >>> reference.title, reference.doi, reference.database_name
        ('Owls', '10.1000/a1', 'Scopus')
    """
    if not holds_references(source):
        return None
    reference = describe(own_columns(source, record), source.name)
    given = ((one.who, meaning(one.label)) for one in record.all_answers() if not one.negative)
    decisions = reference.decisions or {who: decision for who, decision in given if decision}
    return replace(reference, decisions=decisions)
