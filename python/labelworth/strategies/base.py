"""What a strategy is shown, and what it answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray, offsets_of, ranges
from labelworth.models.base import Model
from labelworth.tasks.base import LabelArray, Task, is_labelled
from labelworth.utility import Utility

Rank = Literal["ratio", "net", "value"]


class CandidateSource(NamedTuple):
    """A source of answers, as far as a strategy needs to know it."""

    name: str | None
    """`None` for the default source, which is exact and is paid the learner's own `pay`."""
    confusion: FloatArray | None = None
    """Its confusion matrix, true class by answer, or `None` if it is exact."""
    left: IntArray = np.zeros(0, dtype=np.int64)
    """If it is noisy, how many more answers it can give for each of the model's units."""


@dataclass(frozen=True)
class CandidateSet:
    """The queries that could be made now. Each asks one source about an item or a single word."""

    units: IntArray
    """The model's units that are asked about, split by `offsets`; ascending for each source."""
    offsets: IntArray
    words: FloatArray
    """Paid words in each candidate; one for a table row."""
    costs: FloatArray
    """The expected price of each candidate, which may be zero."""
    ranking_costs: FloatArray
    """What values are divided by: the price, or where that is zero a stand-in above zero."""
    sources: tuple[CandidateSource, ...]
    bounds: tuple[int, ...] = (0,)
    """The candidates of source `i` start at `bounds[i]`."""

    @classmethod
    def join(cls, parts: list[CandidateSet]) -> CandidateSet:
        """The candidates of several sources as one set."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            units=np.concatenate([part.units for part in parts]),
            offsets=offsets_of(np.concatenate([part.sizes for part in parts])),
            words=np.concatenate([part.words for part in parts]),
            costs=np.concatenate([part.costs for part in parts]),
            ranking_costs=np.concatenate([part.ranking_costs for part in parts]),
            sources=tuple(part.sources[0] for part in parts),
            bounds=tuple(offsets_of(np.array([len(part) for part in parts])).tolist()),
        )

    def __len__(self) -> int:
        return len(self.costs)

    @cached_property
    def sizes(self) -> IntArray:
        """The number of units in each candidate."""
        return self.offsets[1:] - self.offsets[:-1]

    def units_of(self, indices: IntArray) -> IntArray:
        """The units of these candidates, joined."""
        if len(self.units) == len(self):
            return self.units[indices]
        return self.units[ranges(self.offsets[indices], self.offsets[indices + 1])]

    def sources_of(self, indices: IntArray) -> IntArray:
        """For each of these candidates, the position of its source in `sources`."""
        if len(self.sources) == 1:
            return np.zeros(len(indices), dtype=np.int64)
        return np.asarray(np.searchsorted(self.bounds, indices, side="right") - 1, dtype=np.int64)

    def unit_sources(self, indices: IntArray) -> IntArray:
        """`sources_of`, repeated for each unit of these candidates."""
        return np.repeat(self.sources_of(indices), self.sizes[indices])

    def by_source(self, sources: IntArray) -> Iterator[tuple[CandidateSource, IntArray]]:
        """Each source among these places in `sources`, with the positions at which it stands."""
        for at, source in enumerate(self.sources):
            if len(own := np.flatnonzero(sources == at)):
                yield source, own

    def total(self, per_unit: FloatArray) -> FloatArray:
        """Sum a figure given for each of `units` over each candidate."""
        if len(self.units) == len(self):
            return per_unit.copy()
        return np.add.reduceat(per_unit, self.offsets[:-1])

    def per_cost(self, figures: FloatArray, indices: IntArray | None = None) -> FloatArray:
        """Values for these candidates, or for all, divided by their `ranking_costs`."""
        return figures / self.ranking_costs[slice(None) if indices is None else indices]


@dataclass
class QueryContext:
    """Everything a strategy may use for one query. There is always at least one candidate."""

    task: Task
    model: Model
    probabilities: FloatArray
    """For all of the model's units; of a large pool's, only those of its sample are filled in."""
    labels: LabelArray
    """The encoded label of each of the model's units."""
    content_hashes: IntArray
    """A number for each of the model's units, shared by the same unit in copies of a text."""
    candidates: CandidateSet
    pending: IntArray
    """Units that someone is labelling right now, whose near duplicates are worth less."""
    utility: Utility
    uses: float
    targets: IntArray
    """The units that the finished model will decide on."""
    target_weights: FloatArray
    """p(x) for each of `targets`; they sum to one."""
    rank: Rank
    look_ahead: int | None
    """How many labels to plan for. `None` means one, or more if one finds nothing."""
    rng: np.random.Generator
    wanted: int
    """About how many picks will be taken. More may be asked for."""
    budget: float
    """The money left, lowered after each pick. A pick must not cost more."""
    beliefs: FloatArray | None = None
    """`probabilities` with each unit's own answers, given noisy sources or `values_own_labels`."""
    values_own_labels: bool = False
    """Whether the targets are the pool's own labels, so that an answer bears on its own item."""
    targets_seen: FloatArray | float = 1.0
    """Where `targets` are only a sample of a large pool, each one's probability of being in it."""

    @property
    def labelled(self) -> BoolArray:
        """Whether each of the model's units has a label."""
        return is_labelled(self.labels)

    @property
    def posterior(self) -> FloatArray:
        """`beliefs` if there are any, or else `probabilities`."""
        return self.probabilities if self.beliefs is None else self.beliefs

    def hashes_of(self, indices: IntArray) -> IntArray:
        """A number for each of these candidates, which its copies share."""
        return self.content_hashes[self.candidates.units[self.candidates.offsets[indices]]]

    def scores(self, values: FloatArray, indices: IntArray) -> FloatArray:
        """The ranking scores of these candidates under `rank`, given their values."""
        if self.rank == "ratio":
            return self.candidates.per_cost(values, indices)
        return values - self.candidates.costs[indices] if self.rank == "net" else values.copy()


class Pick(NamedTuple):
    """One chosen candidate, with its ranking score and, for EVSI, its gross value."""

    candidate: int
    score: float
    value: float | None = None
    evpi: float | None = None
    """What perfect information would be worth, before any pick."""
    raw_value: float = 0.0
    """The sum of the units' values, before it was damped to stay under the EVPI."""


class Strategy(Protocol):
    """Orders the candidates."""

    def picks(self, context: QueryContext) -> Iterator[Pick]:
        """Best first and without repeats, until nothing affordable is left. Changes no model."""
