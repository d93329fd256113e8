"""Spans: tagging in the IOB2 scheme, where suggestions and decisions are always well formed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from labelworth._core.tagger import best_paths
from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.errors import InputError, listing
from labelworth.tasks.base import UNLABELLED, Label, Marks, with_noise
from labelworth.tasks.label_types import SpanTags
from labelworth.tasks.tagging import Tagging
from labelworth.text import iob2
from labelworth.text.iob2 import OUTSIDE, is_tag, type_of
from labelworth.utility import DEFER, Name, Utility, check_names


def iob2_tags(labels: Sequence[Name]) -> list[str]:
    """The tags that `labels` stands for.

    Types give `O` and then `B-` and `I-` for each. Tags keep their order, and are followed by
    whatever they cannot do without: `O`, and the `B-` tag of any lone `I-` tag.
    """
    names = check_names("labels", labels)
    if invalid := [name for name in names if not isinstance(name, str) or not name]:
        raise InputError(f"span types must be names such as 'PER', not {listing(invalid)}")
    types = [name for name in names if name != OUTSIDE and not is_tag(name)]
    if not any(map(is_tag, names)):
        if not types:
            raise InputError("labels needs at least one span type, such as 'PER'")
        return iob2.tags_for(types)
    if types:
        raise InputError(
            f"labels mixes IOB2 tags with {listing(types)}; give either types such as 'PER', "
            "or only 'O' and tags that start with 'B-' or 'I-'"
        )
    return list(dict.fromkeys([*names, OUTSIDE, *map(iob2.opening, names)]))


def _grammar(tags: Sequence[Name]) -> tuple[BoolArray, BoolArray]:
    follows = np.array([[iob2.may_follow(a, b) for b in tags] for a in [OUTSIDE, *tags]])
    return follows[1:], follows[0]


class Spans(Tagging):
    """Typed spans of words. `labels` names the types, or the IOB2 tags themselves."""

    name = "spans"
    label_type = SpanTags()
    metrics = (*Tagging.metrics, "f1")
    usual_metric = "f1"

    def __init__(self, labels: Sequence[Name]) -> None:
        super().__init__(iob2_tags(labels))
        self._grammar = _grammar(self.labels)
        self.background = self.class_of(OUTSIDE)

    def names_of(self, units: IntArray, classes: IntArray) -> IntArray:
        return np.array([self.class_of(iob2.opening(tag)) for tag in self.labels])[classes]

    def grammar(self) -> tuple[BoolArray, BoolArray]:
        return self._grammar

    def prior_log_odds(self) -> list[float]:
        """Most words are outside any span, so the first suggestions mark none."""
        return [math.log(5 * len(self.labels)) if tag == OUTSIDE else 0.0 for tag in self.labels]

    def encode(self, label: Label, size: int) -> IntArray:
        classes = super().encode(label, size)
        follows, opens = self._grammar
        before, after = classes[:-1], classes[1:]
        fits = np.append(opens[classes[0]], follows[before, after] | (before == UNLABELLED))
        if len(invalid := np.flatnonzero(~fits & (classes != UNLABELLED))):
            word = int(invalid[0])
            tag = self.labels[classes[word]]
            place = f"follow {self.labels[classes[word - 1]]!r}" if word else "open a sentence"
            raise InputError(
                f"word {word} is tagged {tag!r}, which cannot {place} in IOB2; "
                f"start the span with {iob2.opening(tag)!r}"
            )
        return classes

    def noisy(self, label: Any, noise: float, rng: np.random.Generator) -> Label:
        """Each span is missed or mistyped with the probability `noise`."""
        kinds = [None, *iob2.types_of(tag for tag in self.labels if tag == iob2.opening(tag))]
        tags = [OUTSIDE] * len(label)
        for start, stop, true_kind in iob2.spans_of(label):
            if (kind := with_noise(true_kind, kinds, noise, rng)) is not None:
                tags[start:stop] = iob2.tags_of_span(kind, stop - start)
        return tags

    def align(self, utility: Utility | None) -> Utility:
        """Also takes a utility whose rows are `O` and the types, and spreads it over the tags."""
        if utility is None or utility.answer != self.answer or any(map(is_tag, utility.classes)):
            return super().align(utility)
        uses = [(weight, self._spread(use)) for weight, use in utility.end_uses]
        return Utility.separate(uses) if utility.end_uses[0][1] is not utility else uses[0][1]

    def _spread(self, utility: Utility) -> Utility:
        types = [type_of(tag) for tag in self.labels]
        names = list(dict.fromkeys(types))
        rows = utility.for_classes(names).matrix[[names.index(name) for name in types]]
        if {*utility.decisions, DEFER} != {*names, DEFER}:
            return Utility(rows, self.labels, utility.decisions)
        matrix = rows[:, [utility.decisions.index(name) for name in types]]
        # The right type with the wrong boundary is worth halfway between a hit and a miss.
        misplaced = np.equal.outer(types, types) & ~np.eye(len(types), dtype=np.bool_)
        missed = matrix[:, [self.class_of(OUTSIDE)]]
        matrix = np.where(misplaced, (matrix + missed) / 2, matrix)
        if len(utility.decisions) == len(names):
            return Utility(matrix, self.labels)
        deferred = rows[:, utility.decisions.index(DEFER)]
        return Utility(np.column_stack([matrix, deferred]), self.labels, (*self.labels, DEFER))

    def most_probable(self, probabilities: FloatArray, offsets: IntArray) -> IntArray:
        """The well-formed tags with the fewest expected corrections; certain tags are kept."""
        scores = np.where(probabilities == 1.0, float(len(probabilities)), probabilities)
        return best_paths(np.ascontiguousarray(scores), offsets, *self._grammar)

    def decide(self, probabilities: FloatArray, offsets: IntArray, utility: Utility) -> IntArray:
        """The well-formed decisions of highest expected utility, where decisions are tags."""
        follows, opens = _grammar(utility.decisions)
        if opens.all() or not opens.any():
            return utility.decide(probabilities)
        return best_paths(utility.expected(probabilities), offsets, follows, opens)

    def marks(
        self,
        truth: IntArray,
        offsets: IntArray,
        classes: IntArray,
        decisions: Sequence[IntArray],
        utility: Utility,
    ) -> Marks:
        """Also F1, for which a span must match in both its ends and its type."""
        chosen = decisions[0] if utility.decisions == self.labels else classes
        chosen = np.where(truth == UNLABELLED, UNLABELLED, chosen)
        pairs = zip(self._spans(chosen, offsets), self._spans(truth, offsets), strict=True)
        counts = [(2 * len(found & true), len(found) + len(true)) for found, true in pairs]
        marks = super().marks(truth, offsets, classes, decisions, utility)
        return marks | {"f1": np.array(counts, dtype=np.float64)}

    def _spans(self, classes: IntArray, offsets: IntArray) -> list[set[iob2.Span]]:
        tags = self.decode(classes, self.labels)
        return [set(iob2.spans_of(tags[start:stop])) for start, stop in pairwise(offsets.tolist())]
