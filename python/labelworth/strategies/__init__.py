"""EVSI, and the baselines it is compared with."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeVar

from labelworth.errors import InputError
from labelworth.strategies.base import Strategy
from labelworth.strategies.baselines import COMPARE_CLASSES, SCORERS, Baseline
from labelworth.tasks.base import Task

PER_COST = "-per-cost"

Given = TypeVar("Given", bound=str | Callable[..., Any])

_BY_MODEL = {
    "evsi": "labelworth.strategies.evsi:Evsi",
    "contenders": "labelworth.strategies.contenders:Contenders",
}

_resolved = cache(resolve_name)

STRATEGIES = ("evsi", *(name + suffix for name in SCORERS for suffix in ("", PER_COST)))
"""Every name that `Learner(strategy=...)` takes."""


def name_of(strategy: object) -> str:
    """What messages and reports call a strategy, whether it is a name or a user's function."""
    if isinstance(strategy, str):
        return strategy
    function = getattr(strategy, "func", strategy)  # That of a `functools.partial`.
    return getattr(function, "__name__", type(function).__name__)


def check_strategy(name: Given) -> Given:
    """The name or the function, or an `InputError` that lists the choices."""
    if isinstance(name, type):
        raise InputError(f"a strategy is a name or a function, not the class {name.__name__}")
    if not callable(name) and name not in STRATEGIES:
        raise InputError(
            f"there is no strategy {name!r}; choose evsi, or one of {', '.join(SCORERS)}, "
            f"each also with the suffix {PER_COST}"
        )
    return name


def suits(name: object, task: Task) -> bool:
    """Whether that strategy can rank this task's items. A user's function is taken to."""
    compares = isinstance(name, str) and name.removesuffix(PER_COST) in COMPARE_CLASSES
    return bool(task.classes) or not compares


def check_fit(name: object, task: Task, look_ahead: int | None) -> None:
    """Refuse a strategy, or a look-ahead, that cannot serve the task."""
    if not suits(name, task):
        others = [other for other in SCORERS if suits(other, task)]
        raise InputError(
            f"the strategy {name} compares classes, and numbers have none; "
            f"choose evsi, or one of {', '.join(others)}"
        )
    if (look_ahead or 1) > 1 and not task.plans_ahead:
        raise InputError(f"with answer={task.answer!r}, EVSI looks one label ahead and no further")


def make_strategy(name: str, evsi_form: str = "evsi") -> Strategy:
    """The strategy of that name. `evsi_form` is how the model in use has its labels valued."""
    if check_strategy(name) == "evsi":
        strategy: Strategy = _resolved(_BY_MODEL[evsi_form])()
        return strategy
    return Baseline(SCORERS[name.removesuffix(PER_COST)], per_cost=name.endswith(PER_COST))
