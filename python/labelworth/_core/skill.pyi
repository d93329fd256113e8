from collections.abc import Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

__all__ = ["SkillBelief"]

@final
class SkillBelief:
    def __new__(cls, solutions: int, tests: int) -> Self: ...
    @property
    def is_pass_fail(self) -> bool: ...
    def grow(self, solutions: int) -> None: ...
    def observe(self, evaluations: Sequence[tuple[int, int, float]]) -> None: ...
    def estimates(
        self, sweeps: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
    def predict(
        self, solutions: Sequence[int]
    ) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]: ...
    def next_tests(
        self, sweeps: int, wanted: Sequence[tuple[int, int]], fresh_tests: int, fresh_price: float
    ) -> list[list[int]]: ...
