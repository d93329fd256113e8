"""Ranking the pool into a queue, caching that queue, and all other work that needs the model."""

from __future__ import annotations

import hashlib
import json
import random
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil, isinf
from typing import TYPE_CHECKING

from labelworth.errors import LabelworthError
from labelworth.formats.files import write_texts
from labelworth.pay import Pay, PerHour
from labelworth.project.assignments import Offer, as_offers
from labelworth.project.machine_ranking import RankedRound, RoundRanker, RoundRequest
from labelworth.project.pages import Pages
from labelworth.project.project import Project
from labelworth.project.reports.explanations import explain
from labelworth.project.reports.label_errors import likely_label_errors
from labelworth.project.reports.search import ModelSearch, SearchTerms
from labelworth.project.reports.stopping import stopping_advice, values_are_known
from labelworth.project.store import CACHE_FOLDER
from labelworth.project.store.audits import StoredDraw
from labelworth.project.time_model import time_model_of
from labelworth.project.tuned_encoder import BackgroundTuning
from labelworth.workbench.page_ranking import PageCandidates, page_is_better, rank_pages
from labelworth.workbench.views import (
    CandidateRank,
    Document,
    LikelyMistake,
    Reasons,
    StoppingAdvice,
)

# Modules that load SciPy are imported where they are used, so that the first item appears sooner.
if TYPE_CHECKING:
    from labelworth.learner import Learner, Query
    from labelworth.project.embeddings import EmbeddingProvider
    from labelworth.project.learners import LearnerSync

_FALLBACK, _FALLBACK_PER_ANNOTATOR = 30, 4
_PAGE_SHARE = 0.03
"""The largest share of wall time spent on valuing pages that nobody has asked for."""
_RANKED_BY = {
    *("labels", "unit", "pay", "uses", "strategy", "rank", "look_ahead"),
    *("seed", "embeddings", "encoder", "audit", "audit_suggestions", "sources", "goal", "wanted"),
}


@dataclass
class Queue:
    """One ranking. The ranker replaces it whole, while the annotator's thread takes from it."""

    ranked: deque[Offer] = field(default_factory=deque)
    fallback: deque[Offer] = field(default_factory=deque)
    """Random items, for an annotator who is faster than the ranker."""
    suggestions: dict[int, Offer] = field(default_factory=dict)
    """The newest suggestions for the items that are already handed out."""
    audits: deque[Offer] = field(default_factory=deque)
    """Items sampled for the audit, handed out as the audit's share of the work falls due."""
    audit_share: float | None = None
    """That share, if the goal has set it; otherwise it is the project's setting."""
    version: tuple[int, int] | None = None
    """The log's version when it was ranked; `None` if it comes from the cache."""
    found_nothing: bool = False
    not_worth_price: bool = False
    """Whether items are available, but no answer is worth its price."""
    activity: str = ""
    """The progress of background work, such as encoding, that will improve a later ranking."""
    notice: str = ""
    pages: deque[PageCandidates] | None = None
    """`None` until they are ranked, and again once all have gone out."""
    page_is_better: bool = False


def _digest(project: Project, body: str) -> str:
    settings = project.settings.model_dump_json(include=_RANKED_BY)
    model = type(project.model).__name__
    stated = f"{project.store.fact('identity')}{project.config.basis}{model}{settings}{body}"
    return hashlib.sha256(stated.encode()).hexdigest()


def save_queue(project: Project, queue: Queue) -> None:
    """Cache the queue for the next start. A failure only makes that start slower."""
    groups = [queue.ranked.copy(), queue.fallback.copy(), queue.audits.copy()]
    rows = [{**vars(c), "earlier": None} for group in groups for c in group]
    # A single `dumps` call would hold the GIL for long enough to drop a frame.
    body = f"[{','.join([json.dumps(values) for values in rows])}]"
    with suppress(OSError, LabelworthError):
        (project.path / CACHE_FOLDER).mkdir(exist_ok=True)
        write_texts(project.path / CACHE_FOLDER / "queue", [f"{_digest(project, body)}\n{body}"])


def load_queue(project: Project) -> Queue:
    """The cached queue, or an empty one if that is missing, damaged or made for other settings."""
    queue = Queue()
    with suppress(OSError, ValueError, TypeError):
        text = (project.path / CACHE_FOLDER / "queue").read_text(encoding="utf-8")
        digest, _, body = text.partition("\n")
        for values in json.loads(body) if digest == _digest(project, body) else ():
            offer = Offer(**{"label_version": project.label_history.version, **values})
            parts = {"ranked": queue.ranked, "audit": queue.audits}
            parts.get(offer.purpose, queue.fallback).append(offer)
    return queue


