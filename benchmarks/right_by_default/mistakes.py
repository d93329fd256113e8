"""The probability shown for likely label errors, against the share that are wrong.

    python -m benchmarks.right_by_default.mistakes [--seeds 2] [--tasks A B] [--noisy]

A case is a data set, whose labels get each share of random errors in turn, or "recorded" and a set
of real answers. With `--noisy` the labels are a noisy source's answers, and otherwise trusted.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import labelworth as lw
from benchmarks import datasets, recorded
from benchmarks.cleaning import SOURCES
from benchmarks.default_runs import gold_set, options
from benchmarks.right_by_default import values
from benchmarks.savings_classification import table
from labelworth.arrays import FloatArray
from labelworth.simulation.dataset import GoldSet

CLASSES = ("digits", "satimage", "german", "sms", "banking", "topics", "stance", "reviews", "adhd")
CASES = (
    *CLASSES,
    *("nlupp", "goemotions", "ewt", "wnut", "wine", "emobank"),
    *("recorded stance", "recorded politeness", "recorded treatments"),
)
ITEMS, SHARES, BATCHES = 800, (0, 0.03, 0.1, 0.25), (10, 20, 30)
_WORDS_PER_ERROR = 5
"""A word is wrong so many times less often than an item."""


def _labelled_sets(case: str, seed: int) -> Iterator[tuple[GoldSet, list[Any]]]:
    """Items with their gold, and the labels that they were given."""
    rng = np.random.default_rng(seed)
    if case.startswith("recorded"):
        data = getattr(recorded, case.split()[1])()
        answers = dict(data.answers[at][:2] for at in rng.permutation(len(data.answers)))
        chosen = list(answers)[:ITEMS]
        texts, gold = ([each[at] for at in chosen] for each in (data.texts, data.gold))
        labels = sorted(set(data.gold))
        yield GoldSet("text", labels, texts, gold, [], []), [answers[at] for at in chosen]
        return
    data = gold_set(case) if case in CLASSES else values.any_data(case, False, seed)
    data = data.sample(ITEMS, seed)
    task = data.make_task()
    for share in SHARES:
        of_words = case in datasets.TREEBANKS or case in datasets.ENTITIES
        noise = share / _WORDS_PER_ERROR if of_words else share
        yield data, [task.noisy(label, noise, rng) for label in data.gold]


def shown_and_wrong(data: GoldSet, given: list[Any], noisy: bool, seed: int) -> FloatArray:
    """For each of `BATCHES`, listed after those before it were rechecked, both as means."""
    settings: dict[str, Any] = {"sources": SOURCES, "goal": "labels"} if noisy else {}
    learner = lw.Learner(
        data.items, data.task, data.labels, answer=data.answer, seed=seed, **settings
    )
    if noisy:
        for index, label in enumerate(given):
            learner.observe(index, label, "file")
    else:
        learner.teach_all(given)
    found, differ = [], learner.task.label_type.differ
    for size in BATCHES:
        listed = learner.mistakes(size)
        pairs = [(x.probability, differ(x.label, data.gold[x.index])) for x in listed]
        found.append(np.mean(pairs, axis=0))
        learner.teach_all({each.index: data.gold[each.index] for each in listed})
    return np.array(found)


def main() -> None:
    parser = options(__doc__, CASES)
    parser.add_argument("--noisy", action="store_true")
    arguments, rows, every = parser.parse_args(), [], []
    for case in arguments.tasks:
        runs = [
            shown_and_wrong(*each, arguments.noisy, seed)
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds)
            for each in _labelled_sets(case, seed)
        ]
        every += (gaps := [np.abs(np.subtract(*run.T)) for run in runs])
        rows.append([case, *(f"{100 * gap:.0f}" for gap in np.mean(gaps, axis=0))])
    rows.append(["All", *(f"{100 * gap:.0f}" for gap in np.mean(every, axis=0))])
    header = [f"After {count} rechecks" for count in np.cumsum([0, *BATCHES[:-1]])]
    table("The mean shown less the share wrong, in points either way", ["Task", *header], rows)


if __name__ == "__main__":
    main()
