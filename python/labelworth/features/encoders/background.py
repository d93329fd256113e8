"""Encoding a pool in the background, while a model uses the vectors that are ready."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from labelworth.arrays import BoolArray
from labelworth.errors import LabelworthError, StorageError
from labelworth.features.encoders import Encoder
from labelworth.features.encoders.cache import VectorCache
from labelworth.features.encoders.pretrained import PretrainedEncoder, chunks, thread_count
from labelworth.tasks.base import Items


class PartialEncoder(Encoder):
    """Gives zeros for the pool's items that are not cached yet, and so does not wait for them."""

    def __init__(self, encoder: PretrainedEncoder, second: Encoder | None = None) -> None:
        self._encoder, self.spec, self.second = encoder, encoder.spec, second
        self.encodes_text = encoder.encodes_text

    def encode(self, items: Items) -> Any:
        return self._encoder.encode(items)

    def encode_pool(self, items: Items) -> Any:
        keys = self._encoder.keys(items)
        found = self._encoder.cached(keys)
        if not found:
            self._encoder.encode(items[:1])  # The model must know how long a vector is.
            found = self._encoder.cached(keys)
        vectors = [found.get(key, b"") for key in keys]
        found.clear()
        return self._encoder.to_array(items, vectors)


class DeferredEncoder(Encoder):
    """Encodes on a thread what a model asks it to `prepare`. The model does without until then."""

    encodes_text = True

    def __init__(self, encoder: PretrainedEncoder) -> None:
        self._encoder, self.spec = encoder, encoder.spec
        self.encoding: BackgroundEncoding | None = None
        """The work that a model is waiting for."""

    def encode(self, items: Items) -> Any:
        return self._encoder.encode(items)

    def prepare(self, items: Items) -> bool:
        if len(items) and self._encoder.holds(items):
            return True
        if self.encoding is not None and len(self.encoding.encoded) != len(items):
            self.encoding.stop()
            self.encoding = None
        if self.encoding is None and len(items):
            self.encoding = BackgroundEncoding(lambda: self._encoder, items, (), 0)
        return not len(items)


class BackgroundEncoding:
    """A thread that fills an encoder's cache. If it is killed, the next one resumes.

    Of several on one cache, in any processes, one encodes and the others follow its progress.

    Args:
        choose: Returns the encoder, if there is one. It is called on the thread.
        items: The items to encode.
        first: The indices of those to encode before the others.
        seed: For the order of the others.
    """

    def __init__(
        self,
        choose: Callable[[], PretrainedEncoder | None],
        items: Sequence[Any],
        first: Sequence[int],
        seed: int,
    ) -> None:
        self.encoder: PretrainedEncoder | None = None
        self.downloading, self.failure = False, ""
        self.encoded: BoolArray = np.zeros(len(items), dtype=np.bool_)
        """Which items have their vectors in the cache."""
        self.cache_scanned, self.finished = threading.Event(), threading.Event()
        """Set once `encoded` reflects the cache, and once the thread has ended."""
        self._stopped = False
        # Shuffled, so that the encoded items are a random sample.
        order = random.Random(seed).sample(range(len(items)), len(items))
        self._items, self._order = items, list(dict.fromkeys([*first, *order]))
        threading.Thread(target=self._run, args=[choose], name="encoding", daemon=True).start()

    def stop(self) -> None:
        """End after the current chunk."""
        self._stopped = True

    def _run(self, choose: Callable[[], PretrainedEncoder | None]) -> None:
        try:
            self.encoder = choose()
            if self.encoder is not None:
                self._fill(self.encoder)
        except Exception as error:
            known = isinstance(error, LabelworthError)
            self.failure = str(error) if known else f"{type(error).__name__}: {error}"
        finally:
            self.cache_scanned.set()
            self.finished.set()

    def _fill(self, encoder: PretrainedEncoder) -> None:
        assert encoder.cache is not None
        cache, keys = encoder.cache, encoder.keys(self._items)
        self._scan(cache, keys)
        if self.encoded.all():
            return
        self.downloading = True
        encoder.download()
        self.downloading = False
        while not (self._stopped or self.encoded.all()):
            # A longer pool takes longer to scan, so it is scanned less often.
            with cache.turn_to_fill(wait=0.5 + len(keys) / 20_000) as has_turn:
                self._scan(cache, keys)
                if has_turn:
                    self._encode_missing(encoder, keys)
                    return

    def _scan(self, cache: VectorCache, keys: list[bytes]) -> None:
        cached = cache.keys()
        self.encoded[:] = [key in cached for key in keys]
        self.cache_scanned.set()

    def _encode_missing(self, encoder: PretrainedEncoder, keys: list[bytes]) -> None:
        assert encoder.cache is not None
        items, missing = self._items, [index for index in self._order if not self.encoded[index]]
        threads, done = max(thread_count() - 1, 1), 0
        for chunk in chunks((items[index] for index in missing), threads):
            if self._stopped:
                return
            indices, done = missing[done : done + len(chunk)], done + len(chunk)
            found = encoder.cached(keys[index] for index in indices)
            rest = [items[index] for index in indices if keys[index] not in found]
            if rest and not encoder.compute(rest, threads)[1]:
                raise StorageError(f"{encoder.cache.path} cannot be written")
            self.encoded[indices] = True
