"""Fits and prints the constants of evaluation/value_calibration.py and evaluation/forecast.py.

python -m benchmarks.fit_planning [--seeds N]

The benchmarks that evaluate those constants fit them in the same way, with one data set left out.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from benchmarks.planning_runs import Case, Record, records
from labelworth.arrays import FloatArray
from labelworth.evaluation.forecast import (
    COVERAGE,
    MIN_REACHABLE,
    TRENDS,
    Basis,
    Trend,
    combined_loss,
    extrapolate,
    log_growths,
    slope_of,
)
from labelworth.evaluation.intervals import Interval
from labelworth.evaluation.value_calibration import SCALINGS, Scaling
from labelworth.simulation.curves import first_reach

Runs = dict[Case, list[Record]]

_STRETCHES = ((0, 1, 2.0), (0, 0.08, 0.7), (0.08, 1, 0.7), (0.2, 1, 0.7), (0.5, 1, 0.7))
"""Parts of a run, as shares of its budget, over which values should add up; and weights."""
_FALLS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.8)
_GROWTHS = np.array([1.1, 1.25, 1.5, 2, 2.8, 4, 5.6, 8])
_GROUPS, _TAILS = 4, (0.1, 0.08, 0.06, 0.05, 0.04, 0.03, 0.02, 0.01)
_HELD = COVERAGE + 0.05
"""Runs on one data set are alike, so ranges hold less often on the next one than in the fit."""


def without(runs: Runs, case: Case) -> Runs:
    """All but the runs on that case's data."""
    return {other: each for other, each in runs.items() if other.source != case.source}


def column(rounds: list[Record], name: str) -> FloatArray:
    return np.array([each[name] for each in rounds], dtype=np.float64)


class RunValues:
    """One run's raw values as arrays, so that it can be valued again under any scaling."""

    def __init__(self, record: Record) -> None:
        rounds = record["rounds"]
        self.spent, self.losses = column(rounds, "spent"), column(rounds, "loss")
        bought = [label for each in rounds for label in each["bought"]]
        counts = [len(each["bought"]) for each in rounds]
        self._starts = np.append(0, np.cumsum(counts))[:-1]
        self._first = np.repeat(self._starts, counts)
        self._units = np.repeat(column(rounds, "units"), counts)
        self._classes = record["classes"]
        self._evpi = column(bought, "at_stake")
        self._shares = column(bought, "claim") / np.maximum(self._evpi, 1e-300)

    def predicted(self, scaling: Scaling) -> FloatArray:
        """The calibrated values before each round, summed. `ValueCalibration`, vectorised."""
        rates = scaling.for_classes(self._classes).rate(self._shares, self._units)
        before = np.cumsum(rates) - rates
        values = self._evpi * np.exp(before[self._first] - before) * -np.expm1(-rates)
        return np.append(0, np.cumsum(values))[self._starts]

    def stretch(self, predicted: FloatArray, start: float, stop: float) -> tuple[float, float]:
        """What was predicted and what was gained between two shares of the money."""
        ends = np.array([start, stop]) * self.spent[-1]
        losses = np.interp(ends, self.spent, self.losses)
        return np.diff(np.interp(ends, self.spent, predicted))[0], losses[0] - losses[1]


def fit_scaling(runs: Runs, kind: str) -> Scaling:
    """The scaling under which values add up best, over whole runs and over parts of them."""
    cases = [list(map(RunValues, each)) for each in runs.values() if each[0]["kind"] == kind]

    def made(logs: FloatArray) -> Scaling:
        return Scaling(
            math.exp(logs[0]), logs[1], math.exp(logs[2]), SCALINGS[kind].start, *logs[3:]
        )

    def misses(logs: FloatArray) -> FloatArray:
        found = list(0.2 * logs)  # With little to go on, raw values are left as they are.
        for seeds in cases:
            values_by_run = [(each, each.predicted(made(logs))) for each in seeds]
            slack = 0.03 * np.mean([each.losses[-1] for each in seeds]) + 0.002
            for start, stop, weight in _STRETCHES:
                predicted, gained = np.mean(
                    [x.stretch(p, start, stop) for x, p in values_by_run], axis=0
                )
                found.append(weight * math.log((predicted + slack) / (max(gained, 0) + slack)))
        return np.array(found)

    start = np.zeros(4 if SCALINGS[kind].class_power else 3)
    return made(least_squares(misses, start, loss="cauchy", f_scale=0.4, ftol=1e-4).x)


class Snapshot(NamedTuple):
    """What a forecast knows at some point of a run, and how the run then went on."""

    loss: float
    sd: float
    slope: float
    most: float
    growths: FloatArray
    losses: FloatArray


def _snapshot(
    record: Record, rounds: list[Record], loss: float, sd: float, slope: float
) -> Snapshot:
    units = column(rounds, "units")
    most, losses = record["pool"] / units[0], np.maximum(column(rounds, "loss"), 1e-9)
    return Snapshot(max(loss, 1e-9), sd, slope, most, units / units[0], losses)


