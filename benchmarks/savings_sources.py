"""Protocols L and K, the mix of sources at five budgets, three sources, and a random one.

    python -m benchmarks.savings_sources [L K mixes reviews random] [--first-seed 100]

Protocol K sets crowd-kit's Dawid-Skene beside ours if crowd-kit is installed.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

import labelworth as lw
from benchmarks import recorded
from benchmarks.recorded import Answered
from labelworth.simulation import Simulation
from labelworth.simulation.curves import paired_interval
from labelworth.simulation.dataset import GoldSet, SimulatedAnswer
from labelworth.simulation.replay import replay
from labelworth.simulation.runs import RunConfig

EXPERT, MODEL = lw.Source(lw.PerItem(1)), lw.Source(lw.PerItem(0.02), accuracy=0.75)
TWO = {"expert": EXPERT, "model": MODEL}
WITH_MODEL = {"stance": recorded.stance, "politeness": recorded.politeness}
POOL, BUDGETS, ROUNDS = 1000, (10, 20, 50, 100, 200), 15
BATCHES = {0.1: (25, 25, 50, 50, 50), 0.2: (100, 100), 0.4: (200, 200)}
"""In protocol L, the expert's batches on the way to each share of 2,000 items."""


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def wrong(labels: Iterable[str], gold: Sequence[str]) -> float:
    return 100 * float(np.mean(np.array(list(labels)) != np.array(gold)))


def drawn(data: Answered, size: int, seed: int) -> Answered:
    """A sample of items that have one answer each."""
    chosen = np.random.default_rng(seed).permutation(len(data.gold))[:size].tolist()
    answers = [(at, *data.answers[index][1:]) for at, index in enumerate(chosen)]
    return Answered([data.texts[at] for at in chosen], [data.gold[at] for at in chosen], answers)


def routed(data: Answered, count: int, seed: int, by_confidence: bool) -> list[str]:
    """The model's answers, with the expert's where it is least sure, or else at random."""
    order = np.random.default_rng([seed, 7]).permutation(len(data.answers))
    if by_confidence:
        order = order[np.argsort([data.answers[at][4] for at in order], kind="stable")]
    checked = set(order[:count].tolist())
    return [data.gold[at] if at in checked else answered for at, answered, *_ in data.answers]


def protocol_l(seeds: range) -> None:
    header("Data", "Expert's share", "At random", "Least sure", "EVSI", "Less least sure")
    for name, load in WITH_MODEL.items():
        found = []
        for seed in seeds:
            data = drawn(load(), 2000, seed)
            labels = sorted(set(data.gold))
            learner = lw.Learner(data.texts, "text", labels, sources=TWO, goal="labels", seed=seed)
            for answer in data.answers:
                learner.observe(*answer)
            for batches in BATCHES.values():
                for size in batches:
                    for query in learner.query(size):
                        learner.observe(query.index, data.gold[query.index], "expert")
                fixed = [routed(data, len(learner.labelled), seed, by) for by in (False, True)]
                errors = [wrong(each, data.gold) for each in (*fixed, learner.predict())]
                found.append(errors)
        by_share = np.reshape(found, (len(seeds), len(BATCHES), -1)).transpose(1, 2, 0)
        for share, (at_random, unsure, ours) in zip(BATCHES, by_share, strict=True):
            means = (f"{each.mean():.1f}" for each in (at_random, unsure, ours))
            gap = paired_interval(ours, unsure)
            row(name, f"{share:.0%}", *means, f"{gap:+.1f}")


def dawid_skene(answers: list[list[tuple[str, str]]]) -> list[str] | None:
    try:
        import pandas
        from crowdkit.aggregation import DawidSkene
    except ImportError:
        return None
    rows = [(at, worker, answered) for at, own in enumerate(answers) for answered, worker in own]
    table = pandas.DataFrame(rows, columns=["task", "worker", "label"])
    return list(DawidSkene(n_iter=100).fit_predict(table).sort_index())


def protocol_k(seeds: range) -> None:
    data, means, found = recorded.treatments(), (2, 3, 5, 7), []
    crowd = {"crowd": lw.Source(lw.PerItem(1), accuracy=0.7, repeats=9)}
    for seed in seeds:
        rng, kept = np.random.default_rng(seed), [[] for _ in data.gold]
        for at in rng.permutation(len(data.answers)).tolist():
            index, answered, _, worker = data.answers[at]
            kept[index].append((answered, worker))
        labels, asked = ["no", "yes"], Counter()
        learner = lw.Learner(data.texts, "text", labels, sources=crowd, goal="labels", seed=seed)
        for mean in means:
            while queries := learner.query(min(mean * len(learner) - asked.total(), 101)):
                for query in queries:
                    answered, worker = kept[query.index][asked[query.index]]
                    learner.observe(query.index, answered, "crowd", worker)
                    asked[query.index] += 1
            fixed = [own[:mean] for own in kept]
            # The answers are shuffled, so a tie goes to one of them at random.
            votes = (Counter(answered for answered, _ in own).most_common(1)[0][0] for own in fixed)
            peer = dawid_skene(fixed)
            found.append(
                [
                    wrong(votes, data.gold),
                    np.nan if peer is None else wrong(peer, data.gold),
                    wrong(learner.predict(), data.gold),
                ]
            )
    header("Answers an item", "Majority", "crowd-kit", "EVSI", "Less crowd-kit")
    by_mean = np.reshape(found, (len(seeds), len(means), -1)).transpose(1, 2, 0)
    for mean, (votes, peer, ours) in zip(means, by_mean, strict=True):
        figures = (f"{each.mean():.1f}" for each in (votes, peer, ours))
        row(mean, *figures, f"{paired_interval(ours, peer):+.1f}")


