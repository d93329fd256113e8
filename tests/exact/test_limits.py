"""Searches that are cut short, and input that is refused."""

import _thread
import signal
import threading

import numpy as np
import pytest

from labelworth import InputError, exact
from labelworth.coopt import (
    BinaryClassification,
    Classification,
    History,
    IndependentMetric,
    interaction_values,
    plan,
)

MODEL = BinaryClassification(6, range(4))
ENDLESS = 60


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "limit",
    [
        {"time_limit": 0},
        {"time_limit": 0.05},
        {"memory_limit": 0},
        {"memory_limit": 200_000},
        {"progress": lambda progress: progress.horizon < 4},
    ],
)
def test_a_limit_gives_the_exact_answer_to_a_smaller_budget(limit, threads):
    result = plan(MODEL, History(), ENDLESS, threads=threads, **limit)
    assert not result.exact
    assert 1 <= result.horizon < ENDLESS
    smaller = plan(MODEL, History(), result.horizon)
    assert (result.value, result.interaction) == (pytest.approx(smaller.value), smaller.interaction)


def test_every_kind_of_search_says_when_it_was_cut_short():
    assert not interaction_values(MODEL, History(), ENDLESS, time_limit=0).exact
    posterior = exact.Dirichlet(np.ones((20, 3)))
    values = exact.evsi(posterior, look_ahead=9, time_limit=0)
    assert (values.exact, values.horizon, values.value) == (False, 1, exact.evsi(posterior).value)
    taught = exact.teaching_set(posterior, [0] * 20, size=9, time_limit=0)
    assert (taught.exact, len(taught.items)) == (False, 1)


def test_progress_reports_ever_larger_budgets():
    reports = []
    result = plan(MODEL, History(), 7, progress=reports.append)
    assert len(reports) > 1
    assert [r.horizon for r in reports] == sorted(r.horizon for r in reports)
    assert (reports[-1].horizon, reports[-1].value) == (7, result.value)


def test_an_error_in_progress_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        plan(MODEL, History(), ENDLESS, progress=lambda _: 1 / 0)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_search(threads):
    # A shell starts its background jobs with Ctrl+C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only run because the search has released the GIL.
    timer = threading.Timer(0.2, _thread.interrupt_main)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            plan(MODEL, History(), ENDLESS, threads=threads)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


def test_a_search_too_deep_for_the_stack_is_cut_short():
    result = exact.evsi(exact.Dirichlet([[1]]), look_ahead=10**6, threads=2)
    assert (result.exact, result.horizon) == (False, 1000)


TINY = BinaryClassification(1, ["t"])
BOTH = History([("a", "t", 0), ("b", "t", 1)])


def test_nothing_is_left_once_every_interaction_is_evaluated():
    result = plan(TINY, BOTH, 5)
    assert (result.value, result.interaction, result.exact) == (0, None, True)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: plan(MODEL, History([("a", "t9", 1)]), 1), "unknown test 't9'"),
        (lambda: MODEL.best_output(History([("a", 0, 2)])), "'a', test 0: the value 2 is not"),
        (lambda: IndependentMetric(1, ["t"], [0, 1]).best_output(BOTH), "2 solutions, but only 1"),
        (lambda: IndependentMetric(2, ["t"], [0, 2]).best_output(BOTH), "value 1 is not"),
        (lambda: TINY.best_output(History([*BOTH, ("c", "t", 0)])), "3 solutions, but only 2"),
        (lambda: TINY.best_output(History([("a", "t", 0), ("b", "t", 0)])), "only 1 functions"),
        (lambda: TINY.expected_quality(BOTH, None), "all 2 solutions"),
        (lambda: TINY.expected_error(BOTH, "t"), "already evaluated"),
        (lambda: plan(MODEL, History(), -1), "budget"),
        (lambda: plan(MODEL, History(), np.nan), "budget"),
        (lambda: plan(MODEL, History(), 1.5), "whole number"),
        (lambda: plan(MODEL, [("a", 0, 1)], 1), "must be a History"),
        (lambda: plan(History(), MODEL, 1), "the model must be"),
        (lambda: plan(MODEL, History(), 1, time_limit=np.nan), "time_limit"),
        (lambda: plan(MODEL, History(), 1, memory_limit=-1), "memory_limit"),
        (lambda: plan(MODEL, History(), 1, threads=0), "threads"),
        (lambda: BinaryClassification(0, ["t"]), "inputs"),
        (lambda: BinaryClassification(10**30, ["t"]), "less than 2"),
        (lambda: BinaryClassification(1, ["t", "u"]), "no more tests than"),
        (lambda: BinaryClassification(3, ["t", "t"]), "more than once"),
        (lambda: BinaryClassification(3, []), "empty"),
        (lambda: Classification(3, ["t"], classes=1), "classes"),
        (lambda: IndependentMetric(0, ["t"], [0, 1]), "solutions"),
        (lambda: IndependentMetric(2, ["t"], []), "at least one"),
        (lambda: IndependentMetric(2, ["t"], [0, np.nan]), "NaN"),
        (lambda: IndependentMetric(2, ["t"], [1, 1]), "distinct"),
        (lambda: IndependentMetric(2, ["t"], [0, 1], quality="best"), "'worst'"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def worth(tree, model, history):
    """What following a policy is really worth."""
    if tree.interaction is None:
        return model.expected_quality(history, tree.output)
    total = 0.0
    for value, (probability, rest) in tree.branches.items():
        longer = history.copy()
        longer.add(*tree.interaction, value)
        total += probability * worth(rest, model, longer)
    return total


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_within_a_tolerance_keeps_its_bound(seed):
    rng, history = np.random.default_rng(seed), History()
    model = Classification(int(rng.integers(12, 16)), range(4), 2 + seed % 2)
    for cell in rng.permutation(12)[: rng.integers(7)].tolist():
        history.add(f"s{cell // 4}", cell % 4, int(rng.integers(2)))
    best, near = plan(model, history, 5), plan(model, history, 5, tolerance=0.1)
    assert 0 < near.bound <= 0.1
    assert (near.exact, near.horizon) == (False, 5)
    assert abs(near.value - best.value) <= near.bound
    assert -1e-12 <= worth(near.tree(), model, history) - best.value <= near.bound


def test_a_tolerance_that_cannot_be_proven_gives_the_exact_plan():
    assert plan(MODEL, History(), 4, tolerance=1e-9) == plan(MODEL, History(), 4)
    with pytest.raises(InputError, match="tolerance"):
        plan(MODEL, History(), 4, tolerance=-1)
