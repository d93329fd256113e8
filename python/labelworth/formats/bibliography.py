"""What references say of themselves, under the names that databases and screening tools use."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal
from urllib.parse import unquote

from labelworth.formats.labels import column_key, label_key

Decision = Literal["include", "exclude", "maybe"]

# Plain names come first, then those of Zotero, rispy, Web of Science, Scopus, EBSCO and OpenAlex.
_NAMES = {
    "title": ("title", "primary title", "article title", "document title", "ti", "display name"),
    "abstract": ("abstract", "notes abstract", "abstract note", "ab"),
    "authors": (
        *("authors", "author", "author(s)", "first authors", "author names", "au", "contributors"),
        *("authorships.author.display name", "authorships.raw author name"),
    ),
    "year": (
        *("year", "publication year", "published year", "py"),
        *("publication date", "publicationdate"),
    ),
    "journal": (
        *("journal", "journal name", "journal title", "journal/book", "publication title"),
        *("secondary title", "source title", "so", "primary location.source.display name"),
    ),
    "doi": ("doi", "di"),
    "pmid": ("pmid", "pubmed id", "pubmedid", "pm", "ids.pmid", "medline pmid"),
    "database": ("database", "name of database", "longdbname"),
    "notes": ("notes", "note", "asreview note"),
}
_DATABASES = {
    "eid": "Scopus",
    "ut": "Web of Science",
    "pt": "Web of Science",
    "ut (unique wos id)": "Web of Science",
    "ut (unique id)": "Web of Science",
    "nihms id": "PubMed",
    "biblio.issue": "OpenAlex",
    "ids.openalex": "OpenAlex",
    "primary location.source.display name": "OpenAlex",
    "plink": "EBSCO",
}
"""The database that a column gives away."""
_MEANINGS: dict[str, Decision] = {
    **dict.fromkeys(["1", "relevant", "include", "included", "yes", "true", "eligible"], "include"),
    **dict.fromkeys(["0", "irrelevant", "not relevant", "exclude", "excluded"], "exclude"),
    **dict.fromkeys(["no", "false"], "exclude"),
    "maybe": "maybe",
}
_COVIDENCE_LIST = re.compile(r"review_\d+_(irrelevant|excluded|select|included)_")
_RAYYAN_PART = re.compile(r"\|?\s*(RAYYAN-(?:INCLUSION|LABELS|EXCLUSION-REASONS)|USER-NOTES):")
_RAYYAN_VOTE = re.compile(r'"([^"]*)"\s*(?:=>|:)\s*"?(\w+)')
_RAYYAN_NOTE = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*(?:=>|:))?')
_COVIDENCE_REASON = re.compile(r"Exclusion reason: *([^;]*);?")
_NO_ABSTRACT = "[No abstract available]"
_PMID = r"(?i)(?:^|/|pmid:? *)([1-9]\d{0,8})(?:\.0|/)?$"
_EXPONENT = re.compile(r"-?\d\.?(\d*)[Ee]\+?(\d\d?)")
_GROUPED = re.compile(r"\d{1,3}(?:[,.\s]\d{3})+")


@dataclass(frozen=True)
class Reference:
    """A bibliographic record. Whatever its file leaves out is empty, or `None` for the year."""

    title: str = ""
    abstract: str = ""
    authors: tuple[str, ...] = ()
    """Each as the file spells it."""
    year: int | None = None
    journal: str = ""
    doi: str = ""
    """In lower case, without a resolver or `doi:` before it."""
    pmid: str = ""
    """PubMed's id, as digits."""
    database_name: str = ""
    """Where it was found, if the file says so or its columns show it."""
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    """By screener. A decision that names nobody is under the empty name."""
    notes: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    """Why it was excluded."""


def reference_columns(columns: Iterable[str]) -> dict[str, str]:
    """The column that holds each part of a reference, or nothing if these are not references.

    References have a title, with an abstract, a DOI, a PubMed id, or both authors and a journal.
    """
    return _reference_columns(tuple(columns))


@lru_cache(maxsize=256)
def _reference_columns(columns: tuple[str, ...]) -> dict[str, str]:
    keys = {column_key(column): column for column in reversed(columns)}
    found = {
        part: keys[name]
        for part, names in _NAMES.items()
        if (name := next(filter(keys.__contains__, names), None))
    }
    if "journal" not in found and "longdbname" in keys and "source" in keys:
        found["journal"] = keys["source"]
    described = found.keys() & {"abstract", "doi", "pmid"} or found.keys() >= {"authors", "journal"}
    return found if "title" in found and described else {}


def meaning(label: object) -> Decision | None:
    """The decision that a label such as `1`, `Excluded` or `relevant` stands for."""
    return _MEANINGS.get(label_key(str(label)))


