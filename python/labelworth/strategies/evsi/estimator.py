"""One-step EVSI for a shortlist of candidates against a sample of the targets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from labelworth._core import evsi as core
from labelworth.arrays import Float32Array, FloatArray, IntArray, offsets_of, ranges
from labelworth.strategies.base import CandidateSource, QueryContext
from labelworth.strategies.evsi.direct_gain import Tables, direct_gains, strength
from labelworth.utility import Utility

# The coupling is made and used this many pairs at a time: it stays in cache, and Ctrl+C is seen.
_PAIRS_AT_A_TIME = 1 << 19
_DEFERRED_AT_A_TIME = 1 << 24


def tables(utility: Utility) -> Tables:
    """A utility in the form that the Rust kernel takes."""
    return [(weight, use.matrix) for weight, use in utility.end_uses]


def as_shifts(added: FloatArray | Float32Array, mass: FloatArray, classes: int) -> FloatArray:
    """About how far counts `added` to one class shift its logit, at targets of that `mass`."""
    return np.asarray(np.log1p(added * classes / mass))


def sample_in_proportion(
    importance: FloatArray, count: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """About `count` positions, none twice, and the probability that each had of being drawn.

    Probabilities follow `importance` but stop at one. Dividing by them keeps a sum unbiased.
    """
    return core.sample_in_proportion(importance, count, rng.random())


def _spaced(sizes: IntArray, counts: IntArray) -> IntArray:
    """The positions of `counts` evenly spaced entries in each of some runs of these sizes."""
    runs, places = np.repeat(np.arange(len(sizes)), counts), ranges(0 * counts, counts)
    return offsets_of(sizes)[runs] + places * sizes[runs] // counts[runs]


class EvsiEstimator:
    """The values of some candidates, which fall as others are picked.

    An answer's value is its indirect gain, from what the model learns about other units, plus its
    direct gain at its own unit. The direct gain is exact. It counts where the pool's own labels are
    wanted, and for words, which recur in future text: left to the sample of targets, it would be
    zero for most units and far too large for a few.

    Positions in the methods here count along `self.listed`, the shortlist.
    """

    shortlist_units = 1500
    """How many units are valued, unless the batch needs more."""
    target_count = 1500
    most_picks: int | None = None
    """A larger batch takes several shortlists, since the work on one grows with its square."""
    most_units: int | None = None
    """Of a candidate with more units, this many are valued, evenly spaced, and stand for all."""
    sums_units = False
    """Whether a candidate's value is a sum over several units, which counts shared gains twice."""

    def __init__(
        self, context: QueryContext, indices: IntArray, *, whole: bool = False, exact: bool = False
    ) -> None:
        """Value a shortlist of `indices`, or all if `whole`; on every target if `exact`."""
        self.context, self.beliefs, self.exact = context, context.posterior, exact
        self.counts_direct = context.values_own_labels or self.sums_units
        self.plans_labels = not (self.counts_direct and context.beliefs is not None)
        """Whether to plan over several candidates. If not, direct gains look ahead already."""
        self.wanted = min(context.wanted, self.most_picks or context.wanted)
        self.listed = indices if whole or exact else self._shortlists(indices)
        sizes = context.candidates.sizes[self.listed]
        counts = sizes if exact else np.minimum(sizes, self.most_units or sizes)
        self._kept = _spaced(sizes, counts) if self.most_units else slice(None)
        self._stand_for = sizes / counts
        self.units = context.candidates.units_of(self.listed)[self._kept]
        self.offsets = offsets_of(counts)
        self._sources = np.repeat(context.candidates.sources_of(self.listed), counts)
        self._strengths = np.array(list(map(self.strength, context.candidates.sources)))
        self._noisy_share = 0.0
        self.targets, self.weights = (
            (context.targets, context.target_weights) if exact else self.sample_targets()
        )
        pending = self._few(context.pending)
        asked = np.concatenate([self.units, pending])
        self.coupling = context.model.coupling(asked, self.targets)
        if len(pending):
            self.coupling.condition_on_last(np.arange(len(self.units), len(asked)))

    def _few(self, units: IntArray) -> IntArray:
        """Units that stand for these, since taking units as given is cubic in their number."""
        if not self.most_units:
            return units
        runs = np.diff(np.flatnonzero(np.diff(units, prepend=-2, append=-2) != 1))
        kept = units[_spaced(runs, np.minimum(runs, self.most_units))]
        return kept[:: len(kept) // self.shortlist_units + 1]

    @cached_property
    def kernel(self) -> core.Kernel:
        """The targets and the utility, prepared for valuing candidates."""
        return core.Kernel(self.target_probabilities, self.weights, tables(self.context.utility))

    @property
    def target_probabilities(self) -> FloatArray:
        """The probabilities at the targets that the coupling moves.

        Top-label calibration shortens long margins, and a label's shift with them. Beside the full
        shift, a settled target would seem easy to change. So the targets have their softmax, unless
        the utility draws a line among the shortened margins, as a cheap hand-over does.
        """
        context, softmax = self.context, self.context.model.softmax(self.targets)
        calibrated, decide = context.probabilities[self.targets], context.utility.decide
        if softmax is None or context.values_own_labels:
            return calibrated
        return softmax if np.array_equal(decide(softmax), decide(calibrated)) else calibrated

    @cached_property
    def unit_evpi(self) -> FloatArray:
        """For each of the model's units, the expected value of perfect information (EVPI)."""
        probabilities, sample = self.context.probabilities, self.context.model.sample()
        if sample is None:
            return self.evpi_of(np.ascontiguousarray(probabilities))
        unit_evpi = np.zeros(len(probabilities))
        unit_evpi[sample] = self.evpi_of(probabilities[sample])
        return unit_evpi

    def evpi_of(self, probabilities: FloatArray) -> FloatArray:
        """`unit_evpi` for the units of some whole items."""
        return core.perfect_information(probabilities, tables(self.context.utility))

    @cached_property
    def evpi(self) -> float:
        """What knowing every target's class would be worth."""
        return self.context.uses * float(self.weights @ self.unit_evpi[self.targets])

    @cached_property
    def _target_units(self) -> IntArray | slice:
        """The context's targets, as a slice where they are all the units, which saves copying."""
        targets = self.context.targets
        whole = len(targets) == len(self.beliefs) and (targets[1:] > targets[:-1]).all()
        return slice(None) if whole else targets

    def _shortlists(self, indices: IntArray) -> IntArray:
        """Each source's shortlist, with the candidates that are worth most to their own units."""
        context, everything, parts = self.context, self.context.candidates, []
        for _, among in everything.by_source(everything.sources_of(indices)):
            own = indices[among]
            listed = self.shortlist(own)
            if not self.plans_labels and len(listed) < len(own):
                starts = offsets_of(everything.sizes[own])[:-1]
                gains = np.add.reduceat(self._direct_values(own), starts)
                gains = gains if context.rank == "value" else everything.per_cost(gains, own)
                shuffled = context.rng.permutation(np.flatnonzero(gains))
                best = shuffled[np.argsort(-gains[shuffled], kind="stable")]
                listed = np.union1d(listed, own[best[: 2 * self.wanted + 20]])
            parts.append(listed)
        return np.concatenate(parts)

    def shortlist(self, indices: IntArray) -> IntArray:
        """Those of `indices` to value: the most promising, and a quarter as many at random."""
        context = self.context
        sizes = context.candidates.sizes[indices]
        sizes = np.minimum(sizes, self.most_units or sizes)
        room = max(self.shortlist_units, 4 * self.wanted * float(sizes.mean()))
        if sizes.sum() <= room:
            return indices
        priority = context.candidates.total(self.priority(context.candidates.units))[indices]
        if context.rank == "ratio":
            priority = context.candidates.per_cost(priority, indices)
        shuffled = context.rng.permutation(len(indices))
        ranked = shuffled[np.argsort(-priority[shuffled], kind="stable")]
        best = ranked[: np.searchsorted(np.cumsum(sizes[ranked]), 0.8 * room) + 1]
        at_random = shuffled[: np.searchsorted(np.cumsum(sizes[shuffled]), 0.2 * room)]
        return indices[np.union1d(best, at_random)]

    def priority(self, units: IntArray) -> FloatArray:
        """A cheap guess at what these of the model's units would teach, for the shortlist."""
        return self.unit_evpi[units]

    def sample_targets(self) -> tuple[IntArray, FloatArray]:
        """An importance sample of the targets by their EVPI, with inverse-probability weights."""
        context = self.context
        unit_evpi = self.unit_evpi[self._target_units]
        drawn, probabilities = sample_in_proportion(
            context.target_weights * unit_evpi, self.target_count, context.rng
        )
        # With the open decisions side by side, the kernel finds full blocks to work on.
        order = np.argsort(-unit_evpi[drawn], kind="stable")
        return context.targets[drawn[order]], (context.target_weights[drawn] / probabilities)[order]

    @cached_property
    def _own_targets(self) -> IntArray:
        """For each of the model's units, its place among the targets if it must not move itself.

        It must not if its direct gain is added apart, or if it was sampled to stand for others.
        """
        drawn = np.flatnonzero(self.counts_direct | (self.weights > self._use_shares[self.targets]))
        places = np.full(len(self.beliefs), -1)
        places[self.targets[drawn]] = drawn
        return places

    @cached_property
    def _use_shares(self) -> FloatArray:
        shares = np.zeros(len(self.beliefs))
        shares[self._target_units] = self.context.target_weights * self.context.targets_seen
        return shares

    @property
    def mass(self) -> FloatArray | None:
        """The targets' counts if `rows` add to those, or `None` if they shift logits."""
        return self.coupling.mass if self.context.beliefs is None else None

    def rows(self, units: IntArray) -> Float32Array | FloatArray:
        """The coupling of these positions along `self.units` with the targets."""
        rows, own = self.coupling.rows(units), self._own_targets[self.units[units]]
        if self.mass is None and self.coupling.mass is not None:
            rows = as_shifts(rows, self.coupling.mass, self.beliefs.shape[1])
        rows[own >= 0, own[own >= 0]] = 0
        return rows

    def beliefs_at(self, units: IntArray) -> FloatArray:
        """The probabilities of the classes at these positions along `self.units`."""
        return self.beliefs[self.units[units]]

    def tables_of(self, units: IntArray) -> Iterator[tuple[Tables, IntArray]]:
        """Each table of gains that decides some of the model's units, with their positions."""
        yield tables(self.context.utility), np.arange(len(units))

    def _direct_values(self, indices: IntArray) -> FloatArray:
        """For each unit of these of the context's candidates, its answer's gain at that unit."""
        context, everything = self.context, self.context.candidates
        units = everything.units_of(indices)
        values = context.uses * self._use_shares[units]
        for source, own in everything.by_source(everything.unit_sources(indices)):
            if source.confusion is None and self.beliefs is context.probabilities:
                values[own] *= self.unit_evpi[units[own]]
            else:
                values[own] *= self.direct_gains(units[own], source)
        return values

    def direct_gains(self, units: IntArray, source: CandidateSource) -> FloatArray:
        """What that source's answer about each of the model's units gains at that unit."""
        found, depth = np.zeros(len(units)), self.context.look_ahead
        for gains, part in self.tables_of(units):
            found[part] = direct_gains(self.beliefs, units[part], source, gains, depth)
        return found

    def strength(self, source: CandidateSource) -> float:
        """The share of a label's information that one of that source's answers holds."""
        return strength(source)

    @cached_property
    def _direct(self) -> FloatArray:
        if not self.counts_direct:
            return np.zeros(len(self.units))
        return self._direct_values(self.listed)[self._kept]

    def indirect_gains(self, units: IntArray, confusion: FloatArray | None) -> FloatArray:
        """What an answer at each of these positions along `self.units` gains at other units."""
        gains = np.zeros(len(units))
        for part in self._parts(len(units), _DEFERRED_AT_A_TIME):
            gains[part] = self._gains(units[part], confusion)
        return self.context.uses * gains

    def _gains(self, units: IntArray, confusion: FloatArray | None) -> FloatArray:
        mass, own = self.mass, self._own_targets[self.units[units]]
        if mass is self.coupling.mass and (deferred := self.coupling.deferred(units, own)):
            return self.kernel.deferred_gains(self.beliefs_at(units), deferred, confusion, mass)
        gains = np.zeros(len(units))
        for part in self._parts(len(units)):
            probabilities, rows = self.beliefs_at(units[part]), self.rows(units[part])
            if mass is None:
                shifts = np.ascontiguousarray(rows, dtype=np.float32)
                gains[part] = self.kernel.logit_gains(probabilities, shifts, confusion)
            else:
                added = np.ascontiguousarray(rows, dtype=np.float64)
                gains[part] = self.kernel.count_gains(probabilities, added, mass)
        return gains

    def unit_values(self, units: IntArray) -> FloatArray:
        """The EVSI of an answer at each of these positions along `self.units` alone."""
        values = self._direct[units]
        for source, own in self.context.candidates.by_source(self._sources[units]):
            values[own] += self.indirect_gains(units[own], source.confusion)
        return values

    def values(self, positions: IntArray) -> FloatArray:
        """The EVSI of these candidates: for a sentence, the sum over its words."""
        return self._total(self.unit_values(self.units_at(positions)), positions)

    def influence(self, positions: IntArray) -> FloatArray:
        """How far these candidates would move uncertain targets, even if no decision changes."""
        units = self.units_at(positions)
        evpi = self.weights * self.unit_evpi[self.targets]
        if self.mass is not None:
            evpi = evpi / self.mass**2
        surprise = 1 - np.square(self.beliefs_at(units)).sum(axis=1)
        surprise *= self._strengths[self._sources[units]]
        moved = self._moved(units, evpi)
        if self.context.values_own_labels:
            # The rows leave out an answer's own unit, which counts as much as all the others.
            moved += self.unit_evpi[self.units[units]]
        return self._total(moved * surprise, positions)

    def _moved(self, units: IntArray, evpi: FloatArray) -> FloatArray:
        moved = np.zeros(len(units))
        for part in self._parts(len(units)):
            moved[part] = np.square(self.rows(units[part])) @ evpi
        return moved

    def too_early(self, values: FloatArray) -> bool:
        """Whether these values are low only because the labels so far are all alike."""
        seen = np.unique(self.context.probabilities[self.context.labelled].argmax(axis=1))
        return not values.any() and len(seen) < 2

    def condition(self, position: int) -> bool:
        """Count a candidate as bought, and say whether those like it may have lost some value.

        Noisy picks count as one label once their strengths add up to one.
        """
        self._noisy_share += self._strengths[self._sources[self.offsets[position]]]
        if self._noisy_share < 1:
            return False
        self._noisy_share -= 1
        self.coupling.condition(self.units_at(np.array([position])))
        return True

    def units_at(self, positions: IntArray) -> IntArray:
        """Where the units of these candidates lie along `self.units`."""
        return ranges(self.offsets[positions], self.offsets[positions + 1])

    def _total(self, per_unit: FloatArray, positions: IntArray) -> FloatArray:
        starts = offsets_of(self.offsets[positions + 1] - self.offsets[positions])[:-1]
        return np.asarray(np.add.reduceat(per_unit, starts) * self._stand_for[positions])

    def _parts(self, count: int, pairs: int = _PAIRS_AT_A_TIME) -> Iterator[slice]:
        if len(self.targets):
            step = max(pairs // len(self.targets), 32)
            yield from (slice(start, start + step) for start in range(0, count, step))
