"""Final labels against the source alone, the majority, or "the rule, else the other class".

    python -m benchmarks.right_by_default.final_labels [GPT crowd ...] [--seeds 5] [--at-random]

Rules are also set against Snorkel's label model, if it is installed.
"""

from __future__ import annotations

import numpy as np

from benchmarks.right_by_default.cases import CASES, CHECKS, RULES, Case, measured, options
from benchmarks.savings_sources import header, row

SHOWN = (0, 10, 20, 50, 200)


def snorkel(case: Case, seed: int) -> float:
    """Its errors with no checks. It is told the classes' true shares, and breaks ties by them."""
    try:
        from snorkel.labeling.model import LabelModel
    except ImportError:
        return np.nan
    labels = list(case.data.labels)
    voters = list(dict.fromkeys(voter for *_, voter in case.answers))
    votes = np.full((len(case.plain), max(len(voters), 3)), -1)  # It needs three columns.
    for index, label, voter in case.answers:
        votes[index, voters.index(voter)] = labels.index(label)
    shares = [np.mean(np.array(case.data.gold) == label) for label in labels]
    model = LabelModel(len(labels), verbose=False)
    model.fit(votes, class_balance=shares, n_epochs=300, seed=seed, progress_bar=False)
    return case.errors([labels[at] for at in model.predict_proba(votes).argmax(axis=1)])


def main() -> None:
    given = options(__doc__)
    header("Source", *map(str, SHOWN), "Looks lost", "Snorkel at 0")
    for name in given.cases:
        runs = [measured(name, given.size, seed, given.route) for seed in given.seeds]
        means = np.mean([[point[:2] for point in run] for run in runs], axis=0)
        cells = ["{:.0f} → {:.0f}".format(*means[CHECKS.index(count)]) for count in SHOWN]
        seeds = given.seeds if name in RULES else ()
        peer = [snorkel(CASES[name](given.size, seed), seed) for seed in seeds]
        lost = sum(point.ours > point.plain + 1e-6 for run in runs for point in run)
        row(name, *cells, lost, f"{np.mean(peer):.0f}" if peer and not np.isnan(peer[0]) else "")


if __name__ == "__main__":
    main()
