"""Which column holds the text, the label, the id and the features."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError, listing
from labelworth.formats.amounts import MISSING
from labelworth.formats.bibliography import reference_columns
from labelworth.formats.exported import CONCLUSION_COLUMNS, WEIGHT_COLUMN
from labelworth.formats.labels import column_key, fold, label_key
from labelworth.formats.notation import notation_of
from labelworth.formats.options import SOURCE_COLUMN, FileReport, ReadOptions
from labelworth.tasks.image_refs import is_image_name

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_TEXT = (
    "text",
    "sentence",
    "body",
    "content",
    "message",
    "review",
    "tweet",
    "comment",
    "utterance",
    "document",
    "question",
    "description",
)
_ENDS_IN_TEXT = r"(?!label |hint |original ).+[ .](?:text|body)"
_TABLE_LABEL = ("label", "labels", "class", "target")
_TEXT_LABEL = (*_TABLE_LABEL, "category", "intent", "sentiment", "tag", "gold")
_WORD_LABEL = ("label", "labels", "tags", "ner tags", "pos tags", "upos", "ner", "pos")
SCREENING = (
    *("asreview label", "included", "final included", "label included", "included label"),
    *("included final", "included flag", "include"),
)
"""Where ASReview looks for the decisions of a screening."""
_WORKER = ("annotator", "worker")
_ID = ("id", "record id", "item id", "sent id", "doc id", "uid", "uuid")
LABEL_NAMES = {
    "text": (*_TEXT_LABEL, *SCREENING),
    "words": _WORD_LABEL,
    "fields": _TABLE_LABEL,
    "image": _TEXT_LABEL,
}
FILE_NAME = "file_name"
"""The column of images' paths that we write, as Hugging Face's ImageFolder names it."""
_IMAGE = ("file name", "filename", "image", "image path", "path", "file", "photo")
WORDS = ("words", "tokens")
_KNOWN = frozenset(
    [
        *(*_TEXT, *_TEXT_LABEL, *_ID, *WORDS, "word", "token", "label source", *_IMAGE),
        *("title", "abstract", "article title", "authors", "doi", "ti", "ab"),
        *("hitid", "workerid", "unit id", "worker id", "responseid", "startdate"),
    ]
)
_LETTER = re.compile(r"[^\W\d_]")


Object = dict[str, Any]
Values = Callable[[str], list[str]]
"""Gives the filled cells of a column's first rows."""


def name_test(options: ReadOptions) -> Callable[[str], bool]:
    """Tells whether a cell is a column name that is usual, or that the user gave."""
    given = [
        *options.text_columns,
        *options.exclude_columns,
        *options.feature_columns,
        options.label_column,
        options.id_column,
        options.worker_column,
        *options.answer_columns,
    ]
    if options.like and options.like.layout.get("header"):
        given += options.like.layout["columns"]
    names = _KNOWN | {
        column_key(name) for name in given if name and not re.fullmatch(r"-?\d+|last|none", name)
    }
    numbers = any(not _LETTER.search(name) for name in names)
    return lambda cell: (
        len(cell) < 200
        and bool(numbers or _LETTER.search(cell))
        and (column_key(cell) in names or cell.startswith(("INPUT:", "OUTPUT:")))
    )


class UnclearTextError(InputError):
    """No column stands out as the text, as in a table of features."""

    prose = False
    """Whether some column holds sentences all the same."""


@dataclass
class Roles:
    """The names of the columns in each role."""

    id: str | None = None
    label: str | None = None
    words: str | None = None
    text: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    worker: str | None = None
    confidence: str | None = None
    seconds: str | None = None
    joined: bool = False
    """Whether the text is a reference's title and abstract, which also have their own columns."""

    def taken(self) -> set[str | None]:
        """The columns that have a role."""
        single = (self.id, self.label, self.words, self.worker, self.confidence, self.seconds)
        return {SOURCE_COLUMN, *single, *self.text, *self.features, *self.answers}


