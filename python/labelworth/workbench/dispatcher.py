"""Which item an annotator gets next: drafts, second opinions, checks, audits or the ranking.

The rules on who may be offered what, at which price, are shared with batches, and so are in
`labelworth.project.assignments`.
"""

from __future__ import annotations

import math
import random
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain

from labelworth.project.assignments import Offer, Quote
from labelworth.project.pages import Pages
from labelworth.workbench.drafts import Drafts
from labelworth.workbench.queues import QueueManager
from labelworth.workbench.ranker import Queue, audit_work, open_at_random
from labelworth.workbench.views import (
    REVISIONS,
    Label,
    Stop,
)

_TOLERANCE = 1e-9
LARGE_POOL = 20_000
"""From this many items on, the first ranking takes longer than the first answer."""


class Dispatcher:
    """Chooses an annotator's next item from the current queue, never waiting for the model."""

    def __init__(
        self, queues: QueueManager, annotator: str, open_offers: Callable[[], list[Offer]]
    ) -> None:
        self._open_offers = open_offers
        project = self._project = queues.project
        self._queues, self._annotator = queues, annotator
        self._random = random.Random(f"{project.settings.seed}/{annotator}/unranked")
        self._drafts, self._taken_out = Drafts(project.store, annotator), deque[Offer]()
        self._done, self._audited = (audit_work(project, annotator, why) for why in (None, "audit"))

    def record(self, offer: Offer) -> None:
        """Note a finished item, so that audits keep to their share."""
        self._done += self._size(offer)
        self._audited += self._size(offer) * (offer.purpose == "audit")

    def ask_next(self, offer: Offer, label: Label) -> None:
        """Queue an item that was taken out of that class's page. The model was sure, and wrong."""
        if offer.alternatives:
            self._taken_out.append(_without(offer, label))

    def forget(self, items: Collection[int]) -> None:
        """Undo `ask_next` for these items."""
        self._taken_out = deque(offer for offer in self._taken_out if offer.index not in items)

    def choose(
        self, unranked: bool, ranked_only: bool = False, only_due: bool = False
    ) -> Quote | Stop:
        """The best available item that the budget covers. Lease it in the same transaction.

        Those that are due come first: drafts, second opinions, blind checks, items taken out of a
        page, and the audit's share. Then come ranked items, and last the random fallback items.

        Args:
            unranked: Allow a random item without a suggestion if the queue is empty.
            ranked_only: Leave out the fallback items.
            only_due: Leave out the ranked items too.
        """
        project, ledger, annotator = self._project, self._project.ledger, self._annotator
        group, failed = self._queues.group_of(annotator), self._queues.failure is not None
        queue, cheapest = group.queue, math.inf
        leased = project.assignments.leased(without=self._drafts.holder)
        least = float(group.pay.price(project.task.item_type.least_words))
        if not ledger.covers(least):
            return self._stop(leased, least)
        unranked = unranked or (not ranked_only and self._starts_at_random(queue))
        # An answer outside a sample would be paid for, and tell the estimate next to nothing.
        unranked = unranked and not project.settings.goal_type.draws_sample
        others = () if only_due else self._others(queue, unranked or failed, ranked_only, leased)
        for offer in chain(self._due(queue), others):
            if offer.index in leased or offer.index >= len(project):
                continue
            state = project.log.state(offer.index)
            if rest := project.assignments.still_open(offer, state, annotator):
                found = project.assignments.quote(rest, group.pay, annotator)
                if ledger.covers(found.price):
                    group.taken += 1
                    return found
                cheapest = min(cheapest, found.price)
        if only_due:
            return Stop("preparing", "No single item is due.")
        fresh = failed or queue.version == project.log.version()
        if fresh and queue.not_worth_price:
            return Stop("pool", "No further answer is expected to be worth your rate.")
        return self._stop(leased, cheapest if fresh else None)

    def _starts_at_random(self, queue: Queue) -> bool:
        """With no answer yet, a ranking has too little to go on to be worth a long wait."""
        size, changes = self._project.log.version()
        return queue.version is None and size >= LARGE_POOL and not changes

    def _size(self, offer: Offer) -> int:
        return len(offer.positions or ()) if self._project.settings.unit == "word" else 1

    def _audit_is_due(self, offer: Offer, share: float | None) -> bool:
        """Open assignments count too, or a client that prefetches would get a run of audits."""
        coming = [offer, *(x for x in self._open_offers() if x.purpose not in (*REVISIONS, "page"))]
        audited = self._audited + sum(self._size(x) for x in coming if x.purpose == "audit")
        done = self._done + sum(map(self._size, coming))
        return audited <= (share or self._project.settings.audit) * done + _TOLERANCE

    def _due(self, queue: Queue) -> Iterator[Offer]:
        project, annotator = self._project, self._annotator
        for draft in reversed(self._drafts.all().values()):
            if draft.offer.purpose not in REVISIONS:
                yield draft.offer
        yield from project.assignments.second_opinions(annotator)
        if not project.settings.is_noisy(annotator):
            yield from Pages(project.config).waiting_checks(annotator)
        while self._taken_out:
            yield self._taken_out.popleft()
        while queue.audits and self._audit_is_due(queue.audits[0], queue.audit_share):
            yield queue.audits.popleft()

    def _others(
        self, queue: Queue, unranked: bool, ranked_only: bool, leased: set[int]
    ) -> Iterator[Offer]:
        project = self._project
        parts = [queue.ranked] if ranked_only else [queue.ranked, queue.fallback]
        for part in [*parts, queue.audits] if queue.found_nothing else parts:
            while part:
                yield part.popleft()
        # A ranking may have found nothing only because the items were leased to others then.
        if (unranked and not queue.not_worth_price) or queue.found_nothing:
            taken = leased | project.assignments.skipped(self._annotator)
            for index in open_at_random(project, self._random, 30, taken, len(project)):
                yield Offer(index, "unranked", self._one_word(index))

    def _one_word(self, index: int) -> list[int] | None:
        if self._project.settings.unit != "word":
            return None
        entry, task = self._project.entry(index), self._project.task
        blanks = task.label_type.positions(entry.provisional, blank=True)
        return [self._random.choice(blanks or range(task.item_type.size(entry.record)))]

    def _stop(self, leased: set[int], price: float | None) -> Stop:
        """Why no item was found. `price` is that of the cheapest available item, if known."""
        project = self._project
        if not len(project):
            return Stop("pool", "The project holds no items; add some with `labelworth add`.")
        skipped = project.assignments.skipped(self._annotator)
        unfinished = len(project) - project.log.tallies()["complete"] - len(skipped)
        offers = project.assignments.second_opinions(self._annotator)
        second_items = {x.index for x in offers if not project.log.state(x.index).flagged}
        if not unfinished and project.settings.is_noisy(self._annotator):
            return Stop("pool", "No item is left that needs your answer.")
        if not unfinished and not second_items:
            rest = f", except for {len(skipped)} skipped or flagged" if skipped else ""
            return Stop("pool", f"Every item is labelled{rest}.")
        held = sum(not project.log.state(index).complete for index in leased - skipped)
        if price is not None and project.ledger.left() + _TOLERANCE < price < math.inf:
            return Stop("budget", "The budget is spent: what is left does not cover another item.")
        all_leased = unfinished == held and second_items <= leased
        if all_leased or (price is not None and price < math.inf):
            return Stop("busy", "Other annotators have reserved the remaining items or budget.")
        self._queues.stale = True
        return Stop("preparing", "Choosing the items most worth labelling…")


def _without(offer: Offer, label: Label) -> Offer:
    """A page's item as a single one, given that it does not have the page's class."""
    (best,) = offer.alternatives or [[]]
    rest = max(1 - sum(p for name, p in best if name == label), _TOLERANCE)
    others = [(name, min(p / rest, 1.0)) for name, p in best if name != label]
    return replace(offer, purpose="taken out", suggestion=others[0][0], alternatives=[others])
