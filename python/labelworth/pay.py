"""How annotators are paid: what an item is expected to cost, and what is owed for it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from labelworth.arrays import FloatArray
from labelworth.errors import InputError, listing

SECONDS_PER_HOUR = 3600


@dataclass(frozen=True)
class TimeModel:
    """A linear model of the seconds that one item takes.

    Args:
        per_item: The fixed part.
        per_word: The seconds for each word.
        per_correction: The seconds for each wrong suggestion.

    Examples:
        >>> import labelworth as lw
        >>> lw.TimeModel(10, per_word=2, per_correction=5).seconds([4, 20], [0, 3]).tolist()
        [18.0, 65.0]
    """

    per_item: float
    per_word: float = 0.0
    per_correction: float = 0.0

    def __post_init__(self) -> None:
        parts = np.array(astuple(self), dtype=np.float64)
        if not np.isfinite(parts).all() or (parts < 0).any() or not parts.any():
            raise InputError(f"times must be finite, not negative and not all zero: {self}")

    def seconds(self, words: ArrayLike, corrections: ArrayLike) -> FloatArray:
        """The predicted time for items with that many words and corrections."""
        return (
            self.per_item
            + self.per_word * np.asarray(words, dtype=np.float64)
            + self.per_correction * np.asarray(corrections, dtype=np.float64)
        )


TAGGING_TIME = TimeModel(12.57, 3.795, 5.387)
"""The default for checking a pre-tagged sentence, until an annotator's own times replace it."""


@dataclass(frozen=True, slots=True)
class Work:
    """What someone did, in every measure that pay may go by."""

    items: int = 0
    words: int = 0
    milliseconds: int = 0
    tokens_in: int = 0
    tokens_out: int = 0

    def __add__(self, other: Work) -> Work:
        return Work(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    def __neg__(self) -> Work:
        return Work(*(-getattr(self, name) for name in self.__slots__))


class Pay(ABC):
    """A rate, and what it is paid for. A new model defines `unit`, `effort` and `owed`."""

    unit: ClassVar[str]
    timed: ClassVar[bool] = False
    """Whether the amount depends on the time taken, and so is only expected beforehand."""

    def __init__(self, rate: float | Decimal | str) -> None:
        try:
            self.rate = Decimal(str(rate))
        except InvalidOperation:
            raise InputError(f"a rate of pay must be a number, not {rate!r}") from None
        if not self.rate.is_finite() or self.rate < 0:
            raise InputError(f"a rate of pay must be finite and not negative, not {rate}")

    @abstractmethod
    def effort(self, words: ArrayLike, corrections: ArrayLike) -> FloatArray:
        """How many of `unit` each item is expected to take. Rankings divide by this."""

    @abstractmethod
    def owed(self, words: int, seconds: float) -> Decimal:
        """The unrounded amount owed for one finished item."""

    @property
    def terms(self) -> str:
        """Its rate as a log keeps it, and as `make_pay` reads it."""
        return str(self.rate)

    def earned(self, work: Work) -> Fraction:
        """What all of one person's work on one item comes to, exactly."""
        if not (work.items or work.words):
            return Fraction(0)
        return Fraction(self.owed(work.words, work.milliseconds / 1000))

    def adds(self, work: Work, before: Work) -> Fraction:
        """The extra pay for `work` on an item, after `before`. A log's amounts are these."""
        return self.earned(before + work) - self.earned(before)

    def price(self, words: ArrayLike, corrections: ArrayLike = 0.0) -> FloatArray:
        """The expected price of some items.

        Args:
            words: The paid words of each, of shape `(n_items,)`.
            corrections: The expected number of wrong suggestions in each, or one number for all.

        Returns:
            The prices, of shape `(n_items,)`.
        """
        return float(self.rate) * self.effort(words, corrections)

    def with_default_time(self, time: TimeModel) -> Pay:
        """The same pay, using that time model if it goes by time and has none of its own."""
        return self

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.unit, self.rate))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rate})"


class _Exact(Pay):
    """A model whose amounts may have no decimal form, so that `owed` follows from `earned`."""

    @abstractmethod
    def earned(self, work: Work) -> Fraction: ...

    def owed(self, words: int, seconds: float) -> Decimal:
        exact = self.earned(Work(1, words, round(seconds * 1000)))
        return Decimal(exact.numerator) / exact.denominator


