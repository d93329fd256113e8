"""Popovici's two models of an unknown metric, and what each expects after a history."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from labelworth._core import exact as _core
from labelworth.alignment import is_pandas
from labelworth.coopt.budget import Budget
from labelworth.coopt.history import History
from labelworth.coopt.priced import PricedBelief, ValuePrior
from labelworth.errors import InputError, listing
from labelworth.exact.limits import LARGEST_COUNT, check_count
from labelworth.exact.posteriors import check_array
from labelworth.utility import Name, check_names

Quality = Literal["sum", "average", "worst"]
Interaction = tuple[Name | None, Name]
"""A solution and a test. None in place of the solution is one never evaluated."""
Weights = Sequence[float] | Mapping[Name, Sequence[float]]
"""A number for each value: one list for all solutions, or a list for each by name."""


class MetricModel(ABC):
    """A prior over metrics. Wherever a solution is named, None is one never evaluated."""

    values: tuple[float, ...]
    """The values that the metric takes, in ascending order."""
    maximise = False
    quality: Quality = "sum"
    names: tuple[Name, ...] | None = None
    """The solutions' names, if the model has more than a count of them."""
    _model: _core.Model
    _interchangeable = True
    """Whether solutions never evaluated are all alike, and no result changes a solution's prior."""

    def __init__(self, solutions: int, tests: tuple[Name, ...]) -> None:
        if None in tests:
            raise InputError("None cannot name a test")
        self._solutions = solutions
        self.tests = tests
        self._known = frozenset(tests)

    def expected_quality(self, history: History, solution: Name | None) -> float:
        """E(g(s) | H). A name that the history lacks is a solution never evaluated."""
        self._check_solutions([solution], "the question")
        if self._interchangeable:
            quality = self._belief(history).expected_quality(history._record.solution_id(solution))
        else:
            quality = self._priced(history).expected_quality(solution)
        if quality is None:
            raise self._none_left(solution)
        return quality

    def best_output(self, history: History) -> Name | None:
        """The Bayes-optimal output: the best expected quality, an evaluated solution if it ties."""
        if not self._interchangeable:
            return self._priced(history).best_output()
        best: Name | None = self._model.best_output(self._checked(history))
        return best

    def greedy_output(self, history: History) -> Name | None:
        """The evaluated solution with the best mean so far, or the best worst case.

        Among equals it is the earliest. It is None only if the history is empty.
        """
        self._belief(history)
        sign = -1 if self.maximise else 1

        def loss(solution: Name) -> float:
            if self.quality == "worst":
                return max(sign * value for value in history.results(solution).values())
            return sign * history.total(solution) / history.seen(solution)

        return min(history.solutions, key=loss, default=None)

    def outcomes(self, history: History, interaction: Interaction) -> dict[float, float]:
        """The probability of each value that the interaction can have."""
        belief, (solution, test) = self._belief(history), interaction
        self._check_tests([test], "the interaction")
        self._check_solutions([solution], "the interaction")
        if (value := history.get(solution, test)) is not None:
            return {value: 1.0}
        if not history.seen(solution) and not self.unevaluated(history):
            raise self._none_left(solution)
        pairs = zip(self.values, self._probabilities(belief, history, interaction), strict=True)
        return {value: probability for value, probability in pairs if probability > 0}

    def unevaluated(self, history: History) -> int:
        """How many solutions were never evaluated, counting to 2**64 at most."""
        return self._solutions - len(history.solutions)

    def open_interactions(self, history: History) -> list[Interaction]:
        """Every interaction not yet evaluated, with None for all new solutions without names."""
        self._belief(history)
        solutions = self._candidates(history)
        return [(s, test) for s in solutions for test in self.tests if (s, test) not in history]

    @abstractmethod
    def _probabilities(
        self, belief: _core.Belief, history: History, interaction: Interaction
    ) -> list[float]:
        """The probability of each of `values` for a new interaction."""

    def _prior(self, solution: Name | None) -> ValuePrior | None:
        """The solution's own prior, if the model has such a thing."""
        return None

    def _candidates(self, history: History) -> list[Name | None]:
        """The solutions evaluated, then the others."""
        if self.names is None:
            return [*history.solutions, *([None] if self.unevaluated(history) else [])]
        return list(dict.fromkeys([*history.solutions, *self.names]))

    def _priced(self, history: History, budget: Budget | None = None) -> PricedBelief:
        self._checked(history)
        priors = {solution: self._prior(solution) for solution in self._candidates(history)}
        return PricedBelief(self._model, history, priors, self.tests, budget or Budget(0))

    def _belief(self, history: History) -> _core.Belief:
        return self._model.belief(self._checked(history))

    def _checked(self, history: History) -> _core.History:
        if not isinstance(history, History):
            raise InputError(f"the history must be a History, not a {type(history).__name__}")
        self._check_tests(history.tests, "the history")
        if self.names is not None:
            self._check_solutions(history.solutions, "the history")
        return history._record

    def _check_solutions(self, solutions: Sequence[Name | None], where: str) -> None:
        if self.names is not None and not set(self.names).issuperset(solutions):
            unknown = listing(solution for solution in solutions if solution not in self.names)
            raise InputError(
                f"{where} has the unknown solution {unknown}; the model's are {listing(self.names)}"
            )

    def _check_tests(self, tests: Sequence[Name], where: str) -> None:
        if not self._known.issuperset(tests):
            unknown = listing(test for test in tests if test not in self._known)
            raise InputError(
                f"{where} has the unknown test {unknown}; the model's are {listing(self.tests)}"
            )

    def _none_left(self, solution: Name | None) -> InputError:
        return InputError(
            f"{solution!r} would be a solution never evaluated, but all {self._solutions} "
            "solutions are in the history"
        )


