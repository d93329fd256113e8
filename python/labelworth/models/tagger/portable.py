"""A tagger without its pool, as a saved model holds it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from labelworth._core.tagger import TEMPLATES, Chain
from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.features.encoders import Encoder
from labelworth.features.sequences import WindowEncoder
from labelworth.models.base import MIN_ITEMS, Portable, check_savable
from labelworth.models.tagger.calibration import TagCalibration
from labelworth.models.tagger.projection import Projection, WordEncoder
from labelworth.serialization import Context, State
from labelworth.tasks.base import Items

_GAP = 2**64 - 1
"""The value of every feature of the gap between sentences."""
_BLOCK = 2000


@dataclass
class PortableTagger(Portable):
    """The weights and the settings of a `Chain`, and the encoder of its words."""

    kind = "tagger"

    learned: dict[str, Any]
    options: dict[str, Any]
    word_encoder: WordEncoder
    calibration: TagCalibration
    _chain: Chain = field(init=False)

    def __post_init__(self) -> None:
        self._chain = Chain.from_learned(self.learned, self.options)

    @property
    def encoder(self) -> Encoder | None:
        """The source of its words' vectors."""
        return None if self.alphabet else self.word_encoder.encoder

    @property
    def alphabet(self) -> str:
        """Its symbols, if it tags sequences of characters."""
        encoder = self.word_encoder.encoder
        return encoder.alphabet if isinstance(encoder, WindowEncoder) else ""

    def predict_proba(self, items: Items) -> FloatArray:
        """Words by tags."""
        return self.calibration.apply(self._chain.predict(items, self.word_encoder.blocks(items)))

    def to_dict(self) -> dict[str, Any]:
        projection = self.word_encoder.projection
        return {
            "learned": self.learned,
            "options": self.options,
            "calibration": list(self.calibration),
            "projection": projection and {"mean": projection.mean, "matrix": projection.matrix},
        } | ({"alphabet": self.alphabet} if self.alphabet else {})

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        kept = state["projection"]
        projection = kept and Projection(kept["mean"], kept["matrix"], np.zeros(0))
        encoder = WindowEncoder(state["alphabet"]) if "alphabet" in state else context["encoder"]
        calibration = TagCalibration(*state.get("calibration", ()))
        return cls(
            state["learned"], state["options"], WordEncoder(encoder, projection), calibration
        )

    def pruned(self, pool: list[list[str]]) -> PortableTagger:
        """This tagger without the words and features that too few distinct sentences have."""
        sentences = list({tuple(map(str.lower, words)): words for words in pool}.values())
        check_savable(len(sentences))
        counts = Counter(key for words in sentences for key in set(_lexicon_keys(words)))
        common = np.array([key for key, n in counts.items() if n >= MIN_ITEMS], np.uint64)
        learned = dict(self.learned)
        for name in ("records", "classes"):
            learned[name] = learned[name][np.isin(learned[name][:, 0], common)]
        kept = _common_features(learned, self.options, sentences)
        learned |= {name: learned[name][kept] for name in ("features", "weights")}
        if (projection := self.word_encoder.projection) is None:
            return PortableTagger(learned, self.options, WordEncoder(), self.calibration)
        # All the components of a small pool span its words' vectors. The tags need only one each.
        rotation, weights = np.linalg.qr(learned["vector_weights"])
        learned["vector_weights"] = np.ascontiguousarray(weights)
        word_encoder = WordEncoder(
            self.word_encoder.encoder,
            Projection(projection.mean, projection.matrix @ rotation, np.zeros(0)),
        )
        options = self.options | {"vector_priors": [1.0] * len(weights)}
        return PortableTagger(learned, options, word_encoder, self.calibration)


def _hash(text: str) -> int:
    """As `hash` in the Rust tagger's hashing.rs, which never changes."""
    return xxh3_64_intdigest(text.encode(errors="replace"))


def _pair(first: int, second: int) -> int:
    """As `pair` there."""
    return xxh3_64_intdigest(first.to_bytes(8, "little"), second)


def _lexicon_keys(words: list[str]) -> Iterable[int]:
    """The key of each word, and of its group: the words with its ending and its capital."""
    for word in words:
        yield _hash(word.lower())
        yield _pair(_hash(word.lower()[-2:]), word[:1].isupper())


def _common_features(
    learned: dict[str, Any], options: dict[str, Any], sentences: list[list[str]]
) -> BoolArray:
    """Which of the learned features enough sentences have, when read with this lexicon."""
    keys = learned["features"]
    no_vectors = {"vector_weights": learned["vector_weights"][:0]}
    # This chain numbers the features from one, in the order of `keys`.
    chain = Chain.from_learned(learned | no_vectors, options | {"vector_priors": []})
    counts: IntArray = np.zeros(len(keys) + 2, dtype=np.int64)
    for start in range(0, len(sentences), _BLOCK):
        block = sentences[start : start + _BLOCK]
        chain.truncate(0)
        chain.add(block, [])
        owners = np.repeat(np.arange(len(block)), [len(words) for words in block])
        numbers = np.minimum(chain.features(np.arange(len(owners))), len(keys) + 1)
        pairs = np.unique(owners[:, None] * len(counts) + numbers)
        counts += np.bincount(pairs % len(counts), minlength=len(counts))
    gaps = np.array([_pair(_GAP, slot) for slot in range(len(TEMPLATES))], np.uint64)
    return np.asarray((counts[1:-1] >= MIN_ITEMS) | np.isin(keys, gaps))
