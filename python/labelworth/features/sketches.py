"""Sketches: short vectors of items' surface form, which are close for near copies."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from labelworth.arrays import Float32Array
from labelworth.tasks.copies import folded
from labelworth.tasks.image_refs import ImageRef, thumbnails
from labelworth.tasks.rows import Rows

Sketcher = Callable[[Any], Float32Array]

_BITS = 9
_WIDTH = 1 << _BITS
_GRAM = 4
_CHARACTERS = 1000
_MIX = np.uint64(0x9E3779B97F4A7C15)


def _buckets(keys: Any) -> tuple[Any, Any]:
    """A column and a sign for each key, as in feature hashing."""
    mixed = np.asarray(keys, dtype=np.uint64) * _MIX
    mixed = (mixed ^ (mixed >> np.uint64(29))) * _MIX
    top = (mixed >> np.uint64(63 - _BITS)).astype(np.int64)
    return top >> 1, (top & 1) * 2.0 - 1


def _hashed(rows: Any, keys: Any, values: Any, count: int) -> Float32Array:
    columns, signs = _buckets(keys)
    sums = np.bincount(rows * _WIDTH + columns, signs * values, count * _WIDTH)
    return sums.reshape(count, _WIDTH).astype(np.float32)


def _of_texts(texts: Sequence[str]) -> Float32Array:
    """Unit vectors of the counts of character 4-grams."""
    padded = [f" {folded(text[:_CHARACTERS])} ".ljust(_GRAM) for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32)
    rows = np.repeat(np.arange(len(padded)), list(map(len, padded)))
    count = len(codes) - _GRAM + 1
    keys = np.zeros(count, np.uint64)
    for shift in range(_GRAM):
        keys = keys * _MIX + codes[shift : shift + count]
    found = _hashed(rows[:count], keys, rows[:count] == rows[_GRAM - 1 :], len(padded))
    found /= np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1)
    return found


def _of_sentences(sentences: Sequence[Sequence[str]]) -> Float32Array:
    return _of_texts([" ".join(words) for words in sentences])


def _numbers(rows: Rows) -> Any:
    """The cells, with NaN for each that is no finite number."""
    cells = rows.cells
    if cells.dtype == object:
        flat = [
            cell if isinstance(cell, (int, float, np.number)) else np.nan for cell in cells.flat
        ]
        cells = np.reshape(np.array(flat, dtype=np.float64), cells.shape)
    return np.ma.masked_invalid(np.clip(cells, -1e30, 1e30))


def _of_rows(like: Rows, rows: Rows) -> Float32Array:
    """Numbers over their ranges in `like`, and an indicator for each other value."""
    if sparse.issparse(rows.cells):
        cells = rows.cells.tocoo()
        return _hashed(cells.row.astype(np.int64), cells.col, cells.data, len(rows))
    known = _numbers(like)
    low, spread = known.min(axis=0), np.ma.masked_equal(known.ptp(axis=0), 0)
    found = np.clip(((_numbers(rows) - low) / spread).filled(0), -10, 10).astype(np.float32)
    if rows.cells.dtype != object:
        return np.asarray(found)
    places = [place for place, cell in np.ndenumerate(rows.cells) if isinstance(cell, str)]
    keys = [zlib.crc32(ascii(folded(rows.cells[place])).encode(), place[1]) for place in places]
    owners = np.array([row for row, _ in places], dtype=np.int64)
    return np.hstack([found, _hashed(owners, keys, 0.5, len(rows))])


def _of_images(images: Sequence[ImageRef]) -> Float32Array:
    """Unit vectors of the thumbnails, which another size, quality or exposure hardly changes."""
    found = thumbnails(images).reshape(len(images), -1).astype(np.float32)
    found -= found.mean(axis=1, keepdims=True)
    return np.asarray(found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1))


SKETCHERS: dict[str, Callable[[Any], Sketcher]] = {
    "text": lambda like: _of_texts,
    "words": lambda like: _of_sentences,
    "fields": lambda like: partial(_of_rows, like),
    "image": lambda like: _of_images,
}
"""By what an item holds: from some typical items to a function that sketches any of them."""
