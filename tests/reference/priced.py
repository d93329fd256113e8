"""Popovici's section 3.4 in exact fractions: a prior for each solution, and costs in one currency.

Tables are those of `popovici`. Under `Priors`, a table has a row for every solution from the start.
"""

import itertools
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

from tests.reference import popovici


@dataclass(frozen=True)
class Priors:
    """Each solution's values are drawn from its own weights, to which results add if it learns."""

    weights: tuple
    learns: bool
    tests: int
    values: tuple
    quality: str
    maximise: bool

    @property
    def solutions(self):
        return len(self.weights)

    def outcomes(self, solution, row):
        pairs = zip(self.values, self.weights[solution], strict=True)
        counts = {value: weight + self.learns * row.count(value) for value, weight in pairs}
        return [(value, Fraction(count) / sum(counts.values())) for value, count in counts.items()]

    @cache  # noqa: B019
    def expected_quality(self, solution, row):
        """Fills in the row, one draw after another."""
        if None not in row:
            worst = min if self.maximise else max
            combine = {"sum": sum, "average": lambda v: sum(v) / len(v), "worst": worst}
            return combine[self.quality]([Fraction(value) for value in row])
        at = row.index(None)
        return sum(
            probability * self.expected_quality(solution, (*row[:at], value, *row[at + 1 :]))
            for value, probability in self.outcomes(solution, row)
        )


@dataclass(frozen=True)
class Budget:
    """What is left, and the prices. The last solution's price serves all later ones."""

    evaluations: int
    labels: int
    money: Fraction
    per_evaluation: tuple
    per_test: tuple
    per_label: tuple

    def after(self, table, solution, test):
        """What is left then, or None if the evaluation cannot be paid for."""
        new = all(row[test] is None for row in table)
        own = -1 if solution is None else min(solution, len(self.per_evaluation) - 1)
        price = self.per_evaluation[own] + self.per_test[test] + new * self.per_label[test]
        left = replace(
            self,
            evaluations=self.evaluations - 1,
            labels=self.labels - new,
            money=self.money - price,
        )
        return left if min(left.evaluations, left.labels, left.money) >= 0 else None


def outcomes(model, table, solution, test):
    if isinstance(model, Priors):
        return model.outcomes(solution, table[solution])
    return model.outcomes(table, test)


def expected_qualities(model, table):
    if isinstance(model, Priors):
        return dict(enumerate(itertools.starmap(model.expected_quality, enumerate(table))))
    return popovici.expected_qualities(model, table)


def interaction_values(model, table, budget):
    return {
        (s, t): sum(
            probability * optimal_value(model, popovici.extended(model, table, s, t, value), left)
            for value, probability in outcomes(model, table, s, t)
        )
        for s, t in popovici.open_interactions(model, table)
        if (left := budget.after(table, s, t))
    }


@cache
def optimal_value(model, table, budget):
    values = interaction_values(model, table, budget) or expected_qualities(model, table)
    return popovici.best(model, values.values())
