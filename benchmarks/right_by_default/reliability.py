"""How often the interval of a source's accuracy holds it, and confident final labels are right.

    python -m benchmarks.right_by_default.reliability [GPT crowd ...] [--seeds 5] [--model-error X]

The runs are those of `final_labels`, in which EVSI chooses the checks.
"""

from __future__ import annotations

from itertools import product

import numpy as np

import labelworth as lw
from benchmarks.right_by_default.cases import CASES, CHECKS, Case, checked, options
from benchmarks.savings_sources import header, row
from labelworth.sources import reliability

GROUPS = ("GPT-4o", "crowd", "70%", "90%", "97%", "list", "voters")
SHOWN = (0, 20, 50, 200)


def true_accuracy(case: Case) -> float:
    """The share of right answers, words or labels; for numbers, the correlation."""
    given = [answer for _, answer, *_ in case.answers]
    gold = [case.data.gold[index] for index, *_ in case.answers]
    if case.data.answer == "number":
        return float(np.corrcoef(given, gold)[0, 1])
    if case.data.answer == "several":
        wrong = [len({*a} ^ {*b}) for a, b in zip(given, gold, strict=True)]
        return 1 - float(np.mean(wrong)) / len(case.data.labels)
    return float(np.mean(np.hstack(given) == np.hstack(gold)))


def look(case: Case, learner: lw.Learner) -> tuple[float, ...]:
    """Whether the interval holds, its width, the confident final labels, and the wrong ones."""
    found, differ = learner.reliability()["noisy"], learner.task.label_type.differ
    wrong = [
        differ(final.label, gold)
        for final, gold in zip(learner.final_labels(), case.data.gold, strict=True)
        if final.origin != "exact" and final.probability > 0.95
    ]
    held = found.low <= true_accuracy(case) <= found.high
    return held, found.high - found.low, len(wrong), sum(wrong)


def main() -> None:
    given = options(__doc__, model_error=reliability.MODEL_ERROR)
    reliability.MODEL_ERROR = given.model_error
    runs = []
    for name, seed in product(given.cases, given.seeds):
        case = CASES[name](given.size, seed)
        runs.append((name, [look(case, each) for each in checked(case, seed, given.route)]))
    widths = f"Width at {' / '.join(map(str, SHOWN))} checks"
    header("Sources", "Runs", "Held", widths, "Final labels wrong above 0.95")
    for group in (*GROUPS, ""):
        if own := [looks for name, looks in runs if group in name]:
            held, width, confident, wrong = np.mean(own, axis=0).T
            shown = " / ".join(f"{width[CHECKS.index(count)]:.2f}" for count in SHOWN)
            share = wrong.sum() / max(confident.sum(), 1e-9)
            row(group or "all", len(own), f"{held.mean():.0%}", shown, f"{share:.1%}")


if __name__ == "__main__":
    main()
