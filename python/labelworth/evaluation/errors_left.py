"""How many final labels are wrong, estimated from random draws that were given exact labels.

Each draw shows whether its item would have been labelled wrongly, had it not been checked. It is
weighted by the inverse of its probability, and by the share of items like it that are still
unchecked, since queries have meanwhile taken the likeliest errors. The model's belief enters only
as the auxiliary variable of a ratio estimator, so its scale cancels out. See Särndal, Swensson and
Wretman, Model Assisted Survey Sampling (1992).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.evaluation.intervals import TAIL, Interval
from labelworth.evaluation.sampling import Sample

FEWEST_DRAWS = 20
"""With fewer, the errors left are not known."""
_OPEN_SHARE = 0.95
"""A draw counts if it could have been any of this share of today's items."""
_NEIGHBOURS = 40
"""Items are alike if they are within this many places in the order of their believed errors."""


@dataclass(frozen=True)
class ItemErrors:
    """Arrays of shape (items,). What is believed of an item leaves out its own exact label."""

    sizes: IntArray
    believed: FloatArray
    """The errors that the model expects."""
    wrong: FloatArray
    """The errors that exact labels showed."""
    unchecked: IntArray
    """How many units have no exact label."""


def counted_draws(sample: Sample, unchecked: IntArray) -> tuple[BoolArray, BoolArray]:
    """Which of the draws count and were answered, and which count but were skipped."""
    counted = sample.pools >= _OPEN_SHARE * len(unchecked)
    answered = unchecked[sample.items] == 0
    return counted & answered, counted & ~answered


def estimate_errors(sample: Sample, items: ItemErrors) -> Interval:
    """The wrong units among the unchecked ones, with a 95% interval.

    The interval is binomial, at the effective sample size: Clopper and Pearson's lower end, and
    Jeffreys' upper one. It allows for any answer to the draws that were skipped.
    """
    answered, skipped = counted_draws(sample, items.unchecked)
    drawn, units = sample.items[answered], float(items.unchecked.sum())
    weights = _still_unchecked(sample, items, np.flatnonzero(answered))
    weights /= sample.probabilities[answered]
    wrong, sizes, left = items.wrong[drawn], items.sizes[drawn], items.unchecked / items.sizes
    # Half of the auxiliary variable is flat, in case the model is sure and wrong.
    auxiliary = items.believed + items.sizes * (items.believed @ left / units + 1e-9)
    rate = float(weights @ wrong / (weights @ auxiliary[drawn]) * (auxiliary @ left) / units)
    rate, total = min(rate, 1.0), weights @ sizes

    size = total**2 / (weights**2 @ sizes)  # Kish's effective sample size.
    # The errors of a sentence come together, so a sample of words is worth less than its size.
    together = wrong @ wrong / wrong.sum() if wrong.any() else np.sqrt(sizes.mean())
    size = 1 / (together * (1 / size + 1 / units))
    hits, misses = rate * size, (1 - rate) * size
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 0.5, misses + 0.5, 1 - TAIL) if misses else 1.0
    unknown = skipped.sum() / (skipped | answered).sum()
    low, high = low * (1 - unknown), high + unknown * (1 - high)
    return Interval(rate * units, float(np.floor(low * units)), float(np.ceil(high * units)))


def _still_unchecked(sample: Sample, items: ItemErrors, draws: IntArray) -> FloatArray:
    """For each draw, the share of the items like it that were open to it and are still open."""
    order = np.argsort(items.believed / items.sizes, kind="stable")
    places, open_now = np.argsort(order), items.unchecked / items.sizes
    shares = []
    for draw, place in zip(draws.tolist(), places[sample.items[draws]].tolist(), strict=True):
        alike = order[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
        alike = alike[sample.in_frame[alike] & (sample.left[alike] > draw)]
        shares.append((open_now[alike].sum() + 0.5) / (len(alike) + 1))
    return np.array(shares)
