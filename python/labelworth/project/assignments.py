"""Handing items out: which items are offered to whom, on a screen or in a batch.

Leases and the budget are in `ledger`, and batch files in `io.batches`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from labelworth.errors import AccessError
from labelworth.pay import Pay
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.label_history import active_changes
from labelworth.project.ledger import Ledger
from labelworth.project.store import Entry, State
from labelworth.project.store.events import not_undone
from labelworth.tasks.label_types import Label

if TYPE_CHECKING:
    from labelworth.learner import Learner, Query


Purpose = Literal[
    "ranked",
    "audit",
    "second",
    "unranked",
    "correction",
    "review",
    "recheck",
    "page",
    "taken out",
    "check",
]


ALTERNATIVES = 9
"""The labels that are ranked for an annotator: one for each digit key."""


@dataclass
class Offer:
    """An item that may be handed out, with its suggestion, probabilities and value."""

    index: int
    purpose: Purpose = "ranked"
    positions: list[int] | None = None
    suggestion: Any = None
    alternatives: list[list[tuple[Any, float]]] | None = None
    value: float | None = None
    """The raw EVSI."""
    worth: float | None = None
    """The calibrated value."""
    earlier: Any = None
    """A label that was taken back, or is being corrected."""
    label_version: int | None = None
    """That of the names in its labels; `None` for the current one."""


@dataclass
class Quote:
    """An offer that is still open, with its item and its price."""

    offer: Offer
    entry: Entry
    words: int
    price: float


class Assigner(Service):
    """Decides which items may go to whom, at what price, and with which suggestion."""

    def __init__(self, config: ProjectConfig) -> None:
        super().__init__(config)
        self._ledger = Ledger(config)

    def skipped(self, annotator: str | None = None) -> set[int]:
        """The unfinished items that are flagged, or that this person (or else anyone) skipped.

        For a person of a noisy source, also those that they, or enough of their source, answered.
        """
        skipped = self.store.states.skipped(annotator)
        if annotator is not None and self.settings.is_noisy(annotator):
            answered = self.log.answered_by(self.settings.source_of(annotator))
            closed = [i for i, names in answered.items() if not self._may_answer(annotator, names)]
            skipped.update(self.store.states.unfinished(len(self.items), closed))
        return self.store.copies.with_copies(skipped)

    def leased(self, without: str | None = None) -> set[int]:
        """The items that anyone holds, except for that holder, and their copies."""
        items = (lease.item for lease in self.store.leases.live() if lease.holder != without)
        return self.store.copies.with_copies(items)

    def _may_answer(self, annotator: str, answered: Collection[str]) -> bool:
        """Whether a noisy annotator may answer an item, given who of their source has."""
        repeats = self.settings.source(self.settings.source_of(annotator)).repeats
        return annotator not in answered and len(answered) < repeats

    def best_queries(
        self,
        learner: Learner,
        count: int | None,
        annotator: str | None = None,
        budget: float | None = None,
        skipped: Collection[int] | None = None,
    ) -> list[Query]:
        """The learner's queries, without what is leased, and what is flagged or `skipped`.

        Items reopened by a label split come first. `skipped` defaults to that person's skips.
        """
        leased = [lease.item for lease in self.store.leases.live() if lease.item < len(learner)]
        skipped = self.skipped(annotator) if skipped is None else skipped
        exclude = [item for item in skipped if item < len(learner)]
        source = _apply_pay_to_source(learner, self.settings.source_of(annotator))
        first: list[Query] = []
        if (
            learner.survey is not None
        ):  # Its order is fixed, and includes labelled items for judges.
            exclude += learner.training_labels
        elif back := self._reopened_by_split().difference(exclude):
            others = set(range(len(learner))) - back
            first = learner.query(
                count, budget=budget, exclude=others, pending=leased, source=source
            )
            leased += [query.index for query in first]
            count = None if count is None else count - len(first)
            budget = None if budget is None else max(0.0, budget - sum(q.cost for q in first))
        return first + learner.query(
            count, budget=budget, exclude=exclude, pending=leased, source=source
        )

    def worth_buying(self, queries: list[Query]) -> list[Query]:
        """Where sources compete and values are money, only the queries that repay their price."""
        if not (self.settings.sources and self.settings.value_is_money):
            return queries
        return [q for q in queries if q.calibrated_value is None or q.calibrated_value >= q.cost]

    def _reopened_by_split(self) -> set[int]:
        """The items whose label was split, and that have no new one yet."""
        splits = (
            change
            for change in active_changes(self.log.label_changes())
            if any(isinstance(new, list) for new in change.label["moves"].values())
        )
        sent_back = (item for change in splits for item in self.log.sent_back(change))
        return self.store.copies.with_copies(sent_back)

    def second_opinions(self, annotator: str) -> Iterator[Offer]:
        """The items that await this person's independent answer.

        They have no suggestion, since two people who accept the same one agree however careless.
        """
        noisy = self.settings.is_noisy(annotator)
        for index in () if noisy else self.store.states.awaiting_second(annotator):
            first = next(iter(self.log.state(index).answers.values()), None)
            # The model has learned the first answer, so a new suggestion would reveal it.
            events = not_undone(self.log.of_item(index)) if self.settings.audit_suggestions else ()
            translate = self.label_history.translate
            shown = (translate(x.suggestion, x.event or 0) for x in events if x.kind == "label")
            before = next(shown, None)
            yield Offer(index, "second", self.task.label_type.positions(first) or None, before)

    def audit_offers(self, learner: Learner, items: Iterable[int]) -> list[Offer]:
        """Audit items as offers, without suggestions unless `audit_suggestions` is set."""
        queries = [learner.suggest(item) for item in items if item < len(learner)]
        offers = as_offers(learner, queries, "audit")
        if self.settings.audit_suggestions:
            return offers
        return [replace(offer, suggestion=None, alternatives=None) for offer in offers]

    def correction(self, index: int, state: State, review: bool) -> Offer:
        """A labelled or flagged item, asked again in just the words that have tags."""
        positions = self.task.label_type.positions(state.label) or None
        return Offer(index, "review" if review else "correction", positions, earlier=state.label)

    def still_open(self, offer: Offer, state: State, annotator: str) -> Offer | None:
        """What remains to be asked of an offer, now that others may have worked on it."""
        if state.flagged or annotator in state.skipped_by:
            return None
        if self.settings.is_noisy(annotator):
            source = self.settings.source_of(annotator)
            answered = [name for own, name in state.noisy if own == source]
            if offer.purpose == "audit" or not self._may_answer(annotator, answered):
                return None
        if offer.purpose == "check":
            return offer if state.label is not None and state.reviewer is None else None
        if offer.purpose == "second":
            return offer if state.second not in (None, annotator) else None
        if state.label is None:
            return offer
        blanks = self.task.label_type.positions(state.label, blank=True) or ()
        positions = [at for at in blanks if offer.positions is None or at in offer.positions]
        return replace(offer, positions=positions) if positions else None

    def quote(self, offer: Offer, pay: Pay, annotator: str | None = None) -> Quote:
        """An offer with its item, and what that person, or else a newcomer, will be paid for it.

        Predictions for an older token split are dropped.
        """
        entry, task = self.items.entry(offer.index), self.task
        offer = self.blinded(self.with_current_names(offer), annotator)
        size, positions = task.item_type.size(entry.record), offer.positions
        if positions is not None:
            positions = [at for at in positions if at < size] or [0]
            if len(positions) == size and self.settings.unit == "item":
                positions = None
        suggestion, earlier = (
            label if task.label_type.fits(label, size) else None
            for label in (offer.suggestion, offer.earlier)
        )
        offer = replace(
            offer,
            positions=positions,
            suggestion=suggestion,
            alternatives=offer.alternatives if len(offer.alternatives or ()) == size else None,
            earlier=earlier,
        )
        p_error = [
            task.label_type.expected_corrections(best) for best in offer.alternatives or ()
        ] or [0.5] * size
        corrections = sum(p_error if positions is None else (p_error[at] for at in positions))
        words = self.config.paid_words(entry.record) if positions is None else len(positions)
        if annotator is None:
            return Quote(offer, entry, words, float(pay.price(words, corrections)))
        review = self.is_review(offer, annotator)
        price = self._ledger.price(
            offer.index, annotator, pay, positions or words, corrections, review
        )
        return Quote(offer, entry, words, price)

    def is_review(self, offer: Offer, annotator: str) -> bool:
        """Whether that person's answer to this offer would overrule others' work, as a review."""
        if offer.purpose == "recheck":
            state = self.log.state(offer.index)
            return state.reviewer is not None or bool(state.answers.keys() - {annotator})
        if offer.purpose != "correction":
            return offer.purpose == "review"
        if self.settings.is_noisy(annotator):
            return False
        state = self.log.state(offer.index)
        return state.reviewer is not None or list(state.answers) != [annotator]

    def with_current_names(self, offer: Offer) -> Offer:
        """An offer with current label names. Probabilities from before a change are dropped."""
        history, version = self.label_history, offer.label_version
        if version is None:
            return replace(offer, label_version=history.version)
        if version >= history.version:
            return offer
        return replace(
            offer,
            suggestion=history.translate(offer.suggestion, version),
            earlier=history.translate(offer.earlier, version),
            alternatives=None,
            label_version=history.version,
        )

    def blinded(self, offer: Offer, annotator: str | None) -> Offer:
        """Without its suggestion, if those are hidden or one noisy answer could copy another."""
        copies = self.settings.is_noisy(annotator) and self.log.state(offer.index).noisy
        if self.settings.shows_suggestions and not copies:
            return offer
        return replace(offer, suggestion=None, alternatives=None)

    def check_explainable(self, offer: Offer, annotator: str) -> None:
        """Refuse to show the model's view of an item that must be answered independently."""
        if offer.purpose == "audit" and offer.suggestion is None:
            raise AccessError("this item was sampled to test the model, so its opinion is hidden")
        voted = self.settings.is_noisy(annotator) and self.log.state(offer.index).noisy
        if voted or offer.purpose in ("second", "check"):
            raise AccessError("the model's opinion of this item would give away an earlier answer")

    def file_suggestion(self, entry: Entry) -> Label | None:
        """What the file offered for correction, less any tag that the project lacks."""
        given = entry.record.label
        if given is None or entry.read_words is not None or not self.settings.shows_suggestions:
            return None
        if self.items.existing(entry.file) != "suggest":
            return None
        history = self.label_history
        given = history.translate(given, history.version_of_item(entry.index))
        return self.task.as_suggestion(given)

    def shown_label(self, offer: Offer, entry: Entry) -> Label | None:
        """What is put before the annotator: an earlier label, else the file's, else the model's."""
        offer = self.with_current_names(offer)
        label_type = self.task.label_type
        known = None if offer.purpose in ("second", "check") else entry.provisional
        blind = offer.purpose in ("audit", "check", "second") and offer.suggestion is None
        machine = (
            None if blind else label_type.overlay(self.file_suggestion(entry), offer.suggestion)
        )
        return label_type.repair(
            label_type.overlay(label_type.overlay(offer.earlier, known), machine)
        )


