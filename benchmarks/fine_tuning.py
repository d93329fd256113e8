"""Protocol F: a transformer fine-tuned on bought labels. It needs the `torch` extra.

    python -m benchmarks.fine_tuning reviews:400 wnut:8000 --ways evsi random --seeds 0 1 2
    python -m benchmarks.fine_tuning reviews:1200 --ways half-random tuned-encoder
    python -m benchmarks.fine_tuning banking77:400 --ways advice
    python -m benchmarks.fine_tuning stance:1000 --ways language-model

A case is a data set and a budget: labels, or for entities words. Every run is kept as it finishes.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import labelworth as lw
from benchmarks import datasets, recorded, savings_images
from benchmarks.savings_records import texts
from labelworth.evaluation.scoring import Scorer, unit_probabilities
from labelworth.fine_tuning.comparison import paired_difference, score
from labelworth.fine_tuning.run import predict_as_tuned
from labelworth.fine_tuning.training import TRAINING_CONFIGS, TrainingConfig
from labelworth.simulation.dataset import GoldSet

CASES = (
    *("reviews:400", "reviews:1200", "politeness:1200", "wnut:8000", "ncbi:24000"),
    *("banking77:400", "goemotions:400", "grocery:486"),
)
SMALL_TESTS = {"grocery": 400, "banking77": 600, "goemotions": 600}
Results = dict[str, Any]
"""Arrays by name: the `order` of the labels bought, or a model's test probabilities."""


def split(name: str, seed: int) -> GoldSet:
    if name in datasets.ENTITIES:
        return datasets.words(name, seed)
    data = savings_images.split(name, seed) if name == "grocery" else texts(name, seed)
    if name not in SMALL_TESTS:
        return data
    test = replace(data, items=data.test_items, gold=data.test_gold).sample(SMALL_TESTS[name], 0)
    return replace(data, test_items=test.items, test_gold=test.gold)


def kept(name: str, compute: Callable[[], Results]) -> Results:
    path = datasets.runs_folder() / "fine-tuning" / f"{name}.npz"
    if not path.exists():
        started, found = time.process_time(), compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, seconds=time.process_time() - started, **found)
    return dict(np.load(path))


