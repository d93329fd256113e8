"""A pretrained model as an encoder, with a cache of its vectors."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labelworth import progress
from labelworth.errors import ModelError, listing
from labelworth.features.encoders import Encoder, EncoderSpec, files
from labelworth.features.encoders.cache import VectorCache
from labelworth.features.encoders.pytorch.networks import TorchImagePipeline
from labelworth.tasks.base import Items
from labelworth.tasks.image_refs import ImageRef, detached

if TYPE_CHECKING:
    from labelworth.cluster import Cluster
    from labelworth.features.encoders.onnx.vision import ImagePipeline
    from labelworth.features.encoders.pipeline import Pipeline

CACHE_VERSION = 2
"""Increase it when the same spec comes to give other vectors, so that no cache mixes the two."""
STEP = 24_000
"""Characters that a thread encodes between two writes to the cache: a second or two of work."""
IMAGE_CHARACTERS = 800
"""As many characters as take about as long to encode as one image."""

_LOADING = threading.Lock()


def thread_count() -> int:
    """How many threads may encode: `OMP_NUM_THREADS`, or else one for each core."""
    from joblib import cpu_count  # Slow to import, and opening a project comes through here.

    stated = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(stated) if stated.isdigit() else cpu_count(), 1)


class PretrainedEncoder(Encoder):
    """A pretrained transformer, run by onnxruntime or, if that cannot, by PyTorch.

    The model is fetched and loaded only when a vector is needed that the `cache` folder lacks.
    Word vectors are float16, since there are so many of them.
    """

    spec: EncoderSpec
    second: PretrainedEncoder | None

    def __init__(
        self, spec: EncoderSpec, cache: Path | None = None, second: EncoderSpec | None = None
    ) -> None:
        self.spec, self._folder = spec, cache
        self.encodes_text = not spec.images
        self.second = None if second is None else PretrainedEncoder(second, cache)
        self._dtype = np.dtype("<f2" if spec.layers else "<f4")

    def __repr__(self) -> str:
        return f"PretrainedEncoder({self.spec.name!r})"

    def encode(self, items: Items) -> Any:
        keys = self.keys(items)
        found = self.cached(keys)
        for new_vectors, _ in self._compute_missing(keys, items, found):
            found |= new_vectors
        vectors = [found[key] for key in keys]
        found.clear()
        if self.spec.images and not all(vectors):
            gone = [item.name for item, vector in zip(items, vectors, strict=True) if not vector]
            warnings.warn(
                f"missing or changed, and so unknown to the model: {listing(gone, 3)}", stacklevel=2
            )
        return self.to_array(items, vectors)

    def fill(self, items: Items, cluster: Cluster | None = None) -> bool:
        cached_keys = set() if self.cache is None else self.cache.keys()
        computed = self._compute_missing(self.keys(items), items, cached_keys, cluster)
        return all(cached for _, cached in computed)

    def download(self) -> Path:
        """Fetch the model unless it is on this machine, and return its folder."""
        return _folder_of(self.spec)

    def holds(self, items: Items) -> bool:
        """Whether the cache has vectors for all of these."""
        return self.cache is not None and self.cache.keys().issuperset(self.keys(items))

    def _compute_missing(
        self,
        keys: list[bytes],
        items: Items,
        cached_keys: Container[bytes],
        cluster: Cluster | None = None,
    ) -> Iterator[tuple[dict[bytes, bytes], bool]]:
        missing = {key: x for key, x in zip(keys, items, strict=True) if key not in cached_keys}
        # Items of similar length fill their batches best.
        ordered = sorted(missing.values(), key=_characters)
        threads = thread_count() if cluster is None else 1
        work = _with_progress(chunks(ordered, threads), len(ordered))
        if cluster is None:
            return (self.compute(chunk, threads) for chunk in work)

        return map(
            self._store, cluster.in_order(_compute_on_worker, self.spec, map(detached, work))
        )

    def keys(self, items: Iterable[Any]) -> list[bytes]:
        """Each item's key in the cache."""
        if self.spec.images:
            return [bytes.fromhex(item.digest) for item in items]
        texts = map(json.dumps, map(list, items)) if self.spec.layers else items
        return [hashlib.sha256(text.encode("utf-8", "replace")).digest() for text in texts]

    def cached(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """The vectors that the cache holds for these keys."""
        return {} if self.cache is None else self.cache.read(set(keys))

    def compute(self, items: Sequence[Any], threads: int) -> tuple[dict[bytes, bytes], bool]:
        """New vectors by key, and whether they were written to the cache."""
        computed = self._run(items, threads)
        if not all(np.isfinite(array).all() for array in computed):
            raise ModelError(f"{self.spec.name} gives NaN, so its weights are damaged")
        if self.spec.layers:
            largest = np.finfo(self._dtype).max
            computed = [np.clip(array, -largest, largest) for array in computed]
        vectors = (array.astype(self._dtype).tobytes() for array in computed)
        return self._store(dict(zip(self.keys(items), vectors, strict=True)))

    def _run(self, items: Sequence[Any], threads: int) -> list[Any]:
        with _LOADING:
            pipeline = _load_pipeline(self.spec)
        return pipeline.run(items, threads)

    def _store(self, new_vectors: dict[bytes, bytes]) -> tuple[dict[bytes, bytes], bool]:
        # An image whose file has gone has an empty vector, and is tried again next time.
        kept = {key: vector for key, vector in new_vectors.items() if vector}
        return new_vectors, self.cache is not None and self.cache.write(kept)

    def to_array(self, items: Items, vectors: list[bytes]) -> Any:
        """The items' vectors as one array, with zeros for an empty one. It empties the list."""
        sizes = [len(item) if self.spec.layers else 1 for item in items]
        widths = (len(vector) // size for vector, size in zip(vectors, sizes, strict=True) if size)
        width = max(widths, default=0) // self._dtype.itemsize
        array, end = np.zeros((sum(sizes), width or 1), dtype=self._dtype), sum(sizes)
        for size in reversed(sizes):
            if vector := vectors.pop():
                array[end - size : end] = np.frombuffer(vector, self._dtype).reshape(size, -1)
            end -= size
        return array

    @cached_property
    def cache(self) -> VectorCache | None:
        """The cache of this encoder's vectors, if it has one."""
        spec = self.spec
        if self._folder is None:
            return None
        # The prefix may follow from the name, but where a folder lies makes no difference.
        facts = CACHE_VERSION, spec.to_dict() | {"name": Path(spec.name).name}
        fingerprint = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]
        return VectorCache(self._folder, fingerprint)


def _compute_on_worker(spec: EncoderSpec, items: Sequence[Any]) -> dict[bytes, bytes]:
    return PretrainedEncoder(spec).compute(items, 1)[0]


def chunks(items: Iterable[Any], threads: int) -> Iterator[list[Any]]:
    """The items in chunks that each take a second or two to encode."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += _characters(item) + 10
        if size >= STEP * threads:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _characters(item: Any) -> int:
    if isinstance(item, ImageRef):
        return IMAGE_CHARACTERS
    return len(item) if isinstance(item, str) else sum(map(len, item)) + len(item)


def _with_progress(work: Iterable[list[Any]], total: int) -> Iterator[list[Any]]:
    with progress.step("Encoding", total) as step:
        for chunk in work:
            yield chunk
            step.done += len(chunk)


def _folder_of(spec: EncoderSpec) -> Path:
    if spec.images:
        return files.locate_safetensors(spec.name, spec.revision, files.PREPROCESSOR)
    return files.locate(spec.name, spec.revision, for_texts=not spec.layers)


@lru_cache(maxsize=2)
def _load_pipeline(spec: EncoderSpec) -> Pipeline | ImagePipeline | TorchImagePipeline:
    folder = _folder_of(spec)
    if not files.revision_of(spec.name, folder).startswith(spec.revision):
        raise ModelError(
            f"the files in {spec.name} have changed since it was chosen as the encoder; put "
            "them back or, in a project, delete what follows the @ in the setting `encoder`"
        )
    if spec.images and not files.encodes_images(folder):
        return TorchImagePipeline(folder)
    if spec.images:
        from labelworth.features.encoders.onnx.vision import ImagePipeline

        return ImagePipeline(folder, spec)
    from labelworth.features.encoders.pipeline import Pipeline

    return Pipeline(folder, spec)
