"""The difference estimator of a metric from an audit's answers, with its intervals.

The estimate of a total is what the model expects for all items, plus the residuals of the labelled
ones, weighted by `sampling.Sample` in the manner of Horvitz and Thompson (1952). It is unbiased
whether or not the model is right: a good model only lowers its variance. A metric is the ratio of
two such totals. See Särndal, Swensson and Wretman, Model Assisted Survey Sampling (1992), ch. 6.
"""

from __future__ import annotations

import copy
import math
import statistics
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.evaluation.intervals import (
    TAIL,
    WATCHED_TAIL,
    Interval,
    anytime_tail,
    beta_quantile,
    betting_lower_bound,
    betting_margin,
    gamma_quantile,
)
from labelworth.evaluation.metric_terms import ExpectedTerms, Measure, MetricTerms
from labelworth.evaluation.sampling import FLOOR, Sample, draw_weights
from labelworth.pay import Pay

FEWEST_DRAWS = 5
"""Fewer give no usable variance, so the interval then spans every possible value."""

MODEL_LOG_SD = 0.49
"""The standard deviation of the log of the loss, where only the model's estimate is known.

`python -m benchmarks.fit_planning` fits it.
"""

_DRAWS_FOR_VARIANCE = 30
"""With fewer, the size of a larger audit is planned from the variance that the model expects."""
_ASSURANCE = 0.84
"""A purchase allows for a loss this many standard deviations above its estimate: four in five."""
_UNEVEN_NOISE = 3.0
"""An unbounded loss may vary this many times as much as under the model's constant, normal noise.

Laplace errors give 2.5 for the squared loss. A small sample seldom shows such a tail.
"""
_MAX_LATE_SHARE = 0.02
"""The confidence sequence uses a draw if no more than this share of the items came after it."""
_TINY = 1e-12


@dataclass(frozen=True)
class Estimate:
    """An estimate with its 95% confidence interval, from `low` to `high`."""

    value: float
    low: float
    high: float
    answered: int
    """The drawn items that have an answer."""
    skipped: int
    """Those that were skipped. The interval allows for any answer to them."""


@dataclass(frozen=True)
class _Fit:
    """A loss, and its variance on each side, as a multiple of that of one random item's loss."""

    loss: float
    downward: float
    upward: float


