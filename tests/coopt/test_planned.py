"""The planner as a mechanism: on uniformly random metrics it earns its exact value."""

import itertools
import statistics
from math import factorial, prod

import numpy as np
import pytest

from labelworth import InputError
from labelworth.coopt import History, IndependentMetric, optimize, plan
from labelworth.coopt.exploration import Planned


@pytest.mark.parametrize(
    ("solutions", "tests", "values", "budget", "quality", "maximise"),
    [
        (3, 2, (0, 1), 2, "sum", False),
        (3, 2, (0, 1), 4, "worst", False),
        (2, 3, (0, 1), 3, "average", True),
        (2, 2, (0, 1, 5), 2, "sum", False),
    ],
)
def test_the_mean_over_every_metric_is_the_plan_s_value(
    solutions, tests, values, budget, quality, maximise
):
    of = {"sum": np.sum, "average": np.mean, "worst": np.max}[quality]
    how = {"quality": quality, "maximise": maximise}
    earned = []
    for cells in itertools.product(values, repeat=solutions * tests):
        table = np.reshape(cells, (solutions, tests))
        result = optimize(
            table.item, range(solutions), range(tests), budget, exploration=Planned(values), **how
        )
        earned.append(float(of(table[result.best])))
    model = IndependentMetric(solutions=solutions, tests=range(tests), values=values, **how)
    assert statistics.fmean(earned) == pytest.approx(plan(model, History(), budget=budget).value)


def test_under_a_beta_prior_the_mean_over_every_metric_is_the_plan_s_value():
    earned = 0.0
    for cells in itertools.product((0, 1), repeat=6):
        table = np.reshape(cells, (2, 3))
        planner = Planned(horizon=3, counts=(1, 2))
        best = optimize(table.item, range(2), range(3), 3, quality="sum", exploration=planner).best
        # Under Beta(2, 1), a row of three with k ones has the probability (k + 1)! (3 - k)! / 60.
        ones = table.sum(axis=1).tolist()
        earned += ones[best] * prod(factorial(k + 1) * factorial(3 - k) / 60 for k in ones)
    model = IndependentMetric(2, range(3), [0, 1], counts=(1, 2))
    assert earned == pytest.approx(plan(model, History(), 3).value)


def test_a_short_horizon_serves_a_long_budget():
    result = optimize(
        lambda s, t: s != 4, range(10), range(8), budget=30, exploration="planner", check=2
    )
    assert result.best == 4
    assert result.costs.evaluations <= 30


def test_the_planner_needs_listed_tests_and_known_values():
    with pytest.raises(InputError, match="needs a list"):
        optimize(max, [0, 1], lambda rng: rng.random(), exploration="planner")
    with pytest.raises(ValueError, match="7"):
        optimize(max, [7, 7.5], range(3), exploration="planner")