def measured(record: Record, at: int) -> Snapshot:
    """With a test file, before that round."""
    rounds = record["rounds"]
    units, losses = column(rounds, "units"), column(rounds, "loss")
    effort = units[at] * np.geomspace(1 / 3, 1, 5)
    past = np.maximum(np.interp(effort, units, losses), max(losses[at] / 2, 1e-9))
    return _snapshot(record, rounds[at:], losses[at], 0.0, slope_of(effort, past))


def audited(record: Record, model_sd: float) -> Snapshot:
    """With only an audit, bought after a quarter of the budget."""
    known = record["audited"]
    loss, sd = combined_loss(known["believed"], Interval(*known["audit"]), model_sd)
    return _snapshot(record, known["rounds"], loss, sd, known["slope"])


def unaudited(record: Record, model_sd: float) -> Snapshot:
    """With only the model's own estimate, after a quarter of the budget."""
    known, rounds = record["unaudited"], record["rounds"][record["quarter"] :]
    return _snapshot(record, rounds, known["believed"], model_sd, known["slope"])


def fit_model_sd(runs: Runs) -> float:
    """How far the model's estimate of its loss lies from its loss on the test set."""
    known = [record["audited"] for each in runs.values() for record in each]
    gaps = [math.log(x["believed"] / max(x["rounds"][0]["loss"], 1e-3)) for x in known]
    return float(np.sqrt(np.mean(np.square(gaps))))


def fit_trend(snapshots: Iterable[Snapshot]) -> Trend:
    """The trend with the least Brier score for reaching set targets by set growths."""
    questions = []
    for snapshot in snapshots:
        growths = _GROWTHS[snapshot.growths[-1] * 1.01 >= _GROWTHS]
        for fall in _FALLS[not snapshot.sd :]:
            need = first_reach(snapshot.growths, -snapshot.losses, -snapshot.loss * math.exp(-fall))
            questions.append((snapshot, fall, np.log(growths), need <= growths))

    def made(logs: FloatArray) -> Trend:
        return Trend(*np.exp(logs).tolist())

    def misses(logs: FloatArray) -> FloatArray:
        trend = made(logs)
        return np.concatenate(
            [
                np.interp(by, np.sort(log_growths(fall, x.sd, x.slope, trend)), _RANKS) - reached
                for x, fall, by, reached in questions
            ]
        )

    start = np.log([0.6, 0.5, 0.6, 0.5, 0.1])
    return made(least_squares(misses, start, diff_step=0.02, max_nfev=6, bounds=(-4, 1)).x)


_RANKS = np.linspace(0, 1, len(log_growths(0, 0, 0, Trend(1, 1, 1, 1, 1))))


def evaluate(snapshot: Snapshot, trend: Trend) -> tuple[bool, float]:
    """For the quality at the run's end: whether the range held, and the ratio of its ends.

    Both are of the total effort. A target that is wrongly called out of reach is a miss.
    """
    goal = snapshot.losses[-1]
    need = first_reach(snapshot.growths, -snapshot.losses, -goal)
    fall = math.log(snapshot.loss / goal)
    found = extrapolate(fall, snapshot.sd, snapshot.slope, snapshot.most, trend)
    held = found.reachable >= MIN_REACHABLE and found.low <= need <= found.high
    return held, found.high / found.low


def splits(runs: Runs) -> Iterator[tuple[Runs, Runs]]:
    """The data sets dealt into groups: all but one group's runs, and that group's."""
    sources = list(dict.fromkeys(case.source for case in runs))
    for group in (sources[start::_GROUPS] for start in range(_GROUPS)):
        left_out = {case: each for case, each in runs.items() if case.source in group}
        yield {case: each for case, each in runs.items() if case not in left_out}, left_out


def snapshot_of(record: Record, basis: Basis, model_sd: float) -> Snapshot:
    if basis == "test file":
        return measured(record, record["quarter"])
    return (audited if basis == "audit" else unaudited)(record, model_sd)


def fit_with_tail(runs: Runs, basis: Basis, model_sd: float) -> Trend:
    """The fitted trend, with the narrowest ranges that hold both with and without an encoder."""
    groups: dict[bool, list[Snapshot]] = defaultdict(list)
    for case, each in runs.items():
        groups[case.encoder] += [snapshot_of(record, basis, model_sd) for record in each]
    fitted = fit_trend(chain.from_iterable(groups.values()))
    for tail in _TAILS:
        trend = fitted._replace(tail=tail)
        if all(np.mean([evaluate(x, trend)[0] for x in own]) >= _HELD for own in groups.values()):
            break
    return trend


def fit_trends(runs: Runs) -> tuple[dict[Basis, Trend], float]:
    """`TRENDS` and `MODEL_LOG_SD`."""
    sd = fit_model_sd(runs)
    return {basis: fit_with_tail(runs, basis, sd) for basis in TRENDS}, sd


def main() -> None:
    runs = records(__doc__)
    trends, sd = fit_trends(runs)
    for name, fitted in ({kind: fit_scaling(runs, kind) for kind in SCALINGS} | trends).items():
        print(f'"{name}": {type(fitted).__name__}({", ".join(f"{x:.3g}" for x in fitted)}),')
    print(f"MODEL_LOG_SD = {sd:.2f}")


if __name__ == "__main__":
    main()
