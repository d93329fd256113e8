"""A rare, costly class in a very large pool: the renewed sample against holding the whole pool.

python -m benchmarks.savings_large_pools [--items 1000000] [--seeds 5] [--tasks table text]

With fewer items, the sample shrinks in proportion, and the rare class keeps its 100 items.
"""

from __future__ import annotations

import argparse
import time
from typing import Any
from unittest.mock import patch

import numpy as np

import labelworth as lw
from benchmarks.speed_classification import table
from labelworth.arrays import IntArray
from labelworth.models import sampled

RARE_ITEMS, KINDS = 100, 20
"""The rare class has several kinds, each of which resembles the others a little."""
KNOWN, LABELS, BATCH, TEST = 3, 200, 10, 20_000
FALSE_ALARM_OVER_MISS = 0.1


def made_up(task: str, rare: Any, seed: int, rng: np.random.Generator) -> Any:
    """Items that are of the rare class where `rare` holds. `seed` decides what that is like."""
    world, count = np.random.default_rng(seed), int(rare.sum())
    kinds = rng.integers(KINDS, size=count)
    if task == "table":
        rows = rng.standard_normal((len(rare), 12))
        centres = world.standard_normal(12) + 0.9 * world.standard_normal((KINDS, 12))
        centres *= 6 / np.linalg.norm(centres, axis=1, keepdims=True)
        rows[rare] = centres[kinds] + 0.5 * rows[rare]
        return rows
    letters = world.integers(97, 123, (50_000, 7), dtype=np.uint8)
    vocabulary = np.array([row.tobytes().decode() for row in letters])
    words = rng.zipf(1.2, (len(rare), 12)) % len(vocabulary)
    # Each kind draws on its own few of the class's words.
    own = world.choice(np.arange(2000, 50_000), 60)[world.integers(60, size=(KINDS, 6))]
    words[rare, :5] = own[kinds[:, None], rng.integers(6, size=(count, 5))]
    return [" ".join(row) for row in vocabulary[words].tolist()]


def run(task: str, size: int, seed: int, **constants: float) -> tuple[float, float]:
    """The loss on new items, as a share of that of calling everything common, and CPU seconds."""
    rng = np.random.default_rng([seed, 1])
    truth: IntArray = rng.permutation(np.arange(size) < RARE_ITEMS).astype(np.int64)
    expected = np.arange(TEST + 1000) >= TEST
    items, test = (made_up(task, each, seed, rng) for each in (truth == 1, expected))
    utility = lw.Utility.from_costs([[0, FALSE_ALARM_OVER_MISS], [1, 0]], [0, 1])
    started = time.process_time()
    with patch.multiple(sampled, **constants):
        learner = lw.Learner(items, task, [0, 1], utility=utility, seed=seed)
        asked = np.flatnonzero(truth)[:KNOWN].tolist()
        for _ in range(LABELS // BATCH):
            for index in asked:
                learner.teach(index, truth[index])
            asked = [query.index for query in learner.query(BATCH)]
        for index in asked:
            learner.teach(index, truth[index])
    called = np.array(learner.predict(test)) == 1
    alarms = FALSE_ALARM_OVER_MISS * called[:TEST].mean() * (size - RARE_ITEMS) / RARE_ITEMS
    return float(alarms + 1 - called[TEST:].mean()), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tasks", nargs="+", default=["table", "text"])
    given = parser.parse_args()
    arms: dict[str, dict[str, float]] = {
        "Whole pool": {"SAMPLE": given.items},
        "Renewed sample": {"SAMPLE": given.items // 10},
        "Fixed sample": {"SAMPLE": given.items // 10, "RARE_SHARE": 0},
    }
    seeds, rows = range(given.first_seed, given.first_seed + given.seeds), []
    for task in given.tasks:
        for name, constants in arms.items():
            losses, times = np.array([run(task, given.items, x, **constants) for x in seeds]).T
            each = ", ".join(f"{loss:.2f}" for loss in losses)
            rows.append([task, name, f"{losses.mean():.3f}", each, f"{times.mean():.0f} s"])
    table(f"{given.items:,} items", ["Items", "Held", "Loss", "By seed", "CPU time"], rows)


if __name__ == "__main__":
    main()
