"""Which items train the network, with what labels and weights, and which are held out."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelworth.arrays import FloatArray, IntArray, offsets_of, ranges
from labelworth.errors import InputError, listing
from labelworth.learner import Learner
from labelworth.sources.noisy_labels import unchecked_errors
from labelworth.tasks.base import Items, LabelArray, Task, is_labelled

HELD_OUT_SHARE = 0.15
MIN_HELD_OUT, MAX_HELD_OUT = 10, 1000
MIN_TRAINING = 20
MAX_CALIBRATION = 40
"""With test items, held-out labels only fit one number, so no more are taken from training."""


@dataclass(frozen=True)
class Examples:
    """Items with an encoded label and a weight for each unit. A unit with no label weighs zero."""

    items: Items
    offsets: IntArray
    labels: LabelArray
    weights: FloatArray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, task: Task, indices: IntArray) -> Examples:
        """The items at these positions."""
        units = ranges(self.offsets[indices], self.offsets[indices + 1])
        offsets = offsets_of(np.diff(self.offsets)[indices])
        return Examples(
            task.take(self.items, indices), offsets, self.labels[units], self.weights[units]
        )

    def labelled(self) -> IntArray:
        """The positions of the items that have some weight."""
        return np.flatnonzero(np.add.reduceat(self.weights, self.offsets[:-1]))


@dataclass(frozen=True)
class Split:
    """A learner's labels, divided."""

    training: Examples
    held_out: Examples
    held_out_indices: IntArray
    exact: bool
    """Whether the held-out labels are exact. If not, they are aggregated noisy answers."""
    answer_errors: float
    """If they are not, the share of them that may be wrong. See `unchecked_errors`."""
    built_in: Learner
    """A copy of the learner that knows nothing of the held-out items."""
    unlabelled: IntArray
    """The positions of the pool's items that have neither a label nor an answer."""


