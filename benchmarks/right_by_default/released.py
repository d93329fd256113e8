"""An earlier release's probabilities on the runs of `default_runs`. Nothing here is a benchmark.

The release chooses its own labels, in a process of its own, so `main` uses only what it has.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np


def released(folder: Path, run: Any, seed: int, encoder: bool, kept: Path) -> dict[int, Any]:
    """The test probabilities by the number of labels, for a checkout with its core built."""
    if not kept.exists():
        data, batches = run.data, [len(each.batch) for each in run.rounds]
        job = data.items, data.task, list(data.labels), data.gold, data.test_items
        given = pickle.dumps((*job, batches, list(run.predictions), seed, encoder))
        environment = os.environ | {"PYTHONPATH": str(folder / "python")}
        command = [sys.executable, "-P", __file__]
        kept.write_bytes(subprocess.check_output(command, input=given, env=environment))
    return pickle.loads(kept.read_bytes())


def main() -> None:
    from labelworth import Learner

    items, task, labels, gold, test, batches, sizes, seed, encoder = pickle.load(sys.stdin.buffer)
    learner = Learner(items, task, labels, seed=seed, embeddings="auto" if encoder else None)
    found = {}
    for batch in batches:
        for query in learner.query(batch):
            learner.teach(query.index, gold[query.index])
        if len(learner.labelled) >= sizes[len(found)]:
            found[sizes[len(found)]] = np.array(learner.predict_proba(test))
            if len(found) == len(sizes):
                break
    pickle.dump(found, sys.stdout.buffer)


if __name__ == "__main__":
    main()
