"""Decisions about a number, and the value of one label for them, by plain sums over a grid."""

from math import sqrt
from statistics import NormalDist

STANDARD = NormalDist()


def normal_grid(count):
    """Points of a standard normal, each with its probability."""
    points = [16 * (at + 0.5) / count - 8 for at in range(count)]
    return [(z, STANDARD.pdf(z) * 16 / count) for z in points]


def best_estimate(mean, deviation, power, too_high, too_low):
    """The estimate of least expected loss, and that loss, by ternary search."""
    truths = [(mean + deviation * z, p) for z, p in normal_grid(2000)]

    def expected(estimate):
        return sum(
            p * (too_high if estimate > truth else too_low) * abs(estimate - truth) ** power
            for truth, p in truths
        )

    low, high = mean - 5 * deviation, mean + 5 * deviation
    for _ in range(24):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if expected(left) < expected(right) else (left, high)
    return low, expected(low)


def risk(mean, deviation, loss, too_high, too_low):
    """The expected loss of the best decision. `loss` is a name, or the threshold."""
    if loss in ("squared", "absolute"):
        return best_estimate(mean, deviation, 2 if loss == "squared" else 1, too_high, too_low)[1]
    below = NormalDist(mean, deviation).cdf(loss)
    return min(too_high * below, too_low * (1 - below))


def gain(mean, deviation, move, loss, too_high, too_low):
    """The risk now, less its mean over the beliefs that the label could leave."""
    left = sqrt(deviation**2 - move**2)
    # Only a threshold's risk depends on where the mean ends up.
    outcomes = [(0, 1)] if loss in ("squared", "absolute") else normal_grid(2000)
    after = sum(p * risk(mean + move * z, left, loss, too_high, too_low) for z, p in outcomes)
    return risk(mean, deviation, loss, too_high, too_low) - after
