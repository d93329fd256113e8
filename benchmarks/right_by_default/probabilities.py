"""Whether confident predictions are right, and what handing over the others loses.

    python -m benchmarks.right_by_default.probabilities [--seeds 2] [--tasks A B] [--several A B]
        [--release FOLDER]

Each cell gives the figure at 50, 100 and 300 labels.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import labelworth as lw
from benchmarks import datasets
from benchmarks.default_runs import CALIBRATED, LEFT_OUT, POOL, SIZES, options, runs
from benchmarks.right_by_default.released import released
from benchmarks.savings_classification import table
from benchmarks.savings_records import label_up_to, texts
from labelworth.arrays import FloatArray, IntArray

HAND_OVER = 0.05


def counts(probabilities: FloatArray, truth: IntArray) -> FloatArray:
    """Confident items, the wrong ones of them, and the log, hand-over and best constant losses."""
    sure = probabilities.max(axis=1) > 1 - HAND_OVER
    wrong = probabilities.argmax(axis=1) != truth
    log_loss = -np.log(probabilities[np.arange(len(truth)), truth] + 1e-300).mean()
    constant = min(HAND_OVER, 1 - np.bincount(truth).max() / len(truth))
    handed = np.where(sure, wrong, HAND_OVER).mean()
    return np.array([sure.sum(), (sure & wrong).sum(), log_loss, handed, constant])


def wrong_shares(totals: Sequence[FloatArray]) -> str:
    """A share of few items is given as their count."""
    return " / ".join(
        f"{x[1] / x[0]:.1%}" if x[0] >= 20 else f"{x[1]:.0f} of {x[0]:.0f}" if x[0] else "none"
        for x in totals
    )


def hand_over_losses(totals: Sequence[FloatArray]) -> str:
    return " / ".join(f"{x[3] / x[4]:.2f}" for x in totals)


def _several(case: str, seed: int) -> list[FloatArray]:
    """For each size, the `counts` of the labels that are predicted to apply."""
    name, *encoder = case.split("+")
    data, found = texts(name, seed).sample(POOL, seed), []
    settings = {"answer": "several", "seed": seed, "embeddings": "auto" if encoder else None}
    learner = lw.Learner(data.items, data.task, data.labels, **settings)
    truth = np.array([[label in gold for label in data.labels] for gold in data.test_gold])
    for size in SIZES:
        label_up_to(size, learner, data)
        applies = np.asarray(learner.predict_proba(data.test_items))
        given = applies[applies > 0.5]
        found.append(counts(np.column_stack([1 - given, given]), truth[applies > 0.5].astype(int)))
    return found


def log_loss_ratios(new: Sequence[FloatArray], old: Sequence[FloatArray]) -> str:
    return " / ".join(f"{a[2] / b[2]:.2f}" for a, b in zip(new, old, strict=True))


def main() -> None:
    encoded = ("reviews+encoder", "stance+encoder")
    parser = options(__doc__, (*LEFT_OUT, *encoded, *CALIBRATED))
    several = ("nlupp", "nlupp+encoder", "goemotions", "goemotions+encoder")
    parser.add_argument("--several", nargs="*", default=several)
    parser.add_argument("--release", type=Path, help="an earlier checkout, with its core built")
    arguments, rows = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for case in arguments.tasks:
        own = runs(case, arguments)
        sizes = [size for size in SIZES if all(size in run.predictions for run in own)]
        new = [sum(counts(r.predictions[n].calibrated(), r.truth) for r in own) for n in sizes]
        plain = [sum(counts(r.predictions[n].plain, r.truth) for r in own) for n in sizes]
        rows.append(
            [case, wrong_shares(new), hand_over_losses(new), log_loss_ratios(new, plain), "", ""]
        )
        if (folder := arguments.release) and own[0].data.task != "image":  # It had no photos.
            old = np.zeros_like(new)
            for seed, run in zip(seeds, own, strict=True):
                kept = datasets.runs_folder() / "defaults" / f"{case}_{seed}.{folder.name}"
                found = released(folder, run, seed, "+encoder" in case, kept)
                old += [counts(found[size], run.truth) for size in sizes]
            rows[-1][-2:] = log_loss_ratios(new, old), wrong_shares(old)
    for case in arguments.several:
        totals = np.sum([_several(case, seed) for seed in seeds], axis=0)
        rows.append([case, wrong_shares(totals), "", "", "", ""])
    header = ["Task", "Wrong above 0.95", "Hand-over loss", "Log loss over a plain softmax's"]
    table("Probabilities", [*header, "Over the release's", "Its wrong above 0.95"], rows)


if __name__ == "__main__":
    main()
