"""How often the best of some classifiers is picked, for a number of evaluations or of labels.

    python -m benchmarks.savings_selection [evaluations] [labels] [--seeds 50] [--matrices A B]

Each seed draws candidates from a matrix and shuffles its rows. A pick is right if it is within
half a point of the best drawn. No constant was fitted on the matrices that are used by default.
"""

import argparse
import math
from collections import defaultdict

import numpy as np

from benchmarks.candidates import HELD_OUT, TUNING, comparison, draws
from labelworth.coopt import Search

TOLERANCE = 0.005 + 1e-9
SHARES = (0.02, 0.05, 0.1)
"""Budgets, as shares of all candidates on all rows."""
BATCHES = (10, 10, 15, 15, 25, 25, 25, 25, 25, 25)
LABELS = (20, 50, 100, 200)
BANDS = (0, 0.5, 0.7, 0.85, 0.95, 1)


def succeeds(right, choices):
    accuracy = right.mean(axis=1)
    return accuracy[choices] >= accuracy.max() - TOLERANCE


def skill(right, budgets, seed, exploration="skill"):
    """One search, read at each budget. At these sizes its order does not depend on the budget."""
    wrong = (~right).tolist()
    search = Search(
        range(len(right)), range(right.shape[1]), budgets[-1], seed, exploration=exploration
    )
    spent, results = 0, []
    for budget in budgets:
        while asked := search.ask(budget - spent):
            for interaction in asked:
                search.tell(interaction, wrong[interaction.solution][interaction.test])
            spent += len(asked)
        results.append(search.result())
    return results


