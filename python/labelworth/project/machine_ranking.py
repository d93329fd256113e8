"""Which items a machine is asked about next. Requests and rounds can go to another process."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from labelworth.project.config import Service

if TYPE_CHECKING:
    from labelworth.learner import Query
    from labelworth.project.learners import LearnerSync


class RoundRequest(NamedTuple):
    """What to rank: `size` of the `open` items, given the `pending` ones."""

    source: str
    size: int
    open: list[int]
    pending: list[int]


@dataclass(frozen=True)
class RankedRound:
    """The best queries, and whether there are none because the source answers at random."""

    queries: list[Query]
    random: bool


class RoundRanker(Service):
    """Ranks one round after another, with one learner."""

    @cached_property
    def _sync(self) -> LearnerSync:
        from labelworth.project.learners import LearnerSync  # Slow to import.

        return LearnerSync(self.config, None)

    def rank(self, request: RoundRequest) -> RankedRound:
        """One query for each of the best items."""
        learner, (source, count, items, pending) = self._sync.current(), request
        closed = set(range(len(learner))) - self.store.copies.with_copies(items)
        queries = learner.query(count, exclude=closed, pending=pending, source=source)
        return RankedRound(list(queries), not queries and learner.reliability()[source].random)
