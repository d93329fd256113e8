"""The values that go in and out of a `Workbench`. They can be pickled or sent as JSON.

Their field names are part of the server's /v1 format, and `Action`'s are stored in outboxes, so
fields may be added but not renamed.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from labelworth.project.reports.results import CandidateRank as CandidateRank
from labelworth.project.reports.results import Effect as Effect
from labelworth.project.reports.results import Filter as Filter
from labelworth.project.reports.results import LikelyMistake as LikelyMistake
from labelworth.project.reports.results import Point as Point
from labelworth.project.reports.results import Quality as Quality
from labelworth.project.reports.results import Reasons as Reasons
from labelworth.project.reports.results import Row as Row
from labelworth.project.reports.results import StoppingAdvice as StoppingAdvice
from labelworth.project.store.invitations import Role as Role
from labelworth.text.document import Document as Document

Label = Any
"""Plain JSON: a class, or a tag for each word (IOB2 for spans) with `None` for a blank."""

Purpose = Literal[
    "ranked", "audit", "second", "unranked", "correction", "review", "page", "taken out", "check"
]
REVISIONS = ("correction", "review")
ActionKind = Literal["answer", "skip", "flag", "note", "time", "split", "undo", "return", "draft"]


@dataclass(frozen=True)
class LabelInfo:
    """A class, a tag or a span type, with the key and explanation that the owner gave it."""

    name: str
    key: str | None = None
    description: str = ""


@dataclass(frozen=True)
class ScaleInfo:
    """The numbers that are valid answers, and a description of them."""

    low: float | None
    high: float | None
    step: float | None
    wording: str


@dataclass(frozen=True)
class ProjectInfo:
    """What a user interface needs to know about a project and its annotator."""

    project: str
    annotator: str
    kind: str
    """The kind of label: `class`, `tags`, `spans`, `several` or `number`."""
    noun: str
    """What one question is about: a `text`, a `row`, an `image`, a `sentence` or a `word`."""
    labels: list[LabelInfo]
    keys: dict[str, str]
    """The keys that the settings give to commands."""
    display: dict[str, Any]
    """The settings that only a user interface interprets."""
    idle_seconds: float
    lease_seconds: float
    pay_unit: str
    rate: Decimal
    is_paid: bool
    """Whether this person has a rate above zero. If not, they are shown no prices or earnings."""
    currency: str
    value_is_money: bool
    compares_models: bool
    """Whether the project was opened with its own model, which may rank candidates."""
    role: Role = "owner"
    """What a server allows this person. Whoever can open the folder itself may do anything."""
    served: bool = False
    label_version: int = 0
    """Rises whenever labels are renamed, merged, split or removed."""
    no_pages: str | None = None
    """Why this person cannot label many items at once, if they cannot."""
    pays_anyone: bool = False
    """Whether the project's spending is money. If not, it only counts the work."""


@dataclass(frozen=True)
class Annotation:
    """One annotator's label for an item."""

    annotator: str
    label: Label


@dataclass(frozen=True)
class Note:
    """A remark on an item, or the reason for a flag."""

    annotator: str
    time: datetime
    text: str
    flag: bool = False


@dataclass(frozen=True)
class PageItem:
    """One of the items on a page."""

    index: int
    id: str
    text: str
    fields: dict[str, str | float | None] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    excluded: bool = False
    """Whether it starts taken out, as it was on a page that has been undone."""


