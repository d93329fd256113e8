"""Query selection: pricing the candidates, running a strategy on them, and explaining values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from labelworth.alignment import by_name
from labelworth.arrays import BoolArray, FloatArray, IntArray, changes
from labelworth.errors import InputError
from labelworth.evaluation.errors_left import FEWEST_DRAWS, counted_draws, estimate_errors
from labelworth.evaluation.stopping import FEWEST_LABELS
from labelworth.evaluation.value_calibration import ValueCalibration, scaling_of
from labelworth.goals import Goal
from labelworth.learner.draws import RandomDraws
from labelworth.learner.label_errors import item_errors
from labelworth.learner.results import Change, ErrorsLeft, Explanation, Proposal, Query, Verdict
from labelworth.learner.state import LearnerState
from labelworth.pay import Pay
from labelworth.sources.source import Source
from labelworth.strategies.base import CandidateSet, CandidateSource, QueryContext, Rank, Strategy
from labelworth.strategies.evsi import make_estimator, streams, synthesis
from labelworth.strategies.evsi.direct_gain import errors_removed
from labelworth.strategies.evsi.explain import decision_changes
from labelworth.tasks.base import is_labelled
from labelworth.utility import Utility

Unit = Literal["item", "word"]
SourceNames = Sequence[str | None]

_CHECKS = 16
"""How many queries of a batch go to checking the answers of sources that are not yet proven."""
_FEWEST_CANDIDATES = 1000
"""With fewer available units in a large pool's sample, ten times as many more are added to it."""
_FREE_RATE = 1e-9
"""The rate at which a free source is ranked beside paid ones."""