def halving(totals, budget):
    """`SuccessiveHalving` with its last survivor as the output, from running totals."""
    alive, seen = np.arange(len(totals)), 0
    for rounds in range(math.ceil(math.log2(len(totals))), 0, -1):
        stop = min(seen + max(budget // (rounds * len(alive)), 1), totals.shape[1])
        budget, seen = budget - (stop - seen) * len(alive), stop
        alive = alive[np.argsort(-totals[alive, seen - 1], kind="stable")[: (len(alive) + 1) // 2]]
    return alive[0]


def ucb(rights, budgets):
    """UCB-E with the best mean as the output, for all seeds at once."""
    runs, tests = np.arange(len(rights)), rights.shape[2]
    seen, totals = np.zeros(rights.shape[:2], dtype=int), np.zeros(rights.shape[:2])
    bounds, choices, stops = np.full(rights.shape[:2], np.inf), [], set(budgets)
    for spent in range(1, budgets[-1] + 1):
        at = (runs, bounds.argmax(axis=1))
        totals[at] += rights[(*at, seen[at])]
        seen[at] += 1
        bounds[at] = np.where(seen[at] < tests, totals[at] / seen[at] + seen[at] ** -0.5, -np.inf)
        if spent in stops:
            choices.append((totals / np.maximum(seen, 1)).argmax(axis=1))
    return np.transpose(choices)


def table(head, rows):
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def percents(shares):
    return [f"{share:.0%}" for share in shares]


def rates(title, budgets, successes):
    """Each method's share of right picks, and the lead of the last one, paired by run."""
    *rivals, ours = successes
    rows = [[method, *percents(np.mean(runs, axis=0))] for method, runs in successes.items()]
    rival = max(rivals, key=lambda method: np.mean(successes[method]))
    leads = 100 * np.subtract(successes[ours], successes[rival], dtype=float)
    margins = 1.96 * leads.std(axis=0, ddof=1) / np.sqrt(len(leads))
    cells = [f"{a:+.0f} ± {b:.0f}" for a, b in zip(leads.mean(axis=0), margins, strict=True)]
    table([title, *budgets], [*rows, [f"lead over {rival}, in points", *cells]])


def by_matrix(title, names, successes):
    """The shares of right picks at the largest budget."""
    last = {
        method: np.reshape(np.array(runs)[:, -1], (len(names), -1))
        for method, runs in successes.items()
    }
    table(
        [title, *names], [[method, *percents(runs.mean(axis=1))] for method, runs in last.items()]
    )


def evaluations(names, seeds, counts):
    for count in counts or [50]:
        successes, held = defaultdict(list), []
        for name in names:
            rights = np.array([made == truth for _, made, truth in draws(name, seeds, count)])
            budgets = [round(share * rights[0].size) for share in SHARES]
            for seed, right, bandit in zip(seeds, rights, ucb(rights, budgets), strict=True):
                totals, results = right.cumsum(axis=1), skill(right, budgets, seed)
                choices = {
                    "everyone on one subsample": totals[:, np.array(budgets) // count - 1].argmax(
                        0
                    ),
                    "UCB-E": bandit,
                    "successive halving": [halving(totals, budget) for budget in budgets],
                    "`optimize`": [result.best for result in results],
                }
                for method, chosen in choices.items():
                    successes[method].append(succeeds(right, chosen))
                errors = (~right).mean(axis=1)
                ends = [(each.interval, errors[each.best]) for each in results]
                held.append([low - 1e-9 <= error <= high + 1e-9 for (low, high), error in ends])
        rates(
            f"{count} candidates",
            [f"{share} of evaluations" for share in percents(SHARES)],
            successes,
        )
        by_matrix(f"At {SHARES[-1]:.0%}", names, successes)
        print(
            "The 95% interval holds the pick's error rate:", *percents(np.mean(held, axis=0)), "\n"
        )


def leaders(predictions, truth, seed):
    """The top of the ranking after each number of `LABELS`."""
    learner = comparison(predictions, truth, seed)
    for size, count in zip(BATCHES, np.cumsum(BATCHES), strict=True):
        for query in learner.query(size):
            learner.teach(query.index, int(truth[query.index]))
        if count in LABELS:
            yield learner.model.standings()[0]


def calibration(names, claims):
    """`claims` has a row for each ranking read, matrix by matrix."""
    probability, best, held = np.transpose(claims)
    bands, rows = np.digitize(probability, BANDS[1:-1]), []
    for band in np.unique(bands):
        inside, (low, high) = bands == band, percents(BANDS[band : band + 2])
        means = percents([probability[inside].mean(), best[inside].mean()])
        rows.append([f"{low} to {high}", inside.sum(), *means])
    table(["Leader's probability", "Rankings", "Mean shown", "Was best"], rows)
    by_name = held.reshape(len(names), -1).mean(axis=1)
    table(["", *names], [["The leader's 95% interval holds its accuracy", *percents(by_name)]])


def labels(names, seeds, counts):
    counts = counts or [5, 50]
    successes, claims = {count: defaultdict(list) for count in counts}, []
    for name in names:
        for count in counts:
            for seed, predictions, truth in draws(name, seeds, count):
                right, shown = predictions == truth, list(leaders(predictions, truth, seed))
                agreement = [np.bincount(votes).max() for votes in predictions.T]
                contested = right[:, np.argsort(agreement, kind="stable")]
                choices = {
                    "random": [right[:, :n].sum(axis=1).argmax() for n in LABELS],
                    "most disagreement first": [
                        contested[:, :n].sum(axis=1).argmax() for n in LABELS
                    ],
                    "`compare`": [int(leader.name) for leader in shown],
                }
                for method, chosen in choices.items():
                    successes[count][method].append(succeeds(right, chosen))
                scores = right.mean(axis=1) - 1
                best = scores == scores.max()
                for leader in shown:
                    own = int(leader.name)
                    held = leader.low - 1e-9 <= scores[own] <= leader.high + 1e-9
                    claims.append((leader.chance, best[own] / best.sum(), held))
    for count in counts:
        rates(f"{count} candidates", [f"{n} labels" for n in LABELS], successes[count])
    calibration(names, claims)


def main():
    parts = {"evaluations": evaluations, "labels": labels}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="evaluations or labels (default: both)")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--matrices", nargs="+", choices=TUNING + HELD_OUT, default=HELD_OUT)
    parser.add_argument("--candidates", nargs="+", type=int, help="how many to draw")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.matrices, range(arguments.seeds), arguments.candidates)


if __name__ == "__main__":
    main()
