"""Schema 3 groups copies and duplicate references, and gives the unlabelled their group's label."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter, defaultdict

from labelworth.tasks import task_type
from labelworth.tasks.base import TaskType


def _with_duplicates(
    database: sqlite3.Connection, task: TaskType, originals: dict[int, int]
) -> dict[int, int]:
    """The groups of copies, in which references are matched as such, whatever their text."""
    from labelworth.formats.records import Record, SourceFile
    from labelworth.formats.references import description
    from labelworth.formats.references.duplicates import find_duplicates

    references, sources = {}, Counter[str]()
    listed = database.execute("SELECT name, format, layout, start, stop FROM files").fetchall()
    for name, kind, layout, *span in listed:
        file = SourceFile(name, kind, json.loads(layout))
        sql = "SELECT item, raw FROM items WHERE item >= ? AND item < ?"
        rows = database.execute(sql, span) if description.items_are_references(file, task) else ()
        for item, raw in rows:
            if reference := description.reference_of(file, Record("", "", raw=raw)):
                references[item] = reference
                sources[description.found_in(file, reference)] += 1
    if not references:
        return originals
    fact = json.dumps({"sources": sources, "merged": [], "apart": []})
    database.execute("INSERT INTO facts VALUES ('deduplication', ?)", (fact,))
    others = defaultdict(list)
    for item in sorted(originals.keys() - references.keys()):
        others[originals[item]].append(item)
    copies = {item: own[0] for own in others.values() if len(own) > 1 for item in own}
    return copies | find_duplicates(references)


def group_copies(database: sqlite3.Connection) -> None:
    """Fill the table of copies, and share labels. No item's own label changes."""
    from labelworth.tasks.copies import commonest, find_copies

    facts = dict(database.execute("SELECT name, value FROM facts"))
    kind = task_type(facts["task"], facts["answer"])
    held = {"text": "json_quote(text)"}.get(kind.item_type.holds, kind.item_type.holds)
    rows = database.execute(f"SELECT {held} FROM items ORDER BY item")
    originals = find_copies(kind, (json.loads(row[0]) for row in rows))
    rows.close()
    originals = _with_duplicates(database, kind, originals)
    database.executemany("INSERT INTO copies VALUES (?, ?)", originals.items())

    given, blank = defaultdict(list), defaultdict(list)
    for item, original, label, complete, disputed in database.execute(
        "SELECT item, original, label, complete, disputed FROM copies "
        "LEFT JOIN states USING (item) WHERE words IS NULL ORDER BY item"
    ):
        if complete:
            given[original].append((label, disputed))
        elif label is None and not disputed:
            blank[original].append(item)
    shared = {at: own[commonest([label for label, _ in own])] for at, own in given.items()}
    due = [(item, *shared[original]) for original in shared for item in blank[original]]
    database.executemany(
        "INSERT INTO states (item, label, disputed, origin, complete) "
        "VALUES (?1, ?2, ?3, 'copy', 1) "
        "ON CONFLICT DO UPDATE SET label = ?2, disputed = ?3, origin = 'copy', complete = 1",
        due,
    )
    database.executemany(
        "INSERT INTO tallies VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
        [(name, len(due)) for name in ("labelled", "complete", "copied") if due],
    )
