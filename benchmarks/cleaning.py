"""Cleaning a labelled set: the wrong labels left after 200 rechecks, against cleanlab.

    pip install cleanlab
    python -m benchmarks.cleaning [banking77 reviews digits satimage entities] [--seeds 5]

cleanlab ranks by five-fold logistic regression on the same vectors. Planted errors move 8% of the
labels to one of the three classes whose mean vectors are nearest. Real ones are one crowd worker's.
For entities the regression has each word's usual features, and a sentence is as doubtful as its
most doubtful word.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler

import labelworth as lw
from benchmarks import datasets
from benchmarks.crfsuite_peer import word_features
from benchmarks.savings_sources import header, row
from labelworth.text import iob2

RECHECKS, PLANTED = 200, 0.08
SETS = ("banking77", "reviews", "digits", "satimage", "entities")
SOURCES = {
    "expert": lw.Source(lw.PerItem(1)),
    "file": lw.Source(lw.PerItem(0), accuracy=0.75, for_sale=False),
}


@cache
def encoded(texts: tuple[str, ...]) -> np.ndarray:
    learner = lw.Learner(texts, "text", ["a", "b"], embeddings="auto")
    return learner.model.kernel.pool.semantic.vectors.astype(float)


def planted(vectors: np.ndarray, gold: list[str], rng: np.random.Generator) -> list[str]:
    names, classes = np.unique(gold, return_inverse=True)
    means = np.array([vectors[classes == at].mean(axis=0) for at in range(len(names))])
    nearest = np.argsort(np.linalg.norm(means[:, None] - means, axis=2), axis=1)[:, 1:4]
    moved = rng.permutation(len(gold))[: round(PLANTED * len(gold))]
    classes[moved] = nearest[classes[moved], rng.integers(3, size=len(moved))]
    return names[classes].tolist()


def spoiled(tags: list[str], kinds: Sequence[str], rng: np.random.Generator) -> list[str]:
    """A fifth of the spans are dropped, cut short or mistyped."""
    found = [iob2.OUTSIDE] * len(tags)
    for start, stop, kind in iob2.spans_of(tags):
        if rng.random() < 0.2:
            other = rng.choice([each for each in kinds if each != kind])
            stop, kind = [(start, kind), (stop - 1, kind), (stop, other)][rng.integers(3)]
        found[start:stop] = iob2.tags_of_span(kind, stop - start)[: stop - start]
    return found


def dirty(name: str, seed: int) -> tuple[dict[str, Any], Any, list[Any], list[Any]]:
    """A learner's arguments, the peer's vectors, the gold and the given labels."""
    rng = np.random.default_rng(seed)
    if name == "entities":
        data = datasets.words("uner", seed)
        kinds = iob2.types_of(tag for tags in data.gold for tag in tags)
        given = [spoiled(tags, kinds, rng) for tags in data.gold]
        return {"items": data.items, "task": "spans", "labels": kinds}, None, data.gold, given
    if name == "reviews":
        rows = [
            r
            for r in datasets.csv_rows("crowd_llm_cebab/items.csv")
            if r["stars_majority"].isdigit()
        ]
        rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:1500]]
        stars: dict[str, list[str]] = {}
        for each in datasets.csv_rows("crowd_llm_cebab/crowd_stars.csv"):
            stars.setdefault(each["id"], []).append(each["stars"])
        items, gold = [r["text"] for r in rows], [r["stars_majority"] for r in rows]
        given = [str(rng.choice(stars[r["id"]])) for r in rows]
    else:
        data = datasets.intents(0) if name == "banking77" else datasets.classification(name, 0)
        items, gold, given = data.items[:3000], list(data.gold[:3000]), []
    if isinstance(items[0], str):
        vectors = encoded(tuple(items))
        arguments = {"items": items, "task": "text", "embeddings": vectors}
    else:
        vectors, arguments = (
            StandardScaler().fit_transform(items),
            {"items": items, "task": "table"},
        )
    arguments["labels"] = sorted(set(gold))
    return arguments, vectors, gold, given or planted(vectors, gold, rng)


def by_cleanlab(vectors: np.ndarray, given: list[str], texts: bool) -> list[int]:
    from cleanlab.rank import get_label_quality_scores

    classes = np.unique(given, return_inverse=True)[1]
    model = LogisticRegression(C=10 if texts else 1, max_iter=300)  # Texts' vectors have length 1.
    held_out = cross_val_predict(model, vectors, classes, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(classes, held_out))[:RECHECKS].tolist()


def by_cleanlab_on_words(sentences: list[list[str]], given: list[list[str]]) -> list[int]:
    from cleanlab.token_classification.rank import get_label_quality_scores

    words = [dict.fromkeys(own, 1) for each in sentences for own in word_features(each)]
    vectors = DictVectorizer().fit_transform(words)
    classes = np.unique(np.concatenate(given), return_inverse=True)[1]
    sizes = list(map(len, sentences))
    folds = PredefinedSplit(np.repeat(np.arange(len(sizes)) % 5, sizes))
    model = LogisticRegression(C=10, max_iter=300)
    held_out = cross_val_predict(model, vectors, classes, cv=folds, method="predict_proba")
    labels, rows = (np.split(each, np.cumsum(sizes)[:-1]) for each in (classes, held_out))
    scores = get_label_quality_scores([each.tolist() for each in labels], rows)[0]
    return np.argsort(scores)[:RECHECKS].tolist()


def run(name: str, seed: int) -> list[float]:
    arguments, vectors, gold, given = dirty(name, seed)

    def left(labels: Sequence[Any], rechecked: Sequence[int] = ()) -> int:
        return sum(labels[at] != gold[at] for at in set(range(len(gold))) - set(rechecked))

    times = [time.process_time()]
    if vectors is None:
        peer = left(given, by_cleanlab_on_words(arguments["items"], given))
    else:
        peer = left(given, by_cleanlab(vectors, given, arguments["task"] == "text"))
    times.append(time.process_time())
    learner = lw.Learner(**arguments, seed=seed)
    learner.teach_all(given)
    trusted = left(given, [each.index for each in learner.mistakes(RECHECKS)])
    times.append(time.process_time())
    learner = lw.Learner(**arguments, sources=SOURCES, goal="labels", seed=seed)
    for index, label in enumerate(given):
        learner.observe(index, label, "file")
    listed = [each.index for each in learner.mistakes(RECHECKS)]
    times.append(time.process_time())
    for index in listed:
        learner.teach(index, gold[index])
    final = left([each.label for each in learner.final_labels()])
    return [left(given), peer, trusted, left(given, listed), final, *np.diff(times)]


def main() -> None:
    import cleanlab.token_classification.rank  # noqa: F401  (so that its import is not timed)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    header("Data", "At first", "cleanlab", "Trusted", "Noisy", "Noisy, final labels", "Seconds")
    for name in arguments.sets:
        means = np.mean([run(name, seed) for seed in seeds], axis=0)
        row(name, *(f"{x:.0f}" for x in means[:5]), " / ".join(f"{x:.1f}" for x in means[5:]))


if __name__ == "__main__":
    main()