def split_labels(learner: Learner, tested: bool = False) -> Split:
    """Hold out the audit's items, and then random ones. Near copies stay on one side.

    Fewer are held out if the models are `tested` on other items.
    """
    task, exact = learner.task, learner.labelled
    everything = pool_examples(learner)
    labelled = everything.labelled()
    if len(labelled) < MIN_TRAINING + MIN_HELD_OUT:
        raise InputError(
            f"fine-tuning needs at least {MIN_TRAINING + MIN_HELD_OUT} labelled items, and there "
            f"are {len(labelled)}; label more, or keep to the built-in model"
        )
    names = {at: _names(task, everything, at) for at in labelled.tolist()}
    _check_classes(task, Counter(name for each in names.values() for name in each))

    by_exact = len(exact) >= 2 * MIN_HELD_OUT
    candidates = np.array(sorted(exact), dtype=np.int64) if by_exact else labelled
    most = MAX_CALIBRATION if tested else MAX_HELD_OUT
    size = int(np.clip(HELD_OUT_SHARE * len(labelled), MIN_HELD_OUT, most))
    groups = learner.near_copies()
    order = np.random.default_rng([learner.seed, 26]).permutation(candidates)
    held, unseen = _hold_out(
        order, min(size, len(candidates) // 2), learner.draws.drawn(), groups, names
    )

    # The sources' reliability, too, must be learned without the held-out labels.
    built_in, excluded = deepcopy(learner), np.isin(groups, list(unseen))
    for index in np.flatnonzero(excluded).tolist():
        built_in.unteach(index)
    rest = pool_examples(built_in)
    training = np.setdiff1d(rest.labelled(), np.flatnonzero(excluded))
    if len(training) < MIN_TRAINING // 2 or len(held) < MIN_HELD_OUT // 2:
        raise InputError(
            f"with the audit's items and all copies set apart, {len(training)} labelled items are "
            f"left to train on and {len(held)} to test on; label more items"
        )
    return Split(
        training=rest.take(task, training),
        held_out=everything.take(task, held),
        held_out_indices=held,
        exact=by_exact,
        answer_errors=0.0 if by_exact else _answer_errors(learner),
        built_in=built_in,
        unlabelled=np.setdiff1d(np.arange(len(everything)), labelled),
    )


def _hold_out(
    order: IntArray, size: int, audit: list[int], groups: IntArray, names: Mapping[int, set[Any]]
) -> tuple[IntArray, set[int]]:
    """One of the candidates from each held-out group, and all the groups not to be trained on."""
    members: dict[int, Counter[Any]] = {}
    for index, own in names.items():
        members.setdefault(int(groups[index]), Counter()).update(own)
    unseen = set(groups[audit].tolist())
    left = Counter[Any]()
    for group in members.keys() - unseen:
        left.update(members[group])
    held = {int(groups[at]): at for at in order.tolist() if groups[at] in unseen}
    for index in order.tolist():
        if len(held) >= size:
            break
        group = int(groups[index])
        # A class keeps two examples to learn from.
        if group not in unseen and all(left[x] - n >= 2 for x, n in members[group].items()):
            left.subtract(members[group])
            unseen.add(group)
            held[group] = index
    return np.array(sorted(held.values()), dtype=np.int64), unseen


def pool_examples(learner: Learner) -> Examples:
    """The whole pool. An exact label weighs one, and a disputed item nothing."""
    task, offsets = learner.task, learner.unit_offsets
    labels, weights = task.blank(int(offsets[-1])), np.zeros(offsets[-1])
    if (answers := learner.aggregated_answers()) is not None:
        labels = answers[0].copy()
        weights = _reliability(task, labels, answers[1], offsets)
    for index, label in learner.labelled.items():
        given = task.encode(label, int(offsets[index + 1] - offsets[index]))
        units = offsets[index] + np.flatnonzero(is_labelled(given))
        labels[units], weights[units] = given[is_labelled(given)], 1.0
    for index in learner.disputed:
        weights[offsets[index] : offsets[index + 1]] = 0.0
    labels[weights == 0] = task.blank(1)
    return Examples(learner.pool_items, offsets, labels, weights)


def _answer_errors(learner: Learner) -> float:
    task, offsets = learner.task, learner.unit_offsets
    if not task.classes or (answers := learner.aggregated_answers()) is None:
        return 0.0
    exact = np.isin(np.arange(len(learner)), list(learner.labelled))
    return unchecked_errors(task, answers[1], np.repeat(exact, np.diff(offsets)), offsets)


def _reliability(
    task: Task, voted: LabelArray, evidence: FloatArray, offsets: IntArray
) -> FloatArray:
    """For each unit, from 0 for answers that say nothing to 1 for answers that are certain.

    For a class it is the accuracy corrected for chance, and for a number the share of the variance
    that is not noise. An item's units share their mean, since weights that differed by tag would
    change how common the tags seem.
    """
    answered, found = np.flatnonzero(is_labelled(voted)), np.zeros(len(voted))
    if not len(answered):
        return found
    if task.classes:
        right = evidence[answered, voted[answered]]
        found[answered] = np.maximum(right * task.width - 1, 0) / (task.width - 1)
    else:
        variance = voted[answered].var()
        found[answered] = variance / (variance + evidence[answered, 1] ** 2)
    counts = np.add.reduceat(1.0 * is_labelled(voted), offsets[:-1])
    means = np.add.reduceat(found, offsets[:-1]) / np.maximum(counts, 1)
    return np.asarray(np.repeat(means, np.diff(offsets)) * is_labelled(voted))


def _names(task: Task, examples: Examples, index: int) -> set[Any]:
    """The declared names of which an item is an example."""
    encoded = examples.labels[examples.offsets[index] : examples.offsets[index + 1]]
    label_type = task.label_type
    return set(map(label_type.type_of, label_type.names(task.decode(encoded, task.labels))))


def _check_classes(task: Task, counts: Counter[Any]) -> None:
    declared = list(dict.fromkeys(map(task.label_type.type_of, task.labels)))
    if not (rare := [name for name in declared if counts[name] < 2]):
        return
    if len(declared) - len(rare) < min(2, len(declared)):
        raise InputError(
            f"there are fewer than two examples of {listing(rare)}, which leaves nothing to tell "
            "apart; label more items of these, and fine-tune then"
        )
    warnings.warn(
        f"there are fewer than two examples of {listing(rare)}, so the tuned model will seldom "
        "predict these; label more of them, or merge them with another label",
        stacklevel=2,
    )
