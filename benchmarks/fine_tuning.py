"""Protocol F: a transformer fine-tuned on bought labels. It needs the `torch` extra.

    python -m benchmarks.fine_tuning reviews:400 wnut:8000 --ways evsi random --seeds 0 1 2
    python -m benchmarks.fine_tuning reviews:400 --ways evsi half-random tuned-encoder
    python -m benchmarks.fine_tuning politeness:2000 uner:2000 --ways machine

A case is a data set and a budget: labels, or for entities words. For `machine` it is the pool's
size. Every run is kept as it finishes. Defaults were chosen on seeds from 100.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import labelworth as lw
from benchmarks import datasets, recorded, savings_images
from benchmarks.savings_classification import table
from benchmarks.savings_records import texts
from labelworth.evaluation.scoring import Scorer, unit_probabilities
from labelworth.fine_tuning.comparison import paired_difference, score
from labelworth.simulation.curves import paired_interval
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

    def buy(self, learner: lw.Learner, order: Any) -> Any:
        """By EVSI, a tenth of the spend at a time, and at least 10 labels or 200 words."""
        order = list(order)
        while (left := self.budget - (spent := int(self.prices[order].sum()))) > 19 * self.by_word:
            step = min(max(spent // 10, 200 if self.by_word else 10), left)
            queries = learner.query(budget=step) if self.by_word else learner.query(step)
            learner.teach_all({query.index: self.data.gold[query.index] for query in queries})
            order += [query.index for query in queries]
        return order

    def picks(self) -> Any:
        return kept(f"{self.key}-picks", lambda: {"order": self.buy(self.learner([]), [])})["order"]

    def within(self, order: Any, share: float = 1) -> Any:
        return order[np.cumsum(self.prices[order]) <= share * self.budget]

    def tuned(self, learner: lw.Learner, model: str | None = None) -> Results:
        """`fine_tune` sees no test items, and so advises by the labels that it holds out."""
        with tempfile.TemporaryDirectory() as folder:
            report = lw.fine_tune(learner, Path(folder, "model"), model=model)
            tuned = lw.load_model(report.folder).predict_proba(self.data.test_items)
        print(report)
        built_in = unit_probabilities(learner, self.data.test_items)
        found = {"tuned": self.task.by_unit(tuned), "built-in": built_in}
        return found | {"advised": found[report.deploy]}

    def terms(self, probabilities: Any) -> Any:
        scorer = Scorer.of_items(self.task, None, self.data.test_items, self.data.test_gold)
        return scorer.terms(*scorer.answers(probabilities))[self.task.usual_metric]

    def evsi(self) -> Results:
        return self.tuned(self.learner(self.picks()))

    def random(self, first: Any = ()) -> Results:
        order = np.random.default_rng(self.seed).permutation(self.size)
        order = np.array(list(dict.fromkeys([*first, *order])))
        return self.tuned(self.learner(self.within(order)))

    def half_random(self) -> Results:
        return self.random(self.within(self.picks(), 1 / 2))

    def distilled(self) -> Results:
        return self.tuned(self.learner(self.picks()), "distilbert/distilroberta-base")

    def tuned_encoder(self) -> Results:
        """The encoder is tuned once, after a third of the budget."""
        first = self.within(self.picks(), 1 / 3)
        learner = self.learner(first, lw.tune_encoder(self.learner(first, "none")))
        self.buy(learner, first)
        return self.tuned(learner)

    def machine(self) -> Results:
        """A machine's answer for every item of the pool, and no exact label."""
        self.data = data = self.data.sample(self.budget, self.seed)
        answer = tagged_by_bert if self.by_word else getattr(recorded, self.name)().answers_to
        learner = self.learner([], sources={"model": lw.Source(lw.PerItem(0.01))})
        for index, said in enumerate(answer(data.items)):
            learner.observe(index, said, "model")
        sizes = self.task.sizes(data.test_items)
        own = np.concatenate(list(map(self.task.encode, answer(data.test_items), sizes)))
        return self.tuned(learner) | {"machine": np.eye(self.task.width)[own]}


def tagged_by_bert(sentences: Sequence[Sequence[str]]) -> list[list[str]]:
    """People, organisations and places, by a model that was trained on CoNLL-2003's news."""
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    import transformers

    tagger = transformers.pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first")
    found = []
    for words in sentences:
        starts = np.cumsum([0, *(len(word) + 1 for word in words[:-1])])
        tags = ["O"] * len(words)
        for span in tagger(" ".join(words)):
            inside = np.flatnonzero((span["start"] <= starts) & (starts < span["end"]))
            for at in inside if span["entity_group"] != "MISC" else ():
                tags[at] = f"{'B' if at == inside[0] else 'I'}-{span['entity_group']}"
        found.append(tags)
    return found


WAYS = ("evsi", "random", "half-random", "distilled", "tuned-encoder", "machine")


def report(name: str, seeds: Sequence[int], ways: Sequence[str]) -> None:
    """Each model's mean score, and how far the first way's tuned model is ahead of it."""
    terms: dict[tuple[str, str], list[Any]] = {}
    for seed in seeds:
        case = Case(name, seed)
        for way in ways:
            found = kept(f"{case.key}-{way}", getattr(case, way.replace("-", "_")))
            for model in (model for model, x in found.items() if x.ndim == 2):
                terms.setdefault((way, model), []).append(case.terms(found[model]))
    first, rows = terms[ways[0], "tuned"], []
    for (way, model), own in terms.items():
        scores = np.array([score(each) for each in own])
        if len(seeds) > 1:
            lead = paired_interval([score(each) for each in first], scores)
        else:
            lead = paired_difference(first[0], own[0], (0, 1), seeds[0])[0]
        by_seed = " / ".join(f"{each:.1%}" for each in scores)
        rows.append([way, model, f"{scores.mean():.1%}", by_seed, f"{lead:+.1%}"])
    table(name, ["Labels", "Model", "Mean", "By seed", "The first row minus this"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS[:2])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    for name in arguments.cases:
        report(name, arguments.seeds, arguments.ways)


if __name__ == "__main__":
    main()
