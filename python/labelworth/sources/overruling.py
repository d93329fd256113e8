"""How far the model may overrule answers: only as far as exact labels show that this helps.

With one answer for each item, a source's accuracy cannot be told from the model's. So what the
answers say stands by default. Items that have both answers and an exact label show what overruling
would have done to them, since their predictions are cross-fitted.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, log_expit, logit

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.models.calibration import softmax
from labelworth.tasks.base import UNLABELLED

CONFIDENCE = 0.975
"""How sure it must be that overruling removes more errors than it adds."""
USUAL_SHARE = 0.1
"""The scale of a half-Cauchy prior on the share of all votes that it helps to overrule."""
FOLDS = 4
"""The sources are fitted again without each of this many parts of the exact labels."""
COMPARABLE = 1.25
"""A checked correction is evidence if it is at most this many times the largest still to be made.
That gross outliers were found says nothing of the other numbers."""

_BREAK_EVEN, _STEEPNESS = (
    grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(-1, 1.5, 51), [2.0, 4.0, 8.0, 16.0])
)
"""Logistic curves for the probability that overruling is right. Their argument
runs from 0 at the model's firmest disagreement to 1 at its weakest."""
_STEPS = 50


def overrule_classes(
    logits: FloatArray, voted: IntArray, known: IntArray, unchecked: BoolArray
) -> FloatArray:
    """Probabilities under which the vote is the likeliest class, unless overruling it helps.

    The odds against each vote are recalibrated so that they are even at the margin from which
    overruling has been shown to help. Their order is kept, so the firmest disagreements that still
    stand are the most doubtful labels, and are checked first.

    Args:
        logits: of shape (units, classes), from the answers and the model, each without its unit's
            exact label.
        voted: the class that each unit's answers give it.
        known: the exact classes that are a fair test, and otherwise `UNLABELLED`.
        unchecked: whether each unit's final label rests on these probabilities.
    """
    rows, others = np.arange(len(voted)), logits.copy()
    others[rows, voted] = -np.inf
    rivals = others.argmax(axis=1)
    margins = np.clip(others[rows, rivals] - logits[rows, voted], -30, 30)
    decided = (known != UNLABELLED) & ((known == voted) | (known == rivals))
    least = least_margin(
        margins[decided], (known == rivals)[decided], margins[unchecked], USUAL_SHARE
    )
    # A few checks cannot vouch for a margin that is within their standard error, in log odds.
    least = max(least, 2 / np.sqrt(max(np.sum(margins[decided] > 0), 1)))
    before, after = [0, 0.25, expit(least), 1], [0, 0.25, 0.499, 1]
    ends = 3 if np.isinf(least) else 4
    odds = logit(np.interp(expit(margins), before[:ends], after[:ends]))
    others[rows, voted] = others[rows, rivals] - odds
    return softmax(others)


def least_margin(checked: FloatArray, won: BoolArray, unchecked: FloatArray, usual: float) -> float:
    """The margin above which to overrule, which is infinite until that is shown to help.

    Among the margins that are `CONFIDENCE` sure to remove errors, it is the one that is expected
    to remove most.

    Args:
        checked: the log odds against the vote, for units where it or its rival proved right.
        won: whether that was the rival.
        unchecked: the same odds for the units that could be overruled.
        usual: the prior scale of the share of them that it helps to overrule.
    """
    against = np.sort(unchecked[unchecked > 0])[::-1]
    if not len(against) or not won.any():
        return np.inf
    every = np.sort(np.concatenate([checked, unchecked]))

    def curves(margins: FloatArray) -> FloatArray:
        firmer = len(every) - np.searchsorted(every, margins, side="right")
        return np.asarray(_STEEPNESS * (_BREAK_EVEN - np.sqrt(firmer / np.sum(every > 0))))

    near = checked > -1  # Where the model agrees with the vote, its being right shows nothing.
    fits = log_expit(curves(checked[near]) * np.where(won[near], 1, -1)).sum(axis=1)
    shares = np.clip(_BREAK_EVEN[:, 0], 0, 1) ** 2 * np.mean(every > 0)
    posterior = softmax((fits - np.log1p((shares / usual) ** 2))[None])[0]
    parts = np.array_split(against, min(_STEPS, len(against)))
    sizes, middles = np.array([(len(part), part[len(part) // 2]) for part in parts]).T
    removed = np.cumsum(sizes * (2 * expit(curves(middles)) - 1), axis=1)
    expected = np.where(posterior @ (removed > 0) >= CONFIDENCE, posterior @ removed, 0)
    if expected.max() <= 0:
        return np.inf
    return float(parts[after][0]) if (after := expected.argmax() + 1) < len(parts) else 0.0


def allowed_corrections(corrections: FloatArray, needed: FloatArray) -> FloatArray:
    """The part of each correction to a number that is shown to help.

    Only the largest are made, down to `least_margin`, and each only by the share that least squares
    finds for the checked ones of that size.

    Args:
        corrections: what the model would add to each answer, without its item's exact label.
        needed: what the exact label adds, and NaN where there is none.
    """
    sizes, unchecked = np.abs(corrections), np.isnan(needed)
    checked = ~unchecked & (sizes <= COMPARABLE * sizes[unchecked].max(initial=0))
    nearer = np.abs(needed - corrections) < np.abs(needed)
    made = sizes > least_margin(sizes[checked], nearer[checked], sizes[unchecked], np.inf)
    proposed, found = corrections[made & checked], needed[made & checked]
    share = float(np.clip(proposed @ found / (proposed @ proposed), 0, 1)) if len(found) else 0.0
    return np.asarray(made * share * corrections)


def folds_of(units: IntArray) -> list[IntArray]:
    """These units in up to `FOLDS` parts."""
    return [units[start::FOLDS] for start in range(min(FOLDS, len(units)))]
