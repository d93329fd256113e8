"""The tagger: a conditional random field, with a Gaussian covariance over its feature weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelworth._core.tagger import Chain, Columns, Covariance
from labelworth.arrays import Float32Array, FloatArray, IntArray, offsets_of, ranges
from labelworth.errors import InputError
from labelworth.features.sequences import WindowEncoder
from labelworth.models.base import Coupling, Model, ModelConfig, ModelInputs
from labelworth.models.skill import ModelSkill
from labelworth.models.tagger.calibration import TagCalibration
from labelworth.models.tagger.common_features import common_part
from labelworth.models.tagger.portable import PortableTagger
from labelworth.models.tagger.projection import fit_word_encoder
from labelworth.models.tagger.skill import CrossValidation, Example
from labelworth.models.tagger.training import TAGGER, TrainingSettings
from labelworth.tasks.base import UNLABELLED, Items, is_labelled
from labelworth.tasks.tagging import Tagging
from labelworth.text.sequences import alphabet_of


@dataclass(frozen=True)
class Tagger(TrainingSettings, ModelConfig):
    """A linear-chain conditional random field: the default model for tagging and spans.

    The CRF (Lafferty, McCallum and Pereira, 2001) is trained online, with a Gaussian prior and
    feature dropout. Its features are affixes, shapes, neighbouring words, word classes learned
    from the pool and any encoder's vectors. One set of defaults serves every language.

    Args:
        priors: Prior variances that replace those in `PRIORS`. Zero turns a kind of feature off.
        dropout: The probability that a feature is hidden during one training step.
        epochs: How often an update visits each new sentence.
        replay: How many words of older sentences a small update visits.
        head: How many of the pool's commonest features get a full covariance.
        precision: What one labelled word adds to the precision of its logits.

    Examples:
        >>> import labelworth as lw
        >>> from labelworth.models import Tagger
        >>> sentences = [["dogs", "barked"], ["cats", "purred"]]
        >>> learner = lw.Learner(sentences, "tagging", ["NOUN", "VERB"], model=Tagger(epochs=15))
        >>> learner.teach(0, ["NOUN", "VERB"])
        >>> learner.predict([["birds", "chirped"]])
        [['NOUN', 'VERB']]
    """

    def build(self, inputs: ModelInputs) -> TaggerModel:
        if not isinstance(task := inputs.task, Tagging):
            raise InputError(f"the tagger needs the task tagging or spans, not {task.name!r}")
        return TaggerModel(self, task, inputs)


class TaggerModel(Model):
    """Holds the Rust tagger. The covariance is brought up to date only when it is asked for."""

    learns_soft = True

    def __init__(self, config: Tagger, task: Tagging, inputs: ModelInputs) -> None:
        self._config, self._task, self._seed = config, task, inputs.seed % 2**64
        self._encoder, items = inputs.encoder, inputs.items
        self._likelihoods: dict[int, FloatArray] = {}
        self._sentences: list[list[str]] = list(items)
        self.offsets = offsets_of(task.sizes(items))
        """Where each sentence's words start."""
        self._classes = np.full(self.offsets[-1], UNLABELLED)
        self._order: dict[int, None] = {}
        """The sentences that have labels or answers, in the order in which they got them."""
        self._sample: SentenceSample | None = None
        self._calibration = TagCalibration(background=task.background)
        self._start()

    def _start(self) -> None:
        config = self._config
        encoder = self._encoder
        if encoder is None and (alphabet := alphabet_of(self._sentences)):
            encoder, config = WindowEncoder(alphabet), config.for_small_alphabet()
        encoder = encoder if config.prior("vector") else None
        self._word_encoder, blocks = fit_word_encoder(self._sentences, encoder, self._seed)
        self._options = config.options(self._task, self._word_encoder.prior_shares, self._seed)
        self._vector_priors: list[float] = self._options["vector_priors"][
            : TAGGER.coupled_components
        ]
        self._chain = Chain(self._sentences, self._options)
        self._chain.add(self._sentences, blocks)
        self._repeats = self._chain.repeats(0)
        self._validation = CrossValidation(self._options, self._word_encoder)
        self._fitted_size = len(self._classes)
        self._taught = False
        self._probabilities: FloatArray | None = None
        self._covariance: Covariance | None = None
        self._observed = np.zeros(0, dtype=np.int64)

    def add_items(self, items: Items) -> None:
        self._chain.add(items, self._word_encoder.blocks(items, pool=True))
        self._repeats = np.concatenate([self._repeats, self._chain.repeats(len(self._sentences))])
        self._sentences += items
        added = offsets_of(self._task.sizes(items))[1:]
        self.offsets = np.concatenate([self.offsets, self.offsets[-1] + added])
        blanks = np.full(self.offsets[-1] - len(self._classes), UNLABELLED)
        self._classes = np.concatenate([self._classes, blanks])
        if self._covariance is not None:
            self._covariance.set_priors(self._chain.priors())

    def drop_items(self, count: int) -> None:
        kept = len(self._sentences) - count
        self._chain.truncate(kept)
        del self._sentences[kept:]
        self.offsets = self.offsets[: kept + 1]
        self._classes = self._classes[: self.offsets[-1]]
        self._repeats = self._repeats[: self.offsets[-1]]
        if self._probabilities is not None:
            self._probabilities = self._probabilities[: self.offsets[-1]]

    def teach(self, item: int, classes: IntArray) -> None:
        self._chain.teach(item, classes.tolist())
        self._classes[self.offsets[item] : self.offsets[item + 1]] = classes
        self._note(item)

    def teach_soft(self, item: int, likelihoods: FloatArray | None) -> None:
        self._likelihoods.pop(item, None)
        if likelihoods is None:
            size = self.offsets[item + 1] - self.offsets[item]
            likelihoods = np.ones((size, len(self._task.labels)))
        else:
            self._likelihoods[item] = likelihoods
        self._chain.weigh(item, np.ascontiguousarray(likelihoods, dtype=np.float32))
        self._note(item)

    def _note(self, item: int) -> None:
        """Note that what is known of this sentence has changed."""
        if item in self._likelihoods or is_labelled(self._classes_of(item)).any():
            self._order[item] = None
        else:
            self._order.pop(item, None)
        self._taught, self._probabilities = True, None

    def _classes_of(self, item: int) -> IntArray:
        return self._classes[self.offsets[item] : self.offsets[item + 1]]

    def skill(self) -> ModelSkill | None:
        self.update()
        return self._validation.skill(map(self._example, self._order))

    def _example(self, item: int) -> Example:
        """A sentence with its labels, and for its other words the likeliest answers."""
        classes = self._classes_of(item)
        if (likelihoods := self._likelihoods.get(item)) is not None:
            answered = ~is_labelled(classes) & (np.ptp(likelihoods, axis=1) > 1e-3)
            classes = np.where(answered, likelihoods.argmax(axis=1), classes)
        return tuple(self._sentences[item]), tuple(classes.tolist())

    def update(self) -> None:
        if not self._taught:
            return
        if len(self._classes) > TAGGER.refit_growth * self._fitted_size:
            self._start()
            for item, classes in enumerate(np.split(self._classes, self.offsets[1:-1])):
                self._chain.teach(item, classes.tolist())
            for item, likelihoods in list(self._likelihoods.items()):
                self.teach_soft(item, likelihoods)
        self._chain.update()
        self._calibration = self._calibration._replace(temperature=self._temperature())
        if self._sample is not None:
            self._sample.expire()
        self._taught = False

    def _temperature(self) -> float:
        """It rests on exact labels alone, since a model can learn its answers' errors."""
        taught = is_labelled(self._classes)
        exact = np.logical_or.reduceat(taught, self.offsets[:-1])
        for item in self._likelihoods:
            taught[self.offsets[item] : self.offsets[item + 1]] = True
        examples = (
            (tuple(self._sentences[item]), tuple(self._classes_of(item).tolist()))
            for item in self._order
            if exact[item]
        )
        return self._validation.temperature(examples, int(taught.sum()))

    def allow_for_errors(self, share: float) -> None:
        if share != self._calibration.errors:
            self._calibration, self._probabilities = self._calibration._replace(errors=share), None
            if self._sample is not None:
                self._sample.expire()

    def _marginals(self, sentences: IntArray) -> FloatArray:
        return self._calibration.apply(self._chain.marginals(sentences))

    def probabilities(self, items: IntArray | None = None) -> FloatArray:
        self.update()
        held = self._probabilities
        if items is not None:
            if held is None or len(held) < len(self._classes):
                return self._marginals(np.asarray(items, dtype=np.int64))
            return held[ranges(self.offsets[items], self.offsets[items + 1])]
        if held is None:
            held = self._marginals(np.arange(len(self._sentences)))
        elif len(held) < len(self._classes):
            added = np.arange(np.searchsorted(self.offsets, len(held)), len(self._sentences))
            held = np.concatenate([held, self._marginals(added)])
        self._probabilities = held
        return held

    def _current_sample(self) -> SentenceSample | None:
        tags = len(self._task.labels)
        if len(self._classes) * tags <= TAGGER.max_cells:
            return None
        self.update()
        if self._sample is None or self._sample.offsets is not self.offsets:
            self._sample = SentenceSample(self.offsets, tags)
        labelled = int(np.count_nonzero(self._classes != UNLABELLED))
        self._sample.redraw([self._seed, labelled, len(self._likelihoods)])
        return self._sample

    def sample(self) -> IntArray | None:
        return None if (sample := self._current_sample()) is None else sample.words()

    def include(self, units: IntArray) -> None:
        if (sample := self._current_sample()) is not None:
            sample.include(units)

    def sample_probabilities(self) -> FloatArray:
        sample = self._current_sample()
        return self.probabilities() if sample is None else sample.probabilities(self.probabilities)

    def predict_proba(self, items: Items) -> FloatArray:
        self.update()
        return self._calibration.apply(self._chain.predict(items, self._word_encoder.blocks(items)))

    def coupling(self, candidates: IntArray, targets: IntArray) -> WordCoupling:
        covariance = self._posterior()
        precision = self._config.precision
        return WordCoupling(
            covariance, self._word_features(candidates), self._word_features(targets), precision
        )

    def variances(self, units: IntArray) -> FloatArray:
        covariance, words = self._posterior(), self._word_features(units)
        return covariance.paired(words, words).astype(np.float64)

    def export(self) -> PortableTagger:
        self.update()
        common = common_part(self._chain.learned(), self._options, self._sentences)
        # Rare words held much of what was learned, which the other features must now take on.
        chain = Chain.from_learned(common, self._options)
        sentences = [self._sentences[item] for item in self._order]
        chain.add(sentences, self._word_encoder.blocks(sentences, pool=True))
        for at, item in enumerate(self._order):
            chain.teach(at, self._classes_of(item).tolist())
            if item in self._likelihoods:
                chain.weigh(at, np.ascontiguousarray(self._likelihoods[item], dtype=np.float32))
        chain.update()
        whole = PortableTagger(
            chain.learned(), self._options, self._word_encoder, self._calibration
        )
        return whole.reduced()

    def repeats(self) -> Float32Array:
        return self._repeats

    def _word_features(self, units: IntArray) -> WordFeatures:
        return WordFeatures(
            self._chain.features(units), self._chain.vectors(units, len(self._vector_priors))
        )

    def _posterior(self) -> Covariance:
        self.update()
        labelled = self._classes != UNLABELLED
        if self._covariance is None or not labelled[self._observed].all():
            config, priors = self._config, self._chain.priors()
            importance = self._chain.frequencies() * priors.astype(np.float64)
            head = np.argsort(-importance, kind="stable")[: config.head]
            self._covariance = Covariance(
                priors, head[importance[head] > 0].tolist(), self._vector_priors, config.precision
            )
            self._observed = self._observed[:0]
        labelled[self._observed] = False
        if len(fresh := np.flatnonzero(labelled)):
            self._covariance.observe(self._word_features(fresh))
            self._observed = np.concatenate([self._observed, fresh])
        return self._covariance