def find_column(name: str, columns: Sequence[str], wanted: str, option: str) -> str:
    """The column that the user means: by name, by number from 1, or `last`."""
    if wanted in columns:
        return wanted
    matches = [column for column in columns if column_key(column) == column_key(wanted)]
    if len(matches) == 1:
        return matches[0]
    number = (
        -1 if fold(wanted) == "last" else int(wanted) if re.fullmatch(r"-?\d{1,6}", wanted) else 0
    )
    if 0 < abs(number) <= len(columns):
        return columns[number - (number > 0)]
    raise InputError(
        f"{name} has {'several columns named' if matches else 'no column'} {wanted!r}; give "
        f"{option} "
        f"one of {listing(columns, 30)}, or a column's number, counting from 1"
    )


def usual_name(columns: Sequence[str], names: Sequence[str]) -> str | None:
    """The column that bears the first of these names, which are in lower case."""
    keys = {column_key(column): column for column in reversed(columns)}
    return next((keys[name] for name in names if name in keys), None)


def _only(name: str, found: list[str], role: str, option: str) -> str | None:
    """The one column whose name gives it a role, if any."""
    if len(found) > 1:
        raise InputError(
            f"{name}: the {role} may be in any of {listing(found)}; say which with {option}"
        )
    return found[0] if found else None


def text_columns(name: str, free: Sequence[str], sample: Sequence[Object] = ()) -> list[str]:
    """The columns whose names say that they hold the text, or else the only one there is."""
    if exact := usual_name(free, ["text"]):
        return [exact]
    if parts := reference_columns(free):
        return [parts[part] for part in ("title", "abstract") if part in parts]
    usual = [column for column in free if column_key(column) in (*_TEXT, "abstract")]
    ending = [column for column in free if re.fullmatch(_ENDS_IN_TEXT, column_key(column))]
    if len(found := usual or ending or list(free)) == 1:
        return found
    error = UnclearTextError(
        f"{name}: it is not clear which column holds the text; name it with --text-column"
        + (f", one of {listing(found, 30)}" if found else "")
    )
    error.prose = bool(prose_columns(found, sample))
    raise error


def _joins_reference(text: str, columns: Sequence[str], sample: Sequence[Object]) -> bool:
    """Whether that column holds each row's title and abstract, as in our JSON exports."""
    parts = reference_columns(columns)
    own = [parts[part] for part in ("title", "abstract") if part in parts]

    def words(row: Object, names: Sequence[str]) -> list[str]:
        return [word for name in names for word in str(row.get(name) or "").split()]

    return bool(own and sample) and all(words(row, [text]) == words(row, own) for row in sample)


def prose_columns(columns: Sequence[str], sample: Sequence[Object]) -> list[str]:
    """The first columns that mostly hold sentences. This only informs advice."""
    rows = sample[:50]
    cells = ((column, {str(row.get(column)) for row in rows}) for column in columns[:20])
    return [c for c, some in cells if sum(len(cell.split()) > 2 for cell in some) * 2 > len(rows)]


def _guess_images(name: str, free: list[str], taken: str | None, values: Values) -> list[str]:
    """The column of paths. It may be the one `taken` as the id."""
    columns = [*free, *filter(None, [taken])]
    paths = [c for c in columns if 2 * sum(map(is_image_name, values(c))) > len(values(c))]
    if found := usual_name(paths or free, _IMAGE) or _only(name, paths, "image", "--text-column"):
        return [found]
    raise UnclearTextError(
        f"{name}: no column holds the paths of images; name it with --text-column, or give a "
        "folder or a zip file of images"
    )


def _named_label(
    name: str, names: Sequence[str], free: list[str], values: Values, allowed: set[str]
) -> str | None:
    """The column whose name says that it holds the label."""

    def fits(column: str) -> bool:
        # With other labels asked for, a column such as `category` is just more data.
        return not allowed or set(map(label_key, values(column))) <= allowed | MISSING

    exact = usual_name(free, names[:2])
    if not exact and "cats" in free and any(cell[:1] == "{" for cell in values("cats")):
        return "cats"  # spaCy's
    usual = [column for column in free if column_key(column) in names and fits(column)]
    begun = [column for column in free if column_key(column).startswith("label ") and fits(column)]
    if exact:  # Hugging Face's `label_text` has the names for the numbers in `label`.
        return exact if fits(exact) else usual_name(begun, ["label text", "label name"]) or exact
    filled = [column for column in usual if values(column)] or usual[:1]
    return _only(name, filled or begun, "label", "--label-column, or give it `none`")


