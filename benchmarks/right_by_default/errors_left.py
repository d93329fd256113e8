"""The errors left against the truth, after 100, 150 and 200 checks, on the runs of `final_labels`.

python -m benchmarks.right_by_default.errors_left [GPT crowd list ...] [--seeds 5]
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from benchmarks.right_by_default.cases import RULES, Point, measured, options
from benchmarks.savings_sources import header, row

NUMBERS = ("sentiment", "wine")
"""Their errors are squared differences, and no count."""


def main() -> None:
    given = options(__doc__)
    groups: defaultdict[str, list[list[Point]]] = defaultdict(list)
    for name in (name for name in given.cases if not name.startswith(NUMBERS)):
        group = "rules" if name in RULES else name.split()[-1]
        for seed in given.seeds:
            run = measured(name, given.size, seed, given.route)
            groups[group].append([point for point in run if point.left.known])
    groups["all"] = [run for runs in groups.values() for run in runs]
    header("Sources", "Looks", "Truly wrong", "Estimated", "Mean interval", "Held", "At every look")
    for group, runs in groups.items():
        points = [point for run in runs for point in run]
        always = np.mean([all(x.left.low <= x.ours <= x.left.high for x in run) for run in runs])
        found = [(x.ours, x.left.expected, x.left.low, x.left.high) for x in points]
        truth, expected, low, high = np.reshape(found, (-1, 4)).T
        held = np.mean((low <= truth) & (truth <= high))
        means = f"{truth.mean():.1f}", f"{expected.mean():.1f}"
        row(
            group,
            len(points),
            *means,
            f"{low.mean():.0f} to {high.mean():.0f}",
            f"{held:.0%}",
            f"{always:.0%}",
        )


if __name__ == "__main__":
    main()
