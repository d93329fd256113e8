"""`optimize` and `Search`, with one contract for every exploration and output mechanism."""

import itertools
import operator
import statistics
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

from labelworth import InputError
from labelworth.coopt import Budget, MetricError, Sampled, Search, finish, optimize
from labelworth.coopt.coevolution import Coevolution
from labelworth.coopt.exploration import UCB, Skill
from labelworth.coopt.outputs import Archive
from labelworth.errors import ConflictError

MECHANISMS = ["skill", "full", "random", "halving", "ucb", "coevolution"]


class Counted:
    """A metric from a table, which fails the test if it is asked anything twice."""

    def __init__(self, table, fault_at=None, fault=None):
        self.table, self.calls, self.fault_at, self.fault = table, [], fault_at, fault
        self._numbers = itertools.count()

    def __call__(self, solution, test):
        if next(self._numbers) == self.fault_at:
            self.failed = (solution, test)
            if isinstance(self.fault, BaseException):
                raise self.fault
            return self.fault
        self.calls.append((solution, test))
        return self.table[solution, test]

    @property
    def paid(self):
        assert len(set(self.calls)) == len(self.calls)
        return len(self.calls)

    @property
    def spaces(self):
        return range(self.table.shape[0]), range(self.table.shape[1])


def losses(seed=0, solutions=12, tests=150, binary=False):
    rng = np.random.default_rng(seed)
    table = rng.permutation(solutions)[:, None] / 4 + 2 * rng.normal(size=tests)
    table = table + rng.normal(size=table.shape) / 2
    return (table > 1.5) * 1.0 if binary else table


@pytest.mark.parametrize("output", ["bayes", "greedy", "archive"])
@pytest.mark.parametrize("exploration", MECHANISMS)
@pytest.mark.parametrize("quality", ["average", "worst"])
@pytest.mark.parametrize(
    "budget",
    [
        Budget(300),
        Budget(7),
        Budget(300, labels=20),
        Budget(labels=10),
        Budget(money="5.00", per_evaluation="0.01", per_label="0.1"),
    ],
    ids=repr,
)
def test_no_budget_is_exceeded_and_nothing_is_paid_twice(budget, quality, exploration, output):
    metric = Counted(losses())
    result = optimize(
        metric,
        *metric.spaces,
        budget,
        quality=quality,
        exploration=exploration,
        output=output,
        check=3,
    )
    labels = len({test for _, test in metric.calls})
    assert metric.paid <= (budget.evaluations or 1e9)
    assert labels <= (budget.labels or 1e9)
    assert result.costs.money == metric.paid * budget.per_evaluation + labels * budget.per_label
    assert result.costs.money <= (budget.money or 0)
    assert (result.costs.evaluations, result.costs.labels) == (metric.paid, labels)
    assert result.costs.check == result.check.tests == 3
    assert result.interval[0] <= result.estimate <= result.interval[1]
    checked = {test for _, test in metric.calls[-3:]}
    assert not checked & {test for _, test in metric.calls[:-3]}


@pytest.mark.parametrize("exploration", ["skill", "full", "random", "ucb"])
@pytest.mark.parametrize("quality", ["sum", "average", "worst"])
@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("binary", [False, True])
def test_an_ample_budget_gives_the_exact_answer(exploration, quality, maximise, binary):
    metric = Counted(losses(1, solutions=6, tests=20, binary=binary))
    worst = np.min if maximise else np.max
    truth = {"sum": np.sum, "average": np.mean, "worst": worst}[quality](metric.table, axis=1)
    result = optimize(
        metric, *metric.spaces, 1000, quality=quality, maximise=maximise, exploration=exploration
    )
    assert truth[result.best] == (truth.max() if maximise else truth.min())
    assert result.interval == pytest.approx((truth[result.best],) * 2)
    assert metric.paid <= 120


@pytest.mark.parametrize("exploration", ["skill", "halving", "ucb", "random"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e6, -1e12)])
def test_a_fifth_of_the_evaluations_finds_the_best_on_any_scale(exploration, scale, shift):
    metric = Counted(losses(2, tests=400) * scale + shift)
    result = optimize(metric, *metric.spaces, budget=960, exploration=exploration)
    assert result.best == metric.table.mean(axis=1).argmin()


