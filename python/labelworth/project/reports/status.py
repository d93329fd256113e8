"""A project at a glance. Its counts and totals read no items and train no model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, Any

from labelworth.errors import LabelworthError
from labelworth.evaluation.prisma import methods_paragraph
from labelworth.pay import cents
from labelworth.project.assignments import Assigner
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.images import missing_images
from labelworth.project.pages import Pages
from labelworth.project.reports.label_errors import errors_left
from labelworth.project.reports.prisma import review_counts
from labelworth.project.reports.progress import label_counts
from labelworth.project.reports.quality import QualityReport
from labelworth.project.reports.results import StoppingAdvice
from labelworth.project.reports.stopping import stopping_advice
from labelworth.project.result_cache import ResultCache

if TYPE_CHECKING:
    from labelworth.learner import Learner


_QUICK_POOL, _QUICK_NOISY_POOL = 50_000, 3_000
"""The largest pools that train in seconds. Noisy answers may cover every item, unlike labels."""


_SHARES = 4
_MODEL_ERRORS = (LabelworthError, OSError, MemoryError)


def _number(exact: Fraction) -> float:
    return float(round(exact, 9))


class StatusReport(Service):
    """`labelworth status`, at one moment. It builds a learner if it needs one and is given none."""

    def __init__(self, config: ProjectConfig, learner: Learner | None = None) -> None:
        super().__init__(config)
        self.learner = cache(self._build_learner if learner is None else lambda: learner)
        self.quality = QualityReport(config)
        self._model_failed = False

    def cached_figures(self, quality: bool | None = None) -> dict[str, Any]:
        """`figures`, which are the same until the project changes."""
        found: dict[str, Any] = ResultCache(self.config).fetch(
            "status", quality, lambda: self.figures(quality), lambda _: not self._model_failed
        )
        return found | {"missing_images": missing_images(self.store)}

    def figures(self, quality: bool | None = None) -> dict[str, Any]:
        """Counts, amounts and advice as JSON values.

        Left to itself, quality is measured where there is a sample and the pool trains in seconds.
        """
        settings = self.settings
        with self.store.reading():
            tallies, accounts = self.log.tallies(), self.log.accounts()
            spent = sum((account.owed for account in accounts.values()), Fraction(0))
            budget = None if settings.budget is None else Fraction(settings.budget)
            figures: dict[str, Any] = {
                "task": settings.task,
                "items": len(self.items),
                **{name: tallies[name] for name in ("labelled", "from_files", "partly_labelled")},
                **{name: tallies[name] for name in ("disputed", "flagged", "copied")},
                "conflicting_copies": self.store.copies.conflicts(),
                "missing_images": missing_images(self.store),
                "by_label": label_counts(self.config),
                "skipped": self.store.states.count_skipped(),
                "in_hand": len(self.store.leases.live()),
                "pay": settings.pay,
                "rates": settings.rates,
                "currency": settings.currency,
                "spent": _number(spent),
                "owed": float(sum(cents(account.owed) for account in accounts.values())),
                "budget": None if budget is None else _number(budget),
                "budget_left": None if budget is None else _number(budget - spent),
                "annotators": [
                    {
                        "name": name,
                        "items": account.items,
                        "words": account.words,
                        "seconds": account.milliseconds / 1000,
                        "owed": float(cents(account.owed)),
                    }
                    for name, account in sorted(accounts.items())
                ],
                "sources": {name: table.pay for name, table in settings.sources.items()},
                "value_is_money": settings.value_is_money,
            }
            checks = Pages(self.config).checks()
            figures["pages"] = None if checks is None else asdict(checks)
        learner = self.learner
        measured, note = self._quality(learner, quality)
        audited = any(one["basis"] == "audit" for one in measured)
        figures["shares"] = self.quality.class_shares(learner(), _SHARES) if audited else {}
        stopping = stopping_advice(self.config, learner)
        may_train = self._is_quick() if quality is None else quality
        if (
            (stopping.stop is not False or settings.goal_type.delivers_model)
            and settings.allows_advice
            and may_train
            and (tallies["labelled"] or self.log.noisy_sources())
        ):
            # The log has no values for imported labels, and knows neither the items added since
            # nor whether the model has gained what was promised.
            try:
                stopping = stopping_advice(
                    self.config, learner, Assigner(self.config).best_queries(learner(), 5)
                )
            except _MODEL_ERRORS as error:
                self._model_failed = True
                if stopping.stop is None:
                    stopping = StoppingAdvice(
                        advice=f"There is no advice, since the model failed: {error}"
                    )
        figures["errors_left"], figures["errors_note"] = None, ""
        if settings.goal_type.delivers_labels and len(self.items):
            try:
                figures["errors_left"] = errors_left(learner()) if may_train else None
                figures["errors_note"] = "" if may_train else "estimated only if you give --quality"
            except _MODEL_ERRORS as error:
                self._model_failed = True
                figures["errors_note"] = f"not estimated: {error}"
        recall = stopping.recall
        figures["recall"] = None if recall is None else asdict(recall) | {"report": recall.report}
        if recall is not None and recall.met and (review := review_counts(self.config)):
            figures["recall"]["report"] = methods_paragraph(review, recall)
        advice = {"stop": stopping.stop, "advice": stopping.advice}
        return figures | advice | {"quality": measured, "quality_note": note}

    def _build_learner(self) -> Learner:
        from labelworth.project.embeddings import NoEmbeddings
        from labelworth.project.learners import build_learner

        # A sample's figures use the items' vectors only once there are labels to fit them to.
        idle = self.settings.goal_type.draws_sample and not self.settings.test_file
        idle = idle and not any(self.log.tallies()[name] for name in ("labelled", "disputed"))
        return build_learner(self.config, embeddings=NoEmbeddings(self.config) if idle else None)

    def _is_quick(self) -> bool:
        return len(self.items) <= (_QUICK_NOISY_POOL if self.log.noisy_sources() else _QUICK_POOL)

    def _quality(
        self, learner: Callable[[], Learner], wanted: bool | None
    ) -> tuple[list[dict[str, Any]], str]:
        too_few = (
            "not measured: it needs a `test_file`, or more answers to the `audit`; "
            "`labelworth audit PROJECT --width 0.1` prices them"
        )
        if self.settings.goal_type.draws_sample:
            too_few = "not measured; `labelworth estimate` gives this project's figures"
        if wanted is False:
            return [], "not measured"
        if not self.quality.is_measurable():
            return [], too_few
        if wanted is None and not self._is_quick():
            return [], "not measured in so large a pool unless you give --quality"
        try:
            found = self.quality.estimates(learner())
        except _MODEL_ERRORS as error:
            self._model_failed = True
            return [], f"not measured: {error}"
        if not found and self.settings.test_file:
            return [], (
                "not measured: the model has learned every item of the test file; name a separate "
                "`test_file`, or price an audit with `labelworth audit PROJECT --width 0.1`"
            )
        return [asdict(one) for one in found], found[0].note if found else too_few
