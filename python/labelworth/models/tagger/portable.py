"""A tagger without its pool, as a saved model holds it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from labelworth._core.tagger import Chain
from labelworth.arrays import FloatArray
from labelworth.features.encoders import Encoder
from labelworth.features.sequences import WindowEncoder
from labelworth.models.base import Portable
from labelworth.models.tagger.calibration import TagCalibration
from labelworth.models.tagger.projection import Projection, WordEncoder
from labelworth.serialization import Context, State
from labelworth.tasks.base import Items


@dataclass
class PortableTagger(Portable):
    """The weights and the settings of a `Chain`, and the encoder of its words."""

    kind = "tagger"

    learned: dict[str, Any]
    options: dict[str, Any]
    word_encoder: WordEncoder
    calibration: TagCalibration
    _chain: Chain = field(init=False)

    def __post_init__(self) -> None:
        self._chain = Chain.from_learned(self.learned, self.options)

    @property
    def encoder(self) -> Encoder | None:
        """The source of its words' vectors."""
        return None if self.alphabet else self.word_encoder.encoder

    @property
    def alphabet(self) -> str:
        """Its symbols, if it tags sequences of characters."""
        encoder = self.word_encoder.encoder
        return encoder.alphabet if isinstance(encoder, WindowEncoder) else ""

    def predict_proba(self, items: Items) -> FloatArray:
        """Words by tags."""
        return self.calibration.apply(self._chain.predict(items, self.word_encoder.blocks(items)))

    def to_dict(self) -> dict[str, Any]:
        projection = self.word_encoder.projection
        return {
            "learned": self.learned,
            "options": self.options,
            "calibration": list(self.calibration),
            "projection": projection and {"mean": projection.mean, "matrix": projection.matrix},
        } | ({"alphabet": self.alphabet} if self.alphabet else {})

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        kept = state["projection"]
        projection = kept and Projection(kept["mean"], kept["matrix"], np.zeros(0))
        encoder = WindowEncoder(state["alphabet"]) if "alphabet" in state else context["encoder"]
        calibration = TagCalibration(*state.get("calibration", ()))
        return cls(
            state["learned"], state["options"], WordEncoder(encoder, projection), calibration
        )

    def reduced(self) -> PortableTagger:
        """The same tagger, with no more components of the words' vectors than it has tags."""
        learned = dict(self.learned)
        if (projection := self.word_encoder.projection) is None:
            return PortableTagger(learned, self.options, WordEncoder(), self.calibration)
        # All the components of a small pool span its words' vectors. The tags need only one each.
        rotation, weights = np.linalg.qr(learned["vector_weights"])
        learned["vector_weights"] = np.ascontiguousarray(weights)
        word_encoder = WordEncoder(
            self.word_encoder.encoder,
            Projection(projection.mean, projection.matrix @ rotation, np.zeros(0)),
        )
        options = self.options | {"vector_priors": [1.0] * len(weights)}
        return PortableTagger(learned, options, word_encoder, self.calibration)