class IndependentMetric(MetricModel):
    """A metric whose solutions say nothing about each other, and whose tests are all alike.

    By default every interaction is equally likely to have any of `values`, as in Popovici's section
    3.2.1. `probabilities` and `counts` are priors that are not uniform (her section 3.4). Give at
    most one, as a list in the order of `values`, or as a dict of such lists by solution.

    Args:
        solutions: How many candidates there are, or their names.
        tests: The tests' names, such as `range(5)`: not a count.
        values: Every result that one evaluation can have, such as `[0, 1]`: not the results seen
            so far, which go in a `History`.
        quality: A solution's is the `"sum"`, `"average"` or `"worst"` of its values over all tests.
        maximise: Whether higher is better. By default lower is.
        probabilities: Each value's known probability. Results do not change it.
        counts: The parameters of a Dirichlet prior on each solution's own probabilities (a Beta
            prior, for two values). Each result adds one to its value's count for that solution.

    Examples:
        >>> from labelworth.coopt import History, IndependentMetric
        >>> history = History([("a", "t1", 1)])
        >>> IndependentMetric(3, ["t1", "t2"], [0, 1]).expected_quality(history, "a")
        1.5
        >>> IndependentMetric(3, ["t1", "t2"], [0, 1], counts=[1, 2]).expected_quality(history, "a")
        1.75
    """

    def __init__(
        self,
        solutions: int | Sequence[Name],
        tests: Sequence[Name],
        values: Sequence[float],
        *,
        quality: Quality = "sum",
        maximise: bool = False,
        probabilities: Weights | None = None,
        counts: Weights | None = None,
    ) -> None:
        if isinstance(solutions, Iterable):
            self.names = check_names("solutions", solutions)
            if None in self.names:
                raise InputError("None cannot name a solution")
            solutions = len(self.names)
        super().__init__(check_count("solutions", solutions, least=1), check_names("tests", tests))
        self.solutions = int(solutions)
        if probabilities is not None and counts is not None:
            raise InputError(
                "give probabilities if they are known, or counts to learn them: not both"
            )
        self._prior_name = "probabilities" if counts is None else "counts"
        given = probabilities if counts is None else counts
        if isinstance(values, (set, frozenset)):
            if given is not None:
                raise InputError(f"values must be a list, in the order of the {self._prior_name}")
            values = list(values)
        listed = check_array("values", values, "values").tolist()
        self.values = tuple(sorted(listed))
        self.quality, self.maximise = quality, bool(maximise)
        self._weights = self._checked_weights(given, listed)
        self._interchangeable = self.names is None and counts is None
        shared = self._weights if isinstance(self._weights, tuple) else None
        self._model = _core.Model.independent(
            self._solutions, len(self.tests), list(self.values), str(quality), self.maximise, shared
        )

    def _checked_weights(
        self, given: Any, values: list[float]
    ) -> tuple[float, ...] | dict[Name, tuple[float, ...]] | None:
        """The prior's numbers in ascending order of value: for all solutions, or for each."""

        def checked(what: str, weights: Any) -> tuple[float, ...]:
            numbers = check_array(what, weights, "values").tolist()
            if len(numbers) != len(values) or not all(1e-150 < n < 1e150 for n in numbers):
                raise InputError(
                    f"{what} must have a number above zero for each of the values "
                    f"{listing(values)}, not {listing(numbers)}"
                )
            if self._prior_name == "probabilities" and abs(math.fsum(numbers) - 1) > 1e-9:
                raise InputError(f"{what} must sum to one, not {math.fsum(numbers):g}")
            return tuple(number for _, number in sorted(zip(values, numbers, strict=True)))

        what = self._prior_name
        if is_pandas(given):
            raise InputError(f"give {what} as a list in the order of values, or a dict by solution")
        if not isinstance(given, Mapping):
            return None if given is None else checked(what, given)
        if self.names is None:
            raise InputError(
                f"a dict of {what} is by solution, so solutions must be a list of names; for one "
                "prior that all share, give a list in the order of values"
            )
        self._check_solutions(list(given), what)
        if missing := [name for name in self.names if name not in given]:
            raise InputError(f"{what} has no entry for {listing(missing)}; give one for each")
        return {name: checked(f"{what} of {name!r}", given[name]) for name in self.names}

    def _prior(self, solution: Name | None) -> ValuePrior | None:
        weights = self._weights[solution] if isinstance(self._weights, dict) else self._weights
        return None if weights is None else ValuePrior(weights, learns=self._prior_name == "counts")

    def _probabilities(
        self, belief: _core.Belief, history: History, interaction: Interaction
    ) -> list[float]:
        weights, learns = self._prior(interaction[0]) or ((1.0,) * len(self.values), False)
        seen = list(history.results(interaction[0]).values()) if learns else []
        counts = [each + seen.count(v) for each, v in zip(weights, self.values, strict=True)]
        return [count / math.fsum(counts) for count in counts]

    def _settings(self) -> dict[str, Any]:
        prior = {} if self._weights is None else {self._prior_name: self._weights}
        return {"quality": self.quality, "maximise": self.maximise, **prior}

    def __reduce__(self) -> tuple[object, ...]:
        build = partial(type(self), **self._settings())
        return build, (self.names or self.solutions, self.tests, self.values)

    def __repr__(self) -> str:
        solutions = self.solutions if self.names is None else f"[{listing(self.names)}]"
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings().items())
        return (
            f"IndependentMetric(solutions={solutions}, tests=[{listing(self.tests)}], "
            f"values={list(self.values)}, {settings})"
        )


