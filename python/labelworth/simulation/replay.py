"""The replay loop: the production `Learner` queries, and simulated sources answer."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from labelworth.errors import InputError
from labelworth.evaluation.audit import auditable
from labelworth.evaluation.scoring import Scorer, believed_utility, unit_probabilities
from labelworth.goals import goal_class
from labelworth.learner import Learner, Query
from labelworth.pay import Pay
from labelworth.simulation.dataset import GoldSet, SimulatedAnswer
from labelworth.simulation.runs import COMPUTING, Measurement, Purchase, Run, RunConfig
from labelworth.tasks.base import Label, Task

_ROUNDING = 1 - 1e-9
"""Ten prices of 0.1 must count as having spent 1."""
_LEARNER_ARGUMENTS = (
    *("strategy", "seed", "sources", "goal", "wanted", "uses"),
    *("unit", "rank", "look_ahead", "model", "descriptions"),
)


def replay(data: GoldSet, config: RunConfig) -> Run:
    """Simulate one run, from no labels to the end of its budget or of the pool."""
    if config.budget is None and config.limit is None and not config.checkpoints:
        raise InputError("a run needs a budget or a limit on the number of labels")
    # The order of a threaded BLAS sum depends on the machine, and would change close choices.
    with threadpool_limits(1):
        return _Replay(data, config).run()


class _Oracle:
    """A simulated source: it gives its recorded answers, or else the gold label with noise.

    Answers are seeded by source and item, so that every strategy meets the same errors.
    """

    def __init__(
        self,
        task: Task,
        gold: Sequence[Label],
        *,
        pay: Pay,
        noise: float,
        seed: list[int],
        recorded: Sequence[Sequence[SimulatedAnswer]] | None = None,
    ) -> None:
        self.pay, self.spent = pay.with_default_time(task.default_time), 0.0
        self._task, self._gold, self._recorded = task, gold, recorded
        self._noise, self._seed = noise, seed

    def has_answer(self, index: int, repeat: int) -> bool:
        """Whether it can answer again, after `repeat` answers for this item."""
        return self._recorded is None or repeat < len(self._recorded[index])

    def answer(self, index: int, repeat: int = 0) -> SimulatedAnswer:
        if self._recorded is not None:
            answers = self._recorded[index]
            order = np.random.default_rng([*self._seed, index]).permutation(len(answers))
            return answers[int(order[repeat])]
        if not self._noise:
            return SimulatedAnswer(self._gold[index])
        rng = np.random.default_rng([*self._seed, index, repeat])
        return SimulatedAnswer(self._task.noisy(self._gold[index], self._noise, rng))


def _oracles(data: GoldSet, config: RunConfig) -> dict[str | None, _Oracle]:
    """An oracle for each source, by name. The default source has the name `None`."""
    task = data.make_task()
    if config.sources is None:
        seed = [config.seed, 2]
        return {None: _Oracle(task, data.gold, pay=config.pay, noise=config.noise, seed=seed)}
    return {
        name: _Oracle(
            task,
            data.gold,
            pay=source.pay,
            noise=1 - (source.accuracy or 1),
            seed=[config.seed, 3, position],
            recorded=data.recorded.get(name),
        )
        for position, (name, source) in enumerate(config.sources.items())
    }


class _Replay:
    def __init__(self, data: GoldSet, config: RunConfig) -> None:
        self.data, self.config = data, config
        self.task = task = data.make_task()
        self.goal = goal_class(config.goal)
        self.words = data.paid_words(data.items)
        self.oracles = _oracles(data, config)
        self.pay = config.pay.with_default_time(task.default_time)
        self.seconds = dict.fromkeys(COMPUTING, 0.0)
        self.purchases: list[Purchase] = []
        self.points: list[Measurement] = []
        self.repeats = Counter[tuple[str | None, int]]()
        self.round = 0

        # Without a test set, the pool's own labels are scored.
        self.test_items: Any = data.test_items if len(data.test_gold) else None
        scored = (
            (data.test_items, data.test_gold) if len(data.test_gold) else (data.items, data.gold)
        )
        self.scorer = Scorer.of_items(task, data.utility, *scored)
        with self._timed("training"):
            self.learner = Learner(
                data.items,
                task=data.task,
                answer=data.answer,
                labels=data.labels,
                utility=data.utility,
                pay=self.pay if config.sources is None else None,
                embeddings=config.embeddings.encoder if config.embeddings else "none",
                **{name: getattr(config, name) for name in _LEARNER_ARGUMENTS},
            )
        for name in data.recorded:
            for index in range(len(data.gold)):
                self._withdraw_if_exhausted(name, index)

    @property
    def spent(self) -> float:
        return math.fsum(oracle.spent for oracle in self.oracles.values())

    def run(self) -> Run:
        if self.config.checkpoints:
            self._spend_to_checkpoints()
        else:
            self._spend_budget()
        tested = self.test_items is not None
        test_words = self.data.paid_words(self.test_items) if tested else self.words[:0]
        return Run(
            dataset=self.data.name,
            settings=self.config.settings(),
            uses=float(self.learner.uses or 1),
            purchases=self.purchases,
            points=self.points,
            test_units=int(self.scorer.known.sum()) if tested else 0,
            test_price=float(self.pay.price(test_words).sum()),
            seconds=self.seconds,
            fine_tuned=self._fine_tuned_scores(),
            audited=self._audit(),
        )

    def _spend_budget(self) -> None:
        """Trace a learning curve, on which the score at any budget can be interpolated."""
        self._measure()
        while not self._finished() and self._run_round(self._top_of_ranking()):
            if self.round % self.config.assess_every == 0:
                self._measure()
        if self.points[-1].bought < len(self.purchases):
            self._measure()

    def _spend_to_checkpoints(self) -> None:
        """Measure at exact budgets. Where prices differ widely, an overrun would decide a lot."""
        rounds = max(self.config.rounds // len(self.config.checkpoints), 1)
        for budget in self.config.checkpoints:
            start = self.spent
            for done in range(1, rounds + 1):
                self._run_round(self._best_within(start + (budget - start) * done / rounds))
            # An item gets one answer in a round, so a small pool may have left money over.
            while self._run_round(self._best_within(budget)):
                pass
            self._measure()

    def _finished(self) -> bool:
        budget, limit = self.config.budget or math.inf, self.config.limit or math.inf
        return self.spent >= budget * _ROUNDING or len(self.purchases) >= limit

    def _top_of_ranking(self) -> Iterator[Query]:
        """The best queries, until the round's share of the budget has been paid for them.

        The last one may overrun the share, and the next round is that much shorter. Filling the
        share exactly would favour tiny items that the strategy did not choose.
        """
        config, until, count = self.config, math.inf, None
        if config.batch is None and config.budget is not None:
            share = config.budget / config.rounds
            until = share * (math.floor(self.spent / share / _ROUNDING) + 1)
            typical = float(self.pay.price(self.words.mean() if config.unit == "item" else 1))
            recent = [purchase.cost for purchase in self.purchases[-20:]] or [typical]
            wanted = math.ceil(_ROUNDING * (until - self.spent) / (np.mean(recent) or share))
        else:
            count = wanted = config.batch or math.ceil((config.limit or 1) / config.rounds)
        for query in islice(self.learner.ranking(wanted=max(1, wanted)), count):
            yield query
            if self.spent >= until * _ROUNDING or self._finished():
                return

    def _best_within(self, until: float) -> Iterator[Query]:
        """What the money up to `until` buys from the first source that has anything to offer."""
        left = max(until - self.spent, 0) + 1e-9 * until
        for source in self.config.source_order:
            if queries := self.learner.query(budget=left, source=source):
                yield from queries
                return

    def _run_round(self, queries: Iterable[Query]) -> bool:
        """Buy an answer to each query, and then train. Returns whether there was any query."""
        with self._timed("choosing"):
            answers = [(query, self._buy(query)) for query in queries]
        if not answers:
            return False
        with self._timed("training"):
            for query, (label, worker, confidence) in answers:
                if query.source is None:
                    self.learner.teach(query.index, label)
                    continue
                self.repeats[query.source, query.index] += 1
                self._withdraw_if_exhausted(query.source, query.index)
                if label is not None:
                    self.learner.observe(query.index, label, query.source, worker, confidence)
            self.learner.update()
        self.round += 1
        return True

    def _buy(self, query: Query) -> SimulatedAnswer:
        oracle, label_type = self.oracles[query.source], self.task.label_type
        answer = oracle.answer(query.index, self.repeats[query.source, query.index])
        positions = None if query.words is None else [int(at) for at in query.words]
        label = label_type.only(answer.label, positions)
        if label is not None:  # A recorded answer may leave blank the very words that were asked.
            words = label_type.paid_words(label, max(1, int(self.words[query.index])))
            corrections = label_type.corrections(label, query.suggestion) or 0
            cost = float(oracle.pay.price(words, corrections))
            oracle.spent += cost
            self.purchases.append(
                Purchase(
                    index=int(query.index),
                    positions=positions,
                    round=self.round,
                    value=None if query.value is None else float(query.value),
                    quoted=float(query.cost),
                    cost=cost,
                    words=words,
                    corrections=corrections,
                    source=query.source,
                )
            )
        return answer._replace(label=label)

    def _withdraw_if_exhausted(self, source: str, index: int) -> None:
        if not self.oracles[source].has_answer(index, self.repeats[source, index]):
            self.learner.decline(index, source)

    def _measure(self) -> None:
        scores = self._search_scores() if self.goal.tests_recall else self._model_scores()
        self.points.append(Measurement(self.spent, len(self.purchases), scores))

    def _model_scores(self) -> dict[str, float]:
        with self._timed("evaluations"):
            probabilities = unit_probabilities(self.learner, self.test_items)
        with self._timed("output selection"):
            answers = self.scorer.answers(probabilities)
        with self._timed("assessment"):
            believed = believed_utility(probabilities, self.scorer.utility)
            return self.scorer.scores(*answers) | {"believed": believed}

    def _fine_tuned_scores(self) -> dict[str, float]:
        if self.config.fine_tune is None:
            return {}
        from labelworth.fine_tuning.run import predict_as_tuned

        probabilities = predict_as_tuned(self.learner, self.test_items, self.config.fine_tune)
        return self.scorer.scores(*self.scorer.answers(probabilities))

    def _search_scores(self) -> dict[str, float]:
        """The share of the wanted items that is labelled so, and whether the recall test is met."""
        learner, wanted = self.learner, self.config.wanted
        labels = learner.copied_labels | learner.labelled
        found = [labels.get(at) == gold for at, gold in enumerate(self.data.gold) if gold == wanted]
        testable = self.goal.strategies is None or learner.strategy in self.goal.strategies
        met = testable and learner.recall_test(self.config.recall_target).met
        return {"recall": sum(found) / len(found), "met": float(met)}

    def _audit(self) -> dict[str, dict[str, float]]:
        """Audit some of the items that were not bought, and then all of them for the truth."""
        learner, size = self.learner, self.config.audit
        if not size or not len(auditable(learner, learner.near_copies())):
            return {}
        audit = learner.audit()
        price, drawn = audit.price_of_one(), audit.draw(size)
        for index in drawn:
            audit.record(index, self.oracles[None].answer(index).label)
        estimates = {metric: audit.estimate(metric) for metric in self.task.metrics}
        for index in drawn + audit.draw(len(learner)):
            audit.record(index, self.data.gold[index])
        return {
            metric: {"value": estimate.value, "low": estimate.low, "high": estimate.high}
            | {"truth": audit.estimate(metric).value, "cost": price * len(drawn)}
            for metric, estimate in estimates.items()
        }

    @contextmanager
    def _timed(self, kind: str) -> Iterator[None]:
        started = time.process_time()
        yield
        self.seconds[kind] += time.process_time() - started
