"""A simulation's results: its runs summarised over seeds. All intervals are 95%."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labelworth.evaluation.intervals import Interval
from labelworth.simulation import curves
from labelworth.simulation.arms import EVSI_POLICY, Arm
from labelworth.simulation.curves import mean_interval, paired_interval
from labelworth.simulation.runs import COMPUTING, Run, RunConfig

_CURVE_STEPS = 40


@dataclass(frozen=True)
class AuditOutcome:
    """One arm's closing audits: means over the seeds that had items left to audit."""

    estimate: float
    truth: float
    """The score on all the items that were not bought."""
    width: float
    held: float
    """The coverage: the share of the intervals that contained the truth."""
    cost: float


@dataclass(frozen=True)
class SearchOutcome:
    """Where the recall test, applied after each round, was first met."""

    cost: Interval
    recall: Interval
    stopped: int
    """The runs in which it was met within the budget. The other fields are about these."""
    missed: int
    """Those that stopped short of the target."""


@dataclass(frozen=True)
class Outcome:
    """How one strategy did with one model, under one pay model and utility.

    An `Interval` has an `estimate`, and the ends `low` and `high` of its 95% interval over seeds.
    """

    strategy: str
    standing: str | None
    """By the cost of the target: `first`, `level` (not significantly behind) or `behind`."""
    final: Interval
    """The score at the end of the budget."""
    versus_random: Interval | None
    """The final score less that of `random` with the same model, paired by seed."""
    cost_to_target: Interval
    """Infinite where the budget does not reach the target."""
    net_benefit: Interval | None
    """Utility gained less money spent, at the end of the budget."""
    best_stop: float | None
    """The spend at which the mean net benefit peaks."""
    best_net_benefit: Interval | None
    money: list[float] = field(repr=False)
    curve: list[Interval] = field(repr=False)
    """The mean score at each amount of `money`."""
    costs: dict[str, dict[str, float]] = field(repr=False)
    """The mean run's work by type of cost, in counts and money."""
    cpu_seconds: dict[str, float] = field(repr=False, compare=False)
    audit: AuditOutcome | None = None
    recall_test: SearchOutcome | None = None
    model: str = ""
    """The model's name, if the models were given by name."""
    fine_tuned: Interval | None = None
    """The score of a transformer that was fine-tuned on the labels, if that was asked for."""
    fine_tuned_versus_random: Interval | None = None
    """That less the same on the labels of `random`, paired by seed."""

    @property
    def name(self) -> str:
        """What reports call it."""
        return Arm(self.strategy, self.model).name


@dataclass(frozen=True)
class Comparison:
    """The `outcomes` of the strategies under one pay model and utility, best first."""

    pay: str
    utility: str
    budget: float
    target: float
    outcomes: list[Outcome]

    @property
    def title(self) -> str:
        """The pay, budget and utility in words."""
        unit, rate = self.pay.split(":")
        title = f"Paid {rate} per {unit}, budget {self.budget:g}"
        return f"{title}, utility {self.utility}" if self.utility else title


@dataclass(frozen=True)
class PolicyScore:
    """How one policy for choosing sources did at one budget."""

    policy: str
    score: Interval
    versus_evsi: Interval | None
    """Its score less that of `evsi`, paired by seed."""
    answers: dict[str, float]
    """The mean number bought from each source."""
    money: dict[str, float]
    """The mean amount paid to each source."""


@dataclass(frozen=True)
class Mix:
    """What each policy bought from the sources with one budget. `evsi` comes first."""

    budget: float
    policies: list[PolicyScore]


@dataclass(frozen=True)
class Summary:
    """What was simulated and what came of it: all that the reports show."""

    name: str
    task: str
    goal: str
    metric: str
    """The score that the curves and targets are in."""
    uses: float | None
    """Given only where the utility is the user's own, so that a net benefit is money."""
    pool_items: int
    test_items: int
    seeds: list[int]
    notes: list[str]
    """What was changed or assumed in the data."""
    budgets: list[float]
    comparisons: list[Comparison]
    """The strategies under each utility and pay model. It is empty if sources were given."""
    mixes: list[Mix]
    """If sources were given, the policies at each of the `budgets`."""

    def to_dict(self, *, timings: bool = False) -> dict[str, Any]:
        """The results as JSON values.

        Args:
            timings: Whether to add CPU seconds, which alone vary between equal calls.

        Returns:
            A dict with the keys of the attributes, and `None` in place of an infinity.
        """
        found = {each.name: _to_json(getattr(self, each.name)) for each in fields(Summary)}
        for comparison in () if timings else found["comparisons"]:
            for outcome in comparison["outcomes"]:
                del outcome["cpu_seconds"]
        return found


