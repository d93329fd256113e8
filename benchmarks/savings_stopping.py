"""How much of the best net benefit the advice to stop tagging keeps.

Each data set is evaluated with constants that were fitted without it.
"""

from __future__ import annotations

from unittest import mock

import numpy as np

from benchmarks.fit_planning import column, fit_scaling, without
from benchmarks.planning_runs import TEN, Case, Record, records, task_of
from benchmarks.savings_classification import table
from labelworth.arrays import FloatArray
from labelworth.evaluation.stopping import PricedLabel, StoppingContext, advise
from labelworth.evaluation.value_calibration import SCALINGS

QUEUE = 5


def net_benefit(run: Record, uses: float) -> FloatArray:
    losses = column(run["rounds"], "loss")
    return uses * (losses[0] - losses) - column(run["rounds"], "spent")


def uses_for(runs: list[Record], share: float) -> float:
    """The `uses` that put the median best stop, in hindsight, nearest to that share of the run.

    EVSI ranks by value per cost, so `uses` scales the values and changes no choice.
    """

    def best_stop(run: Record, uses: float) -> float:
        spent = column(run["rounds"], "spent")
        return spent[net_benefit(run, uses).argmax()] / spent[-1]

    grid = runs[0]["rounds"][-1]["spent"] * np.geomspace(0.1, 3000, 200)
    misses = np.array([abs(np.median([best_stop(r, uses) for r in runs]) - share) for uses in grid])
    return float(np.median(grid[misses <= misses.min() + 1e-9]))


def follow_advice(case: Case, run: Record, uses: float) -> tuple[float, float, float]:
    """Where advice first says to stop, and the share of the best benefit then and at the end."""
    task, utility = task_of(case)
    history: list[PricedLabel] = []
    answers = []
    for stop, each in enumerate(run["rounds"]):  # noqa: B007
        queue = [PricedLabel(x["index"], uses * x["value"], x["cost"]) for x in each["bought"]]
        advice = advise(task, StoppingContext(utility, uses), history, queue[:QUEUE], answers)
        if advice is not None and advice.stop:
            break
        history += queue
        answers += [x["label"] for x in each["bought"]]
    net, spent = net_benefit(run, uses), column(run["rounds"], "spent")
    best = max(net.max(), 1e-12)
    return spent[stop] / spent[-1], net[stop] / best, net[-1] / best


def main() -> None:
    runs, stops = records(__doc__), []
    for case in (case for case in TEN if case.pay):
        kind, uses = runs[case][0]["kind"], uses_for(runs[case], 0.25)
        with mock.patch.dict(SCALINGS, {kind: fit_scaling(without(runs, case), kind)}):
            found = np.median([follow_advice(case, run, uses) for run in runs[case]], axis=0)
        stops.append([case.title, *(f"{share:.0%}" for share in found)])
    table("Advice", ["Task", "Advised stop", "Net benefit kept", "Kept by never stopping"], stops)


if __name__ == "__main__":
    main()
