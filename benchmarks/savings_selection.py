"""How often the best of some classifiers is picked, for a number of evaluations or of labels.

    python -m benchmarks.savings_selection [evaluations] [prices] [labels] [--seeds 50]

Each seed draws candidates from a matrix and shuffles its rows. A pick is right if it is within
half a point of the best drawn, and its regret is how far it falls short. No constant was fitted on
the matrices that are used by default.
"""

import argparse
import math
from collections import defaultdict

import numpy as np

from benchmarks.candidates import HELD_OUT, TUNING, comparison, draws
from labelworth.coopt import Budget, Search

TOLERANCE = 0.005 + 1e-9
SHARES = (0.02, 0.05, 0.1)
"""Budgets, as shares of all candidates on all rows."""
ORDERS = 8
"""Successive halving costs nothing to run, so it is averaged over this many orders of the rows."""
BATCHES = (10, 10, 15, 15, 25, 25, 25, 25, 25, 25)
LABELS = (20, 50, 100, 200)
BANDS = (0, 0.5, 0.7, 0.85, 0.95, 1)


def succeeds(right, choices):
    accuracy = right.mean(axis=1)
    return accuracy[choices] >= accuracy.max() - TOLERANCE


def regrets(right, choices):
    """In points of accuracy."""
    accuracy = right.mean(axis=1)
    return 100 * (accuracy.max() - accuracy[choices])


def search(right, budget, seed, exploration="skill"):
    """What `optimize` returns, with the evaluations made a batch at a time."""
    wrong = (~right).tolist()
    running = Search(
        range(len(right)), range(right.shape[1]), budget, seed, exploration=exploration
    )
    while asked := running.ask():
        for interaction in asked:
            running.tell(interaction, wrong[interaction.solution][interaction.test])
    return running.result()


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


def ratio(ours, theirs):
    """The ratio of two means over paired runs, with a 95% interval by the delta method."""
    value = np.mean(ours) / np.mean(theirs)
    margin = 1.96 * np.std(np.subtract(ours, value * np.array(theirs)), ddof=1) / len(ours) ** 0.5
    return f"{value:.2f} ± {margin / np.mean(theirs):.2f}"


def by_matrix(names, lost):
    """Each method's mean regret over the budgets, and that of `optimize` over halving's."""
    runs = {method: np.mean(each, axis=1) for method, each in lost.items()}
    parts = {method: [*np.split(each, len(names)), each] for method, each in runs.items()}
    rows = [[method, *(f"{part.mean():.2f}" for part in each)] for method, each in parts.items()]
    ratios = map(ratio, parts["`optimize`"], parts["successive halving"])
    table(["Regret, in points", *names, "all"], [*rows, ["`optimize` over halving", *ratios]])


def evaluations(names, seeds, counts):
    for count in counts or [50]:
        successes, lost, claims, held = defaultdict(list), defaultdict(list), [], []
        for name in names:
            rights = np.array([made == truth for _, made, truth in draws(name, seeds, count)])
            budgets = [round(share * rights[0].size) for share in SHARES]
            for seed, right, bandit in zip(seeds, rights, ucb(rights, budgets), strict=True):
                shifts = np.arange(ORDERS) * right.shape[1] // ORDERS
                totals = [np.roll(right, shift, axis=1).cumsum(axis=1) for shift in shifts]
                rankings = [search(right, budget, seed).ranking for budget in budgets]
                choices = {
                    "everyone on one subsample": [
                        each[:, np.array(budgets) // count - 1].argmax(axis=0) for each in totals
                    ],
                    "UCB-E": [bandit],
                    "successive halving": [[halving(each, b) for b in budgets] for each in totals],
                    "`optimize`": [[ranking[0].solution for ranking in rankings]],
                }
                for method, chosen in choices.items():
                    successes[method].append(succeeds(right, np.array(chosen)).mean(axis=0))
                    lost[method].append(regrets(right, np.array(chosen)).mean(axis=0))
                errors = (~right).mean(axis=1)
                best = errors == errors.min()
                inside = [
                    [row.low - 1e-9 <= errors[row.solution] <= row.high + 1e-9 for row in ranking]
                    for ranking in rankings
                ]
                held.append([(each[0], np.mean(each)) for each in inside])
                for (leader, *_), each in zip(rankings, inside, strict=True):
                    claims.append((leader.probability, best[leader.solution] / best.sum(), each[0]))
        heads = [f"{share} of evaluations" for share in percents(SHARES)]
        rates(f"{count} candidates", heads, successes)
        by_matrix(names, lost)
        calibration(names, claims)
        first, every = map(percents, np.mean(held, axis=0).T)
        table(["95% intervals that hold", *heads], [["the pick's", *first], ["all", *every]])


def prices(names, seeds, counts):
    """Prices of 1 to 100, unrelated to accuracy, and money for 5% of all evaluations."""
    lost = defaultdict(list)
    for name in names:
        for seed, made, truth in draws(name, seeds, (counts or [50])[0]):
            right, rng = made == truth, np.random.default_rng([seed, 1])
            price = np.rint(100 ** rng.random(len(right))).astype(int).tolist()
            money = round(SHARES[1] * sum(price) * len(truth))
            budget = Budget(money=money, per_evaluation=price.__getitem__)
            for method in ("halving", "skill"):
                lost[method].append(regrets(right, search(right, budget, seed, method).best))
    means = [f"{np.mean(runs):.2f}" for runs in lost.values()]
    head = ["Regret of successive halving", "Of `optimize`", "Ratio"]
    table(head, [[*means, ratio(lost["skill"], lost["halving"])]])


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
    parts = {"evaluations": evaluations, "prices": prices, "labels": labels}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="what to run (default: all)")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--matrices", nargs="+", choices=TUNING + HELD_OUT, default=HELD_OUT)
    parser.add_argument("--candidates", nargs="+", type=int, help="how many to draw")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.matrices, range(arguments.seeds), arguments.candidates)


if __name__ == "__main__":
    main()
