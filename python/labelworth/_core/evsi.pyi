from collections.abc import Sequence
from typing import Any, Self, final

from labelworth.arrays import Float32Array, FloatArray, IntArray

__all__ = [
    "Kernel",
    "Loss",
    "error_probabilities",
    "opinion_gains",
    "perfect_information",
    "sample_in_proportion",
]

@final
class Kernel:
    def __new__(
        cls,
        probabilities: FloatArray,
        weights: FloatArray,
        uses: Sequence[tuple[float, FloatArray]],
    ) -> Self: ...
    def logit_gains(
        self, candidates: FloatArray, shifts: Float32Array, confusion: FloatArray | None = None
    ) -> FloatArray: ...
    def count_gains(
        self, candidates: FloatArray, added: FloatArray, mass: FloatArray
    ) -> FloatArray: ...
    def deferred_gains(
        self,
        candidates: FloatArray,
        coupling: Any,
        confusion: FloatArray | None,
        mass: FloatArray | None,
    ) -> FloatArray: ...

@final
class Loss:
    def __new__(
        cls, too_high: float, too_low: float, squared: bool, threshold: float | None
    ) -> Self: ...
    @property
    def lean(self) -> float: ...
    def risks(self, beliefs: FloatArray) -> FloatArray: ...
    def gains(
        self, beliefs: FloatArray, weights: FloatArray, moves: Float32Array
    ) -> FloatArray: ...

def error_probabilities(probabilities: FloatArray) -> FloatArray: ...
def opinion_gains(
    beliefs: FloatArray, uses: Sequence[tuple[float, FloatArray]], confusion: FloatArray, depth: int
) -> FloatArray: ...
def perfect_information(
    probabilities: FloatArray, uses: Sequence[tuple[float, FloatArray]]
) -> FloatArray: ...
def sample_in_proportion(
    importance: FloatArray, count: int, start: float
) -> tuple[IntArray, FloatArray]: ...
