"""How a search's budget is shared among solutions by their rank.

It is a schedule of eliminations like that of successive rejects (Audibert, Bubeck and Munos, 2010),
but steeper: a solution's number of tests falls as a power of its rank.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.coopt.state import SearchState

FINALISTS = 2
_KEPT = 0.8
"""The share of a round's solutions that go on to the next."""
_LEAD = 2
"""How many times as many tests the leaders see as the others."""
_LOWEST_RELATIVE_PRICE = 0.01


def round_sizes(solutions: int) -> Iterator[int]:
    """How many solutions take part in each round, from all of them down to the finalists."""
    while solutions > FINALISTS:
        yield solutions
        solutions = int(_KEPT * solutions)
    yield solutions


def round_counts(
    state: SearchState, ranked: list[int], decay: float, *, spend_all: bool
) -> IntArray:
    """How many tests each solution should have seen by the end of this round.

    The counts are as large as the budget allows if every solution keeps its rank in later rounds.

    Args:
        state: The search.
        ranked: The solutions of this round, best first.
        decay: The power of the rank by which the counts fall.
        spend_all: Whether to round the counts up beyond the budget, and not down.
    """
    last_rounds = np.empty(len(ranked))
    for size in round_sizes(len(ranked)):
        last_rounds[:size] = size
    prices = np.array([float(state.price(solution)) for solution in ranked])
    factors = _price_factors(state, prices)
    final = factors * ((last_rounds + 1) / (last_rounds[0] + 1)) ** -decay
    now = factors * ((len(ranked) + 1) / (last_rounds[0] + 1)) ** -decay
    now[:FINALISTS] = np.minimum(_LEAD * now, final)[:FINALISTS]
    seen = np.array([len(state.rows[solution]) for solution in ranked])
    budget, usable = state.budget, state.usable_tests()
    evaluations = np.inf if budget.evaluations is None else budget.evaluations - state.paid
    money, label = np.inf, float(budget.per_label)
    if budget.money is not None:
        money = float(budget.money - state.charged - len(state.labelled) * budget.per_label)

    def counts(scale: int, shares: FloatArray) -> IntArray:
        return np.minimum(np.maximum(scale * shares, 1), usable).astype(np.int64)

    def too_many(scale: int) -> bool:
        wanted = counts(scale, final)
        more = np.maximum(wanted - seen, 0)
        labels = max(wanted.max() - len(state.used), 0)
        return bool(more.sum() > evaluations or more @ prices + labels * label > money)

    enough = int(min((min(usable, seen.max() + evaluations) + 1) / final.min(), 2**62))
    return counts(bisect_left(range(enough), True, key=too_many) - (not spend_all), now)


def _price_factors(state: SearchState, prices: FloatArray) -> FloatArray:
    """The difference of two means is most precise for its cost with counts of 1 / sqrt(price)."""
    budget = state.budget
    if budget.money is None or budget.lowest_price == budget.highest_price:
        return np.ones(len(prices))
    label = float(budget.per_label) / FINALISTS
    least = _LOWEST_RELATIVE_PRICE * (float(budget.per_evaluation) + label)
    effective = np.maximum(prices + label, least)
    return np.asarray(np.sqrt(effective.min() / effective))
