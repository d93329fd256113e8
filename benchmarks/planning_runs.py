"""The EVSI runs on which sums, advice to stop and forecasts are fitted and judged.

Each is recorded once, in the folder of runs, with all that those figures are worked out from.
"""

from __future__ import annotations

import argparse
import json
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.default_runs import ENCODED_ITEMS, gold_set
from labelworth import Learner, PerItem, Utility
from labelworth.evaluation.forecast import learning_curve
from labelworth.evaluation.quality import pool_probabilities
from labelworth.evaluation.sampling import NEVER, Sample, draw, draw_weights
from labelworth.evaluation.scoring import Scorer, unit_probabilities
from labelworth.learner.selection import Selector
from labelworth.simulation.dataset import GoldSet
from labelworth.tasks.base import Task

Record = dict[str, Any]

_ROUNDS, _AUDITED = 24, {"items": 50, "words": 20}


@dataclass(frozen=True)
class Case:
    """A data set, how its labels are paid for, and the model's features."""

    data: str
    pay: str | None = None
    encoder: bool = False

    @property
    def title(self) -> str:
        return f"{self.data} per {self.pay}" if self.data == "ewt" else self.data

    @property
    def encoded(self) -> Case:
        return replace(self, encoder=True)

    @property
    def source(self) -> str:
        """Cases of one source are left out of a fit together."""
        return "banking" if self.data.startswith("banking") else self.data.removesuffix("-routed")


TEN = [*map(Case, datasets.CLASSIFICATION), *(Case("ewt", p) for p in datasets.TAGGING_BUDGETS)]
OTHERS = [
    *map(Case, ("german", "cancer", "topics", "banking77", "stance")),
    *(Case(name, "word") for name in ("french", "coptic", *datasets.ENTITIES)),
]
_ENCODED = ("sms", "banking", "banking-routed", "ewt", "banking77", "stance")
_TONES = ("politeness", "emotions", "mood", "reviews", "treats")
ENCODED = [case.encoded for case in (*TEN, *OTHERS) if case.data in (*_ENCODED, "wnut")]
ENCODED += [Case(name, encoder=True) for name in _TONES]


def records(description: str | None) -> dict[Case, list[Record]]:
    """Each case's runs, for the seeds that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=3, metavar="N")
    parser.add_argument("--tagging-seeds", type=int, default=1, metavar="N")
    given = parser.parse_args()
    return {
        case: [recorded(case, x) for x in range(given.tagging_seeds if case.pay else given.seeds)]
        for case in (*TEN, *OTHERS, *ENCODED)
    }


def recorded(case: Case, seed: int) -> Record:
    """One run, which is run unless the folder of runs has it."""
    name = f"{case.data}_{case.pay}_{case.encoder}_{seed}.json"
    path = datasets.runs_folder() / "planning" / name
    if not path.exists():
        with threadpool_limits(1):
            record = _RecordedRun(case, seed).run()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record))
    return json.loads(path.read_text())


def task_of(case: Case) -> tuple[Task, Utility]:
    """The task and the utility of a case's runs."""
    data = _data(case, 0)
    task = data.make_task()
    return task, task.align(data.utility)


def _data(case: Case, seed: int) -> GoldSet:
    if case.data in _TONES:
        return gold_set(case.data).sample(ENCODED_ITEMS, 0).hold_out(seed)
    if case.pay is None:
        return datasets.classification(case.data, seed)
    read = datasets.tagging if case.data in datasets.TREEBANKS else datasets.words
    data = read(case.data, 0).sample(1500, 0).sample(None, seed)
    kept = np.random.default_rng(0).permutation(len(data.test_gold))[:600]
    test = ([part[at] for at in kept] for part in (data.test_items, data.test_gold))
    return replace(data, **dict(zip(("test_items", "test_gold"), test, strict=True)))


