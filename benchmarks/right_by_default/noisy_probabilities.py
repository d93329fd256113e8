"""The probabilities for new items, of a model that was taught a noisy source's answers.

    python -m benchmarks.right_by_default.noisy_probabilities [GPT ...] [--prior-labels N]

Every item of the pool has its answers, and EVSI chooses the exact labels.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

import labelworth as lw
from benchmarks.right_by_default.cases import CASES, EXPERT, NOISY, Case, options
from benchmarks.right_by_default.probabilities import counts, hand_over_losses, wrong_shares
from benchmarks.savings_sources import header, row
from labelworth.arrays import FloatArray
from labelworth.simulation.dataset import GoldSet
from labelworth.sources import noisy_labels

EXACT, BATCH, POOL_SHARE = (0, 20, 100), 10, 0.6


def answered(case: Case, seed: int) -> tuple[lw.Learner, GoldSet]:
    """A learner that has the answers for some of the items, and the rest as its test set."""
    data, sources = case.data, {"expert": EXPERT, "noisy": NOISY}
    size = round(POOL_SHARE * len(data.gold))
    learner = lw.Learner(data.items[:size], data.task, data.labels, sources=sources, seed=seed)
    for index, answer, *rest in case.answers:
        if index < size:
            learner.observe(index, answer, "noisy", *rest)
    return learner, replace(data, test_items=data.items[size:], test_gold=data.gold[size:])


def measured(case: Case, seed: int) -> FloatArray:
    """A row of `counts` on the other items, for each number of `EXACT` labels."""
    learner, data = answered(case, seed)
    truth, found = np.array([learner.labels.index(gold) for gold in data.test_gold]), []
    for count in EXACT:
        while len(learner.labelled) < count:
            for query in learner.query(BATCH):
                learner.observe(query.index, data.gold[query.index], "expert")
        found.append(counts(learner.predict_proba(data.test_items), truth))
    return np.array(found)


def main() -> None:
    given = options(__doc__, prior_labels=noisy_labels.PRIOR_LABELS)
    noisy_labels.PRIOR_LABELS = given.prior_labels
    header("Source", "Wrong above 0.95", "Hand-over loss")
    for name in given.cases:
        cases = [CASES[name](given.size, seed) for seed in given.seeds]
        if cases[0].data.answer == "one" and cases[0].data.task in ("text", "table"):
            totals = sum(map(measured, cases, given.seeds))
            row(name, wrong_shares(totals), hand_over_losses(totals))


if __name__ == "__main__":
    main()
