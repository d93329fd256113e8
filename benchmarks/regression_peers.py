"""scikit-activeml's strategies for regression, each with a regressor of the kind that it needs."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from skactiveml import pool
from skactiveml.regressor import NICKernelRegressor, SklearnRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from labelworth.arrays import FloatArray


def _ridge(_: FloatArray, __: int) -> dict[str, Any]:
    return {"reg": SklearnRegressor(Ridge())}


def _bagged(_: FloatArray, seed: int) -> dict[str, Any]:
    return {"ensemble": SklearnRegressor(BaggingRegressor(Ridge(), 5, random_state=seed))}


def _tree(_: FloatArray, seed: int) -> dict[str, Any]:
    return {"reg": SklearnRegressor(DecisionTreeRegressor(min_samples_leaf=2, random_state=seed))}


def _kernel(vectors: FloatArray, seed: int) -> dict[str, Any]:
    regressor = NICKernelRegressor(metric_dict={"gamma": 1 / vectors.var(axis=0).sum()})
    return {"reg": regressor, "X_eval": np.random.default_rng(seed).choice(vectors, 200)}


PEERS: dict[str, tuple[Any, Callable[[FloatArray, int], dict[str, Any]], int]] = {
    "greedy on inputs": (pool.GreedySamplingX, lambda *_: {}, 600),
    "greedy on both": (pool.GreedySamplingTarget, _ridge, 600),
    "model change": (pool.ExpectedModelChangeMaximization, _ridge, 600),
    "committee": (pool.QueryByCommittee, _bagged, 600),
    "regression tree": (pool.RegressionTreeBasedAL, _tree, 600),
    "variance reduction": (pool.ExpectedModelVarianceReduction, _kernel, 40),
}
"""Each with its arguments, and how many candidates it is shown in a round.

EVSI's shortlist holds 600 too. Variance reduction refits for each candidate, and gets fewer.
"""


def choose(name: str, vectors: FloatArray, known: FloatArray, count: int, seed: int) -> list[int]:
    """The next items of that strategy. `known` is NaN where there is no label yet."""
    strategy, arguments, shown = PEERS[name]
    labelled = np.flatnonzero(np.isfinite(known))
    rng = np.random.default_rng([seed, len(labelled)])
    rows = np.append(rng.choice(np.flatnonzero(np.isnan(known)), shown, replace=False), labelled)
    if not len(labelled) and not name.startswith("greedy"):
        return list(rows[:count])
    np.random.seed(seed)  # noqa: NPY002 (`GreedySamplingTarget` breaks ties with the global one)
    with warnings.catch_warnings(action="ignore"):
        picked = strategy(random_state=seed).query(
            vectors[rows], known[rows], batch_size=count, **arguments(vectors, seed)
        )
    return list(rows[np.ravel(picked)])
