"""The runs on which a default learner's probabilities and advice to stop are fitted and judged.

Each is recorded once, in the folder of runs, so that other constants can be tried on its arrays.
"""

from __future__ import annotations

import argparse
import pickle
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple
from unittest import mock

import numpy as np

import labelworth as lw
from benchmarks import datasets, recorded, savings_answers, savings_images
from labelworth.arrays import FloatArray, IntArray
from labelworth.evaluation.stopping import ModelRecord, PricedLabel
from labelworth.models import top_label
from labelworth.models.calibration import CALIBRATION
from labelworth.models.gp import heads
from labelworth.simulation.dataset import GoldSet

SIZES = (50, 100, 300)
EARLY_SIZES = (5, 15, 25)
POOL, LABELS = 1200, 400
ITEMS, ENCODED_ITEMS = 3000, 2000
"""The most in the pool and the test set together. The test set has at least two fifths of them."""
RARE_COST, HAND_OVER = 20, 0.2
_CUTS = {"wine": [6.5], "abalone": [6.5, 12.5]}
"""Where numbers are cut into classes."""
_SCREENINGS = {"adhd": ("ADHD", "label_abstract_screening"), "kitchenham": ("Kitchenham",)}

FITTED = (
    *("digits", "satimage", "german", "cancer", "sms", "screening", "banking", "banking77"),
    *("topics", "stance", "politeness", "banking+encoder", "banking77+encoder"),
    *("adhd", "emotions", "treats", "valence", "sms+shuffled"),
)
CALIBRATED = (
    *FITTED,
    *datasets.KEEL_TABLES,
    *("overlap", "praise", "transfers", "transfers+encoder", "kitchenham"),
    *("grocery+encoder", "clothing+encoder", "trashnet+encoder"),
    *("digits+noisy", "cancer+noisy", "segment+noisy", "sms+noisy", "banking+noisy"),
)
"""What the calibration is fitted on. The last ones have errors far from any boundary."""
LEFT_OUT = ("reviews", "wine", "abalone", "mood")
"""No constant of the calibration or of the advice was fitted to these."""


class Predictions(NamedTuple):
    """A model's softmax on the test set, and the arguments of its `fit_top_label`."""

    softmax: FloatArray
    arguments: tuple[FloatArray, FloatArray, IntArray, bool]
    plain: FloatArray
    """On the same labels, a softmax with one prior and no top-label calibration."""

    def calibrated(self) -> FloatArray:
        return top_label.fit_top_label(*self.arguments).apply(self.softmax.copy())


class Round(NamedTuple):
    """The state before a batch, and that batch with its values for one use."""

    labels: int
    loss: float
    decisions: IntArray
    record: ModelRecord
    batch: list[PricedLabel]
    promised: float
    halves: tuple[float, ...] = ()
    """The loss on each half of the test set."""


@dataclass
class Run:
    data: GoldSet
    truth: IntArray
    rounds: list[Round]
    predictions: dict[int, Predictions]


def options(description: str | None, cases: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=(description or "").splitlines()[0])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tasks", nargs="*", default=cases)
    return parser


def runs(case: str, arguments: argparse.Namespace) -> list[Run]:
    """A case is a data set and any of "+encoder", "+shuffled", "+noisy", "+rare", "+hand-over"."""
    found = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        path = datasets.runs_folder() / "defaults" / f"{case}_{seed}.pickle"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(_run(case, seed)))
        found.append(pickle.loads(path.read_bytes()))
    return found


