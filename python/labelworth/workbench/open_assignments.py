"""The assignments that a session holds: as they are stored and leased, and as they are shown."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from labelworth.errors import ConflictError
from labelworth.pay import Pay, make_pay
from labelworth.project.assignments import Offer
from labelworth.project.project import Project
from labelworth.project.screening import Screening
from labelworth.project.shown_columns import shown_columns
from labelworth.project.store import Entry, Store
from labelworth.project.store.events import not_undone
from labelworth.workbench.drafts import Drafts
from labelworth.workbench.views import (
    REVISIONS,
    Annotation,
    Assignment,
    Label,
    Note,
    PageItem,
    ScaleInfo,
    ticket_after_undo,
)


@dataclass(frozen=True)
class StoredAssignment:
    """An open assignment as it is stored, so that it survives a restart of the server.

    It records what the annotator was asked, and the pay that they were shown.
    """

    ticket: str
    holder: str
    """The session that holds the item's lease."""
    issued: float
    offer: Offer
    words: list[str] | None
    """The item's words when it was handed out."""
    unit: str
    rate: str
    price: float
    unpaid: bool = False
    draft: Label | None = None
    page: list[Offer] = field(default_factory=list)
    """For a page, its items. `offer` is then the first of them."""
    prices: list[float] = field(default_factory=list)
    """With `page`, the price of each item."""
    excluded: list[int] = field(default_factory=list)

    @property
    def leases(self) -> dict[int, float]:
        """Its items, with the price that is reserved for each."""
        pairs = zip(self.page, self.prices, strict=True)
        return {offer.index: price for offer, price in pairs} or {self.offer.index: self.price}

    @property
    def pay(self) -> Pay:
        """The pay for all work on this assignment."""
        return make_pay(self.unit, "0" if self.unpaid else self.rate)

    def to_json(self) -> str:
        """Serialise it for the store."""
        return json.dumps(self, default=vars)

    @classmethod
    def load(cls, store: Store, ticket: str, annotator: str) -> StoredAssignment | None:
        """The assignment with that ticket, if it is open and belongs to that annotator."""
        if (text := store.assignments.terms(ticket, annotator)) is None:
            return None
        values = json.loads(text)
        page = [Offer(**each) for each in values.get("page", ())]
        return cls(**{**values, "offer": Offer(**values["offer"]), "page": page})


class OpenAssignments:
    """One session's assignments with their leases, at most one for each item.

    Args:
        project: The open project.
        annotator: The annotator's name.
        holder: The session's id in the table of leases.
    """

    def __init__(self, project: Project, annotator: str, holder: str) -> None:
        self.project, self.annotator, self.holder = project, annotator, holder
        self._store = project.store
        self._drafts_holder = Drafts(project.store, annotator).holder

    def find(self, ticket: str) -> StoredAssignment | None:
        """The assignment with that ticket, if it is open and belongs to this annotator."""
        return StoredAssignment.load(self._store, ticket, self.annotator)

    def offers(self) -> list[Offer]:
        """The offers behind the open assignments, oldest first."""
        found = (self.find(ticket) for ticket, _ in self._store.assignments.out(self.holder))
        return [stored.offer for stored in found if stored is not None]

    def keep(self, stored: StoredAssignment) -> None:
        """Store a new or changed assignment."""
        self._store.assignments.keep(
            stored.ticket, stored.offer.index, self.annotator, stored.holder, stored.to_json()
        )

    def end(self, stored: StoredAssignment) -> None:
        """End an assignment, and release its items."""
        for item in stored.leases:
            self._store.leases.release(stored.holder, item)
        self._store.assignments.end(stored.ticket)

    def end_those_with(self, items: set[int]) -> None:
        """End this session's assignments that hold any of these items, which go out anew."""
        if any(x.holder == self.holder for item in items for x in self._store.leases.live(item)):
            for ticket, _ in self._store.assignments.out(self.holder):
                if (stored := self.find(ticket)) and items & stored.leases.keys():
                    self.end(stored)

    def reserve(self, item: int, price: float, shared: bool) -> None:
        """Lease an item and its price. With `shared`, others may hold it too."""
        seconds, own = self.project.settings.lease_seconds, (self.holder, self._drafts_holder)
        shared = shared or all(lease.holder in own for lease in self._store.leases.live(item))
        self.project.ledger.reserve(item, self.holder, self.annotator, price, seconds, shared)

    def renew_leases(self) -> list[str]:
        """Renew the leases. Return the tickets whose item or budget has gone to someone else."""
        lost, seconds = [], self.project.settings.lease_seconds
        with self._store.writing(durable=False):
            held = self._store.leases.renew(self.holder, seconds)
            for ticket, item in self._store.assignments.out(self.holder):
                if item not in held and (stored := self.find(ticket)) is not None:
                    try:
                        for index, price in stored.leases.items():
                            self.reserve(index, price, stored.offer.purpose in REVISIONS)
                    except ConflictError:
                        lost.append(ticket)
        return lost

    def close(self) -> None:
        """Release every open assignment."""
        with self._store.writing(durable=False):
            self._store.leases.release(self.holder)
            for ticket, _ in self._store.assignments.out(self.holder):
                self._store.assignments.end(ticket)


