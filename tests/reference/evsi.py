"""The value of one label, written as the equations read."""

from itertools import product
from math import exp, prod


def best_expected(weights, utility):
    """The highest of the decisions' utilities, summed over classes with these weights."""
    return max(
        sum(weight * row[decision] for weight, row in zip(weights, utility, strict=True))
        for decision in range(len(utility[0]))
    )


def perfect_information(p, utility):
    knowing = sum(probability * max(row) for probability, row in zip(p, utility, strict=True))
    return knowing - best_expected(p, utility)


def systematic_sample(importance, count, start):
    """Positions and their probabilities, which stop at one and over all sum to `count`."""
    low, high = 0, count / min(size for size in importance if size)
    for _ in range(200):
        scale = (low + high) / 2
        probabilities = [min(size * scale, 1) for size in importance]
        low, high = (scale, high) if sum(probabilities) < count else (low, scale)
    passed = [int(start + sum(probabilities[:end])) for end in range(len(importance) + 1)]
    return [(at, p) for at, p in enumerate(probabilities) if passed[at + 1] > passed[at]]


def joint(p, q, a):
    """J[y][j]: the probability that the candidate's label is y and the target's class is j."""
    classes = range(len(p))
    table = []
    for y in classes:
        tilted = [p[j] * exp(a * ((j == y) - q[j])) for j in classes]
        table.append([q[y] * value / sum(tilted) for value in tilted])
    columns = [sum(table[y][j] for y in classes) for j in classes]
    return [[table[y][j] * p[j] / columns[j] if p[j] else 0 for j in classes] for y in classes]


def logit_gain(p, q, a, utility):
    return sum(best_expected(row, utility) for row in joint(p, q, a)) - best_expected(p, utility)


def answer_gain(p, q, a, confusion, utility):
    """The gain from a source that answers s, for the label y, with probability confusion[y][s]."""
    table, classes = joint(p, q, a), range(len(p))
    heard = [
        [sum(confusion[y][s] * table[y][j] for y in classes) for j in classes]
        for s in range(len(confusion[0]))
    ]
    return sum(best_expected(row, utility) for row in heard) - best_expected(p, utility)


def opinion_gain(p, confusion, count, utility):
    """What that many answers about an item add to the decision on it, over every run of them."""
    after = 0
    for run in product(range(len(confusion[0])), repeat=count):
        weights = [
            probability * prod(confusion[y][s] for s in run) for y, probability in enumerate(p)
        ]
        after += best_expected(weights, utility)
    return after - best_expected(p, utility)


def count_gain(p, q, added, mass, utility):
    after = 0
    for y, probability in enumerate(q):
        counts = [share * mass + added * (j == y) for j, share in enumerate(p)]
        after += probability * best_expected([count / sum(counts) for count in counts], utility)
    return after - best_expected(p, utility)


def evsi(targets, weights, q, coupling, uses, mass=None):
    """Sum the gain over weighted targets and weighted end uses."""
    total = 0
    for x, (p, weight, link) in enumerate(zip(targets, weights, coupling, strict=True)):
        for share, utility in uses:
            if mass is None:
                total += weight * share * logit_gain(p, q, link, utility)
            else:
                total += weight * share * count_gain(p, q, link, mass[x], utility)
    return total
