"""Protocol F: the share of a pool that is read to find 95% of what is wanted, and to prove it.

python -m venv peers && peers/bin/pip install asreview==3.0.8 buscarpy
python -m benchmarks.savings_finding --peers peers/bin/python

To try another constant, add for example: --first 100 --set search_base_rate=0.05
"""

from __future__ import annotations

import argparse
import ast
import hashlib
import json
import math
import subprocess
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.datasets import REVIEW_FILES, abstracts, comments, csv_rows, runs_folder, whole
from labelworth import Learner
from labelworth.evaluation.recall import fewest_missed, run_p_value
from labelworth.models.gp.constants import GP
from labelworth.simulation.curves import mean_interval, paired_interval

TARGET, ROUND = 0.95, 20
Pool = tuple[list[str], list[bool]]


def review(name: str) -> Pool:
    rows = abstracts(name)
    return [text for text, _ in rows], [included for _, included in rows]


def spam() -> Pool:
    data = whole("sms")
    return data.items[:1500], [label == "spam" for label in data.gold[:1500]]


def intent(name: str) -> Pool:
    rows = csv_rows("banking77/train.csv")[::7]
    return [row["text"] for row in rows], [name in row["category"] for row in rows]


def emotion(number: int) -> Pool:
    rows = comments("test")[:1500]
    return [row[0] for row in rows], [str(number) in row[1].split(",") for row in rows]


REVIEWS: dict[str, Callable[[], Pool]] = {name: partial(review, name) for name in REVIEW_FILES}
OTHERS: dict[str, Callable[[], Pool]] = {
    "SMS spam": spam,
    "Banking77, declined": lambda: intent("declined"),
    "Banking77, exchange": lambda: intent("exchange"),
    "GoEmotions, love": lambda: emotion(18),
}
"""The last two played no part in choosing any setting."""


def kept(key: object, compute: Callable[[], Any]) -> Any:
    path = runs_folder() / f"finding_{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def ask_peers(python: str, request: dict[str, Any]) -> Any:
    def run() -> Any:
        command = [Path(python).absolute(), "-I", Path(__file__).with_name("screening_peers.py")]
        with TemporaryDirectory() as scratch:  # ASReview leaves a cache where it runs.
            reply = subprocess.check_output(
                command, input=json.dumps(request), text=True, cwd=scratch
            )
        return json.loads(reply)

    return kept(request, run)


def our_finds(
    name: str, seed: int, embeddings: str | None = "auto", explore: bool = True
) -> list[int]:
    """Where the finds come. Only the default order is followed beyond the target."""
    share = 1 if embeddings and explore else TARGET
    run = partial(_search, (REVIEWS | OTHERS)[name](), seed, embeddings, explore, share)
    finds: list[int] = kept((name, seed, embeddings, explore, GP), run)
    return finds


def _search(
    pool: Pool, seed: int, embeddings: str | None, explore: bool, share: float
) -> list[int]:
    texts, wanted = pool
    shuffled = np.random.default_rng(seed).permutation(len(texts)).tolist()
    items = [texts[at] for at in shuffled]
    learner = Learner(
        items, "text", ["no", "yes"], goal="find", wanted="yes", seed=seed, embeddings=embeddings
    )
    if not explore:
        learner.model.explores = False
    read: list[bool] = []
    while sum(read) < sum(wanted) * share:
        for query in learner.query(ROUND):
            # The peer reads copies too, so each counts as read straight after its original.
            copies = np.flatnonzero(learner.originals == query.index)
            read += [wanted[shuffled[at]] for at in copies]
            learner.teach(query.index, "yes" if wanted[shuffled[query.index]] else "no")
    return np.flatnonzero(read).tolist()


@cache
def _shortest_run(missed: int) -> float:
    """The least run that passes, as a multiple of the unread. The test depends on no more."""
    scale = 1 << 30
    runs = range(100 * scale)
    return bisect_left(runs, True, key=lambda n: run_p_value(n, scale, missed) <= 0.05) / scale


_fewest_missed = cache(partial(fewest_missed, target=TARGET))