class Classification(MetricModel):
    """Popovici's section 3.2.2, for any number of classes.

    The solutions are all functions from the inputs to the classes, and the metric is 1 for an error
    and 0 otherwise. Quality is the number of errors over all the inputs.

    Args:
        inputs: How many inputs there are (her m).
        data: The names of the inputs whose class is known, which are the tests.
        classes: How many classes there are.

    Examples:
        >>> from labelworth.coopt import Classification, History
        >>> model = Classification(inputs=4, data=["t1", "t2"], classes=4)
        >>> model.expected_quality(History(), None)
        3.0
    """

    values = (0.0, 1.0)

    def __init__(self, inputs: int, data: Sequence[Name], classes: int) -> None:
        self.inputs = check_count("inputs", inputs, least=1)
        self.classes = check_count("classes", classes, least=2)
        if inputs > LARGEST_COUNT:
            raise InputError(f"inputs is {inputs}; it must be less than 2**64")
        if self.classes > 10**6:
            raise InputError(f"classes is {classes}; at most a million are supported")
        solutions = min(self.classes ** min(self.inputs, 64), LARGEST_COUNT)
        super().__init__(solutions, check_names("data", data))
        self._model = _core.Model.classification(self.inputs, self.classes, len(self.tests))

    def expected_error(self, history: History, test: Name) -> float:
        """E(t): the probability that a solution not yet evaluated on `test` errs on it."""
        return self.outcomes(history, (self._untested_solution(history, test), test)).get(1.0, 0.0)

    def _untested_solution(self, history: History, test: Name) -> Name | None:
        if self.unevaluated(history):
            return None
        for solution in history.solutions:
            if (solution, test) not in history:
                return solution
        raise InputError(f"every solution is already evaluated on the test {test!r}")

    def _probabilities(
        self, belief: _core.Belief, history: History, interaction: Interaction
    ) -> list[float]:
        used, test = history.tests, interaction[1]
        error = belief.expected_error(used.index(test) if test in used else len(used)) or 0.0
        return [1 - error, error]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.inputs, self.tests, self.classes)

    def __repr__(self) -> str:
        data = listing(self.tests)
        return f"Classification(inputs={self.inputs}, data=[{data}], classes={self.classes})"


class BinaryClassification(Classification):
    """Popovici's section 3.2.2 as she states it: `Classification` with two classes.

    Args:
        inputs: How many inputs there are (her m).
        data: The names of the inputs whose class is known, which are the tests.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> model.expected_quality(History([("s", "t1", 1)]), "s")
        2.0
    """

    def __init__(self, inputs: int, data: Sequence[Name]) -> None:
        super().__init__(inputs, data, classes=2)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.inputs, self.tests)

    def __repr__(self) -> str:
        return f"BinaryClassification(inputs={self.inputs}, data=[{listing(self.tests)}])"