class PerSentence(_Exact):
    """The same rate for every item. `PerItem` and `PerSentence` are one class.

    Args:
        rate: The price of an item: a number, a `Decimal` or a string.

    Examples:
        >>> import labelworth as lw
        >>> lw.PerItem("0.05").price(words=[4, 20]).tolist()
        [0.05, 0.05]
    """

    unit = "item"

    def effort(self, words: ArrayLike, corrections: ArrayLike) -> FloatArray:
        return np.ones(np.shape(words))

    def earned(self, work: Work) -> Fraction:
        return Fraction(self.rate) * work.items


PerItem = PerSentence


class PerWord(_Exact):
    """A rate for each word that the annotator is asked about, punctuation included.

    Args:
        rate: The price of a word: a number, a `Decimal` or a string.

    Examples:
        >>> import labelworth as lw
        >>> lw.PerWord("0.01").price(words=[4, 20]).tolist()
        [0.04, 0.2]
    """

    unit = "word"

    def effort(self, words: ArrayLike, corrections: ArrayLike) -> FloatArray:
        return np.asarray(words, dtype=np.float64)

    def earned(self, work: Work) -> Fraction:
        return Fraction(self.rate) * work.words


class PerHour(_Exact):
    """A rate for each hour of active work.

    Args:
        rate: The price of an hour: a number, a `Decimal` or a string.
        time: Predicts an item's seconds. Without it, a learner uses its task's default.

    Examples:
        >>> import labelworth as lw
        >>> pay = lw.PerHour(18, lw.TimeModel(per_item=10, per_word=2))
        >>> pay.price(words=[5, 20]).round(2).tolist()
        [0.1, 0.25]
    """

    unit = "hour"
    timed = True

    def __init__(self, rate: float | Decimal | str, time: TimeModel | None = None) -> None:
        super().__init__(rate)
        self.time = time

    def effort(self, words: ArrayLike, corrections: ArrayLike) -> FloatArray:
        return (self.time or TAGGING_TIME).seconds(words, corrections) / SECONDS_PER_HOUR

    def earned(self, work: Work) -> Fraction:
        return Fraction(self.rate) * Fraction(work.milliseconds, 1000 * SECONDS_PER_HOUR)

    def with_default_time(self, time: TimeModel) -> Pay:
        return self if self.time else PerHour(self.rate, time)

    def __repr__(self) -> str:
        return f"PerHour({self.rate}, {self.time})" if self.time else super().__repr__()


class PerToken(_Exact):
    """A language model's rates for a million tokens: those that it is sent, and those it writes."""

    unit = "token"
    _PROMPT, _PER_WORD, _REPLY = 200, 1.4, 10
    """The tokens of a usual call. They only rank items: a call is paid by what it has used."""

    def __init__(
        self, rate: float | Decimal | str, output: float | Decimal | str | None = None
    ) -> None:
        super().__init__(rate)
        self.output = self.rate if output is None else PerItem(output).rate

    @property
    def terms(self) -> str:
        return f"{self.rate}/{self.output}"

    def effort(self, words: ArrayLike, corrections: ArrayLike) -> FloatArray:
        reply = self._REPLY * (float(self.output / self.rate) if self.rate else 1.0)
        return (self._PROMPT + reply + self._PER_WORD * np.asarray(words, dtype=np.float64)) / 1e6

    def earned(self, work: Work) -> Fraction:
        # In whole numbers, since fractions are slow and each call is priced several times.
        (sent, per_in), (written, per_out) = (
            x.as_integer_ratio() for x in (self.rate, self.output)
        )
        total = sent * per_out * work.tokens_in + written * per_in * work.tokens_out
        return Fraction(total, per_in * per_out * 10**6)

    def __repr__(self) -> str:
        return f"PerToken({self.rate}, {self.output})"


PAY_MODELS: dict[str, type[Pay]] = {
    "sentence": PerSentence,
    "item": PerItem,
    "word": PerWord,
    "hour": PerHour,
}
"""Each pay model by the name that commands and settings use, as in `hour:18`."""

FREE = PerItem(0)


def make_pay(unit: str, rate: Decimal | str) -> Pay:
    """The pay model of that name, at that rate."""
    if unit == PerToken.unit:
        return PerToken(*str(rate).split("/"))
    if unit not in PAY_MODELS:
        raise InputError(f"there is no pay by the {unit!r}; the units are {listing(PAY_MODELS)}")
    return PAY_MODELS[unit](rate)


def cents(exact: Fraction) -> Decimal:
    """An amount to the cent, with halves rounded up."""
    return Decimal((exact * 200 + 1) // 2).scaleb(-2)
