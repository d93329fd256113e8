"""EVSI for texts and table rows."""

from __future__ import annotations

import numpy as np

from labelworth.arrays import IntArray
from labelworth.strategies.evsi.estimator import EvsiEstimator, sample_in_proportion


class ItemEvsi(EvsiEstimator):
    """Values items that have one class each."""

    # Twice as many of each chose no better.
    shortlist_units = 300
    target_count = 500
    most_picks = 125
    most_pending = 1000

    def _few(self, units: IntArray) -> IntArray:
        if len(units) < self.most_pending:
            return units
        size = int(self.context.candidates.sizes[0])
        items = np.arange(len(units)) // size
        few: IntArray = units[items % (len(units) // (size * self.most_pending) + 1) == 0]
        return few

    def shortlist(self, indices: IntArray) -> IntArray:
        """Candidates drawn in proportion to their EVPI.

        The most uncertain items are often outliers. The best label is as likely to be a fairly
        uncertain one in the middle of many others.
        """
        context = self.context
        room = max(self.shortlist_units, 4 * self.wanted)
        if len(indices) <= room:
            return indices
        priority = context.candidates.total(self.unit_evpi[context.candidates.units])[indices]
        priority = priority / (priority.max() or 1) + 1e-6
        if context.rank != "value":
            priority = context.candidates.per_cost(priority, indices)
        return indices[sample_in_proportion(priority, room, context.rng)[0]]