@dataclass(frozen=True)
class Selector:
    """Chooses queries for a state under given settings. A learner makes one for each call.

    The settings are those of `Learner`, already checked.
    """

    state: LearnerState
    goal: Goal
    strategy: Strategy
    utility: Utility
    pay: Pay
    uses: float | None
    rank: Rank
    unit: Unit
    look_ahead: int | None
    target_weights: FloatArray | None
    draws: RandomDraws

    @cached_property
    def sources(self) -> Mapping[str | None, Source]:
        """There is always a source: by default a nameless exact one, at the learner's own pay."""
        return dict(self.state.sources.items()) or {None: Source(self.pay)}

    # Ranking.

    def ranking(
        self,
        wanted: int | None,
        budget: float,
        excluded: IntArray,
        pending: IntArray,
        source: str | None = None,
    ) -> Iterator[Query]:
        """Queries within the budget, best first, for units neither excluded nor pending."""
        pool = self.state.pool
        available = pool.unlabelled()
        pending = pending[available[pending]]
        available[pending] = available[excluded] = False
        self.state.copies.close(available, pending)
        self.state.model.renew_sample(pool.labels, self.state.answer_count)
        names, unproven = self._usable_sources(source)
        if unproven:
            to_check = self._to_check(available, unproven, names)
            for query in islice(self._ranked(to_check, names, _CHECKS, budget, pending), _CHECKS):
                yield query
                asked = pool.units([query.index])
                available[asked], pending = False, np.append(pending, asked)
                budget -= query.cost
            # If no other source has anything left to answer, the unproven ones are used after all.
            if self._candidates(names, np.flatnonzero(available)) is None:
                names += unproven
        for part in self._parts_of_pool(available, wanted or 1):
            for query in self._ranked(part.copy(), names, wanted, budget, pending):
                budget, part[pool.span(pool.first + query.index)] = budget - query.cost, False
                yield query
            if part.any():  # The ranking did not end for lack of items.
                return

    def with_draws(
        self, ranking: Iterator[Query], budget: float, excluded: set[int], pending: set[int]
    ) -> Iterator[Query]:
        """A ranking with random draws among its exact queries, as their share falls due."""
        if not (share := self.draws.share()):
            yield from ranking
            return
        pool, queried = self.state.pool, self.state.annotations.queried
        sizes, left = np.diff(pool.offsets), self.state.unchecked_counts()
        done = sizes - left
        done[list(pending)] = sizes[list(pending)]
        worked = float(done[list({*queried, *pending})].sum())
        originals = pool.originals
        drawn, taken = float(done[self.draws.drawn()].sum()), set[int]()
        for query in ranking:
            due = drawn + sizes.mean() <= share * (worked + sizes.mean()) + 1e-9
            queries = [query]
            if due and self.sources[query.source].exact:
                item = self.draws.next(excluded | pending)
                if item is not None:
                    drawn, pending = drawn + left[item], pending | {item}
                    queries = [self._drawn(item, query), query]
            for each in queries:
                # Other words of a sentence may follow, unless all of it was asked for.
                whole = each.drawn or each.words is None
                repeated = originals[each.index] in (taken if whole else originals[list(pending)])
                if each.cost <= budget and not repeated:
                    budget -= each.cost
                    taken.add(originals[each.index])
                    queried.add(each.index)
                    exact = self.sources[each.source].exact
                    worked += exact * (len(each.words) if each.words else left[each.index])
                    yield each

    def _drawn(self, index: int, following: Query) -> Query:
        """The query for a random draw, which takes the place in the order of the one following."""
        value = None if following.value is None else float(self.values([index])[0])
        query = replace(self.suggest(index, following.source), score=following.score)
        return replace(query, value=value, calibrated_value=value, drawn=True)

    def _usable_sources(self, only: str | None) -> tuple[list[str | None], list[str | None]]:
        """The sources to buy from, and those that must wait until their answers are checked."""
        names = [name for name, each in self.sources.items() if each.for_sale]
        names = names if only is None else [only]
        if not self.state.noisy:
            return names, []
        aggregator, annotations = self.state.noisy.aggregator, self.state.annotations
        names = [name for name in names if name not in aggregator.random]
        unproven: list[str | None] = [
            name
            for name in filter(None, names)
            if self.sources[name].pay.rate
            and not aggregator.is_credible(name, annotations.count_items(name))
        ]
        trusted = [name for name in names if name not in unproven]
        return (trusted, unproven) if trusted else (names, [])

    def _to_check(self, available: BoolArray, unproven: SourceNames, by: SourceNames) -> BoolArray:
        """The units of a few random items that unproven sources answered, and the others did not.

        Even a good source is wrong on half of the most doubtful items, so those could not prove it.
        """
        pool = self.state.pool
        units: BoolArray = available & np.any([self._times(x) > 0 for x in unproven], axis=0)
        for name in by:
            units &= self._answers_left(name) == self.sources[name].repeats
        order = np.random.default_rng([self.state.seed, 9]).permutation(len(pool))
        order = order[np.isin(pool.first + order, pool.rows_of(np.flatnonzero(units)))]
        units[pool.units(order[_CHECKS:])] = False
        return units

    def _parts_of_pool(self, available: BoolArray, wanted: int) -> Iterator[BoolArray]:
        """The available units: of a very large pool, first the model's sample and then the rest."""
        pool, sample = self.state.pool, self.state.model.sample()
        if sample is None:
            yield available
            return
        size = len(available) / (len(pool.offsets) - 1)
        part, enough = np.zeros_like(available), max(_FEWEST_CANDIDATES, 4 * wanted * size)
        part[sample] = available[sample]
        while available.any():
            if np.count_nonzero(part) < enough:
                rows = np.unique(pool.rows_of(np.flatnonzero(available & ~part)))
                rows = np.random.default_rng(self.state.seed).permutation(rows)
                more = pool.units(rows[: int(10 * enough / size)] - pool.first)
                part[more] = available[more]
            available = available & ~part
            yield part
            part = np.zeros_like(part)

    def _ranked(
        self,
        available: BoolArray,
        names: SourceNames,
        wanted: int | None,
        budget: float,
        pending: IntArray,
    ) -> Iterator[Query]:
        units = np.flatnonzero(available)
        self.state.model.include(units)
        if (candidates := self._candidates(names, units)) is None:
            return
        self.state.model.include(pending)
        context = self.context(units, candidates)
        if wanted is None:
            wanted = math.ceil(min(len(candidates), budget / max(candidates.costs.mean(), 1e-300)))
        context.wanted, context.budget, context.pending = max(wanted, 1), budget, pending
        taken, calibration = np.zeros_like(available), self.calibration()
        for pick in self.strategy.picks(context):
            own = candidates.units_of(np.array([pick.candidate]))
            if not taken[own].any():  # A second answer waits until the first is known.
                taken[own] = True
                context.budget -= candidates.costs[pick.candidate]
                query = self._query(candidates, pick.candidate, pick.score, pick.value)
                self.state.annotations.queried.add(self.state.pool.row(query.index))
                value, evpi = pick.value, pick.evpi
                real = value if evpi is None else calibration.next(pick.raw_value, evpi)
                yield replace(query, calibrated_value=real)

    def calibration(self) -> ValueCalibration:
        """What turns the raw values of one ranking into calibrated ones."""
        labelled = int(np.count_nonzero(is_labelled(self.state.pool.labels)))
        for_model = self.goal.delivers_model
        skill = self.state.model.skill() if for_model else None
        return ValueCalibration(scaling_of(self.state.task, for_model), labelled, skill)

    # Candidates and their prices.

    def _times(self, source: str | None) -> IntArray:
        """How often a source has answered each unit."""
        units = self.state.annotations.answers_of(source, superseded=True).units
        return np.bincount(units, minlength=len(self.state.pool.labels))

    def _answers_left(self, name: str | None) -> IntArray:
        """How many more answers a source may give about each unit."""
        pool, annotations = self.state.pool, self.state.annotations
        left = np.broadcast_to(self.sources[name].repeats, len(pool.labels))
        if (declined := annotations.declined[name]) or annotations.size:
            left = left - self._times(name)
            left[pool.units(row - pool.first for row in declined)] = 0
        return left

    def _candidates(self, names: SourceNames, units: IntArray) -> CandidateSet | None:
        """The queries that these sources can still answer about these units, if there are any."""
        state, parts = self.state, []
        for name in names:
            source, left = self.sources[name], self._answers_left(name)
            if len(own := units[left[units] > 0]):
                noisy = None if source.exact else state.noisy
                confusion = noisy.aggregator.confusion(str(name)) if noisy else None
                asked = CandidateSource(name, confusion, left)
                parts.append(self._priced(own, asked, source.pay, state.errors_at, self.unit))
        return CandidateSet.join(parts) if parts else None

    def _priced(
        self,
        units: IntArray,
        source: CandidateSource,
        pay: Pay,
        errors_at: Callable[[IntArray], FloatArray],
        unit: Unit = "item",
    ) -> CandidateSet:
        """One source's queries about these units. Hourly pay needs their expected errors."""
        task, pool, pay = self.state.task, self.state.pool, self.state.task.check_pay(pay)
        rows = pool.rows_of(units)
        starts = np.arange(len(units)) if unit == "word" else changes(rows, -1)
        offsets = np.concatenate([starts, [len(units)]])
        sizes = offsets[1:] - starts
        words = task.query_words(sizes, pool.words[rows[starts]])
        corrections: FloatArray | float = 0.0
        if pay.timed:
            corrections = np.add.reduceat(errors_at(units), starts)
        effort, rate = pay.effort(words, corrections), float(pay.rate)
        # An empty text costs nothing when paid by the word, but must not rank as infinitely good.
        ranked = np.where(effort > 0, effort, pay.effort(1.0, 1.0))
        ranked = ranked * (rate or (_FREE_RATE if len(self.sources) > 1 else 1.0))
        return CandidateSet(units, offsets, words, rate * effort, ranked, (source,))

    def context(
        self, units: IntArray, candidates: CandidateSet | None = None, temporary: int = 0
    ) -> QueryContext:
        """What a strategy sees of these units; by default, as items to be labelled exactly.

        The last `temporary` items of the pool are no targets.
        """
        state, pool, model = self.state, self.state.pool, self.state.model
        own_labels = self.goal.delivers_labels
        rows = pool.first or len(pool) - temporary
        count = int(pool.offsets[rows])
        model.include(units)
        if pool.first or self.target_weights is not None:
            model.include(np.arange(count))
        beliefs = None
        if own_labels or state.noisy:
            beliefs = state.posterior() if own_labels else state.sample_posterior()
        probabilities = (
            beliefs if own_labels and beliefs is not None else model.sample_probabilities()
        )
        sample = model.sample()
        targets = np.arange(count) if sample is None else sample[sample < count]
        if (stand_for := model.sample_weights()) is None:
            stand_for = np.full(len(targets), count / max(len(targets), 1))
        weights = stand_for = stand_for[: len(targets)]
        if (given := self.target_weights) is not None:
            # Items that were added to a weighted pool take the mean weight.
            by_row = np.pad(given, (0, rows - len(given)), mode="mean")
            weights = np.repeat(by_row, np.diff(pool.offsets[: rows + 1]))
        if candidates is None:
            candidates = self._priced(units, CandidateSource(None), self.pay, state.errors_at)
        return QueryContext(
            task=state.task,
            model=model,
            probabilities=probabilities,
            labels=pool.labels,
            content_hashes=pool.content_hashes,
            candidates=candidates,
            pending=units[:0],
            utility=self.utility,
            uses=state.task.decisions_in(count) if self.uses is None else self.uses,
            targets=targets,
            target_weights=weights / weights.sum(),
            rank=self.rank,
            look_ahead=self.look_ahead,
            rng=np.random.default_rng([state.seed, state.answer_count]),
            wanted=1,
            budget=math.inf,
            beliefs=beliefs,
            values_own_labels=own_labels,
            targets_seen=1 / stand_for,
        )

    def _query(
        self, candidates: CandidateSet, at: int, score: float = 0.0, value: float | None = None
    ) -> Query:
        """One candidate in the user's terms."""
        pool = self.state.pool
        units = candidates.units_of(np.array([at]))
        row = int(pool.rows_of(units[:1])[0])
        span = pool.span(row)
        whole = len(units) == pool.size(row) and self.unit == "item"
        return Query(
            index=row - pool.first,
            key=pool.key(row),
            value=value,
            cost=float(candidates.costs[at]),
            score=score,
            suggestion=self.state.task.suggest(self.state.posterior(row), pool.labels[span]),
            words=None if whole else tuple((units - span.start).tolist()),
            source=candidates.sources[candidates.sources_of(np.array([at]))[0]].name,
        )

    def suggest(self, index: int, source: str | None) -> Query:
        """The suggestion and the price for one item."""
        state, pool = self.state, self.state.pool
        row, units = pool.row(index), pool.units_to_ask(index)
        own = state.posterior(row) if state.noisy else state.predictive(row)
        pay = self.pay if source is None else self.sources[source].pay
        errors, first = state.task.error_probabilities(own), pool.offsets[row]
        priced = self._priced(units, CandidateSource(source), pay, lambda at: errors[at - first])
        return self._query(priced, 0)

    # The values of given items.

    def values(self, indices: list[int]) -> FloatArray:
        """The one-step EVSI of these items; zero for one that is labelled."""
        pool = self.state.pool
        units = np.unique(pool.units(indices))
        units = units[~is_labelled(pool.labels[units])]
        by_index = np.zeros(len(pool))
        if len(units):
            context = self.context(units)
            every = np.arange(len(context.candidates))
            rows = pool.rows_of(units[context.candidates.offsets[:-1]])
            by_index[rows - pool.first] = make_estimator(context, every, exact=True).values(every)
        return by_index[indices]

    def explain(self, index: int, most: int) -> Explanation:
        """The value of an item's label, and the `most` changes of decision that add most to it."""
        pool = self.state.pool
        context = self.context(pool.units_to_ask(index))
        value, found = decision_changes(context, most)
        evpi = make_estimator(context, np.zeros(1, dtype=np.int64)).evpi
        listed = []
        for each in found:
            (row, word), asked = pool.locate(each.target), pool.locate(each.asked)[1]
            decisions = each.now, each.answer, each.then
            listed.append(Change(row, word, *decisions, each.gain, asked, key=pool.key(row)))
        return Explanation(value, listed, self.calibration().next(value, evpi))

    def errors_left(self, wanted: float) -> ErrorsLeft:
        """The errors left by the random draws, and the price of removing `wanted` of them."""
        state, sample = self.state, self.draws.sample()
        unchecked, left = state.pool.unlabelled(), state.unchecked_counts()
        unchecked[state.pool.units(np.flatnonzero(left == 0))] = False
        units = np.flatnonzero(unchecked)
        draws = int(counted_draws(sample, left)[0].sum())
        needed = min(max(FEWEST_DRAWS - draws, 0), int(np.count_nonzero(left)))
        beliefs, to_know = state.posterior(), 0.0
        if needed or not len(units):
            guess = float(state.task.error_probabilities(beliefs[units]).sum())
            expected, low, high = guess, 0.0, float(len(units))
        else:
            expected, low, high = estimate_errors(sample, item_errors(state))
        if needed:
            priced = self._priced(units, CandidateSource(None), self.pay, state.errors_at)
            to_know = needed * float(priced.costs.mean())
        state.copies.close(unchecked, units[:0])
        removable, cost = self._removal(min(wanted, expected), beliefs, np.flatnonzero(unchecked))
        return ErrorsLeft(expected, removable, cost, low, high, not needed, draws, needed, to_know)

    def _removal(self, wanted: float, beliefs: FloatArray, units: IntArray) -> tuple[float, float]:
        """How many errors the cheapest answers should remove, up to `wanted`, and their price.

        It counts what each answer says of its own item, and nothing that the model would learn.
        """
        task = self.state.task
        if (candidates := self._candidates(self._usable_sources(None)[0], units)) is None:
            return 0.0, 0.0
        by_unit = np.zeros(len(candidates.units))
        for source, own in candidates.by_source(
            candidates.unit_sources(np.arange(len(candidates)))
        ):
            by_unit[own] = errors_removed(task, beliefs, candidates.units[own], source)
        gains = candidates.total(by_unit)
        # A candidate adds only what it removes beyond those that are cheaper per error.
        best: dict[int, float] = {}
        steps = [(0.0, 0.0)]
        for at in np.argsort(-candidates.per_cost(gains), kind="stable").tolist():
            unit = int(candidates.units[candidates.offsets[at]])
            if gains[at] > (before := best.get(unit, 0.0)):
                steps.append((gains[at] - before, candidates.costs[at]))
                best[unit] = gains[at]
        found: FloatArray = np.array(steps)
        found[1:] = found[1:][np.argsort(found[1:, 1] / found[1:, 0], kind="stable")]
        removed, spent = found.cumsum(axis=0).T
        removable = min(wanted, float(removed[-1]))
        return removable, float(np.interp(removable, removed, spent))

    # Items from outside the pool.

    def consider(self, item: Any, budget: float, to_come: int | None) -> Verdict:
        """Whether one item of a stream is worth its price, beside a sample of the pool."""
        pool = self.state.pool
        has_record = len(pool.labelled()) >= FEWEST_LABELS
        learnability = self.calibration().learnability if has_record else 1.0
        with self.state.temporary_items(synthesis.alone(item)) as added:
            others = pool.sample(streams.COMPARED_WITH, self.state.seed, before=len(pool) - 1)
            context = self.context(np.concatenate([others, pool.units(added)]), temporary=1)
            value, worth, reason = streams.judge(context, budget, to_come, learnability)
            query = self._query(context.candidates, len(context.candidates) - 1)
        return Verdict(item, value, query.cost, query.suggestion, worth, reason)

    def synthesize(self, given: Any, bounds: ArrayLike | None) -> Proposal:
        """The best of the given items, or the best row that a search finds within the bounds."""
        pool = self.state.pool
        if (given is None) == (bounds is None):
            raise InputError("synthesize needs either candidates or bounds, and not both")
        rng = np.random.default_rng([self.state.seed, len(pool.labelled())])
        if bounds is None:
            items = synthesis.gather(given(rng) if callable(given) else given)
        else:
            pool.task.check_bounds()
            box = by_name("bounds", bounds, pool.columns)
            items = synthesis.search(box, lambda rows: self._score_new(rows)[0], rng)
        _, query = self._score_new(items)
        item = synthesis.item_at(items, query.index - len(pool))
        return Proposal(item, query.value or 0.0, query.cost, query.suggestion)

    def _score_new(self, items: Any) -> tuple[FloatArray, Query]:
        """The scores of items from outside the pool, and a query for the best of them."""
        with self.state.temporary_items(items) as added:
            context = self.context(self.state.pool.units(added), temporary=len(added))
            every = np.arange(len(context.candidates))
            estimator = make_estimator(context, every, whole=True)
            values = estimator.values(every)
            scores = context.scores(values, every) if values.any() else estimator.influence(every)
            best = int(scores.argmax())
            return scores, self._query(context.candidates, best, value=float(values[best]))