def _apply_pay_to_source(learner: Learner, source: str) -> str | None:
    """Give a source the learner's `pay`, which is one person's, and name it for a query."""
    if not learner.sources:
        return None
    if learner.sources[source].pay != learner.pay:
        own = replace(learner.sources[source], pay=learner.pay)
        learner.sources = {**learner.sources, source: own}
    return source


def _cannot_suggest(learner: Learner, index: int) -> bool:
    """Whether a suggestion would be made up by a learner with no label or answer.

    That is so for a number with no range, and for a class unless the labels' names favour one.
    """
    if (scale := learner.task.scale) is not None:
        return None in (scale.low, scale.high)
    found = learner.probabilities(index)
    return not learner.task.label_type.edited_in_parts and found.min() == found.max()


def as_offers(learner: Learner, queries: list[Query], purpose: Purpose) -> list[Offer]:
    """Queries with their probabilities. Single words of one sentence are asked together."""
    if learner.survey is not None:
        return [Offer(query.index, purpose) for query in queries]
    found: dict[int, Offer] = {}
    untaught = not (learner.answer_count or learner.labelled)
    for query in queries:
        if (first := found.get(query.index)) is not None:
            first.positions = sorted({*(first.positions or ()), *(query.words or ())})
            first.value = None if first.value is None else first.value + (query.value or 0.0)
            first.worth = (
                None if first.worth is None else first.worth + (query.calibrated_value or 0.0)
            )
            continue
        alternatives = learner.task.alternatives(learner.probabilities(query.index), ALTERNATIVES)
        positions = None if query.words is None else list(query.words)
        unfounded = untaught and _cannot_suggest(learner, query.index)
        found[query.index] = Offer(
            query.index,
            purpose,
            positions,
            None if unfounded else query.suggestion,
            [] if unfounded and learner.task.scale else alternatives,
            query.value,
            query.calibrated_value,
        )
    return list(found.values())
