"""`optimize`, and `Search`: the ask/tell loop that runs the mechanisms within the budget."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, get_args

import numpy as np

from labelworth.coopt.budget import Budget, Costs, SearchBudget
from labelworth.coopt.coevolution import Coevolution
from labelworth.coopt.exploration import (
    UCB,
    Exploration,
    FullEvaluation,
    Planned,
    RandomTests,
    Skill,
    SuccessiveHalving,
)
from labelworth.coopt.metrics import Quality
from labelworth.coopt.outputs import Archive, Bayes, BayesEstimates, Greedy, Output
from labelworth.coopt.result import Result, as_quality, summarise_check
from labelworth.coopt.saving import SavedHistory
from labelworth.coopt.spaces import UNBOUNDED, Space
from labelworth.coopt.state import Batch, SearchState
from labelworth.errors import InputError, listing
from labelworth.exact.limits import check_whole

EXPLORATIONS: dict[str, Callable[[], Exploration]] = {
    "skill": Skill,
    "planner": Planned,
    "full": FullEvaluation,
    "random": RandomTests,
    "halving": SuccessiveHalving,
    "ucb": UCB,
    "coevolution": Coevolution,
}
OUTPUTS: dict[str, Callable[[], Output]] = {"bayes": Bayes, "greedy": Greedy, "archive": Archive}

_REFUSED_BATCHES = 100
"""A mechanism that asks only for what it cannot have is stopped after this many batches."""
_REPEATS_PER_EVALUATION = 20
"""A sampler that keeps drawing the same few tests would otherwise never use up the budget."""


@dataclass(slots=True, eq=False)
class Interaction:
    """One evaluation to make."""

    solution: Any
    test: Any
    label: Any
    """What the search's `label` function gave for the test, or None if it has none."""
    _pair: tuple[int, int] = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        """`solution, test = interaction`."""
        return iter((self.solution, self.test))


class MetricError(InputError):
    """The metric raised, or gave something other than a finite number.

    Attributes:
        solution: The solution that was being evaluated.
        test: The test that it was being evaluated on.
        search: The search, with every finished evaluation. `finish` resumes it.
    """

    def __init__(self, problem: str, interaction: Interaction, search: Search) -> None:
        super().__init__(
            f"the metric {problem} for solution {interaction.solution!r:.200} and test "
            f"{interaction.test!r:.200}; every finished evaluation is "
            "kept in this error's `search`, and in the saved history if there is one"
        )
        self.solution, self.test, self.search = interaction.solution, interaction.test, search

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


def _mechanism(what: str, given: Any, table: dict[str, Any], kind: type) -> Any:
    if isinstance(given, str) and given in table:
        return table[given]()
    if isinstance(given, type) or not isinstance(given, kind):
        raise InputError(f"{what} must be one of {listing(table)} or a mechanism, not {given!r}")
    return given


