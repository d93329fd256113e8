"""A tagging round beside python-crfsuite's: learn one sentence, then rank the whole pool."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks import crfsuite_peer
from benchmarks.datasets import TREEBANKS, data_folder, read_sentences
from labelworth import Learner, PerHour
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load

ROUNDS = 9
ENCODED = 'the same with `embeddings="auto"`'
FEW_TAGS, MANY_TAGS = "50 tags", "500 tags"
# The share of EWT train in the pool, the words labelled, and the number of tags.
CASES = {
    "all of EWT train, 10,000 words labelled": (1.0, 10_000, 17),
    ENCODED: (1.0, 10_000, 17),
    "a tenth of the pool": (0.1, 10_000, 17),
    "ten times the labels": (1.0, 100_000, 17),
    FEW_TAGS: (1.0, 10_000, 50),
    MANY_TAGS: (1.0, 10_000, 500),
}


def refined(path: Path, count: int) -> list[list[str]]:
    """A treebank's parts of speech, refined until there are `count` tags.

    The commonest combinations with a word's features and relation get a tag of their own.
    """
    plain = read_sentences(path, "tagging")[1]
    if not (room := count - len(set(chain(*plain)))):
        return plain
    details = (
        load(path, "tagging", ReadOptions(label_column=column)).truth
        for column in ("FEATS", "DEPREL")
    )
    whole = [
        list(zip(tags, features or [None] * len(tags), relations, strict=True))
        for tags, features, relations in zip(plain, *details, strict=True)
    ]
    names = {tag: "+".join(map(str, tag)) for tag, _ in Counter(chain(*whole)).most_common(room)}
    return [[names.get(tag, tag[0]) for tag in tags] for tags in whole]


def corpus(share: float, words: int, count: int) -> tuple[list[list[str]], list[list[str]], int]:
    """Shuffled sentences, their tags, and how many of them hold the first `words` words."""
    path = data_folder() / f"{TREEBANKS['ewt']}-ud-train.conllu"
    items, gold = read_sentences(path, "tagging")[0], refined(path, count)
    order = np.random.default_rng(0).permutation(len(items))[: round(share * len(items))]
    tags = [gold[i] for i in order]
    taught = int(np.searchsorted(np.cumsum([len(own) for own in tags]), words)) + 1
    return [items[i] for i in order], tags, taught


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """CPU seconds and seconds on the clock."""
    cpu, clock = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - clock


def our_rounds(case: str) -> dict[str, float]:
    items, gold, taught = corpus(*CASES[case])
    labels = sorted({tag for tags in gold for tag in tags})
    started = time.process_time()
    embeddings = "auto" if case == ENCODED else None
    learner = Learner(items, "tagging", labels, pay=PerHour(18), embeddings=embeddings)
    for index in range(taught):
        learner.teach(index, gold[index])
    queries = learner.query(1)
    first = time.process_time() - started
    learning, ranking = [], []
    for _ in range(ROUNDS):
        learner.teach(queries[-1].index, gold[queries[-1].index])
        learning.append(timed(learner.update))
        ranking.append(timed(lambda: queries.extend(learner.query(1))))
    whole = np.add(learning, ranking)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "first": first,
        "learning": statistics.median(cpu for cpu, _ in learning),
        "round": statistics.median(whole[:, 0]),
        "clock": whole[:, 1].min(),
        "megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10),
    }


def in_own_process(case: str, threads: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.speed_tagger", case]
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    return json.loads(subprocess.check_output(command, env=environment))


def crfsuite_round(case: str) -> float:
    items, gold, taught = corpus(*CASES[case])
    pool = crfsuite_peer.prepare(items)

    def work() -> None:
        crfsuite_peer.error_probabilities(crfsuite_peer.train(pool[:taught], gold[:taught]), pool)

    return statistics.median(timed(work)[0] for _ in range(3))


def main() -> None:
    data_folder()
    usual = next(iter(CASES))
    # A child starts with its parent's peak memory, so these run while the parent is small.
    results = {case: in_own_process(case, 1) for case in CASES}
    ours = results[usual]
    # The machine's speed drifts, so one and two threads take turns.
    turns = [[in_own_process(usual, threads)["clock"] for threads in (1, 2)] for _ in range(4)]
    one, two = map(min, zip(*turns, strict=True))
    peer = crfsuite_round(usual)
    print("| Figure | Measured |\n| --- | --- |")
    print(f"| crfsuite: retrain and score the pool | {1e3 * peer:,.0f} ms |")
    print(f"| labelworth: learn a sentence and rank by EVSI | {1e3 * ours['round']:.0f} ms |")
    print(f"| Times faster | {peer / ours['round']:.1f} |")
    print(f"| Speed-up on two threads | {one / two:.2f} |")
    growth = results[MANY_TAGS]["round"] / results[FEW_TAGS]["round"]
    print(f"| A round with {MANY_TAGS} over one with {FEW_TAGS} | {growth:.1f} |")
    print("\n| Case | Start to first query | Round | Of which training | Peak memory |")
    print("| --- | --- | --- | --- | --- |")
    for case, own in results.items():
        times = " | ".join(f"{1e3 * own[part]:,.0f} ms" for part in ("first", "round", "learning"))
        print(f"| {case} | {times} | {own['megabytes']:.0f} MB |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(our_rounds(sys.argv[1])))
    else:
        main()
