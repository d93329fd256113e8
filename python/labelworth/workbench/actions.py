"""Saving what an annotator does with an assignment: answers, time, notes, drafts and splits."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any

from labelworth.errors import AccessError, ConflictError, InputError, LabelworthError
from labelworth.project.assignments import Offer
from labelworth.project.ledger import Answer
from labelworth.project.pages import Pages, shares
from labelworth.project.screening import Screening
from labelworth.project.store import Event
from labelworth.workbench.dispatcher import Dispatcher
from labelworth.workbench.drafts import Drafts, StoredDraft
from labelworth.workbench.open_assignments import OpenAssignments, StoredAssignment
from labelworth.workbench.views import (
    REVISIONS,
    Action,
    Label,
)


def require_reviewer(is_reviewer: bool, to: str) -> None:
    """Refuse what only a reviewer may do."""
    if not is_reviewer:
        raise AccessError(f"only a reviewer can {to}; ask the project's owner")


class ActionRecorder:
    """Turns one session's actions into events. Call its methods inside a transaction."""

    def __init__(self, assignments: OpenAssignments, dispatcher: Dispatcher) -> None:
        self.project, self.annotator = assignments.project, assignments.annotator
        self._open, self._dispatcher = assignments, dispatcher
        self.warning: str | None = None
        """A warning about the annotator's latest answer."""

    def save(self, action: Action, stored: StoredAssignment, is_reviewer: bool) -> StoredAssignment:
        """Log an action, and return its assignment as it then is."""
        offer, version = self._as_shown(action, stored)
        stored = replace(stored, offer=offer)
        if action.kind == "answer":
            record = self.project.entry(offer.index).record
            label, note = Screening(self.project.config).split(action.label, version)
            label = self.project.config.translate_answer(record, label, version)
            action = replace(action, label=label, text=note)
            if stored.page:
                self._answer_page(action, stored)
            else:
                self._answer(action, stored, is_reviewer)
            return stored
        if stored.page:
            self._share_time(action, stored)
            return stored
        kind: Any = "time" if action.kind == "skip" and offer.purpose in REVISIONS else action.kind
        event = self.project.ledger.event(
            kind,
            offer.index,
            self.annotator,
            pay=stored.pay,
            id=action.id,
            milliseconds=action.milliseconds,
            purpose=offer.purpose,
            note=action.text if kind in ("flag", "note") else "",
            suggestion=offer.suggestion if action.kind == "skip" else None,
        )
        if kind == "split":
            return self._split(stored, event, action.words, is_reviewer)
        self.project.log.append(event)
        return stored

    def save_draft(self, action: Action, stored: StoredAssignment) -> None:
        """Keep a draft, if it is a valid label."""
        project, record = self.project, self.project.entry(stored.offer.index).record
        if stored.page or record.words != stored.words:
            return
        with suppress(InputError, ConflictError):
            offer, version = self._as_shown(action, stored)
            label = project.config.translate_answer(record, action.label, version)
            label = project.config.check_label(record, label)
            Drafts(project.store, self.annotator).keep(StoredDraft(offer, record.words, label))

    def _as_shown(self, action: Action, stored: StoredAssignment) -> tuple[Offer, int]:
        """The offer with the suggestion that was on the screen, and the names' version there."""
        project, version = self.project, action.label_version
        version = (stored.offer.label_version or 0) if version is None else version
        record = project.entry(stored.offer.index).record
        newer = action.suggestion not in (None, stored.offer.suggestion)
        offer = project.assignments.with_current_names(stored.offer)
        if newer:
            with suppress(LabelworthError):
                shown = project.config.translate_answer(record, action.suggestion, version)
                offer = replace(offer, suggestion=project.config.check_label(record, shown))
        return offer, version

    def _share_time(self, action: Action, stored: StoredAssignment) -> None:
        """Divide the time on an unanswered page among its items."""
        if action.kind not in ("time", "skip"):
            raise InputError(f"a {action.kind} is for one item; take it out of the page first")
        times = shares(action.milliseconds, len(stored.page))
        for at, (item, milliseconds) in enumerate(zip(stored.leases, times, strict=True)):
            event = self.project.ledger.event(
                "time", item, self.annotator, stored.pay, route="page"
            )
            event.id, event.milliseconds = None if at else action.id, milliseconds
            if milliseconds or not at:
                self.project.log.append(event)

    def _answer_page(self, action: Action, stored: StoredAssignment) -> None:
        offer, excluded = stored.offer, stored.leases.keys() & action.excluded
        if len(excluded) == len(stored.page):
            raise InputError("every item is taken out; put one back, or skip the page")
        answer = Answer(
            offer.index,
            self.annotator,
            self.project.task.check_answer(action.label, 1, None),
            "page",
            id=stored.ticket,
            holder=stored.holder,
            pay=stored.pay,
            milliseconds=action.milliseconds,
            took=action.seconds if offer.earlier is None else None,
            suggestion=offer.suggestion,
            note=action.text,
        )
        late = "Some of your page is saved but unpaid: its budget had gone to other work."
        self.warning = (
            late if Pages(self.project.config).record(answer, stored.leases, excluded) else None
        )
        # The model's surest error teaches it most. The others wait for a page of their own class.
        if first := next((each for each in stored.page if each.index in excluded), None):
            self._dispatcher.ask_next(
                self.project.assignments.with_current_names(first), answer.label
            )

    def _answer(self, action: Action, stored: StoredAssignment, is_reviewer: bool) -> None:
        project, offer, task = self.project, stored.offer, self.project.task
        entry = project.entry(offer.index)
        if entry.record.words != stored.words:
            raise ConflictError("someone has changed this item's words meanwhile; skip it")
        fresh, uses = offer.purpose not in REVISIONS, project.settings.uses
        answer = Answer(
            offer.index,
            self.annotator,
            task.check_answer(action.label, task.item_type.size(entry.record), offer.positions),
            "annotator",
            review=is_reviewer and project.assignments.is_review(offer, self.annotator),
            id=stored.ticket,
            holder=stored.holder,
            pay=stored.pay,
            milliseconds=action.milliseconds,
            took=action.seconds if fresh and offer.earlier is None else None,
            purpose=offer.purpose,
            suggestion=task.label_type.overlay(
                self.project.assignments.file_suggestion(entry), offer.suggestion
            ),
            value=offer.value / uses if offer.value is not None and uses else None,
            price=stored.price,
            note=action.text,
        )
        late = (
            f"Your answer to item {entry.record.id} is saved but unpaid: it came so late that "
            "the budget for it had gone to other work."
        )
        self.warning = late if project.ledger.record(answer).unpaid else None
        if fresh:
            self._dispatcher.record(offer)

    def _split(
        self, stored: StoredAssignment, event: Event, new: list[str], is_reviewer: bool
    ) -> StoredAssignment:
        """Save a new tokenisation. More words can cost more, so the budget must cover them."""
        project, entry = self.project, self.project.entry(stored.offer.index)
        old = entry.record.words or []
        project.task.label_type.realign(None, old, new)
        if old != stored.words:
            raise ConflictError("someone has changed this item's words meanwhile; skip it")
        state = project.log.state(entry.index)
        if state.origin == "file" or set(state.annotators) - {self.annotator}:
            require_reviewer(is_reviewer, "change the words of an item that others have tagged")
        offer = resplit(
            stored.offer, self.project.assignments.shown_label(stored.offer, entry), old, new
        )
        event.label = new
        project.log.append(event)
        found = project.assignments.quote(offer, stored.pay, self.annotator)
        price = stored.price if stored.pay.timed else found.price
        if price != stored.price:
            self._open.reserve(offer.index, price, shared=True)
        stored = replace(
            stored, offer=found.offer, words=found.entry.record.words, price=price, draft=None
        )
        self._open.keep(stored)
        return stored