class Search:
    """Finds the best solution within a budget, while you make the evaluations.

    Args:
        solutions: a list, or a `Sampled` space (a bare function of `rng` will do).
        tests: likewise.
        budget: a number of evaluations, or a `Budget`.
        seed: the same seed and values give the same search.
        quality: what makes a solution good: its `"average"`, `"sum"` or `"worst"` value.
        maximise: whether higher values are better.
        exploration: the name of an exploration mechanism, or one with settings of your own.
        output: likewise. By default Bayes, under the prior that the exploration assumes.
        check: how many tests to keep aside for a final, unbiased look at the choice.
        label: `label(test)` buys a test's label. It is called once for each test used.
        save: a file to which the history is saved as it grows. If it exists, the search resumes.
        parallel: how many evaluations you can make at once.

    Examples:
        >>> from labelworth.coopt import Search
        >>> search = Search(range(10), [2, 3, 7], budget=30)
        >>> while not search.done:
        ...     for each in search.ask():
        ...         search.tell(each, abs(each.solution - each.test))
        >>> search.result().best
        3
    """

    def __init__(
        self,
        solutions: Any,
        tests: Any,
        budget: int | Budget,
        seed: int = 0,
        *,
        quality: Quality = "average",
        maximise: bool = False,
        exploration: str | Exploration = "skill",
        output: str | Output | None = None,
        check: int = 0,
        label: Callable[[Any], Any] | None = None,
        save: str | os.PathLike[str] | None = None,
        parallel: int = 1,
    ) -> None:
        self.budget = Budget.of(budget)
        self.label, self.parallel = label, check_whole("parallel", parallel, 1)
        self._exploration = _mechanism("exploration", exploration, EXPLORATIONS, Exploration)
        if output is None:
            output = self._exploration.output if isinstance(self._exploration, Planned) else Bayes()
        self._output: Output = _mechanism("output", output, OUTPUTS, Output)
        self._check = check_whole("check", check)
        streams = np.random.default_rng(check_whole("seed", seed)).spawn(3)
        solutions = Space("solutions", solutions, streams[0], distinct=True)
        tests = Space("tests", tests, streams[1], distinct=False)
        self._limits = SearchBudget.of(self.budget, solutions)
        self._check_arguments(solutions, tests, quality)
        self._state = SearchState(
            solutions,
            tests,
            self._limits.reserving(self._check, self._output.share),
            prices=self.budget,
            quality=quality,
            sign=1 if maximise else -1,
            held_out=self._check,
            parallel=self.parallel,
            rng=streams[2],
        )
        self._check_prices()
        # These three are keyed by a test's original, so that equal tests are paid for once.
        self._values: dict[tuple[int, int], float] = {}
        self._labels: dict[int, Any] = {}
        self._handed_out: set[tuple[int, int]] = set()
        self._spent: Counter[str] = Counter()
        self._charged = Decimal(0)
        self._queue: deque[tuple[int, int]] = deque()
        self._stage, self._seconds = "exploration", 0.0
        self._refusals = self._repeats = 0
        self._validated: Batch = []
        self._chosen: tuple[int, float, tuple[float, float]] | None = None
        self._check_gains: list[float] = []
        self._saved = None if save is None else SavedHistory(save, solutions, tests)
        if self._saved is not None:
            self._resume(self._saved)
        self._batches = self._stages()

    @property
    def done(self) -> bool:
        """Whether every evaluation that the search wants and can pay for has been told."""
        return self._next_pair() is None and not self._handed_out

    @property
    def costs(self) -> Costs:
        """What has been spent so far."""
        spent, labels = self._spent, len(self._state.labelled)
        money = self._charged + labels * self._limits.per_label
        return Costs(
            spent["exploration"], spent["output"], spent["check"], labels, money, self._seconds
        )

    def ask(self, n: int | None = None) -> list[Interaction]:
        """Hand out evaluations to make.

        Args:
            n: The most to hand out; by default, all that can be made at once.

        Returns:
            Interactions, each with a `solution`, a `test` and a `label`. There are none when the
            search is done, or needs the outstanding values to go on.
        """
        state, asked = self._state, list[Interaction]()
        most = UNBOUNDED if n is None else check_whole("n", n)
        try:
            while len(asked) < most and (pair := self._next_pair()) is not None:
                solution, test = pair[0], state.tests.original[pair[1]]
                member = state.tests.members[test]
                if self.label is not None and test not in self._labels:
                    self._labels[test] = self.label(member)
                    state.labelled.add(test)
                    if self._saved is not None:
                        self._saved.write({"test": test, "label": self._labels[test]})
                self._queue.popleft()
                state.labelled.add(test)
                state.used.add(pair[1])
                state.pay(solution)
                self._handed_out.add((solution, test))
                label = self._labels.get(test)
                asked.append(Interaction(state.solutions.members[solution], member, label, pair))
        except BaseException:
            for interaction in reversed(asked):
                self.release(interaction)
            raise
        return asked

    def tell(self, interaction: Interaction, value: float) -> None:
        """Report the metric's value.

        Args:
            interaction: One that `ask` handed out.
            value: A finite number. If it is refused, the interaction stays outstanding.
        """
        key = self._outstanding(interaction)
        try:
            number = math.nan if isinstance(value, (str, bytes)) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            raise MetricError(f"gave {value!r:.60}, not a finite number,", interaction, self)
        solution, test = interaction._pair
        self._handed_out.remove(key)
        self._values[key] = number
        self._spent[self._stage] += 1
        self._charged += self._state.price(solution)
        self._record(solution, test, number)
        if self._saved is not None:
            entry = {"solution": solution, "test": test, "value": number, "for": self._stage}
            self._saved.write(entry)

    def release(self, interaction: Interaction) -> None:
        """Hand back an evaluation that was not made. It costs nothing, and is asked for again."""
        self._handed_out.remove(self._outstanding(interaction))
        self._state.pay(interaction._pair[0], -1)
        self._queue.appendleft(interaction._pair)

    def result(self) -> Result:
        """The choice as things stand. It may be asked for at any time."""
        state = self._state
        best, estimate, interval = self._chosen or self._choose()
        check = summarise_check(state, self._check_gains) if self._check_gains else None
        member, length = state.solutions.members[best], len(state.evaluations)
        return Result(member, estimate, interval, check, self.costs, state, length)

    def _check_arguments(self, solutions: Space, tests: Space, quality: str) -> None:
        if quality not in get_args(Quality):
            raise InputError(
                f"quality must be one of {listing(get_args(Quality))}, not {quality!r}"
            )
        if quality == "sum" and tests.is_sampled:
            raise InputError("sampled tests have no sum; use quality='average'")
        check, limits = self._check, self._limits
        if check >= tests.size or not limits.allows(check, check, check * limits.highest_price):
            raise InputError(
                f"check={self._check} must be less than the number of tests, and fit {self.budget}"
            )
        if solutions.is_sampled and limits.most_evaluations() == UNBOUNDED:
            raise InputError(
                "sampled solutions never run out, so the budget must limit evaluations"
            )

    def _check_prices(self) -> None:
        """A few expensive solutions would otherwise leave most of the cheap ones untried."""
        state, budget = self._state, self._state.budget
        if budget.money is None or budget.lowest_price == budget.highest_price:
            return
        affordable = state.can_pay(budget.highest_price, buys_label=True)
        if state.allowance < state.solutions.size or not affordable:
            most_expensive = max(state.solutions.listed, key=self.budget.solution_price)
            raise InputError(
                "where prices differ, the budget must pay for one evaluation of each solution; "
                f"raise it, or leave some out, such as {most_expensive!r:.60}, which costs "
                f"{budget.highest_price}"
            )

    def _resume(self, saved: SavedHistory) -> None:
        state = self._state
        for entry in saved.replay():
            test = state.tests.original[entry["test"]]
            state.labelled.add(test)
            if "label" in entry:
                self._labels[test] = entry["label"]
            elif (key := (entry["solution"], test)) not in self._values:
                self._values[key] = entry["value"]
                self._spent[entry["for"]] += 1
                state.pay(entry["solution"])
                self._charged = state.charged
                # The later stages ask again for theirs, which must not influence exploration.
                if entry["for"] == "exploration":
                    state.add(entry["solution"], entry["test"], entry["value"])

    def _outstanding(self, interaction: Interaction) -> tuple[int, int]:
        if isinstance(interaction, Interaction):
            (solution, test), original = interaction._pair, self._state.tests.original
            if test < len(original) and (key := (solution, original[test])) in self._handed_out:
                return key
        raise InputError(
            f"{interaction!r:.200} is not outstanding: answer each interaction from ask() once"
        )

    def _record(self, solution: int, test: int, value: float) -> None:
        if self._stage == "check":
            self._check_gains.append(self._state.sign * value)
        else:
            self._state.add(solution, test, value)

    def _next_pair(self) -> tuple[int, int] | None:
        """The first queued pair that must be paid for and can be. Known ones are entered free."""
        state, queue = self._state, self._queue
        while True:
            if not queue:
                if self._handed_out or (batch := next(self._batches, None)) is None:
                    return None
                queue.extend(batch)
                continue
            solution, test = queue[0]
            if not (0 <= solution < len(state.solutions) and 0 <= test < len(state.tests)):
                self._reveal(solution, test)
            original = state.tests.original[test]
            if (solution, original) in self._handed_out:
                return None
            if (known := self._values.get((solution, original))) is not None:
                if test not in state.rows[solution]:
                    self._record(solution, test, known)
                    self._repeats += state.tests.is_sampled
            elif (test in state.used or len(state.used) < state.test_limit) and state.can_pay(
                state.price(solution), buys_label=original not in state.labelled
            ):
                return solution, test
            else:
                self._refusals += 1
            queue.popleft()

    def _reveal(self, solution: int, test: int) -> None:
        for space, number in ((self._state.solutions, solution), (self._state.tests, test)):
            if not 0 <= number < space.size or space.reveal(number + 1) <= number:
                raise InputError(f"the mechanism asked for number {number} of too few {space.what}")

    def _stages(self) -> Iterator[Batch]:
        state = self._state
        yield from self._explore()
        self._stage, state.budget = "output", self._limits.reserving(self._check)
        self._validated = self._output.validation(state)
        yield self._validated
        self._chosen = self._choose()
        self._stage, state.budget, state.test_limit = "check", self._limits, UNBOUNDED
        yield [(self._chosen[0], test) for test in state.unused_tests(self._check)]

    def _explore(self) -> Iterator[Batch]:
        state, refused = self._state, 0
        batches = iter(self._exploration.batches(state))
        while (
            state.can_pay(state.budget.lowest_price)
            and refused < _REFUSED_BATCHES
            and self._repeats <= _REPEATS_PER_EVALUATION * (state.paid + 50)
        ):
            started = time.perf_counter()
            batch = next(batches, None)
            self._seconds += time.perf_counter() - started
            if batch is None:
                return
            refusals, length = self._refusals, len(state.evaluations)
            yield batch
            stuck = self._refusals > refusals and len(state.evaluations) == length
            refused = refused + 1 if stuck else 0

    def _choose(self) -> tuple[int, float, tuple[float, float]]:
        estimates = BayesEstimates(self._state)
        best = self._output.choose(self._state, self._validated, estimates)
        return best, *as_quality(self._state, estimates.of(best))


