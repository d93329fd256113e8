"""The /v1 routes, the lowest role that may use each, and what each role may read."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Annotated, Any, TypeVar, get_args

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.security import HTTPBearer

from labelworth.errors import AccessError, ConflictError, InputError
from labelworth.pay import cents
from labelworth.project.annotator_names import name_key
from labelworth.project.assignments import Offer
from labelworth.project.images import MAX_SHOWN_SIZE, SHOWN_SIZE, shown_image
from labelworth.project.invitations import invite_person, revoke_person
from labelworth.project.pages import PageChecks, Pages
from labelworth.project.project import Project
from labelworth.project.reports import browse
from labelworth.project.reports.pay import PayReport
from labelworth.project.reports.progress import progress_history
from labelworth.project.reports.search import PoolSearch
from labelworth.project.store.invitations import Invitation
from labelworth.server.messages import (
    MAX_CHARACTERS,
    PROTOCOL,
    ErrorBody,
    OpenRequest,
    PageRequest,
    SessionInfo,
    SyncRequest,
    SyncResponse,
    UndoRequest,
)
from labelworth.server.sessions import SessionManager
from labelworth.workbench.open_assignments import StoredAssignment
from labelworth.workbench.ranker import Ranker
from labelworth.workbench.views import (
    Assignment,
    Document,
    Filter,
    LabelInfo,
    LikelyMistake,
    Point,
    Progress,
    Reasons,
    Role,
    Row,
    UndoResult,
)

Result = TypeVar("Result")
Id = Annotated[str, Path(pattern="^[0-9a-f]{32}$")]
SessionId = Annotated[str, Path(alias="sitting", pattern="^[0-9a-f]{32}$")]

_ROLES = get_args(Role)
_STATUSES = {
    400: "The body cannot be read",
    401: "The token is missing, wrong or revoked",
    403: "The role is too low",
    404: "There is no such route",
    409: "It conflicts with others' work or the budget",
    413: "The request is too large",
    422: "The request is invalid",
    429: "Too many requests",
    503: "The server's disk or model has failed; try again",
}
_JPEG: Any = {200: {"content": {"image/jpeg": {}}}}


@dataclass(frozen=True)
class PayRow:
    """One person's work in one month at one rate."""

    annotator: str
    period: str
    unit: str
    rate: Decimal
    items: int
    words: int
    milliseconds: int
    owed: Decimal


@dataclass(frozen=True)
class WorkDone:
    """One person's totals."""

    name: str
    items: int
    seconds: float
    owed: Decimal


@dataclass(frozen=True)
class TeamStatus:
    """What awaits review, everyone's totals, and the blind checks of pages."""

    disputed: int
    flagged: int
    annotators: list[WorkDone]
    pages: PageChecks | None


@dataclass(frozen=True)
class InvitationRequest:
    """Who is to get a token."""

    name: str = field(metadata={"max_length": 200})
    role: Role = "annotator"


@dataclass(frozen=True)
class Revocation:
    """Whose token is to end."""

    name: str = field(metadata={"max_length": 200})


@dataclass(frozen=True)
class NewToken:
    """A token that has just been made."""

    name: str
    role: Role
    token: str


async def _who(
    request: Request, _: Annotated[Any, Depends(HTTPBearer(auto_error=False))]
) -> Invitation:
    who: Invitation = request.state.who
    return who


Who = Annotated[Invitation, Depends(_who)]


