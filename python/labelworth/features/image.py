"""The built-in features of images: their colours and coarse layout, from a thumbnail.

They need no file to be read, and serve until an encoder's vectors are ready.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from labelworth.arrays import Float32Array, IntArray
from labelworth.serialization import Context, Serializable, State
from labelworth.tasks.image_refs import THUMBNAIL, ImageRef, thumbnails

_LEVELS = 4
"""Of each of red, green and blue, in the histogram."""
_CELLS = 4
"""Along each side, in the layout."""
_CHUNK = 5000


class ImageFeatures(Serializable):
    """A colour histogram, and each cell's mean colour and contrast. Each part weighs the same."""

    kind = "image"
    directional = True

    def __init__(self, pool: Sequence[ImageRef]) -> None:
        parts = _parts(pool[:: len(pool) // _CHUNK + 1])
        enough = len(pool) > 1
        self._centre = np.hstack(
            [p.mean(axis=0) if enough else np.zeros(p.shape[1]) for p in parts]
        )
        spreads = [np.sqrt(p.var(axis=0).sum()) if enough else 0 for p in parts]
        # A part that does not vary may still have a spread, from rounding.
        scales = [spread if spread > 1e-4 else 1 for spread in spreads]
        self._scale = np.repeat(scales, [p.shape[1] for p in parts])
        self._kept: IntArray = np.arange(len(self._centre))

    def to_dict(self) -> dict[str, Any]:
        return {"centre": self._centre, "scale": self._scale, "kept": self._kept}

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        features = cls([])
        features._centre, features._scale = state["centre"], state["scale"]
        features._kept = state["kept"]
        return features

    def pruned(self, kept: IntArray) -> ImageFeatures:
        """Features that give only the `kept` columns."""
        features = copy(self)
        features._kept = self._kept[kept]
        return features

    def encode(self, items: Sequence[ImageRef]) -> Float32Array:
        """One vector of length one for each image."""
        vectors = np.empty((len(items), len(self._centre)), dtype=np.float32)
        for start in range(0, len(items), _CHUNK):
            rows = slice(start, start + _CHUNK)
            vectors[rows] = (np.hstack(_parts(items[rows])) - self._centre) / self._scale
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
        return np.ascontiguousarray(vectors[:, self._kept])


def _parts(images: Sequence[ImageRef]) -> list[Any]:
    pixels, count, bins = thumbnails(images), len(images), _LEVELS**3
    colours = (pixels // (256 // _LEVELS)) @ _LEVELS ** np.arange(3)
    colours += bins * np.arange(count)[:, None, None]
    histogram = np.bincount(colours.ravel(), minlength=count * bins).reshape(count, bins)
    side = THUMBNAIL // _CELLS
    # The images go last, since NumPy is slow to reduce along a short last axis.
    cells = np.ascontiguousarray(pixels.reshape(count, 3 * THUMBNAIL**2).T, np.float32) / 255
    cells = cells.reshape(_CELLS, side, _CELLS, side, 3, count)
    grey = cells.mean(axis=4)
    contrast = [np.abs(np.diff(grey, axis=axis)).mean(axis=(1, 3)) for axis in (1, 3)]
    return [
        np.sqrt(histogram / THUMBNAIL**2),
        cells.mean(axis=(1, 3)).reshape(3 * _CELLS**2, count).T,
        np.sqrt(contrast).reshape(2 * _CELLS**2, count).T,
    ]