class Estimator:
    """The estimates from one sample.

    Args:
        predictions: The model's predictions for every item.
        sample: The draws.
        truths: The encoded label of each item that has one. A drawn item without one was skipped.
        generalise: Whether to estimate for future items like these, and not for these themselves.
        members: The only items to estimate for (a domain), as a mask.
    """

    def __init__(
        self,
        predictions: MetricTerms,
        sample: Sample,
        truths: Mapping[int, IntArray],
        generalise: bool = False,
        members: BoolArray | None = None,
    ) -> None:
        self.predictions, self.sample, self.generalise = predictions, sample, generalise
        self._covered = np.arange(len(predictions)) < sample.covered
        self._covered &= True if members is None else members
        self._is_domain = members is not None
        self._known = np.array([item for item in truths if self._covered[item]], dtype=np.int64)
        self._truths = [truths[item] for item in self._known.tolist()]
        self._unknown = self._covered.copy()
        self._unknown[self._known] = False
        drawn = sample.items[self._covered[sample.items]]
        self._skipped = drawn[self._unknown[drawn]]
        self.answered, self.skipped = len(drawn) - len(self._skipped), len(self._skipped)
        self.census = not self._unknown.any()
        self._terms_by_measure: dict[Measure, FloatArray] = {}
        self._tail = TAIL

    def within(self, members: BoolArray) -> Estimator:
        """The same for some of the items. Only the draws that fell among them count."""
        truths = dict(zip(self._known.tolist(), self._truths, strict=True))
        found = Estimator(self.predictions, self.sample, truths, self.generalise, members)
        found._tail = self._tail
        return found

    def watched(self) -> Estimator:
        """The same, with intervals that hold at all looks together as an audit grows."""
        watched = copy.copy(self)
        watched._tail = WATCHED_TAIL
        return watched

    @cached_property
    def draw_weights(self) -> FloatArray:
        """The items' relative probabilities in the next draw, of shape `(n_items,)`."""
        predictions, frame = self.predictions, self._unknown | ~self._covered
        return draw_weights(predictions.task, predictions.probabilities, predictions.offsets, frame)

    def price_of_draw(self, pay: Pay, words: FloatArray) -> float:
        """What the next draw's answer should cost, with no suggestion to accept."""
        weights = self.draw_weights
        return float(weights @ pay.price(words, self.predictions.sizes / 2) / (weights.sum() or 1))

    def estimate(self, measure: Measure, anytime: bool = False) -> Estimate:
        """Estimate a measure. Only an `anytime` interval stays valid under optional stopping."""
        expectation = self.predictions.expected_terms(measure)
        loss, low, high = self._loss(measure, anytime)
        value, low, high = map(expectation.score, (loss, high, low))
        if isinstance(measure, tuple) and measure[0] == "f1":
            # Each estimate is kept within what is possible, so F1's own may stray from these two.
            both = [self.estimate((part, measure[1])).value for part in ("precision", "recall")]
            value = float(statistics.harmonic_mean(both))
        return self._with_counts(Interval(value, min(low, value), max(high, value)))

    def believed(self, measure: Measure) -> float:
        """The model's own estimate: its expectation stands in for every unknown label."""
        return self.predictions.expected_terms(measure).score(
            self._ratio(self._terms(measure), 0.0)
        )

    def errors(self, anytime: bool = False) -> Estimate:
        """How many of the model's labels are wrong, on the items that have no other."""
        terms = self._terms("accuracy")
        base, made = float(terms[self._covered, 1].sum()), float(terms[self._known, 0].sum())
        made *= self.generalise  # Only a model that has learned the answers has fixed those.
        counts = (max(share * base - made, 0.0) for share in self._loss("accuracy", anytime, False))
        return self._with_counts(Interval(*counts))

    def needed_for_width(self, measure: Measure, width: float, anytime: bool = False) -> int | None:
        """How many more answers very likely give that width; `None` if even all would not."""

        def enough(low: float, high: float) -> bool:
            return high - low <= width

        if not (likely := self.needed(measure, enough, anytime)):
            return likely
        assured = self.needed(measure, enough, anytime, assured=True)
        return self._left if assured is None else max(assured, likely)

    def needed(
        self,
        measure: Measure,
        enough: Callable[[float, float], bool],
        anytime: bool = False,
        assured: bool = False,
    ) -> int | None:
        """About how many more answers make an interval's ends `enough`; `None` if none would.

        If `assured`, it plans for as many errors as the answers might plausibly show.
        """
        now = self.estimate(measure, anytime)
        if enough(now.low, now.high):
            return 0
        expectation, fit = (
            self.predictions.expected_terms(measure),
            self._fit(measure, self._terms(measure)),
        )
        done, left = self.answered, self._left
        if done < _DRAWS_FOR_VARIANCE:
            each = self._believed_variance(expectation)
            likely = _Fit(fit.loss, each, each * _margin(expectation))
        else:
            each = done / max(1 - done / (done + left), 0.1)
            likely = _Fit(fit.loss, fit.downward * each, fit.upward * each)
        pool = self._pool_variance(measure, fit.loss) if self.generalise else 0.0

        def planned(more: int) -> bool:
            count = max(done + more, 1)
            fit = self._unlucky(expectation, likely, max(more, 1)) if assured else likely
            shrink = 1 / count - 1 / max(done + left, 1)
            plan = _Fit(fit.loss, fit.downward * shrink, fit.upward * shrink)
            plan = self._with_unseen(expectation, plan, shrink, pool)
            if anytime and self._uses_betting(expectation) and more < left:
                variance = fit.upward * fit.loss * (1 - fit.loss)
                risk = (
                    expectation.most.max() / FLOOR / max(expectation.expected[:, 1].mean(), _TINY)
                )
                margin = betting_margin(count, variance, risk * (1 - more / (done + left)))
                low, high = self._widened(fit.loss - margin, fit.loss + margin, pool)
            else:
                tail = anytime_tail(count) if anytime and more < left else TAIL
                low, high = _interval_ends(expectation, plan, plan, tail)
            # The items that were skipped stay unknown, but count for less as the audit grows.
            skipped_share = self.skipped / (count + self.skipped)
            low, high = (
                low - skipped_share * fit.loss,
                high + skipped_share * (1 - fit.loss) * expectation.bounded,
            )
            return enough(expectation.score(high), expectation.score(low))

        fewest = min(max(FEWEST_DRAWS - done, 1), left)
        more = bisect_left(range(left + 1), True, fewest, key=planned)
        return more if 0 < more <= left else None

    @cached_property
    def _left(self) -> int:
        """How many more draws there can be."""
        return len(np.unique(self.sample.originals[self._unknown])) - self.skipped

    def _unlucky(self, expectation: ExpectedTerms, likely: _Fit, more: int) -> _Fit:
        """From one draw's `likely` fit, that for a plausibly high loss after `more` draws.

        The draws favour the items that the model is unsure of. Errors that it does not foresee lie
        anywhere, so they add more variance than others.
        """
        loss, done = max(likely.loss, _TINY), self.answered
        variance = likely.upward * _unit_variance(expectation, loss)
        loss_variance = (loss * math.expm1(_ASSURANCE * MODEL_LOG_SD) / _ASSURANCE) ** 2
        if done >= _DRAWS_FOR_VARIANCE:
            loss_variance = variance / done
        share = more / (done + more)
        high = loss + _ASSURANCE * share * math.sqrt(loss_variance + variance / more)
        if not expectation.bounded:
            return _Fit(high, likely.downward, likely.upward)
        high = min(high, 1.0)
        unknown, sizes = self._unknown, self.predictions.sizes[self._unknown]
        weights = np.maximum(self.draw_weights[unknown], _TINY)
        anywhere = weights.sum() * float(sizes @ (1 / weights)) / sizes.sum()
        base = max(float(expectation.expected[self._covered, 1].sum()), _TINY)
        variance += (high - loss) * max(1 - 2 * loss, 0) * anywhere / base
        # The variance is itself estimated, from the draws so far and then from the new ones.
        noise = math.sqrt(1 / more + (done >= _DRAWS_FOR_VARIANCE) / max(done, 1))
        centre = min(high, max(loss, 0.5))
        relative = variance * (1 + _ASSURANCE * share * noise)
        relative /= _unit_variance(expectation, centre) + _TINY
        return _Fit(centre, relative, relative)

    def _with_counts(self, found: Interval) -> Estimate:
        return Estimate(*found, self.answered, self.skipped)

    def _terms(self, measure: Measure) -> FloatArray:
        """Each item's loss and base: the true ones where its label is known, or else expected."""
        if measure not in self._terms_by_measure:
            terms = self.predictions.expected_terms(measure).expected.copy()
            terms[self._known] = self.predictions.observed_terms(measure, self._known, self._truths)
            if measure == "r2" and self._truths:
                terms[self._known, 1] = self._squared_deviations()
            self._terms_by_measure[measure] = terms
        return self._terms_by_measure[measure]

    def _squared_deviations(self) -> FloatArray:
        """Of the known numbers from the estimated mean of all. Chosen ones have another mean."""
        known, predicted = np.concatenate(self._truths), self.predictions.classes
        weights = 1.0 if self.census else self.sample.weights[self._known]
        total = predicted[self._covered].sum() + np.sum(weights * (known - predicted[self._known]))
        return np.asarray((known - total / self._covered.sum()) ** 2)

    def _extreme(self, measure: Measure, items: IntArray, worst: bool) -> FloatArray:
        """The terms, if these items were all as bad as can be, or as good."""
        expectation, terms = self.predictions.expected_terms(measure), self._terms(measure).copy()
        if expectation.bounded:
            terms[items] = expectation.most[items, None] * [worst, 1]
        else:
            terms[items, 0] = worst * terms[self._known, 0].max(initial=terms[:, 0].max())
        return terms

    def _loss(self, measure: Measure, anytime: bool, generalise: bool | None = None) -> Interval:
        expectation, terms = self.predictions.expected_terms(measure), self._terms(measure)
        generalise = self.generalise if generalise is None else generalise
        unknown = np.flatnonzero(self._unknown)
        least, most = (
            self._ratio(self._extreme(measure, unknown, end), end) for end in (False, True)
        )
        most = most if expectation.bounded or self.census else math.inf
        fit = self._fit(measure, terms)
        loss = min(max(fit.loss, least), most)
        pool = self._pool_variance(measure, loss) if generalise else 0.0
        best, worst = (self._extreme(measure, self._skipped, end) for end in (False, True))
        if self.census and not expectation.bounded:
            low, high = _interval_ends(
                expectation, _Fit(loss, pool, pool), _Fit(loss, pool, pool), TAIL
            )
        elif self.census or self.answered < FEWEST_DRAWS:
            low, high = self._widened(least, most, pool) if expectation.bounded else (0.0, most)
        elif anytime and self._uses_betting(expectation):
            low, high = (
                self._betting_bound(expectation, best, 1),
                1 - self._betting_bound(expectation, worst, -1),
            )
            low, high = self._widened(max(low, least), min(high, most), pool)
        else:
            fits = [self._fit(measure, end) if self.skipped else fit for end in (best, worst)]
            shrink = 1 / len(self.sample) - 1 / (len(self.sample) + max(self._left, 0))
            fits = [self._with_unseen(expectation, each, shrink, pool) for each in fits]
            tail = anytime_tail(self.answered) if anytime else self._tail
            low, high = _interval_ends(expectation, fits[0], fits[1], tail)
            # What was never seen may not be there at all.
            lost, base = terms[self._known].sum(axis=0)
            low, high = low if lost else 0.0, 1.0 if expectation.bounded and lost == base else high
            if self._is_domain and expectation.one_sided and self._uses_betting(expectation):
                high = max(high, self._unseen_loss(tail))
            if not generalise:
                low, high = max(low, least), min(high, most)
            elif self._tail == WATCHED_TAIL and expectation.bounded and expectation.one_sided:
                low = max(low - self._pessimism(terms, loss), 0.0)
        return Interval(loss, min(low, loss), max(high, loss))

    def _with_unseen(
        self, expectation: ExpectedTerms, fit: _Fit, shrink: float, pool: float
    ) -> _Fit:
        """A fit with the `pool`'s variance, and that of errors which the draws may have missed.

        Items that the model is sure of are drawn least often, so one error among them would count
        most, and the variance allows for one. `shrink` is one over the number of draws, less one
        over that of a census.
        """
        upward, unknown = fit.upward, self._unknown
        if expectation.one_sided and self._uses_betting(expectation) and unknown.any():
            weights = self.draw_weights
            most = (expectation.most[unknown] / np.maximum(weights[unknown], _TINY)).max()
            base = max(float(expectation.expected[self._covered, 1].sum()), _TINY)
            share = min(float(most * weights.sum()) * shrink / base, 1.0)
            unit = _unit_variance(expectation, fit.loss)
            upward = max(upward, (upward * unit + share**2) / (unit + share + _TINY))
        return _Fit(fit.loss, fit.downward + pool, upward + pool)

    def _unseen_loss(self, tail: float) -> float:
        """The loss that this many draws could all have missed, as in the rule of three.

        A domain has too few draws to show whether the model's confidence there is deserved.
        """
        unknown = float(self._unknown.sum() / self._covered.sum())
        return unknown * beta_quantile(0.0, self.answered, 1 - tail)

    def _pessimism(self, terms: FloatArray, loss: float) -> float:
        """By how much holding out the chosen items may overstate the loss on new ones.

        Had an item not been there, a strategy would have chosen a neighbour, while any is left. So
        the loss on new items lies between that on the whole pool and that on the unlabelled items.
        """
        (lost, known), base = terms[self._known].sum(axis=0), terms[self._covered, 1].sum()
        return float(np.clip((lost - loss * known) / max(base, _TINY), 0, loss))

    def _ratio(self, terms: FloatArray, otherwise: float) -> float:
        loss, base = terms[self._covered].sum(axis=0)
        return float(loss / base if base > 0 else otherwise)

    def _fit(self, measure: Measure, terms: FloatArray) -> _Fit:
        expectation, sample = self.predictions.expected_terms(measure), self.sample
        residuals = terms - expectation.expected
        believed = expectation.expected[self._covered].sum(axis=0)
        total, base = believed + sample.weights @ residuals
        if self.census:
            return _Fit(self._ratio(terms, 1.0), 0.0, 0.0)
        if base <= _TINY:
            return _Fit(self._ratio(terms, 1.0), 1 / _TINY, 1 / _TINY)
        loss = float(np.clip(total / base, 0, 1 if expectation.bounded else np.inf))
        if len(sample) < 2:
            return _Fit(loss, 1 / _TINY, 1 / _TINY)

        variance_weights = sample.design_weights**2 * (1 - sample.probabilities)
        weighted = sample.design_weights * (residuals[sample.items] @ [1, -loss])
        seen = float((weighted - weighted.mean()) ** 2 @ (1 - sample.probabilities)) / base**2
        seen *= len(sample) / (len(sample) - 1)
        # A sentence or a number can be far wrong, and a sample often lacks the worst.
        unseen_tail = float(weighted.max() / base) ** 2 * (not self._uses_betting(expectation))
        # The model's own variances, at the mean weight of the draws that would show them.
        own = float(believed[0] / max(believed[1], _TINY))
        variances = expectation.variances(own) * sample.in_frame * self._covered
        drawn = variances[sample.items] + _TINY
        weight = float(variance_weights @ drawn / (sample.weights[sample.items] @ drawn))
        floor = _TINY * len(variances)
        relative_variance = (variances.sum() + floor) / (
            believed[1] * _unit_variance(expectation, own) + floor
        )
        expected = float(weight / base * relative_variance)
        # A few errors say little about their variance, so the model's counts as one more error.
        prior = (
            min(expected, 1 / max(self.answered + self.skipped, 1)) if expectation.bounded else 0.0
        )
        unit = _unit_variance(expectation, loss) + _TINY
        relative = (seen + prior * expected) / (unit + prior)
        conservative = max(relative + unseen_tail / (unit + prior), expected * _margin(expectation))
        if expectation.one_sided:
            return _Fit(loss, relative, conservative)
        conservative += (weight / base) ** 2 / max(unit, weight / base)
        return _Fit(loss, conservative, conservative)

    def _pool_variance(self, measure: Measure, loss: float) -> float:
        """The relative variance of the pool itself, as a sample of future items."""
        expectation, terms = (
            self.predictions.expected_terms(measure),
            self._terms(measure)[self._covered],
        )
        if expectation.bounded:
            # The variance is that of these terms, so it is relative to their loss, not the audit's.
            loss = self._ratio(self._terms(measure), loss)
        # Copies err together.
        originals = self.sample.originals[self._covered]
        deviations = np.sqrt(expectation.variances(loss) * self._unknown)[self._covered]
        unsure = np.square(np.bincount(originals, deviations)).sum()
        base = max(float(terms[:, 1].sum()), _TINY)
        variance = (
            float(np.square(np.bincount(originals, terms @ [1, -loss])).sum()) + unsure
        ) / base**2
        prior = 1 / base if expectation.bounded else _TINY
        return float((variance + prior**2) / (_unit_variance(expectation, loss) + prior))

    def _believed_variance(self, expectation: ExpectedTerms) -> float:
        """The relative variance of one more draw, if the model is calibrated."""
        unknown = self._unknown
        if not unknown.any():
            return 0.0
        loss, base = expectation.expected[self._covered].sum(axis=0) + _TINY
        weights = self.draw_weights[unknown]
        variance = expectation.variances(loss / base)[unknown] @ (
            weights.sum() / np.maximum(weights, _TINY)
        )
        return float(variance / base**2 / (_unit_variance(expectation, loss / base) + _TINY))

    def _uses_betting(self, expectation: ExpectedTerms) -> bool:
        """Betting must allow for all of an item being wrong, so it suits items of one unit."""
        return expectation.bounded and self.predictions.sizes.max() == 1

    def _betting_bound(self, expectation: ExpectedTerms, terms: FloatArray, side: int) -> float:
        """The confidence sequence's lower bound on the loss; with `side=-1`, that on 1 - loss."""
        sample = self.sample
        residuals = (terms - expectation.expected) * self._covered[:, None]
        most = expectation.most * self._covered
        late = np.append(np.cumsum(most[::-1])[::-1], 0)[sample.pools]
        believed = expectation.expected[self._covered].sum(axis=0)
        steps = len(sample) + 1
        settled = [np.bincount(sample.left, column, steps)[:-1] for column in residuals.T]
        centres = believed + np.cumsum(settled, axis=1).T
        estimates = centres + residuals[sample.items] / sample.probabilities[:, None]
        used = late <= _MAX_LATE_SHARE * most.sum()
        risk = (sample.max_weights * most.max() + late)[used]

        def excesses(shares: FloatArray) -> tuple[FloatArray, FloatArray]:
            losses = shares if side > 0 else 1 - shares
            against = side * np.column_stack([np.ones(len(shares)), -losses])
            below = np.maximum(-against @ centres[used].T, 0)
            return against @ estimates[used].T - late[used], risk + below

        return betting_lower_bound(excesses)

    @staticmethod
    def _widened(low: float, high: float, pool: float) -> tuple[float, float]:
        """The ends for the pool itself, moved out to hold for future items."""
        size = 1 / pool if pool else math.inf
        low, high = min(max(low, 0.0), 1.0), max(min(high, 1.0), 0.0)
        return beta_quantile(low, size, TAIL), beta_quantile(high, size, 1 - TAIL)


def _margin(expectation: ExpectedTerms) -> float:
    """The least variance on the side of more loss, as a multiple of what the model expects."""
    return 1.0 if expectation.bounded else _UNEVEN_NOISE


def _unit_variance(expectation: ExpectedTerms, loss: float) -> float:
    """The variance of one random item's loss, to which other variances are relative."""
    return max(loss * (1 - loss), 0.0) if expectation.bounded else loss * loss


def _interval_ends(
    expectation: ExpectedTerms, best: _Fit, worst: _Fit, tail: float
) -> tuple[float, float]:
    def end(loss: float, relative: float, level: float) -> float:
        if expectation.bounded:
            return beta_quantile(loss, 1 / relative if relative > 0 else math.inf, level)
        return gamma_quantile(loss, relative * loss * loss, level)

    return end(best.loss, best.downward, tail), end(worst.loss, worst.upward, 1 - tail)