class _RecordedRun:
    """200 items, or protocol T's budget. Values are for one use, and losses are of the utility."""

    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.data = case, _data(case, seed)
        data = self.data
        pay, self.budget = datasets.TAGGING_BUDGETS.get(case.pay, (PerItem(1), 200))
        options = {"embeddings": "auto"} if case.encoder else {}
        self.learner = Learner(
            data.items, data.task, data.labels, utility=data.utility, pay=pay, seed=seed, **options
        )
        self.learner.uses = 1
        task = self.learner.task
        self.scorer = Scorer.of_items(task, data.utility, data.test_items, data.test_gold)
        self.best = task.perfect_utility(self.scorer.truth, self.learner.utility)
        self.order: list[int] = []
        self.spent = 0.0

    def run(self) -> Record:
        rounds = self._go_on(self.budget / 4)
        record = {"quarter": len(rounds), "audited": self._audited_branch()}
        alone = learning_curve(self.learner, self.order, "utility", None, None)
        record["unaudited"] = {"slope": alone.slope, "believed": alone.loss}
        rounds += [*self._go_on(self.budget), self._measure()]
        size = len(pool_probabilities(self.learner)[0])
        task = self.learner.task
        record |= {"kind": task.label_type.kind, "classes": len(task.labels)}
        return record | {"pool": size, "rounds": rounds}

    def _measure(self) -> Record:
        answers = self.scorer.answers(unit_probabilities(self.learner, self.data.test_items))
        units = sum(
            len(self.learner.task.label_type.parts(self.data.gold[at])) for at in self.order
        )
        loss = self.best - self.scorer.scores(*answers)["utility"]
        return {"spent": self.spent, "units": units, "loss": loss, "bought": []}

    def _go_on(self, until: float, batch: int | None = None) -> list[Record]:
        rounds = []
        while self.spent < until:
            rounds.append(self._measure())
            # Claims are kept in place of calibrated values, so that other scalings can be tried.
            with mock.patch.object(Selector, "calibration") as calibration:
                if self.case.pay is None:
                    queries = self.learner.query(batch or (1 if len(self.order) < 40 else 5))
                else:
                    queries = self._spend((batch or 4) / 4 * self.budget / _ROUNDS)
            claims = (call.args for call in calibration().next.call_args_list)
            for query, (claim, evpi) in zip(queries, claims, strict=True):
                bought = {"index": query.index, "value": query.value, "cost": query.cost}
                bought |= {"claim": claim, "at_stake": evpi}
                rounds[-1]["bought"].append(bought | {"label": self.data.gold[query.index]})
                self._teach(query.index, query.cost)
        return rounds

    def _spend(self, money: float) -> list[Any]:
        queries = []
        for query in self.learner.ranking(10):
            queries.append(query)
            if sum(each.cost for each in queries) >= money:
                break
        return queries

    def _teach(self, index: int, cost: float) -> None:
        self.learner.teach(index, self.data.gold[index])
        self.order.append(index)
        self.spent += cost

    def _audited_branch(self) -> Record:
        """What a project would know here from an audit alone, and how it would then go on."""
        branch = deepcopy(self, {id(self.data): self.data})
        learner, task = branch.learner, branch.learner.task
        probabilities, offsets = pool_probabilities(learner)
        frame = ~np.isin(range(len(learner)), self.order)
        weights = draw_weights(task, probabilities, offsets, frame)
        rng = np.random.default_rng(learner.seed)
        draws = draw(weights, np.diff(offsets), _AUDITED[task.label_type.parts_are], rng)
        for each in draws:
            branch._teach(each.item, learner.suggest(each.item).cost)
        sample = Sample(draws, np.where(frame, NEVER, 0))
        curve = learning_curve(learner, branch.order, "utility", None, sample)
        found = curve.audit.estimate("utility")
        known = {
            "slope": curve.slope,
            "believed": curve.best - curve.audit.believed("utility"),
            "audit": [curve.best - end for end in (found.value, found.high, found.low)],
        }
        return known | {"rounds": [*branch._go_on(3 * branch.spent, batch=10), branch._measure()]}
