"""Choosing pages of items that the model puts in one class, and valuing them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labelworth.pay import SECONDS_PER_HOUR, PerHour
from labelworth.project.assignments import ALTERNATIVES, Offer
from labelworth.project.pages import Pages
from labelworth.project.project import Project

if TYPE_CHECKING:
    from labelworth.learner import Learner, Query

MIN_ITEMS = 4
"""Fewer are quicker one by one."""
_MIN_PROBABILITY = 0.75
"""An item goes on a page only if its class is at least three times as likely as the next."""
_FIRST_SIZE = 12
"""A page holds no more than this until the classes have had more, on average."""
_OVERHEAD = 0.5
"""A page's own effort, counted in errors: it takes one key, and an error takes about two."""
_CLASSES = 12


@dataclass
class PageCandidates:
    """The unlabelled items that most probably have one class, the likeliest first."""

    offers: list[Offer]
    probabilities: list[float]


def rank_pages(project: Project, learner: Learner, excluded: set[int]) -> list[PageCandidates]:
    """A page for each of some classes, first for those that have had the fewest items on pages.

    Pages are chosen by class, so their counts say nothing of how common a class is. A model that
    learns from long pages of a few classes takes the other classes for those. So the classes take
    turns, and the probabilities are divided by the counts, which undoes that shift of the prior.

    A page's effort is its overhead plus its expected errors, and it ends where a further item would
    raise that effort's mean.
    """
    service, names = Pages(project.config), learner.labels
    counts = service.shown_by_class()
    shown = np.array([counts[name] for name in names])
    size = min(project.settings.page_size, max(_FIRST_SIZE, int(shown.mean())))
    probabilities = np.maximum(learner.predict_proba(), 1e-12) / (shown + 1)
    for item, label in service.taken_out():
        if item < len(learner) and label in names:
            probabilities[item, learner.task.class_of(label)] = 0
    probabilities /= np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-300)
    best = probabilities.argmax(axis=1)
    # Many unlikely classes add up to much probability, yet an error is nearly always the next one.
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    highest = first / np.maximum(first + second, 1e-300)
    usable = np.zeros(len(learner), dtype=np.bool_)
    unfinished = project.store.states.unfinished(len(learner))
    usable[project.store.copies.without_later_copies(unfinished)] = True
    usable[[item for item in excluded if item < len(learner)]] = False
    order = np.argsort(-highest, kind="stable")
    order = order[usable[order] & (highest[order] > _MIN_PROBABILITY)]
    least, pages = min(MIN_ITEMS, size), []
    for position in np.unique(best[order]):
        if len(items := order[best[order] == position][:size]) >= least:
            efforts = (_OVERHEAD + np.cumsum(1 - highest[items])) / np.arange(1, len(items) + 1)
            count = least + int(efforts[least - 1 :].argmin())
            pages.append(((shown[position], efforts[count - 1]), items[:count]))
    pages.sort(key=lambda page: page[0])

    def offer(item: int) -> Offer:
        alternatives = learner.task.alternatives(probabilities[item : item + 1], ALTERNATIVES)
        return Offer(item, "page", None, names[best[item]], alternatives)

    chosen = [items for _, items in pages[:_CLASSES]]
    return [PageCandidates(list(map(offer, x.tolist())), highest[x].tolist()) for x in chosen]


def page_is_better(
    project: Project, learner: Learner, annotator: str | None, page: PageCandidates, single: Query
) -> bool:
    """Under hourly pay, whether a page has more EVSI for its price than the best single item.

    Each of its items is valued as if those before it had been answered. Those that are taken out
    have no answer yet, so the page is charged for asking them too.
    """
    pay = learner.pay
    if not isinstance(pay, PerHour) or not pay.rate or single.value is None:
        return False
    items = [offer.index for offer in page.offers]
    others = set(range(len(learner))).difference(items)
    value = sum(query.value or 0.0 for query in learner.query(len(items), exclude=others))
    errors, words = 1 - np.array(page.probabilities), learner.item_words[items]
    alone = float(pay.effort(words, 0.0).mean()) * SECONDS_PER_HOUR
    seconds = Pages(project.config).time_model(annotator, alone).seconds(len(items), errors.sum())
    price = float(pay.rate) * float(seconds) / SECONDS_PER_HOUR + errors @ pay.price(words, 1.0)
    return bool(value * single.cost > single.value * price)
