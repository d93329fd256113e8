"""A search's probabilities for the items that are still unread.

    python -m benchmarks.right_by_default.search [--seeds 3] [--first-seed 100] [--sharpening F]

The last line gives the `search_sharpening` with the least log loss on the `FITTED` searches.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, logit

import labelworth as lw
from benchmarks.savings_finding import OTHERS, REVIEWS, ROUND, Pool, header, row
from labelworth.arrays import BoolArray, FloatArray
from labelworth.models.calibration import CALIBRATION

SEARCHES = REVIEWS | OTHERS
FITTED = list(SEARCHES)[:5]
READ = (60, 100, 200, 400)


class Look(NamedTuple):
    """The unread items at one point of a search."""

    probabilities: FloatArray
    wanted: BoolArray

    def log_loss(self, sharpening: float) -> float:
        """Their log loss, had the model used this `search_sharpening`."""
        log_odds = logit(self.probabilities) * sharpening / CALIBRATION.search_sharpening
        return -float(log_expit(np.where(self.wanted, log_odds, -log_odds)).sum())


def looks(pool: Pool, seed: int, embeddings: str | None) -> Iterator[Look]:
    """One for each number of `READ`."""
    order = np.random.default_rng(seed).permutation(len(pool[0]))
    texts, wanted = [pool[0][at] for at in order], np.array(pool[1])[order]
    learner = lw.Learner(
        texts, "text", [False, True], goal="find", wanted=True, seed=seed, embeddings=embeddings
    )
    for count in READ:
        while len(learner.labelled) < count:
            learner.teach_all({q.index: bool(wanted[q.index]) for q in learner.query(ROUND)})
        unread = np.setdiff1d(learner.originals, list(learner.labelled))
        yield Look(np.asarray(learner.predict_proba())[unread, 1], wanted[unread])


def loss_ratio(some: list[Look], sharpening: float) -> float:
    """Their log loss, over that without sharpening."""
    return sum(look.log_loss(sharpening) for look in some) / sum(look.log_loss(1) for look in some)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--sharpening", type=float, default=CALIBRATION.search_sharpening)
    given, fitted = parser.parse_args(), []
    CALIBRATION.search_sharpening = given.sharpening
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    header("Search", *map(str, READ), "Log loss over the unsharpened")
    for name, load in SEARCHES.items():
        runs = [list(looks(load(), seed, encoder)) for seed in seeds for encoder in ("auto", None)]
        sums = np.mean([[list(map(np.sum, look)) for look in run] for run in runs], axis=0)
        own = [look for run in runs for look in run]
        cells = [f"{expected:.0f} / {left:.0f}" for expected, left in sums]
        row(name, *cells, f"{loss_ratio(own, given.sharpening):.2f}")
        if name in FITTED:
            fitted.append(own)
    best = minimize_scalar(lambda x: sum(loss_ratio(own, x) for own in fitted), bounds=(0.5, 3))
    print(f"\nsearch_sharpening = {best.x:.2f}")


if __name__ == "__main__":
    main()
