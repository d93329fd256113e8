"""How closely a saved model follows its learner on unseen items, with its size and time to save.

    python -m benchmarks saved_fidelity              # every case, written into the docs
    python -m benchmarks.saved_fidelity sms ewt      # just these
    python -m benchmarks.saved_fidelity --seed 100   # for `saved.distillation.StudentSettings`

Each learner chooses 200 labels in ten rounds.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import labelworth as lw
from benchmarks import datasets
from benchmarks.savings_answers import numbers, several
from labelworth.simulation.dataset import GoldSet

Case = Callable[[int], tuple[GoldSet, dict[str, Any]]]


def classes(name: str, **options: Any) -> Case:
    return lambda seed: (datasets.classification(name, seed), options)


def number(name: str) -> Case:
    return lambda seed: (numbers(name).sample(3600, seed).hold_out(seed), {})


def intents(seed: int) -> tuple[GoldSet, dict[str, Any]]:
    data, descriptions = several("nlupp")
    return data.hold_out(seed), {"descriptions": descriptions}


CASES: dict[str, Case] = {
    **{name: classes(name) for name in datasets.CLASSIFICATION},
    "banking-whole-pool": lambda seed: (
        datasets.classification("banking", seed).sample(200, seed),
        {},
    ),
    "digits-parzen": classes("digits", model="parzen"),
    "banking-encoder": classes("banking", embeddings="auto"),
    "nlupp": intents,
    "wine": number("wine"),
    "ewt": lambda seed: (datasets.tagging("ewt", seed), {}),
    "wnut": lambda seed: (datasets.spans("wnut", seed), {}),
    "ncbi-whole-pool": lambda seed: (datasets.words("ncbi", seed).sample(200, seed), {}),
}


def judged(model: Any, data: GoldSet) -> tuple[Any, Any]:
    """The decision for each unit of the test set, and its loss."""
    task, utility = model.task, model.utility
    beliefs = task.by_unit(model.predict_proba(data.test_items))
    if task.answer == "number":
        estimates = utility.estimates(beliefs)
        return estimates, utility.losses(estimates, np.array(data.test_gold))
    sizes = task.sizes(task.check(data.test_items))
    truth = np.concatenate([task.encode(*pair) for pair in zip(data.test_gold, sizes, strict=True)])
    decisions = utility.decide(beliefs)
    return decisions, -utility.matrix[truth, decisions]


def row(name: str, seed: int) -> str:
    data, options = CASES[name](seed)
    settings = {"answer": data.answer, "utility": data.utility, "seed": seed, **options}
    learner = lw.Learner(data.items, data.task, data.labels, **settings)
    for _ in range(10):
        for query in learner.query(20):
            learner.teach(query.index, data.gold[query.index])
    theirs, their_losses = judged(learner, data)
    with tempfile.TemporaryDirectory() as scratch:
        started = time.process_time()
        learner.save_model(path := Path(scratch, "model"))
        seconds, size = time.process_time() - started, path.stat().st_size
        ours, our_losses = judged(lw.load_model(path), data)
    if data.answer == "number":
        kept = f"R² {1 - np.mean((ours - theirs) ** 2) / theirs.var():.3f}"
    else:
        kept = f"{np.mean(ours == theirs):.1%}"
    changes = (our_losses - their_losses) / their_losses.mean()
    change = f"{changes.mean():+.1%} ± {1.96 * changes.std() / len(changes) ** 0.5:.1%}"
    losses = f"{their_losses.mean():.4f} | {our_losses.mean():.4f} | {change}"
    return f"| {name} | {kept} | {losses} | {size / 1e6:.1f} MB | {seconds:.1f} s |"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    datasets.data_folder()
    names = ("Task", "Same decisions", "Learner's loss", "Saved loss", "Change", "File", "To save")
    print(f"| {' | '.join(names)} |\n{'| --- ' * len(names)}|")
    for name in arguments.cases:
        print(row(name, arguments.seed), flush=True)


if __name__ == "__main__":
    main()
