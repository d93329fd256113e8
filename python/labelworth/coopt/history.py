"""The history: which solution was evaluated on which test, and with what result."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labelworth._core import exact as _core
from labelworth.alignment import by_name, is_pandas
from labelworth.arrays import FloatArray, IntArray
from labelworth.errors import InputError
from labelworth.utility import Name, check_names

_FORMAT = "labelworth-history"
_SHOWN = 8


class History:
    """Distinct interactions `(solution, test, metric value)`, oldest first: Popovici's H.

    Names are any hashable values except None and NaN. Adding takes constant time, and updates the
    counts from which the models read their expectations.

    Args:
        interactions: Triples of a solution, a test and the metric's value.

    Examples:
        >>> from labelworth.coopt import History
        >>> history = History([("s", "t1", 1)])
        >>> history.add("s", "t2", 0)
        True
        >>> history.results("s"), history.get("other", "t1")
        ({'t1': 1.0, 't2': 0.0}, None)
    """

    def __init__(self, interactions: Iterable[tuple[Name, Name, float]] = ()) -> None:
        self._record = _core.History()
        for position, interaction in enumerate(interactions):
            try:
                solution, test, value = interaction
            except (TypeError, ValueError):
                raise InputError(
                    f"interaction {position} is {interaction!r}; give (solution, test, value)"
                ) from None
            self.add(solution, test, value)

    @classmethod
    def from_arrays(cls, solutions: ArrayLike, tests: ArrayLike, values: ArrayLike) -> History:
        """Load three columns, each of shape `(n_interactions,)`."""
        numbers = _numbers(values)
        rows, columns = _column("solutions", solutions), _column("tests", tests)
        if numbers.ndim != 1 or not len(rows) == len(columns) == len(numbers):
            raise InputError(
                "solutions, tests and values must be flat and equally long, but have "
                f"{len(rows)} and {len(columns)} entries and the shape {numbers.shape}"
            )
        history = cls()
        try:
            history._record.extend(rows, columns, numbers.tolist())
        except TypeError as error:
            raise InputError(f"names must be hashable, as strings are: {error}") from None
        _refuse_nan(*history.solutions, *history.tests)
        return history

    @classmethod
    def from_matrix(
        cls,
        values: ArrayLike,
        solutions: Sequence[Name] | None = None,
        tests: Sequence[Name] | None = None,
    ) -> History:
        """Load a table of values.

        Args:
            values: Shape `(n_solutions, n_tests)`. In a DataFrame, missing cells are not evaluated,
                and the index and the columns give the names. In a masked array, the masked cells
                are not evaluated. Elsewhere NaN is refused: `numpy.ma.masked_invalid` masks it.
            solutions: The rows' names; by default a DataFrame's index, or their positions. A
                DataFrame that has names of its own is matched to these by name.
            tests: The columns' names, likewise.

        Returns:
            The history, in row order.

        Examples:
            >>> import pandas as pd
            >>> from labelworth.coopt import History
            >>> table = pd.DataFrame({"dates": [1, 1], "sums": [0, None]}, ["terse", "polite"])
            >>> History.from_matrix(table)
            History([('terse', 'dates', 1), ('terse', 'sums', 0), ('polite', 'dates', 1)])
        """
        if is_pandas(values) and np.ndim(values) == 2:
            frame = by_name("the table", values, solutions, tests)
            solutions = frame.index if solutions is None else solutions
            tests = frame.columns if tests is None else tests
            values = _masked(frame)
        table = _numbers(values)
        if table.ndim != 2:
            raise InputError(f"the table needs a row for each solution, not shape {table.shape}")
        if not table.size:
            return cls()
        rows = range(len(table)) if solutions is None else check_names("solutions", solutions)
        columns = range(table.shape[1]) if tests is None else check_names("tests", tests)
        if table.shape != (len(rows), len(columns)):
            raise InputError(
                f"the table has shape {table.shape}, but there are {len(rows)} solutions "
                f"and {len(columns)} tests"
            )
        down, across = np.nonzero(~np.broadcast_to(np.ma.getmask(values), table.shape))
        return cls.from_arrays(
            [rows[at] for at in down], [columns[at] for at in across], table[down, across]
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> History:
        """Read what `to_json` wrote."""
        try:
            document = json.loads(text)
            if (document["format"], document["version"]) != (_FORMAT, 1):
                raise ValueError("unknown format or version")
            rows = [(_tuples(s), _tuples(t), value) for s, t, value in document["interactions"]]
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"this is not a history written by to_json: {error!r}") from None
        return cls(rows)

    def to_json(self) -> str:
        """The history as JSON. Names must be strings, numbers or tuples of those."""
        document = {"format": _FORMAT, "version": 1, "interactions": list(self)}
        try:
            return json.dumps(document, default=_plain, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"only strings, numbers and tuples of them can be names in JSON: {error}"
            ) from None

    def to_arrays(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Each interaction's position in `solutions`, its position in `tests`, and its value."""
        return self._record.columns()

    def add(self, solution: Name, test: Name, value: float) -> bool:
        """Record an interaction, and say whether it is new. A contradictory repeat is refused."""
        _refuse_nan(solution, test)
        try:
            return self._record.add(solution, test, value)
        except (TypeError, OverflowError) as error:
            raise InputError(
                f"solution {solution!r}, test {test!r}, value {value!r}: names must be hashable "
                f"and the value a number ({error})"
            ) from None

    def get(self, solution: Name, test: Name) -> float | None:
        """The value on record, or None if the pair has not been evaluated."""
        return self._record.get(solution, test)

    def results(self, solution: Name) -> dict[Name, float]:
        """The value of `solution` on each test that it was evaluated on."""
        return self._record.results(solution)

    def seen(self, solution: Name) -> int:
        """How many tests `solution` was evaluated on."""
        return self._record.solution_tally(solution)[0]

    def total(self, solution: Name) -> float:
        """The sum of the values of `solution` so far: Popovici's current sum."""
        return self._record.solution_tally(solution)[1]

    @property
    def solutions(self) -> tuple[Name, ...]:
        """The solutions evaluated, in order of first appearance."""
        return self._record.solutions

    @property
    def tests(self) -> tuple[Name, ...]:
        """The tests used, in order of first appearance."""
        return self._record.tests

    def copy(self) -> History:
        """An independent copy."""
        copied = History()
        copied._record = self._record.copy()
        return copied

    __copy__ = copy

    def __reduce__(self) -> tuple[type[History], tuple[list[tuple[Name, Name, float]]]]:
        return History, (list(self),)

    def __len__(self) -> int:
        return len(self._record)

    def __iter__(self) -> Iterator[tuple[Name, Name, float]]:
        solutions, tests = self.solutions, self.tests
        for row, column, value in zip(*(part.tolist() for part in self.to_arrays()), strict=True):
            yield solutions[row], tests[column], value

    def __contains__(self, pair: tuple[Name, Name]) -> bool:
        return self.get(*pair) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and list(self) == list(other)

    def __repr__(self) -> str:
        if len(self) <= _SHOWN:
            rows = [(s, t, int(v) if v.is_integer() and abs(v) < 1e16 else v) for s, t, v in self]
            return f"History({rows})"
        return (
            f"<History of {len(self):,} interactions between {len(self.solutions):,} solutions "
            f"and {len(self.tests):,} tests>"
        )


