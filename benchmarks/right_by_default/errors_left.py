"""The errors left against the truth, after 100, 150 and 200 checks, on the runs of `final_labels`.

python -m benchmarks.right_by_default.errors_left [GPT crowd list ...] [--seeds 5]
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from benchmarks.right_by_default.cases import CHECKS, RULES, Point, measured, options
from benchmarks.savings_sources import header, row
from labelworth.evaluation.errors_left import FEWEST_DRAWS
from labelworth.simulation.curves import mean_interval

NUMBERS = ("sentiment", "wine")
"""Their errors are squared differences, and no count."""
HELD = ("Held", "At every look")


def main() -> None:
    given = options(__doc__)
    groups: defaultdict[str, list[list[Point]]] = defaultdict(list)
    for name in (name for name in given.cases if not name.startswith(NUMBERS)):
        group = "rules" if name in RULES else name.split()[-1]
        for seed in given.seeds:
            run = measured(name, given.size, seed, given.route)[CHECKS.index(100) :]
            # Long sentences can leave the first look a draw short. Its guess then counts as shown.
            if run[0].left.draws < FEWEST_DRAWS - 1 or not run[1].left.known:
                raise SystemExit(f"{name}: after 100 checks, the errors left are not known")
            groups[group].append(run)
    groups["all"] = [run for runs in groups.values() for run in runs]
    header("Sources", "Runs", "Truly wrong", "Estimated", "Ratio", "Mean interval", *HELD)
    for group, runs in groups.items():
        found = [[(x.ours, x.left.expected, x.left.low, x.left.high) for x in run] for run in runs]
        truth, expected, low, high = np.array(found).T  # Each is looks by runs.
        held = (low <= truth) & (truth <= high)
        ratio = mean_interval(1 + (expected - truth).mean(axis=0) / truth.mean())
        row(
            group,
            len(runs),
            f"{truth.mean():.1f}",
            f"{expected.mean():.1f}",
            f"{ratio:.2f}",
            f"{low.mean():.0f} to {high.mean():.0f}",
            f"{held.mean():.0%}",
            f"{held.all(axis=0).mean():.0%}",
        )


if __name__ == "__main__":
    main()
