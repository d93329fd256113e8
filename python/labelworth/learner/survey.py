"""The probability sample of `goal="estimate"`: drawing it as queries are taken, and reading it."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from operator import is_
from typing import Any, Protocol

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.errors import ConflictError
from labelworth.evaluation.survey.design import Round, SampleWeights, draw_round
from labelworth.evaluation.survey.findings import MISSING, Findings, Groups
from labelworth.evaluation.survey.working_model import (
    FeatureBlock,
    Judge,
    WorkingModel,
    vector_blocks,
)
from labelworth.learner.results import Query
from labelworth.learner.state import LearnerState
from labelworth.pay import Pay
from labelworth.sources.annotations import EncodedAnswer
from labelworth.tasks.base import LabelArray, is_labelled

_SMALLEST_ROUND, _ROUND_GROWTH = 20, 0.1
"""A round holds at least this many items, and this share of all that were drawn before."""
_CORRECTIONS = 0.5
"""What hourly pay should expect of an item that shows no suggestion."""
_STANDARD_ERRORS = 3.5


class SampleStore(Protocol):
    """Where a project keeps the rounds, so that everyone works on the same sample."""

    def rounds(self, start: int) -> list[Round]:
        """The stored rounds from that one on."""

    def add_round(self, number: int, drawn: Round) -> None:
        """Store a round under that number, unless someone else just has."""

    def unanswered(self) -> tuple[Collection[int], Collection[int]]:
        """The items that people have declined to answer, and those that are assigned to someone."""


class Survey:
    """A learner's sample. Rounds are drawn only as queries need them, and are never drawn again.

    Args:
        state: The learner's state.
        wanted: The position of the only label whose share matters, if there is one.
    """

    def __init__(self, state: LearnerState, wanted: int | None) -> None:
        self._state, self.seed = state, state.seed
        self._focus = list(range(len(state.task.labels) or 1)) if wanted is None else [wanted]
        self.rounds: list[Round] = []
        self.store: SampleStore | None = None
        self.shares_labels = False
        """Whether copies take each other's labels, as in a project. If not, each is asked about."""
        self._group_names: list[Hashable | None] = []
        self._cluster_names: list[Hashable | None] = []

    def __getstate__(self) -> dict[str, Any]:
        self._read_rounds()
        return {**vars(self), "store": None}

    def extend(
        self, groups: Sequence[Hashable | None], clusters: Sequence[Hashable | None]
    ) -> None:
        """Take the checked groups and clusters of the items that the pool has gained."""
        self._group_names += groups
        self._cluster_names += clusters
        self._groups = Groups([MISSING if name is None else name for name in self._group_names])
        first: dict[Hashable, int] = {}
        named = enumerate(self._cluster_names)
        self._clusters = np.array([at if x is None else first.setdefault(x, at) for at, x in named])
        self._vectors: list[FeatureBlock] | None = None
        self._answers: list[EncodedAnswer] = []
        self._gathered: dict[str, Judge] = {}
        self._model: tuple[list[str], WorkingModel] | None = None
        self._last: tuple[object, Findings] | None = None

    def detach(self) -> None:
        """Keep the stored rounds, but store no more."""
        self._read_rounds()
        self.store = None

    def _read_rounds(self) -> None:
        """Those drawn since the pool has grown beyond this learner's are left out."""
        if self.store is not None:
            new = self.store.rounds(len(self.rounds))
            self.rounds += [each for each in new if each.pools[-1] <= len(self._state.pool)]

    def _columns(self, encoded: LabelArray) -> FloatArray:
        """The labels of whole items, with a column for each class, or one for a number."""
        task = self._state.task
        rows = encoded.reshape(-1, int(task.units_in(np.ones(1, dtype=np.int64))[0]))
        return np.where(is_labelled(rows[:, :1]), task.label_columns(rows), np.nan)

    def _labelled(self) -> BoolArray:
        pool = self._state.pool
        return is_labelled(pool.labels[pool.offsets[self._givers()]])

    def _givers(self) -> IntArray:
        """For each item, the one whose label counts for it."""
        return self._state.copies.givers if self.shares_labels else np.arange(len(self._state.pool))

    def _judges(self) -> dict[str, Judge]:
        """The noisy sources that have answered. They are gathered again only after a change."""
        state, judges = self._state, {}
        noisy = {name for name, source in state.sources.items() if not source.exact}
        answers = [
            x for own in state.annotations.by_item.values() for x in own if x.source in noisy
        ]
        if len(answers) == len(self._answers) and all(map(is_, answers, self._answers)):
            return self._gathered
        size, each = len(state.pool), state.pool.size(0)
        for name in sorted(noisy):
            said = state.annotations.answers_of(name)
            if len(items := said.units[::each] // each):
                columns, counts = self._columns(said.labels), np.bincount(items, minlength=size)
                totals = np.column_stack([np.bincount(items, own, size) for own in columns.T])
                confidences = np.full(size, np.nan)
                confidences[items] = said.confidences[::each]
                # An item without an answer takes that of a copy.
                answered = np.arange(size)
                answered[state.pool.originals[items]] = items
                own = np.where(counts > 0, np.arange(size), answered[state.pool.originals])
                means = totals / np.maximum(counts, 1)[:, None]
                judges[name] = Judge(counts[own] > 0, means[own], confidences[own])
        self._answers, self._gathered, self._model = answers, judges, None
        return judges

    def _working_model(self, names: list[str]) -> WorkingModel:
        if self._model is None or names != self._model[0]:
            judges = [self._gathered[name] for name in names]
            if self._vectors is None:
                self._vectors = vector_blocks(self._state.vectors())
            numeric = self._state.task.scale is not None
            model = WorkingModel(
                judges,
                groups=self._groups.codes,
                lengths=self._state.pool.words,
                vectors=self._vectors,
                focus=self._focus,
                numeric=numeric,
            )
            self._model = names, model
        return self._model[1]

    def _efforts(self, pay: Pay) -> FloatArray:
        return pay.effort(self._state.pool.words, _CORRECTIONS)

    def findings(self, pay: Pay, disputed: Collection[int] = ()) -> Findings:
        """What the sample shows now. The labels of `disputed` items count as skipped."""
        self._read_rounds()
        values = self._columns(self._state.pool.labels)
        values[list(disputed)] = np.nan
        givers, everything = self._givers(), np.arange(len(values))
        values = values[givers]
        labelled = ~np.isnan(values[:, 0])
        copied = labelled & (givers != everything)
        declined, assigned = self.store.unanswered() if self.store else ((), ())
        passed_over = np.isin(everything, [*declined]) | np.isin(givers, [*disputed])
        masks = passed_over, np.isin(everything, [*assigned]), copied
        weights, judges = SampleWeights(self.rounds, labelled, *masks), self._judges()
        unused = [name for name, judge in judges.items() if _follows_sample(judge, weights)]
        model = self._working_model([name for name in judges if name not in unused])
        efforts = self._efforts(pay)
        found = Findings(
            task=self._state.task,
            focus=self._focus,
            values=values,
            copied=copied,
            weights=weights,
            groups=self._groups,
            clusters=self._clusters,
            judges=judges,
            unused=unused,
            model=model,
            efforts=np.where(efforts > 0, efforts, pay.effort(1.0, _CORRECTIONS)),
            prices=float(pay.rate) * efforts,
        )
        # Asking for one figure after another fits the model only once.
        key = model, values.tobytes(), weights.probabilities.tobytes()
        if self._last is not None and self._last[0] == key:
            vars(found)["predictions"] = self._last[1].predictions
        self._last = key, found
        return found

    def queries(
        self,
        wanted: int | None,
        budget: float,
        passed: Collection[int],
        *,
        source: str | None,
        pay: Pay,
        uniform: bool,
    ) -> Iterator[Query]:
        """The sample's unlabelled items in order, or for a noisy source those that it lacks.

        It ends at the first that the budget does not cover, since picking cheap ones would bias.
        """
        pool, prices = self._state.pool, float(pay.rate) * self._efforts(pay)
        available = ~np.isin(np.arange(len(pool)), [*passed])
        if wanted is None:
            wanted = math.ceil(min(len(pool), budget / max(prices.mean(), 1e-300)))
        if source is None or self._state.sources[source].exact:
            items = self._sample(wanted, available, pay, uniform)
        else:
            items = iter(self._unanswered_by(source, available).tolist())
        no_suggestion: Any = None
        for index in items:
            if (budget := budget - (cost := float(prices[index]))) < 0:
                return
            yield Query(index, None, cost, 0.0, no_suggestion, source=source, key=pool.key(index))

    def _unanswered_by(self, source: str, available: BoolArray) -> IntArray:
        """In random order, labelled ones too: a judge's answers must not depend on the sample."""
        state = self._state
        units = state.annotations.answers_of(source, superseded=True).units
        times = np.bincount(units, minlength=len(state.pool.labels))[state.pool.offsets[:-1]]
        is_open = available & (times < state.sources[source].repeats)
        is_open[list(state.annotations.declined[source])] = False
        order = np.random.default_rng([self.seed, 8]).permutation(len(times))
        order = order[np.argsort(times[order], kind="stable")]
        return order[is_open[order]]

    def _sample(self, wanted: int, available: BoolArray, pay: Pay, uniform: bool) -> Iterator[int]:
        self._read_rounds()
        originals = self._state.pool.originals if self.shares_labels else np.arange(len(available))
        closed, done = set(originals[~available | self._labelled()].tolist()), 0
        while True:
            for each in self.rounds[done:]:
                for index in each.known + each.items:
                    if (original := int(originals[index])) not in closed:
                        closed.add(original)
                        wanted -= 1
                        yield index
            done = len(self.rounds)
            if (np.isin(originals, [*closed]) | self._labelled()).all():
                return
            self._draw(wanted, pay, uniform)

    def _draw(self, wanted: int, pay: Pay, uniform: bool) -> None:
        number, found = len(self.rounds), self.findings(pay)
        if len(self.rounds) > number:  # Someone else has just drawn one.
            return
        earlier = sum(len(each.items) for each in self.rounds)
        rng, ones = np.random.default_rng([self.seed, 7, number]), np.ones(len(found.values))
        drawn = draw_round(
            self.rounds,
            found.labelled,
            max(wanted, _SMALLEST_ROUND, int(_ROUND_GROWTH * earlier)),
            importance=ones if uniform else found.importance,
            costs=ones if uniform else found.efforts,
            clusters=self._clusters,
            ranks=rng.permutation(len(ones)) if uniform else found.ranks(rng),
            rng=rng,
        )
        if self.store is None:
            self.rounds.append(drawn)
            return
        self.store.add_round(number, drawn)
        self._read_rounds()
        if len(self.rounds) == number:
            raise ConflictError("the project has gained items; take `project.learner` again")


def _follows_sample(judge: Judge, weights: SampleWeights) -> bool:
    """Whether a judge has answered the sampled items much more often than the rest, or much less.

    The sample's residuals would then not be like those of the other items.
    """
    drawn = weights.drawn
    if not drawn.any():
        return False
    rest = weights.represented & (weights.own < 1)
    share = float(judge.answered[rest].mean())
    error = math.sqrt(share * (1 - share) * (drawn @ drawn)) / drawn.sum()
    gap = abs(drawn @ judge.answered / drawn.sum() - share)
    return bool(gap > _STANDARD_ERRORS * error + 2 * drawn.max() / drawn.sum())