Metric = Callable[..., Any]

_PARALLEL = 32


def optimize(
    metric: Metric,
    solutions: Any,
    tests: Any,
    budget: int | Budget = 5000,
    seed: int = 0,
    *,
    quality: Quality = "average",
    maximise: bool = False,
    exploration: str | Exploration = "skill",
    output: str | Output | None = None,
    check: int = 0,
    label: Callable[[Any], Any] | None = None,
    save: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    parallel: int | None = None,
) -> Result:
    """Find the solution of best quality with few evaluations (test-based co-optimisation).

    Args:
        metric: `metric(solution, test)` gives a finite number. It is never called twice for one
            pair. With a `label` function it is called as `metric(solution, test, label)`.
        solutions: A list, or a `Sampled` space.
        tests: A list, or a `Sampled` space.
        budget: A number of evaluations, or a `Budget`.
        seed: The same seed and values give the same search.
        quality: A solution's `"average"`, `"sum"` or `"worst"` value over all tests.
        maximise: Whether higher values are better.
        exploration: `"skill"`, `"planner"`, `"full"`, `"random"`, `"halving"`, `"ucb"`,
            `"coevolution"`, or a mechanism object.
        output: `"bayes"` (the default), `"greedy"`, `"archive"`, or a mechanism object.
        check: How many tests to hold out for an unbiased estimate of the choice's quality.
        label: `label(test)` buys a test's label. It is called once for each test used.
        save: A file to which the history is saved as it grows. If it exists, the search resumes.
        executor: A `concurrent.futures` executor or a Dask client to evaluate on.
        parallel: How many evaluations run at once; with an executor, 32 by default.

    Returns:
        The chosen solution, its estimated quality, a ranking of all, and what was spent.

    Raises:
        MetricError: The metric raised, or gave no finite number. `finish(error.search, metric)`
            resumes, as does calling `optimize` again with the same `save`.

    Examples:
        >>> from labelworth.coopt import optimize
        >>> result = optimize(lambda guess, case: abs(guess - case), range(10), [2, 3, 7])
        >>> result.best, round(result.estimate, 2)
        (3, 1.67)
    """
    if not callable(metric):
        raise InputError(f"metric must be a function of a solution and a test, not {metric!r:.60}")
    if parallel is None:
        parallel = 1 if executor is None else _PARALLEL
    search = Search(
        solutions,
        tests,
        budget,
        seed,
        quality=quality,
        maximise=maximise,
        exploration=exploration,
        output=output,
        check=check,
        label=label,
        save=save,
        parallel=parallel,
    )
    return finish(search, metric, executor)


