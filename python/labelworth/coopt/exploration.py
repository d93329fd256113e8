"""Exploration mechanisms: which interactions to evaluate next.

A mechanism is a generator of batches. When it is resumed, the state holds the batch's results.
The search skips pairs that are known already or that the budget cannot pay for, so no
mechanism needs to count, and each resumes from a saved history by simply starting again.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Protocol, runtime_checkable

import numpy as np

from labelworth._core.skill import SkillBelief
from labelworth.coopt.history import History
from labelworth.coopt.outputs import Bayes, unevaluated
from labelworth.coopt.planning import plan
from labelworth.coopt.schedule import FINALISTS, round_counts, round_sizes
from labelworth.coopt.spaces import UNBOUNDED
from labelworth.coopt.state import Batch, SearchState
from labelworth.errors import InputError
from labelworth.exact.limits import check_whole

_LARGEST_BATCH = 1024
_SWEEPS = 2
_WORST_CASE_CONTENDERS = 8
_WORST_CASE_GROWTH = 0.02
"""The size of a round, as a share of the history so far."""

_Wanted = list[tuple[int, int]]
"""Solutions, each with how many more tests it gets."""


@runtime_checkable
class Exploration(Protocol):
    """Anything that proposes batches. Any number below a space's size names a random member."""

    def batches(self, state: SearchState) -> Iterator[Batch]:
        """Batches of `(solution, test)` numbers, until nothing more is wanted."""


def _chunks(pairs: Iterator[tuple[int, int]]) -> Iterator[Batch]:
    while batch := list(itertools.islice(pairs, _LARGEST_BATCH)):
        yield batch


@dataclass(frozen=True)
class Skill:
    """Learns how good solutions are and how easy tests are, and narrows the field by that belief.

    Each round ranks all solutions, and brings a fifth fewer than before up to a number of tests
    that the budget sets. The two leaders go first and further, which shows which tests will be
    informative for the others. For the worst case, the leaders get the tests most likely to lower
    them instead.

    Args:
        decay: A solution's number of tests falls as this power of its rank, so a higher one spends
            more on the leaders. `python -m benchmarks.fit_selection optimize` compares settings.
    """

    decay: float = 1.5

    def __post_init__(self) -> None:
        if not 0 <= self.decay <= 4:
            raise InputError(f"decay must lie between 0 and 4, not {self.decay}")

    def batches(self, state: SearchState) -> Iterator[Batch]:
        if state.quality == "worst":
            yield from _worst_case_batches(state)
            return
        belief = _RunningBelief(state)
        # Later passes spend what is left when the finalists have seen every test.
        for repeat in itertools.count():
            before = len(state.evaluations)
            for size in round_sizes(len(state.solutions)):
                means = belief.updated().estimates(_SWEEPS)[0]
                ranked = np.argsort(-means, kind="stable")[:size].tolist()
                spend_all = repeat > 0 or size <= FINALISTS
                for wanted in self._round(state, ranked, spend_all):
                    yield _next_batch(belief.updated(), state, wanted, size)
            if len(state.evaluations) == before:
                return

    def _round(self, state: SearchState, ranked: list[int], spend_all: bool) -> list[_Wanted]:
        """How many more tests the leaders get, and then the others."""
        counts = round_counts(state, ranked, self.decay, spend_all=spend_all).tolist()
        more = [(s, count - len(state.rows[s])) for s, count in zip(ranked, counts, strict=True)]
        leaders, others = (
            [each for each in group if each[1] > 0]
            for group in (more[:FINALISTS], more[FINALISTS:])
        )
        if sum(count for _, count in leaders) < state.parallel:
            leaders, others = [], leaders + others
        return [group for group in (leaders, others) if group]


class _RunningBelief:
    """The belief about a search's entrants, which is told each evaluation once."""

    def __init__(self, state: SearchState) -> None:
        self._state, self._known = state, 0
        self._belief = SkillBelief(len(state.entrants()), state.tests.size)

    def updated(self) -> SkillBelief:
        self._belief.observe(self._state.evaluations[self._known :])
        self._known = len(self._state.evaluations)
        return self._belief


