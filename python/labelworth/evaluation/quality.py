"""A learner's performance, on a test set or by an audit whose answers it has been trained on.

Accuracy on the items that a strategy chose is biased low, since they are the hardest ones, and that
on the rest is biased high. Together they are a fair sample of future items. The labelled ones are
predicted by leave-group-out where the model has that in closed form, or else by cross-validation.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from labelworth.arrays import FloatArray, IntArray, ranges
from labelworth.evaluation.estimator import Estimator
from labelworth.evaluation.interface import Evaluable
from labelworth.evaluation.intervals import Interval, ratio_interval
from labelworth.evaluation.metric_terms import MetricTerms
from labelworth.evaluation.sampling import Sample
from labelworth.evaluation.scoring import Scorer, unit_probabilities
from labelworth.tasks.base import Label

_FOLDS = 5


def quality_on_test(learner: Evaluable, items: Any, gold: Sequence[Label]) -> dict[str, Interval]:
    """Each of the task's metrics, on labelled items that the learner does not hold."""
    scorer = Scorer.of_items(learner.task, learner.utility, items, gold)
    terms = scorer.terms(*scorer.answers(unit_probabilities(learner, items)))
    limits = {name: learner.task.metric_range(name, scorer.utility) for name in terms}
    return {name: ratio_interval(terms[name], *limits[name]) for name in terms}


def quality_on_audit(learner: Evaluable, sample: Sample) -> Estimator:
    """Estimates for new items like the pool's.

    No item is predicted by a model that knows its label, or that of a copy or a near copy.
    """
    task, labelled = learner.task, learner.copied_labels | learner.training_labels
    measures = bool(len(sample)) or len(labelled) == len(learner)
    probabilities = _out_of_sample(
        learner, learner.near_copies() if measures else learner.originals, measures
    )
    predictions = MetricTerms(
        task, learner.utility, probabilities, learner.unit_offsets, learner.seed
    )
    truths = {
        index: task.encode(label, int(predictions.sizes[index]))
        for index, label in labelled.items()
        if task.label_type.is_complete(label)
    }
    return Estimator(predictions, sample, truths, generalise=True)


def _out_of_sample(learner: Evaluable, groups: IntArray, everywhere: bool) -> FloatArray:
    """Each unit's prediction without the labels of its item's group.

    Unless it is needed `everywhere`, no more is trained than the labelled items need.
    """
    offsets, labelled = learner.unit_offsets, np.fromiter(learner.training_labels, np.int64)
    counts = np.bincount(groups[labelled], minlength=len(groups))[groups]
    if (probabilities := learner.leave_groups_out(groups)) is None:
        # The audit measures the residuals of the fold models, which are not those of the full
        # model. So the unlabelled items, which the draws represent, are predicted by them too.
        probabilities, crossed = pool_probabilities(learner)[0], (counts > 0) | everywhere
    else:
        # An unlabelled item takes the prediction of a labelled one in its group.
        anchors, others = np.zeros_like(groups), np.setdiff1d(np.flatnonzero(counts), labelled)
        anchors[groups[labelled]] = labelled
        probabilities[_units(offsets, others)] = probabilities[
            _units(offsets, anchors[groups[others]])
        ]
        crossed = np.isin(groups, groups[np.isnan(probabilities[offsets[:-1], 0])])
    for copy, fold in _folds(learner, groups, np.flatnonzero(crossed)):
        units = _units(offsets, fold)
        probabilities[units] = unit_probabilities(copy)[units]
    return probabilities


def _units(offsets: IntArray, items: IntArray) -> IntArray:
    return ranges(offsets[items], offsets[items + 1])


def pool_probabilities(learner: Evaluable) -> tuple[FloatArray, IntArray]:
    """A row for each unit of the pool, and where each item starts."""
    return np.array(unit_probabilities(learner)), learner.unit_offsets


def held_out(learner: Evaluable, indices: Sequence[int]) -> Iterator[tuple[int, FloatArray]]:
    """The out-of-fold probabilities of these labelled items."""
    for copy, fold in _folds(learner, learner.originals, np.array(indices, dtype=np.int64)):
        yield from ((index, copy.probabilities(index)) for index in fold.tolist())


def _folds(
    learner: Evaluable, groups: IntArray, items: IntArray
) -> Iterator[tuple[Evaluable, IntArray]]:
    """Each fold of these items, after one reused copy of the learner that lacks its labels.

    A group lies in one fold, and no more folds are made than leave out a fifth of the labels each.
    """
    labelled = learner.training_labels
    own = items[np.isin(items, list(labelled))]
    if not len(own):
        return
    rng = np.random.default_rng(learner.seed)
    taught = rng.permutation(np.unique(groups[own]))
    count = min(math.ceil(_FOLDS * len(own) / len(labelled)), len(taught))
    folds = rng.integers(count, size=len(groups))
    folds[taught] = np.arange(len(taught)) % count
    copy = deepcopy(learner)
    for number in range(count):
        withheld = own[folds[groups[own]] == number].tolist()
        for index in withheld:
            copy.withhold(index)
        yield copy, items[folds[groups[items]] == number]
        for index in withheld:
            copy.teach(index, labelled[index])