def finish(search: Search, metric: Metric, executor: Any = None) -> Result:
    """Make a search's remaining evaluations.

    Args:
        search: A new search, or the one that a `MetricError` holds.
        metric: As for `optimize`.
        executor: A `concurrent.futures` executor or a Dask client to evaluate on.

    Returns:
        The search's result.

    Examples:
        >>> from labelworth.coopt import Search, finish
        >>> finish(Search(range(10), [2, 3, 7], budget=30), lambda s, t: abs(s - t)).best
        3
    """
    if executor is None:
        while asked := search.ask(1):
            _tell_or_release(search, asked[0], metric, *_arguments(search, asked[0]))
    elif hasattr(executor, "get_executor"):
        _distribute(search, metric, executor.get_executor(pure=False))
    elif hasattr(executor, "submit"):
        _distribute(search, metric, executor)
    else:
        raise InputError(f"executor must be a concurrent.futures executor, not {executor!r:.60}")
    return search.result()


def _arguments(search: Search, interaction: Interaction) -> tuple[Any, ...]:
    pair = (interaction.solution, interaction.test)
    return pair if search.label is None else (*pair, interaction.label)


def _tell_or_release(
    search: Search, interaction: Interaction, evaluate: Metric, *arguments: Any
) -> None:
    """Tell the search the value, or hand the interaction back and raise."""
    try:
        value = evaluate(*arguments)
    except BaseException as error:
        search.release(interaction)
        if isinstance(error, Exception):
            raise MetricError(f"raised {error!r:.200}", interaction, search) from error
        raise
    try:
        search.tell(interaction, value)
    except MetricError:
        search.release(interaction)
        raise


def _distribute(search: Search, metric: Metric, executor: Executor) -> None:
    """Results are told as they arrive. After an error, those under way are still waited for."""
    running: dict[Future[Any], Interaction] = {}
    try:
        while True:
            while len(running) < search.parallel and (asked := search.ask(1)):
                try:
                    running[executor.submit(metric, *_arguments(search, asked[0]))] = asked[0]
                except BaseException:
                    search.release(asked[0])
                    raise
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                _tell_or_release(search, running.pop(future), future.result)
    finally:
        for future in [future for future in running if future.cancel()]:
            search.release(running.pop(future))
        for future, interaction in running.items():
            # The first error is the one reported; others are asked for again on resuming.
            with contextlib.suppress(MetricError):
                _tell_or_release(search, interaction, future.result)
