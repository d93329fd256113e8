"""The tagger's mathematics by enumeration and dense algebra."""

import itertools
import math
from collections import Counter

import numpy as np


def well_formed(length, follows, opens):
    """Every sequence of tags that the grammar allows."""
    for tags in itertools.product(range(len(opens)), repeat=length):
        if opens[tags[0]] and all(follows[a][b] for a, b in itertools.pairwise(tags)):
            yield tags


def best_path(scores, follows, opens):
    paths = well_formed(len(scores), follows, opens)
    return max(paths, key=lambda tags: sum(row[tag] for row, tag in zip(scores, tags, strict=True)))


def sequence_probabilities(sentence, weights, follows, opens, known=None, likelihoods=None):
    """The probability of each sequence that agrees with the known tags, given noisy answers.

    A sentence holds, for each word, its features with their values. `weights` has the keys
    (feature, tag) and (None, a, b). `likelihoods` has a row over the tags for each word.
    """
    masses = {
        tags: math.exp(sum(weights[key] * value for key, value in fired(sentence, tags)))
        * math.prod(row[tag] for row, tag in zip(likelihoods or [], tags, strict=False))
        for tags in well_formed(len(sentence), follows, opens)
        if known is None or all(given in (-1, tag) for given, tag in zip(known, tags, strict=True))
    }
    total = sum(masses.values())
    return {tags: mass / total for tags, mass in masses.items()}


def fired(sentence, tags):
    for features, tag in zip(sentence, tags, strict=True):
        yield from (((feature, tag), value) for feature, value in features.items())
    yield from (((None, a, b), 1) for a, b in itertools.pairwise(tags))


def marginals(sentence, weights, follows, opens, known=None):
    table = np.zeros((len(sentence), len(opens)))
    for tags, probability in sequence_probabilities(
        sentence, weights, follows, opens, known
    ).items():
        table[range(len(tags)), tags] += probability
    return table


def forward_backward(scores, links, opens):
    """Each word's probabilities, given a matrix of factors for each pair of neighbouring words."""
    factors = np.exp(scores)
    ahead, behind = [factors[0] * opens], [np.ones(len(opens))]
    for factor, matrix in zip(factors[1:], links, strict=True):
        ahead.append(ahead[-1] @ matrix * factor)
    for factor, matrix in zip(factors[:0:-1], links[::-1], strict=True):
        behind.insert(0, matrix @ (factor * behind[0]))
    joint = np.multiply(ahead, behind)
    return joint / joint.sum(axis=1, keepdims=True)


def pruned_links(scores, links, follows, opens, slack, most=0.01):
    """For each word but the last, the links with the rows of its slightest tags made neutral.

    The cut is the highest that leaves out at most `slack`, of 32 that fall evenly from `most`.
    """
    sways = np.abs(links - follows).max(axis=1)
    cuts = np.geomspace(most, slack / (8 * math.ceil(len(opens) / 8)), 33)[1:]
    ahead, pruned = np.exp(scores[0]) * opens, []
    for row in scores[1:]:
        stakes = sways * ahead / ahead.sum()
        cut = next(cut for cut in cuts if stakes[stakes <= cut].sum() <= slack)
        pruned.append(np.where((stakes > cut)[:, None], links, follows))
        ahead = ahead @ pruned[-1] * np.exp(row)
    return pruned


def most_probable_weights(examples, prior, follows, opens, steps=400):
    """Full-batch gradient ascent on the log posterior of (sentence, known tags, likelihoods).

    `prior` gives the variance for a feature, and for `None` that of the transitions.
    """
    weights = Counter()
    for _ in range(steps):
        gradient = Counter()
        for key, weight in weights.items():
            gradient[key] -= weight / prior(key[0])
        for sentence, *answers in examples:
            for sign, given in ((1, answers), (-1, ())):
                for tags, probability in sequence_probabilities(
                    sentence, weights, follows, opens, *given
                ).items():
                    for key, value in fired(sentence, tags):
                        gradient[key] += sign * probability * value
        for key, slope in gradient.items():
            weights[key] += 0.08 * slope
    return weights


def indicators(words, count):
    rows = np.zeros((len(words), count))
    for row, features in zip(rows, words, strict=True):
        row[features] = 1
    return rows


def covariance(priors, head, precision, rows):
    """The covariance of all features: exact within the head, and diagonal outside it.

    `rows` holds each labelled word's value of each feature.
    """
    matrix = np.diag(priors / (1 + priors * precision * rows.sum(axis=0)))
    gram = rows[:, head].T @ rows[:, head]
    matrix[np.ix_(head, head)] = np.linalg.inv(np.diag(1 / priors[head]) + precision * gram)
    return matrix


def repeats(words, priors):
    """For each word of a sentence, the sum of the sixth power of its correlation with each."""

    def correlation(a, b):
        return sum(p for p, x, y in zip(priors, a, b, strict=True) if x == y) / sum(priors)

    return [sum(correlation(a, b) ** 6 for b in words) for a in words]


def bigram_likelihood(text, class_of):
    pairs = [(class_of[a], class_of[b]) for a, b in itertools.pairwise(text) if a != b]

    def weight(things):
        return sum(count * math.log(count) for count in Counter(things).values())

    return weight(pairs) - weight(a for a, _ in pairs) - weight(b for _, b in pairs)


def exchange(text, classes, sweeps):
    """Moves each word to its best class, working out the whole likelihood for every choice."""
    class_of = [word % classes for word in range(max(text) + 1)]
    for _, word, other in itertools.product(range(sweeps), range(len(class_of)), range(classes)):
        moved = [*class_of[:word], other, *class_of[word + 1 :]]
        if bigram_likelihood(text, moved) > bigram_likelihood(text, class_of) + 1e-6:
            class_of = moved
    return class_of
