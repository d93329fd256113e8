"""RIS, in which databases and reference managers exchange references for screening.

A decision is written twice: as the note that ASReview reads, and as a keyword, of which reference
managers make a tag.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from labelworth.formats.base import Format
from labelworth.formats.bibliography import Decision, Reference, decisions_of
from labelworth.formats.decoding import InputFile
from labelworth.formats.exported import Destination, Exported
from labelworth.formats.notation import notation_of
from labelworth.formats.options import FileReport, Parsed, ReadOptions
from labelworth.formats.references.decisions import DecisionLabels
from labelworth.formats.references.description import reference_of
from labelworth.formats.references.tagged import Entry, columns_of, read_references
from labelworth.formats.tabular.extra_columns import original_of
from labelworth.formats.tabular.objects import InputRow, Object, RawAnswer

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

_TAG = re.compile(r"\ufeff?([A-Z][A-Z0-9])\s{1,2}[-–](?:\s|$)")
_NOTES: dict[str, Decision | None] = {
    "ASReview_relevant": "include",
    "ASReview_irrelevant": "exclude",
    "ASReview_not_seen": None,
}
_KEYWORD = "labelworth: "
_DECISION = re.compile(rf"N1 +- (?:<p>)?(?:{'|'.join(_NOTES)})(?:</p>)?\s*$|KW +- {_KEYWORD}")
_COLUMNS = {
    "id": ["ID"],
    "title": ["TI", "T1", "CT", "BT", "TT"],
    "abstract": ["AB", "N2"],
    "authors": ["AU", "A1"],
    "year": ["PY", "Y1", "DA"],
    "journal": ["JF", "JO", "T2", "JA", "J2"],
    "doi": ["DO"],
    "database": ["DB"],
    "notes": ["N1"],
}
_TAGS = [*(tag for tags in _COLUMNS.values() for tag in tags), "KW", "AN", "C2", "C5", "DP", "U2"]


def _references(file: InputFile) -> Iterator[tuple[int, list[str]]]:
    """Each reference's lines, without its last. rispy would drop one that lacks its end."""
    lines: list[str] = []
    first, loose = 0, False
    for number, line in enumerate(file.lines(), 1):
        line = line.rstrip("\r\n")
        found = _TAG.match(line)
        tag = found[1] if found else ""
        strict = found is not None and len(found[0].strip("\ufeff").rstrip()) == 5
        if tag == "TY":
            if lines:
                break
            first, loose = number, not strict
        if found and (loose or strict or tag == "ER") and (lines or tag == "TY"):
            if tag == "ER":
                yield first, lines
                lines = []
            else:
                lines.append(f"{tag}  - {line[found.end() :]}")
        elif lines and line.strip():
            lines.append(line)
        elif strict and tag in ("TI", "T1", "AB", "N2", "ER"):  # Ovid puts other tags after `ER`.
            raise file.error_at(number, "a reference must begin with its type, as in `TY  - JOUR`")
    if lines:
        raise file.error_at(
            first,
            "this reference has no `ER  - ` at its end; add one, or check whether the file was cut "
            "short",
        )


def _pubmed_id(entry: Entry) -> str | None:
    """RIS has no tag for it. An accession number is one only in PubMed or MEDLINE."""
    origin = " ".join([*entry.get("DB", ()), *entry.get("DP", ())])
    # Ovid's `ID` is that number, but a reference manager's only counts its library's records.
    numbers = [*entry.get("AN", ()), *(own for own in entry.get("ID", ()) if len(own) > 5)]
    if origin.startswith("Embase"):
        numbers = entry.get("C5", [])
    elif not re.search(r"(?i)medline|pubmed(?! central)|\bnlm\b", origin):
        numbers = entry.get("C2", []) if "Scopus" in origin else []
    named = " ".join(line for tag in ("AN", "U2", "C2", "N1") for line in entry.get(tag, ()))
    found = re.findall(r"(?i)\b(?:PMID|PubMed ID):? *(?:NLM)?(\d{1,9})\b", named)
    return next(filter(str.isdecimal, [*found, *numbers]), None)


