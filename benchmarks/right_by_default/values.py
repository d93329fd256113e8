"""The values shown against the gain realised, for sentences, label sets, numbers and noisy sources.

    python -m benchmarks.right_by_default.values [--seeds 2] [--tasks A B]

A case is a data set, and any of "+shuffled" and a noisy source's accuracy, such as "+90%". The gain
is measured on half of the pool's own items, which are held out.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

import labelworth as lw
from benchmarks import datasets, savings_answers
from benchmarks.default_runs import options
from benchmarks.savings_classification import table
from labelworth.arrays import FloatArray
from labelworth.evaluation.scoring import Scorer, unit_probabilities
from labelworth.simulation.dataset import GoldSet

CASES = (
    *("wnut", "uner", "ncbi", "music", "ewt", "nlupp", "goemotions", "wine", "abalone", "emobank"),
    *("banking+70%", "sms+90%", "stance+90%"),
    *("ewt+shuffled", "nlupp+shuffled", "emobank+shuffled", "banking+shuffled+90%"),
)
BATCHES = (*[5] * 4, *[10] * 4, *[20] * 2, *[50] * 4)
STRETCHES = ((20, 100), (100, 300))


def any_data(name: str, shuffled: bool, seed: int) -> GoldSet:
    if name in savings_answers.SEVERAL:
        data = savings_answers.several(name)[0]
    elif name in savings_answers.NUMBERS:
        data = savings_answers.numbers(name)
    elif name in datasets.TREEBANKS or name in datasets.ENTITIES:
        data = datasets.words(name, 0).sample(1500, 0)
    else:
        data = datasets.whole(name)
    data, rng = data.sample(2000, 0), np.random.default_rng(seed)
    if shuffled and data.task == "tagging":
        tags = iter(rng.permutation(np.hstack(data.gold)).tolist())
        data = replace(data, gold=[[next(tags) for _ in own] for own in data.gold])
    elif shuffled:
        data = replace(data, gold=[data.gold[at] for at in rng.permutation(len(data.gold))])
    return data.hold_out(seed, 0.5)


def promised_and_gained(case: str, seed: int) -> FloatArray:
    """Both for one use, in a row for each of `STRETCHES`."""
    name, *changes = case.split("+")
    data, rng = any_data(name, "shuffled" in changes, seed), np.random.default_rng(seed)
    noise = sum(1 - int(each[:-1]) / 100 for each in changes if each.endswith("%"))
    sources = {"noisy": lw.Source(lw.PerItem(1), accuracy=0.75)} if noise else None
    learner = lw.Learner(
        data.items, data.task, data.labels, answer=data.answer, sources=sources, seed=seed, uses=1
    )
    scorer = Scorer.of_items(learner.task, None, data.test_items, data.test_gold)
    promised, count, reached = 0.0, 0, {}
    for size in BATCHES:
        for query in learner.query(size):
            promised, label = promised + query.calibrated_value, data.gold[query.index]
            if noise:
                learner.observe(query.index, learner.task.noisy(label, noise, rng), "noisy")
            else:
                learner.teach(query.index, label)
        if (count := count + size) in np.ravel(STRETCHES):
            answers = scorer.answers(unit_probabilities(learner, data.test_items))
            reached[count] = promised, scorer.scores(*answers)["utility"]
    return np.array([np.subtract(reached[last], reached[first]) for first, last in STRETCHES])


def main() -> None:
    arguments, rows = options(__doc__, CASES).parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for case in arguments.tasks:
        means = 100 * np.mean([promised_and_gained(case, seed) for seed in seeds], axis=0)
        rows.append([case, *(f"{promised:.1f} / {gained:.1f}" for promised, gained in means)])
    header = [f"Labels {first} to {last}" for first, last in STRETCHES]
    table("Promised / gained, per 100 uses", ["Task", *header], rows)


if __name__ == "__main__":
    main()
