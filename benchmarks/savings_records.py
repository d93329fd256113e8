"""Untidy tables, prose beside an amount, and texts whose class is not their topic.

python -m benchmarks.savings_records tables            # protocol M
python -m benchmarks.savings_records prose --seeds 0 1
python -m benchmarks.savings_records tone --cases stance --labels 400

Constants were chosen on seeds from 100.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import labelworth as lw
from benchmarks import datasets
from benchmarks.savings_answers import numbers, several
from benchmarks.savings_classification import table
from labelworth.features.encoders.defaults import DEFAULT_MODELS
from labelworth.features.encoders.resolve import resolve_encoder
from labelworth.simulation.dataset import GoldSet
from labelworth.tasks import make_task

SENTENCE_ENCODER = DEFAULT_MODELS["text"][0]
WAYS: list[str] = []
"""The ways to compare, if not all."""
DEFECTS = ("clean", "noise", "skew", "sentinels")


def score(learner: lw.Learner, data: GoldSet) -> float:
    """In percent: accuracy, micro F1 for several labels, or R squared for numbers."""
    pairs = list(zip(learner.predict(data.test_items), data.test_gold, strict=True))
    if data.answer == "number":
        return 100 * (1 - np.mean([(a - b) ** 2 for a, b in pairs]) / np.var(data.test_gold))
    if data.answer == "several":
        shared = sum(len(set(a) & set(b)) for a, b in pairs)
        return 200 * shared / sum(len(a) + len(b) for a, b in pairs)
    return 100 * np.mean([a == b for a, b in pairs])


def label_up_to(size: int, learner: lw.Learner, data: GoldSet, least: int = 5) -> None:
    """Teach the learner's queries, in batches of a tenth of the labels in hand or else `least`."""
    while (have := len(learner.labelled)) < size:
        queries = learner.query(min(max(have // 10, least), size - have))
        learner.teach_all({query.index: data.gold[query.index] for query in queries})


def curve(data: GoldSet, marks: Sequence[int], seed: int, **options: Any) -> list[float]:
    """The score at each number of labels. A batch is a tenth of those in hand, and at least ten."""
    learner = lw.Learner(
        data.items, data.task, data.labels, answer=data.answer, seed=seed, **options
    )
    scores = []
    for mark in marks:
        label_up_to(mark, learner, data, least=10)
        scores.append(score(learner, data))
    return scores


def spoiled(name: str, defect: str, seed: int) -> GoldSet:
    """A table of protocol C with one defect in its columns of numbers."""
    data, rng = datasets.classification(name, seed), np.random.default_rng(seed)
    frame = pd.concat([pd.DataFrame(data.items), pd.DataFrame(data.test_items)], ignore_index=True)
    frame = frame.rename(columns=str)
    own = frame.select_dtypes("number").astype(float)
    if defect == "noise":
        frame = frame.join(pd.DataFrame(rng.normal(size=(len(frame), 40))).add_prefix("noise "))
    elif defect == "skew":
        frame[own.columns] = np.exp(2 * ((own - own.mean()) / own.std()).fillna(0))
    elif defect == "sentinels":
        frame[own.columns] = own.mask(rng.random(own.shape) < 0.01, -9999)
    pool = len(data.gold)
    return replace(data, items=frame[:pool], test_items=frame[pool:], utility=None)


def forest_error(data: GoldSet, labels: int, seed: int) -> float:
    """The error in percent of scikit-learn's random forest on random labels."""
    both = pd.get_dummies(pd.concat([data.items, data.test_items])).to_numpy(float).clip(max=1e30)
    chosen = np.random.default_rng(seed).permutation(len(data.gold))[:labels]
    forest = RandomForestClassifier(random_state=seed).fit(
        both[chosen], np.array(data.gold)[chosen]
    )
    return 100 * (1 - forest.score(both[len(data.gold) :], data.test_gold))


def tables(cases: Sequence[str], marks: Sequence[int], seeds: Sequence[int]) -> None:
    labels, rows = (marks or [200])[-1], []
    for name in cases or ("digits", "satimage", "cancer", "german"):
        rows.append([name])
        for defect in DEFECTS:
            splits = [(spoiled(name, defect, seed), seed) for seed in seeds]
            ours = np.mean([100 - curve(data, [labels], seed)[0] for data, seed in splits])
            forest = np.mean([forest_error(data, labels, seed) for data, seed in splits])
            rows[-1].append(f"{ours:.1f} / {forest:.1f} = {ours / forest:.2f}")
        clean = [(spoiled(name, "clean", seed), seed) for seed in seeds]
        rows[-1].append(f"{np.mean([forest_error(x, len(x.gold), seed) for x, seed in clean]):.1f}")
    header = ["Table", *DEFECTS, "The forest on the whole clean pool"]
    table(f"Errors at {labels} labels, ours / the forest's", header, rows)


def with_amounts(seed: int) -> GoldSet:
    """Protocol C's intents, of which every third is "escalate" above a made-up amount."""
    data, rng = datasets.classification("banking", seed), np.random.default_rng(seed)
    escalated = set(data.labels[::3])

    def records(texts: list[str], gold: list[str]) -> tuple[list[Any], list[str]]:
        amounts = rng.lognormal(4, 1.5, len(texts)).round(2).tolist()
        rows = [{"message": x, "amount": y} for x, y in zip(texts, amounts, strict=True)]
        pairs = zip(gold, amounts, strict=True)
        return rows, ["escalate" if x in escalated and y > 100 else x for x, y in pairs]

    parts = *records(data.items, data.gold), *records(data.test_items, data.test_gold)
    return GoldSet("table", [*data.labels, "escalate"], *parts)


def logistic_curve(data: GoldSet, marks: Sequence[int], seed: int) -> list[float]:
    """Logistic regression on the sentence vectors and the log amount, with labels by margin."""
    rows, size = pd.DataFrame([*data.items, *data.test_items]), len(data.gold)
    encoder = resolve_encoder(SENTENCE_ENCODER, make_task("text", data.labels), [])
    vectors, amounts = encoder.encode(list(rows["message"])), np.log(rows["amount"].to_numpy())
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    features = np.column_stack([vectors, (amounts - amounts.mean()) / amounts.std() / 2])
    gold, chosen = np.array(data.gold), list(np.random.default_rng(seed).permutation(size)[:30])
    scores = []
    while True:
        model = LogisticRegression(C=100, max_iter=300).fit(features[chosen], gold[chosen])
        if len(chosen) >= marks[len(scores)]:
            scores.append(100 * model.score(features[size:], data.test_gold))
            if len(scores) == len(marks):
                return scores
        margins = np.diff(np.sort(model.predict_proba(features[:size]))[:, -2:])[:, 0]
        margins[chosen] = np.inf
        count = min(max(len(chosen) // 10, 10), marks[len(scores)] - len(chosen))
        chosen += list(np.argsort(margins)[:count])


def compare(
    title: str,
    make: Callable[[int], GoldSet],
    ways: dict[str, Callable[..., list[float]]],
    marks: Sequence[int],
    seeds: Sequence[int],
) -> None:
    rows = []
    for name in WAYS or ways:
        way = ways[name]
        scores = np.mean([way(make(seed), marks, seed) for seed in seeds], axis=0)
        rows.append([name, *(f"{each:.1f}" for each in scores)])
    table(title, ["Labels", *map(str, marks)], rows)


def using(**options: Any) -> Callable[..., list[float]]:
    return lambda *arguments: curve(*arguments, **options)


def prose(cases: Sequence[str], marks: Sequence[int], seeds: Sequence[int]) -> None:
    ways = {"auto": using(embeddings="auto"), "none": using(), "logistic": logistic_curve}
    compare("Prose and an amount", with_amounts, ways, marks or (100, 200, 400), seeds)


def _reviews(seed: int) -> GoldSet:
    rows = datasets.csv_rows("crowd_llm_cebab/items.csv")
    names = {"1": "negative", "2": "negative", "3": "neutral", "4": "positive", "5": "positive"}
    # The same reviews for every seed, so that they are encoded once.
    rows = [row for row in rows if row["stars_majority"] in names]
    rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:5200]]
    originals = np.random.default_rng(seed).permutation(sorted({x["original_id"] for x in rows}))
    held = set(originals[: len(originals) * 3 // 13])
    parts = []
    for part in ([x for x in rows if (x["original_id"] in held) == test] for test in (False, True)):
        parts += [x["text"] for x in part], [names[x["stars_majority"]] for x in part]
    return GoldSet("text", ["negative", "neutral", "positive"], *parts)


def _split(data: GoldSet, seed: int) -> GoldSet:
    data = data.sample(5200, 0).sample(None, seed)
    held = min(1200, len(data.gold) // 3)
    parts = data.items[held:], data.gold[held:], data.items[:held], data.gold[:held]
    return GoldSet("text", data.labels, *parts, answer=data.answer)


def texts(name: str, seed: int) -> GoldSet:
    """Protocol T's pool of up to 4,000 and test of up to 1,200, or a task of another protocol."""
    if name == "reviews":
        return _reviews(seed)
    if name == "politeness":
        return _split(datasets.whole(name), seed)
    if name in ("nlupp", "goemotions", "emobank"):
        return _split(numbers(name) if name == "emobank" else several(name)[0], seed)
    return datasets.classification(name, seed)


def tone(cases: Sequence[str], marks: Sequence[int], seeds: Sequence[int]) -> None:
    ways = {"auto": using(embeddings="auto"), "one-encoder": using(embeddings=SENTENCE_ENCODER)}
    ways["random"] = using(embeddings="auto", strategy="random")
    for name in cases or ("politeness", "stance", "reviews"):
        compare(
            name, lambda seed, name=name: texts(name, seed), ways, marks or (100, 400, 1200), seeds
        )


def main() -> None:
    parts = {"tables": tables, "prose": prose, "tone": tone}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cases", nargs="+", default=[])
    parser.add_argument("--labels", nargs="+", type=int, default=[])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--ways", nargs="+", default=[], help="such as auto or one-encoder")
    arguments = parser.parse_args()
    WAYS.extend(arguments.ways)
    datasets.data_folder()
    parts[arguments.part](arguments.cases, arguments.labels, arguments.seeds)


if __name__ == "__main__":
    main()
