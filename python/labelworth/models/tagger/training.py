"""The tagger's priors, constants and training settings."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from labelworth._core.tagger import TEMPLATES
from labelworth.arrays import FloatArray
from labelworth.errors import InputError, listing
from labelworth.tasks.tagging import Tagging

PRIORS = {
    "bias": 1.0,
    "word": 4.0,
    "suffix1": 2.0,
    "suffix2": 0.5,
    "suffix3": 1.0,
    "suffix4": 1.0,
    "prefix1": 1.0,
    "prefix2": 0.5,
    "prefix3": 1.0,
    "prefix4": 0.5,
    "shape": 6.0,
    "setting": 0.2,
    "capitals": 1.0,
    "length": 0.5,
    "endings": 1.0,
    "stem": 1.0,
    "class": 0.3,
    "near_word": 0.5,
    "near_suffix": 0.2,
    "near_shape": 0.5,
    "near_class": 0.1,
    "far_word": 0.1,
    "far_class": 0.1,
    "transition": 1.0,
    "vector": 70.0,
}
"""The prior variance of the weights of each kind of feature; for a vector, their sum."""

SMALL_ALPHABET_PRIORS = dict.fromkeys(PRIORS, 0.0) | {
    "bias": 1.0,
    "word": 0.5,
    "transition": 1.0,
    "vector": 6.0,
}
"""For sequences such as proteins, where a word is a symbol and its vector is its neighbours."""


@dataclass
class TaggerConstants:
    """Set by trial, and measured by `benchmarks.accuracy_tagger` and `savings_tagging`."""

    rate: float = 0.3
    rate_decay: float = 0.15
    """How fast a feature's learning rate falls with its count."""
    vector_rate: float = 0.6
    """Relative to `rate`. It is lower since a word has every component of its vector at once."""
    logit_scale: float = 1.05
    """Dropout leaves the scores a little too flat when all features are present."""
    calibration_words: int = 3200
    """The temperature is cross-validated on about this many words at most."""
    temperature_decay: float = 0.3
    """Its logarithm falls as this power of the words taught, over those that taught each fold."""
    span_knee: float = 1.5
    """Where the tail begins, for words in spans. `benchmarks.fit_tagger_calibration` fits both."""
    prior_with_vectors: float = 0.4
    """The factor on the other features' priors where words have vectors."""
    components: int = 512
    """The most principal components of word vectors that are kept."""
    coupled_components: int = 256
    """How many of them enter the covariance."""
    projection_words: int = 20_000
    """How many words they are fitted to."""
    prior_exponent: float = 0.8
    """A component's prior variance grows as this power of its variance in the pool."""
    refit_growth: float = 1.5
    """Word classes and components are fitted again once the pool has grown by this factor."""
    pick_weight: float = 3.0
    """How many labels a batch's pick counts as. Its label will also settle the probabilities of
    similar words, which a batch holds fixed, so a weight of one overvalues near duplicates."""
    max_cells: int = 12_000_000
    """Words times tags. In a larger pool each query sees a random sample of the sentences."""


TAGGER = TaggerConstants()


@dataclass(frozen=True)
class TrainingSettings:
    """The settings that `Tagger` documents, checked."""

    priors: Mapping[str, float] = field(default_factory=dict)
    dropout: float = 0.3
    epochs: int = 10
    replay: int = 16_000
    head: int = 256
    precision: float = 0.2

    def __post_init__(self) -> None:
        if unknown := [name for name in self.priors if name not in PRIORS]:
            raise InputError(
                f"priors has the unknown {listing(unknown)}; use {listing(PRIORS, 30)}"
            )
        limits = [
            *((f"the prior {name!r}", value, 0, 1000) for name, value in self.priors.items()),
            ("dropout", self.dropout, 0, 0.9),
            ("epochs", self.epochs, 1, 10_000),
            ("replay", self.replay, 0, math.inf),
            ("head", self.head, 0, 8192),
            ("precision", self.precision, 1e-6, 1000),
        ]
        for name, value, least, most in limits:
            whole = name in ("epochs", "replay", "head")
            if not isinstance(value, int if whole else (int, float)) or not least <= value <= most:
                kind = "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} from {least} to {most}, not {value!r}")

    def prior(self, name: str) -> float:
        """The prior variance of one kind of feature."""
        return self.priors.get(name, PRIORS[name])

    def for_small_alphabet(self) -> Self:
        """These settings, with `SMALL_ALPHABET_PRIORS` in place of the usual defaults."""
        return replace(self, priors=SMALL_ALPHABET_PRIORS | dict(self.priors))

    def options(self, task: Tagging, prior_shares: FloatArray, seed: int) -> dict[str, Any]:
        """What the Rust tagger takes. `shares` divides a vector's prior among its components."""
        left = TAGGER.prior_with_vectors if len(prior_shares) else 1.0
        follows, opens = task.grammar()
        return {
            "follows": follows,
            "opens": opens,
            "priors": [left * self.prior(name) for name in TEMPLATES],
            "transition_prior": self.prior("transition"),
            "vector_priors": (self.prior("vector") * prior_shares).tolist(),
            "vector_rate": TAGGER.vector_rate,
            "biases": task.prior_log_odds(),
            "rate": TAGGER.rate,
            "patience": TAGGER.rate_decay,
            "dropout": self.dropout,
            "epochs": self.epochs,
            "replay": self.replay,
            "sharpness": TAGGER.logit_scale,
            "seed": seed % 2**64,
        }
