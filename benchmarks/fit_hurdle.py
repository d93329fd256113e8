"""Multi-label predictions under other values of a constant of models/hurdle.py.

    python -m benchmarks.fit_hurdle LEAST_GAIN inf 0 [--seeds 3]

With a `LEAST_GAIN` of inf the labels are independent. Some tasks keep only part of a data set's
labels, so that many items have none. Figures are means over seeds that are never reported, with
and without the encoder, at 50, 100 and 300 labels that EVSI chose.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np

import labelworth as lw
from benchmarks.datasets import TUNING_SEEDS
from benchmarks.default_runs import ITEMS, SIZES
from benchmarks.savings_answers import labelling_rounds, several
from benchmarks.savings_classification import table
from labelworth.arrays import FloatArray
from labelworth.models import hurdle

TASKS = {
    "goemotions": ("goemotions", slice(None)),
    "goemotions without neutral": ("goemotions", slice(-1)),
    "a fifth of goemotions": ("goemotions", slice(None, None, 5)),
    "nlupp": ("nlupp", slice(None)),
    "a sixth of nlupp": ("nlupp", slice(None, None, 6)),
}


def figures(task: str, seed: int, embeddings: str | None) -> FloatArray:
    """The log loss and the wrong labels of a test item, and the predicted labels over the true."""
    whole, described = several(TASKS[task][0])
    names = list(whole.labels or ())[TASKS[task][1]]
    gold = [[name for name in each if name in names] for each in whole.gold]
    data = replace(whole, labels=names, gold=gold).sample(ITEMS, 0).hold_out(seed)
    described = {name: text for name, text in described.items() if name in names}
    settings = {"embeddings": embeddings, "descriptions": described, "seed": seed}
    learner, found = lw.Learner(data.items, "text", names, answer="several", **settings), []
    truth = np.array([[name in each for name in names] for each in data.test_gold])
    for size in labelling_rounds(learner, data, "evsi", max(SIZES) // 10, 10):
        if size in SIZES:
            given = np.asarray(learner.predict_proba(data.test_items))
            losses = -np.log(np.where(truth, given, 1 - given)), (given > 0.5) != truth
            found.append([*np.mean(np.sum(losses, axis=2), axis=1), given.sum() / truth.sum()])
    return np.mean(found, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("constant", choices=("BIAS_SD", "SHIFT_SD", "LEAST_GAIN"))
    parser.add_argument("values", type=float, nargs="+", metavar="VALUE")
    parser.add_argument("--seeds", type=int, default=3, metavar="N")
    arguments, rows = parser.parse_args(), [[task] for task in TASKS]
    values = [getattr(hurdle, arguments.constant), *arguments.values]
    runs = list(product(TUNING_SEEDS[: arguments.seeds], ("auto", None)))
    for row, value in product(rows, values):
        with mock.patch.dict(vars(hurdle), {arguments.constant: value}):
            means = np.mean([figures(row[0], *run) for run in runs], axis=0)
        row.append(" / ".join(f"{mean:.3f}" for mean in means))
    title = "Log loss / wrong labels / predicted over true labels"
    table(f"{title}, by {arguments.constant}", ["Task", *map(str, values)], rows)


if __name__ == "__main__":
    main()