@cache
def gold_set(name: str) -> GoldSet:
    """All of a data set of classes, with no test set."""
    if name in _SCREENINGS:
        pairs = [(text, str(int(kept))) for text, kept in datasets.abstracts(*_SCREENINGS[name])]
    elif name == "transfers":
        rows = datasets.csv_rows("banking77/train.csv")
        pairs = [(row["text"], str("transfer" in row["category"])) for row in rows]
    elif name == "praise":  # Admiration, gratitude or love, against all other comments.
        praise = {"0", "15", "18"}
        pairs = [(a, str(bool(praise & {*b.split(",")}))) for a, b in datasets.comments("dev")]
    elif name == "treats":
        rows = datasets.csv_rows("crowd_medical_treat/items.csv")
        pairs = [(row["sentence"], row["gold"]) for row in rows if row["gold"]]
    elif name == "valence":
        rows = datasets.csv_rows("rating_emobank/emobank.csv")
        pairs = [(row["text"], str(np.sign(float(row["V"]) - 3))) for row in rows]
    elif name == "emotions":
        pairs = datasets.comments("test")
        commonest = dict(Counter(label for _, label in pairs).most_common(7)[1:])
        pairs = [pair for pair in pairs if pair[1] in commonest]
    elif name == "reviews":
        pairs = list(zip(*recorded.reviews()[:2], strict=True))
    elif name == "mood":
        rows = datasets.csv_rows("llm_sentiment_scores/sentiment.csv")
        middle = np.median([float(row["Y"]) for row in rows])
        pairs = [(row["phrase"], "good" if float(row["Y"]) > middle else "bad") for row in rows]
    elif name == "overlap":  # Made up: a noisy number, cut at its 10th and 85th percentiles.
        rng = np.random.default_rng(0)
        table = rng.normal(size=(2400, 10)) + rng.normal(size=(2400, 1))
        number = table @ rng.normal(0.5, 1, size=10) + 3 * np.sin(table[:, 0])
        number += 0.7 * number.std() * rng.normal(size=len(table))
        gold = list(map(str, np.digitize(number, np.quantile(number, [0.1, 0.85]))))
        return GoldSet("table", sorted(set(gold)), table, gold, [], [], name=name)
    elif name in savings_images.MARKS:
        photos = savings_images.read(name)
        return GoldSet("image", photos.labels, photos.items, photos.truth, [], [], name=name)
    elif name in _CUTS:
        table = savings_answers.numbers(name)
        gold = list(map(str, np.digitize(table.gold, _CUTS[name])))
        return GoldSet("table", sorted(set(gold)), table.items, gold, [], [], name=name)
    else:
        return datasets.whole(name)
    items, gold = map(list, zip(*pairs, strict=True))
    return GoldSet("text", sorted(set(gold)), items, gold, [], [], name=name)


def case_data(case: str, seed: int) -> GoldSet:
    name, *changes = case.split("+")
    data = gold_set(name).sample(ENCODED_ITEMS if "encoder" in changes else ITEMS, 0)
    if "shuffled" in changes:
        data = replace(data, gold=np.random.default_rng(seed).permutation(data.gold).tolist())
    if "noisy" in changes:
        rng, task = np.random.default_rng(seed), data.make_task()
        data = replace(data, gold=[task.noisy(label, 0.1, rng) for label in data.gold])
    costs = 1 - np.eye(len(data.labels))
    if "rare" in changes:
        costs[np.argmin([data.gold.count(label) for label in data.labels])] *= RARE_COST
    utility = lw.Utility.from_costs(costs, data.labels)
    utility = utility.with_defer(HAND_OVER) if "hand-over" in changes else utility
    return replace(data, utility=utility).hold_out(seed, max(0.4, 1 - POOL / len(data.gold)))


def _run(case: str, seed: int) -> Run:
    data, encoder = case_data(case, seed), "auto" if "+encoder" in case else None
    settings = {"utility": data.utility, "seed": seed, "uses": 1, "embeddings": encoder}
    learner = lw.Learner(data.items, data.task, data.labels, **settings)
    model, gains = learner.model, learner.utility.matrix
    test = learner.task.check(data.test_items)
    run = Run(data, np.array([data.labels.index(label) for label in data.test_gold]), [], {})
    while True:
        with mock.patch.object(heads, "fit_top_label", wraps=heads.fit_top_label) as fit:
            learner.update()
        # Labels may change a table's features, so the test points are made again.
        means, count = model.posterior.means_at(model.kernel.points(test)), len(model.labels)
        softmax = model.calibration.probabilities(means)
        for size in (*EARLY_SIZES, *SIZES):
            if count >= size and size not in run.predictions:
                plain = _plain_softmax(model).probabilities(means)
                run.predictions[size] = Predictions(softmax, fit.call_args.args, plain)
        decided = learner.utility.decide(model.top_label.apply(softmax.copy()))
        losses = gains.max(axis=1)[run.truth] - gains[run.truth, decided]
        loss, halves = float(losses.mean()), (losses[::2].mean(), losses[1::2].mean())
        step = 5 if count < 50 else 10 if count < 100 else 25 if count < 200 else 50
        queries = learner.query(step if count < min(LABELS, len(learner) - step) else 0)
        batch = [PricedLabel(query.index, query.value, query.cost) for query in queries]
        promised = sum(query.calibrated_value for query in queries)
        decisions = learner.utility.decide(model.probabilities())
        record = ModelRecord.of(learner.task, model, learner.utility)
        run.rounds.append(Round(count, loss, decisions, record, batch, promised, halves))
        if not queries:
            return run
        learner.teach_all({query.index: data.gold[query.index] for query in queries})


def _plain_softmax(model: heads.GPClassifier) -> heads.calibration.SoftmaxCalibration:
    fitted = model.calibration, model.top_label
    items, classes = (np.array(list(each)) for each in (model.labels, model.labels.values()))
    with mock.patch.multiple(CALIBRATION, max_mixture_labels=0, separated_margin=-100):
        model._calibrate(model.posterior, items, classes)
    plain, (model.calibration, model.top_label) = model.calibration, fitted
    return plain
