"""Unequal-probability sampling in rounds, and the weights of the sample.

Each round is drawn from the *frame*: the items that have no label and were not drawn before.
Whatever the probabilities are, the labelled items outside the frame and the Horvitz-Thompson sum
over the round estimate the pool's total without bias. The rounds are averaged. So the model may
learn, the pool may grow and other items may be labelled between rounds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray

FEWEST_UNITS = 5
"""Fewer sampled items or clusters give no usable variance."""
_SMALL_COHORT = 0.02
"""Added items that are no more than this share of the pool need no draws of their own."""
_LEAST_SHARE = 0.2
"""While added items catch up, the earlier ones keep this much of their share of a round."""


@dataclass(frozen=True)
class Round:
    """The items of one draw, in the order in which they are to be labelled."""

    items: list[int]
    probabilities: list[float]
    """Each item's inclusion probability in this round."""
    units: list[int]
    """For each item, the number of its sampling unit in this round. A cluster is one unit."""
    known: list[int]
    """The items that have left the frame since the round before, by being labelled anyway."""
    pools: list[int]
    """The sizes that the pool has had at the rounds so far. They divide it into *cohorts*."""
    expected: list[float]
    """For each cohort, the expected number of its items in this round."""
    frames: list[int]
    """For each cohort, the number of its items in the frame."""


def outside_frame(rounds: Sequence[Round], size: int) -> BoolArray:
    """Which of that many items no later round may draw, whether or not they have a label now."""
    taken = np.zeros(size, dtype=np.bool_)
    for each in rounds:
        taken[each.items + each.known] = True
    return taken


def inclusion_probabilities(scores: FloatArray, count: int) -> FloatArray:
    """Probabilities that sum to `count`, in proportion to the scores except where they reach 1."""
    certain = np.full(len(scores), count >= len(scores))
    while not certain.all():
        found = np.where(certain, 1.0, scores * (count - certain.sum()) / scores[~certain].sum())
        if found.max() <= 1:
            return found
        certain |= found >= 1
    return np.ones(len(scores))


def spread_sample(probabilities: FloatArray, rng: np.random.Generator) -> IntArray:
    """Positions drawn with these probabilities, which are below one and sum to a whole number.

    The list is cut into stretches of probability one, and one unit is drawn from each. A unit on a
    cut has a chance on both sides, but is taken once at most (Deville's systematic sampling). Each
    unit has a random number of its own, so rounding errors in the probabilities, which depend on
    the processor, almost never change the sample. In plain systematic sampling they often would.
    """
    ends, waits = np.cumsum(probabilities), rng.exponential(size=len(probabilities))
    drawn: list[int] = []
    start, carried = 0, 0.0
    for cut, uniform in enumerate(rng.random(round(probabilities.sum())), 1):
        last = min(int(np.searchsorted(ends, cut)), len(ends) - 1)
        beyond, shares = ends[last] - cut, probabilities[start : last + 1].copy()
        shares[-1:] -= beyond
        if uniform < carried:
            drawn.append(start - 1)
        else:
            drawn.append(start + int((shares / waits[start : last + 1]).argmax()))
        carried = 0.0 if drawn[-1] == last else beyond / (1 - probabilities[last] + beyond)
        start = last + 1
    return np.array(drawn, dtype=np.int64)


def draw_round(
    earlier: Sequence[Round],
    labelled: BoolArray,
    count: int,
    *,
    importance: FloatArray,
    costs: FloatArray,
    clusters: IntArray,
    ranks: IntArray,
    rng: np.random.Generator,
) -> Round:
    """Draw about `count` items from a frame that is not empty. All arrays have shape (items,).

    Args:
        earlier: The rounds so far.
        labelled: Which items have a label.
        count: How many items are wanted. Clusters are drawn whole.
        importance: The standard deviation that each item adds to the figures.
        costs: Each item's price. Probabilities go as importance over the root of the price, which
            is the optimal allocation (Särndal, Swensson and Wretman, 1992).
        clusters: Each item's cluster, by number.
        ranks: An order along which the sample is spread evenly, which stratifies it.
        rng: The source of the draw and of the order of labelling.
    """
    size = len(labelled)
    taken = outside_frame(earlier, size)
    frame = np.flatnonzero(~taken & ~labelled)
    pools = sorted({*(earlier[-1].pools if earlier else ()), size})
    cohorts = np.searchsorted(pools, frame, side="right")
    _, first, unit_of, sizes = np.unique(
        clusters[frame] * len(pools) + cohorts, True, True, return_counts=True
    )
    scores = np.bincount(unit_of, importance[frame]) / np.sqrt(np.bincount(unit_of, costs[frame]))
    shares = np.bincount(cohorts, scores[unit_of], len(pools))
    scores *= _catching_up(earlier, shares / shares.sum(), count)[cohorts[first]]
    wanted = max(math.ceil(count * scores.sum() / (scores @ sizes) - 1e-9), FEWEST_UNITS)
    probabilities = inclusion_probabilities(scores, wanted)

    order = np.argsort(np.bincount(unit_of, ranks[frame]) / sizes, kind="stable")
    certain, rest = order[probabilities[order] == 1], order[probabilities[order] < 1]
    drawn = rng.permutation(np.append(certain, rest[spread_sample(probabilities[rest], rng)]))
    turns = np.full(len(sizes), -1)
    turns[drawn] = np.arange(len(drawn))
    chosen = np.flatnonzero(turns[unit_of] >= 0)
    chosen = chosen[np.argsort(turns[unit_of[chosen]], kind="stable")]
    return Round(
        items=frame[chosen].tolist(),
        probabilities=probabilities[unit_of[chosen]].tolist(),
        units=turns[unit_of[chosen]].tolist(),
        known=np.flatnonzero(labelled & ~taken).tolist(),
        pools=pools,
        expected=np.bincount(cohorts, probabilities[unit_of], len(pools)).tolist(),
        frames=np.bincount(cohorts, minlength=len(pools)).tolist(),
    )


