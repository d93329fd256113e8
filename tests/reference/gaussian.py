"""A Gaussian process's covariances, updates and other parts, written as the equations read."""

from math import exp, log


def product(x, z):
    return sum(a * b for a, b in zip(x, z, strict=True))


def term(x, z, sharpness, radial):
    if radial:
        return exp(-sharpness * sum((a - b) ** 2 for a, b in zip(x, z, strict=True)))
    return (1 - sharpness) * product(x, z) + sharpness * product(x, z) ** 2


def absorb(explained, prior, mean, variance, foreseen, surprises, signs):
    """One item's new entries, mean and variance, after some independent pieces of evidence."""
    moves = [own - product(explained, piece) for own, piece in zip(prior, foreseen, strict=True)]
    for move, surprise, sign in zip(moves, surprises, signs, strict=True):
        mean = [before + sign * move * off for before, off in zip(mean, surprise, strict=True)]
        variance -= sign * move**2
    return moves, mean, max(variance, 0)


def softmax(means, slope, biases):
    odds = [exp(slope * mean + bias) for mean, bias in zip(means, biases, strict=True)]
    return [each / sum(odds) for each in odds]


def softmax_loss(means, classes, point, mode, slope_sd, bias_sd):
    """The negative log posterior of a point, which is the biases and then the slope."""
    *biases, slope = point
    loss = (slope / mode[-1] - log(slope)) / slope_sd**2
    loss += sum((bias - usual) ** 2 for bias, usual in zip(biases, mode[:-1], strict=True)) / (
        2 * bias_sd**2
    )
    return loss - sum(
        log(softmax(row, slope, biases)[y]) for row, y in zip(means, classes, strict=True)
    )


def split_mix(state):
    """The endless output of SplitMix64."""
    while True:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        mixed = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
        yield mixed ^ mixed >> 31


def squared_error(items):
    columns = zip(*(targets for _, targets in items), strict=True)
    return sum((y - sum(column) / len(column)) ** 2 for column in columns for y in column)


def tree_gains(items, tried, min_leaf, seed):
    """The squared error that each feature removes in one tree. An item is (features, targets)."""
    width, draws = len(items[0][0]), split_mix(seed)
    gains, order = [0.0] * width, list(range(width))

    def grow(node):
        splits = []
        for place in range(width if len(node) >= 2 * min_leaf else 0):
            if len(splits) == tried:
                break
            other = place + next(draws) % (width - place)
            order[place], order[other] = order[other], order[place]
            feature = order[place]
            low, high = (end(x[feature] for x, _ in node) for end in (min, max))
            if low < high:
                threshold = low + (next(draws) >> 11) / 2**53 * (high - low)
                left = [item for item in node if item[0][feature] <= threshold]
                right = [item for item in node if item[0][feature] > threshold]
                gain = squared_error(node) - squared_error(left) - squared_error(right)
                allowed = min(len(left), len(right)) >= min_leaf
                splits.append((round(gain * allowed, 9), feature, left, right))
        gain, feature, *sides = max(splits, key=lambda split: split[0], default=(0, None))
        if gain > 0:
            gains[feature] += gain
            for side in sides:
                grow(side)

    grow(items)
    return gains


def nearest(x, landmarks, by_angle, count):
    """The positions of the nearest landmarks in order, each with its squared distance."""
    if by_angle:
        x, *landmarks = ([a / product(z, z) ** 0.5 for a in z] for z in (x, *landmarks))
    distances = [sum((a - b) ** 2 for a, b in zip(x, z, strict=True)) for z in landmarks]
    return sorted(enumerate(distances), key=lambda pair: pair[1])[:count]


def walk(matrix, values, steps):
    for _ in range(steps):
        values = [[product(row, column) for column in zip(*values, strict=True)] for row in matrix]
    return values
