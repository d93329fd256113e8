"""The results of reports, as plain values that pickle and serialise."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from labelworth.evaluation.recall import RecallTest

Filter = Literal["labelled", "mine", "flagged", "skipped", "disputed", "noted", "all"]


@dataclass(frozen=True)
class Row:
    """An item in a list: search results, neighbours, the review queue or likely mistakes."""

    index: int
    id: str
    text: str
    words: list[str] | None = None
    label: Any = None
    origin: Literal["file", "annotator", "review", "copy"] | None = None
    annotators: list[str] = field(default_factory=list)
    flagged: bool = False
    disputed: bool = False


@dataclass(frozen=True)
class LikelyMistake:
    """A likely label error."""

    row: Row
    position: int | None
    given: str
    likely: str


@dataclass(frozen=True)
class Effect:
    """A decision elsewhere that one answer would change."""

    id: str
    text: str
    word: str | None
    now: str
    if_labelled: str
    then: str
    gain: float


@dataclass(frozen=True)
class Reasons:
    """Why an item is worth asking about."""

    value: float
    effects: list[Effect]


@dataclass(frozen=True)
class Quality:
    """An estimate of how good the model is, with a 95% interval."""

    measure: str
    estimate: float
    low: float
    high: float
    sample: int
    basis: Literal["audit", "test file"]
    note: str = ""
    """What a reader of the figure should know."""


@dataclass(frozen=True)
class Point:
    """The project at one moment, for the dashboard."""

    time: datetime
    labelled: int
    spent: float | None
    """`None` for those whom a server does not tell."""
    suggestions_right: float | None
    """The share of recent suggestions that were kept. Chosen items are hard, so this runs low."""
    audit_right: float | None
    """The same over recent audit items that showed a suggestion."""


@dataclass(frozen=True)
class StoppingAdvice:
    """How good the model is, and whether more labels are worth buying."""

    quality: Quality | None = None
    stop: bool | None = None
    """`None` where no advice can be given; `advice` then says what is missing."""
    advice: str = ""
    recall: RecallTest | None = None
    """Where the goal is to find."""


@dataclass(frozen=True)
class CandidateRank:
    """One candidate's place, in a project that compares models."""

    name: str
    score: float
    low: float
    high: float
    chance_best: float