def trusting(data: Answered, goal: str, budget: int, seed: int, by_confidence: bool) -> float:
    """The per cent wrong when the model's answers are bought first and taken as labels.

    A plain learner is taught them. It labels the test set, or what the money did not reach.
    """
    numbered = GoldSet("text", sorted(set(data.gold)), data.texts, range(len(data.gold)), [], [])
    split = (numbered if goal == "labels" else numbered.hold_out(seed)).sample(POOL, seed)
    bought = split.gold[: round(budget / float(MODEL.pay.rate))]
    answers = [(at, *data.answers[index][1:]) for at, index in enumerate(bought)]
    part = Answered(split.items, [data.gold[index] for index in bought], answers)
    labels = routed(part, round(budget - len(bought) * float(MODEL.pay.rate)), seed, by_confidence)
    if goal == "labels" and len(labels) == POOL:
        return wrong(labels, part.gold)
    learner = lw.Learner(split.items, "text", split.labels, goal=goal)
    for index, label in enumerate(labels):
        learner.teach(index, label)
    if goal == "labels":
        return wrong(learner.predict(), [data.gold[index] for index in split.gold])
    return wrong(learner.predict(split.test_items), [data.gold[at] for at in split.test_gold])


def mix_table(title: str, result: Simulation, others: dict[str, list]) -> None:
    (scenario,) = result.scenarios
    errors = {
        policy: [
            100 - 100 * np.array(scenario.scores(policy, at)) for at in range(len(result.budgets))
        ]
        for policy in scenario.runs
    } | others
    header(title, *errors, "Less the best fixed", "Answers bought")
    for at, mix in enumerate(result.mixes):
        ours, *fixed = (np.array(each[at]) for each in errors.values())
        gap = paired_interval(ours, min(fixed, key=np.mean))
        bought = ", ".join(f"{count:.0f} {name}" for name, count in mix.policies[0].answers.items())
        row(
            f"{mix.budget:g}",
            *(f"{each.mean():.1f}" for each in (ours, *fixed)),
            f"{gap:+.1f}",
            bought,
        )


def mixes(seeds: range) -> None:
    for goal in ("labels", "model"):
        for name, load in WITH_MODEL.items():
            data = load()
            options = {"sources": TWO, "answers": data.answers, "goal": goal, "overlap": "keep"}
            options |= {"budget": BUDGETS, "pool": POOL, "seeds": seeds, "rounds": ROUNDS}
            plain = {
                policy: [[trusting(data, goal, b, seed, by) for seed in seeds] for b in BUDGETS]
                for policy, by in (("trust, random", False), ("trust, least sure", True))
            }
            mix_table(
                f"{name}, {goal}", lw.simulate(data.texts, data.gold, "text", **options), plain
            )


def reviews(seeds: range) -> None:
    data = recorded.reviews()
    sources = TWO | {"crowd": lw.Source(lw.PerItem(0.1), accuracy=0.7, repeats=3)}
    options = {"sources": sources, "answers": data.answers, "goal": "labels", "seeds": seeds}
    result = lw.simulate(
        data.texts, data.gold, "text", budget=(15, 50, 100, 200), rounds=16, **options
    )
    mix_table("CEBaB, labels", result, {})


def random(seeds: range) -> None:
    header("Data", "Beside", "Budget", "Without it", "With it", "Difference", "Its answers bought")
    budgets = BUDGETS[-3:]
    for name, load in WITH_MODEL.items():
        for beside, sources in (("the expert", {"expert": EXPERT}), ("expert and model", TWO)):
            errors, junk = [], []
            for seed in seeds:
                data, rng = drawn(load(), POOL, seed), np.random.default_rng([seed, 8])
                labels = sorted(set(data.gold))
                pool = GoldSet("text", labels, data.texts, data.gold, [], [])
                answers = {
                    "model": [
                        [SimulatedAnswer(answered, *rest)] for _, answered, _, *rest in data.answers
                    ],
                    "junk": [[SimulatedAnswer(str(rng.choice(labels)))] for _ in range(POOL)],
                }
                config = RunConfig(checkpoints=BUDGETS, rounds=ROUNDS, goal="labels", seed=seed)
                for offered in (sources, sources | {"junk": MODEL}):
                    own = {name: each for name, each in answers.items() if name in offered}
                    run = replay(replace(pool, recorded=own), replace(config, sources=offered))
                    points = run.points[-3:]
                    errors.append([100 - 100 * point.scores["accuracy"] for point in points])
                from_junk = [purchase.source == "junk" for purchase in run.purchases]
                junk.append([sum(from_junk[: point.bought]) for point in points])
            without, with_it = np.transpose(errors[::2]), np.transpose(errors[1::2])
            for at, budget in enumerate(budgets):
                means = (f"{each[at].mean():.1f}" for each in (without, with_it))
                gap = paired_interval(with_it[at], without[at])
                row(name, beside, budget, *means, f"{gap:+.1f}", f"{np.mean(junk, axis=0)[at]:.0f}")


PARTS = {"L": protocol_l, "K": protocol_k, "mixes": mixes, "reviews": reviews, "random": random}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
