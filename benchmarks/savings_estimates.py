"""Protocol E: 200 exact labels in five rounds, for a share, a mean or a difference.

python -m benchmarks.savings_estimates [--runs N] [--first-seed N] [TASK ...]

A task is DATA/FIGURE or DATA/FIGURE/CASE, such as stance/difference/useless. The peer is PPI++,
from ppi-python. It samples single items, also where we sample clusters.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import labelworth as lw
from benchmarks import recorded
from benchmarks.datasets import csv_rows
from labelworth.arrays import BoolArray, FloatArray

LABELS, ROUNDS, PEER_RUNS = 200, 5, 2000
MAIN = [
    f"{data}/{figure}" for data in ("politeness", "stance") for figure in ("share", "difference")
]
MAIN.append("sentiment/mean")
OTHERS = ["reviews/mean", "stance/share/useless", "stance/difference/one-group"]
OTHERS += ["sentiment/mean/clusters", "stance/share/clusters"]


@dataclass(frozen=True)
class Data:
    texts: list[str]
    gold: list[Any]
    said: list[Any]
    confidences: list[Any]
    wanted: str | None
    smaller: BoolArray
    clusters: list[Any] | None = None

    def numbers(self, labels: list[Any]) -> FloatArray:
        return np.array([x if self.wanted is None else x == self.wanted for x in labels], float)


def _longest_fifth(texts: list[str]) -> BoolArray:
    lengths = np.array([len(text) for text in texts])
    return lengths > np.quantile(lengths, 0.8)


def load(name: str, judge: str) -> Data:
    if name == "sentiment":
        rows = csv_rows("llm_sentiment_scores/sentiment.csv")
        texts = [row["phrase"] for row in rows]
        columns = ([float(row[c]) for row in rows] for c in ("Y", "Yhat (GPT4o)", "confidence"))
        data = Data(texts, *columns, None, _longest_fifth(texts))
    elif name == "reviews":
        texts, gold, answers = recorded.reviews()
        said = {x[0]: float(x[1]) for x in answers if x[2] == "model"}
        columns = list(map(float, gold)), [said[at] for at in range(len(gold))], [None] * len(gold)
        data = Data(texts, *columns, None, _longest_fifth(texts))
    else:
        texts, gold, answers = getattr(recorded, name)()
        said, sure = [answer[1] for answer in answers], [answer[4] for answer in answers]
        asks = np.array([bool(re.search("(?i)(could|would|can) you", text)) for text in texts])
        rest = ("polite", asks) if name == "politeness" else ("agrees", _longest_fifth(texts))
        data = Data(texts, gold, said, sure, *rest)
    if judge == "clusters":  # Of 1 to 15 items, mostly alike in their label and the judge's error.
        rng, truth = np.random.default_rng(0), data.numbers(data.gold)
        noise = rng.normal(0, truth.std() / 2, len(texts))
        order = np.argsort(2 * truth - data.numbers(data.said) + noise)
        runs = np.repeat(np.arange(len(texts)), rng.integers(1, 16, len(texts)))
        return replace(data, clusters=runs[np.argsort(order)].tolist())
    if judge == "useless":
        order = np.random.default_rng(0).permutation(len(texts))
        return replace(data, said=[data.said[at] for at in order])
    if judge == "one-group":  # There it gives the wanted label to all others, and withholds it.
        other = next(label for label in data.gold if label != data.wanted)
        flipped = [other if label == data.wanted else data.wanted for label in data.said]
        return replace(data, said=np.where(data.smaller, flipped, data.said).tolist())
    return data


def ours(data: Data, difference: bool, seeds: range) -> Iterator[tuple[float, float, float]]:
    """One learner serves every run, since only its sample and its exact labels differ."""
    sources = {"judge": lw.Source(lw.PerItem(0), accuracy=0.75), "person": lw.Source(lw.PerItem(1))}
    learner = lw.Learner(
        data.texts,
        "text",
        None if data.wanted is None else sorted(set(data.gold)),
        answer="number" if data.wanted is None else "one",
        sources=sources,
        goal="estimate",
        wanted=data.wanted,
        groups=data.smaller if difference else None,
        clusters=data.clusters,
    )
    for index, (answer, sure) in enumerate(zip(data.said, data.confidences, strict=True)):
        learner.observe(index, answer, "judge", confidence=sure)
    for seed in seeds:
        learner.survey.seed, learner.survey.rounds = seed, []
        for index in learner.labelled:
            learner.withhold(index)
        for _ in range(ROUNDS):
            learner.teach_all(
                {q.index: data.gold[q.index] for q in learner.query(LABELS // ROUNDS)}
            )
        found = learner.estimate(True, False) if difference else learner.estimate()
        yield found.value, found.low, found.high


def peer(data: Data, said: FloatArray, difference: bool) -> Iterator[tuple[float, float, float]]:
    """PPI++ on a random sample; for a difference, with half of the labels in each group."""
    from ppi_py import ppi_mean_ci

    truth, rng = data.numbers(data.gold), np.random.default_rng(0)
    strata = [data.smaller, ~data.smaller] if difference else [np.ones(len(truth), bool)]
    for _ in range(PEER_RUNS):
        ends = []
        for stratum in strata:
            drawn, rest = np.split(
                rng.permutation(np.flatnonzero(stratum)), [LABELS // len(strata)]
            )
            ends.append(np.ravel(ppi_mean_ci(truth[drawn], said[drawn], said[rest], alpha=0.05)))
        value = float(np.mean(ends, axis=1) @ [1, -1][: len(ends)])
        margin = float(np.linalg.norm(np.diff(ends))) / 2
        yield value, value - margin, value + margin


def measure(task: str, seeds: range) -> float:
    """Print the task's row, and return what one of our labels is worth in PPI++'s."""
    name, figure, judge = [*task.split("/"), "recorded"][:3]
    data, difference = load(name, judge), figure == "difference"
    values, said = data.numbers(data.gold), data.numbers(data.said)
    truth = (
        values[data.smaller].mean() - values[~data.smaller].mean() if difference else values.mean()
    )

    def scored(runs: Iterator[tuple[float, float, float]]) -> tuple[float, float, float]:
        value, low, high = np.array(list(runs)).T
        held = (low <= truth) & (truth <= high)
        return float(np.mean((value - truth) ** 2)), float(held.mean()), float(np.mean(high - low))

    # The peer gets the judge's answers, or those weighted by its confidence, whichever does better.
    forms = [said] if data.wanted is None else [said, 0.5 + (said - 0.5) * data.confidences]
    best = max(forms, key=lambda form: np.corrcoef(form, values)[0, 1] ** 2)
    theirs, own = scored(peer(data, best, difference)), scored(ours(data, difference, seeds))
    print(
        f"| {task} | {theirs[0] / own[0]:.2f} | {own[1]:.1%} | {own[2]:.3f} "
        f"| {theirs[1]:.1%} | {theirs[2]:.3f} |",
        flush=True,
    )
    return theirs[0] / own[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=MAIN + OTHERS)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    print("| Task | Worth, in PPI++ labels | Held | Width | PPI++ held | PPI++ width |")
    print("| --- " * 6 + "|")
    with threadpool_limits(1):
        worth = {task: measure(task, seeds) for task in arguments.tasks}
    if main_ones := [worth[task] for task in MAIN if task in worth]:
        print(f"Geometric mean with the recorded judge: {np.exp(np.log(main_ones).mean()):.2f}")


if __name__ == "__main__":
    main()
