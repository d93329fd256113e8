"""Progress: how often each label is used, and spend and accuracy over time."""

from __future__ import annotations

import math
from collections import Counter, deque
from datetime import UTC, datetime
from fractions import Fraction

from labelworth.errors import listing
from labelworth.formats.options import counted
from labelworth.project.config import ProjectConfig
from labelworth.project.reports.results import Point
from labelworth.project.store import Store
from labelworth.project.store.events import not_undone

_RECENT = 50


def progress_history(store: Store, points: int) -> list[Point]:
    """Spend and quality at up to that many moments, evenly spaced in labels and ending now."""
    events = list(store.log.events())
    answers = {event.event for event in not_undone(events) if event.kind in ("label", "review")}
    step = math.ceil(len(answers) / max(points, 1))
    label_type = store.items.task.label_type
    recent: deque[tuple[int, int]] = deque(maxlen=_RECENT)
    audited: deque[tuple[int, int]] = deque(maxlen=_RECENT)
    spent, labelled, count, course = Fraction(0), set(), 0, []
    for number, event in enumerate(events, 1):
        spent += event.amount
        if stands := event.event in answers:
            count += 1
            labelled.add(event.item)
            if event.corrections is not None:
                (audited if event.purpose == "audit" else recent).append(
                    (event.corrections, label_type.paid_words(event.label, 1))
                )
        if (stands and count % step == 0) or (count and number == len(events)):
            moment = datetime.fromtimestamp(event.time, UTC)
            course.append(
                Point(moment, len(labelled), float(spent), _right(recent), _right(audited))
            )
    if len(course) > max(points, 1):
        del course[-2]
    return course


def _right(marks: deque[tuple[int, int]]) -> float | None:
    asked = sum(size for _, size in marks)
    return 1 - sum(wrong for wrong, _ in marks) / asked if asked else None


def describe_conflicts(conflicts: list[list[str]]) -> str:
    """What to tell the owner of copies with different labels, given their ids by group."""
    shown = "; ".join(listing(ids, 3) for ids in conflicts[:5]) + "; ..." * (len(conflicts) > 5)
    return (
        f"the copies of {counted(len(conflicts), 'item')} have different labels (ids {shown}). "
        "Each keeps its own, and unlabelled ones take the commonest"
    )


def label_counts(config: ProjectConfig) -> dict[str, int]:
    """For each declared label, the items that have it; or the words, or the spans.

    Duplicate references are one study, and count once.
    """
    label_type, counts, store = config.task.label_type, Counter[str](), config.store
    for label, items in store.states.label_counts(copies=store.copies.deduplication() is None):
        names = [name for _, _, name in label_type.spans(label)] or label_type.names(label)
        for name in names:
            counts[name] += items
    return {name: counts[name] for name in config.settings.labels}
