"""How often a forecast's 80% range holds the true need, with a test file, an audit or neither.

The data sets are dealt into four groups, and each is evaluated with constants fitted on the others.
"""

from __future__ import annotations

import numpy as np

from benchmarks.fit_planning import evaluate, fit_trends, snapshot_of, splits
from benchmarks.planning_runs import records
from benchmarks.savings_classification import table


def row(title: str, verdicts: list[list[tuple[bool, float]]]) -> list[str]:
    cells = [title, str(len(verdicts))]
    for held, widths in np.transpose(verdicts, (1, 2, 0)):
        cells += [f"{held.mean():.0%}", f"{np.median(widths):.1f}"]
    return cells


def main() -> None:
    runs = records(__doc__)
    verdicts = {}
    for kept, left_out in splits(runs):
        trends, sd = fit_trends(kept)
        for case in left_out:
            verdicts[case] = [
                [evaluate(snapshot_of(run, basis, sd), trend) for basis, trend in trends.items()]
                for run in runs[case]
            ]
    sets = {
        "Built-in features": [case for case in runs if not case.encoder],
        "With an encoder": [case for case in runs if case.encoder],
        "Texts and tables": [case for case in runs if not case.pay],
        "Tags and spans": [case for case in runs if case.pay],
        "All": list(runs),
    }
    rows = [row(name, [v for c in cases for v in verdicts[c]]) for name, cases in sets.items()]
    bases = ("Held, with a test file", "Held, with an audit", "Held, with neither")
    table("Forecasts", ["Cases", "Runs", *(x for held in bases for x in (held, "Width"))], rows)


if __name__ == "__main__":
    main()
