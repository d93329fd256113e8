"""Which of a tagger's words and features a saved model may hold: those that sentences share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from labelworth._core.tagger import Chain
from labelworth.arrays import BoolArray, IntArray
from labelworth.models.base import MIN_ITEMS, check_savable

_BLOCK = 2000


def common_part(
    learned: dict[str, Any], options: dict[str, Any], pool: list[list[str]]
) -> dict[str, Any]:
    """What a `Chain` learned, without the words and features that too few sentences have."""
    sentences = list({tuple(map(str.lower, words)): words for words in pool}.values())
    check_savable(len(sentences))
    counts = Counter(key for words in sentences for key in set(_lexicon_keys(words)))
    common = np.array([key for key, n in counts.items() if n >= MIN_ITEMS], np.uint64)
    learned = dict(learned)
    for name in ("records", "classes"):
        learned[name] = learned[name][np.isin(learned[name][:, 0], common)]
    kept = _common_features(learned, options, sentences)
    return learned | {name: learned[name][kept] for name in ("features", "weights")}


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
    counts: IntArray = np.zeros(len(keys) + 1, dtype=np.int64)
    for start in range(0, len(sentences), _BLOCK):
        block = sentences[start : start + _BLOCK]
        chain.truncate(0)
        chain.add(block, [])
        owners = np.repeat(np.arange(len(block)), [len(words) for words in block])
        numbers = chain.features(np.arange(len(owners)))
        pairs = np.unique(owners[:, None] * len(counts) + numbers)
        counts += np.bincount(pairs % len(counts), minlength=len(counts))
    return counts[1:] >= MIN_ITEMS
