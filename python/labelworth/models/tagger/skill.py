"""The tagger's `ModelSkill`, by two-fold cross-validation on its first labelled sentences.

A tagger has no leave-one-out predictions, so small ones are trained. Their sample grows in preset
steps, and only until the evidence is clear, so most tasks pay for a few hundred words, once.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from labelworth._core.tagger import Chain
from labelworth.arrays import FloatArray, IntArray
from labelworth.models.skill import ModelSkill, log_loss, tempered_log_loss
from labelworth.models.tagger.projection import WordEncoder
from labelworth.tasks.base import is_labelled

Example = tuple[tuple[str, ...], tuple[int, ...]]
"""A sentence's words, and their classes or `UNLABELLED`."""

_SIZES = [100 * 2**power for power in range(8)]
"""The numbers of labelled words at which the skill is measured."""
_CLEAR = 0.999


class CrossValidation:
    """Measures taggers with these settings, and remembers the results."""

    def __init__(self, options: dict[str, Any], word_encoder: WordEncoder) -> None:
        self._options, self._word_encoder = options, word_encoder
        self._measured: dict[int, tuple[list[Example], ModelSkill]] = {}

    def skill(self, examples: Iterable[Example]) -> ModelSkill | None:
        """The skill on the first of these sentences, or `None` if they are too few."""
        sample: list[Example] = []
        found, words, sizes = None, 0, _SIZES
        for example in examples:
            if not (count := int(is_labelled(np.array(example[1])).sum())):
                continue
            sample.append(example)
            words += count
            if words < sizes[0] or len(sample) < 2:
                continue
            if sizes[0] not in self._measured or self._measured[sizes[0]][0] != sample:
                self._measured[sizes[0]] = list(sample), self._measure(sample)
            found, sizes = self._measured[sizes[0]][1], [size for size in sizes if size > words]
            if found.learnability > _CLEAR or not sizes:
                break
        return found

    def _measure(self, sample: list[Example]) -> ModelSkill:
        halves = sample[::2], sample[1::2]
        own, shares = np.hstack([self._held_out(*halves), self._held_out(*halves[::-1])])
        return ModelSkill(len(own), tempered_log_loss(own, shares), log_loss(shares))

    def _held_out(self, taught: list[Example], tested: list[Example]) -> FloatArray:
        """Two rows: each tested tag's probability by a tagger, and by the taught tags' shares."""
        sentences = [list(words) for words, _ in (*taught, *tested)]
        tagger = Chain(sentences, self._options)
        tagger.add(sentences, self._word_encoder.blocks(sentences, pool=True))
        for at, (_, classes) in enumerate(taught):
            tagger.teach(at, classes)
        tagger.update()
        probabilities = tagger.marginals(np.arange(len(taught), len(sentences)))
        seen, truth, width = _classes(taught), _classes(tested), probabilities.shape[1]
        counts = np.bincount(seen[is_labelled(seen)], minlength=width) + 1 / width
        known = np.flatnonzero(is_labelled(truth))
        return np.array([probabilities[known, truth[known]], counts[truth[known]] / counts.sum()])


def _classes(examples: list[Example]) -> IntArray:
    return np.fromiter(chain.from_iterable(classes for _, classes in examples), dtype=np.int64)
