"""Aggregating noisy numbers with a linear measurement-error model of each source.

    answer = bias + slope * truth + the worker's own bias + normal noise

The truths are normal too, so they are integrated out, and the sources are fitted to exact labels
and to each other at once. All of it is done on standardised numbers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from labelworth.arrays import BoolArray, FloatArray
from labelworth.sources.aggregation import TRIAL
from labelworth.sources.annotations import SourceAnswers
from labelworth.sources.reliability import PRIOR_WEIGHT, Reliability, model_variance

SOURCE_PRIOR_SDS = (0.5, 0.4, 1.0)
"""The prior deviations of a source's bias, its slope, and the log of its variance."""
TRUTH_PRIOR_SDS = (1.0, 3.0)
"""The same for the truths' mean, and the log of their variance."""
WORKER_PRIOR_WEIGHT = 8.0
"""How many answers a source's own estimates count as, for one of its workers."""
TAILS = 4.0
"""The degrees of freedom of an answer's noise."""
FOLLOWS, IGNORES = 0.1, 0.3
"""A source is proven once its correlation is surely above the first, and is random once that is
surely below the second."""


def _outlying(numbers: FloatArray) -> BoolArray:
    """Whether each number is beyond Tukey's fences, and in the outer twentieth at its end.

    The fit ignores the exact labels of such answers. Queries go to them first, and a line through
    those would say that a good source is worthless.
    """
    low, first, third, high = np.quantile(numbers, [0.05, 0.25, 0.75, 0.95], method="nearest")
    reach = 1.5 * (third - first)
    return np.asarray((numbers < min(low, first - reach)) | (numbers > max(high, third + reach)))


def _correlation(given: FloatArray, means: FloatArray, variances: FloatArray) -> float:
    """The answers' expected correlation with truths of these means and variances."""
    spreads = given.var() * (means.var() + variances.mean())
    return float(np.mean((given - given.mean()) * means) / math.sqrt(spreads + 1e-12))


def _fisher_interval(middle: float, variance: float) -> tuple[float, float, float]:
    """A correlation and its 95% interval, from the mean and the variance of its inverse tanh."""
    margin = 1.96 * math.sqrt(variance)
    return math.tanh(middle), math.tanh(middle - margin), math.tanh(middle + margin)


