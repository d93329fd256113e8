"""Fits the constants of `compare` and `optimize` on the tuning matrices, and prints them.

    python -m benchmarks.fit_selection [compare] [spread] [optimize] [interval] [probability]

For `compare` (models/votes/prior.py), comparisons are run with the present constants, and their
labels are read again as each constant in turn is moved. The loss adds two proper scores, which
reward neither boldness nor caution: the log loss of the probabilities of being best, and the
interval score of the leader's interval. For `optimize`, settings of `Skill` are set beside its
defaults. `spread` shows only how `early_spread` bears on the probabilities of `compare`.
`interval` fits the `REACH` of `optimize`, and `probability` compares settings of its `SPREAD`.
"""

import argparse
from dataclasses import asdict, replace
from unittest import mock

import numpy as np

from benchmarks.candidates import TUNING, comparison, draws
from benchmarks.savings_selection import SHARES, regrets, search
from labelworth.coopt import outputs
from labelworth.coopt.exploration import Skill
from labelworth.models.votes.prior import FITTED, Prior
from labelworth.tasks.base import UNLABELLED

RUNS = {2: 8, 5: 10, 20: 8, 100: 2}
"""How many comparisons of each number of candidates are run on each matrix."""
BATCHES = (10, 10, 15, 20, 20, 40, 40, 45)
READ_AT = (20, 75, 200)
EARLY_SPREADS = (0, 2, 4, 6, 8)
SPREADS = (1, 1.2, 1.35, 1.5)
STEP = 1.4
LEAST_GAIN = 0.002
SETTINGS = (Skill(1.0), Skill(1.25), Skill(1.5), Skill(1.75))


def recorded():
    """For each comparison: its model, the labels, the order of asking, and the true accuracies."""
    for place, name in enumerate(TUNING):
        for count, runs in RUNS.items():
            first = 1000 * count + 100 * place
            for seed, predictions, truth in draws(name, range(first, first + runs), count):
                learner, asked = comparison(predictions, truth, seed), []
                for size in BATCHES:
                    for query in learner.query(size):
                        learner.teach(query.index, int(truth[query.index]))
                        asked.append(query.index)
                yield learner.model, truth, asked, (predictions == truth).mean(axis=1)


def loss(constants, runs):
    losses = []
    for model, truth, asked, accuracy in runs:
        model.prior = Prior(len(accuracy), truth.max() + 1, None, constants)
        model.classes[:] = UNLABELLED
        for start, stop in zip((0, *READ_AT), READ_AT, strict=False):
            for item in asked[start:stop]:
                model.teach(item, truth[[item]])
            ranking = model.standings()
            probability = sum(
                one.chance for one in ranking if accuracy[int(one.name)] == accuracy.max()
            )
            leader = ranking[0]
            score = accuracy[int(leader.name)] - 1
            missed = max(leader.low - score, score - leader.high, 0)
            # The probabilities are counted from draws, so a rare winner may have none.
            losses.append(leader.high - leader.low + 40 * missed - np.log(probability + 1e-3))
    return np.mean(losses)


def fit_compare():
    runs = list(recorded())
    best, least = FITTED, loss(FITTED, runs)
    print(f"The present constants lose {least:.3f}.", flush=True)
    for name in asdict(best):
        start = best
        for factor in (STEP, 1 / STEP):
            while True:
                tried = replace(best, **{name: float(f"{getattr(best, name) * factor:.2g}")})
                if (lost := loss(tried, runs)) > least - LEAST_GAIN:
                    break
                best, least = tried, lost
            if best != start:
                break
        print(f"{name} = {getattr(best, name)}, which loses {least:.3f}", flush=True)


def fit_spread():
    claims = {spread: [] for spread in EARLY_SPREADS}
    for name in TUNING:
        for count in (5, 15, 50):
            for seed, predictions, truth in draws(name, range(1000, 1010), count):
                learner, accuracy = (
                    comparison(predictions, truth, seed),
                    (predictions == truth).mean(1),
                )
                for size in (20, 30, 50, 100):
                    learner.teach_all({q.index: int(truth[q.index]) for q in learner.query(size)})
                    for spread, own in claims.items():
                        learner.model.prior.constants = replace(FITTED, early_spread=spread)
                        ranking = learner.model.standings()
                        best = [accuracy[int(one.name)] == accuracy.max() for one in ranking]
                        right = np.dot(best, [one.chance for one in ranking])
                        own.append((ranking[0].chance, best[0] / sum(best), -np.log(right + 1e-3)))
    print_claims("early_spread", claims)


def print_claims(constant, claims):
    for spread, own in claims.items():
        shown, was, lost = np.mean(own, axis=0)
        print(f"{constant} = {spread}: shown {shown:.1%}, best {was:.1%}; log loss {lost:.3f}")


def fit_probability():
    claims = {spread: [] for spread in SPREADS}
    for name in TUNING:
        for seed, predictions, truth in draws(name, range(1000, 1020), 50):
            right = predictions == truth
            for share in SHARES:
                state = search(right, round(share * right.size), seed)._state
                accuracy = right.mean(axis=1)[state.solutions.members]
                estimates, best = outputs.BayesEstimates(state), accuracy == accuracy.max()
                pick = estimates.best()
                for spread, own in claims.items():
                    with mock.patch.object(outputs, "SPREAD", spread):
                        shown = estimates.win_probabilities()
                    own.append((shown[pick], best[pick] / best.sum(), -np.log(shown @ best + 1e-3)))
    print_claims("SPREAD", claims)


def fit_interval():
    """`REACH` must hold at every budget, for the pick and over all solutions."""
    errors = {share: [] for share in SHARES}
    for name in TUNING:
        for seed, predictions, truth in draws(name, range(1000, 1015), 50):
            right = predictions == truth
            for share, own in errors.items():
                state = search(right, round(share * right.size), seed)._state
                accuracy = right.mean(axis=1)[state.solutions.members]
                estimates = outputs.BayesEstimates(state)
                with mock.patch.object(outputs, "REACH", 0.01):
                    means, lows, highs = np.transpose([estimates.of(s) for s in range(len(right))])
                missed = np.abs(accuracy - 1 - means) / np.maximum((highs - lows) / 0.02, 1e-9)
                own.append([missed[estimates.best()], *missed])
    for share, own in errors.items():
        pick, every = np.quantile(np.array(own)[:, 0], 0.95), np.quantile(own, 0.95)
        print(f"At {share:.0%}, REACH = {pick:.2f} for the pick and {every:.2f} for all")


def shortfalls(exploration):
    """For each draw, the points of accuracy by which the pick falls short, over the budgets."""
    for name in TUNING:
        for seed, predictions, truth in draws(name, range(1000, 1025), 50):
            right = predictions == truth
            budgets = [round(share * right.size) for share in SHARES]
            yield regrets(right, [search(right, b, seed, exploration).best for b in budgets]).mean()


def fit_optimize():
    lost = {each: np.array(list(shortfalls(each))) for each in dict.fromkeys([Skill(), *SETTINGS])}
    for setting, points in lost.items():
        more = points - lost[Skill()]
        margin = 1.96 * more.std(ddof=1) / np.sqrt(len(more))
        print(f"{setting} loses {points.mean():.2f} points: {more.mean():+.2f} ± {margin:.2f}")


def main():
    parts = {
        "compare": fit_compare,
        "spread": fit_spread,
        "optimize": fit_optimize,
        "interval": fit_interval,
        "probability": fit_probability,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="what to fit (default: all)")
    for part in parser.parse_args().parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()