class WordFeatures(NamedTuple):
    """Words as a covariance takes them: a row of features and a vector, perhaps empty, for each."""

    features: NDArray[np.uint32]
    vectors: Float32Array

    def at(self, positions: IntArray) -> WordFeatures:
        """Just these of the words."""
        return WordFeatures(self.features[positions], self.vectors[positions])


class WordCoupling(Coupling):
    """A label at candidate c shifts target x by k(x, c) / (1 + precision * k(c, c)).

    Conditioning on picks takes a low-rank term from k, whose factors are kept here.
    """

    def __init__(
        self,
        covariance: Covariance,
        candidates: WordFeatures,
        targets: WordFeatures,
        precision: float,
    ) -> None:
        self._covariance, self._candidates = covariance, candidates
        self._precision = precision
        self._targets = covariance.columns(targets)
        self._variances = covariance.paired(candidates, candidates)
        self._candidate_factors = np.zeros((len(candidates.features), 0), dtype=np.float32)
        self._target_factors = np.zeros((0, len(targets.features)), dtype=np.float32)

    @cached_property
    def _candidate_columns(self) -> Columns:
        return self._covariance.columns(self._candidates)

    def _with_targets(self, candidates: IntArray) -> Float32Array:
        rows = self._targets.rows(self._candidates.at(candidates))
        if len(self._target_factors):
            rows -= self._candidate_factors[candidates] @ self._target_factors
        return rows

    def rows(self, candidates: IntArray) -> Float32Array:
        rows = self._with_targets(candidates)
        rows /= (1 + self._precision * self._variances[candidates])[:, None]
        return rows

    def condition(self, candidates: IntArray) -> None:
        factors = self._candidate_factors
        among = self._candidate_columns.rows(self._candidates.at(candidates))
        among -= factors[candidates] @ factors.T
        precision = TAGGER.pick_weight * self._precision
        joint = among[:, candidates] + np.eye(len(candidates)) / precision
        whiten = np.linalg.inv(np.linalg.cholesky(joint)).astype(np.float32)
        self._target_factors = np.vstack(
            [self._target_factors, whiten @ self._with_targets(candidates)]
        )
        added = (whiten @ among).T
        self._candidate_factors = np.hstack([factors, added])
        self._variances = np.maximum(self._variances - (added**2).sum(axis=1), 0)


