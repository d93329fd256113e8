"""The tagger's skill and temperature, by two-fold cross-validation on its first sentences.

A tagger has no leave-one-out predictions, so small ones are trained. Their sample grows in preset
steps, so they are seldom trained again.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from labelworth._core.tagger import Chain
from labelworth.arrays import FloatArray, IntArray
from labelworth.models.calibration import fit_temperature
from labelworth.models.skill import ModelSkill, log_loss, tempered_log_loss
from labelworth.models.tagger.projection import WordEncoder
from labelworth.models.tagger.training import TAGGER
from labelworth.tasks.base import is_labelled

Example = tuple[tuple[str, ...], tuple[int, ...]]
"""A sentence's words, and their classes or `UNLABELLED`."""

_SIZES = [100 * 2**power for power in range(8)]
"""The numbers of words at which a sample is taken."""
_CLEAR = 0.999


class CrossValidation:
    """Measures taggers with these settings, and remembers the results."""

    def __init__(self, options: dict[str, Any], word_encoder: WordEncoder) -> None:
        self._options, self._word_encoder = options, word_encoder
        self._measured: dict[int, tuple[list[Example], ModelSkill]] = {}
        self._tempered: tuple[list[Example], float] = [], 1.0

    def skill(self, examples: Iterable[Example]) -> ModelSkill | None:
        """The skill on the first of these sentences, or `None` if they are too few.

        It takes no more of them than make the evidence clear: for most tasks a few hundred words.
        """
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

    def temperature(self, examples: Iterable[Example], taught: int) -> float:
        """The temperature, of at least one, for a tagger that was taught so many words.

        A small tagger can be far too sure, and one with more labels less so. It is never made
        surer, since the folds' caution need not hold for it.
        """
        if (sample := _first(examples)) != self._tempered[0]:
            self._tempered = sample, self._fit_temperature(sample)
        share = min(is_labelled(_classes(sample)).sum() / 2 / taught, 1) if sample else 0
        return float(self._tempered[1] ** share**TAGGER.temperature_decay)

    def _fit_temperature(self, sample: list[Example]) -> float:
        if not sample:
            return 1.0
        folds = [self._predict(*fold) for fold in _folds(sample)]
        probabilities, truth = map(np.concatenate, zip(*folds, strict=True))
        return max(fit_temperature(np.log(probabilities + 1e-30), truth), 1)

    def _measure(self, sample: list[Example]) -> ModelSkill:
        own, shares = np.hstack([self._held_out(*fold) for fold in _folds(sample)])
        return ModelSkill(len(own), tempered_log_loss(own, shares), log_loss(shares))

    def _held_out(self, taught: list[Example], tested: list[Example]) -> FloatArray:
        """Two rows: each tested tag's probability by a tagger, and by the taught tags' shares."""
        probabilities, truth = self._predict(taught, tested)
        seen, width = _classes(taught), probabilities.shape[1]
        counts = np.bincount(seen[is_labelled(seen)], minlength=width) + 1 / width
        return np.array([probabilities[np.arange(len(truth)), truth], counts[truth] / counts.sum()])

    def _predict(self, taught: list[Example], tested: list[Example]) -> tuple[FloatArray, IntArray]:
        """A new tagger's marginals for the labelled words of `tested`, and those words' tags."""
        sentences = [list(words) for words, _ in (*taught, *tested)]
        tagger = Chain(sentences, self._options)
        tagger.add(sentences, self._word_encoder.blocks(sentences, pool=True))
        for at, (_, classes) in enumerate(taught):
            tagger.teach(at, classes)
        tagger.update()
        probabilities = tagger.marginals(np.arange(len(taught), len(sentences)))
        known = is_labelled(truth := _classes(tested))
        return probabilities[known], truth[known]


def _first(examples: Iterable[Example]) -> list[Example]:
    """The first of these sentences, up to the last preset size that two or more of them reach."""
    seen: list[Example] = []
    kept, words, sizes = 0, 0, [size for size in _SIZES if size <= TAGGER.calibration_words]
    for example in examples:
        seen.append(example)
        words += len(example[0])
        if words >= sizes[0] and len(seen) > 1:
            kept = len(seen)
            if not (sizes := [size for size in sizes if size > words]):
                break
    return seen[:kept]


def _folds(sample: list[Example]) -> list[tuple[list[Example], list[Example]]]:
    """The taught and the tested sentences of each."""
    return [(sample[::2], sample[1::2]), (sample[1::2], sample[::2])]


def _classes(examples: list[Example]) -> IntArray:
    return np.fromiter(chain.from_iterable(classes for _, classes in examples), dtype=np.int64)