@dataclass(frozen=True)
class Assignment:
    """An item that has been handed out to one annotator, or a page of `items`."""

    ticket: str
    """This assignment's own id. `index` and `id` are the item's."""
    index: int
    id: str
    text: str
    words: list[str] | None = None
    fields: dict[str, str | float | None] | None = None
    """A table's row, which is shown in place of `text`."""
    columns: dict[str, str] = field(default_factory=dict)
    """The cells of the setting `show_columns` by name, which are shown beside the item."""
    positions: list[int] | None = None
    """The words that are asked about; `None` means the whole item."""
    shown: Label | None = None
    """What Enter accepts: an earlier label, else the file's machine tags, else `suggestion`."""
    shown_from: Literal["model", "file", "earlier"] | None = None
    suggestion: Label | None = None
    """The model's most probable label; `None` if there is no model to ask."""
    confidence: list[float] | None = None
    """The model's probability of `shown`: one for each word, or just one for a text or row."""
    alternatives: list[list[tuple[str, float]]] | None = None
    """The few most probable labels, best first: a list for each word, or just one list.

    For several labels it has every label. For a number it has the ends of the 90% interval.
    """
    value: float | None = None
    """Gross EVSI; money only if `ProjectInfo.value_is_money` says so."""
    price: float = 0.0
    """What the answer will be paid. Under hourly pay, this is an estimate."""
    pay_unit: str = "item"
    rate: Decimal = Decimal(0)
    """The rate when it was handed out, which is the one that it will be paid at."""
    unpaid: bool = False
    """Whether the time on it is not paid, since the budget is spent."""
    reading_seconds: float = 0.0
    """How long it may be read without a key, beyond the project's `idle_seconds`."""
    to_review: int | None = None
    """In a review, the number of items left, including this one."""
    purpose: Purpose = "ranked"
    answers: list[Annotation] = field(default_factory=list)
    """Everyone's labels, for a review or a correction. Otherwise empty, to avoid bias."""
    notes: list[Note] = field(default_factory=list)
    scale: ScaleInfo | None = None
    """Only where the answer is a number."""
    flagged: bool = False
    label_version: int = 0
    """The version of the label names that it shows, and that its answer is read by."""
    has_image: bool = False
    """Whether the item is an image, which `Workbench.image` gives. `text` is then its name."""
    draft: Label | None = None
    """This annotator's unsaved changes from an earlier time."""
    items: list[PageItem] = field(default_factory=list)
    """The items of a page. `shown` is then their class, and `price` is for them all."""
    undo_ticket: str = ""
    """`ticket_after_undo` of its ticket, for clients that cannot compute it."""

    @property
    def is_revision(self) -> bool:
        """Whether the item is open for a correction or a review."""
        return self.purpose in REVISIONS

    @property
    def suggestion_may_change(self) -> bool:
        """Whether a newer suggestion may replace what is shown."""
        untouched = self.draft is None and self.shown_from in ("model", None)
        return self.purpose in ("ranked", "unranked") and untouched


@dataclass(frozen=True)
class Action:
    """Something done with an assignment. It is idempotent, so it may be sent twice.

    The first `answer` or `skip` ends the assignment, and so does a `return`, which releases it
    untouched. An `undo` withdraws the answer, and hands the item out again under
    `ticket_after_undo`. A `draft` replaces the one before. The other kinds are told apart by
    `number`.
    """

    ticket: str = field(metadata={"pattern": "^[0-9a-f]{32}$"})
    number: int = field(metadata={"ge": 0, "le": 10**9})
    kind: ActionKind
    milliseconds: int = field(default=0, metadata={"ge": 0, "le": 10**10})
    """The active time since the action before."""
    seconds: float = field(default=0.0, metadata={"ge": 0, "le": 10**7})
    """All the time on this item so far, without that in the guidelines."""
    label: Label = None
    text: str = ""
    """A note, or the reason for a flag."""
    words: list[str] = field(default_factory=list)
    """The new words of a `split`."""
    suggestion: Label = None
    """The model's suggestion on the screen, which may be newer than the first one."""
    label_version: int | None = field(default=None, metadata={"ge": 0, "le": 10**12})
    """The version of the names on the screen; by default, the one it was handed out with."""
    excluded: list[int] = field(default_factory=list, metadata={"max_length": 100})
    """For the answer to a page, the indices of the items that were taken out."""

    @property
    def id(self) -> str:
        """The id of its event in the log."""
        return self.ticket if self.kind in ("answer", "skip") else f"{self.ticket}/{self.number}"


def ticket_after_undo(ticket: str) -> str:
    """The ticket that follows an `undo` action. Client and server both compute it."""
    return hashlib.sha256(ticket.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class UndoResult:
    """The ticket of the answer or skip that was undone, and its item, handed out again."""

    ticket: str
    assignment: Assignment


@dataclass(frozen=True)
class Stop:
    """Why there is no item. After `preparing` or `busy`, refresh and ask again."""

    reason: Literal["preparing", "busy", "pool", "budget"]
    message: str


@dataclass(frozen=True)
class ClockState:
    """Whether time is being counted, and how much has been."""

    state: Literal["running", "paused", "idle", "stopped"]
    item_seconds: float
    session_seconds: float


@dataclass(frozen=True)
class Progress:
    """The numbers in the side panel and the closing summary. Amounts are rounded to the cent."""

    items: int
    labelled: int
    """Items with a complete label, from anyone or from the files."""
    mine: int
    session_labelled: int
    session_skipped: int
    session_seconds: float
    session_earned: Decimal
    earned: Decimal
    """By this annotator, in all sessions."""
    spent: Decimal | None
    """On all annotators. A server tells this, and the budget, only to an owner."""
    budget: Decimal | None
    budget_left: Decimal | None
