"""What a systematic review reports of title and abstract screening.

The counts and the flow diagram follow PRISMA 2020 (Page et al., BMJ 2021;372:n71), up to the
reports that are sought for retrieval. The paragraph of methods answers its item 8.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labelworth.evaluation.recall import RecallTest, open_decisions
from labelworth.text.document import Box, Curve, FlowStep, Section, TextTable

_CURVE_POINTS = 200
_REASONS_DRAWN = 8


@dataclass(frozen=True)
class ReviewCounts:
    """A review's screening so far. A record and its duplicates count once, but in `sources`."""

    sources: Mapping[str, int]
    """The records that each database gave."""
    duplicates: int
    screened: int
    excluded: int
    reasons: Mapping[str, int]
    """The excluded records by their first reason, the commonest first."""
    kept: int
    """The records that go on to full text. They include the next three."""
    maybe: int
    disputed: int
    known: int
    screeners: int
    screened_twice: int
    resolved: int
    """The disagreements that a review has settled."""
    finds: Sequence[int]
    """For each record that is kept, how many had been screened when it was."""
    version: str
    model: str
    """How the records were ranked, in words; empty for a random order."""
    suggestions: bool
    """Whether screeners are shown the model's suggestion."""
    matched: bool
    """Whether duplicates were matched as references, and not only by their text."""

    @property
    def identified(self) -> int:
        """All the records, with their duplicates."""
        return sum(self.sources.values())

    @property
    def unscreened(self) -> int:
        """The records that nobody has decided on."""
        return self.identified - self.duplicates - self.screened


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _were(number: int) -> str:
    return f"{number:,} {'was' if number == 1 else 'were'}"


def _people(counts: ReviewCounts) -> str:
    if not counts.screeners:
        return ""
    said = f"Titles and abstracts were screened by {_count(counts.screeners, 'reviewer')}"
    said += ", who could see the model's suggestion" * counts.suggestions
    if not counts.screened_twice:
        return f"{said}{'. Each record was screened once' * (counts.screeners > 1)}."
    return (
        f"{said}. At least two of them screened {_count(counts.screened_twice, 'record')} "
        f"independently, and {_count(counts.resolved, 'disagreement')} between them "
        f"{'was' if counts.resolved == 1 else 'were'} resolved afterwards."
    )


def methods_paragraph(counts: ReviewCounts, test: RecallTest) -> str:
    """A paragraph for the review's methods section."""
    sources = "; ".join(f"{name}, {number:,}" for name, number in counts.sources.items())
    rule = "PubMed id, DOI, or title and year" if counts.matched else "their text"
    order = f"in an order set by active learning with {counts.model}"
    known = f", starting from {_count(counts.known, 'record')} known to be relevant"
    maybe = f", including {counts.maybe:,} marked as uncertain"
    sentences = [
        f"The searches gave {_count(counts.identified, 'record')} ({sources}).",
        f"labelworth {counts.version} removed {_count(counts.duplicates, 'duplicate')}, matched "
        f"by {rule}, and presented the other {counts.identified - counts.duplicates:,} "
        f"{order if counts.model else 'in random order'}{known * bool(counts.known)}.",
        _people(counts),
        f"In all, {_were(counts.screened)} screened, {counts.excluded:,} excluded and "
        f"{counts.kept:,} kept for full-text assessment{maybe * bool(counts.maybe)}.",
        test.conclusion,
    ]
    return " ".join(filter(None, sentences))


def _lines(counts: Mapping[str, int]) -> list[str]:
    return [f"{name} (n = {number:,})" for name, number in counts.items() if number]


def _reasons(counts: ReviewCounts, most: int | None = None) -> dict[str, int]:
    listed = dict(list(counts.reasons.items())[:most])
    rest = "Other or no reason" if len(listed) < len(counts.reasons) else "No reason given"
    left = counts.excluded - sum(listed.values())
    return listed | ({rest: left} if listed and left else {})


def _flow(counts: ReviewCounts) -> list[FlowStep]:
    removed = [
        f"Duplicate records removed (n = {counts.duplicates:,})",
        f"Records left unscreened after ranking by an automation tool (n = {counts.unscreened:,})",
    ]
    kept = {"Known beforehand": counts.known, "Maybe": counts.maybe, "Disputed": counts.disputed}
    return [
        FlowStep(
            "Identification",
            Box(f"Records identified (n = {counts.identified:,})", _lines(counts.sources)),
            Box("Records removed before screening", removed),
        ),
        FlowStep(
            "Screening",
            Box(f"Records screened (n = {counts.screened:,})"),
            Box(
                f"Records excluded (n = {counts.excluded:,})",
                _lines(_reasons(counts, _REASONS_DRAWN)),
            ),
        ),
        FlowStep(
            "Screening", Box(f"Reports sought for retrieval (n = {counts.kept:,})", _lines(kept))
        ),
    ]


def recall_curve(finds: Sequence[int], screened: int) -> Curve | None:
    """The records kept so far against those screened. True recall is this over an unknown total."""
    if not finds:
        return None
    points = {0: 0}
    every = -(-len(finds) // _CURVE_POINTS)
    for found, at in enumerate(finds, 1):
        if found % every == 0:
            points.setdefault(at - 1, found - 1)
            points[at] = found
    points[screened] = len(finds)
    y = [(float(found),) * 3 for found in points.values()]
    x = list(map(float, points))
    return Curve("records screened", "Records kept", x, y, percent=False, exact=True)


def prisma_sections(counts: ReviewCounts, test: RecallTest) -> list[Section]:
    """The report's sections on the flow of records, on recall, and on methods."""
    figures = {
        "Records identified": counts.identified,
        "Duplicates removed": counts.duplicates,
        "Left unscreened": counts.unscreened,
        "Records screened": counts.screened,
        "Records excluded": counts.excluded,
        "Reports sought for retrieval": counts.kept,
    }
    tables = [
        TextTable(header, [[name, f"{number:,}"] for name, number in rows.items()])
        for header, rows in (
            (["Source", "Records"], counts.sources),
            (["Reason for exclusion", "Records"], _reasons(counts)),
        )
        if rows
    ]
    warnings = []
    if still_open := open_decisions(test.disputed, test.awaiting_second):
        warnings.append(
            f"These counts are not final, because of {still_open}. A record that either screener "
            "would keep counts as kept."
        )
    elif not test.met:
        warnings.append(f"These counts are not final. {test.advice}")
    shown = "shows" if test.met else "does not yet show"
    summary = (
        f"The searches gave {_count(counts.identified, 'record')}, or "
        f"{counts.identified - counts.duplicates:,} without duplicates. Of these, "
        f"{_were(counts.screened)} screened and {counts.kept:,} kept, and a statistical test "
        f"{shown} that those are at least {100 * test.target:g}% of all that would be kept."
    )
    recall = [("Screened since the last find", f"{test.run:,}"), ("Recall test", test.advice)]
    return [
        Section(
            "Flow of records (PRISMA 2020)",
            figures=[(name, f"{number:,}") for name, number in figures.items()],
            tables=tables,
            flow=_flow(counts),
            warnings=warnings,
            summary=summary,
        ),
        Section("Recall", figures=recall, curve=recall_curve(counts.finds, counts.screened)),
        Section("For the methods section", [methods_paragraph(counts, test)]),
    ]
