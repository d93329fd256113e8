"""The course of an assignment in a session: issuing it, applying actions to it, and undoing them.

`dispatcher` chooses the items, and `actions` writes the events.
"""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from labelworth.errors import BudgetError, ConflictError, InputError
from labelworth.pay import SECONDS_PER_HOUR
from labelworth.project.assignments import Offer, Quote
from labelworth.project.pages import Pages
from labelworth.project.store import Event, State
from labelworth.project.store.events import not_undone
from labelworth.workbench.actions import ActionRecorder, require_reviewer
from labelworth.workbench.dispatcher import Dispatcher
from labelworth.workbench.drafts import Drafts
from labelworth.workbench.open_assignments import OpenAssignments, StoredAssignment, to_view
from labelworth.workbench.page_ranking import MIN_ITEMS
from labelworth.workbench.queues import QueueManager
from labelworth.workbench.views import (
    REVISIONS,
    Action,
    Assignment,
    Label,
    Stop,
    UndoResult,
    ticket_after_undo,
)

_logger = logging.getLogger(__name__)

_UNDO_MEMORY = 200
_ANSWERS = ("label", "noisy", "review")
_KEPT_PURPOSES = ("second", "audit", "check")


class AssignmentService:
    """Hands out items to one annotator's session, and saves what they do with them.

    Any number of assignments may be open at once, but only one for each item. Each has a ticket
    (its id) and a lease, which reserves the item and its price. Every method is one transaction.

    Args:
        queues: The ranked items.
        annotator: The annotator's name.
        holder: The session's id in the table of leases.
        is_reviewer: If false, the annotator sees only their own answers and notes, and cannot
            overrule anyone.
        now: The clock that dates each assignment.
    """

    def __init__(
        self,
        queues: QueueManager,
        annotator: str,
        holder: str,
        is_reviewer: bool = True,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.is_reviewer, self._now = is_reviewer, now
        self.project, self.annotator, self.holder = queues.project, annotator, holder
        self._store, self._queues = self.project.store, queues
        self._assigner = self.project.assignments
        self._pages, self._drafts = Pages(self.project.config), Drafts(self._store, annotator)
        self.open = OpenAssignments(self.project, annotator, holder)
        self._dispatcher = Dispatcher(queues, annotator, self.open.offers)
        self._recorder = ActionRecorder(self.open, self._dispatcher)
        self._finished: dict[str, Offer] = {}
        self._finished_pages: dict[str, dict[int, Offer]] = {}
        """The latest page's items by its ticket, to keep their probabilities through an undo."""
        self._skipped_on_pages: set[int] = set()

    @property
    def warning(self) -> str | None:
        """A warning about the annotator's latest answer."""
        return self._recorder.warning

    def issue_next(self, unranked: bool = False, ranked_only: bool = False) -> Assignment | Stop:
        """Hand out the best available item that the budget covers. See `Dispatcher.choose`."""
        with self._store.writing(durable=False):
            found = self._dispatcher.choose(unranked, ranked_only)
            return found if isinstance(found, Stop) else self._issue(found)

    def issue_page(self) -> Assignment | Stop:
        """Hand out a page of items that the model puts in one class.

        Single items that are due come first. While there is no good page, ranked ones stand in.
        """
        self._require_pages()
        group = self._queues.group_of(self.annotator)
        queue, size, group.wants_pages = group.queue, self.project.settings.page_size, True
        with self._store.writing(durable=False):
            if isinstance(due := self._dispatcher.choose(False, only_due=True), Quote):
                return self._issue(due)
            ranked = bool(queue.pages)
            taken_out = self._pages.taken_out() if ranked else set()
            while queue.pages:
                offers = map(self._assigner.with_current_names, queue.pages.popleft().offers)
                queue.pages = queue.pages or None
                kept = (x for x in offers if (x.index, x.suggestion) not in taken_out)
                kept = (x for x in kept if x.index not in self._skipped_on_pages)
                free = list(islice(self._pages.available(kept, self.annotator), size))
                if len(free) >= min(MIN_ITEMS, size) and free[0].suggestion is not None:
                    with suppress(BudgetError):
                        return self._issue_page(free)
                    return self.issue_next()
            if queue.pages is None and self._queues.failure is None and len(self.project):
                self._queues.stale = True
                if not ranked:  # Otherwise the next ranking could be of no more use than this one.
                    return Stop("preparing", "Choosing items that belong together…")
            return self.issue_next()

    def issue_page_of(self, indices: Sequence[int]) -> Assignment:
        """Hand out a page of the first of these items that are available, without a class."""
        self._require_pages()
        offers = (Offer(index, "page") for index in indices if index >= 0)
        with self._store.writing(durable=False):
            available = self._pages.available(offers, self.annotator, self.holder)
            if not (free := list(islice(available, self.project.settings.page_size))):
                raise ConflictError(
                    "none of those items is both unlabelled and free to be labelled"
                )
            self.open.end_those_with({offer.index for offer in free})
            return self._issue_page(free)

    def issue_review(self, excluded: Collection[int]) -> Assignment | Stop:
        """Hand out the first disputed or flagged item that is neither `excluded` nor leased."""
        require_reviewer(self.is_reviewer, "review")
        with self._store.writing(durable=False):
            mine = {item for _, item in self._store.assignments.out(self.holder)}
            queue = self._store.items.awaiting_review(len(excluded) + 1000)
            waiting = [entry.index for entry in queue if entry.index not in excluded]
            conflicts: list[ConflictError] = []
            for index in (index for index in waiting if index not in mine):
                try:
                    found = self._issue_correction(index, review=True, shared=False)
                    return replace(found, to_review=len({*waiting} - mine))
                except ConflictError as error:
                    conflicts.append(error)
        if not all(isinstance(error, BudgetError) for error in conflicts):
            return Stop("busy", "Other reviewers are working on the remaining items.")
        if conflicts:
            return Stop(
                "budget",
                f"What is left of the budget does not cover labelling {len(conflicts):,} flagged "
                f"item{'s' * (len(conflicts) > 1)}. Raise it, or give the reviewer a rate of 0.",
            )
        left = f"You skipped {len(queue):,} item{'s' * (len(queue) > 1)}"
        done = "Every dispute and flag is resolved."
        return Stop("pool", f"{left}, which the next review offers again." if queue else done)

    def resume(self, ticket: str) -> Assignment | None:
        """Hand out a suspended assignment again at the current rate, if still available."""
        with self._store.writing(durable=False):
            if (stored := self.open.find(ticket)) is None:
                return None
            state = self.project.log.state(stored.offer.index)
            if rest := self._assigner.still_open(stored.offer, state, self.annotator):
                with suppress(ConflictError):
                    return self._issue(self._quote(rest), ticket=ticket)
            self.open.end(stored)
        return None

    def issue_item(self, index: int, review: bool) -> Assignment:
        """Hand out an item that the annotator has chosen."""
        with self._store.writing(durable=False):
            state = self.project.log.state(index)
            if review or state.label is not None:
                return self._issue_correction(index, review, shared=True)
            events = self.project.log.of_item(index)
            given = any(x.annotator == self.annotator and x.route != "page" for x in events)
            if not given and self._pages.why_not_choose(self.annotator, self.is_reviewer):
                require_reviewer(self.is_reviewer, "choose an item that you were never given")
            offer = Offer(index, "unranked")
            for event in (event for event in events if event.suggestion is not None):
                offer = Offer(index, "unranked", None, event.suggestion, label_version=event.event)
            offer = self._assigner.with_current_names(offer)
            return self._issue(self._quote(replace(offer, earlier=state.answer_of(self.annotator))))

    def undo(self, current_ticket: str | None) -> UndoResult | None:
        """Undo the last answer, skip or flag, and hand its item out again."""
        with self._store.writing():
            event = self.project.log.last_undoable(self.annotator)
            if event is None or event.item is None:
                return None
            self._queues.stale = True
            if event.route == "page":
                return self._undo_page(event)
            self._check_not_reviewed(event)
            self.project.log.undo(event)
            staying = (
                self.open.find(current_ticket) if current_ticket and event.kind == "flag" else None
            )
            if staying is not None and staying.offer.index == event.item:
                again = self._view(staying)
            else:
                again = self._reissue(event)
        return UndoResult(event.id or "", again)

    def apply(self, action: Action) -> Assignment | None:
        """Save an action, once however often it is sent. Return its assignment, if still open."""
        with self._store.writing(durable=action.kind != "return"):
            if action.kind == "undo":
                return self._undo_answer(action.ticket)
            stored = self.open.find(action.ticket)
            if stored is None:
                known = self.project.log.find(action.id) or self.project.log.find(action.ticket)
                if known is None and action.kind not in ("return", "draft"):
                    raise ConflictError("that assignment has ended; take the next item")
                return None
            if action.kind == "return":
                self.open.end(stored)
                return None
            if action.kind == "draft":
                self._recorder.save_draft(action, stored)
                return None
            if self.project.log.find(action.id) is None:
                stored = self._recorder.save(action, stored, self.is_reviewer)
                _logger.debug("saved %s for item %d", action.kind, stored.offer.index)
            if action.kind == "split":
                self._queues.stale = True
            if action.kind not in ("answer", "skip"):
                return None if action.kind == "time" else self._view(stored)
            self.open.end(stored)
            self._drafts.discard(stored.offer.index)
        self._queues.stale = True
        if stored.page and action.kind == "skip":
            self._skipped_on_pages.update(stored.leases)
        elif stored.page:
            self._finished_pages = {stored.ticket: {each.index: each for each in stored.page}}
        self._finished[stored.ticket] = stored.offer
        if len(self._finished) > _UNDO_MEMORY:
            del self._finished[next(iter(self._finished))]
        return None

    def newer_suggestion(self, ticket: str) -> Assignment | None:
        """The assignment with the latest ranking's suggestion, if any. Nothing is saved."""
        stored, fresh = (
            self.open.find(ticket),
            self._queues.group_of(self.annotator).queue.suggestions,
        )
        if stored is None or stored.page or (new := fresh.get(stored.offer.index)) is None:
            return None
        old, new = map(self._assigner.with_current_names, (stored.offer, new))
        if new.label_version != self.project.label_history.version:
            return None
        offer = replace(old, suggestion=new.suggestion, alternatives=new.alternatives)
        found = self._assigner.quote(offer, stored.pay, self.annotator).offer
        return None if found.suggestion is None else self._view(replace(stored, offer=found))

    def get(self, ticket: str) -> Assignment | None:
        """An open assignment, with the current label names."""
        stored = self.open.find(ticket)
        return None if stored is None else self._view(stored)

    def _require_pages(self) -> None:
        if reason := self._pages.why_not(self.annotator, self.is_reviewer):
            raise InputError(reason)

    def _view(self, stored: StoredAssignment) -> Assignment:
        # Another's note or reason would give their answer away.
        sees_all = self.is_reviewer and stored.offer.purpose not in ("second", "check")
        return to_view(self.project, stored, None if sees_all else self.annotator)

    def _quote(self, offer: Offer) -> Quote:
        pay = self._queues.group_of(self.annotator).pay
        return self._assigner.quote(offer, pay, self.annotator)

    def _issue_correction(self, index: int, review: bool, shared: bool) -> Assignment:
        state = self.project.log.state(index)
        found = self._quote(self._correction(index, state, review))
        return self._issue(found, shared=shared, amending=state.label is not None)

    def _correction(self, index: int, state: State, review: bool) -> Offer:
        if not self.is_reviewer:
            own = state.answer_of(self.annotator)
            if review or state.reviewer is not None or own is None:
                require_reviewer(self.is_reviewer, "change a label that others gave or reviewed")
            state = replace(state, label=own)
        return self._assigner.correction(index, state, review)

    def _reissue(self, undone: Event, ticket: str = "") -> Assignment:
        answered = undone.kind in _ANSWERS
        found = self._quote(self._redo(undone))
        return self._issue(found, shared=answered, amending=answered, ticket=ticket)

    def _check_not_reviewed(self, event: Event) -> None:
        if self.is_reviewer or event.item is None or event.kind not in _ANSWERS:
            return
        if self.project.log.state(event.item).reviewer is not None:
            raise ConflictError("a review has resolved that item, so your answer stays")

    def _undo_answer(self, ticket: str) -> Assignment | None:
        log, name = self.project.log, f"{ticket}/undo"
        if log.find(name) is not None:
            return self.get(ticket_after_undo(ticket))
        event = log.find(ticket)
        events = [] if event is None or event.item is None else not_undone(log.of_item(event.item))
        own = [x for x in events if x.annotator == self.annotator and x.kind in _ANSWERS]
        if event is None or own[-1:] != [event]:
            raise ConflictError("that is not your latest answer to its item, so it stays")
        self._check_not_reviewed(event)
        log.undo(event, name)
        again = self._reissue(event, ticket_after_undo(ticket))
        if (stored := self.open.find(again.ticket)) is not None:
            # It has been on the screen since the answer was given, however late this arrives.
            self.open.keep(replace(stored, issued=0.0))
        self._queues.stale = True
        return again

    def _issue(
        self, found: Quote, *, shared: bool = False, amending: bool = False, ticket: str = ""
    ) -> Assignment:
        """Hand an item out. An amendment is allowed even with no budget left, but is unpaid."""
        pay, index = self._queues.group_of(self.annotator).pay, found.offer.index
        unpaid = amending and pay.timed
        unpaid = unpaid and not self.project.ledger.covers(found.price, self.holder, index)
        stored = StoredAssignment(
            ticket=ticket or uuid.uuid4().hex,
            holder=self.holder,
            issued=self._now(),
            offer=found.offer,
            words=found.entry.record.words,
            unit=pay.unit,
            rate=str(pay.rate),
            price=0.0 if unpaid else found.price,
            unpaid=unpaid,
            draft=self._draft_for(found),
        )
        self.open.end_those_with({index})
        self.open.reserve(index, stored.price, shared)
        self.open.keep(stored)
        _logger.debug("issued item %d (%s)", index, found.offer.purpose)
        return self._view(stored)

    def _issue_page(self, offers: list[Offer], excluded: Collection[int] = ()) -> Assignment:
        """Hand out as many of these items as the budget covers, as one assignment."""
        pay, offers = self._queues.group_of(self.annotator).pay, list(offers)
        prices = [self._quote(offer).price for offer in offers]
        if pay.timed and pay.rate:
            hours = sum(prices) / len(prices) / float(pay.rate)
            model = self._pages.time_model(self.annotator, hours * SECONDS_PER_HOUR)
            whole = float(pay.rate) * float(model.seconds(len(offers), 0)) / SECONDS_PER_HOUR
            prices = [whole / len(offers)] * len(offers)
        for count, (offer, price) in enumerate(zip(offers, prices, strict=True)):
            try:
                self.open.reserve(offer.index, price, shared=False)
            except BudgetError:
                if not count:
                    raise
                offers, prices = offers[:count], prices[:count]
                break
        offers = [self._assigner.with_current_names(offer) for offer in offers]
        stored = StoredAssignment(
            ticket=uuid.uuid4().hex,
            holder=self.holder,
            issued=self._now(),
            offer=replace(offers[0], alternatives=None),
            words=None,
            unit=pay.unit,
            rate=str(pay.rate),
            price=sum(prices),
            page=offers,
            prices=prices,
            excluded=list(excluded),
        )
        self.open.keep(stored)
        _logger.debug("issued a page of %d items", len(offers))
        return self._view(stored)

    def _undo_page(self, answer: Event) -> UndoResult:
        """Take back a page's answers, except those that are reviewed, and hand it out again."""
        log, (page, events) = self.project.log, self._pages.events_of(answer)
        self._check_not_reviewed(answer)
        undone = []
        for event in events:
            standing = not_undone(log.of_item(event.item or 0))
            if event in standing and (self.is_reviewer or not log.state(event.item or 0).reviewer):
                log.undo(event)
                undone.append(event)
        items = [event.item or 0 for event in undone]
        self._dispatcher.forget(items)
        self.open.end_those_with(set(items))
        earlier = self._finished_pages.get(page.id or "", {})
        offers = [
            replace(
                earlier.get(item) or Offer(item, "page"),
                suggestion=answer.suggestion,
                earlier=answer.label,
                label_version=answer.event,
            )
            for item in items
        ]
        excluded = [event.item or 0 for event in undone if event.purpose == "taken out"]
        with suppress(BudgetError):
            if free := list(self._pages.available(offers, self.annotator)):
                return UndoResult(page.id or "", self._issue_page(free, excluded))
        raise ConflictError(
            "that page cannot be handed out again, since others have worked on its items or the "
            "budget is spent; correct them among your earlier labels"
        )

    def _draft_for(self, found: Quote) -> Label | None:
        draft = self._drafts.all().get(found.offer.index)
        if draft is None or draft.words != found.entry.record.words:
            return None
        return self.project.label_history.translate(draft.label, draft.offer.label_version or 0)

    def _redo(self, event: Event) -> Offer:
        """Rebuild the offer that an undone event belonged to."""
        project, index = self.project, event.item or 0
        state = project.log.state(index)
        offer = self._finished.get(event.id or "")
        if offer is None:
            positions = project.task.label_type.positions(event.label) or None
            purpose: Any = event.purpose if event.purpose in _KEPT_PURPOSES else "unranked"
            offer = Offer(index, purpose, positions, event.suggestion, label_version=event.event)
        offer = project.assignments.with_current_names(offer)
        rest = None
        if event.purpose not in REVISIONS:
            unflagged = replace(state, flagged=False, skipped_by=set())
            rest = project.assignments.still_open(offer, unflagged, self.annotator)
            if rest is None and event.kind == "label":
                # Others have worked on it since. As a correction, the answer would come back
                # unpaid, and overrule theirs.
                rest = replace(offer, purpose="unranked" if state.label is None else "second")
        rest = rest or self._correction(index, state, event.purpose == "review")
        earlier = project.label_history.translate(event.label, event.event or 0)
        return rest if earlier is None else replace(rest, earlier=earlier)
