"""Whether planned looks, or a random sample of the rest, would stop a search sooner than our test.

python -m benchmarks.stopping_sooner [--seeds 5] [--hard 4000]

Every rule has an error of at most 5% under the assumption of `labelworth.evaluation.recall`.
"""

from __future__ import annotations

import argparse
import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.stats import hypergeom

from benchmarks.savings_finding import (
    REVIEWS,
    TARGET,
    hard_orders,
    header,
    our_finds,
    our_stop,
    row,
)
from labelworth.evaluation.recall import fewest_missed

ALPHA, LOOKS = 0.05, (0.7, 0.8, 0.9)
Stop = tuple[int, int]
"""The records read, and the finds among them."""
Rule = Callable[[list[int], int, np.random.Generator], Stop]


@cache
def window_p(unread: int, drawn: int, inside: int, found: int) -> float:
    """The probability of so few finds in `drawn` of the `unread`, if the target is missed."""
    wanted = inside + fewest_missed(found, TARGET)
    return 0.0 if wanted > unread else float(hypergeom.cdf(inside, unread, wanted, drawn))


def after_every_record(finds: list[int], size: int, _: np.random.Generator) -> Stop:
    read = our_stop(finds, size)
    return read, bisect_left(finds, read)


def planned_looks(start: float | None, finds: list[int], size: int, _: np.random.Generator) -> Stop:
    """Each of `LOOKS` has an equal share of the error.

    It tests the finds since that share of the pool was read, or else the run since the last find.
    """
    for look in LOOKS:
        read = round(look * size)
        found = bisect_left(finds, read)
        first = [-1, *finds][found] + 1 if start is None else round(start * size)
        inside = found - bisect_left(finds, first)
        if window_p(size - first, read - first, inside, found) <= ALPHA / len(LOOKS):
            return read, found
    return size, len(finds)


def random_samples(finds: list[int], size: int, rng: np.random.Generator) -> Stop:
    """After 5% of the pool without a find, random samples that pass if they hold none.

    Each is as small as its error allows: half of what the earlier ones have left.
    """
    gap = size // 20
    found = next((n for n in range(1, len(finds)) if finds[n] - finds[n - 1] > gap), len(finds))
    read = min(size, finds[found - 1] + 1 + gap)
    rest = read + np.sort(rng.choice(size - read, len(finds) - found, replace=False))
    finds, error = [*finds[:found], *rest.tolist()], ALPHA / 2
    while read < size:
        missed = fewest_missed(found, TARGET)
        read += math.ceil((size - read) * (1 - error ** (1 / missed)))
        if found == (found := bisect_left(finds, read)):
            break
        error /= 2
    return read, found


RULES: dict[str, Rule] = {
    "After every record": after_every_record,
    "Three looks, at the run": partial(planned_looks, None),
    "Three looks, since 30%": partial(planned_looks, 0.3),
    "Random samples": random_samples,
}


def compare(name: str, size: int, runs: list[list[int]]) -> None:
    cells, rng = [], np.random.default_rng(0)
    for rule in RULES.values():
        read, found = np.array([rule(finds, size, rng) for finds in runs]).T
        cells.append(
            f"{100 * read.mean() / size:.1f} ({np.mean(found < TARGET * len(runs[0])):.1%})"
        )
    row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--hard", type=int, default=4000, help="runs of each made-up order")
    arguments = parser.parse_args()
    header("Order", *RULES)
    for name, load in REVIEWS.items() if arguments.seeds else ():
        runs = [our_finds(name, seed) for seed in range(arguments.seeds)]
        compare(name, len(load()[0]), runs)
    for case in hard_orders(arguments.hard) if arguments.hard else ():
        compare(*case)


if __name__ == "__main__":
    main()
