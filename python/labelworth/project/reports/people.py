"""Each annotator's speed, suggestions kept and accuracy, and who stands out in any of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from labelworth.evaluation.intervals import TAIL, Interval, ratio_interval
from labelworth.project.annotator_names import ANONYMOUS, worker_of
from labelworth.project.config import ProjectConfig
from labelworth.project.store import Event, State, Store
from labelworth.project.store.events import not_undone
from labelworth.tasks.label_types import Label, LabelType
from labelworth.text.document import Section, TextTable

_UNREAD_SECONDS, _UNREAD_RUN = 1.0, 10
"""This many suggestions kept in a row, each in less time than this, are reported."""
_LEAST_GAP = 0.1
"""A share stands out only if it is this far from the others'."""
_FASTER = 2
_LISTED = 40


class Measured(NamedTuple):
    """An estimate with its 95% interval, and the number of answers behind it."""

    estimate: float
    low: float
    high: float
    answers: int


@dataclass(frozen=True)
class Person:
    """One annotator's figures. Each is `None` if too few answers bear on it."""

    name: str
    answers: int
    seconds: Measured | None
    """The median time for an item."""
    kept: Measured | None
    """The share of suggestions that were accepted unchanged."""
    blind_accuracy: Measured | None
    """Agreement with others, on the items that this person answered without a suggestion."""
    accuracy: Measured | None
    """The same on all the items that someone else answered too."""
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        """The figures as JSON values."""
        return {k: x._asdict() if isinstance(x, Measured) else x for k, x in vars(self).items()}


@dataclass
class _Work:
    """A person's first answer to each item, as rows of terms for each figure."""

    events: list[Event] = field(default_factory=list)
    blind_accuracy: list[tuple[float, float]] = field(default_factory=list)
    accuracy: list[tuple[float, float]] = field(default_factory=list)

    @property
    def seconds(self) -> list[float]:
        return [event.took for event in self.events if event.took is not None]

    @property
    def kept(self) -> list[tuple[float, float]]:
        suggested = (x for x in self.events if x.corrections is not None and x.route != "page")
        return [(not event.corrections, 1) for event in suggested]

    def during(self, other: _Work) -> _Work:
        """The answers that were logged between another person's first and last."""
        first, last = other.events[0].event or 0, other.events[-1].event or 0
        return _Work([event for event in self.events if first < (event.event or 0) < last])


def _references(state: State, name: str, people: set[str]) -> list[Label]:
    """What a person's answer is compared with: a review, else exact answers, else a crowd's.

    An exact answer is never compared with noisy ones, whose errors would count against it.
    """
    if state.reviewer not in (None, name):
        return [state.label]
    exact = [label for who, label in state.answers.items() if who != name]
    if exact or name in state.answers:
        return exact
    noisy = (x for x in state.noisy.values() if x.annotator != name and x.annotator in people)
    return [answer.label for answer in noisy if answer.label is not None]


def _matches(label_type: LabelType, own: Label, others: list[Label]) -> tuple[float, float]:
    """How many of an answer's parts are the same in the others, on average, and of how many."""
    same = [
        label_type.distance(first, second) == 0
        for other in others
        for first, second in zip(label_type.parts(own), label_type.parts(other), strict=True)
        if first is not None and second is not None
    ]
    return sum(same) / len(others), len(same) / len(others)


def _is_by_person(event: Event, machines: set[str]) -> bool:
    """A source's answers without a worker's name, such as a judge's column, are nobody's work."""
    if event.kind == "noisy":
        source = event.source or ""
        return source not in machines and worker_of(source, event.annotator) is not None
    return event.kind in ("label", "review")


def _gather(store: Store, machines: set[str]) -> dict[str, _Work]:
    first: dict[tuple[int, str], Event] = {}
    involved: defaultdict[int, set[str]] = defaultdict(set)
    for event in not_undone(store.log.events()):
        if event.route != "machine" and _is_by_person(event, machines):
            involved[event.item or 0].add(event.annotator)
            if event.kind != "review" and event.annotator != ANONYMOUS:
                first.setdefault((event.item or 0, event.annotator), event)
    work: defaultdict[str, _Work] = defaultdict(_Work)
    for (item, name), event in first.items():
        own = work[name]
        own.events.append(event)
        if len(involved[item]) > 1:
            state = store.log.state(item)
            answer, others = state.answer_of(name), _references(state, name, involved[item])
            if answer is not None and others:
                own.accuracy.append(_matches(store.items.task.label_type, answer, others))
                own.blind_accuracy += own.accuracy[-1:] if event.suggestion is None else []
    return dict(sorted(work.items()))


