"""Popovici's section 3 in exact fractions, written as the equations are.

A table has a row for each evaluated solution and a cell for each test, None where the two have
not met. A solution is named by its row's position, and None is one never evaluated.
"""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from functools import cache


@dataclass(frozen=True)
class Independent:
    """Section 3.2.1."""

    solutions: int
    tests: int
    values: tuple
    quality: str = "sum"
    maximise: bool = False

    def outcomes(self, table, test):
        return [(value, Fraction(1, len(self.values))) for value in self.values]

    def expected_quality(self, table, row):
        """The mean quality over every way of filling in the row."""
        worst = min if self.maximise else max
        combine = {"sum": sum, "average": lambda v: sum(v) / len(v), "worst": worst}[self.quality]
        choices = [self.values if cell is None else [cell] for cell in row]
        qualities = [combine([Fraction(v) for v in full]) for full in itertools.product(*choices)]
        return sum(qualities) / len(qualities)


@dataclass(frozen=True)
class Classification:
    """Section 3.2.2, for any number of classes."""

    inputs: int
    tests: int
    classes: int = 2
    quality = "sum"
    maximise = False

    @property
    def solutions(self):
        return self.classes**self.inputs

    def expected_error(self, table, test):
        seen = [row[test] for row in table if row[test] is not None]
        wrong = self.solutions - self.solutions // self.classes
        return Fraction(wrong - sum(seen), self.solutions - len(seen))

    def outcomes(self, table, test):
        error = self.expected_error(table, test)
        return [
            (value, probability)
            for value, probability in [(0, 1 - error), (1, error)]
            if probability
        ]

    def expected_quality(self, table, row):
        total = (self.inputs - self.tests) * Fraction(self.classes - 1, self.classes)
        for test, cell in enumerate(row):
            total += self.expected_error(table, test) if cell is None else cell
        return total


def best(model, values):
    return max(values) if model.maximise else min(values)


def candidates(model, table):
    rows = dict(enumerate(table))
    if len(table) < model.solutions:
        rows[None] = (None,) * model.tests
    return rows


def expected_qualities(model, table):
    return {s: model.expected_quality(table, row) for s, row in candidates(model, table).items()}


def observed_qualities(model, table):
    """What the greedy output goes by: each row's mean, or worst, over the tests that it has met."""
    seen = [[Fraction(cell) for cell in row if cell is not None] for row in table]
    if model.quality == "worst":
        return dict(enumerate(map(min if model.maximise else max, seen)))
    return {s: sum(cells) / len(cells) for s, cells in enumerate(seen)}


def open_interactions(model, table):
    rows = candidates(model, table).items()
    return [(s, test) for s, row in rows for test, cell in enumerate(row) if cell is None]


def extended(model, table, solution, test, value):
    row = candidates(model, table)[solution]
    row = (*row[:test], value, *row[test + 1 :])
    if solution is None:
        return (*table, row)
    return (*table[:solution], row, *table[solution + 1 :])


def interaction_values(model, table, budget):
    return {
        (solution, test): sum(
            probability
            * optimal_value(model, extended(model, table, solution, test, value), budget - 1)
            for value, probability in model.outcomes(table, test)
        )
        for solution, test in open_interactions(model, table)
    }


def optimal_value(model, table, budget):
    """Section 3.3's recursion, memoised on the sorted rows."""
    return _optimal_value(model, tuple(sorted(table, key=str)), budget)


@cache
def _optimal_value(model, table, budget):
    if budget == 0 or not open_interactions(model, table):
        return best(model, expected_qualities(model, table).values())
    return best(model, interaction_values(model, table, budget).values())


forget = _optimal_value.cache_clear


def policy_value(model, table, budget, policy):
    """`policy(model, table)` gives a probability for each interaction that it may choose."""
    if budget == 0 or not open_interactions(model, table):
        return optimal_value(model, table, 0)
    return sum(
        share
        * probability
        * policy_value(model, extended(model, table, s, t, v), budget - 1, policy)
        for (s, t), share in policy(model, table).items()
        for v, probability in model.outcomes(table, t)
    )


def full_evaluation(model, table):
    return {open_interactions(model, table)[0]: 1}


def random_interaction(model, table):
    new = model.solutions - len(table)
    counts = {(s, t): new if s is None else 1 for s, t in open_interactions(model, table)}
    return {pair: Fraction(count, sum(counts.values())) for pair, count in counts.items()}


def enumerated_quality(inputs, table, solution):
    """E(g(s)) over all ways of giving the rows distinct binary functions, in place of the urns."""
    patterns = list(itertools.product([0, 1], repeat=inputs))
    fitting = [
        [p for p in patterns if all(cell in (None, p[test]) for test, cell in enumerate(row))]
        for row in table
    ]
    worlds = [world for world in itertools.product(*fitting) if len(set(world)) == len(world)]
    return Fraction(sum(sum(world[solution]) for world in worlds), len(worlds))
