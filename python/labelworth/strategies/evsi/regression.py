"""EVSI for regression: how much a label should lower the targets' expected loss."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from labelworth._core import evsi as core
from labelworth.arrays import Float32Array, FloatArray, IntArray
from labelworth.losses import NumberLoss
from labelworth.strategies.base import CandidateSource
from labelworth.strategies.evsi.items import ItemEvsi


class RegressionEvsi(ItemEvsi):
    """The coupling holds the deviation of the move that a label would give each target's mean."""

    shortlist_units = 600
    target_count = 1000

    @cached_property
    def loss(self) -> NumberLoss:
        """The context's utility."""
        assert isinstance(self.context.utility, NumberLoss)
        return self.context.utility

    def evpi_of(self, probabilities: FloatArray) -> FloatArray:
        return -self.loss.expected(probabilities)[:, 0]

    @cached_property
    def _kernel(self) -> core.Loss:
        return self.loss.kernel

    @cached_property
    def _unanswered(self) -> FloatArray:
        """For each unit, the share of the model's deviation that its own answers have left."""
        return np.minimum(self.beliefs[:, 1] / self.context.model.sample_probabilities()[:, 1], 1)

    def _informed_share(self, units: IntArray, confusion: FloatArray | None) -> FloatArray:
        """The share of these units' deviations by which an answer would move their means."""
        deviations = self.beliefs[units, 1]
        noise = 0 if confusion is None else confusion[0, 0]
        return np.asarray(deviations / np.hypot(deviations, noise))

    def strength(self, source: CandidateSource) -> float:
        return float(np.square(self._informed_share(self.context.targets, source.confusion)).mean())

    def rows(self, units: IntArray) -> Float32Array | FloatArray:
        rows = super().rows(units)
        if self.context.beliefs is not None:
            rows *= self._unanswered[self.units[units], None]
        if self.context.values_own_labels:
            rows *= self._unanswered[self.targets] ** 2
        return rows

    def indirect_gains(self, units: IntArray, confusion: FloatArray | None) -> FloatArray:
        beliefs, gains = self.context.probabilities[self.targets], np.zeros(len(units))
        informed = self._informed_share(self.units[units], confusion)[:, None]
        for part in self._parts(len(units)):
            moves = np.ascontiguousarray(self.rows(units[part]) * informed[part], dtype=np.float32)
            gains[part] = self._kernel.gains(beliefs, self.weights, moves)
        return self.context.uses * gains

    def direct_gains(self, units: IntArray, source: CandidateSource) -> FloatArray:
        beliefs = self.beliefs[units]
        moves = (beliefs[:, 1] * self._informed_share(units, source.confusion)).astype(np.float32)
        # The kernel pairs each candidate with each target, and here each has just its own.
        parts = np.split(np.arange(len(units)), range(32, len(units), 32))
        gains = (self._kernel.gains(beliefs[p], np.ones(len(p)), np.diag(moves[p])) for p in parts)
        return np.concatenate(list(gains))

    def influence(self, positions: IntArray) -> FloatArray:
        # A move already allows for how surprising the label may be.
        units = self.units_at(positions)
        moved = self._moved(units, self.weights * self.unit_evpi[self.targets])
        return np.asarray(moved * self._strengths[self._sources[units]])

    def too_early(self, values: FloatArray) -> bool:
        # Until two labels differ, nothing says how large an error can be.
        beliefs = self.context.probabilities[self.context.targets]
        return int(self.context.labelled.sum()) < 2 or not np.ptp(beliefs[:, 0])
