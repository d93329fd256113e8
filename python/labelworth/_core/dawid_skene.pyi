from collections.abc import Sequence
from typing import final

from labelworth.arrays import FloatArray, IntArray

__all__ = ["Likelihood", "conditional_loss"]

@final
class Likelihood:
    def __new__(
        cls,
        workers: int,
        usual: FloatArray,
        usual_levels: FloatArray,
        basis: FloatArray,
        sides: tuple[float, float],
        answers: IntArray,
    ) -> Likelihood: ...
    def logs(self, parameters: FloatArray) -> FloatArray: ...

def conditional_loss(
    prior: FloatArray,
    known: IntArray,
    sources: Sequence[Likelihood],
    parameters: Sequence[FloatArray],
) -> tuple[float, FloatArray, FloatArray]: ...