def read(file: InputFile, task: TaskType, options: ReadOptions, report: FileReport) -> Parsed:
    """References, each as its title and abstract, with the decisions of ASReview or Rayyan."""
    import rispy

    parser = rispy.RisParser(
        mapping={tag: tag for tag in ["TY", *_TAGS]}, list_tags=_TAGS, skip_unknown_tags=True
    )
    names = DecisionLabels(options.labels).names

    def own_answers(entry: Entry) -> list[RawAnswer] | None:
        notes = " ".join(entry.get("N1", ()))
        if note := next((note for note in _NOTES if note in notes), None):
            return [RawAnswer(names[decision])] if (decision := _NOTES[note]) else []
        ours = [word for word in entry.get("KW", ()) if word.startswith(_KEYWORD)]
        return [RawAnswer([word.removeprefix(_KEYWORD) for word in ours])] if ours else None

    def references() -> Iterator[InputRow]:
        for line, lines in _references(file):
            entry = parser.parse_lines(iter([*lines, "ER  - "]))[0]
            answers = own_answers(entry)
            entry["N1"] = [
                note for note in entry.get("N1", ()) if not _DECISION.match(f"N1  - {note}")
            ]
            # Embase also lists the other databases that have the record.
            row = columns_of(entry | {"DB": entry.get("DB", [])[:1]}, _COLUMNS)
            if pmid := _pubmed_id(entry):
                row["pmid"] = pmid
            yield InputRow(line, row, answers, [x for x in lines if not _DECISION.match(x)])

    report.description.append("RIS")
    source, records = read_references(file, references, task, options, report)
    source.layout["tool"] = "ris"
    return source, records


def _composed(item: Exported, to: Destination) -> list[str]:
    """The lines of a reference, for an item that came from another format."""
    import rispy

    title, _, abstract = item.record.text.partition("\n\n")
    found = reference_of(to.sources[item.source], item.record) or Reference(title, abstract)
    cells = {
        "id": item.record.id,
        "title": found.title,
        "abstract": found.abstract,
        "year": str(found.year or ""),
        "journal_name": found.journal,
        "doi": found.doi,
        "accession_number": found.pmid and f"PMID: {found.pmid}",
        "name_of_database": found.database_name,
    }
    entry: Object = {name: " ".join(cell.split()) for name, cell in cells.items() if cell}
    for name, listed in (("authors", found.authors), ("notes", found.notes)):
        entry[name] = [" ".join(one.split()) for one in listed]
    lines: list[str] = rispy.dumps([entry]).split("\n")
    return [line for line in lines if _TAG.match(line) and not line.startswith("ER")]


def _write(items: Iterable[Exported], to: Destination) -> int:
    decisions, notes = decisions_of(to.labels), {value: note for note, value in _NOTES.items()}

    def reference(item: Exported) -> str:
        lines = original_of(item, to, "ris") or _composed(item, to)
        names = [] if item.label is None else notation_of(to.task).choices(item.label)
        lines += [f"KW  - {_KEYWORD}{' '.join(name.split())}" for name in names]
        decision = decisions.get(names[0]) if len(names) == 1 else None
        if item.label is None or decision in ("include", "exclude"):
            lines.append(f"N1  - {notes[decision]}")
        else:
            to.counts["labels that are only keywords, since ASReview knows just 1 and 0"] += 1
        cells = ((name, item.about[name]) for name in to.columns)
        lines += [f"N1  - {' '.join(f'{name}: {x}'.split())}" for name, x in cells if x]
        return "\r\n".join([*lines, "ER  - ", "", ""])

    return to.write_texts(map(reference, items))


def _recognises(file: InputFile, task: TaskType, options: ReadOptions) -> bool:
    first = next((found for line in file.first_lines(50) if (found := _TAG.match(line))), None)
    return first is not None and first[1] == "TY" and file.suffix not in (".csv", ".tsv")


FORMAT = Format(
    "a RIS file of references",
    read,
    _write,
    suffixes=(".ris",),
    holds=("text",),
    recognises=_recognises,
)
