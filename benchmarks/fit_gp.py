"""The test loss under other values of one of the Gaussian process's constants.

    python -m benchmarks.fit_gp reach 0.35 0.5 1 [--seeds N]

NAME is a number in `GPConstants`, `CalibrationConstants` or `TopLabelConstants`. Losses are
relative to that under its present value, on seeds that are never reported.
"""

from __future__ import annotations

import argparse
from unittest import mock

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.savings_classification import TASKS, table
from labelworth.models.calibration import CALIBRATION
from labelworth.models.gp.constants import GP
from labelworth.models.top_label import TOP_LABEL
from labelworth.simulation.curves import average_scores
from labelworth.simulation.runner import resume

OWNERS = {
    name: constants
    for constants in (GP, CALIBRATION, TOP_LABEL)
    for name, value in vars(constants).items()
    if isinstance(value, (int, float))
}


def losses(name: str, seed: int, constant: str, values: list[float]) -> list[float]:
    data, config = datasets.classification(name, seed), datasets.classification_config
    found = []
    for value in values:
        with mock.patch.dict(vars(OWNERS[constant]), {constant: value}):
            folder = datasets.runs_folder() / f"{constant}-{value}"
            found.append(resume(data, config("evsi", seed), folder))
    return list(-average_scores(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("constant", choices=OWNERS, metavar="NAME")
    parser.add_argument("values", type=float, nargs="+", metavar="VALUE")
    parser.add_argument("--seeds", type=int, default=5, metavar="N")
    arguments = parser.parse_args()
    constant, seeds = arguments.constant, datasets.TUNING_SEEDS[: arguments.seeds]
    present = getattr(OWNERS[constant], constant)
    values = [present, *map(type(present), arguments.values)]
    with threadpool_limits(1):
        runs = [[losses(name, seed, constant, values) for seed in seeds] for name in TASKS]
    means = np.mean(runs, axis=1)
    ratios = means / means[:, :1]
    rows = zip([*TASKS, "Geometric mean"], [*ratios, gmean(ratios)], strict=True)
    cells = [[name, *(f"{ratio:.3f}" for ratio in row)] for name, row in rows]
    table(f"Loss by {constant}", ["Task", *map(str, values)], cells)


if __name__ == "__main__":
    main()