def decisions_of(labels: Sequence[str]) -> dict[str, Decision]:
    """The decision that each label stands for. Of two labels, one tells the other."""
    known = {name: found for name in labels if (found := meaning(name))}
    if len(labels) == 2 and len(known) == 1 and "maybe" not in known.values():
        other: Decision = "exclude" if "include" in known.values() else "include"
        return {name: known.get(name, other) for name in labels}
    return known


def describe(row: Mapping[str, Any], file_name: str = "") -> Reference:
    """The reference in a row, with the decisions that Rayyan, Covidence or abstrackr put there.

    Covidence exports each of its lists as a file, whose name is then the decision.
    """
    cells = {part: row[column] for part, column in reference_columns(row).items()}
    texts = {part: "" if cell is None else str(cell).strip() for part, cell in cells.items()}
    decisions, notes, reasons = screening(row, file_name)
    shown = (_DATABASES[key] for key in map(column_key, row) if key in _DATABASES)
    year = _found(r"(?<!\d)(1[5-9]\d\d|20\d\d)", _digits(texts.get("year", "")))
    return Reference(
        title=texts.get("title", ""),
        abstract=texts.get("abstract", "").removeprefix(_NO_ABSTRACT),
        authors=_authors(cells.get("authors")),
        year=int(year) if year else None,
        journal=texts.get("journal", ""),
        doi=_found(r"(10\.\d{4,9}/\S+)", unquote(texts.get("doi", ""))).rstrip(".,;").lower(),
        pmid=_found(_PMID, _digits(texts.get("pmid", ""))),
        database_name=texts.get("database") or next(shown, ""),
        decisions=decisions,
        notes=notes,
        reasons=reasons,
    )


def screening(
    row: Mapping[str, Any], file_name: str = ""
) -> tuple[dict[str, Decision], tuple[str, ...], tuple[str, ...]]:
    """The decisions, notes and reasons of `describe`."""
    written = str(row.get(reference_columns(row).get("notes", "")) or "")
    own, *rest = _RAYYAN_PART.split(written)
    rayyan = dict(zip(rest[::2], rest[1::2], strict=True))
    votes = _RAYYAN_VOTE.findall(rayyan.get("RAYYAN-INCLUSION", "").partition("}")[0])
    decisions = {who: found for who, vote in votes if (found := meaning(vote))}
    said = _RAYYAN_NOTE.findall(rayyan.get("USER-NOTES", ""))
    notes = [_COVIDENCE_REASON.sub("", own), *(note for note, is_name in said if not is_name)]
    reasons = _COVIDENCE_REASON.findall(own)
    if listed := _COVIDENCE_LIST.search(PurePath(file_name).name):
        decisions = {"": "include" if listed[1] in ("select", "included") else "exclude"}
    elif reasons and not decisions:
        decisions = {"": "exclude"}
    elif not decisions:
        decisions = _abstrackr_decisions(row)
    reasons += rayyan.get("RAYYAN-EXCLUSION-REASONS", "").split(",")
    return decisions, _filled(notes), _filled(reasons)


def _abstrackr_decisions(row: Mapping[str, Any]) -> dict[str, Decision]:
    """The consensus. One screener makes none, so without it, the screeners' columns after it."""
    keys = list(map(column_key, row))
    after = list(row)[keys.index("consensus") :] if "consensus" in keys else []
    found: dict[str, Decision] = {}
    for column in after if "(internal) id" in keys else after[:1]:
        key = label_key(_digits(str(row[column])))
        decision = meaning({"-1": "exclude", "0": "maybe"}.get(key, key))
        if decision and " notes (" not in column:
            found[column] = decision
    return {"": found[after[0]]} if after and after[0] in found else found


def _filled(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, texts)))


def _found(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def _digits(text: str) -> str:
    """A whole number as plain digits, however a spreadsheet wrote it, unless it was rounded."""
    text = unicodedata.normalize("NFKC", text)
    if (found := _EXPONENT.fullmatch(text)) and len(found[1]) >= int(found[2]):
        return f"{float(text):.15g}"
    return re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text


def _authors(cell: Any) -> tuple[str, ...]:
    if isinstance(cell, list):
        return _filled(map(str, cell))
    text = str(cell or "").strip()
    if re.fullmatch(r"""\[['"].*['"]\]""", text):  # A list, as pandas prints it.
        return _filled(re.split(r"""['"], ['"]""", text[2:-2]))
    names = re.split(r"[;|]| and ", text)
    if len(names) == 1 and all(" " in name.strip() for name in text.split(",")):
        names = text.split(",")  # PubMed's `Ito K, Ray B`, unlike one author's `Ito, K.`
    return _filled(names)
