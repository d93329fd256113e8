"""Tables as a learner holds them: from an array, a sparse matrix, a DataFrame or a list."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from labelworth.arrays import IntArray
from labelworth.errors import InputError, listing
from labelworth.tasks.copies import folded
from labelworth.tasks.prose import SAMPLE, is_prose
from labelworth.utility import check_names

MAX_PROSE_FIELDS = 4
_JUDGED_ROWS = 1000
_FEWEST_DISTINCT = 0.1
_MAX_PROBABILITY_OF_EQUAL_ROWS = 1e-8


@dataclass(frozen=True, eq=False)
class Rows:
    """A checked table."""

    cells: Any
    """A float array, an object array where some cells are not numbers, or a sparse CSR array."""
    columns: tuple[Hashable, ...] | None = None
    from_fields: bool = False
    """Whether the rows came as dicts, which may leave out fields that have no value."""

    def __len__(self) -> int:
        return int(self.cells.shape[0])

    def __getitem__(self, position: int) -> Any:
        """One row: a dict where the columns have names."""
        if sparse.issparse(self.cells):
            return self.cells[[position]]
        row = self.cells[position]
        return row if self.columns is None else dict(zip(self.columns, row.tolist(), strict=True))

    def as_table(self) -> Any:
        """The cells as scikit-learn takes them; a DataFrame if the columns have names."""
        if self.columns is None or sparse.issparse(self.cells):
            return self.cells
        try:
            import pandas
        except ImportError:
            return self.cells
        return pandas.DataFrame(self.cells, columns=list(self.columns)).infer_objects()

    def contents(self) -> Iterator[bytes]:
        """Bytes for each row, which are equal where the rows are."""
        cells = self.cells
        if sparse.issparse(cells):
            cells = cells.sorted_indices()
            for start, stop in pairwise(cells.indptr.tolist()):
                columns = cells.indices[start:stop].astype(np.int64)
                yield columns.tobytes() + cells.data[start:stop].tobytes()
        elif cells.dtype == object:
            for row in cells.tolist():
                yield _content(row)
        else:
            yield from (row.tobytes() for row in cells)

    def are_distinctive(self) -> bool:
        """Whether different things would hardly ever give equal rows, to judge by the first rows.

        In a table of age and sex, equal rows are different people, whose labels can differ. The
        probability that two rows are equal is estimated as if the columns were independent. That is
        too low where they all follow from one category, but such a table has few distinct rows.
        """
        head = self.take(np.arange(min(len(self), _JUDGED_ROWS)))
        distinct = {content: at for at, content in enumerate(head.contents())}
        if (count := len(distinct)) < max(len(head) * _FEWEST_DISTINCT, 2):
            return False
        cells = head.cells[list(distinct.values())]
        if sparse.issparse(cells):
            used = np.bincount(cells.indices)
            cells = cells[:, np.argsort(-used, kind="stable")[:_JUDGED_ROWS]].toarray()
        probability = 1.0
        for column in cells.T:
            equal = sum(n * (n - 1) for n in Counter(map(_field, column.tolist())).values())
            probability *= min((equal + 2) / (count * (count - 1)), 1)
            if probability < _MAX_PROBABILITY_OF_EQUAL_ROWS:
                return True
        return False

    def join(self, second: Rows) -> Rows:
        """These rows and then the others, in this table's columns."""
        if not len(self):
            return second
        more = second.cells_like(self.columns, self.cells.shape[1])
        if sparse.issparse(self.cells):
            cells = sparse.vstack([self.cells, as_sparse(more)], format="csr")
        else:
            cells = np.vstack([self.cells, more.toarray() if sparse.issparse(more) else more])
        return Rows(cells, self.columns, self.from_fields)

    def take(self, positions: IntArray) -> Rows:
        """The rows at `positions`."""
        return Rows(self.cells[positions], self.columns, self.from_fields)

    def cells_like(self, columns: tuple[Hashable, ...] | None, width: int) -> Any:
        """The cells laid out as another table's: by name if both have names, else by position."""
        if not len(self):
            return np.empty((0, width))
        if columns is None or self.columns is None:
            if self.cells.shape[1] != width:
                raise InputError(
                    f"these rows have {self.cells.shape[1]} columns, but the pool has {width}"
                )
            return self.cells
        if columns == self.columns:
            return self.cells
        place = {name: position for position, name in enumerate(self.columns)}
        lacking = [name for name in columns if name not in place]
        if lacking and (not self.from_fields or len(lacking) == width):
            raise InputError(
                f"these rows lack the pool's columns {listing(lacking)}; "
                f"they have {listing(self.columns) if self.columns else 'none'}"
            )
        if not lacking:
            return self.cells[:, [place[name] for name in columns]]
        padded = np.column_stack([self.cells, np.full(len(self), np.nan)])
        return padded[:, [place.get(name, -1) for name in columns]]

    def prose_columns(self) -> list[list[int]]:
        """The positions of the columns in each field of prose, the one with the most text first.

        Each column is a field, but those beyond `MAX_PROSE_FIELDS` are joined to the last.
        """
        if self.cells.dtype != object:
            return []
        found = [at for at, cells in enumerate(self.cells.T) if is_prose(cells)]
        sample = self.take(np.arange(0, len(self), len(self) // SAMPLE + 1))
        found.sort(key=lambda at: -sum(map(len, sample.texts([at]))))
        fields = [*([at] for at in found[: MAX_PROSE_FIELDS - 1]), found[MAX_PROSE_FIELDS - 1 :]]
        return [columns for columns in fields if columns]

    def texts(self, columns: Sequence[int]) -> list[str]:
        """For each row, the filled cells of these columns as one text."""
        rows = self.cells[:, list(columns)].tolist()
        return [
            "\n\n".join(str(x) for x in map(_field, row) if x not in (None, "")) for row in rows
        ]

    def as_fields(self, columns: tuple[str, ...]) -> list[dict[str, str | float | None]]:
        """Each row as plain values in those columns."""
        cells = self.cells_like(columns, len(columns))
        rows = (cells.toarray() if sparse.issparse(cells) else cells).tolist()
        return [dict(zip(columns, map(_field, row), strict=True)) for row in rows]


def _field(cell: Any) -> str | float | None:
    if isinstance(cell, (int, float, np.number)):
        return None if math.isnan(cell) else float(cell)
    return None if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def _content(row: list[Any]) -> bytes:
    # Looking at each cell takes several times as long, which tells in a wide table with gaps.
    if not set(map(type, row)) <= {float, int, type(None)}:
        row = [folded(x) if isinstance(x, str) else x for x in map(_field, row)]
        if any(isinstance(field, str) for field in row):
            return ascii(row).encode()
    numbers = np.array(row, np.float64)
    numbers[np.isnan(numbers)] = np.nan  # Of which there are several kinds.
    return numbers.tobytes()


def check_rows(items: Any) -> Rows:
    """The user's table, or an `InputError` that says what is wrong with it."""
    rows = items if isinstance(items, Rows) else _read(items)
    if len(rows) and not rows.cells.shape[1]:
        raise InputError("the table has no columns, so there is nothing to learn from")
    return rows


def fields_of(items: Rows | Sequence[Any]) -> Rows:
    """A table as it is, or as a table the further fields of texts, which may have none."""
    if isinstance(items, Rows):
        return items
    fields = [getattr(item, "fields", None) for item in items]
    if not any(fields):
        return Rows(np.empty((len(items), 0)), (), from_fields=True)
    return _read_rows([each or {} for each in fields])


def as_sparse(cells: Any) -> Any:
    """A CSR copy of numeric cells, in which a missing value is a zero."""
    if cells.dtype.kind not in "biuf":
        raise InputError("a sparse table holds only real numbers, and so must rows added to one")
    matrix = sparse.csr_array(cells, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0.0
    return matrix


def _read(items: Any) -> Rows:
    if sparse.issparse(items) and items.ndim == 2:
        return Rows(as_sparse(items))
    if hasattr(items, "columns") and hasattr(items, "to_numpy"):
        names = check_names("the table's header", list(items.columns)) if len(items.columns) else ()
        if hasattr(getattr(items, "sparse", None), "to_coo"):
            return Rows(as_sparse(items.sparse.to_coo()), names)
        return Rows(_cells(items.to_numpy()), names)
    if isinstance(items, np.ndarray) and items.dtype.names and items.ndim == 1:
        return Rows(_cells(np.array(items.tolist(), dtype=object)), items.dtype.names)
    if getattr(items, "ndim", 0) > 2:
        raise InputError(
            f"a table has two dimensions, not the shape {items.shape}; flatten each row"
        )
    if getattr(items, "ndim", 0) == 2:
        return Rows(_cells(np.asarray(items)))
    if isinstance(items, (str, bytes, Mapping)) or not isinstance(items, Iterable):
        raise InputError(
            "a table must be an array, a sparse matrix, a DataFrame or a list of rows, "
            f"not a {type(items).__name__}"
        )
    return _read_rows(list(items))


def _read_rows(rows: list[Any]) -> Rows:
    if not rows:
        return Rows(np.empty((0, 0)))
    if all(sparse.issparse(row) for row in rows):
        return Rows(as_sparse(sparse.vstack([row.reshape(1, -1) for row in rows])))
    if all(hasattr(row, "keys") for row in rows):
        columns = tuple(dict.fromkeys(chain.from_iterable(row.keys() for row in rows)))
        fields = [list(map(row.get, columns)) for row in rows]
        return Rows(_cells(_grid(fields)), columns, from_fields=True)
    for position, row in enumerate(rows):
        if isinstance(row, (str, bytes, Mapping)) or not isinstance(row, Sized):
            raise InputError(
                f"row {position} is {row!r:.60}, but rows must all be lists of values or all be "
                "dicts; write a single column as [[1], [2]] and a single row as [[1, 2]]"
            )
        if len(row) != len(rows[0]):
            raise InputError(f"row {position} has {len(row)} values, but row 0 has {len(rows[0])}")
    if all(isinstance(row, np.ndarray) and row.ndim == 1 for row in rows):
        return Rows(_cells(np.array(rows)))
    return Rows(_cells(_grid(rows)))


def _grid(rows: list[Any]) -> Any:
    """An object array with one cell for each value, even where a value is itself a list."""
    width = len(rows[0])
    flat = np.fromiter(chain.from_iterable(rows), object, len(rows) * width)
    return flat.reshape(len(rows), width)


def _cells(array: Any) -> Any:
    """A copy as floats if every cell is a number, and as objects if not."""
    if array.dtype.kind == "c":
        raise InputError("a table cannot hold complex numbers; give their parts a column each")
    if array.dtype.kind == "M":  # Finer units would become whole numbers.
        array = array.astype("datetime64[s]")
    numeric = array.dtype.kind in "biuf" or (
        array.dtype == object
        and all(issubclass(kind, (int, float, np.number)) for kind in set(map(type, array.flat)))
    )
    return np.array(array, dtype=np.float64 if numeric else object, order="C")
