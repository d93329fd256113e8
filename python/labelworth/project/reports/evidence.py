"""What a goal can ask of a project: for its stopping rule, its weights and its report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from labelworth.project.recall import search_counts

if TYPE_CHECKING:
    from labelworth.arrays import FloatArray
    from labelworth.evaluation.prisma import ReviewCounts
    from labelworth.evaluation.recall import SearchCounts
    from labelworth.evaluation.survey.findings import Findings
    from labelworth.learner import Learner
    from labelworth.project.config import ProjectConfig


class StoredEvidence:
    """A project's `goals.base.StoppingEvidence`."""

    def __init__(self, config: ProjectConfig, learner: Callable[[], Learner]) -> None:
        self._config, self._store, self._learner = config, config.store, learner
        self.currency = config.settings.currency

    def findings(self) -> Findings:
        return self._learner().findings()

    def audit_weights(self) -> FloatArray:
        from labelworth.project.audit import AuditSampler

        return AuditSampler(self._config).item_weights(self._learner())

    def label_counts(self) -> Counter[Any]:
        counts, names = Counter[Any](), self._store.items.task.label_type.names
        for label, count in self._store.states.label_counts():
            counts.update(dict.fromkeys(names(label), count))
        return counts

    def search_counts(self) -> SearchCounts:
        return search_counts(self._store, self._config.settings)

    def review_counts(self) -> ReviewCounts | None:
        from labelworth.project.reports.prisma import review_counts

        return review_counts(self._config)
