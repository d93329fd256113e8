"""A search's solutions and tests: listed or sampled, and numbered as they come into use."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelworth.errors import InputError

UNBOUNDED = 10**12
"""The size of a sampled space."""

Origin = tuple[int, int | None]
"""A position in the list or the seed of a draw; and for a mutant, its parent's number."""

_SHUFFLED_AT_ONCE = 1_000_000
_REPEATS_UNTIL_EXHAUSTED = 1000


@dataclass(frozen=True)
class Sampled:
    """A space too large to list. Both functions must take all their randomness from `rng`.

    Args:
        sample: `sample(rng)` draws a member.
        mutate: `mutate(member, rng)` returns a similar member, and leaves its argument as it was.

    Examples:
        >>> from labelworth.coopt import Sampled, optimize
        >>> guesses = Sampled(lambda rng: rng.uniform(0, 10))
        >>> round(optimize(lambda s, t: abs(s - t), guesses, [2, 3, 7], budget=300).best)
        3
    """

    sample: Callable[[np.random.Generator], Any]
    mutate: Callable[[Any, np.random.Generator], Any] | None = None


def key_of(member: Any) -> Hashable:
    """A value that is equal for equal members, even lists and arrays."""
    if isinstance(member, np.ndarray) and member.dtype != object:
        return (member.shape, member.dtype.str, member.tobytes())
    if isinstance(member, (list, tuple, np.ndarray)):
        return tuple(map(key_of, member))
    if isinstance(member, dict):
        return frozenset((name, key_of(part)) for name, part in member.items())
    if isinstance(member, set):
        return frozenset(member)
    try:
        hash(member)
    except TypeError:
        return ("object", id(member))
    return member  # type: ignore[no-any-return]


class Space:
    """The members that have come into use, numbered from 0 in a random order.

    Equal solutions are one solution (`distinct`). Equal tests each keep their number, so that they
    count as often as they occur, but share one `original`, under which they are paid for.
    """

    def __init__(self, what: str, source: Any, rng: np.random.Generator, *, distinct: bool) -> None:
        self.what, self._distinct = what, distinct
        self._sampler: Sampled | None = None
        self.listed: Any = None
        """Every member in the order given, unless they are sampled."""
        if isinstance(source, Sampled):
            self._sampler = source
        elif callable(source):
            self._sampler = Sampled(source)
        else:
            self.listed = _listed(what, source)
        self.size = UNBOUNDED if self._sampler else len(self.listed)
        self.members: list[Any] = []
        self.origins: list[Origin] = []
        self.original: list[int] = []
        self._by_origin: dict[Origin, int] = {}
        self._by_key: dict[Hashable, int] = {}
        self._order = self._tokens(rng)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def is_sampled(self) -> bool:
        """Whether members are drawn, not listed."""
        return self._sampler is not None

    @property
    def share_in_use(self) -> float:
        """The share of a list that has come into use. Of a sampled space, only the draws count."""
        return 1.0 if self.is_sampled else len(self._by_origin) / self.size

    def reveal(self, count: int) -> int:
        """Bring members into use until there are `count`, and say how many of those exist."""
        repeats = 0
        while len(self.members) < count and repeats < _REPEATS_UNTIL_EXHAUSTED:
            token = next(self._order, None)
            if token is None:
                break
            if (token, None) not in self._by_origin:
                before = len(self.members)
                self.make((token, None))
                repeats = repeats + 1 if self._sampler and len(self.members) == before else 0
        return min(count, len(self.members))

    def draw(self, rng: np.random.Generator) -> int:
        """A random member, which may be in use already."""
        return self.make((int(rng.integers(self.size)), None))

    def offspring(self, parent: int, rng: np.random.Generator) -> int:
        """A mutant of `parent`, or a random member if the space cannot mutate."""
        if self._sampler is None or self._sampler.mutate is None:
            return self.draw(rng)
        return self.make((int(rng.integers(UNBOUNDED)), parent))

    def make(self, origin: Origin) -> int:
        """The number of the member with that origin, which is all that a saved history holds."""
        if origin in self._by_origin:
            return self._by_origin[origin]
        token, parent = origin
        if self._sampler is None:
            member = self.listed[token]
        elif parent is None or self._sampler.mutate is None:
            member = self._sampler.sample(np.random.default_rng(token))
        else:
            member = self._sampler.mutate(self.members[parent], np.random.default_rng(token))
        number = len(self.members)
        original = self._by_key.setdefault(key_of(member), number)
        if self._distinct and original != number:
            number = original
        else:
            self.members.append(member)
            self.origins.append(origin)
            self.original.append(original)
        self._by_origin[origin] = number
        return number

    def _tokens(self, rng: np.random.Generator) -> Iterator[int]:
        if self.size <= _SHUFFLED_AT_ONCE:
            return map(int, rng.permutation(self.size).tolist())
        blocks = (rng.integers(self.size, size=256).tolist() for _ in itertools.count())
        return itertools.chain.from_iterable(blocks)


def _listed(what: str, source: Any) -> Any:
    if isinstance(source, (str, bytes)) or not hasattr(source, "__iter__"):
        hint = f"range({source})" if isinstance(source, int) else "a list"
        raise InputError(f"{what} must be {hint} or a Sampled space, not {source!r:.60}")
    if hasattr(source, "columns"):
        raise InputError(f"{what} is a table; give its rows, as in table.to_dict('records')")
    if isinstance(source, (set, frozenset)):
        source = sorted(source, key=repr)
    elif not isinstance(source, (range, np.ndarray)):
        source = list(source)
    if not len(source):
        raise InputError(f"{what} is empty; give at least one")
    return source
