"""Several labels and numbers: `python -m benchmarks.savings_answers [DATA SET ...]`.

Each seed holds out a third of the items. Every strategy's labels train the same model.
"""

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import labelworth as lw
from benchmarks import datasets, regression_peers
from labelworth.simulation.curves import mean_interval
from labelworth.simulation.dataset import GoldSet

SEEDS = range(5)
SEVERAL = ("nlupp", "goemotions")
NUMBERS = {
    "abalone": ("regression_abalone/abalone.csv", "table", "rings"),
    "wine": ("rating_wine/white.csv", "table", "quality"),
    "emobank": ("rating_emobank/emobank.csv", "text", "V"),
}

Curves = dict[str, list[list[float]]]
"""For each strategy, its figures after each round."""


def several(name: str) -> tuple[GoldSet, dict[str, str]]:
    """A data set with several labels, and their descriptions."""
    if name == "nlupp":
        folder = datasets.data_folder() / "multi_nlupp_banking"
        described = json.loads((folder / "descriptions.json").read_bytes())
        rows = [json.loads(line) for line in (folder / "banking.jsonl").read_bytes().splitlines()]
        names, pairs = list(described), [(row["text"], row.get("intents", [])) for row in rows]
    else:
        names = (datasets.data_folder() / "multi_goemotions/labels.txt").read_text("utf-8").split()
        described, comments = {}, datasets.comments("dev")
        pairs = [(text, [names[int(n)] for n in ids.split(",")]) for text, ids in comments]
    texts, gold = map(list, zip(*pairs, strict=True))
    return GoldSet("text", names, texts, gold, [], [], answer="several"), described


def numbers(name: str) -> GoldSet:
    """A data set with a number for each item."""
    path, task, column = NUMBERS[name]
    table = pd.read_csv(datasets.data_folder() / path, keep_default_na=False)
    items = list(table["text"]) if task == "text" else table.drop(columns=column)
    return GoldSet(task, None, items, list(table[column]), [], [], answer="number")


def labelling_rounds(
    learner: lw.Learner, data: GoldSet, strategy: str, rounds: int, batch: int
) -> Iterator[int]:
    """Start afresh, and buy labels round by round. It yields how many there are."""
    for index in learner.labelled:
        learner.unteach(index)
    learner.update()  # Or a peer would first see the columns as the last labels weighted them.
    known = np.full(len(learner), np.nan)
    for done in range(batch, rounds * batch + 1, batch):
        if strategy in regression_peers.PEERS:
            vectors = learner.model.kernel.pool.semantic.vectors.astype(float)
            chosen = regression_peers.choose(strategy, vectors, known, batch, learner.seed)
            known[chosen] = [data.gold[index] for index in chosen]
        else:
            learner.strategy = strategy
            chosen = [query.index for query in learner.query(batch)]
        for index in chosen:
            learner.teach(index, data.gold[index])
        yield done


def run_several(name: str, seed: int) -> Curves:
    """Micro F1 after 100 and 400 labels."""
    whole, described = several(name)
    data = whole.hold_out(seed)
    options: dict[str, Any] = {"embeddings": "auto", "descriptions": described, "seed": seed}
    learner = lw.Learner(data.items, "text", data.labels, answer="several", **options)

    def f1() -> float:
        pairs = list(zip(learner.predict(data.test_items), data.test_gold, strict=True))
        hits = sum(len(set(given) & set(true)) for given, true in pairs)
        return 200 * hits / sum(len(given) + len(true) for given, true in pairs)

    return {
        strategy: [
            [f1()] for n in labelling_rounds(learner, data, strategy, 40, 10) if n in (100, 400)
        ]
        for strategy in ("evsi", "margin", "random")
    }


def run_number(name: str, seed: int) -> Curves:
    """The squared error, and the share inside 90% intervals, after each five of 100 labels."""
    data = numbers(name).hold_out(seed)
    learner = lw.Learner(data.items, data.task, None, answer="number", embeddings="auto", seed=seed)
    test, truth = learner.task.check(data.test_items), np.array(data.test_gold)

    def figures() -> list[float]:
        beliefs = learner.predict_proba(test)
        low, high = learner.task.intervals(beliefs, 0.9).T
        return [np.mean((beliefs[:, 0] - truth) ** 2), np.mean((low <= truth) & (truth <= high))]

    return {
        strategy: [figures() for _ in labelling_rounds(learner, data, strategy, 20, 5)]
        for strategy in ("random", "evsi", "uncertainty", *regression_peers.PEERS)
    }


def measured(run: Callable[[str, int], Curves], name: str) -> dict[str, Any]:
    """For each strategy, seeds by rounds by figures. Finished seeds are kept."""
    found = []
    for seed in SEEDS:
        path = datasets.runs_folder() / f"answers-{name}-{seed}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(run(name, seed)))
        found.append(json.loads(path.read_text()))
    return {strategy: np.array([one[strategy] for one in found]) for strategy in found[0]}


def bracketed(values: Any, spec: str, shown: Callable[[Any], Any] = float) -> str:
    """A mean over seeds, with its 95% interval."""
    mean, low, high = (format(shown(figure), spec) for figure in mean_interval(values))
    return f"{mean} [{low}, {high}]"


def report_several(names: list[str]) -> None:
    print("| Data | Labels | EVSI | Margin | Random | EVSI less margin | EVSI less random |")
    print("| --- " * 7 + "|")
    for name in names:
        runs = measured(run_several, name)
        for at, count in enumerate((100, 400)):
            evsi, *rivals = (scores[:, at, 0] for scores in runs.values())
            cells = [f"{scores.mean():.1f}" for scores in (evsi, *rivals)]
            cells += [bracketed(evsi - scores, "+.1f") for scores in rivals]
            print(f"| {name} | {count} | {' | '.join(cells)} |", flush=True)


def report_numbers(names: list[str]) -> None:
    runs = {name: measured(run_number, name) for name in names}
    errors = {
        strategy: np.log([runs[name][strategy][:, :, 0].mean(axis=1) for name in names])
        for strategy in runs[names[0]]
    }
    print(f"\n| Strategy | {' | '.join(names)} | Geometric mean | EVSI's error over it |")
    print("| --- " * (len(names) + 3) + "|")
    for strategy, own in errors.items():
        shares, over = own - errors["random"], (errors["evsi"] - own).mean(axis=0)
        cells = [f"{np.exp(each.mean()):.3f}" for each in (*shares, shares)]
        cells.append("" if strategy == "evsi" else bracketed(over, ".3f", np.exp))
        print(f"| {strategy} | {' | '.join(cells)} |")
    print("\n| Data | EVSI's error over random's | Held, over all rounds | Held at 100 labels |")
    print("| --- " * 4 + "|")
    for name, shares in zip(names, errors["evsi"] - errors["random"], strict=True):
        held = runs[name]["evsi"][:, :, 1]
        share = bracketed(shares, ".3f", np.exp)
        print(f"| {name} | {share} | {held.mean():.1%} | {held[:, -1].mean():.1%} |")


def main(asked: list[str]) -> None:
    for report, known in ((report_several, SEVERAL), (report_numbers, NUMBERS)):
        if names := [name for name in known if name in asked or not asked]:
            report(names)


if __name__ == "__main__":
    main(sys.argv[1:])
