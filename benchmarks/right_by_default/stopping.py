"""The net money that advice to stop keeps, and how true the values of labels are.

    python -m benchmarks.right_by_default.stopping [--seeds 2] [--tasks A B] [--set NAME VALUE]

Money is counted from label 20, at a price of 1. One peer stops when predictions stabilise: when
Cohen's kappa between successive models' decisions on the pool averages 0.99 over three batches.
The others know test results: one stops where all other seeds did best, and one where half of the
run's own test set did, and is scored on the other half.
`--set` tries another value of one of the `LearnabilityConstants` or `CurveConstants` on the advice.
"""

from __future__ import annotations

import numpy as np

from benchmarks.default_runs import LEFT_OUT, Run, options, runs
from benchmarks.savings_classification import table
from labelworth.arrays import FloatArray, IntArray
from labelworth.evaluation.stopping import (
    CURVES,
    FEWEST_LABELS,
    PricedLabel,
    StoppingContext,
    advise,
)
from labelworth.models.skill import LEARNABILITY

USES = (500, 2000, 10_000)
CONSTANTS = {name: each for each in (LEARNABILITY, CURVES["class"]) for name in vars(each)}
CASES = (
    *LEFT_OUT,
    *("adhd", "emotions", "treats", "valence", "digits", "satimage", "sms", "banking"),
    *("banking77", "topics", "stance", "politeness"),
    *("adhd+rare", "sms+rare", "emotions+hand-over", "banking+hand-over"),
    *("emotions+shuffled", "valence+shuffled", "sms+shuffled"),
    *("banking+shuffled", "mood+shuffled"),
    *(f"{name}+encoder" for name in ("reviews", "mood", "emotions", "stance", "banking")),
    "banking77+encoder",
)


def advised(run: Run, uses: float) -> int:
    """The first round at which the advice is to stop, or else the last."""
    task = run.data.make_task()
    history: list[PricedLabel] = []
    for at, each in enumerate(run.rounds):
        queue = [PricedLabel(x.index, uses * x.value, x.cost) for x in each.batch]
        context = StoppingContext(task.align(run.data.utility), uses, record=each.record)
        answers = [run.data.gold[label.index] for label in history]
        if (advice := advise(task, context, history, queue[:5], answers)) and advice.stop:
            return at
        history += queue
    return len(run.rounds) - 1


def _kappa(first: IntArray, second: IntArray) -> float:
    width = max(first.max(), second.max()) + 1
    counts = [np.bincount(each, minlength=width) for each in (first, second)]
    expected = counts[0] @ counts[1] / len(first) ** 2
    return (np.mean(first == second) - expected) / (1 - expected) if expected < 1 else 1.0


def stabilised(run: Run) -> int:
    """The first round at which predictions have stabilised, or else the last."""
    kappas = []
    for at, each in enumerate(run.rounds[1:], start=1):
        kappas.append(_kappa(run.rounds[at - 1].decisions, each.decisions))
        if each.labels >= FEWEST_LABELS and np.mean(kappas[-3:]) >= 0.99:
            return at
    return len(run.rounds) - 1


def net_money(run: Run, uses: float, half: int | None = None) -> FloatArray:
    """At each round, counted from the first one with `FEWEST_LABELS`, and zero before it."""
    labels = np.array([each.labels for each in run.rounds])
    losses = np.array([each.loss if half is None else each.halves[half] for each in run.rounds])
    start = np.searchsorted(labels, FEWEST_LABELS)
    return (uses * (losses[start] - losses) - (labels - labels[start])) * (labels >= labels[start])


def figures(own: list[Run], uses: float) -> FloatArray:
    """Means of the net money at the advice, at the best stop and at each peer's, and the labels."""
    rounds = min(len(run.rounds) for run in own)
    nets, found = [net_money(run, uses) for run in own], []
    total = np.sum([net[:rounds] for net in nets], axis=0)
    for run, net in zip(own, nets, strict=True):
        stop, by_others = advised(run, uses), (total - net[:rounds]).argmax()
        first, second = (net_money(run, uses, half) for half in (0, 1))
        by_half = (first[second.argmax()] + second[first.argmax()]) / 2
        peers = net[stabilised(run)], net[by_others], by_half
        found.append((net[stop], net.max(), *peers, run.rounds[stop].labels))
    return np.mean(found, axis=0)


def _values(run: Run) -> tuple[float, float]:
    counted = [each for each in run.rounds if each.labels >= FEWEST_LABELS]
    return sum(each.promised for each in counted), counted[0].loss - counted[-1].loss


def main() -> None:
    parser = options(__doc__, CASES)
    parser.add_argument("--set", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"))
    arguments, rows, totals = parser.parse_args(), [], np.zeros((len(USES), 6))
    recorded = {case: runs(case, arguments) for case in arguments.tasks}
    for name, value in arguments.set:
        if name not in CONSTANTS:
            parser.error(f"--set takes one of {', '.join(CONSTANTS)}")
        setattr(CONSTANTS[name], name, float(value))
    for case, own in recorded.items():
        means = np.array([figures(own, uses) for uses in USES])
        totals += means
        promised, gained = 100 * np.mean([_values(run) for run in own], axis=0)
        cells = [f"{x[0]:,.0f} of {x[1]:,.0f}, at {x[-1]:.0f}" for x in means]
        rows.append([case, *cells, f"{promised:.1f} / {gained:.1f}"])
    rules = {"the advice": 0, "predictions that stabilise": 2, "the other seeds' best stop": 3}
    rules["the best stop on the other half of the test set"] = 4
    for title, column in rules.items():
        cells = [f"{x[column]:,.0f} of {x[1]:,.0f}" for x in totals]
        share = totals[:, column].sum() / totals[:, 1].sum()
        rows.append([f"All, by {title}: {share:.0%}", *cells, ""])
    header = ["Task", *(f"{uses:,} uses" for uses in USES), "Promised / gained, per 100 uses"]
    table("Net money kept", header, rows)


if __name__ == "__main__":
    main()
