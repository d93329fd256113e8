"""Decisions on tables where missing a rare class costs as much as 100 false alarms.

    python -m benchmarks.right_by_default.rare_class [--seeds 2] [--tasks A B]

A case is a data set and one of its classes, which is thinned to 2% of the pool. The test set keeps
all its cases, and weights them by that share.
"""

from __future__ import annotations

import numpy as np

import labelworth as lw
from benchmarks.default_runs import gold_set, options
from benchmarks.savings_classification import table

CASES = ("digits:1", "digits:6", "satimage:1", "satimage:5", "cancer:0", "german:bad", "wine:1")
SHARE, COST, POOL = 0.02, 100, 900
SIZES = (50, 100, 200)


def relative_losses(case: str, seed: int) -> list[float]:
    """At each of `SIZES`, the loss over that of calling everything rare."""
    name, rare = case.split(":")
    data = gold_set(name).sample(3000, seed).hold_out(seed)
    is_rare, truth = (np.array(each) == rare for each in (data.gold, data.test_gold))
    common = np.flatnonzero(~is_rare)[:POOL]
    kept = np.union1d(common, np.flatnonzero(is_rare)[: round(len(common) * SHARE / (1 - SHARE))])
    labels, rows = ["common", "rare"], np.asarray(data.items)[kept]
    utility = lw.Utility.from_costs([[0, 1], [COST, 0]], labels)
    learner, found = lw.Learner(rows, "table", labels, utility=utility, seed=seed), []
    for count in (10, 20, 30, 40, 50, 65, 80, 100, 125, 150, 175, 200):
        queries = learner.query(count - len(learner.labelled))
        learner.teach_all({q.index: labels[int(is_rare[kept[q.index]])] for q in queries})
        if count in SIZES:
            called = np.array(learner.predict(np.asarray(data.test_items))) == "rare"
            missed = COST * SHARE / (1 - SHARE) * np.mean(~called[truth])
            found.append(called[~truth].mean() + missed)
    return found


def main() -> None:
    arguments, rows = options(__doc__, CASES).parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for case in arguments.tasks:
        losses = np.array([relative_losses(case, seed) for seed in seeds])
        cells = (" / ".join(f"{x:.2f}" for x in each) for each in (losses.mean(0), losses.max(0)))
        rows.append([case, *cells])
    table("Loss over calling everything rare", ["Task", "Mean", "Worst seed"], rows)


if __name__ == "__main__":
    main()