def resplit(offer: Offer, shown: Label | None, old: list[str], new: list[str]) -> Offer:
    """Move an offer to a new tokenisation. A changed word keeps its tag, but no confidence."""
    bare_old, bare_new = (["".join(word.split()) for word in words] for words in (old, new))
    if "".join(bare_old) != "".join(bare_new) or not all(bare_new):
        raise InputError(
            "only the breaks between words can change; the characters must stay "
            f"{' '.join(old)!r:.200}"
        )
    ends = list(accumulate(map(len, bare_old)))
    starts = [0, *accumulate(map(len, bare_new))][:-1]
    origins = [bisect_right(ends, start) for start in starts]
    kept = [bare_old[origin] == word for origin, word in zip(origins, bare_new, strict=True)]

    def moved(values: Any) -> Any:
        return None if values is None else [values[origin] for origin in origins]

    alternatives = moved(offer.alternatives)
    if alternatives is not None:
        alternatives = [
            best if same else [(name, 0.0) for name, _ in best]
            for best, same in zip(alternatives, kept, strict=True)
        ]
    if asked := offer.positions:
        asked = [at for at, origin in enumerate(origins) if origin in asked or not kept[at]]
    return replace(
        offer,
        positions=asked,
        suggestion=moved(shown),
        alternatives=alternatives,
        earlier=moved(offer.earlier),
    )
