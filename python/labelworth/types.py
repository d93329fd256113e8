"""The types of the items, labels and vectors that the public API takes and returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from enum import Enum
from os import PathLike
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class Matrix(Protocol):
    """Anything with a `shape`: a NumPy array, a SciPy sparse matrix, a DataFrame or a Series."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Picture(Protocol):
    """A PIL image."""

    def getbands(self) -> tuple[str, ...]: ...


Cell: TypeAlias = str | float | None
Item: TypeAlias = (
    str | Sequence[Cell] | Mapping[str, Cell] | Matrix | PathLike[str] | bytes | Picture
)
"""One text, one sentence as a list of words, one table row, or one image."""

Items: TypeAlias = Iterable[Item] | Matrix
"""Texts, sentences as lists of words, images, or a table of shape (items, columns)."""

ClassName: TypeAlias = str | int | Enum | np.generic

Label: TypeAlias = ClassName | float | Sequence[ClassName | None] | Set[ClassName] | NDArray[Any]
"""A class name; a tag for each word (`None` for no answer); the names that apply; or a number."""

Vectors: TypeAlias = Sequence[Sequence[float]] | Matrix
"""Embeddings of shape (items, dimensions)."""

Probabilities: TypeAlias = NDArray[np.float64] | list[NDArray[np.float64]]
"""Of shape (items, classes); for tagging and spans, one of shape (words, tags) for each item."""