def our_stop(finds: Sequence[int], size: int) -> int:
    """The records read when the test first passes, if it is asked after each."""
    for found, (last, end) in enumerate(zip([-1, *finds], [*finds, size], strict=True)):

        def passes(read: int, found: int = found, last: int = last) -> bool:
            missed, unread = _fewest_missed(found), size - read
            return unread < missed or read - last - 1 >= unread * _shortest_run(missed)

        if passes(end):
            return last + 1 + bisect_left(range(last + 1, end + 1), True, key=passes)
    return size


def misses(runs: Sequence[Sequence[int]], stops: Sequence[int]) -> int:
    pairs = zip(runs, stops, strict=True)
    return sum(bisect_left(finds, stop) < TARGET * len(finds) - 1e-9 for finds, stop in pairs)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def searches(python: str, seeds: list[int]) -> None:
    columns = ("labelworth", "Less ASReview", "Without the encoder", "Likeliest first")
    header("Search", "Records", "Wanted", "ASReview", *columns)
    ratios, stopping = [], []
    for name, load in (REVIEWS | OTHERS).items():
        texts, wanted = load()
        size, needed = len(texts), math.ceil(TARGET * sum(wanted) - 1e-9)
        peer = ask_peers(python, {"texts": texts, "wanted": wanted, "seeds": seeds})
        runs = [
            [np.flatnonzero(np.take(wanted, order)).tolist() for order in peer["answer"]],
            [our_finds(name, seed) for seed in seeds],
            [our_finds(name, seed, embeddings=None) for seed in seeds],
            [our_finds(name, seed, explore=False) for seed in seeds],
        ]
        theirs, ours, plain, greedy = (
            [100 * (finds[needed - 1] + 1) / size for finds in each] for each in runs
        )
        cells = [np.mean(theirs), mean_interval(ours), mean_interval(plain), np.mean(greedy)]
        shares, gap = [f"{cell:.1f}" for cell in cells], f"{paired_interval(ours, theirs):+.1f}"
        row(name, f"{size:,}", sum(wanted), *shares[:2], gap, *shares[2:])
        if name in REVIEWS:
            ratios.append([np.mean(each) / np.mean(theirs) for each in (ours, plain)])
        stopping.append((name, size, runs[1]))
    default, without = np.exp(np.log(ratios).mean(axis=0))
    print(f"\nOn the reviews, {default:.2f} of ASReview's reading; {without:.2f} with no encoder.")
    print("ASReview {}, buscarpy {}".format(*peer["versions"]))
    compare_stops(python, "Search", stopping)


def compare_stops(python: str, title: str, cases: list[tuple[str, int, list[list[int]]]]) -> None:
    header(title, "Runs", "buscarpy stops", "It misses", "labelworth stops", "It misses")
    for name, size, runs in cases:
        cells = []
        peer = ask_peers(python, {"finds": runs, "size": size})["answer"]
        for stops in (peer, [our_stop(finds, size) for finds in runs]):
            cells += [
                f"{100 * np.mean(stops) / size:.1f}",
                f"{misses(runs, stops) / len(runs):.1%}",
            ]
        row(name, len(runs), *cells)


def hard_orders(count: int) -> list[tuple[str, int, list[list[int]]]]:
    """Orders that only just meet the assumption of both tests."""
    rng, size, cases = np.random.default_rng(0), 1000, []
    for wanted, easy in ((21, 0), (45, 0), (45, 38), (141, 120)):
        runs = [
            [*range(easy), *sorted(rng.choice(range(easy, size), wanted - easy, False).tolist())]
            for _ in range(count)
        ]
        cases.append((f"{easy} found at once, {wanted - easy} at random", size, runs))
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python that has asreview and buscarpy")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=0, help="tune on seeds from 100")
    parser.add_argument("--hard", type=int, default=400, help="runs of each made-up order")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="of GPConstants")
    arguments = parser.parse_args()
    for name, value in (setting.split("=") for setting in arguments.set):
        setattr(GP, name, type(getattr(GP, name))(ast.literal_eval(value)))
    searches(arguments.peers, list(range(arguments.first, arguments.first + arguments.seeds)))
    if arguments.hard:
        compare_stops(arguments.peers, "Of 1,000 records", hard_orders(arguments.hard))


if __name__ == "__main__":
    main()
