"""The exact planner beside the reference in fractions, and beside the paper's cubic method.

    python -m benchmarks.speed_planner           # under a minute
    python -m benchmarks.speed_planner --deep    # the deepest budgets; several minutes

Times are CPU seconds on one thread. A wrong answer ends the run with an error.
"""

import argparse
import multiprocessing
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from labelworth.coopt import BinaryClassification, Budget, History, IndependentMetric, plan
from tests.exact import known_values
from tests.exact.domains import best_choices, history_of, random_table
from tests.reference import popovici, priced

CUBIC_SAMPLE = 10_000


def table(header, rows):
    print(f"| {header} |\n|{' --- |' * (header.count('|') + 1)}")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def seconds(work, repeats=1):
    """The least CPU time of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def reference_seconds():
    taken, value = seconds(lambda: popovici.optimal_value(popovici.Classification(6, 4), (), 6))
    popovici.forget()
    assert abs(search(6, 4, 6).value - value) < 1e-12
    return taken


def search(inputs, tests, budget, **options):
    return plan(BinaryClassification(inputs, range(tests)), History(), budget, threads=1, **options)


def known():
    groups = {name: known_values.comparisons(name) for name in known_values.CASES}
    groups["Look-ahead"] = known_values.look_ahead_comparisons()
    for name, comparisons in groups.items():
        errors = [abs(computed - value) for _, value, computed in comparisons]
        assert max(errors) < 1e-12, name
        yield name, len(errors), f"{max(errors):.0e}"


def large_domains():
    # The reference runs at m = 200. Differences between values are polynomials in 2^m with small
    # coefficients, so its choices are the right ones for each m below.
    reference, random = popovici.Classification(200, 3), Random(0)
    outputs, steps = [], []
    for _ in range(100):
        rows = random_table(random, reference, random.randint(4, 14))
        outputs.append(
            (rows, best_choices(reference, popovici.expected_qualities(reference, rows)))
        )
    for budget in (1, 2, 3, 4):
        for _ in range({1: 20, 2: 10, 3: 3, 4: 1}[budget]):
            rows = random_table(random, reference, 3 if budget == 4 else 5)
            right = best_choices(reference, popovici.interaction_values(reference, rows, budget))
            steps.append((rows, budget, right))
    popovici.forget()
    for inputs in (100, 2000, 10**6):
        model = BinaryClassification(inputs, range(3))
        assert model.best_output(History(known_values.NEAR_TIE)) == "b"
        good = sum(model.best_output(history_of(rows)) in right for rows, right in outputs)
        start = time.process_time()
        chosen = sum(
            plan(model, history_of(rows), budget, threads=1).interaction in right
            for rows, budget, right in steps
        )
        taken = time.process_time() - start
        assert (good, chosen) == (len(outputs), len(steps))
        yield (
            f"{inputs:,}",
            f"{good} of {len(outputs)}",
            f"{chosen} of {len(steps)}",
            f"{taken:.3f}",
        )


def budgets():
    slow = reference_seconds()
    yield "Reference, budget 6", f"{slow:.2f}", ""
    taken, _ = seconds(lambda: search(6, 4, 6), 20)
    yield "Budget 6", f"{taken:.5f}", f"{slow / taken:,.0f} times faster"
    taken, result = seconds(lambda: search(6, 4, 12), 2)
    assert result.exact
    yield "Budget 12", f"{taken:.2f}", f"{taken / slow:.2f} of its time"


def random_history(solutions, tests, size, seed=0):
    random = np.random.default_rng(seed)
    cells = random.choice(solutions * tests, size, replace=False)
    return History.from_arrays(cells // tests, cells % tests, random.integers(2, size=size))


def growth():
    for size in (1000, 10_000, 100_000, 1_000_000):
        history = random_history(size // 10, 100, size)
        model, names = BinaryClassification(1000, range(100)), iter(range(-1, -99, -1))

        def step(history=history, model=model, names=names):
            history.add(next(names), 0, 1)
            return model.best_output(history)

        taken, _ = seconds(step, 5)
        yield f"{size:,}", f"{taken * 1e3:.2f}", f"{taken / size * 1e9:.0f}"


def cubic(program, inputs, history, assessed):
    """CPU seconds, the number of open interactions, and the best value found."""
    lines = np.column_stack(history.to_arrays()).astype(int).tolist()
    text = "".join("{} {} {}\n".format(*line) for line in lines)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [program, str(inputs), str(assessed)]
    done = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    choices, value = done.stdout.split()
    return (
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
        int(choices),
        float(value),
    )


def one_step(folder):
    program = Path(folder) / "cubic_choice"
    source = Path(__file__).with_name("cubic_choice.rs")
    subprocess.run(["rustc", "--edition=2021", "-Copt-level=3", source, "-o", program], check=True)
    small = random_history(20, 8, 60)
    ours = plan(BinaryClassification(9, range(9)), small, 1).value
    assert abs(cubic(program, 9, small, 10**6)[2] - ours) < 1e-12
    for solutions, tests in [(1000, 998), (300, 300), (150, 150), (500, 40), (105, 105)]:
        history, model = (
            random_history(solutions, tests, 10_000),
            BinaryClassification(1000, range(tests + 1)),
        )
        start_up, choices, _ = cubic(program, 1000, history, 0)
        sample = cubic(program, 1000, history, CUBIC_SAMPLE)[0] - start_up
        slow = sample * choices / min(choices, CUBIC_SAMPLE)
        # The planner is quickest where the leader cannot be overtaken, so take its worst case.
        histories = [random_history(solutions, tests, 10_000, seed) for seed in range(10)]
        taken = max(seconds(partial(plan, model, history, 1), 3)[0] for history in histories)
        yield (
            f"{solutions} by {tests}",
            f"{slow:.2f}",
            f"{taken * 1e3:.1f}",
            f"{slow / taken:,.0f}",
        )


def deep_search(inputs, tests, budget, allowed):
    """Runs in a process of its own, so that its peak memory is known."""
    stop = time.process_time() + allowed
    taken, result = seconds(
        lambda: search(inputs, tests, budget, progress=lambda _: time.process_time() < stop)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        taken,
        result.exact,
        result.states,
        peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
    )


def deepest():
    slow = reference_seconds()
    yield "Reference: m = 6, 4 tests", 6, f"{slow:.1f}", "1.0", "", ""
    for inputs, tests, least in [(6, 4, 16), (30, 20, 14)]:
        budget, taken = least - 1, 0.0
        # One more step takes well over twice as long.
        while budget <= least or taken < 30:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                found = pool.apply(deep_search, (inputs, tests, budget, max(60, 20 * slow)))
            taken, exact, states, megabytes = found
            yield (
                f"m = {inputs}, {tests} tests",
                budget,
                f"{taken:.1f}" + ("" if exact else ", cut short"),
                f"{taken / slow:.1f}",
                f"{states:,}" if exact else "",
                f"{megabytes:.0f}",
            )
            if not exact:
                break
            budget += 1


def tolerances():
    """Plans within 1e-6, beside exact ones as far as those are quick."""
    for budget in (8, 11, 20, 30):
        taken, near = seconds(partial(search, 30, 20, budget, tolerance=1e-6))
        gap = f"{abs(near.value - search(30, 20, budget).value):.0e}" if budget < 12 else ""
        yield budget, f"{taken:.3f}", f"{near.bound:.0e}", gap


def priors_and_prices():
    """Each extension on ten solutions and 20 tests that they pass or fail."""
    names, tests = range(10), range(20)
    by_solution, by_test = {s: 1 + s % 3 for s in names}, {t: t % 2 for t in tests}
    beta = {"counts": [1, 4]}
    cases = {
        "Uniform": (10, {}, Budget(16)),
        "Known probabilities": (10, {"probabilities": [0.1, 0.9]}, Budget(16)),
        "One Beta prior": (10, beta, Budget(16)),
        "A Beta prior for each": (names, {"counts": {s: [1, 2 + s] for s in names}}, Budget(6)),
        "One Beta prior; solutions cost 1 to 3": (
            names,
            beta,
            Budget(money=12, per_evaluation=by_solution),
        ),
        "The same; tests add 0 or 1, labels 2": (
            names,
            beta,
            Budget(money=14, per_evaluation=by_solution, per_test=by_test, per_label=2),
        ),
    }
    for name, (solutions, prior, budget) in cases.items():
        model = IndependentMetric(solutions, tests, [0, 1], maximise=True, **prior)
        taken, result = seconds(partial(plan, model, History(), budget, threads=1))
        assert result.exact
        limit = f"{budget.money} in money" if budget.money else f"{budget.evaluations} evaluations"
        yield name, limit, f"{taken:.3f}", f"{result.states:,}"


def priced_reference():
    """A problem that the reference can solve too."""
    prices, counts = (1, 2, 3), ((1, 1), (1, 2), (2, 5))
    reference = priced.Priors(counts, True, 3, (0, 1), "sum", True)
    limits = priced.Budget(9, 3, 8, prices, (0, 0, 0), (1, 1, 1))
    slow, value = seconds(lambda: priced.optimal_value(reference, ((None,) * 3,) * 3, limits))
    model = IndependentMetric(
        range(3), range(3), [0, 1], maximise=True, counts=dict(enumerate(counts))
    )
    budget = Budget(money=8, per_evaluation=prices.__getitem__, per_label=1)
    taken, result = seconds(lambda: plan(model, History(), budget, threads=1), 5)
    assert abs(result.value - value) < 1e-12
    yield f"{slow:.2f}", f"{taken:.5f}", f"{abs(result.value - value):.0e}"


def time_limits():
    for budget in (60, 1000):
        started = time.perf_counter()
        search(100, 30, budget, time_limit=0.3)
        yield budget, f"{time.perf_counter() - started:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--deep", action="store_true", help="search for the deepest budgets")
    if parser.parse_args().deep:
        header = "Search | Budget | Seconds | Times the reference | States | Peak MB"
        table(header, deepest())
        return
    table("Known values | How many | Largest error", known())
    table("m | Best output right | Next interaction right | Seconds to plan all", large_domains())
    table("m = 6, four tests | Seconds | Against the reference", budgets())
    table("Interactions | Add one and find the best output, ms | ns per interaction", growth())
    table(
        "Budget at m = 30, 20 tests | Seconds within 1e-6 | Bound | From the exact value",
        tolerances(),
    )
    table("Budget at m = 100, 30 tests | Seconds under a limit of 0.3", time_limits())
    table("Ten solutions, 20 tests | Budget | Seconds | States", priors_and_prices())
    table("Beta priors and prices: reference, s | Planner, s | Error", priced_reference())
    if shutil.which("rustc") is None:
        print("The cubic method is skipped: rustc was not found.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        header = "Solutions by tests | Cubic method, s (extrapolated) | Planner, ms | Ratio"
        table(header, one_step(folder))


if __name__ == "__main__":
    main()
