"""The random draws on which `Learner.errors_left` rests."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

import numpy as np

from labelworth.arrays import BoolArray, IntArray
from labelworth.evaluation.sampling import NEVER, Draw, Sample, draw
from labelworth.goals import Goal
from labelworth.learner.state import LearnerState

USUAL_SHARE = 0.05
"""Of the exact labels, once the goal has had its first draws. It is a project's default too."""


class RandomDraws(Protocol):
    """Where a learner's random draws are kept: in itself, or in its project's audit."""

    def sample(self) -> Sample:
        """The draws that were answered or passed over."""

    def share(self) -> float:
        """The share of the learner's own exact queries that are to be draws."""

    def drawn(self) -> list[int]:
        """Every item that was drawn."""

    def next(self, unavailable: Collection[int]) -> int | None:
        """The first unanswered draw that is available, or else a new one, if any item is left."""


class LearnerDraws:
    """The draws of a learner that has no project. Only a goal that delivers labels makes any."""

    def __init__(self, state: LearnerState, goal: Goal) -> None:
        self._state, self._goal = state, goal
        self._draws: list[Draw] = []
        self._labelled_after: dict[int, int] = {}
        """For each item that had a label at some draw, how many draws came before that."""

    def _complete(self) -> BoolArray:
        return np.asarray(self._state.unchecked_counts() == 0)

    def drawn(self) -> list[int]:
        return [each.item for each in self._draws]

    def share(self) -> float:
        if not self._goal.delivers_labels:
            return 0.0
        return self._goal.audit_share(USUAL_SHARE, int(self._complete()[self.drawn()].sum()))

    def sample(self) -> Sample:
        complete = self._complete()
        # The draws after the last answered one are merely waiting.
        count = int(np.flatnonzero(complete[self.drawn()]).max(initial=-1)) + 1
        after: IntArray = np.where(complete, count, NEVER)
        for item, earlier in self._labelled_after.items():
            after[item] = earlier if complete[item] else NEVER
        return Sample(
            self._draws[:count], after, self._state.pool.originals[self._state.pool.first :]
        )

    def next(self, unavailable: Collection[int]) -> int | None:
        state, complete = self._state, self._complete()
        for item in self.drawn():
            if not complete[item] and item not in unavailable:
                return item
        for item in np.flatnonzero(complete).tolist():
            self._labelled_after.setdefault(item, len(self._draws))
        originals = state.pool.originals
        frame = ~complete & ~np.isin(originals, originals[[*self.drawn(), *unavailable]])
        if not frame.any():
            return None
        # Queries take the doubtful items, so draws among those would say little of the rest.
        sizes = np.diff(state.pool.offsets)
        rng = np.random.default_rng([state.seed, 3, len(self._draws)])
        self._draws += draw(1.0 * sizes * frame, sizes, 1, rng, originals)
        return self._draws[-1].item
