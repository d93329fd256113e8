"""Label errors: which labels are probably wrong, and how many errors are left."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from labelworth.project.reports.browse import row_of
from labelworth.project.reports.results import LikelyMistake
from labelworth.project.store import Store

if TYPE_CHECKING:
    from labelworth.learner import Learner, results
    from labelworth.tasks.label_types import LabelType


_NEXT_ERRORS = 100


def likely_label_errors(store: Store, learner: Learner, limit: int) -> list[LikelyMistake]:
    """The likeliest label errors, each with the first part that the suggestion would change."""
    return [
        LikelyMistake(row_of(store, each.index), *difference(learner.task.label_type, each))
        for each in learner.mistakes(limit)
    ]


def difference(label_type: LabelType, mistake: results.Mistake) -> tuple[int | None, str, str]:
    """The first word whose tag is in doubt, if any, and the label and the suggestion as text."""
    given, likely = label_type.parts(mistake.label), label_type.parts(mistake.suggestion)
    at = next((at for at in range(len(given)) if given[at] != likely[at]), 0)
    shown = (label_type.show(label_type.whole([parts[at]])) for parts in (given, likely))
    return label_type.place(at), next(shown), next(shown)


def errors_left(learner: Learner) -> dict[str, Any]:
    """The errors in the final labels, and the price of removing the next hundred."""
    found = learner.errors_left(_NEXT_ERRORS)
    origins = Counter(final.origin for final in learner.final_labels())
    return {
        **asdict(found),
        "expected": found.expected if found.known else None,
        "of": learner.task.label_type.parts_are,
        "origins": {name: origins[name] for name in ("exact", "answers", "model")},
        "changed": count_changed(learner),
    }


def count_changed(learner: Learner) -> int:
    """How many final labels the model has changed from what their answers say."""
    return len(learner.mistakes(None, changed=True)) if learner.answer_count else 0
