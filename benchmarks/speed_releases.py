"""The default query on digits, with its update, beside earlier releases in the same run.

    LABELWORTH_RELEASES=old/bb3211b:old/c04cc62 python -m benchmarks speed_releases

Each folder is a checkout with its core built in `python/labelworth`, and gives its name to a row.
Every run has a process of its own, and the releases take turns.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

LABELS, SEEDS = 200, range(5)


def run(times: int, seed: int) -> list[float]:
    """The median seconds of a query, the seconds for all, and the mean test error along the way.

    The pool is two thirds of digits, or `times` copies of it with noise. This uses only what every
    release has.
    """
    from sklearn.datasets import load_digits

    from labelworth import Learner

    rng, (rows, classes) = np.random.default_rng(seed), load_digits(return_X_y=True)
    test, pool = np.split(rng.permutation(len(rows)), [len(rows) // 3])
    pool = np.tile(pool, times)
    items = rows[pool] + (times > 1) * rng.normal(size=(len(pool), rows.shape[1]))
    rounds, errors, began = [], [], time.process_time()
    learner = Learner(items, task="table", labels=list(range(10)), seed=seed)
    for count in range(1, LABELS + 1):
        index = learner.query()[0].index
        rounds.append(time.process_time() - began)
        if count % 20 == 0:
            errors.append(np.mean(np.array(learner.predict(rows[test])) != classes[test]))
        began = time.process_time()
        learner.teach(index, int(classes[pool[index]]))
    return [float(np.median(rounds)), sum(rounds), float(np.mean(errors))]


def in_release(folder: Path, times: int, seed: int) -> list[float]:
    command = [sys.executable, "-P", __file__, str(times), str(seed)]
    environment = os.environ | {"PYTHONPATH": str(folder / "python")}
    return json.loads(subprocess.check_output(command, env=environment))


def main() -> None:
    from benchmarks.speed_classification import table

    if not (named := os.environ.get("LABELWORTH_RELEASES")):
        print("Skipped: LABELWORTH_RELEASES is not set, so no earlier release can be found.")
        return
    folders = {Path(each).name: Path(each) for each in named.split(os.pathsep)}
    folders["now"], rows = Path(__file__).parents[1], []
    for times in (1, 10):
        runs = [[in_release(each, times, seed) for each in folders.values()] for seed in SEEDS]
        found = np.mean(runs, axis=0)
        for name, (query, whole, error) in zip(folders, found, strict=True):
            rows.append([f"{1198 * times:,}", name, f"{1e3 * query:.1f} ms"])
            rows[-1] += [f"{found[-1, 0] / query:.2f}", f"{whole:.2f} s"]
            rows[-1] += [f"{found[-1, 1] / whole:.2f}", f"{error:.2%}"]
    header = ["Pool", "Release", "Query", "Now over it", "All 200", "Now over it", "Mean error"]
    table("Beside earlier releases", header, rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(run(*map(int, sys.argv[1:]))))
    else:
        main()
