"""The server's sessions: one `AssignmentService` for each client, and the model they share."""

from __future__ import annotations

import hashlib
import json
import logging
import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from labelworth.errors import AccessError, ConflictError, InputError, LabelworthError, StorageError
from labelworth.project.project import Project
from labelworth.project.store import Store
from labelworth.project.store.invitations import Invitation
from labelworth.project.store.leases import SERVED
from labelworth.server.browser import browser_info
from labelworth.server.messages import (
    MAX_OPEN_ASSIGNMENTS,
    ErrorBody,
    RejectedAction,
    SessionInfo,
    SyncRequest,
    SyncResponse,
    check_note,
)
from labelworth.workbench import overview
from labelworth.workbench.assignments import AssignmentService
from labelworth.workbench.model_worker import ModelWorker
from labelworth.workbench.queues import QueueManager
from labelworth.workbench.ranker import Ranker
from labelworth.workbench.views import (
    Action,
    Assignment,
    Label,
    Progress,
    Stop,
    StoppingAdvice,
    UndoResult,
)

_logger = logging.getLogger(__name__)

_FACT = "clock"
_MAX_SESSIONS = 8
_OUTLOOK_SHARE = 0.05


class ServerClock:
    """Seconds that never go back, and never run slower than real time while the server is up.

    The system clock may be set at any moment, and the monotonic one stops in sleep and starts anew
    with the machine. So each reading advances by whichever of the two has moved further, and is
    kept in the project for the next server.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reading, self._monotonic = self._by_system_clock(time.time()), time.monotonic()

    def __call__(self) -> float:
        """Read it. Call this inside the transaction that uses the reading."""
        system, monotonic = time.time(), time.monotonic()
        passed, self._monotonic = monotonic - self._monotonic, monotonic
        self._reading = max(self._reading + passed, self._by_system_clock(system))
        self._store.set_fact(_FACT, json.dumps([system, self._reading]))
        return self._reading

    def _by_system_clock(self, system: float) -> float:
        then, reading = json.loads(self._store.fact(_FACT) or "[0, 0]")
        return float(reading + max(0.0, system - then))


@dataclass
class ServerSession:
    """One client's session. Anything that must survive a restart is also in the store."""

    service: AssignmentService
    seen: float = 0.0
    number: int = 0
    suggested: dict[str, Label] = field(default_factory=dict)
    """By ticket: the suggestion that the client was last sent."""
    ranking: object = None