def test_the_worst_case_is_proved_without_evaluating_everything():
    metric = Counted(losses(3, solutions=30, tests=300))
    result = optimize(metric, *metric.spaces, budget=9000, quality="worst")
    assert result.estimate == metric.table.max(axis=1).min()
    assert metric.paid < 3000


def test_one_wild_solution_does_not_blur_the_rest():
    table = losses(4, tests=400)
    table[table.mean(axis=1).argmax()] *= 1e12
    table[np.abs(table) > 1e6] **= 2
    metric = Counted(table)
    assert optimize(metric, *metric.spaces, budget=1000).best == table.mean(axis=1).argmin()


@pytest.mark.parametrize("binary", [False, True])
def test_intervals_hold_the_truth_about_as_often_as_they_say(binary):
    held, checks = [], []
    for seed in range(40):
        metric = Counted(losses(seed, solutions=6, tests=2000, binary=binary))
        result = optimize(metric, *metric.spaces, budget=300, seed=seed, check=30)
        truth = metric.table[result.best].mean()
        held.append(result.interval[0] <= truth <= result.interval[1])
        checks.append(result.check.interval[0] <= truth <= result.check.interval[1])
        assert result.interval[1] - result.interval[0] < 2 * metric.table.std()
    assert sum(held) >= 34
    assert sum(checks) >= 34


@pytest.mark.parametrize("output", ["bayes", "archive"])
@pytest.mark.parametrize("exploration", MECHANISMS)
def test_each_solution_is_paid_for_at_its_own_price(tmp_path, exploration, output):
    metric, prices = Counted(losses()), {s: Decimal(s % 4) / 100 for s in range(12)}
    how = {"exploration": exploration, "output": output, "check": 3, "save": tmp_path / "run"}
    for money in (4, 6):
        budget = Budget(money=money, per_evaluation=prices, per_test="0.001", per_label="0.01")
        result = optimize(metric, *metric.spaces, budget, **how)
        spent = (
            sum(prices[solution] for solution, _ in metric.calls) + metric.paid * budget.per_test
        )
        assert result.costs.money == spent + result.costs.labels * budget.per_label <= money
    assert exploration != "skill" or output != "bayes" or result.costs.money > Decimal("5.8")


def test_a_cheap_solution_sees_more_tests_than_its_expensive_equal():
    table = np.random.default_rng(0).normal(size=(2, 5000))
    budget = Budget(money=1100, per_evaluation={0: 1, 1: 100})
    history = optimize(table.item, range(2), range(5000), budget).history
    assert history.seen(0) == pytest.approx(10 * history.seen(1), rel=0.2)


@pytest.mark.parametrize("best_price", [1, 20])
def test_halving_shares_money_evenly_among_its_rounds(best_price):
    table = np.arange(8)[:, None] + np.random.default_rng(0).random((8, 2000))
    prices = {solution: best_price if solution < 4 else 21 - best_price for solution in range(8)}
    budget = Budget(money=2400, per_evaluation=prices)
    result = optimize(table.item, range(8), range(2000), budget, exploration="halving")
    assert result.costs.money > 0.98 * 2400
    assert result.history.seen(7) == 800 // 84
    assert result.history.seen(0) == result.history.seen(1) > 1.5 * result.history.seen(2)


@pytest.mark.parametrize(("exploration", "budget", "rows"), [("full", 300, 2), ("skill", 11, 2)])
def test_solutions_that_took_no_part_keep_their_probability(exploration, budget, rows):
    metric = Counted(losses())
    ranking = optimize(metric, *metric.spaces, budget, exploration=exploration).ranking
    assert len(ranking) == rows
    assert sum(row.probability for row in ranking) == pytest.approx(rows / 12)