def _next_batch(belief: SkillBelief, state: SearchState, wanted: _Wanted, sharing: int) -> Batch:
    """The solutions take turns, so that a budget that runs out midway treats them alike."""
    tests = belief.next_tests(1, wanted, state.fresh_tests(), _fresh_price(state, sharing))
    turns = (
        (place / len(own), solution, test)
        for (solution, _), own in zip(wanted, tests, strict=True)
        for place, test in enumerate(own)
    )
    return [(solution, test) for _, solution, test in sorted(turns, key=itemgetter(0))]


def _fresh_price(state: SearchState, contenders: int) -> float:
    """An evaluation's cost on a new test over that on a used one, if contenders share labels."""
    budget, ratio = state.budget, 0.0
    if budget.money is not None and budget.per_label:
        ratio = float(budget.per_label / budget.per_evaluation) if budget.per_evaluation else 1e6
    if budget.labels is not None and budget.labels < state.test_limit:
        # Two budgets imply a price: the one at which both would run out together.
        ratio = max(ratio, budget.most_evaluations() / max(budget.labels, 1))
    return 1 + ratio / contenders


def _worst_case_batches(state: SearchState) -> Iterator[Batch]:
    """Every solution on two tests, then rounds that grow with the history."""
    entrants = state.entrants()
    first = min(2, max(state.allowance // (2 * len(entrants)), 1), state.usable_tests())
    yield from _chunks((solution, test) for test in range(first) for solution in entrants)
    belief, contenders = _RunningBelief(state), min(_WORST_CASE_CONTENDERS, 2 * len(entrants))
    while True:
        size = max(_WORST_CASE_GROWTH * len(state.evaluations), state.parallel)
        batch = _worst_case_batch(belief.updated(), state, contenders, math.ceil(size / contenders))
        if not batch:
            return
        yield batch


def _worst_case_batch(belief: SkillBelief, state: SearchState, contenders: int, each: int) -> Batch:
    """For the worst case: the leading solutions get the tests most likely to lower them.

    A worst value only falls, so none that is behind a fully evaluated solution can win.
    """
    means, rows = belief.estimates(1)[0].tolist(), state.rows
    worst = [min(rows[s].values(), default=math.inf) for s in range(len(means))]
    fresh = state.fresh_tests()
    complete = max(state.used, default=-1) + 1 + fresh
    ranked = sorted(range(len(means)), key=lambda s: (worst[s], means[s]), reverse=True)
    bar = max((worst[s] for s in ranked if len(rows[s]) >= complete), default=-math.inf)
    chosen = [s for s in ranked if worst[s] > bar][:contenders]
    batch: Batch = []
    assigned = 0
    for solution, (values, deviations) in zip(chosen, belief.predict(chosen), strict=True):
        used = len(values) - 1
        tests = np.delete(np.arange(used + min(each, fresh)), list(rows[solution]))
        # It loses the lead by any failure, or by a value below those of the next solutions.
        line = worst[ranked[min(contenders, len(ranked) - 1)]]
        safety = values if belief.is_pass_fail else (values - line) / np.maximum(deviations, 1e-100)
        order = np.argsort(safety[np.minimum(tests, used)], kind="stable")
        tests = tests[order[:each]]
        if _fresh_price(state, contenders) == 1 and (new := tests >= used).any():
            # One evaluation shows whether a test is hard, so each solution gets different new ones.
            tests[new] = used + (assigned + np.arange(new.sum())) % fresh
            assigned += int(new.sum())
        batch += [(solution, test) for test in tests.tolist()]
    return batch


@dataclass(frozen=True)
class FullEvaluation:
    """One solution after another, each on every test."""

    def batches(self, state: SearchState) -> Iterator[Batch]:
        tests, solution = range(state.usable_tests()), 0
        while state.solutions.reveal(solution + 1) > solution and tests:
            yield from _chunks(zip(itertools.repeat(solution), tests))
            solution += 1


@dataclass(frozen=True)
class RandomTests:
    """Every solution on the same random sample of tests, as large as the budget allows."""

    def batches(self, state: SearchState) -> Iterator[Batch]:
        entrants, tests = state.entrants(), range(state.usable_tests())
        return _chunks((solution, test) for test in tests for solution in entrants)


@dataclass(frozen=True)
class SuccessiveHalving:
    """Successive halving (Karnin et al., 2013): each round of equal cost drops the worse half."""

    def batches(self, state: SearchState) -> Iterator[Batch]:
        alive, left, seen = list(state.entrants()), float(state.allowance), 0
        for rounds in range(max(math.ceil(math.log2(len(alive))), 1), 0, -1):
            cost = _cost_of_a_test(state, alive)
            stop = min(seen + max(int(left // (rounds * cost)), 1), state.usable_tests())
            yield from _chunks((s, test) for test in range(seen, stop) for s in alive)
            left -= (stop - seen) * cost
            seen, tests = stop, list(range(stop))
            scores = {solution: state.observed(solution, tests) for solution in alive}
            alive = sorted(alive, key=scores.__getitem__, reverse=True)[: math.ceil(len(alive) / 2)]


def _cost_of_a_test(state: SearchState, solutions: list[int]) -> float:
    """How much of the allowance these solutions use on one test, by the tighter limit."""
    budget = state.budget
    if budget.money is None or budget.lowest_price == budget.highest_price:
        return len(solutions)
    money = sum(map(state.price, solutions)) + budget.per_label
    evaluations = len(solutions) / (budget.evaluations or UNBOUNDED)
    return state.allowance * max(float(money / budget.money), evaluations)


@dataclass(frozen=True)
class UCB:
    """UCB-E: the solution with the highest mean + span * sqrt(exploration / tests seen) goes next.

    The span is the range of the values so far. For the worst case the bound is the worst value.
    """

    exploration: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.exploration < math.inf:
            raise InputError(f"exploration must be zero or more, not {self.exploration}")

    def batches(self, state: SearchState) -> Iterator[Batch]:
        entrants = state.entrants()
        seen, totals = [0] * len(entrants), [0.0] * len(entrants)
        worst = [math.inf] * len(entrants)
        least, most, span = math.inf, -math.inf, 0.0

        def entry(s: int) -> tuple[float, int, int]:
            if state.quality == "worst" or not seen[s]:
                return -worst[s], seen[s], s
            return -totals[s] / seen[s] - span * math.sqrt(self.exploration / seen[s]), seen[s], s

        queue = [entry(solution) for solution in entrants]
        while queue:
            chosen = [heapq.heappop(queue)[2] for _ in range(min(state.parallel, len(queue)))]
            yield [(s, seen[s]) for s in chosen if seen[s] < state.test_limit]
            for s in chosen:
                if (gain := state.rows[s].get(seen[s])) is not None:
                    seen[s] += 1
                    totals[s] += gain
                    worst[s] = min(worst[s], gain)
                    least, most = min(least, gain), max(most, gain)
                    heapq.heappush(queue, entry(s))
            if most - least > span:
                span = most - least
                queue = sorted(entry(s) for _, _, s in queue)


@dataclass(frozen=True)
class Planned:
    """The exact planner under an `IndependentMetric`. It counts evaluations, not their prices.

    Args:
        values: the values that the metric can take.
        horizon: how many evaluations to plan for. The search is optimal if this covers the budget.
        probabilities: each value's known probability; by default they are equal.
        counts: a Dirichlet prior from which each solution learns, in place of `probabilities`.
    """

    values: Sequence[float] = (0, 1)
    horizon: int = 4
    probabilities: Sequence[float] | None = None
    counts: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_whole("horizon", self.horizon, 1)

    @property
    def output(self) -> Bayes:
        """The output mechanism that has the same prior."""
        return Bayes(self.values, self.probabilities, self.counts)

    def batches(self, state: SearchState) -> Iterator[Batch]:
        model = self.output.model(state, state.usable_tests())
        history, known = History(), 0
        while True:
            for solution, test, gain in state.evaluations[known:]:
                history.add(solution, test, state.sign * gain)
            known = len(state.evaluations)
            depth = min(self.horizon, max(state.allowance - state.paid, 1))
            interaction = plan(model, history, budget=depth).interaction
            if interaction is None:
                return
            named, test = interaction
            yield [(unevaluated(state) if named is None else named, test)]