def _share(terms: list[tuple[float, float]]) -> Measured | None:
    terms = [row for row in terms if row[1]]
    return Measured(*ratio_interval(np.array(terms, float)), len(terms)) if terms else None


def _median(values: list[float]) -> Measured | None:
    """Its interval is between two order statistics, so it assumes no distribution."""
    count, ordered = len(values), sorted(values)
    outside = int((bdtr(np.arange(count), count, 0.5) <= TAIL).sum())
    if not outside:
        return None
    return Measured(float(np.median(ordered)), ordered[outside - 1], ordered[-outside], count)


def _unread(event: Event) -> bool:
    return event.corrections == 0 and event.took is not None and event.took < _UNREAD_SECONDS


def _warnings(name: str, own: _Work, others: list[_Work]) -> Iterator[str]:
    runs = (len(list(run)) for unread, run in groupby(own.events, _unread) if unread)
    if (run := max(runs, default=0)) >= _UNREAD_RUN:
        yield f"{name} accepted {run:,} suggestions in a row, each in under a second."
    mine, rest = _median(own.seconds), _median([x for work in others for x in work.seconds])
    if mine and rest and _FASTER * mine.high < rest.low:
        yield (
            f"{name} takes {mine.estimate:.1f} s for an item, where the others take "
            f"{rest.estimate:.1f} s."
        )
    # Suggestions improve as labels arrive, so only work of the same period is comparable.
    meanwhile = [work.during(own) for work in others]
    for figure, side, peers, says in (
        ("kept", 1, meanwhile, "keeps {:.0%} of the suggestions"),
        ("blind_accuracy", -1, others, "agrees with others on {:.0%} of the blind items"),
        ("accuracy", -1, others, "agrees with others on {:.0%} of all shared items"),
    ):
        mine = _share(getattr(own, figure))
        rest = mine and _share([row for work in peers for row in getattr(work, figure)])
        if mine and rest and side * (mine.estimate - rest.estimate) >= _LEAST_GAP:
            apart = mine.low > rest.high or mine.high < rest.low
            if apart:
                others_have = f"against {rest.estimate:.0%} for the rest"
                yield f"{name} {says.format(mine.estimate)}, {others_have}."


def people(config: ProjectConfig) -> list[Person]:
    """Everyone who has answered under a name. Machines are left out."""
    machines = {name for name, source in config.settings.sources.items() if source.machine}
    work = _gather(config.store, machines)
    return [
        Person(
            name=name,
            answers=len(own.events),
            seconds=_median(own.seconds),
            kept=_share(own.kept),
            blind_accuracy=_share(own.blind_accuracy),
            accuracy=_share(own.accuracy),
            warnings=list(_warnings(name, own, [x for x in work.values() if x is not own])),
        )
        for name, own in work.items()
    ]


def people_section(found: list[Person]) -> Section:
    """The people as a table, with a warning for each way in which one stands out."""
    listed = sorted(found, key=lambda one: (not one.warnings, -one.answers))[:_LISTED]
    columns = {
        "seconds": ("Seconds an item", ".1f"),
        "kept": ("Suggestions kept", ".0%"),
        "blind_accuracy": ("Accuracy, blind", ".0%"),
        "accuracy": ("Accuracy, all shared", ".0%"),
    }
    columns = {key: x for key, x in columns.items() if any(getattr(one, key) for one in listed)}

    def row(one: Person) -> list[str]:
        figures = ((getattr(one, key), spec) for key, (_, spec) in columns.items())
        cells = (format(Interval(*x[:3]), spec) if x else "-" for x, spec in figures)
        return [one.name, f"{one.answers:,}", *cells]

    header = ["Person", "Answers", *(title for title, _ in columns.values())]
    caption = f"{len(listed)} of {len(found):,} people." if len(listed) < len(found) else ""
    unchecked = "No item has two people's answers, so nobody's accuracy is measured."
    standing_out = sum(bool(one.warnings) for one in found)
    whose = "one person" if standing_out == 1 else f"{standing_out:,} people"
    method = (
        "A person's time is the median. Their accuracy is how often they gave the same answer as a "
        "reviewer, or else as the others who answered the item. On blind items they saw no "
        "suggestion. Keeping suggestions is no measure of quality. Someone stands out if their "
        "interval lies clearly apart from that of all the others."
    )
    return Section(
        "People",
        paragraphs=[unchecked] * ("accuracy" not in columns),
        tables=[TextTable(header, list(map(row, listed)), caption)],
        warnings=[" ".join(one.warnings) for one in listed if one.warnings],
        summary=f"The work of {whose} stands out, and should be checked." * bool(standing_out),
        method=method if columns else "",
    )
