"""Calibration of the tagger's marginals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.models.tagger.training import TAGGER
from labelworth.models.top_label import NO_KNEE, TOP_LABEL, TopLabelCalibration
from labelworth.tasks.base import UNLABELLED


class TagCalibration(NamedTuple):
    """Temperature scaling, and then a top-label calibration of the words that are put in spans.

    A span's words are wrong together, as when its type is mistaken, so their tail is heavier.
    """

    temperature: float = 1.0
    errors: float = 0.0
    """The share of wrong answers in what it was taught, of which it may have learned half."""
    background: int = UNLABELLED
    """For spans, the tag of the words outside them. Those errors say nothing of so common a tag."""
    knee: float = TAGGER.span_knee
    width: float = TOP_LABEL.width
    """With `knee`, the tail. A saved model holds both, so that a later refit leaves it as it is."""

    def apply(self, marginals: FloatArray) -> FloatArray:
        """Calibrate marginals of shape (words, tags), in place."""
        if self.temperature != 1:
            marginals **= 1 / self.temperature
            marginals /= np.einsum("ij->i", marginals)[:, None]
        spans, tags = self.background != UNLABELLED, marginals.shape[1]
        if spans or self.errors:
            knees = np.full(tags, self.knee if spans else NO_KNEE)
            curve = TopLabelCalibration.tail(knees, self.width)
            own = marginals.argmax(axis=1) != self.background
            marginals[own] = curve.allowing_for(self.errors).apply(marginals[own])
        return marginals
