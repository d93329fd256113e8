"""Bulk labelling: a page of items that all get one class, and blind checks of those answers.

A page is logged as one `time` event, which is the `cause` of an event for each of its items: an
answer if the item was kept, and otherwise only its share of the time. All have the route `page`.
"""

from __future__ import annotations

import hashlib
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelworth.pay import TimeModel
from labelworth.project.assignments import Assigner, Offer
from labelworth.project.config import Service
from labelworth.project.ledger import Answer, Ledger
from labelworth.project.store import Event
from labelworth.project.time_model import RECENT, fit_time_model

_OVERHEAD_SECONDS, _SHARE_OF_SINGLE, _REMOVAL_SECONDS = 3.0, 1 / 3, 1.5
"""The assumed time of a page until a person's own pages replace it: for the page, for each item as
a share of its time alone, and for each item that is taken out."""
_FORGET_ANSWERS, _FORGET_SECONDS = 100, 3600
"""People check their own answer only after this many others, or this long, so that it is blind."""


@dataclass(frozen=True)
class PageChecks:
    """How often answers that were given on a page differ from a blind answer to the same item."""

    answers: int
    checked: int
    wrong: int
    low: float
    high: float
    """With `low`, a 95% Clopper-Pearson interval for the share that would differ."""


def shares(total: int, count: int) -> list[int]:
    """`count` whole numbers that differ by one at most, and add up to `total`."""
    return [total // count + (at < total % count) for at in range(count)]


class Pages(Service):
    """The rules of bulk labelling."""

    def why_not_choose(self, annotator: str, is_reviewer: bool) -> str | None:
        """Why that person may not pick their own items, if they may not."""
        settings, pay = self.settings, self.settings.pay_of(annotator)
        paid = settings.pay is not None or settings.rate_of(annotator) is not None
        if is_reviewer or settings.pages == "all":
            return None
        if settings.pages == "none" or (paid and pay.rate and not pay.timed):
            return (
                "choosing your own items or labelling many at once needs the role of reviewer, or "
                '`pages = "all"` in project.toml; ask the project\'s owner'
            )
        return None

    def why_not(self, annotator: str, is_reviewer: bool) -> str | None:
        """Why that person may not label by the page, if they may not."""
        if self.task.label_type.kind != "class":
            return "many items can be labelled at once only where each has exactly one class"
        if self.settings.pages == "none":
            return 'labelling many at once is turned off by `pages = "none"` in project.toml'
        if self.settings.goal_type.draws_sample:
            return "an estimate rests on a random sample, whose items are answered one by one"
        if self.settings.is_noisy(annotator):
            return "your answers are weighed against others', so they must be given one by one"
        return self.why_not_choose(annotator, is_reviewer)

    def available(
        self, offers: Iterable[Offer], annotator: str, holder: str | None = None
    ) -> Iterator[Offer]:
        """Those that may go on a page: unlabelled, distinct, not drawn for the audit, and free.

        Items that only `holder` has count as free.
        """
        taken = self._drawn() | Assigner(self.config).leased(without=holder)
        for offer in offers:
            if offer.index not in taken and offer.index < len(self.items):
                taken |= self.store.copies.with_copies([offer.index])
                state = self.log.state(offer.index)
                if not (state.label is not None or state.flagged or annotator in state.skipped_by):
                    yield offer

    def taken_out(self) -> set[tuple[int, object]]:
        """Each item that someone took out of a page, with that page's class."""
        return {
            (event.item or 0, self.label_history.translate(event.suggestion, event.event or 0))
            for event in self.log.of_pages("taken out")
        }

    def shown_by_class(self) -> Counter[object]:
        """How many items have been on answered pages of each class."""
        counts = Counter[object]()
        for event, size in self.log.page_sizes():
            counts[self.label_history.translate(event.label, event.event or 0)] += size
        return counts

    def time_model(self, annotator: str | None, single_seconds: float) -> TimeModel:
        """A page's seconds, with its items as `words` and those taken out as `corrections`."""
        prior = TimeModel(_OVERHEAD_SECONDS, _SHARE_OF_SINGLE * single_seconds, _REMOVAL_SECONDS)
        if not (rows := self.log.times(annotator, RECENT, pages=True)):
            return prior
        items, removed, seconds = np.array(rows, dtype=np.float64).T
        return fit_time_model(items, removed, seconds, prior)

    def record(self, page: Answer, prices: Mapping[int, float], excluded: Collection[int]) -> bool:
        """Save a page in one transaction.

        Args:
            page: The answer that each kept item gets, with the id and the time of the whole page.
            prices: The page's items, with the price that was shown for each.
            excluded: Those that were taken out.

        Returns:
            Whether any answer came too late to be paid.
        """
        ledger, who, unpaid = Ledger(self.config), page.annotator, False
        with self.store.writing():
            whole = ledger.event("time", page.item, who, page.pay, id=page.id, route="page")
            whole.took, whole.asked, whole.corrections = page.took, len(prices), len(excluded)
            cause, drawn = self.log.append(whole).event, self._drawn()
            for item, time_ in zip(
                prices, shares(page.milliseconds or 0, len(prices)), strict=True
            ):
                # An item may have been drawn since the page went out. The audit will ask for it.
                if item in excluded or item in drawn:
                    event = ledger.event("time", item, who, page.pay, milliseconds=time_)
                    event.route, event.cause = "page", cause
                    if item in excluded:
                        event.purpose, event.suggestion = "taken out", page.label
                    self.log.append(event)
                    continue
                answer = replace(
                    page,
                    item=item,
                    id=None,
                    took=None,
                    milliseconds=time_,
                    purpose="sampled" if self._is_sampled(item) else "page",
                    price=prices[item],
                    cause=cause,
                )
                unpaid |= ledger.record(answer).unpaid
        return unpaid

    def events_of(self, answer: Event) -> tuple[Event, Sequence[Event]]:
        """The page of which that answer is a part, and the event of each of its items."""
        page = self.log.at(answer.cause or 0)
        return page, self.log.caused_by(page)

    def waiting_checks(self, annotator: str) -> Iterator[Offer]:
        """The sampled answers whose items this person can be asked about blind."""
        for event in self.log.of_pages("sampled", unchecked=True):
            recent = event.annotator == annotator and time.time() - event.time < _FORGET_SECONDS
            if recent and self.log.answers_since(event, _FORGET_ANSWERS) < _FORGET_ANSWERS:
                continue
            yield Offer(event.item or 0, "check")

    def checks(self) -> PageChecks | None:
        """The results of the blind checks; `None` if nothing was labelled by the page."""
        sampled = self.log.of_pages("sampled")
        if not (answers := len(sampled) + len(self.log.of_pages("page"))):
            return None
        from scipy.stats import binomtest

        translate, differ = self.label_history.translate, []
        for event in sampled:
            if (check := self.log.check_of(event)) is not None:
                labels = [translate(each.label, each.event or 0) for each in (event, check)]
                differ += [labels[0] != labels[1]] * (None not in labels)
        low, high = binomtest(sum(differ), len(differ)).proportion_ci() if differ else (0, 1)
        return PageChecks(answers, len(differ), sum(differ), float(low), float(high))

    def _drawn(self) -> set[int]:
        draws = self.store.audits.draws(only_open=True)
        return self.store.copies.with_copies(each.item for each in draws)

    def _is_sampled(self, item: int) -> bool:
        digest = hashlib.sha256(f"{self.settings.seed}/check/{item}".encode()).digest()
        return int.from_bytes(digest[:6]) < self.settings.audit * 2**48
