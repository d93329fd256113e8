"""What a learner's methods return."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

from labelworth.text.reprs import Displayed, DisplayedList, html_table
from labelworth.types import ClassName, Item, Label

FEWEST_RECHECKS = 10
"""With fewer, the share of listed labels that are wrong is not known."""


@dataclass(frozen=True, repr=False)
class Query(Displayed):
    """One label to buy.

    Attributes:
        index: the item's position in the pool, which `Learner.teach` takes.
        key: the item's entry in the index of the DataFrame or Series that it came from, for
            `df.loc[query.key]`. If the items have no such index, it is the position.
        value: the gross EVSI in the utility's units, or `None` for a baseline.
        cost: the expected price.
        score: what the ranking was sorted by.
        suggestion: the most probable label, which need not be the best decision. Under
            `goal="estimate"` it is `None`, since it would sway the answer.
        words: the positions of the words to label, or `None` for the whole item.
        source: whom to ask, if the learner was given sources.
        calibrated_value: the expected real gain, given the queries ranked before this one. These
            may be added up.
        drawn: whether the item was drawn at random, so that `Learner.errors_left` can be known.

    Example:
        >>> import pandas as pd
        >>> import labelworth as lw
        >>> df = pd.DataFrame({"text": ["win cash now", "lunch today?"]}, index=[71, 40])
        >>> learner = lw.Learner(df["text"], "text", ["ham", "spam"])
        >>> learner.teach(0, "spam")
        >>> (query,) = learner.query()
        >>> query.index, query.key, df.loc[query.key, "text"]
        (1, 40, 'lunch today?')
    """

    index: int
    key: Hashable = field(default=None, kw_only=True, compare=False)
    value: float | None
    cost: float
    score: float
    suggestion: Label
    words: tuple[int, ...] | None = None
    source: str | None = None
    calibrated_value: float | None = None
    drawn: bool | None = None


@dataclass(frozen=True, repr=False)
class FinalLabel(Displayed):
    """One pool item's label, given everything that is known. See `Learner.final_labels`.

    Attributes:
        key: the item's entry in its pandas index, or else its position.
        label: its exact label, or else the most probable; `None` if it is disputed in a project.
        probability: the probability that all of the label is right.
        origin: whether it is exact, aggregated from noisy answers and the model, or the model's
            alone. A sentence has the origin of its least known word.
        sources: the sources that answered the item.
    """

    key: Hashable = field(default=None, kw_only=True, compare=False)
    label: Label | None
    probability: float
    origin: Literal["exact", "answers", "model", "disputed"]
    sources: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class ErrorsLeft(Displayed):
    """The label errors in the final labels. See `Learner.errors_left`.

    Attributes:
        expected: the number of wrong items, or of wrong words or labels where an item has several.
            Until it is `known`, this is only the model's guess.
        removable: as many as were asked about, or all that one more round of answers should remove.
        cost: the expected price of removing those.
        low: with `high`, a 95% interval. Until it is `known`, it spans all that is possible.
        high: see `low`.
        known: whether enough random draws have an exact label.
        draws: how many have.
        draws_needed: how many more must have one before it is known.
        cost_to_know: the expected price of those.
    """

    expected: float
    removable: float
    cost: float
    low: float
    high: float
    known: bool
    draws: int
    draws_needed: int
    cost_to_know: float


@dataclass(frozen=True, repr=False)
class Mistake(Displayed):
    """A label that may be wrong. See `Learner.mistakes`.

    Attributes:
        index: the item's position in the pool.
        key: its entry in its pandas index, or else its position.
        label: its exact label, or else what its noisy answers say.
        suggestion: the likeliest other label.
        probability: that `label` is wrong; for several words or labels, that any one is.
        changed: whether the model has overruled `label` in the final labels.
        rechecks: how many second looks at such labels `probability` rests on. With fewer than
            ten it gives the order, but its level is not known yet.
    """

    index: int
    key: Hashable = field(default=None, kw_only=True, compare=False)
    label: Label
    suggestion: Label
    probability: float
    changed: bool = False
    rechecks: int = 0

    @property
    def calibrated(self) -> bool:
        """Whether there are enough `rechecks` to believe `probability`."""
        return self.rechecks >= FEWEST_RECHECKS


@dataclass(frozen=True, repr=False)
class Change(Displayed):
    """A decision that one label could change. See `Learner.explain`.

    Attributes:
        index: the target item's position in `targets` if the learner has them, or else in the pool.
        key: that item's entry in its pandas index, or else its position.
        word: the target word's position, in a sentence.
        now: the present decision.
        if_labelled: the answer that would contribute most to changing it.
        then: the decision after that answer.
        gain: this target's part of the value.
        asked_word: the word of the queried sentence whose answer that is.
    """

    index: int
    key: Hashable = field(default=None, kw_only=True, compare=False)
    word: int | None
    now: ClassName | float
    if_labelled: ClassName | float
    then: ClassName | float
    gain: float
    asked_word: int | None = None


@dataclass(frozen=True, repr=False)
class Explanation(Displayed):
    """Where an item's value comes from. See `Learner.explain`.

    Attributes:
        value: the gross EVSI of the item's label.
        changes: the decisions that it could change, the largest gain first.
        calibrated_value: the expected real gain.
    """

    value: float
    changes: list[Change]
    calibrated_value: float = 0.0

    def _repr_html_(self) -> str:
        values = html_table([{"value": self.value, "calibrated_value": self.calibrated_value}])
        return values + DisplayedList(self.changes)._repr_html_()


@dataclass(frozen=True, repr=False)
class Proposal(Displayed):
    """An item from outside the pool. See `Learner.synthesize`.

    Attributes:
        item: the item, in the form in which it was given.
        value: the gross EVSI of its label.
        cost: the expected price.
        suggestion: its most probable label.
    """

    item: Item
    value: float
    cost: float
    suggestion: Label


@dataclass(frozen=True, repr=False)
class Verdict(Proposal):
    """Whether an item of a stream is worth its price; true if so. See `Learner.consider`.

    Attributes:
        worth: whether to buy its label.
        reason: why, in words.
    """

    worth: bool
    reason: str

    def __bool__(self) -> bool:
        return self.worth
