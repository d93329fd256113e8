"""Second looks at the labels that are likeliest to be wrong."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from labelworth.pay import FREE
from labelworth.project.assignments import Assigner, Offer
from labelworth.project.config import Service
from labelworth.project.learners import build_learner
from labelworth.project.ledger import Ledger
from labelworth.project.reports.label_errors import difference

if TYPE_CHECKING:
    from labelworth.learner.results import Mistake

FLAGGED_BY = "labelworth"


class Rechecks(Service):
    """`labelworth mistakes`."""

    def likeliest(self, count: int | None, changed: bool, only_free: bool) -> list[Mistake]:
        """The likeliest mistakes; if `only_free`, without those that await someone already."""
        if not len(self.items):
            return []
        learner = build_learner(self.config)
        if only_free:
            waiting = self.items.awaiting_review(len(self.items))
            taken = Assigner(self.config).leased().union(entry.index for entry in waiting)
            learner.rechecked |= {index for index in taken if index < len(learner)}
        return learner.mistakes(count, changed=changed)

    @staticmethod
    def offers(mistakes: Iterable[Mistake]) -> list[Offer]:
        """The mistakes as items to hand out, each with its old label and the suggestion."""
        return [Offer(x.index, "recheck", None, x.suggestion, earlier=x.label) for x in mistakes]

    def flag(self, mistakes: Iterable[Mistake]) -> None:
        """Put them in the review queue, each with a note that gives the suggestion."""
        ledger = Ledger(self.config)
        with self.store.writing():
            name = ledger.person(FLAGGED_BY, enrol=True)
            for each in mistakes:
                at, given, likely = difference(self.task.label_type, each)
                words = self.items.entry(each.index).record.words
                what = "Labelled" if at is None or not words else f"{words[at]!r} is labelled"
                wrong = f" ({each.probability:.0%} likely wrong)" if each.calibrated else ""
                note = f"{what} {given}{wrong}; the model suggests {likely}"
                details = {"route": "python", "purpose": "recheck", "note": note}
                self.log.append(ledger.event("flag", each.index, name, FREE, **details))