@dataclass(frozen=True)
class Scenario:
    """One pay model and utility, with each arm's runs in the order of the seeds."""

    config: RunConfig
    """What the arms have in common."""
    utility: str
    metric: str
    score_range: tuple[float, float]
    """The worst and the best that a score can be."""
    arms: dict[str, Arm]
    runs: dict[str, list[Run]] = field(repr=False)

    def comparison(self, target: float | None, uses: float | None) -> Comparison:
        """The strategies' learning curves. The default target is the final score of `random`."""
        runs, arms, metric = self.runs, self.arms, self.metric
        finals = {name: curves.final_scores(each, metric) for name, each in runs.items()}
        randoms = {arm.model: finals[name] for name, arm in arms.items() if arm.random}
        random_runs = {arm.model: runs[name] for name, arm in arms.items() if arm.random}
        weakest = min((randoms or finals).values(), key=lambda scores: scores.mean())
        targets = weakest if target is None else np.array([target])
        costs = {name: curves.cost_to_reach(each, targets, metric) for name, each in runs.items()}
        order = sorted(runs, key=lambda name: (costs[name].estimate, -finals[name].mean()))
        best = order[0]

        def standing(name: str) -> str | None:
            if len(runs[name]) < 2 or len(runs) < 2:
                return None
            if name == best:
                return "first"
            if 0 < costs[best].estimate < math.inf:
                gap = curves.cost_difference(runs[name], runs[best], targets, metric)
            else:
                gap = paired_interval(finals[name], finals[best])
            return "level" if gap.contains_zero else "behind"

        def outcome(name: str) -> Outcome:
            arm, own = arms[name], runs[name]
            money = curves.money_grid(own, _CURVE_STEPS)
            baseline = None if arm.random else randoms.get(arm.model)
            net = None if uses is None else curves.net_benefit(own, money, uses)
            peak = 0 if net is None else int(net.mean(axis=0).argmax())
            tuned, tuned_baseline = (
                [run.fine_tuned[metric] for run in each if run.fine_tuned]
                for each in (own, [] if arm.random else random_runs.get(arm.model, []))
            )
            return Outcome(
                strategy=arm.strategy,
                model=arm.model,
                standing=standing(name),
                final=self._mean_score(finals[name]),
                versus_random=None if baseline is None else paired_interval(finals[name], baseline),
                cost_to_target=costs[name],
                net_benefit=None if net is None else mean_interval(net[:, -1]),
                best_stop=None if net is None else float(money[peak]),
                best_net_benefit=None if net is None else mean_interval(net[:, peak]),
                money=money.tolist(),
                curve=list(map(self._mean_score, curves.scores_at(own, money, metric).T)),
                costs=_mean_costs(own),
                cpu_seconds=_means(
                    [{kind: run.seconds[kind] for kind in COMPUTING} for run in own]
                ),
                audit=_audit_outcome(own, metric),
                recall_test=_search_outcome(own, float(targets.mean())),
                fine_tuned=self._mean_score(tuned) if tuned else None,
                fine_tuned_versus_random=paired_interval(tuned, tuned_baseline)
                if tuned_baseline
                else None,
            )

        return Comparison(
            pay=f"{self.config.pay.unit}:{self.config.pay.rate}",
            utility=self.utility,
            budget=self.config.budget or math.inf,
            target=float(targets.mean()),
            outcomes=list(map(outcome, order)),
        )

    def mixes(self) -> list[Mix]:
        """The policies for choosing sources, at each checkpoint."""
        return [
            Mix(budget, [self._policy_score(policy, at) for policy in self.runs])
            for at, budget in enumerate(self.config.checkpoints)
        ]

    def scores(self, arm: str, checkpoint: int) -> list[float]:
        """An arm's score with each seed, at the checkpoint in that position."""
        return [run.points[checkpoint].scores[self.metric] for run in self.runs[arm]]

    def _policy_score(self, policy: str, at: int) -> PolicyScore:
        own, evsi = self.scores(policy, at), self.scores(EVSI_POLICY, at)
        bought = [run.purchases[: run.points[at].bought] for run in self.runs[policy]]
        costs = {
            name: [[each.cost for each in run if each.source == name] for run in bought]
            for name in self.config.sources or ()
        }
        return PolicyScore(
            policy=policy,
            score=self._mean_score(own),
            versus_evsi=None if policy == EVSI_POLICY else paired_interval(own, evsi),
            answers={name: float(np.mean(list(map(len, each)))) for name, each in costs.items()},
            money={name: float(np.mean(list(map(sum, each)))) for name, each in costs.items()},
        )

    def _mean_score(self, by_seed: ArrayLike) -> Interval:
        found = mean_interval(by_seed)
        return found.within(*self.score_range) if np.size(by_seed) > 1 else found


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def _mean_costs(runs: Sequence[Run]) -> dict[str, dict[str, float]]:
    def costs(run: Run) -> dict[str, dict[str, float]]:
        rounds = len({purchase.round for purchase in run.purchases})
        predictions = len(run.points) * run.test_units
        return {
            "labels": {"count": len(run.purchases), "money": run.points[-1].spent},
            "choosing": {"count": rounds},
            "training": {"count": rounds},
            "evaluations": {"count": predictions},
            "output selection": {"count": predictions},
            "assessment": {"count": len(run.points), "money": run.test_price},
        }

    by_run = [costs(run) for run in runs]
    return {kind: _means([each[kind] for each in by_run]) for kind in by_run[0]}


def _audit_outcome(runs: Sequence[Run], metric: str) -> AuditOutcome | None:
    rows = [
        {
            "estimate": audit["value"],
            "truth": audit["truth"],
            "width": audit["high"] - audit["low"],
            "held": audit["low"] <= audit["truth"] <= audit["high"],
            "cost": audit["cost"],
        }
        for audit in (run.audited[metric] for run in runs if run.audited)
    ]
    return AuditOutcome(**_means(rows)) if rows else None


def _search_outcome(runs: Sequence[Run], target: float) -> SearchOutcome | None:
    firsts = (next((p for p in run.points if p.scores.get("met")), None) for run in runs)
    if not (points := [point for point in firsts if point is not None]):
        return None
    recalls = [point.scores["recall"] for point in points]
    return SearchOutcome(
        cost=mean_interval([point.spent for point in points]),
        recall=mean_interval(recalls).within(0, 1),
        stopped=len(points),
        missed=sum(recall < target - 1e-12 for recall in recalls),
    )


def _to_json(value: Any) -> Any:
    if isinstance(value, Interval):
        return _to_json(value._asdict())
    if is_dataclass(value):
        return _to_json(vars(value))
    if isinstance(value, dict):
        return {name: _to_json(part) for name, part in value.items()}
    if isinstance(value, list):
        return [_to_json(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