def routes(sessions: SessionManager, writer: Executor) -> APIRouter:
    """Build the router. `writer` is the one thread that may change the sessions."""
    responses: Any = {
        code: {"model": ErrorBody, "description": text} for code, text in _STATUSES.items()
    }
    router = APIRouter(prefix=f"/v{PROTOCOL}", responses=responses)
    project, busy = sessions.project, set()

    def route(
        method: str, path: str, role: Role, **options: Any
    ) -> Callable[[Callable[..., Any]], Any]:
        async def allow(who: Who) -> None:
            if _ROLES.index(who.role) < _ROLES.index(role):
                raise AccessError(f"that needs the role of {role}; ask the project's owner")

        return router.api_route(
            path,
            methods=[method],
            dependencies=[Depends(allow)],
            openapi_extra={"x-role": role},
            **options,
        )

    async def write(work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(writer, work, *arguments)

    async def call_model(who: Invitation, method: Callable[..., Result], *arguments: Any) -> Result:
        if who.annotator in busy:
            raise ConflictError("the model is still working on your last request")
        busy.add(who.annotator)
        try:
            return await asyncio.to_thread(sessions.worker.call, method, *arguments)
        finally:
            busy.discard(who.annotator)

    @route("GET", "/welcome", "annotator")
    def welcome(who: Who) -> SessionInfo:
        """The token's annotator, the project's labels, and its guidelines."""
        return sessions.session_info(who)

    @route("GET", "/progress", "annotator")
    def progress(who: Who) -> Progress:
        """Counts and earnings. Only an owner is told the spending and the budget."""
        return sessions.progress(who)

    @route("POST", "/sittings/{sitting}/exchange", "annotator")
    async def exchange(who: Who, session_id: SessionId, request: SyncRequest) -> SyncResponse:
        """Save actions, renew the leases and get assignments. It is safe to send again.

        The client chooses the session's id. A rejected action does not stop the others.
        """
        return await write(sessions.sync, who, session_id, request)

    @route("POST", "/sittings/{sitting}/open", "annotator")
    async def open_item(who: Who, session_id: SessionId, target: OpenRequest) -> Assignment:
        """Open an item to correct it. An annotator can open only their own."""
        return await write(sessions.open, who, session_id, target.index, target.review)

    @route("POST", "/sittings/{sitting}/page", "annotator")
    async def open_page(who: Who, session_id: SessionId, body: PageRequest) -> Assignment:
        """Make a page of some items, to give them all one class."""
        return await write(sessions.open_page, who, session_id, body.indices)

    @route("POST", "/sittings/{sitting}/undo", "annotator")
    async def undo(who: Who, session_id: SessionId, body: UndoRequest) -> UndoResult | None:
        """Undo the latest answer, skip or flag. Sent again, it undoes the one before."""
        return await write(sessions.undo, who, session_id, body.in_hand)

    @route("DELETE", "/sittings/{sitting}", "annotator")
    async def close(who: Who, session_id: SessionId) -> Progress:
        """End a session, and release its assignments."""
        return await write(sessions.close, who, session_id)

    @route("GET", "/assignments/{ticket}/neighbours", "annotator")
    def neighbours(
        who: Who, ticket: Id, count: Annotated[int, Query(ge=0, le=5)] = 2
    ) -> tuple[list[Row], list[Row]]:
        """The items before and after an assignment's, within its file."""
        index = _offer_of(project, who, ticket).index
        before, after = browse.neighbours(project.store, index, count)
        return _visible_to(project, who, before), _visible_to(project, who, after)

    @route("GET", "/assignments/{ticket}/reasons", "annotator")
    async def reasons(who: Who, ticket: Id) -> Reasons:
        """The decisions that the answer could change."""
        offer = await asyncio.to_thread(_offer_of, project, who, ticket)
        await asyncio.to_thread(project.assignments.check_explainable, offer, who.annotator)
        return await call_model(who, Ranker.explain, offer.index)

    @route("GET", "/items", "annotator")
    def items(
        who: Who,
        search: Annotated[str, Query(max_length=1000)] = "",
        only: Filter = "labelled",
        label: Annotated[str, Query(max_length=1000)] = "",
        limit: Annotated[int, Query(ge=0, le=1000)] = 200,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> list[Row]:
        """Items by text and label, the latest work first. An annotator gets only their own."""
        store, name = project.store, who.annotator
        if who.role != "annotator":
            return browse.search(store, name, search, only, label or None, limit, offset)
        own: Filter = "skipped" if only == "skipped" else "mine"
        # The store's own search looks at everyone's labels and notes, which would reveal them.
        rows = browse.search(store, name, "", own, None, len(project), 0)
        wanted, label_type = search.casefold(), project.task.label_type
        rows = [row for row in rows if wanted in row.text.casefold() or wanted in row.id.casefold()]
        if label:
            rows = [
                row
                for row in _visible_to(project, who, rows)
                if any(label in (x, label_type.type_of(x)) for x in label_type.names(row.label))
            ]
        return _visible_to(project, who, rows[offset : offset + limit])

    @route("GET", "/items/{index}/image", "annotator", response_class=Response, responses=_JPEG)
    def image(
        who: Who,
        index: Annotated[int, Path(ge=0, le=10**9)],
        size: Annotated[int, Query(ge=16, le=MAX_SHOWN_SIZE)] = SHOWN_SIZE,
    ) -> Response:
        """An item's image, upright, without its metadata, and with no side longer than `size`.

        An annotator who may not choose items gets only those that they hold or have worked on.
        """
        restricted = Pages(project.config).why_not_choose(who.annotator, who.role != "annotator")
        if restricted and not _has_had(project, who, index):
            raise AccessError("that item was not given to you")
        return Response(shown_image(project.store, index, size), media_type="image/jpeg")

    @route("GET", "/search", "annotator")
    async def search(
        who: Who,
        text: Annotated[str, Query(max_length=1000)] = "",
        limit: Annotated[int, Query(ge=0, le=1000)] = 200,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> list[Row]:
        """Any items of the pool. An annotator sees, and can match, only their own labels."""
        pool = await asyncio.to_thread(PoolSearch, project.config, who.annotator, who.role)
        terms = await asyncio.to_thread(pool.parse, text)
        order = await call_model(who, Ranker.search_order, terms) if terms.needs_model else None
        return await asyncio.to_thread(pool.rows, terms, order, limit, offset)

    @route("GET", "/history", "annotator")
    def history(who: Who, points: Annotated[int, Query(ge=1, le=1000)] = 60) -> list[Point]:
        """Quality over time, and for an owner the spending."""
        found = progress_history(project.store, points)
        return found if who.role == "owner" else [replace(point, spent=None) for point in found]

    @route("GET", "/report", "owner")
    async def report(who: Who) -> Document:
        """The sections of `labelworth report`, as the dashboard shows them."""
        return await call_model(who, Ranker.document)

    @route("GET", "/mistakes", "reviewer")
    async def mistakes(
        who: Who, limit: Annotated[int, Query(ge=0, le=1000)] = 50
    ) -> list[LikelyMistake]:
        """The likeliest label errors."""
        return await call_model(who, Ranker.likely_mistakes, limit)

    @route("POST", "/labels", "reviewer")
    async def add_label(who: Who, label: LabelInfo) -> SessionInfo:
        """Add a label for everyone."""
        if len(label.name) > 200 or len(label.description) > MAX_CHARACTERS:
            raise InputError("that name or description is too long")
        if label.key is not None and not (len(label.key) in (1, 2) and label.key.isalnum()):
            raise InputError("a label's key is one or two letters or digits")
        if not label.description.isprintable():
            raise InputError("give the description as one line of plain characters")
        await write(project.add_label, label.name, label.key, label.description)
        return sessions.session_info(who)

    def owed(name: str | None) -> list[PayRow]:
        return [
            PayRow(x.annotator, x.period, x.unit, x.rate, x.items, x.words, x.milliseconds, x.owed)
            for x in PayReport(project.config).statement()
            if name in (None, x.annotator)
        ]

    @route("GET", "/pay/mine", "annotator")
    def own_pay(who: Who) -> list[PayRow]:
        """One's own statement, by the month."""
        return owed(who.annotator)

    @route("GET", "/pay", "owner")
    def all_pay() -> list[PayRow]:
        """Everyone's statement, by the month."""
        return owed(None)

    @route("GET", "/status", "owner")
    def status() -> TeamStatus:
        """Everyone's work so far. Unlike the report, it needs no model."""
        with project.store.reading():
            tallies, accounts = project.log.tallies(), sorted(project.log.accounts().items())
            checks = Pages(project.config).checks()
        people = [
            WorkDone(name, x.items, x.milliseconds / 1000, cents(x.owed)) for name, x in accounts
        ]
        return TeamStatus(tallies["disputed"], tallies["flagged"], people, checks)

    @route("GET", "/invitations", "owner")
    def invitations() -> list[Invitation]:
        """Every invitation, the oldest first."""
        return project.store.invitations.all()

    @route("POST", "/invitations", "owner")
    async def invite(who: Who, body: InvitationRequest) -> NewToken:
        """Make a token, in place of any that the person has. It cannot be shown again."""
        _check_not_own(who, body.name)
        name, token = await write(invite_person, project, body.name, body.role)
        return NewToken(name, body.role, token)

    @route("POST", "/revocations", "owner")
    async def revoke(who: Who, body: Revocation) -> list[Invitation]:
        """End a person's token at once, and release their items. Their labels and pay stay."""
        _check_not_own(who, body.name)
        await write(revoke_person, project, body.name)
        return project.store.invitations.all()

    return router


def _check_not_own(who: Invitation, name: str) -> None:
    if name_key(name) == name_key(who.annotator):
        raise InputError("that would lock you out; use `labelworth invite` for your own token")


def _offer_of(project: Project, who: Invitation, ticket: str) -> Offer:
    """The offer behind one of this annotator's open assignments."""
    if (stored := StoredAssignment.load(project.store, ticket, who.annotator)) is None:
        raise ConflictError("that assignment has ended; take the next item")
    return stored.offer


def _has_had(project: Project, who: Invitation, index: int) -> bool:
    """Whether an item is out with this annotator, or they have answered, skipped or flagged it."""
    return project.store.assignments.holds(who.annotator, index) or any(
        event.annotator == who.annotator for event in project.log.of_item(index)
    )


def _visible_to(project: Project, who: Invitation, rows: list[Row]) -> list[Row]:
    """The rows as this person may see them. An annotator sees only their own labels and flags."""
    if who.role != "annotator":
        return rows
    return [browse.own_view(project.store, who.annotator, row) for row in rows]