def _refuse_nan(*names: Name) -> None:
    """NaN equals nothing, so each one would be another solution or test."""
    for name in names:
        if isinstance(name, float) and math.isnan(name):
            raise InputError("NaN cannot name a solution or a test; fill in the missing names")


def _numbers(values: ArrayLike) -> FloatArray:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the values must be numbers: {error}") from None


def _masked(frame: Any) -> ArrayLike:
    """A DataFrame's numbers, with its missing cells masked."""
    gaps, cells = frame.isna().to_numpy(), frame.to_numpy(dtype=object)
    for row, column in zip(*np.nonzero(~gaps), strict=True):
        if not isinstance(cell := cells[row, column], (Real, Decimal, np.bool_)):
            raise InputError(
                f"solution {frame.index[row]!r}, test {frame.columns[column]!r}: {cell!r:.60} is "
                "not a number; leave a cell empty if it is not evaluated, and put the solutions' "
                "names in the index, with `set_index`"
            )
    return np.ma.masked_array(np.where(gaps, 0, cells).astype(np.float64), gaps)


def _column(what: str, names: Any) -> list[Name]:
    if isinstance(names, str) or not hasattr(names, "__len__") or getattr(names, "ndim", 1) != 1:
        raise InputError(f"{what} must be a flat array or list, with a name for each interaction")
    return list(names.tolist() if hasattr(names, "tolist") else names)


def _plain(name: object) -> object:
    if isinstance(name, (np.integer, np.floating, np.bool_)):
        return name.item()
    raise TypeError(f"{name!r} is neither")


def _tuples(name: object) -> object:
    return tuple(map(_tuples, name)) if isinstance(name, list) else name