def _catching_up(earlier: Sequence[Round], shares: FloatArray, count: int) -> FloatArray:
    """For each cohort, a factor that brings it towards its share of all the rounds together."""
    had = np.zeros(len(shares))
    for each in earlier:
        had[: len(each.expected)] += each.expected
    due = (had.sum() + count - had / np.maximum(shares, 1e-12)) / count
    return np.asarray(np.maximum(due, _LEAST_SHARE))


class SampleWeights:
    """What each item counts for, given which drawn items have been answered.

    A round is in random order, so those at its end that still wait can be left out. A drawn item
    that was passed over cannot, since hard items are passed over more often. It counts as skipped.

    Args:
        rounds: The rounds.
        labelled: Which items have a label now; shape (items,), as are the attributes.
        declined: Which were skipped, flagged or disputed.
        assigned: Which are with an annotator, and so have not been passed over.
        copied: Which have only a copy's label, which may have come before their turn.

    Attributes:
        drawn: The weight by which a sampled item stands for others.
        own: The weight by which an item stands for itself, in the rounds after it left the frame.
        probabilities: A sampled item's inclusion probability in the part of its round that counts.
        units: A number for each sampled item's sampling unit.
        skipped: The items that have weight, and no label.
        represented: The items for which the sample stands. Those added lately may not be.
    """

    def __init__(
        self,
        rounds: Sequence[Round],
        labelled: BoolArray,
        declined: BoolArray,
        assigned: BoolArray,
        copied: BoolArray,
    ) -> None:
        size = len(labelled)
        self.drawn, self.own, self.probabilities = np.zeros((3, size))
        self.units = np.full(size, -1)
        pools = rounds[-1].pools if rounds else []
        cohorts = np.searchsorted(pools, np.arange(size), side="right")
        rates = np.zeros((len(rounds), len(pools) + 1))
        counted = []
        for number, each in enumerate(rounds):
            items, units = np.array(each.items), np.array(each.units)
            last = np.flatnonzero(labelled[items] & ~copied[items]).max(initial=-1)
            passed = np.arange(len(items)) <= last
            reached = np.logical_and.accumulate(passed | labelled[items] | declined[items])
            settled = declined[items] | (reached & (labelled[items] | ~assigned[items]))
            whole = np.bincount(units, ~settled) == 0
            counts, share = whole[units], whole.mean()
            counted.append(items[counts])
            self.probabilities[items[counts]] = share * np.array(each.probabilities)[counts]
            self.units[items] = self.units.max() + 1 + units
            # With equal probabilities these rates give the plain mean of all the rounds together.
            taken, frames = share * np.array(each.expected), np.array(each.frames)
            rates[number, : len(frames)] = taken / np.maximum(frames * (frames - taken), 1e-9)
        sampled = self.probabilities > 0
        draws = np.bincount(cohorts[sampled], minlength=len(pools) + 1)
        small = np.bincount(cohorts, minlength=len(pools) + 1) <= _SMALL_COHORT * size
        small[0] = True
        rates[:, (draws < FEWEST_UNITS) & ~small] = 0
        self.represented = (rates.sum(axis=0) > 0)[cohorts]
        shares = rates / np.maximum(rates.sum(axis=0), 1e-300)
        later = np.cumsum(shares[::-1], axis=0)[::-1] - shares
        for number, (each, items) in enumerate(zip(rounds, counted, strict=True)):
            self.drawn[items] = shares[number, cohorts[items]] / self.probabilities[items]
            self.own[each.items] = (
                later[number, cohorts[each.items]] * (labelled | sampled)[each.items]
            )
            self.own[each.known] = (later + shares)[number, cohorts[each.known]]
        self.skipped = (self.drawn + self.own > 0) & ~labelled