@pytest.mark.parametrize("quality", ["average", "worst"])
@pytest.mark.parametrize("binary", [False, True])
def test_the_ranking_covers_every_solution(quality, binary):
    metric = Counted(losses(5, binary=binary))
    search = Search(*metric.spaces, budget=400, quality=quality)
    early = search.result()
    result = finish(search, metric)
    ranking = result.ranking
    assert sorted(row.solution for row in ranking) == list(range(12))
    assert (ranking[0].solution, ranking[0].estimate) == (result.best, result.estimate)
    assert (ranking[0].low, ranking[0].high) == result.interval
    assert sum(row.evaluations for row in ranking) == metric.paid
    assert sum(row.probability for row in ranking) == pytest.approx(1)
    truth = (np.mean if quality == "average" else np.max)(metric.table, axis=1)
    assert sum(row.low <= truth[row.solution] <= row.high for row in ranking) >= 11
    assert sum(row.probability for row in ranking if truth[row.solution] == truth.min()) > 0.4
    assert not any(row.evaluations for row in early.ranking)


def test_after_full_evaluation_the_ranking_is_exact_and_equals_share_their_probability():
    table = np.array([[0, 3], [1, 1], [2, 0], [5, 5]])
    ranking = optimize(table.item, range(4), range(2)).ranking
    assert [(row.low, row.high, row.probability) for row in ranking] == [
        (1, 1, 0.5),
        (1, 1, 0.5),
        (1.5, 1.5, 0),
        (5, 5, 0),
    ]


def test_the_seed_alone_decides_the_search():
    runs = [Counted(losses()) for _ in range(3)]
    for seed, metric in zip((5, 5, 6), runs, strict=True):
        optimize(metric, *metric.spaces, budget=200, seed=seed)
    assert runs[0].calls == runs[1].calls != runs[2].calls


@pytest.mark.parametrize("exploration", MECHANISMS)
@pytest.mark.parametrize("output", ["bayes", "greedy", "archive"])
def test_degenerate_problems(exploration, output):
    how = {"exploration": exploration, "output": output}
    nothing = optimize(lambda s, t: 1 / 0, ["a", "b"], [1], budget=0, **how)
    assert nothing.best in "ab"
    assert np.isnan(nothing.estimate)
    assert optimize(lambda s, t: t, ["a"], [4], **how).estimate == 4
    assert optimize(lambda s, t: 2, range(50), range(10**15), budget=90, **how).estimate == 2


def test_members_may_be_any_objects_and_equal_ones_are_paid_for_once():
    calls = []

    def metric(weights, case):
        calls.append((tuple(weights), case["x"]))
        return abs(weights[0] - case["x"])

    solutions = np.array([[0.0], [1.0], [1.0], [5.0]])
    result = optimize(metric, solutions, ({"x": x} for x in [5, 5, 5, 1, 0]))
    assert result.best.tolist() == [5.0]
    assert result.estimate == pytest.approx(9 / 5)
    assert len(calls) == len(set(calls)) == len(result.history) == 9


@pytest.mark.parametrize("exploration", ["skill", "halving", "ucb", "random", "coevolution"])
def test_sampled_spaces(exploration):
    solutions = Sampled(lambda rng: rng.uniform(-5, 5), lambda x, rng: x + rng.normal() / 3)
    result = optimize(
        lambda s, t: (s - t) ** 2,
        solutions,
        lambda rng: rng.normal(2, 0.5),
        2000,
        exploration=exploration,
    )
    assert result.best == pytest.approx(2, abs=0.35)


@pytest.mark.parametrize("exploration", MECHANISMS)
def test_a_sampler_with_few_members_ends_the_search(exploration):
    metric = Counted(losses(solutions=3, tests=4))
    optimize(
        metric,
        lambda rng: rng.integers(3),
        lambda rng: rng.integers(4),
        100,
        exploration=exploration,
    )
    assert 4 <= metric.paid <= 12


def test_the_pareto_set():
    metric = Counted(np.array([[0, 3], [1, 1], [3, 0], [1, 2], [1, 1], [3, 3]]))
    assert sorted(optimize(metric, *metric.spaces, exploration="full").pareto) == [0, 1, 2, 4]
    metric = Counted(metric.table)
    assert optimize(metric, *metric.spaces, exploration="full", maximise=True).pareto == [5]