class SentenceSample:
    """The sentences of a very large pool that one query sees. Each label draws a new sample."""

    def __init__(self, offsets: IntArray, tags: int) -> None:
        self.offsets = offsets
        self._share = TAGGER.max_cells / (offsets[-1] * tags)
        self._probabilities = np.zeros((offsets[-1], tags))
        self._chosen = self._filled = np.zeros(0, dtype=np.bool_)
        self._key: list[int] | None = None

    def redraw(self, key: list[int]) -> None:
        """Draw the sentences with this seed, unless it is the same as before."""
        if key != self._key:
            draws = np.random.default_rng(key).random(len(self.offsets) - 1)
            self._chosen = draws <= max(self._share, draws.min())
            self._key, self._filled = key, np.zeros_like(self._chosen)

    def expire(self) -> None:
        """The model has changed."""
        self._key = None

    def _words(self, sentences: IntArray) -> IntArray:
        return ranges(self.offsets[sentences], self.offsets[sentences + 1])

    def words(self) -> IntArray:
        """The words of the sampled sentences."""
        return self._words(np.flatnonzero(self._chosen))

    def include(self, words: IntArray) -> None:
        """Choose the sentences that hold these words."""
        self._chosen[np.searchsorted(self.offsets, words, side="right") - 1] = True

    def probabilities(self, marginals: Callable[[IntArray], FloatArray]) -> FloatArray:
        """Shape (words, tags), of which the rows of the sampled sentences are up to date."""
        if len(missing := np.flatnonzero(self._chosen & ~self._filled)):
            self._probabilities[self._words(missing)] = marginals(missing)
            self._filled[missing] = True
        return self._probabilities
