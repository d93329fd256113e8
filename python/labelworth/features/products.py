"""Matrices whose entries are functions of products of vectors, as the Rust core makes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from labelworth._core import gaussian as core
from labelworth.arrays import IntArray


class Side(NamedTuple):
    """The `chosen` rows of some dense or sparse vectors."""

    vectors: Any
    chosen: IntArray
    lengths: Any = None
    """Squared. Only a radial term needs them."""
    known: bool = False
    """Whether `vectors` holds not the vectors but their products."""


def whole(vectors: Any, lengths: Any = None) -> Side:
    """All of these vectors."""
    return Side(vectors, np.arange(vectors.shape[0]), lengths)


def _packed(side: Side) -> Side:
    """The core cannot read positions that are a strided view, such as every tenth."""
    return Side(side.vectors, np.ascontiguousarray(side.chosen), side.lengths, side.known)


class Term(NamedTuple):
    """For a product p, `weight * p * (1 - sharpness + sharpness * p)`.

    If it is `radial`, then `weight * exp(-sharpness * squared distance)`.
    """

    weight: float
    rows: Side
    columns: Side
    sharpness: float = 0.0
    radial: bool = False


class Pairs:
    """A constant plus some terms, with the columns prepared and the rows left until asked for."""

    def __init__(self, terms: Sequence[Term], constant: float = 0.0) -> None:
        self._rows = [_packed(term.rows) for term in terms]
        prepared = [(x.weight, x.radial, x.sharpness, _packed(x.columns)) for x in terms]
        double = terms[0].rows.vectors.dtype == np.float64
        self.covariance = core.Covariance(constant, prepared, double)

    def sides(self, rows: IntArray) -> list[Side]:
        """These of the rows, once for each term."""
        return [Side(x.vectors, x.chosen[rows], x.lengths, x.known) for x in self._rows]

    def matrix(self, rows: IntArray | None = None) -> Any:
        """The entries of these of the rows, or of all."""
        return self.covariance.rows(self._rows if rows is None else self.sides(rows))
