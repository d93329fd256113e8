"""One simulated run: its configuration, and the record of what it bought and scored."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.errors import InputError
from labelworth.features.label_texts import Descriptions
from labelworth.formats.files import atomic_text
from labelworth.learner.custom_strategy import Scores
from labelworth.models.custom import Own
from labelworth.pay import Pay, PerItem
from labelworth.simulation.vectors import SharedEncoder
from labelworth.sources.source import Source
from labelworth.strategies import name_of
from labelworth.utility import Name

COMPUTING = ("choosing", "training", "evaluations", "output selection", "assessment")
"""The types of cost in Table 2 of Popovici (2017) that are paid in CPU time."""


@dataclass(frozen=True)
class RunConfig:
    """Everything that decides one run, apart from the data.

    A run ends at `budget` (money) or `limit` (labels), whichever comes first, or else at the last
    of its `checkpoints`. The fields without a note are the arguments of `Learner` of the same name.
    """

    strategy: str | Scores = "evsi"
    pay: Pay = field(default_factory=lambda: PerItem(1))
    seed: int = 0
    budget: float | None = None
    limit: int | None = None
    checkpoints: Sequence[float] = ()
    """Rising budgets that are never overrun. The run is measured at each, and nowhere else."""
    rounds: int = 40
    """The money is spent in this many equal shares, and the model is retrained after each."""
    batch: int | None = None
    """If given, the model is retrained after this many labels instead."""
    assess_every: int = 1
    """Rounds between measurements. The start and the end are always measured."""
    sources: Mapping[str, Source] | None = None
    """By default there is one source, which charges `pay` and errs at the rate `noise`."""
    source_order: Sequence[str | None] = (None,)
    """The sources to use up in turn, on the way to each checkpoint. `None` lets EVSI choose."""
    noise: float = 0.0
    """The probability that a label (or a word's tag, or a span) of the default source is wrong."""
    goal: str = "model"
    wanted: Name | None = None
    recall_target: float = 0.95
    """The share of the `wanted` items that is to be found."""
    uses: float | None = None
    unit: Literal["item", "word"] = "item"
    rank: str = "ratio"
    look_ahead: int | None = None
    model: Any = None
    embeddings: SharedEncoder | None = None
    descriptions: Descriptions | None = None
    audit: int | None = None
    """How many items are audited at the end, beyond the budget."""
    fine_tune: str | None = None
    """The pretrained model to fine-tune on the labels at the end, as `NAME@REVISION`."""

    def __post_init__(self) -> None:
        for name in ("budget", "uses"):
            amount = getattr(self, name)
            if amount is not None and not 0 < amount < np.inf:
                raise InputError(f"{name} must be a finite number above zero, not {amount}")
        for name in ("limit", "rounds", "batch", "assess_every", "audit"):
            count = getattr(self, name)
            if count is not None and (not isinstance(count, (int, np.integer)) or count < 1):
                raise InputError(f"{name} must be a whole number of one or more, not {count}")
        if not 0 <= self.noise < 1:
            raise InputError(f"noise is a probability, from 0 up to but not 1, not {self.noise}")
        if self.budget is not None and not self.pay.rate:
            raise InputError(f"{self.pay} never spends a budget; give a rate above zero")

    @property
    def resumable(self) -> bool:
        """Whether a saved run can be reused. A user's own code may change between calls."""
        return isinstance(self.strategy, str) and not isinstance(self.model, Own)

    def settings(self) -> dict[str, Any]:
        """The configuration as JSON values. Objects are told apart by their `repr`."""
        plain = {
            name: value if isinstance(value, (str, int, float, type(None))) else repr(value)
            for name, value in vars(self).items()
            if name != "fine_tune" or value
        }
        return plain | {
            "strategy": name_of(self.strategy),
            "seed": int(self.seed),
            "pay": f"{self.pay.unit}:{self.pay.terms}",
            "time": repr(getattr(self.pay, "time", None)),
        }


@dataclass(frozen=True)
class Purchase:
    """One answer that was bought."""

    index: int
    positions: list[int] | None
    """The words that were asked about, or `None` for the whole item."""
    round: int
    value: float | None
    """The raw EVSI when it was chosen, or `None` for a baseline."""
    quoted: float
    """The price that the learner expected."""
    cost: float
    """The price that was paid, which for hourly pay depends on the real corrections."""
    words: int
    corrections: int
    source: str | None = None
    """Who answered, if the run has named sources."""


@dataclass(frozen=True)
class Measurement:
    """One point of a learning curve."""

    spent: float
    bought: int
    scores: dict[str, float]
    """The task's metrics and the model's `believed` utility; for a search, `recall` and `met`."""


@dataclass(frozen=True)
class Run:
    """A finished run. Equal seeds give equal runs; only `seconds` varies."""

    dataset: str
    settings: dict[str, Any]
    uses: float
    """The number of decisions that the purchases' values are summed over."""
    purchases: list[Purchase]
    points: list[Measurement]
    test_units: int
    test_price: float
    """What labelling the test set would cost under this pay."""
    seconds: dict[str, float] = field(compare=False)
    """CPU time by type of cost."""
    audited: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each metric: the closing audit's `value`, `low`, `high` and `cost`, and the `truth`."""
    fine_tuned: dict[str, float] = field(default_factory=dict)
    """The test scores of a transformer that was fine-tuned on what the run bought."""

    def curve(self, metric: str = "utility", by: str = "spent") -> tuple[FloatArray, FloatArray]:
        """The learning curve.

        Args:
            metric: One of the keys of `Measurement.scores`.
            by: `"spent"` for money, or `"bought"` for the number of labels.

        Returns:
            The x and the y values, each of shape `(n_points,)`.
        """
        return (
            np.array([getattr(point, by) for point in self.points], dtype=np.float64),
            np.array([point.scores[metric] for point in self.points]),
        )

    def save(self, path: Path) -> None:
        """Write the run as JSON."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_text(path) as file:
            json.dump(asdict(self), file)

    @classmethod
    def load(cls, path: Path) -> Run | None:
        """Read a saved run, or return `None` if it is absent or damaged."""
        try:
            saved = json.loads(path.read_text(encoding="utf-8"))
            saved["purchases"] = [Purchase(**purchase) for purchase in saved["purchases"]]
            saved["points"] = [Measurement(**point) for point in saved["points"]]
            return cls(**saved)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