class Case:
    def __init__(self, case: str, seed: int) -> None:
        self.name, budget = case.split(":")
        self.budget, self.seed, self.data = int(budget), seed, split(self.name, seed)
        self.by_word, self.key = self.name in datasets.ENTITIES, f"{self.name}-{seed}-{budget}"
        self.task = self.data.make_task()
        self.prices = self.task.sizes(self.data.items) if self.by_word else np.ones(self.size)

    @property
    def size(self) -> int:
        return len(self.data.gold)

    def learner(self, order: Any, embeddings: Any = "auto", **options: Any) -> lw.Learner:
        data, pay = self.data, lw.PerWord(1) if self.by_word else None
        options |= {"answer": data.answer, "seed": self.seed, "embeddings": embeddings, "pay": pay}
        learner = lw.Learner(data.items, data.task, data.labels, **options)
        learner.teach_all({int(at): data.gold[at] for at in order})
        return learner

    def buy(self, learner: lw.Learner, order: Any) -> Results:
        """By EVSI, a tenth of the spend at a time, and at least 10 labels or 200 words."""
        order = list(order)
        while (left := self.budget - (spent := int(self.prices[order].sum()))) > 19 * self.by_word:
            step = min(max(spent // 10, 200 if self.by_word else 10), left)
            queries = learner.query(budget=step) if self.by_word else learner.query(step)
            learner.teach_all({query.index: self.data.gold[query.index] for query in queries})
            order += [query.index for query in queries]
        return {"order": order, "built-in": unit_probabilities(learner, self.data.test_items)}

    def picks(self) -> Results:
        return kept(f"{self.key}-picks", lambda: self.buy(self.learner([]), []))

    def _bought(self) -> Results:
        return {name: self.picks()[name] for name in ("order", "built-in")}

    def within(self, order: Any, share: float = 1) -> Any:
        return order[np.cumsum(self.prices[order]) <= share * self.budget]

    def tuned(self, order: Any) -> Results:
        learner = self.learner(order, "none")
        return {"tuned": predict_as_tuned(learner, self.data.test_items, None)}

    def terms(self, probabilities: Any) -> Any:
        scorer = Scorer.of_items(self.task, None, self.data.test_items, self.data.test_gold)
        return scorer.terms(*scorer.answers(probabilities))[self.task.usual_metric]

    def evsi(self) -> Results:
        return self._bought() | self.tuned(self.picks()["order"])

    def random(self, first: Any = ()) -> Results:
        order = np.random.default_rng(self.seed).permutation(self.size)
        return self.tuned(self.within(np.array(list(dict.fromkeys([*first, *order])))))

    def half_random(self) -> Results:
        return self.random(self.within(self.picks()["order"], 1 / 2))

    def all_layers(self) -> Results:
        """Only the embeddings are frozen, with the lower rate and the more steps usual for that."""
        config = TrainingConfig(frozen=0, learning_rate=5e-5, min_steps=150, usual_steps=330)
        with patch.dict(TRAINING_CONFIGS, text=config, words=config):
            return self.tuned(self.picks()["order"])

    def tuned_encoder(self) -> Results:
        """The encoder is tuned once, after a third of the budget."""
        first = self.within(self.picks()["order"], 1 / 3)
        encoder = lw.tune_encoder(self.learner(first, "none"), progress=lambda _: None)
        learner = self.learner(first, encoder)
        early = unit_probabilities(learner, self.data.test_items)
        found = self.buy(learner, first)
        return found | {"built-in at a third": early} | self.tuned(found["order"])

    def advice(self) -> Results:
        """`fine_tune` sees no test items, and so advises by its held-out labels."""
        return self._deployed(self.learner(self.picks()["order"]))

    def language_model(self) -> Results:
        """GPT-4o's recorded answer for every item of a pool of that size, and no exact label."""
        answered = getattr(recorded, self.name)()
        said = {text: x[1] for text, x in zip(answered.texts, answered.answers, strict=True)}
        self.data = self.data.sample(self.budget, self.seed)
        learner = self.learner([], sources={"model": lw.Source(lw.PerItem(0.01), accuracy=0.8)})
        for index, text in enumerate(self.data.items):
            learner.observe(index, said[text], "model")
        own = np.array([said[text] for text in self.data.test_items])[:, None] == self.data.labels
        return {"language model": 1.0 * own} | self._deployed(learner)

    def _deployed(self, learner: lw.Learner) -> Results:
        with tempfile.TemporaryDirectory() as folder:
            report = lw.fine_tune(learner, Path(folder, "model"), progress=lambda _: None)
            tuned = lw.load_model(report.folder).predict_proba(self.data.test_items)
        print(report)
        built_in = unit_probabilities(learner, self.data.test_items)
        found = {"built-in": built_in, "tuned": self.task.by_unit(tuned)}
        return found | {"advised": found[report.deploy]}


WAYS = ("evsi", "random", "half-random", "all-layers", "tuned-encoder", "advice", "language-model")


def report(name: str, seed: int, ways: list[str]) -> None:
    """Each score, and how far the first way's tuned model is ahead of it."""
    case, first = Case(name, seed), None
    for way in ways:
        found = kept(f"{case.key}-{way}", getattr(case, way.replace("-", "_")))
        terms = {model: case.terms(x) for model, x in found.items() if x.ndim == 2}
        first = terms["tuned"] if first is None else first
        for model, own in terms.items():
            lead = paired_difference(first, own, (0, 1), seed)[0]
            cells = [
                name,
                seed,
                way,
                model,
                f"{score(own):.1%}",
                f"{lead:+.1%}" * (own is not first),
            ]
            print("|", *(f"{x} |" for x in cells), f"{found['seconds']:.0f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS[:2])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for name in arguments.cases:
            report(name, seed, arguments.ways)


if __name__ == "__main__":
    main()