class NumericAggregator:
    """An estimate of each item's number from its answers. It is fitted when made.

    Args:
        answers: each noisy source's answers.
        stated: each noisy source's stated correlation with the truth, which is the prior.
        known: exact labels of shape (items,), with NaN where there is none.
        usual: a standard deviation of the truths, for while there are too few numbers.
    """

    def __init__(
        self,
        answers: Mapping[str, SourceAnswers],
        stated: Mapping[str, float],
        known: FloatArray,
        usual: float,
    ) -> None:
        self._names, self._stated = list(stated), np.minimum(list(stated.values()), 0.999)
        self._answers = columns = [answers[name] for name in stated]
        self._units = np.concatenate([own.units for own in columns])
        self._source = np.repeat(np.arange(len(columns)), [len(own.units) for own in columns])
        self._firsts = np.cumsum([0, *(len(own.names) for own in columns)])
        self._worker = np.concatenate([own.workers for own in columns]) + self._firsts[self._source]
        given = np.concatenate([own.labels for own in columns])
        self._known = known.copy()
        self._exact: BoolArray = ~np.isnan(known)
        for own in (own for own in columns if len(own.units)):
            self._exact[own.units[_outlying(own.labels)]] = False
        numbers = np.concatenate([given, known[self._exact]])
        self._centre = float(numbers.mean()) if len(numbers) else 0.0
        self._unit = float(numbers.std()) if len(numbers) > 2 and np.ptp(numbers) else usual
        self._given = (given - self._centre) / self._unit
        self._truths = np.where(self._exact, known - self._centre, 0) / self._unit
        self._own_biases = np.zeros(len(given))
        self._fit()
        self._fit_workers()

        self._records = {name: self._record(at) for at, name in enumerate(self._names)}
        self.random = {name for name, record in self._records.items() if record.random}
        """The sources whose answers were found to ignore the truth. They count for nothing."""
        self.unproven = {
            name
            for at, (name, record) in enumerate(self._records.items())
            if record.low < FOLLOWS or self._checks[self._source == at].sum() < PRIOR_WEIGHT
        }
        """Those that have not yet been shown to follow it."""
        counted = np.array([name not in self.random for name in self._names])[self._source]
        precision, weighted_sum = self._evidence(np.where(counted, self._variances, np.inf))
        self.answered: BoolArray = precision > 1e-6
        precision[~self.answered] = 1
        self.estimates = np.column_stack([weighted_sum / precision, precision**-0.5]) * self._unit
        """For each unit that was answered, what its answers alone say: a mean and a deviation."""
        self.estimates[:, 0] += self._centre
        self.voted = self._weighted_means(given, counted)
        """The answers' weighted mean, corrected for nothing that only exact labels can show."""

    def _weighted_means(self, given: FloatArray, counted: BoolArray) -> FloatArray:
        count, units = len(self._exact), self._units
        # A source that seems random counts only where no other does, until checks overrule it.
        weights = np.where(counted | ~self.answered[units], 1 / self._variances, 0)
        shares = weights / np.bincount(units, weights, count)[units].clip(1e-300)
        unbiased = given - (shares < 1) * self._unit * self._own_biases
        return np.where(
            np.bincount(units, minlength=count),
            np.bincount(units, shares * unbiased, count),
            np.nan,
        )

    def _evidence(self, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each unit, the precision of its answers, and that times their mean."""
        bias, slope = self._parameters[self._source, :2].T
        terms = (slope, self._given - bias - self._own_biases)
        precision, weighted_sum = (
            np.bincount(self._units, slope * term / variances, len(self._exact)).astype(float)
            for term in terms
        )
        return precision, weighted_sum

    def _posterior(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each truth's posterior mean and variance, and each answer's residual."""
        precision, weighted_sum = self._evidence(self._variances)
        truth_vars = 1 / (precision + 1 / self._spread)
        means = np.where(
            self._exact, self._truths, truth_vars * (weighted_sum + self._mean / self._spread)
        )
        bias, slope = self._parameters[self._source, :2].T
        residuals = self._given - bias - self._own_biases - slope * means[self._units]
        return means, np.where(self._exact, 0, truth_vars), residuals

    def _fit(self) -> None:
        """MAP estimates. The gradient is the posterior mean of the complete-data gradient."""
        count = len(self._names)
        first = np.column_stack([np.zeros(count), np.ones(count), np.log(1 - self._stated**2)])
        usual = np.append(first, [0.0, 0.0])
        prior_sds = np.append(np.tile(SOURCE_PRIOR_SDS, count), TRUTH_PRIOR_SDS)
        seen = np.union1d(self._units, np.flatnonzero(self._exact))

        def deviance(point: FloatArray) -> tuple[float, FloatArray]:
            self._parameters, self._mean = point[:-2].reshape(count, 3), point[-2]
            self._spread = math.exp(point[-1])
            self._variances = variances = np.exp(self._parameters[self._source, 2])
            means, truth_vars, residuals = self._posterior()
            slope, own = self._parameters[self._source, 1], truth_vars[self._units]
            off = means[seen] - self._mean
            total = np.sum(np.log(variances) + residuals**2 / variances)
            total += np.sum(point[-1] + off**2 / self._spread)
            total -= np.log(truth_vars[seen][~self._exact[seen]]).sum()
            by_answer = (
                -2 * residuals / variances,
                -2 * (residuals * means[self._units] - slope * own) / variances,
                1 - (residuals**2 + slope**2 * own) / variances,
            )
            by_source = np.transpose([np.bincount(self._source, each, count) for each in by_answer])
            by_spread = np.sum(1 - (off**2 + truth_vars[seen]) / self._spread)
            slopes = np.append(by_source, [-2 * off.sum() / self._spread, by_spread])
            away = (point - usual) / prior_sds
            return float(total + away @ away), slopes + 2 * away / prior_sds

        bounds = [(-9.0, 9.0)] * len(usual)
        options = {"ftol": 1e-12}
        deviance(minimize(deviance, usual, jac=True, bounds=bounds, options=options).x)

    def _fit_workers(self) -> None:
        """Each named worker's own bias and variance, drawn toward the source's.

        The noise is here taken to be Student's t, so that an outlier counts for little.
        """
        named = np.array([name is not None for own in self._answers for name in own.names], float)
        shared, slope = self._variances, self._parameters[self._source, 1]

        def total(values: FloatArray) -> FloatArray:
            sums = named * np.bincount(self._worker, values, len(named))
            return np.asarray(sums[self._worker])

        weight = total(np.ones(len(shared))) + WORKER_PRIOR_WEIGHT
        counts = np.bincount(self._source)[self._source] + PRIOR_WEIGHT
        usual = fitted = shared
        for _ in range(12):
            _, truth_vars, residuals = self._posterior()
            squares = residuals**2 + slope**2 * truth_vars[self._units]
            weights = (TAILS + 1) / (TAILS + squares / usual)
            everyone = np.bincount(self._source, weights * squares)[self._source]
            shared = (everyone + PRIOR_WEIGHT * fitted) / counts
            usual = (total(weights * squares) + WORKER_PRIOR_WEIGHT * shared) / weight
            moved = total(weights * (residuals + self._own_biases))
            self._own_biases = moved / (total(weights) + WORKER_PRIOR_WEIGHT)
            self._variances = usual / weights
        self._own_noise = (total(squares) + WORKER_PRIOR_WEIGHT * fitted) / weight
        # How much of an exact label each answer was checked against.
        others = self._evidence(self._variances)[0][self._units] - slope**2 / self._variances
        shares = others / (others + 1 / self._spread)
        self._checks = np.where(self._exact[self._units], 1.0, shares**2)

    def _fitted(self, at: int, own: BoolArray, own_bias: float, variance: float) -> Reliability:
        """By the fit, for a source's `own` answers, which have this further bias and noise."""
        bias, slope, _ = self._parameters[at].tolist()
        middle = math.asinh(slope * math.sqrt(self._spread / variance))
        interval = _fisher_interval(middle, 1 / (1 + self._checks[own].sum()))
        deviation = np.array([[self._unit * math.sqrt(variance) / max(abs(slope), 1e-6)]])
        offset = self._unit * (bias + own_bias + (slope - 1) * self._mean)
        return Reliability(int(own.sum()), *interval, deviation, bias=offset)

    def _record(self, at: int) -> Reliability:
        whole = self._fitted(at, self._source == at, 0.0, math.exp(self._parameters[at, 2]))
        return replace(whole, random=whole.high < IGNORES and whole.low > -IGNORES)

    def is_credible(self, name: str, items: int) -> bool:
        """Whether a source that has answered so many items has shown enough to be bought on."""
        return name not in self.unproven or items < TRIAL[0]

    def confusion(self, name: str) -> FloatArray:
        """One entry: how far the source's next answer will be off, once it is corrected."""
        return self._records[name].confusion

    def reliabilities(self, targeted: BoolArray) -> dict[str, Reliability]:
        """Each noisy source's reliability. The labels of `targeted` units are no random sample.

        Its `accuracy` is its correlation with the truth. Unlike the fit, that counts the outliers
        that exact labels have found.
        """
        means, variances, _ = self._posterior()
        exact = ~np.isnan(self._known)
        found = exact & ~self._exact
        truths = np.where(found, (self._known - self._centre) / self._unit, means)
        variances[found] = 0

        def reported(fitted: Reliability, own: BoolArray) -> Reliability:
            units, correlation = self._units[own], fitted.accuracy
            if found[units].any():
                direct = _correlation(self._given[own], truths[units], variances[units])
                correlation += (direct - correlation) * len(units) / (len(units) + PRIOR_WEIGHT)
            variance = 1 / (1 + self._checks[own].sum())
            variance += model_variance(exact[units], exact[units] & ~targeted[units], 1.0)
            accuracy, low, high = _fisher_interval(math.atanh(correlation), variance)
            return replace(fitted, accuracy=accuracy, low=low, high=high)

        records = {}
        for at, (name, whole) in enumerate(self._records.items()):
            workers = {}
            for number, worker in enumerate(self._answers[at].names, self._firsts[at]):
                if worker is not None:
                    own = self._worker == number
                    fitted = self._fitted(
                        at, own, self._own_biases[own][0], self._own_noise[own][0]
                    )
                    workers[worker] = reported(fitted, own)
            records[name] = replace(reported(whole, self._source == at), workers=workers)
        return records
