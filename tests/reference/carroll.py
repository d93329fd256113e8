"""Carroll's equations in exact fractions, written as they are printed.

Items and classes are positions, and `labels` is a tuple of (item, class) pairs.
"""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass
class Hypotheses:
    probabilities: list  # [hypothesis][item][class]
    prior: list
    noise: list  # [true class][class given]

    def likelihood(self, hypothesis, item, given):
        probabilities = self.probabilities[hypothesis][item]
        return sum(
            probability * self.noise[true][given] for true, probability in enumerate(probabilities)
        )

    def weights(self, labels):
        """Eq. 2."""
        joint = [
            prior * math.prod(self.likelihood(f, item, given) for item, given in labels)
            for f, prior in enumerate(self.prior)
        ]
        return [weight / sum(joint) for weight in joint]

    def predictive(self, labels, item):
        """Eq. 1."""
        weights = self.weights(labels)
        return [
            sum(weight * self.probabilities[f][item][y] for f, weight in enumerate(weights))
            for y in range(len(self.noise))
        ]

    def answers(self, labels, item):
        weights = self.weights(labels)
        return [
            sum(weight * self.likelihood(f, item, y) for f, weight in enumerate(weights))
            for y in range(len(self.noise))
        ]


@dataclass
class Dirichlet:
    counts: list  # [item][class]
    kernel: list  # [item][labelled item]

    def predictive(self, labels, item):
        counts = [Fraction(count) for count in self.counts[item]]
        for labelled, given in labels:
            counts[given] += self.kernel[item][labelled]
        return [count / sum(counts) for count in counts]

    answers = predictive


@dataclass
class Problem:
    posterior: Hypotheses | Dirichlet
    end_uses: list  # (weight, utility[class][decision])
    uses: int
    targets: dict  # item: p(x)

    def expected_utilities(self, labels, item, utility):
        """Eq. 4."""
        probabilities = self.posterior.predictive(labels, item)
        return [
            sum(
                probability * row[decision]
                for probability, row in zip(probabilities, utility, strict=True)
            )
            for decision in range(len(utility[0]))
        ]

    def voi(self, labels):
        """Eq. 7."""
        total = 0
        for weight, utility in self.end_uses:
            for item, probability in self.targets.items():
                after = max(self.expected_utilities(labels, item, utility))
                before = max(self.expected_utilities((), item, utility))
                total += weight * probability * (after - before)
        return self.uses * total

    def evsi(self, item, look_ahead, pool, cost, repeats=True, may_stop=False, labels=()):
        """Eq. 8."""
        total = 0
        for given, probability in enumerate(self.posterior.answers(labels, item)):
            if probability == 0:
                continue
            more = (*labels, (item, given))
            bought = sorted(labelled for labelled, _ in more)
            options = [
                self.evsi(other, look_ahead - 1, pool, cost, repeats, may_stop, more)
                for other in pool
                if look_ahead > 1 and (repeats or other not in bought)
            ]
            if may_stop or not options:
                options.append(self.voi(more) - cost(bought))
            total += probability * max(options)
        return total

    def true_utility(self, labels, truth):
        """What the learner's decisions are really worth; it breaks ties at random."""
        total = 0
        for weight, utility in self.end_uses:
            for item, probability in self.targets.items():
                expected = self.expected_utilities(labels, item, utility)
                tied = [d for d, value in enumerate(expected) if value == max(expected)]
                total += (
                    weight * probability * sum(utility[truth[item]][d] for d in tied) / len(tied)
                )
        return self.uses * total

    def teaching_values(self, truth, size, pool, cost):
        """The net value of every set of at most `size` items."""
        return {
            items: self.true_utility([(item, truth[item]) for item in items], truth)
            - self.true_utility([], truth)
            - (cost(items) if items else 0)
            for length in range(size + 1)
            for items in itertools.combinations(sorted(pool), length)
        }
