"""The ranking of candidates by observed plus imputed score.

Accuracy on the labelled items alone would be badly biased, because those items were chosen for
being contested. So each unlabelled item counts too, at its expected utility under the vote model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelworth.arrays import Float32Array, FloatArray, IntArray
from labelworth.models.base import Standing
from labelworth.models.votes.outcomes import Outcomes, centred, softmax

_DRAWS = 2000


@dataclass(frozen=True)
class ScorePosterior:
    """The joint Gaussian posterior of some candidates' scores."""

    scores: FloatArray
    covariance: FloatArray
    direct_effects: Float32Array
    """Shape (rows, candidates): how far each outcome would move the score through its own unit."""
    gradients: FloatArray
    """Shape (candidates, weights): the score's gradient in the vote model's weights."""
    win_probabilities: FloatArray
    regret: float
    """The expected shortfall of the leader from the best: the value of perfect information."""


class ScoreModel:
    """The candidates' scores as sums over each unit's outcomes, with their uncertainty.

    Args:
        outcomes: The outcomes of each unit.
        probabilities: The probability of each outcome.
        covariance: The posterior covariance of the vote model's weights.
        gains: Each candidate's utility under each outcome.
        shares: Each unit's share of the decisions, or zero once it is labelled.
        labelled_utility: What the labelled units add to each score.
        seed: For the Monte Carlo draws.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        probabilities: FloatArray,
        covariance: FloatArray,
        gains: Float32Array,
        shares: FloatArray,
        labelled_utility: FloatArray,
        seed: int,
    ) -> None:
        self._outcomes, self._probabilities, self._covariance = outcomes, probabilities, covariance
        self._gains, self._shares, self._seed = gains, shares[outcomes.unit], seed
        self._imputed = gains @ (self._shares * probabilities).astype(np.float32)
        self.scores: FloatArray = labelled_utility + self._imputed

    def posterior(
        self, candidates: IntArray, degrees_of_freedom: float | None = None, spread: float = 1.0
    ) -> ScorePosterior:
        """The posterior for these candidates, as if there were no others.

        It is Gaussian, or Student's t for the probabilities if `degrees_of_freedom` is given. Those
        allow for errors that are `spread` times as wide.
        """
        gains = np.ascontiguousarray(self._gains[candidates].T)
        direct_effects = centred(gains, self._probabilities, self._outcomes.offsets)
        direct_effects *= self._shares.astype(np.float32)[:, None]
        weighted = direct_effects * self._probabilities.astype(np.float32)[:, None]
        gradients = (weighted.T @ self._outcomes.features).astype(np.float64)
        scaled = direct_effects * np.sqrt(self._probabilities)[:, None]
        covariance = scaled.T @ scaled + gradients @ self._covariance @ gradients.T

        scores = self.scores[candidates]
        variances, axes = np.linalg.eigh(covariance)
        # Identical candidates must tie in every draw, so directions of rounding error are dropped.
        variances[variances < 1e-10 * variances[-1]] = 0
        rng = np.random.default_rng(self._seed)
        noise = spread * rng.standard_normal((_DRAWS // 2, len(scores)))
        if degrees_of_freedom is not None:
            noise *= np.sqrt(
                degrees_of_freedom / rng.chisquare(degrees_of_freedom, (len(noise), 1))
            )
        noise = noise @ (axes * np.sqrt(np.abs(variances))) @ axes.T
        draws = scores + np.concatenate([noise, -noise])
        best = draws.max(axis=1, keepdims=True)
        wins = draws >= best - 1e-6 * float(np.abs(self._imputed).max()) - 1e-12 * np.abs(best)
        probabilities = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0)
        regret = max(float(best.mean() - scores.max()), 0.0)
        return ScorePosterior(scores, covariance, direct_effects, gradients, probabilities, regret)

    def standings(
        self,
        names: Sequence[str],
        *,
        degrees_of_freedom: float,
        spread: float,
        spread_of_leads: float,
    ) -> list[Standing]:
        """All candidates, best first, with probabilities and intervals from Student's t.

        `spread` widens the intervals, and `spread_of_leads` the draws behind the probabilities.
        """
        from scipy.special import stdtrit

        order = np.argsort(-self.scores, kind="stable")
        posterior = self.posterior(order, degrees_of_freedom, spread_of_leads)
        reach = spread * float(stdtrit(degrees_of_freedom, 0.975))
        below, above = self._margins(order, posterior, reach)
        # No label can take a score beyond what the best or worst possible labels would give.
        starts, gains = self._outcomes.offsets[:-1], self._gains[order]
        now = self._imputed[order]
        rise = np.maximum.reduceat(gains, starts, axis=1) @ self._shares[starts] - now
        fall = now - np.minimum.reduceat(gains, starts, axis=1) @ self._shares[starts]
        lows = posterior.scores - np.clip(fall, 0, below)
        highs = posterior.scores + np.clip(rise, 0, above)
        table = np.column_stack([posterior.scores, lows, highs, posterior.win_probabilities])
        return [Standing(names[at], *row) for at, row in zip(order, table.tolist(), strict=True)]

    def _margins(
        self, order: IntArray, posterior: ScorePosterior, reach: float
    ) -> tuple[FloatArray, FloatArray]:
        """How far below each score, and above, lie `reach` standard deviations.

        A majority that is thought to err on 3% of its units may err on 20%, but not on -14%. So
        the weights are moved in the direction that matters most to the leader's score, and
        only the rest of the variance is taken as linear.
        """
        direction = self._covariance @ posterior.gradients[0]
        direction /= np.sqrt(max(direction @ posterior.gradients[0], 1e-300))
        rest = np.maximum(np.diag(posterior.covariance) - (posterior.gradients @ direction) ** 2, 0)
        logits = np.log(self._probabilities + 1e-300)
        shift = self._outcomes.features @ (reach * direction).astype(np.float32)
        ends = [softmax(logits + each, self._outcomes.offsets) for each in (shift, -shift)]
        changes = (self._shares * (np.array(ends) - self._probabilities)).astype(np.float32)
        moves, margins = (self._gains @ changes.T)[order], reach * np.sqrt(rest)
        below, above = moves.min(axis=1, initial=0), moves.max(axis=1, initial=0)
        return np.hypot(below, margins), np.hypot(above, margins)
