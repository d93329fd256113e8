"""Screening decisions in a literature review: include, maybe, or exclude for a reason.

The model, disputes and agreement see only whether a record is kept. A maybe is the label `wanted`
with the note "maybe", and a reason is the note of an answer with another label.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from labelworth.formats.bibliography import Decision, Reference, meaning
from labelworth.formats.labels import fold
from labelworth.formats.references.description import found_in
from labelworth.project.annotator_names import FILES
from labelworth.project.config import Service
from labelworth.project.recall import kept_labels
from labelworth.project.store import Entry
from labelworth.project.store.events import not_undone

MAYBE = "maybe"
KNOWN = "known"
"""The purpose of the answer that includes a study which was known before screening."""
BATCH_COLUMNS = ("reason", "note")
EXPORT_COLUMNS = (
    "screening_decision",
    "exclusion_reason",
    "screening_notes",
    "duplicate_of",
    "found_in",
)


@dataclass
class ScreenedRecord:
    """What has been said of a record, together with its duplicates."""

    decision: Decision | None = None
    """While people differ, that of whoever would keep it."""
    by_screener: dict[str, Decision] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    """Why it is excluded, in the order given. A reviewer's reason replaces the screeners'."""
    notes: list[str] = field(default_factory=list)
    disputed: bool = False
    reviewed: bool = False
    known: bool = False


def _most_inclusive(decisions: Sequence[Decision]) -> Decision | None:
    order: tuple[Decision, ...] = ("include", "maybe", "exclude")
    return next((one for one in order if one in decisions), None)


class Screening(Service):
    """The answers that screeners may give, and the decisions that they have made."""

    @property
    def applies(self) -> bool:
        """Whether the project is a search of references, or one with reasons for exclusion."""
        if not self.settings.goal_type.tests_recall:
            return False
        return bool(self.settings.reasons or self.items.reference_files())

    def choices(self) -> list[str]:
        """The answers that are offered besides the labels."""
        if not self.applies:
            return []
        labels = self.settings.labels
        others = [name for name in labels if name not in kept_labels(self.settings)]
        exclude = sorted(others, key=lambda name: meaning(name) != "exclude")[:1]
        offered = [MAYBE, *(f"{x}: {reason}" for x in exclude for reason in self.settings.reasons)]
        return [name for name in offered if fold(name) not in map(fold, labels)]

    def split(self, answer: Any, version: int) -> tuple[Any, str]:
        """An answer that was given at that label version, as a label of then and its note."""
        history = self.label_history
        if not isinstance(answer, str) or not (":" in answer or fold(answer) == MAYBE):
            return answer, ""
        names = history.labels_at(version)
        if fold(answer) in map(fold, names) or not self.applies:
            return answer, ""
        if fold(answer) == MAYBE:
            wanted = (x for x in names if history.translate(x, version) == self.settings.wanted)
            return next(wanted, answer), MAYBE
        label, _, reason = answer.partition(":")
        return (label.strip(), self.reason(reason)) if reason.strip() else (answer, "")

    def reason(self, written: str) -> str:
        """A reason in the spelling of the setting `reasons`, if it is one of those."""
        same = (reason for reason in self.settings.reasons if fold(reason) == fold(written))
        return next(same, " ".join(written.split()))

    def as_chosen(self, item: int, label: Any, only: str | None) -> Any:
        """An item's earlier label as the choice that gave it, so that accepting it loses nothing.

        With `only`, no answer but that person's is looked at.
        """
        if not (choices := self.choices()):
            return label
        events = [x for x in self.log.of_item(item) if only in (None, x.annotator)]
        notes = [x.note for x in events if x.kind in ("label", "review") and x.label == label]
        note = notes[-1] if notes else ""
        maybe = note == MAYBE and label == self.settings.wanted
        chosen = MAYBE if maybe else f"{label}: {note}"
        return chosen if chosen in choices else label

    def records(self) -> dict[int, ScreenedRecord]:
        """The records that anyone has worked on, by the item that stands for their duplicates."""
        originals, files = self.store.copies.originals(), self.items.reference_files()
        members = defaultdict(list)
        for item in self.store.states.worked_on():
            entry = self.items.entry(item)
            members[originals.get(item, item)].append(
                self._record(entry, self.items.reference(entry, files))
            )
        return {original: _joined(own) for original, own in members.items()}

    def _decision(self, label: Any, note: str = "") -> Decision:
        if label == self.settings.wanted:
            return "maybe" if note == MAYBE else "include"
        return "maybe" if meaning(label) == "maybe" else "exclude"

    def _record(self, entry: Entry, reference: Reference | None) -> ScreenedRecord:
        logged = self.log.of_item(entry.index)
        events, state = not_undone(logged), self.log.state(entry.index, logged)
        notes = {x.annotator: x.note for x in events if x.kind == "label"}
        given = {x.annotator: self._decision(x.label) for x in state.file_answers}
        given |= {who: self._decision(x, notes.get(who, "")) for who, x in state.answers.items()}
        record = ScreenedRecord(
            by_screener={who: x for who, x in given.items() if who.partition(" #")[0] != FILES},
            notes=[
                f"{x.annotator}: {x.note}" for x in events if x.kind in ("note", "flag") and x.note
            ],
            disputed=state.disputed,
        )
        reasons = [notes.get(who, "") for who in state.answers if given[who] == "exclude"]
        reasons += reference.reasons if reference else ()
        if state.reviewer is not None:
            review = [event for event in events if event.kind == "review"][-1]
            record.decision = self._decision(state.label, review.note)
            record.known, record.reviewed = review.purpose == KNOWN, True
            reasons = [review.note] if review.note else reasons
        elif state.disputed:
            record.decision = _most_inclusive(list(given.values()))
        elif state.answers:
            record.decision = _most_inclusive([given[who] for who in state.answers])
        elif state.label is not None:
            record.decision = self._decision(state.label)
        record.reasons = list(filter(None, reasons))
        return record

    def export_cells(self) -> tuple[list[str], Callable[[Entry], dict[str, str | None]]]:
        """The columns that an export adds, and a function that gives an item's cells."""
        records, originals = self.records(), self.store.copies.originals()
        screeners = sorted({who for record in records.values() for who in record.by_screener})
        columns = [*EXPORT_COLUMNS, *(f"decision_of_{who}" for who in screeners)]
        files, references = self.items.files(), self.items.reference_files()

        def cells(entry: Entry) -> dict[str, str | None]:
            original = originals.get(entry.index, entry.index)
            record = records.get(original) or ScreenedRecord()
            values = [
                record.decision,
                "; ".join(record.reasons),
                "\n".join(record.notes),
                None if original == entry.index else self.items.id_of(original),
                found_in(files[entry.file], self.items.reference(entry, references)),
                *map(record.by_screener.get, screeners),
            ]
            return {name: value or None for name, value in zip(columns, values, strict=True)}

        return columns, cells


def _joined(members: Sequence[ScreenedRecord]) -> ScreenedRecord:
    """Duplicates that were screened separately are kept if any of them is."""
    decision = _most_inclusive([one.decision for one in members if one.decision])
    reasons = [reason for one in members for reason in one.reasons if decision == "exclude"]
    return ScreenedRecord(
        decision=decision,
        by_screener={who: x for one in members for who, x in one.by_screener.items()},
        reasons=list(dict.fromkeys(reasons)),
        notes=[note for one in members for note in one.notes],
        disputed=any(one.disputed for one in members),
        reviewed=any(one.reviewed for one in members),
        known=any(one.known for one in members),
    )
