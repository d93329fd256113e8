"""Multi-label EVSI: the sum, over the labels, of the value of a yes or a no."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from labelworth._core import evsi as core
from labelworth.arrays import Float32Array, FloatArray, IntArray
from labelworth.losses import LabelCosts
from labelworth.strategies.evsi.direct_gain import Tables
from labelworth.strategies.evsi.items import ItemEvsi

_UNITS_AT_A_TIME = 1 << 14


class MultiLabelEvsi(ItemEvsi):
    """Each label has its own targets and its own table of costs, so each has a kernel."""

    target_count = 2500

    @cached_property
    def tables(self) -> FloatArray:
        """For each label, its gains by class and decision, weighted as its end use is."""
        ((weight, costs),) = self.context.utility.end_uses
        assert isinstance(costs, LabelCosts)
        return np.asarray(weight * costs.tables)

    def evpi_of(self, probabilities: FloatArray) -> FloatArray:
        expected = self.context.utility.expected(probabilities)
        return np.asarray(-len(self.tables) * np.maximum(expected[:, 0], expected[:, 1]))

    @cached_property
    def _kernels(self) -> list[core.Kernel]:
        labels, probabilities = self.targets % len(self.tables), self.context.probabilities
        return [
            core.Kernel(probabilities[self.targets[own]], self.weights[own], [(1.0, table)])
            for label, table in enumerate(self.tables)
            for own in [labels == label]
        ]

    def tables_of(self, units: IntArray) -> Iterator[tuple[Tables, IntArray]]:
        for label, table in enumerate(self.tables):
            yield [(1.0, table)], np.flatnonzero(units % len(self.tables) == label)

    def _blocks(self, units: IntArray) -> Iterator[tuple[int, IntArray, IntArray, Float32Array]]:
        """The parts of `rows` that are not all zero."""
        step = max(_UNITS_AT_A_TIME * self.target_count // max(len(self.targets), 1), 1)
        step = max(step, len(self.tables))
        for start in range(0, len(units), step):
            for label, among, targets, block in self.coupling.blocks(units[start : start + step]):
                own = self._own_targets[self.units[units[start + among]]]
                block[own >= 0, np.searchsorted(targets, own[own >= 0])] = 0
                yield label, start + among, targets, block

    def indirect_gains(self, units: IntArray, confusion: FloatArray | None) -> FloatArray:
        gains = np.zeros(len(units))
        for label, among, _, shifts in self._blocks(units):
            probabilities = self.beliefs_at(units[among])
            gains[among] = self._kernels[label].logit_gains(probabilities, shifts, confusion)
        return self.context.uses * gains

    def _moved(self, units: IntArray, evpi: FloatArray) -> FloatArray:
        moved = np.zeros(len(units))
        for _, among, targets, shifts in self._blocks(units):
            moved[among] = np.square(shifts) @ evpi[targets]
        return moved