def test_an_archive_is_judged_on_tests_that_exploration_never_used():
    metric = Counted(losses(tests=1000))
    result = optimize(metric, *metric.spaces, 500, exploration="random", output=Archive(4, 0.2))
    assert (result.costs.exploration, result.costs.output) == (400, 100)
    explored, validated = metric.calls[:400], metric.calls[400:]
    tests = sorted({test for _, test in validated})
    assert not {test for _, test in explored}.intersection(tests)
    archive = {solution for solution, _ in validated}
    assert result.best == min(archive, key=lambda solution: metric.table[solution, tests].sum())


def test_bayes_is_not_taken_in_by_one_lucky_test():
    class Lopsided:
        def batches(self, state):
            state.solutions.reveal(3), state.tests.reveal(60)
            names, tests = state.solutions.members, state.tests.members
            lucky = names.index("lucky")
            yield [(s, t) for s in range(3) for t in range(60) if s != lucky or tests[t] == 1]

    def metric(solution, test):
        return test % (20 if solution == "good" else 2) == 0

    problem = (metric, ["lucky", "good", "poor"], range(60))
    assert optimize(*problem, exploration=Lopsided(), output="greedy").best == "lucky"
    assert optimize(*problem, exploration=Lopsided(), output="bayes").best == "good"


def test_a_label_is_bought_once_and_survives_a_restart(tmp_path):
    bought = []

    def label(test):
        bought.append(test)
        return test % 3

    def run(budget):
        metric = lambda divisor, test, truth: test % divisor != truth  # noqa: E731
        return optimize(metric, range(2, 9), range(500), budget, label=label, save=tmp_path / "run")

    run(Budget(60, labels=10))
    result = run(Budget(money=9, per_evaluation="0.02", per_label="0.2"))
    assert result.best == 3
    assert len(bought) == len(set(bought)) == result.costs.labels > 10
    assert Decimal("8.7") < result.costs.money <= 9


@pytest.mark.parametrize(
    "fault", [ZeroDivisionError("boom"), float("nan"), float("inf"), None, "1"]
)
@pytest.mark.parametrize("threads", [0, 4])
def test_a_bad_metric_is_named_and_loses_nothing(fault, threads):
    metric = Counted(losses(), fault_at=70, fault=fault)
    with ThreadPoolExecutor(4) as pool:
        executor = pool if threads else None
        with pytest.raises(MetricError) as caught:
            optimize(metric, *metric.spaces, budget=200, executor=executor)
        error = caught.value
        assert f"solution {metric.failed[0]} and test {metric.failed[1]}" in str(error)
        assert error.search.costs.evaluations == metric.paid >= 70 - 32 * bool(threads)
        assert finish(error.search, metric, executor).costs.evaluations == metric.paid == 200


