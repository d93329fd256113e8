from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

__all__ = ["Covariance", "absorb", "fit_softmax", "nearest", "softmax", "tree_importances", "walk"]

@final
class Covariance:
    def __new__(
        cls, constant: float, terms: Sequence[tuple[float, bool, float, Any]], double: bool
    ) -> Covariance: ...
    def rows(self, sides: Sequence[Any]) -> NDArray[Any]: ...

def absorb(
    explained: NDArray[Any],
    means: NDArray[np.float64],
    variances: NDArray[np.float64],
    foreseen: NDArray[Any],
    surprises: NDArray[np.float64],
    signs: NDArray[np.float64],
) -> None: ...
def softmax(
    means: NDArray[np.float64], slope: float, biases: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def fit_softmax(
    means: NDArray[np.float64],
    classes: NDArray[np.int64],
    mode: NDArray[np.float64],
    slope_sd: float,
    bias_sd: float,
    start: NDArray[np.float64],
) -> NDArray[np.float64]: ...
def tree_importances(
    features: NDArray[np.float32],
    targets: NDArray[np.float64],
    trees: int,
    tried: int,
    min_leaf: int,
) -> NDArray[np.float64]: ...
def nearest(
    products: NDArray[np.float32],
    lengths: NDArray[np.float32],
    landmark_lengths: NDArray[np.float32],
    by_angle: bool,
    count: int,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
def walk(
    data: NDArray[np.float32],
    indices: NDArray[Any],
    starts: NDArray[Any],
    values: NDArray[np.float32],
    steps: int,
) -> NDArray[np.float32]: ...