class SessionManager:
    """Serves all sessions. `update_model` is slow and may run on any thread."""

    def __init__(self, project: Project, worker: ModelWorker) -> None:
        self.project, self.worker = project, worker
        self.queues = QueueManager(project, worker)
        self._clock = ServerClock(project.store)
        self._sessions: dict[tuple[str, str], ServerSession] = {}
        self._outlook = StoppingAdvice()
        self._outlook_due: float | None = 0.0
        self._not_before = 0.0
        project.store.assignments.forget_old()

    def upkeep(self) -> None:
        """Pick up changes to the project, and drop the sessions that have timed out."""
        self.queues.reload_settings()
        with suppress(LabelworthError):  # Whoever next sends a request is told.
            self.queues.poll()
        since = time.monotonic() - self.project.settings.lease_seconds
        for key in [key for key, session in self._sessions.items() if session.seen < since]:
            self._drop(key)

    def update_model(self) -> None:
        """Rank again if there is anything new, and update the outlook within its share of time.

        The first outlook also loads the model, before anyone connects.
        """
        if self._sessions and self.queues.stale:
            self.queues.refresh()
            self._outlook_due = self._not_before
        if self._outlook_due is not None and (began := time.monotonic()) >= self._outlook_due:
            self._outlook_due = None
            with suppress(LabelworthError):  # The ranking fails likewise, and says so.
                found = self.worker.call(Ranker.outlook, None)
                numbers = [x for q in [found.quality] if q for x in (q.estimate, q.low, q.high)]
                # JSON has no infinity, and an interval that needs one says nothing anyway.
                finite = all(map(math.isfinite, numbers))
                self._outlook = found if finite else replace(found, quality=None)
            self._not_before = began + (time.monotonic() - began) / _OUTLOOK_SHARE

    def session_info(self, who: Invitation) -> SessionInfo:
        """The project's settings for that annotator, and the guidelines."""
        info = overview.project_info(self.project, who.annotator, who.role != "annotator")
        info = replace(info, role=who.role, served=True)
        guidelines = self._guidelines()
        version = hashlib.sha256(ascii((info, guidelines)).encode()).hexdigest()[:16]
        identity = self.project.store.fact("identity") or ""
        return SessionInfo(version, identity, info, guidelines, browser_info(info, guidelines))

    def _guidelines(self) -> str | None:
        """The guidelines, unless the file is outside the project: it could hold secrets."""
        folder = self.project.path.resolve()
        path = folder / (self.project.settings.guidelines or "guidelines.md")
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            return "The guidelines are not served until the owner copies them into the project."
        return overview.guidelines(self.project)

    def progress(self, who: Invitation) -> Progress:
        """That annotator's progress. Only owners see totals, which would reveal others' pay."""
        numbers = overview.progress(self.project, who.annotator)
        if who.role == "owner":
            return numbers
        return replace(numbers, spent=None, budget=None, budget_left=None)

    def sync(self, who: Invitation, session_id: str, request: SyncRequest) -> SyncResponse:
        """Save the actions, renew the leases and hand out more items."""
        session = self._session(who, session_id)
        service, store = session.service, self.project.store
        refusals, changed = self._save(service, request.actions)
        latest = request.number >= session.number
        session.number = max(request.number, session.number)
        # A ticket must outlast a power cut, or the answer that comes under it would be refused.
        with store.writing(durable=bool(request.needed or request.wanted)):
            if latest and request.holding is not None:
                for ticket, _ in store.assignments.out(service.holder):
                    if ticket not in request.holding:
                        service.apply(Action(ticket, 0, "return"))
            lost, fresher = service.open.renew_leases(), self._newer_suggestions(session)
            given, stop = self._hand_out(service, request) if latest else ([], None)
        session.suggested |= {each.ticket: each.suggestion for each in given}
        welcome, owner = self.session_info(who), who.role == "owner"
        outlook, queue = self._outlook, self.queues.group_of(who.annotator).queue
        if not owner and outlook.recall is None:
            # The full advice mentions prices, which reveal other people's pay.
            outlook = replace(outlook, advice="Stop, or ask the owner." * bool(outlook.stop))
        failed = self.queues.failure and "The model has failed, so items come in random order."
        problems = [service.warning, self.queues.problem if owner else failed]
        return SyncResponse(
            refusals=refusals,
            changed=changed,
            fresher=fresher,
            assignments=given,
            stop=stop,
            lost=lost,
            spent_up=self.project.ledger.left() <= 0,
            progress=self.progress(who),
            outlook=outlook,
            welcome=None if welcome.version == request.known else welcome,
            notice=" ".join(filter(None, problems)) or None,
            activity=self.queues.activity,
            held=[ticket for ticket, _ in store.assignments.out(service.holder)],
            page_is_better=queue.page_is_better and not welcome.briefing.no_pages,
        )

    def open(self, who: Invitation, session_id: str, index: int, review: bool) -> Assignment:
        """Hand out an item that the annotator has chosen."""
        self._check_open_limit(who.annotator)
        service = self._session(who, session_id).service
        with self.project.store.writing():
            return service.issue_item(index, review)

    def open_page(self, who: Invitation, session_id: str, indices: list[int]) -> Assignment:
        """Hand out a page of items that the annotator has chosen."""
        self._check_open_limit(who.annotator)
        service = self._session(who, session_id).service
        with self.project.store.writing():
            return service.issue_page_of(indices)

    def undo(self, who: Invitation, session_id: str, ticket: str | None) -> UndoResult | None:
        """Undo that annotator's latest answer, skip or flag."""
        self._check_open_limit(who.annotator)
        return self._session(who, session_id).service.undo(ticket)

    def close(self, who: Invitation, session_id: str) -> Progress:
        """End a session, and release its items."""
        self._session(who, session_id).service.open.close()
        self._drop((who.annotator, session_id))
        return self.progress(who)

    def release(self, annotator: str) -> None:
        """Free that annotator's items. Answers that are still on their way can be saved."""
        for (name, _), session in self._sessions.items():
            if name == annotator:
                self.project.store.leases.release(session.service.holder)

    def _session(self, who: Invitation, session_id: str) -> ServerSession:
        self.queues.reload_settings()
        name, key = who.annotator, (who.annotator, session_id)
        if key not in self._sessions:
            own = sorted((x.seen, at) for at, x in self._sessions.items() if at[0] == name)
            if len(own) >= _MAX_SESSIONS:
                self._drop(own[0][1])
            holder = f"{SERVED}{session_id}:{name}"
            service = AssignmentService(self.queues, name, holder, now=self._clock)
            self._sessions[key] = ServerSession(service)
            self.queues.join(name)
            _logger.info("session opened; %d are open", len(self._sessions))
        session = self._sessions[key]
        session.seen, session.service.is_reviewer = time.monotonic(), who.role != "annotator"
        return session

    def _drop(self, key: tuple[str, str]) -> None:
        del self._sessions[key]
        self.queues.leave(key[0])
        _logger.info("session closed; %d are open", len(self._sessions))

    def _save(
        self, service: AssignmentService, actions: list[Action]
    ) -> tuple[list[RejectedAction], list[Assignment]]:
        """Save the actions. A `StorageError` aborts, and the client then sends them all again."""
        refusals, changed = [], {}
        for action in actions:
            try:
                check_note(action)
                if (assignment := self._apply(service, action)) is not None:
                    changed[assignment.ticket] = assignment
            except StorageError:
                raise
            except LabelworthError as error:
                refusals.append(RejectedAction(action.ticket, action.number, ErrorBody.of(error)))
                if action.milliseconds:
                    with suppress(ConflictError):  # The time was worked all the same.
                        self._apply(service, replace(action, kind="time"))
        return refusals, list(changed.values())

    def _apply(self, service: AssignmentService, action: Action) -> Assignment | None:
        """Save an action, crediting no more time than has passed on the server.

        Each annotator has a paid-until mark on the server's clock. Their time is credited from that
        mark, or from when the item was handed out, up to now. So no second is paid twice or in
        advance.
        """
        store, fact = self.project.store, f"clock of {service.annotator}"
        with store.writing():
            stored = service.open.find(action.ticket)
            if stored is not None and store.log.find(action.id) is None:
                now = self._clock()
                start = max(float(store.fact(fact) or 0), stored.issued)
                allowed = min(action.milliseconds, max(0, int((now - start) * 1000)))
                seconds = min(action.seconds, max(0.0, now - stored.issued))
                action = replace(action, milliseconds=allowed, seconds=seconds)
                store.set_fact(fact, repr(start + allowed / 1000))
            return service.apply(action)

    def _check_open_limit(self, annotator: str) -> None:
        if self.project.store.assignments.count(annotator) >= MAX_OPEN_ASSIGNMENTS:
            raise ConflictError(
                f"you hold {MAX_OPEN_ASSIGNMENTS} items; finish some, or close a session"
            )

    def _hand_out(
        self, service: AssignmentService, request: SyncRequest
    ) -> tuple[list[Assignment], Stop | None]:
        given: list[Assignment] = []
        while len(given) < request.needed + request.wanted:
            try:
                self._check_open_limit(service.annotator)
                if request.review:
                    found = service.issue_review(set(request.passed))
                elif request.pages:
                    found = service.issue_page()
                else:
                    ranked_only = len(given) >= request.needed
                    found = service.issue_next(request.unranked and not given, ranked_only)
            except ConflictError as error:
                found = Stop("busy", f"{str(error).capitalize()}.")
            except (AccessError, InputError) as error:
                found = Stop("pool", f"{str(error).capitalize()}.")
            if isinstance(found, Stop):
                return given, found
            given.append(found)
        return given, None

    def _newer_suggestions(self, session: ServerSession) -> list[Assignment]:
        service = session.service
        ranking = self.queues.group_of(service.annotator).queue.suggestions
        if ranking is session.ranking:
            return []
        out = [ticket for ticket, _ in self.project.store.assignments.out(service.holder)]
        found = [x for x in map(service.newer_suggestion, out) if x and x.suggestion_may_change]
        sent, session.ranking = session.suggested, ranking
        session.suggested = {ticket: sent.get(ticket) for ticket in out}
        session.suggested |= {new.ticket: new.suggestion for new in found}
        return [new for new in found if new.suggestion != sent.get(new.ticket)]
