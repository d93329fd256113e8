"""Whether a tagger's confident words are right, and what handing over the others loses.

    python -m benchmarks.right_by_default.tagging [--seeds 2] [--tasks ewt wnut+encoder]

Each cell gives the figure at 20, 50, 100 and 300 sentences, as far as the pool has so many.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import labelworth as lw
from benchmarks import accuracy_proteins, datasets
from benchmarks.default_runs import SIZES, options
from benchmarks.right_by_default.probabilities import (
    counts,
    hand_over_losses,
    log_loss_ratios,
    wrong_shares,
)
from benchmarks.savings_classification import table
from benchmarks.savings_records import label_up_to
from labelworth.arrays import FloatArray, IntArray
from labelworth.models.tagger.calibration import TagCalibration
from labelworth.simulation.dataset import GoldSet
from labelworth.tasks.base import UNLABELLED

CORPORA = ("ewt", "chinese", *datasets.ENTITIES)
CASES = (*CORPORA, *(f"{name}+encoder" for name in CORPORA), "proteins")


class Look(NamedTuple):
    """A tagger, and its marginals for the test words before calibration."""

    model: Any
    calibration: TagCalibration
    marginals: FloatArray
    truth: IntArray


def _proteins() -> GoldSet:
    parts = accuracy_proteins.columns(*map(accuracy_proteins.chains, ("train", "test")))
    return GoldSet("tagging", sorted({tag for chain in parts[1] for tag in chain}), *parts)


def taggers(case: str, seed: int) -> Iterator[Look]:
    """A look at each number of sentences."""
    name, *encoder = case.split("+")
    data = _proteins() if name == "proteins" else datasets.words(name, seed).sample(1000, seed)
    embeddings = "auto" if encoder else None
    learner = lw.Learner(data.items, data.task, data.labels, seed=seed, embeddings=embeddings)
    truth = np.array([learner.labels.index(tag) for tags in data.test_gold for tag in tags])
    for size in (size for size in (20, *SIZES) if size < len(learner)):
        label_up_to(size, learner, data)
        with mock.patch.object(TagCalibration, "apply", autospec=True) as apply:
            learner.model.predict_proba(learner.task.check(data.test_items))
        yield Look(learner.model, *apply.call_args.args, truth)


def word_counts(look: Look) -> list[FloatArray]:
    """The `counts` of all words, of those that are put in spans, and of all before calibration."""
    _, calibration, marginals, truth = look
    found = calibration.apply(marginals.copy())
    own = (found.argmax(axis=1) != calibration.background) & (calibration.background != UNLABELLED)
    in_spans = counts(found[own], truth[own]) if own.any() else np.zeros(5)
    return [counts(found, truth), in_spans, counts(marginals, truth)]


def main() -> None:
    given, rows = options(__doc__, CASES).parse_args(), []
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for case in given.tasks:
        totals = np.sum([list(map(word_counts, taggers(case, seed))) for seed in seeds], axis=0)
        ours, in_spans, plain = totals.swapaxes(0, 1)
        spans = wrong_shares(in_spans) if case.split("+")[0] in datasets.ENTITIES else ""
        losses = hand_over_losses(ours), log_loss_ratios(ours, plain)
        rows.append([case, wrong_shares(ours), spans, *losses])
    header = ["Task", "Wrong above 0.95", "Of those in spans", "Hand-over loss"]
    table("Tagging", [*header, "Log loss over the CRF's own"], rows)


if __name__ == "__main__":
    main()
