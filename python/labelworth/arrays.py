"""Array types, and ragged arrays: flat values with an offset for each item."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Precision = TypeVar("Precision", bound=np.floating)
"""For a function that gives floats as wide as those it takes."""


def offsets_of(sizes: IntArray) -> IntArray:
    """Where each item starts in a flat array, with the total at the end."""
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: IntArray, stops: IntArray) -> IntArray:
    """`arange(start, stop)` for each pair, joined."""
    sizes = stops - starts
    if not np.count_nonzero(sizes != 1):
        return starts.astype(np.int64)
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def changes(values: IntArray | FloatArray, before: float) -> IntArray:
    """Where an entry differs from the previous one, or the first from `before`."""
    return np.flatnonzero(np.concatenate([values[:1] != before, values[1:] != values[:-1]]))


def repeated(numbers: IntArray) -> list[IntArray]:
    """For each number that occurs more than once, its positions in ascending order."""
    _, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(counts[codes] > 1)
    shared = shared[np.argsort(codes[shared], kind="stable")]
    return np.split(shared, np.cumsum(counts[counts > 1]))[:-1]
