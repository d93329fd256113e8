"""The vote model's prior, whose standard deviation of the weights is fitted by empirical Bayes.

How far candidates' weights differ depends on the data. With too wide a prior, the model overfits a
few labels and extends that to the whole pool, where it looks like a lead.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.models.votes.outcomes import KNOTS


@dataclass(frozen=True)
class Constants:
    """In logits, and fitted by `python -m benchmarks.fit_selection`."""

    unanimity: float = 4.2
    """The logit of a unanimous vote."""
    unanimity_sd: float = 1.4
    weight_sd: float = 0.41
    """The initial standard deviation of the weights, before it is scaled to their number."""
    class_sd: float = 0.21
    share_sd: float = 0.84
    """How far the effect of a share of the votes may depart from a straight line."""
    unvoted_sd: float = 0.36
    all_wrong_sd: float = 1.5
    sd_prior_count: float = 1.1
    """How many well-determined weights the initial standard deviation counts for."""
    degrees_of_freedom: float = 5.6
    """Of the Student's t behind the probabilities shown: the scores' variance is estimated."""
    spread: float = 1.2
    """How many times wider than the posterior a score's error is, as the model is not exact."""
    early_spread: float = 4.0
    early_labels: float = 20.0
    """See `spread_of_leads`."""
    sd_exponent: float = 0.35
    """The power of the number of candidates by which the initial standard deviation falls."""

    def initial_sd(self, candidates: int) -> float:
        """The standard deviation of a weight, before any label."""
        return float(self.weight_sd * candidates**-self.sd_exponent)

    def spread_of_leads(self, candidates: int, labels: int, error_rate: float) -> float:
        """How many times wider than the posterior the errors of differences between scores are.

        With few labels and more than two candidates, a lead rests on agreement with the others.
        That is worth less the more often the likeliest class is wrong, which is `error_rate`.
        """
        from_agreement = (1 - 2 / candidates) * self.early_labels / (self.early_labels + labels)
        return 1 + self.early_spread * error_rate * from_agreement


FITTED = Constants()


class Prior:
    """A Gaussian over the weights of `Outcomes.features`. A given `weight_sd` stays fixed."""

    def __init__(
        self, candidates: int, classes: int, weight_sd: float | None, constants: Constants = FITTED
    ) -> None:
        self.constants = constants
        self.weight_sd = weight_sd or constants.initial_sd(candidates)
        self._count = candidates
        self._prior_count = None if weight_sd else constants.sd_prior_count
        self._sum_variance = constants.unanimity_sd**2 + candidates * self.weight_sd**2
        biases = [constants.class_sd] * classes + [constants.unvoted_sd, constants.all_wrong_sd]
        self._others = np.array(biases + [constants.share_sd] * len(KNOTS)) ** -2.0
        self.mean: FloatArray = np.zeros(candidates + len(self._others))
        self.mean[:candidates] = constants.unanimity / candidates

    def precision(self, weight_sd: float) -> FloatArray:
        """The precision matrix, with `weight_sd` for the candidates' weights about their mean."""
        count = self._count
        precision = np.diag(np.append(np.full(count, weight_sd**-2), self._others))
        precision[:count, :count] += 1 / self._sum_variance - weight_sd**-2 / count
        return precision

    def updated_sd(self, weight_sd: float, weights: FloatArray, covariance: FloatArray) -> float:
        """MacKay's (1992) evidence update, from the posterior under `weight_sd`."""
        if self._prior_count is None:
            return weight_sd
        count = self._count
        block = covariance[:count, :count]
        known = count - 1 - (block.trace() - block.sum() / count) / weight_sd**2
        squares = count * weights[:count].var() + self._prior_count * self.weight_sd**2
        return float(np.sqrt(squares / (known + self._prior_count)))