class Ranker:
    """Owns the learner. Call its methods through a `ModelWorker`.

    They are slow, write nothing to the store but the audit's sample, and take and return only
    values that can be pickled.

    Args:
        project: The project to rank.
        report: Called with a progress message during long work.
        waits: Whether to wait for the encoder, or to rank with the embeddings computed so far.
    """

    def __init__(self, project: Project, report: Callable[[str], None], waits: bool = True) -> None:
        self._waits = waits
        self._project, self.report = project, report
        self._sync: LearnerSync | None = None
        self._random = random.Random(f"{project.settings.seed}/reserve")
        self._rounds = RoundRanker(project.config)
        self._search = ModelSearch(project.config)
        self._tuning = BackgroundTuning(project.path)
        self._page_is_better: dict[str, tuple[bool, float]] = {}
        """By the first annotator of a group: the last result, and when the next is due."""

    def reset(self) -> None:
        """Discard the learner, whose state is unknown after a failure."""
        self._sync = None

    def rank_round(self, request: RoundRequest) -> RankedRound:
        """The next items for `labelworth ask`."""
        return self._rounds.rank(request)

    def rank(
        self, annotators: Sequence[str], depth: int, wants_pages: bool = False
    ) -> tuple[Queue, Pay]:
        """A queue for annotators who have the same rate, and their pay with updated timing."""
        from labelworth.project.audit import AuditSampler

        project, assigner = self._project, self._project.assignments
        version = project.log.version()
        learner = self._learner()
        self._tuning.follow(learner, project.settings)
        label_version = self._sync.label_version if self._sync else None
        learner.pay = pay = project.settings.pay_of(annotators[0])
        if isinstance(pay, PerHour):
            pace = annotators[0] if len(annotators) == 1 else None
            fitted = time_model_of(project.log, pace, project.task.default_time)
            learner.pay = pay = PerHour(pay.rate, fitted)
        skipped = set.intersection(*map(assigner.skipped, annotators))
        count, left = depth * (2 if learner.unit == "word" else 1), project.ledger.left()
        budget = None if isinf(left) else max(left, 0.0)
        exact = not project.settings.is_noisy(annotators[0])
        drawn = self._audit_sample(learner, annotators, count, skipped) if exact else []
        bought = [each.item for each in drawn if each.bought][: _FALLBACK + depth]
        others = [each.item for each in drawn if not each.bought]
        skipped |= {each.item for each in drawn}
        samples = project.settings.goal_type.draws_sample
        waiting = skipped if samples else skipped.union(self._embeddings.waiting())
        best = assigner.best_queries(learner, count, annotators[0], budget, waiting)
        if not best and waiting != skipped:
            best = assigner.best_queries(learner, count, annotators[0], budget, skipped)
        queries = assigner.worth_buying(best)
        taken = skipped.union(query.index for query in queries)
        ranked = as_offers(learner, queries, "ranked")
        if not values_are_known(project.log):
            ranked = [replace(offer, worth=None) for offer in ranked]
        queue = Queue(
            ranked=deque(assigner.audit_offers(learner, bought) + ranked),
            fallback=deque() if samples else self._fallback(learner, len(annotators), taken),
            suggestions={} if samples else self._suggestions(learner),
            audits=deque(assigner.audit_offers(learner, others)),
            audit_share=AuditSampler(project.config).share(learner),
            version=version,
            found_nothing=not best and not bought,
            not_worth_price=bool(best and not queries and not bought),
            activity=self._embeddings.activity or self._tuning.activity,
            notice=self._embeddings.notice or self._tuning.failure,
        )
        if len(queries) < len(best):
            queue.fallback.clear()
        self._add_pages(queue, learner, annotators, wants_pages, waiting, queries[:1])
        on_pages = (offer for page in queue.pages or () for offer in page.offers)
        suggested = queue.suggestions.values()
        for offer in (*queue.ranked, *queue.fallback, *queue.audits, *suggested, *on_pages):
            offer.label_version = label_version
        save_queue(project, queue)
        return queue, pay

    def explain(self, index: int) -> Reasons:
        """The decisions that this item's label could change."""
        return explain(self._project.config, self._learner(), index)

    def search_order(self, terms: SearchTerms) -> list[int]:
        """The items for a search by predicted label or by likeness, in order."""
        return self._search.order(terms, self._learner)

    def likely_mistakes(self, limit: int) -> list[LikelyMistake]:
        """The likeliest label errors."""
        return likely_label_errors(self._project.store, self._learner(), limit)

    def outlook(self, annotator: str | None) -> StoppingAdvice:
        """The model's quality, and whether to stop at that person's pay, or the project's."""
        from labelworth.project.reports.quality import QualityReport

        project, learner = self._project, self._learner()
        learner.pay = project.ledger.pay_of(annotator)
        quality = next(iter(QualityReport(project.config).estimates(learner)), None)
        count = 5 if project.settings.allows_advice else 0
        upcoming = project.assignments.best_queries(learner, count, annotator)
        return replace(stopping_advice(project.config, lambda: learner, upcoming), quality=quality)

    def document(self) -> Document:
        """The report on the whole project."""
        from labelworth.project.reports.summary import ProjectReport

        learner = self._learner() if len(self._project) else None
        return ProjectReport(self._project.config).document(learner, texts=True)

    def standings(self) -> list[CandidateRank]:
        """The live ranking of the candidates, in a project that compares models."""
        from labelworth.project.reports.quality import candidate_ranking

        return candidate_ranking(self._learner())

    @cached_property
    def _embeddings(self) -> EmbeddingProvider:
        from labelworth.project.embeddings import BackgroundEmbeddings, EmbeddingProvider

        return (EmbeddingProvider if self._waits else BackgroundEmbeddings)(self._project.config)

    def _learner(self) -> Learner:
        """The learner, brought up to date with the store."""
        from labelworth.project.learners import LearnerSync

        self._sync = self._sync or LearnerSync(
            self._project.config, None, embeddings=self._embeddings
        )
        return self._sync.current()

    def _add_pages(
        self,
        queue: Queue,
        learner: Learner,
        annotators: Sequence[str],
        wanted: bool,
        excluded: set[int],
        best: Sequence[Query],
    ) -> None:
        """Rank pages if they are wanted, and now and then compare one with the best single item."""
        project, name = self._project, annotators[0]
        if Pages(project.config).why_not(name, True) or not project.settings.shows_suggestions:
            queue.pages = deque()
            return
        queue.page_is_better, due = self._page_is_better.get(name, (False, 0.0))
        began = time.monotonic()
        comparing = learner.pay.timed and project.settings.goal_type.has_utility and began >= due
        if wanted or comparing:
            queue.pages = deque(
                rank_pages(project, learner, excluded | project.assignments.leased())
            )
        if comparing:
            pace = name if len(annotators) == 1 else None
            queue.page_is_better = any(
                page_is_better(project, learner, pace, page, single)
                for page, single in zip(queue.pages or (), best, strict=False)
            )
            due = began + (time.monotonic() - began) / _PAGE_SHARE
            self._page_is_better[name] = queue.page_is_better, due

    def _fallback(self, learner: Learner, annotators: int, taken: Collection[int]) -> deque[Offer]:
        count = _FALLBACK + _FALLBACK_PER_ANNOTATOR * (annotators - 1)
        drawn = open_at_random(self._project, self._random, count, taken, len(learner))
        fallback = as_offers(learner, [learner.suggest(index) for index in drawn], "unranked")
        for offer in fallback if learner.unit == "word" else ():
            confidence = [best[0][1] for best in offer.alternatives or ()]
            offer.positions = [min(offer.positions or [0], key=confidence.__getitem__)]
        return deque(fallback)

    def _suggestions(self, learner: Learner) -> dict[int, Offer]:
        out = [item for item in self._project.store.assignments.items() if item < len(learner)]
        offers = as_offers(learner, [learner.suggest(index) for index in out], "unranked")
        return {offer.index: offer for offer in offers}

    def _audit_sample(
        self, learner: Learner, annotators: Sequence[str], ahead: int, skipped: set[int]
    ) -> list[StoredDraw]:
        """The audit's unlabelled sample, extended for the next `ahead` items of work."""
        from labelworth.project.audit import AuditSampler

        project, due = self._project, 0
        share = AuditSampler(project.config).share(learner)
        for name in annotators if share else ():
            done, audited = (audit_work(project, name, why) for why in (None, "audit"))
            owed = int(share * (done + ahead) + 1e-9) - audited
            due += min(max(owed, 0), 1 if learner.unit == "word" else ceil(share * ahead))
        return AuditSampler(project.config).top_up(learner, due, skipped)


def audit_work(project: Project, annotator: str, purpose: str | None) -> int:
    """That person's work, for one purpose or all, in the unit of the audit's share."""
    work = project.log.work_done(annotator, purpose)
    return work.words if project.settings.unit == "word" else work.items


def open_at_random(
    project: Project, rng: random.Random, count: int, taken: Collection[int], size: int
) -> list[int]:
    """Up to `count` of the first `size` items that are neither finished, flagged nor `taken`."""
    states, distinct = project.store.states, project.store.copies.without_later_copies
    drawn = rng.sample(range(size), min(size, 10 * count))
    found = [item for item in distinct(states.unfinished(size, drawn)) if item not in taken]
    if len(found) < count and len(drawn) < size:
        found = [item for item in distinct(states.unfinished(size)) if item not in taken]
    return rng.sample(found, min(count, len(found)))