def choose_roles(
    name: str,
    columns: Sequence[str],
    sample: Sequence[dict[str, Any]],
    task: TaskType,
    options: ReadOptions,
    report: FileReport,
    named: bool = True,
    in_order: bool = False,
) -> Roles:
    """Follow the options, then an earlier file, then the usual names.

    `named` says that the file names its columns, and `in_order` that their order means something.
    """

    table, sentences = not task.item_type.text_columns, task.item_type.holds == "words"

    @cache
    def values(column: str) -> list[str]:
        cells = (row.get(column) for row in sample)
        return [str(cell) for cell in cells if cell is not None and str(cell).strip()]

    earlier = options.like.layout if options.like else {}
    same_width = named or len(earlier.get("columns", ())) == len(columns)
    before = Roles(**earlier["roles"]) if "roles" in earlier and same_width else None

    by_key = {column_key(column): column for column in reversed(columns)} | {c: c for c in columns}

    def again(column: str | None) -> str | None:
        return by_key.get(column) or by_key.get(column_key(column)) if column else None

    def earlier_features() -> list[str]:
        kinds = options.field_kinds or ()
        if missing := [column for column in kinds if not again(column)]:
            raise InputError(
                f"{name} lacks the columns {listing(missing)}, which the earlier rows have; "
                f"its own are {listing(columns)}"
            )
        return [again(column) or column for column in kinds]

    def chosen(wanted: str, option: str) -> str:
        if (column := find_column(name, columns, wanted, option)) == SOURCE_COLUMN:
            raise InputError(
                f"{name}: {column!r} only says where labels came from; give {option} another column"
            )
        return column

    def stated(wanted: str | None, option: str) -> str | None:
        if wanted is None or (wanted == "none" and wanted not in columns):
            return None
        return chosen(wanted, option)

    roles = Roles(
        stated(options.id_column, "--id-column"), stated(options.label_column, "--label-column")
    )
    roles.text = [chosen(c, "--text-column") for c in options.text_columns]
    excluded = [find_column(name, columns, c, "--exclude-columns") for c in options.exclude_columns]
    roles.answers = [chosen(c, "--answer-columns") for c in options.answer_columns]
    roles.worker = stated(options.worker_column, "--worker-column")
    roles.confidence = stated(options.confidence_column, "--confidence-column")
    roles.seconds = stated(options.seconds_column, "--seconds-column")
    features = [chosen(c, "--feature-columns") for c in options.feature_columns]
    if features and not task.item_type.takes_fields:
        raise InputError(f"--feature-columns is for --task text or table, not {task.name}")
    if twice := [c for c in features if c in roles.taken() or c in excluded]:
        raise InputError(f"{name}: {listing(twice)} cannot be features, and have another use too")
    if options.field_kinds is None:
        roles.features = list(dict.fromkeys(features))
    elif not table and not options.answers_only:
        roles.features = earlier_features()
    if roles.answers and (roles.label or roles.worker):
        raise InputError(
            "--answer-columns names a column for each worker, and so goes with neither "
            "--label-column nor --worker-column"
        )
    if before and not options.answers_only and not (roles.answers or roles.worker or roles.label):
        roles.answers = list(filter(None, map(again, before.answers)))
        roles.worker = again(before.worker)
        roles.confidence = roles.confidence or again(before.confidence)
    if roles.label in roles.text:
        raise InputError(
            f"{name}: the column {roles.label!r} cannot hold both the text and the label"
        )

    def free() -> list[str]:
        taken = {*roles.taken(), *excluded}
        if SOURCE_COLUMN in columns and roles.label:
            taken.add(f"original_{roles.label}")
        if SOURCE_COLUMN in columns and WEIGHT_COLUMN not in (options.field_kinds or ()):
            taken.add(WEIGHT_COLUMN)
        if {SOURCE_COLUMN, *CONCLUSION_COLUMNS} <= set(columns):
            # What `export --final` says of a label is no feature of its item.
            taken |= set(CONCLUSION_COLUMNS).difference(options.field_kinds or ())
        return [column for column in columns if column not in taken]

    if options.answers_only:
        several = len(roles.answers) > 1
        roles.worker = roles.worker or (None if several else usual_name(free(), _WORKER))
        roles.confidence = roles.confidence or usual_name(free(), ["confidence"])
        roles.seconds = roles.seconds or usual_name(free(), ["seconds"])
    if before and not roles.text and all(map(again, before.text)):
        roles.text = [again(column) or column for column in before.text]
    if (
        options.label_column is None
        and not roles.answers
        and in_order
        and SOURCE_COLUMN in columns[1:]
    ):
        ours = columns[columns.index(SOURCE_COLUMN) - 1]
        roles.label = ours if ours in free() else None
    if options.id_column is None:
        roles.id = (again(before.id) if before else None) or usual_name(free(), _ID)
    if options.label_column is None and before and not (roles.label or roles.answers):
        roles.label = again(before.label)
    if sentences:
        roles.words = usual_name(free(), WORDS)
    declined = before is not None and before.label is None and list(columns) == earlier["columns"]
    guess_label = options.label_column is None and not (roles.label or roles.answers or declined)
    if guess_label and sentences:
        names = LABEL_NAMES["words"]
        if not notation_of(task).entities:
            names = tuple(sorted(names, key=lambda name: name.startswith("ner")))
        roles.label = usual_name(free(), names)
    elif guess_label and named:
        candidates = [c for c in free() if c not in (options.field_kinds or ())]
        allowed = set(map(label_key, options.labels))
        names = LABEL_NAMES[task.item_type.holds]
        roles.label = _named_label(name, names, candidates, values, allowed)
    elif guess_label and table and options.field_kinds is None and len(columns) > 1:
        raise InputError(
            f"{name} has no header, so it is not clear which column holds the label; give "
            "--label-column its number from 1, `last` or `none`"
        )
    by_id = options.answers_only and roles.id is not None
    if table:
        if roles.text:
            raise InputError(
                "--text-column is not for tables; leave columns out with --exclude-columns"
            )
    elif (roles.words or by_id) and not roles.text:
        roles.text = [
            column for column in [usual_name(free(), _TEXT[:1] if by_id else _TEXT)] if column
        ]
    elif not roles.text and task.item_type.holds == "image":
        roles.text = _guess_images(name, free(), roles.id, values)
    elif not roles.text and not named and len(free()) > 1:
        error = UnclearTextError(
            f"{name} has no header, so it is not clear which columns hold the text and the label; "
            "give their numbers, as in --text-column 2 --label-column 1"
        )
        error.prose = bool(prose_columns(free(), sample))
        raise error
    elif not roles.text:
        roles.text = text_columns(name, free(), sample)
    roles.joined = len(roles.text) == 1 and _joins_reference(roles.text[0], columns, sample)
    if (
        table
        and not roles.features
        and not (by_id and not all(map(again, options.field_kinds or ())))
    ):
        roles.features = free()
        if not named and len(roles.features) == len(options.field_kinds or ()):
            pass  # With no names to go by, the columns are taken in order.
        elif options.field_kinds is not None:
            roles.features = earlier_features()
        elif named and columns[0] == "column1" and "column1" in roles.features:
            counts = values("column1")
            if all(map(str.isdigit, counts)) and len(set(counts)) == len(counts):
                roles.features.remove("column1")
                report.notes.append("the first column has no name and numbers the rows; left out")
        if not roles.features:
            raise InputError(
                f"{name} has no column left to learn from; check --delimiter and --exclude-columns"
            )
    used = roles.taken()
    report.columns = {
        "text": [*roles.text, *filter(None, [roles.words])],
        "features": roles.features,
        "label": [roles.label] if roles.label else [],
        "answers": roles.answers,
        "worker": [roles.worker] if roles.worker else [],
        "confidence": [roles.confidence] if roles.confidence else [],
        "time": [roles.seconds] if roles.seconds else [],
        "id": [roles.id] if roles.id else [],
        "export only": [column for column in columns if column not in used],
    }
    return roles