@pytest.mark.parametrize("exploration", MECHANISMS)
@pytest.mark.parametrize("stop", [50, 260, 295])
def test_an_interrupted_run_resumes_in_any_stage(tmp_path, exploration, stop):
    metric = Counted(losses(tests=400), fault_at=stop, fault=KeyboardInterrupt())
    how = {"exploration": exploration, "output": Archive(2), "check": 10, "save": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        optimize(metric, *metric.spaces, 300, **how)
    with how["save"].open("a") as file:
        file.write('{"solution": 1, "te')
    result = optimize(metric, *metric.spaces, 300, **how)
    assert 298 <= result.costs.evaluations == metric.paid <= 300
    again = optimize(lambda s, t: 1 / 0, *metric.spaces, 300, **how)
    assert (again.best, again.check, again.estimate) == (result.best, result.check, result.estimate)
    assert (
        optimize(metric, *metric.spaces, 500, seed=1, **how).costs.evaluations == metric.paid <= 500
    )


def test_bred_solutions_resume_where_they_were(tmp_path):
    solutions = Sampled(lambda rng: [rng.normal()], lambda x, rng: [x[0] + rng.normal()])
    problem = (lambda s, t: abs(s[0] - 9 - t / 50), solutions, range(40))
    optimize(*problem, 700, exploration="coevolution", save=tmp_path / "run")
    resumed = optimize(*problem, 2000, exploration="coevolution", save=tmp_path / "run")
    assert resumed.history == optimize(*problem, 2000, exploration="coevolution").history


def test_a_history_is_refused_if_it_is_not_this_problem_s(tmp_path):
    path = tmp_path / "run"
    optimize(lambda s, t: t, ["a", "b"], range(5), save=path)
    saved = path.read_text()
    with pytest.raises(InputError, match=r"line 2: the saved solution '.' is now"):
        optimize(lambda s, t: t, ["b", "a"], range(5), save=path)
    assert path.read_text() == saved
    path.write_text(saved + "[]\n")
    with pytest.raises(InputError, match="is damaged"):
        optimize(lambda s, t: t, ["a", "b"], range(5), save=path)
    path.write_text("my notes")
    with pytest.raises(InputError, match="not the saved history"):
        optimize(lambda s, t: t, ["a", "b"], range(5), save=path)
    assert path.read_text() == "my notes"


def test_two_runs_cannot_share_a_history(tmp_path):
    first, second = (Search([1, 2], [3], 5, save=tmp_path / "run") for _ in range(2))
    first.tell(first.ask(1)[0], 0)
    with pytest.raises(ConflictError, match="another run"):
        second.tell(second.ask(1)[0], 0)


def test_ask_and_tell_in_any_order():
    metric = Counted(losses())
    search = Search(*metric.spaces, budget=400, parallel=16)
    first = search.ask(1)[0]
    with pytest.raises(MetricError):
        search.tell(first, float("nan"))
    search.release(first)
    while not search.done:
        asked = search.ask()
        assert search.ask() == []
        for interaction in reversed(asked):
            search.tell(interaction, metric(*interaction))
    with pytest.raises(InputError, match="not outstanding"):
        search.tell(first, 1.0)
    assert metric.paid == 400
    assert search.result().best == metric.table.mean(axis=1).argmin()


def test_a_process_pool():
    with ProcessPoolExecutor(1) as pool:
        result = optimize(operator.add, range(8), range(50), budget=100, executor=pool)
    assert result.best == 0
    assert result.costs.evaluations == 100


def test_a_dask_client():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        result = optimize(max, range(4), range(5), executor=client)
    assert (result.best, result.estimate) == (0, statistics.fmean(range(5)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": 3}, "metric must be a function"),
        ({"solutions": []}, "solutions is empty"),
        ({"tests": 100}, r"range\(100\)"),
        ({"budget": -1}, "whole number"),
        ({"budget": 2.5}, "whole number"),
        ({"quality": "median"}, "quality must be"),
        ({"quality": "sum", "tests": lambda rng: rng.random()}, "no sum"),
        ({"exploration": "best"}, "exploration must be"),
        ({"output": Archive}, "output must be"),
        ({"budget": Budget(money=1, per_evaluation={1: 1})}, "no price for 2"),
        ({"budget": Budget(money=9, per_evaluation={1: 1, 2: 10})}, "such as 2, which costs 10"),
        ({"budget": Budget(money=9, per_evaluation={1: 6, 2: 7})}, "one evaluation of each"),
        ({"budget": Budget(money=1, per_label={1: 1, 2: 1, 3: 2})}, "each be one amount"),
        ({"solutions": lambda rng: 1, "budget": Budget(9, per_evaluation=abs)}, "needs a list"),
        ({"solutions": [[1]], "budget": Budget(9, per_evaluation={1: 1})}, "as a function"),
        ({"check": 3}, "check=3"),
        ({"executor": 4}, "executor must be"),
        ({"solutions": lambda rng: rng.random(), "budget": Budget(labels=2)}, "never run out"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        optimize(**{"metric": max, "solutions": [1, 2], "tests": [1, 2, 3], **arguments})


@pytest.mark.parametrize(
    "make",
    [
        Budget,
        lambda: Budget(money=5),
        lambda: Budget(money="lots", per_label=1),
        lambda: Skill(decay=-1),
        lambda: UCB(-1),
        lambda: Archive(share=1),
        lambda: Coevolution("kind"),
    ],
)
def test_bad_settings(make):
    with pytest.raises(InputError):
        make()
