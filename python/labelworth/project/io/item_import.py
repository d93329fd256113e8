"""Importing items from users' files: `labelworth init` and `labelworth add`."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labelworth.errors import InputError, listing
from labelworth.formats.costs import read_utility
from labelworth.formats.joining import coder_name
from labelworth.formats.labels import fold, label_key
from labelworth.formats.options import SOURCE_COLUMN, ReadOptions, Report
from labelworth.formats.origins import check_trusted
from labelworth.formats.reading import Files, Reading, read
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.references.description import found_in, items_are_references, reference_of
from labelworth.formats.tabular.columns import find_column
from labelworth.formats.tagsets import STANDARD_TAGS
from labelworth.pay import FREE
from labelworth.project.annotator_names import FILES
from labelworth.project.config import ProjectConfig
from labelworth.project.duplicates import duplicates_note
from labelworth.project.images import Relinker
from labelworth.project.input_files import InputFiles
from labelworth.project.io.creation import write_project
from labelworth.project.items import add_items
from labelworth.project.ledger import Answer, Ledger
from labelworth.project.settings.model import check_settings
from labelworth.project.settings.utility import read_cells
from labelworth.project.store.batches import Batch
from labelworth.project.store.events import OPINION
from labelworth.project.store.items import Existing
from labelworth.tasks import task_type
from labelworth.tasks.label_types import LabelType


@dataclass
class ImportedItems:
    """The outcome of reading files into a project."""

    report: Report
    existing: Existing
    added: int = 0
    already_there: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class UtilityFile:
    """A table of costs, or else of gains."""

    path: str
    costs: bool


def _with_origin(
    reading: Reading,
    folder: Path,
    options: ReadOptions,
    existing: Existing,
    beside: Sequence[str | Path] = (),
) -> Iterator[tuple[SourceFile, Iterator[Record]]]:
    """The files, each noting where it lay and how it was read, for exports and later files."""
    for file, records in reading:
        named = (file.name, *file.layout.pop("beside", ()), *beside)
        paths = [Path(path).resolve() for path in named if Path(path).exists()]
        # The second form still holds once project and inputs have been moved together.
        moved = [
            os.path.relpath(path, folder.resolve())
            for path in paths
            if path.drive == folder.resolve().drive
        ]
        file.layout |= {
            "paths": [*map(str, paths), *moved],
            "existing": existing,
            "numbered_tags": list(options.numbered_tags),
            "overlaps": options.overlaps,
            "split": options.split or file.layout.get("split"),
            "pretokenised": options.pretokenised,
        }
        file.name = file.name.encode("utf-8", "replace").decode()
        yield file, records


def _for_existing(options: ReadOptions, existing: Existing) -> ReadOptions:
    # Ignored labels are still read when nothing else says what the labels are.
    ignore = existing == "ignore" and bool(options.labels)
    noisy = existing == "noisy"
    return replace(
        options, ignore_labels=ignore, predictions=noisy or existing == "suggest", noisy=noisy
    )


def _check_origins(files: Files, existing: Existing) -> None:
    paths = [files] if isinstance(files, str | Path) else files
    if existing == "trust" and isinstance(paths, Sequence):
        check_trusted(paths, "give --existing-labels noisy or suggest")


def _labels(
    label_type: LabelType, reading: Reading, given: Sequence[str], rows: Sequence[str]
) -> list[str]:
    """The labels that were given, or else those in the files and the rows of the utility."""
    if given:
        return list(given)
    found = reading.labels if reading.report.labels or not rows else []
    keys = set(map(label_key, found))
    labels = [*found, *(row for row in label_type.declared(rows) if label_key(row) not in keys)]
    if not label_type.has_enough(labels):
        standard = STANDARD_TAGS.get(label_type.kind, {})
        if standard and set(labels) <= standard.keys():
            return list(standard)
        held = f"only the label {listing(labels)}" if labels else "no labels that could be found"
        unused = [
            c for file in reading.report.files[:1] for c in file.columns.get("export only", ())
        ]
        raise InputError(
            f"the files hold {held}; name all the labels, as in --labels {label_type.example}, "
            "or name the column that holds them with --label-column (by name, by number, or `last`)"
            + f", one of {listing(unused, 30)}" * bool(unused)
            + "".join(f". In {hint}" for hint in reading.report.hints)
        )
    return labels


def _column(sources: Sequence[SourceFile], wanted: str) -> str:
    """The name of a column to show, as the files spell it."""
    columns = dict.fromkeys(name for file in sources for name in file.layout.get("columns", ()))
    if not columns:
        raise InputError(f"{sources[0].name} has no columns, which --show-columns needs")
    return find_column(sources[0].name, list(columns), wanted, "--show-columns")


def _check_embeddings(path: Path, items: int) -> None:
    import numpy as np

    try:
        vectors = np.load(path, mmap_mode="r", allow_pickle=False)
        shape, finite = vectors.shape, np.isfinite(vectors).all()
    except (ValueError, EOFError, AttributeError, TypeError):
        raise InputError(f"{path} is not an array of numbers; save one with numpy.save") from None
    if not finite:
        raise InputError(f"{path} holds NaN or an infinity")
    if len(shape) != 2 or shape[0] != items:
        raise InputError(
            f"{path} has the shape {shape}, but needs one row for each of the {items:,} items"
        )


def _check_column(report: Report, column: str, option: str) -> None:
    """Refuse to group by a column that no file has, or that was taken for the labels."""
    roles = {
        x: role for file in report.files for role, names in file.columns.items() for x in names
    }
    found = [role for name, role in roles.items() if fold(name) == fold(column)]
    if not found:
        known = f"the columns are {listing(roles)}" if roles else "the files have no columns"
        raise InputError(f"{option}: there is no column {column!r}; {known}")
    if found[0] == "label":
        raise InputError(
            f"{option}: {column!r} was read as the labels; give --label-column another, or `none`"
        )


def make_project(
    path: str | Path,
    files: Files,
    settings: Mapping[str, Any],
    options: ReadOptions,
    existing: Existing = "trust",
    table: UtilityFile | None = None,
    attachments: Mapping[str, Path] | None = None,
) -> ImportedItems:
    """Make a project from files. `settings` is shaped like project.toml, without the labels."""
    task = task_type(settings["task"], settings.get("answer") or "one")
    label_type, attachments = task.label_type, attachments or {}
    options = replace(
        options, labels=label_type.declared(options.labels), numbered_tags=options.labels
    )
    _check_origins(files, existing)
    # Mistakes in the options are reported before a long file is read.
    early = {**settings, "labels": list(options.labels) or label_type.placeholder_names()}
    check_settings({key: value for key, value in early.items() if value is not None}, "options")
    rows = read_utility(table.path, options=options).classes if table else ()
    # An array of vectors has a row for each row of the files.
    join = options.join and (settings.get("embeddings") or "") not in attachments
    reading = read(files, task, replace(_for_existing(options, existing), join=join))
    done = ImportedItems(reading.report, existing)

    def completed() -> dict[str, Any]:
        done.added = reading.report.items
        # An empty CoNLL-U file is a valid one, and so makes an empty project.
        if not done.added and not all(
            "CoNLL-U" in file.description for file in reading.report.files
        ):
            names = listing(file.name for file in reading.report.files)
            raise InputError(f"there are no items in {names}, so no project was made")
        for setting in ("group_column", "cluster_column"):
            if column := settings.get(setting):
                _check_column(reading.report, column, f"--{setting.replace('_', '-')}")
        labels = _labels(label_type, reading, options.labels, rows)
        values = {**settings, "labels": labels}
        if shown := settings.get("show_columns"):
            values["show_columns"] = [_column(reading.sources, name) for name in shown]
        standard = STANDARD_TAGS.get(label_type.kind, {})
        if standard and set(labels) <= standard.keys():
            usual = {tag: standard[tag] for tag in labels}
            values["descriptions"] = usual | (values.get("descriptions") or {})
            if not options.labels and (absent := [tag for tag in standard if tag not in labels]):
                done.notes.append(
                    f"the files never use {', '.join(absent)}, so these are not offered; "
                    "--labels upos offers all 17 universal tags"
                )
        if table:
            cells = read_cells(table.path, label_type.utility_rows(labels, rows), options)
            form = "costs" if table.costs else "gains"
            values["utility"] = {**(settings.get("utility") or {}), form: cells}
        if array := attachments.get(settings.get("embeddings") or ""):
            _check_embeddings(array, done.added)
        return values

    beside = [*attachments.values(), *([Path(table.path)] if table else [])]
    inputs = _with_origin(reading, Path(path), options, existing, beside)
    write_project(path, completed, inputs, existing, attachments, reading.joined)
    return done


def add_files(
    config: ProjectConfig,
    files: Files,
    options: ReadOptions,
    existing: Existing | None = None,
    keep_duplicates: bool = False,
    descriptions: Mapping[str, str] | None = None,
) -> ImportedItems:
    """Add all the new items in these files, or none.

    An item is not new if the project has its id with the same text or, where it has no id, its
    text. Its answers then join the project's item. `existing` defaults to what was chosen when the
    project was made.
    """
    if (config.settings.embeddings or "").endswith(".npy"):
        raise InputError(
            f"{config.settings.embeddings} has a row for each present item and none for new ones; "
            "remove `embeddings` from project.toml, add the items, then name an array for them all"
        )
    chosen = existing or config.store.items.existing(0) or "trust"
    _check_origins(files, chosen)
    options = InputFiles(config).read_options(replace(options, join=False))
    reading = read(files, config.settings.task_type, _for_existing(options, chosen))
    done = ImportedItems(reading.report, chosen)
    texts = config.store.items.contents()
    number = renamed = 0
    answered: list[tuple[SourceFile, str, Record]] = []
    by_text: defaultdict[str, list[str]] = defaultdict(list)
    for key, text in texts.items():
        by_text[text].append(key)
    relinked = Relinker(config.store)

    stored = config.store.items.files()
    searched = {
        (found_in(stored[entry.file], reference), entry.record.text)
        for entry, reference in config.store.items.references()
    }

    def is_new_finding(file: SourceFile, record: Record) -> bool:
        """A reference that another database found too is added, so that it is counted."""
        exported = SOURCE_COLUMN in file.layout.get("columns", ())
        if (
            exported
            or record.all_answers()
            or not items_are_references(file, config.store.items.task)
        ):
            return False
        return (found_in(file, reference_of(file, record)), record.text) not in searched

    def new(file: SourceFile, records: Iterator[Record]) -> Iterator[Record]:
        nonlocal number, renamed
        reading.forget_ids()  # They are made unique here, where the project's are known.
        matched, added = Counter[str](), []
        for record in records:
            if relinked(record) and not keep_duplicates:
                done.already_there += 1
                continue
            if options.field_kinds and record.fields is None:
                raise InputError(
                    f"{reading.report.files[-1].name} lacks the columns "
                    f"{listing(options.field_kinds)}, which the project learns from"
                )
            key = stem = record.id
            content = config.task.item_type.content(record)
            repeat, keep = 1, keep_duplicates or is_new_finding(file, record)
            while key in texts and (keep or texts[key] != content):
                repeat += 1
                key = f"{stem}~{repeat}"
            known = None if reading.numbered or key not in texts else key
            assigned = file.layout.get("assigned_ids") and record.all_answers()
            copies = by_text.get(content, []) if reading.numbered or assigned else []
            if known is None and matched[content] < len(copies):
                known = copies[matched[content]]
                matched[content] += 1
            if known is not None and not keep:
                done.already_there += 1
                if record.all_answers() and chosen in ("trust", "noisy"):
                    answered.append((file, known, record))
                continue
            if reading.numbered:
                number = max(number, len(texts) + 1)
                while str(number) in texts:
                    number += 1
                key = str(number)
            elif key != stem and options.id_column:
                raise InputError(
                    f"the project has another item with the id {stem!r}, so nothing was added; "
                    "make the ids unique, or give --id-column none"
                )
            renamed += key != stem and not reading.numbered
            record.id = key
            texts[key] = content
            added.append(key)
            yield record
        for key in added:
            by_text[texts[key]].append(key)

    inputs = _with_origin(reading, config.path, options, chosen)
    fresh = ((file, new(file, records)) for file, records in inputs)
    joined = 0

    def join() -> None:
        nonlocal joined
        joined = _join_answers(config, answered, chosen)

    done.added = add_items(config, fresh, chosen, lambda: options.labels, descriptions, join)
    if relinked.count:
        done.notes.append(f"images that were missing, and are found again: {relinked.count:,}")
    if done.added and config.store.copies.deduplication():
        done.notes.append(duplicates_note(config.store))
    if renamed:
        done.notes.append(f"ids that were taken, made unique with ~2, ~3 and so on: {renamed:,}")
    if joined:
        done.notes.append(f"answers joined to items that were already there, unpaid: {joined:,}")
    return done


def _join_answers(
    config: ProjectConfig, answered: list[tuple[SourceFile, str, Record]], existing: Existing
) -> int:
    """Record what other files say of the project's items, and return how many answers are new.

    An item's own file and the project's exports bring nothing new. Corrections are for `import`.
    """
    store, ledger, count = config.store, Ledger(config), 0
    files, batches = store.items.files(), dict[str, Batch]()
    for file, id, record in answered:
        entry = store.items.entry(store.items.index_of(id) or 0)
        origin = files[entry.file]
        if SOURCE_COLUMN in record.raw or SOURCE_COLUMN in file.layout.get("columns", ()):
            continue
        again = not set(file.layout["paths"]).isdisjoint(origin.layout.get("paths", ()))
        coder = coder_name(file.name, [coder_name(origin.name, [])])
        for one in record.all_answers():
            had = any(one.who == x.who for x in entry.record.answers if x.who)
            if had or one.negative or (again and not one.who):
                continue
            who = ledger.person(one.who or coder, enrol=True)
            if config.store.log.state(entry.index).answer_of(who) != one.label:
                if who not in batches:
                    batches[who] = store.batches.add(who, FREE)
                ledger.record(
                    Answer(
                        item=entry.index,
                        annotator=who,
                        label=one.label,
                        route="import",
                        batch=batches[who],
                        purpose=OPINION,
                        source=FILES if existing == "noisy" else None,
                        confidence=one.confidence,
                    )
                )
                count += 1
    return count