def _page_item(project: Project, entry: Entry, excluded: bool) -> PageItem:
    record, columns = entry.record, shown_columns(project.config, entry)
    fields = project.task.item_type.shown_fields(entry.record)
    return PageItem(entry.index, record.id, record.text, fields, columns, excluded)


def to_view(project: Project, stored: StoredAssignment, only: str | None = None) -> Assignment:
    """Build the view of an assignment, with everyone's answers and notes or `only` one person's."""
    offer = project.assignments.with_current_names(stored.offer)
    entry = project.entry(offer.index)
    record, shown = entry.record, project.assignments.shown_label(offer, entry)
    source: Literal["model", "file", "earlier"] = "earlier"
    if offer.earlier is None:
        source = "model" if project.assignments.file_suggestion(entry) is None else "file"
    confidence = alternatives = None
    if offer.alternatives is not None and shown is not None:
        alternatives = [[(name, p) for name, p in best] for best in offer.alternatives]
        parts = zip(alternatives, project.task.label_type.parts(shown), strict=True)
        confidence = [next((p for name, p in best if name == part), 0.0) for best, part in parts]
    if offer.earlier is not None:
        shown = Screening(project.config).as_chosen(offer.index, shown, only)
    answers = {}
    if offer.purpose in REVISIONS:
        state = project.log.state(offer.index)
        others = [*state.file_answers, *state.noisy.values()]
        answers = {x.annotator: x.label for x in others if x.label is not None}
        for who, label in state.answers.items():
            answers[who] = Screening(project.config).as_chosen(offer.index, label, who)
    asked = project.config.paid_words(record) if offer.positions is None else len(offer.positions)
    scale, items = project.task.scale, []
    if stored.page:
        entries = list(map(project.entry, stored.leases))
        asked = sum(project.config.paid_words(each.record) for each in entries)
        items = [_page_item(project, each, each.index in stored.excluded) for each in entries]
        shown = offer.suggestion if offer.earlier is None else offer.earlier
    return Assignment(
        ticket=stored.ticket,
        scale=None if scale is None else ScaleInfo(scale.low, scale.high, scale.step, str(scale)),
        index=offer.index,
        id=record.id,
        text=record.text,
        words=record.words,
        fields=project.task.item_type.shown_fields(entry.record),
        columns=shown_columns(project.config, entry),
        has_image=record.image is not None,
        positions=offer.positions,
        shown=shown,
        shown_from=None if shown is None else source,
        suggestion=offer.suggestion,
        confidence=confidence,
        alternatives=alternatives,
        value=offer.worth,
        price=stored.price,
        pay_unit=stored.unit,
        rate=stored.pay.rate,
        unpaid=stored.unpaid,
        reading_seconds=project.task.default_time.per_word * asked + len(items),
        purpose="correction" if offer.purpose == "recheck" else offer.purpose,
        answers=[Annotation(*pair) for pair in answers.items() if only in (None, pair[0])],
        notes=[
            Note(e.annotator, datetime.fromtimestamp(e.time, UTC), e.note, e.kind == "flag")
            for e in not_undone(project.log.of_item(offer.index))
            if (e.note or e.kind == "flag") and only in (None, e.annotator)
        ],
        flagged=entry.flagged,
        label_version=project.label_history.version,
        draft=project.label_history.translate(stored.draft, stored.offer.label_version or 0),
        items=items,
        undo_ticket=ticket_after_undo(stored.ticket),
    )
