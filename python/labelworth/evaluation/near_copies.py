"""Near copies of labelled items, which a model must not be scored on while it knows the label.

Two items are near copies if they are far closer to each other than to the rest of their
neighbourhood. So the rule adapts to long texts, to templates and to the scale of a table.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from labelworth import progress
from labelworth._core import gaussian as core
from labelworth.arrays import Float32Array, IntArray
from labelworth.features.sketches import SKETCHERS
from labelworth.features.vectors import squared_lengths
from labelworth.tasks.base import Items, Task

_NEIGHBOURS = 10
_CLOSER = 0.4
"""A near copy's squared distance is below this share of that to the tenth nearest item."""
_BY_CHANCE = 0.01
"""In few dimensions it is lower, so that only this share of the ten is that close by chance."""
_FEWEST_ITEMS = 5 * _NEIGHBOURS
_CHUNK = 2000
_ANCHORS_AT_A_TIME, _ITEMS_AT_A_TIME = 128, 20_000
_MOST_PAIRS = 50_000_000
"""With more pairs of an anchor and an item, only the anchors that a screening suspects are searched
for exactly, and `_TYPICAL` others, which show how fast distances grow."""
_SCREENING_WIDTH, _TYPICAL = 64, 500


def near_copy_groups(
    task: Task, items: Items, originals: IntArray, anchors: Collection[int]
) -> IntArray:
    """`originals`, with the near copies of each anchor joined to its group.

    Only anchors gather others, so a chain of similar items does not become one group.

    Args:
        task: What the items are.
        items: The checked items.
        originals: The position of each item's first copy, of shape `(n_items,)`.
        anchors: The positions of the items whose near copies are wanted.

    Returns:
        For each item, the position of an item that stands for its group.
    """
    distinct = np.flatnonzero(originals == np.arange(len(originals)))
    centres = np.unique(originals[list(anchors)])
    make = SKETCHERS.get(task.item_type.holds)
    if not len(centres) or len(distinct) < _FEWEST_ITEMS or make is None:
        return originals
    sketch = make(task.take(items, distinct[:: len(distinct) // _CHUNK + 1]))

    def sketches(positions: IntArray) -> Float32Array:
        parts = np.split(positions, range(_CHUNK, len(positions), _CHUNK))
        return np.vstack([sketch(task.take(items, part)) for part in parts])

    points, typical = sketches(centres), np.ones(len(centres), dtype=np.bool_)
    if len(centres) * len(distinct) > _MOST_PAIRS and points.shape[1] > 2 * _SCREENING_WIDTH:
        # Screening can only overstate the tenth distance, so it suspects too many anchors.
        distances = _neighbours(points, distinct, sketches, screened=True)[1]
        suspected = distances[:, 1] < _CLOSER * distances[:, -1]
        if not suspected.any():
            return originals
        typical = np.arange(len(centres)) % (len(centres) // _TYPICAL + 1) == 0
        centres, points, typical = (x[suspected | typical] for x in (centres, points, typical))
    nearest, distances = _neighbours(points, distinct, sketches)
    near = distances < _closer(distances[typical]) * distances[:, -1:]

    groups, is_anchor = np.full(len(originals), -1), np.zeros(len(originals), dtype=np.bool_)
    is_anchor[originals[list(anchors)]] = True
    for at in np.flatnonzero(near.sum(axis=1) > 1).tolist():
        centre, members = centres[at], nearest[at][near[at]]
        members = members[groups[members] < 0]
        if groups[centre] < 0:
            groups[members] = groups[centre] = centre
        else:
            groups[members[~is_anchor[members]]] = groups[centre]
    return np.where(groups[originals] < 0, originals, groups[originals])


def _neighbours(
    points: Float32Array,
    pool: IntArray,
    sketches: Callable[[IntArray], Float32Array],
    screened: bool = False,
) -> tuple[IntArray, Float32Array]:
    """Each point's nearest items in order, of which it is the first, and their squared distances.

    If `screened`, they are sought in a random projection. That loses many of the neighbours, but
    hardly ever one that is far closer than the rest. The distances are still exact.
    """
    count, shape = _NEIGHBOURS + 1, (points.shape[1], _SCREENING_WIDTH)
    projection = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    nearest, distances = np.zeros((len(points), 0), np.int64), points[:, :0]
    for part in np.array_split(pool, len(pool) // _ITEMS_AT_A_TIME + 1):
        others = sketches(part)
        seen = others @ projection if screened else others
        lengths, places, apart = squared_lengths(seen), [], []
        for block in progress.blocks(len(points), _ANCHORS_AT_A_TIME, "Looking for near copies"):
            own = points[block] @ projection if screened else points[block]
            found, near = core.nearest(own @ seen.T, squared_lengths(own), lengths, False, count)
            if screened:
                gaps = others[found] - points[block, None]
                near = np.einsum("ijk,ijk->ij", gaps, gaps)
            places.append(part[found])
            apart.append(near)
        nearest = np.hstack([nearest, np.vstack(places)])
        distances = np.hstack([distances, np.vstack(apart)])
        best = np.argsort(distances, axis=1, kind="stable")[:, :count]
        nearest = np.take_along_axis(nearest, best, axis=1)
        distances = np.take_along_axis(distances, best, axis=1)
    return nearest, distances


def _closer(distances: Float32Array) -> float:
    """The share for these squared distances, given how fast they grow as the neighbours double."""
    ordered = np.maximum(distances, 1e-12)
    growth = float(np.median(ordered[:, _NEIGHBOURS] / ordered[:, _NEIGHBOURS // 2]))
    return min(_CLOSER, float(growth ** np.log2(_BY_CHANCE)))
