"""The predictions of 200 cheap scikit-learn classifiers on each of twelve data sets.

Constants are fitted on `TUNING` alone, and `HELD_OUT` is for reporting. Two of the matrices come
with the data. The others are made on first use, and kept with the finished runs.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import labelworth as lw
from benchmarks.datasets import _SOURCES, comments, csv_rows, data_folder, runs_folder
from labelworth.arrays import FloatArray, IntArray
from labelworth.models.votes import Votes

TUNING = ("satimage", "banking77", "wine", "german", "sms", "stance")
HELD_OUT = ("digits", "abalone", "topics", "politeness", "reviews", "emotions")

_CANDIDATES = 200
_MOST_ROWS = 2000

ModelFactory = Callable[[float], Any]
"""Makes a classifier from a setting between 0 and 1."""

_FOR_TABLES: list[ModelFactory] = [
    lambda x: LogisticRegression(C=10 ** (3 * x - 2), max_iter=40),
    lambda x: LinearDiscriminantAnalysis(solver="lsqr", shrinkage=x / 2),
    lambda x: QuadraticDiscriminantAnalysis(reg_param=0.02 + x / 2),
    lambda x: GaussianNB(var_smoothing=10 ** (2 * x - 2)),
    lambda x: KNeighborsClassifier(round(30**x), weights="distance", algorithm="brute"),
    lambda x: DecisionTreeClassifier(max_depth=round(3 + 9 * x), random_state=0),
    lambda x: RandomForestClassifier(round(5 + 15 * x), random_state=0),
    lambda x: ExtraTreesClassifier(round(5 + 20 * x), random_state=0),
    lambda x: SVC(C=10 ** (2 * x - 1)),
]
_FOR_TEXTS: list[ModelFactory] = [
    lambda x: MultinomialNB(alpha=10 ** (2 * x - 2)),
    lambda x: ComplementNB(alpha=10 ** (2 * x - 1.5)),
    lambda x: RidgeClassifier(alpha=10 ** (2 * x - 1), tol=0.01),
    lambda x: LinearSVC(C=10 ** (2 * x - 1.3), tol=0.1, random_state=0),
    lambda x: SGDClassifier("log_loss", alpha=10 ** (2 * x - 5), max_iter=8, random_state=0),
    lambda x: KNeighborsClassifier(round(3 * 10**x), weights="distance"),
]


def _graded(path: str, target: str, edges: list[int]) -> tuple[str, Any, list[int]]:
    """A table whose last column is a number, cut into classes."""
    import pandas as pd

    table = pd.read_csv(data_folder() / path)
    classes = np.digitize(table.pop(target), edges).tolist()
    return "table", table, classes


def _reviews() -> tuple[str, Any, list[str]]:
    """One edit of each review, so that none has a near copy among the training texts."""
    rows = csv_rows("crowd_llm_cebab/items.csv")
    kept = {row["original_id"]: row for row in rows if row["stars_majority"].isdigit()}.values()
    return "text", [row["text"] for row in kept], [row["stars_majority"] for row in kept]


def _emotions() -> tuple[str, Any, list[str]]:
    """The comments with one emotion, which is one of the ten commonest."""
    texts, emotions = np.transpose(comments("test"))
    names, counts = np.unique([each for each in emotions if "," not in each], return_counts=True)
    kept = np.isin(emotions, names[np.argsort(-counts, kind="stable")[:10]])
    return "text", texts[kept].tolist(), emotions[kept].tolist()


_DATA: dict[str, Callable[[], tuple[str, Any, Any]]] = _SOURCES | {
    "wine": lambda: _graded("rating_wine/white.csv", "quality", [6, 7]),
    "abalone": lambda: _graded("regression_abalone/abalone.csv", "rings", [9, 11]),
    "reviews": _reviews,
    "emotions": _emotions,
}


def _table_views(table: Any, rng: np.random.Generator) -> list[FloatArray]:
    import pandas as pd

    cells = scale(pd.get_dummies(pd.DataFrame(table)).to_numpy(float))
    width = cells.shape[1]
    return [cells[:, rng.permutation(width)[: round(width * s)]] for s in (1, 1, 0.9, 0.8, 0.7)]


def _text_views(texts: list[str]) -> list[Any]:
    ways: list[dict[str, Any]] = [
        {},
        {"ngram_range": (1, 2)},
        {"analyzer": "char_wb", "ngram_range": (3, 3)},
        {"analyzer": "char_wb", "ngram_range": (4, 4)},
    ]
    starts = [text[:400] for text in texts]
    counts = (CountVectorizer(min_df=2, **way).fit_transform(starts) for way in ways)
    return [TfidfTransformer(sublinear_tf=True).fit_transform(each) for each in counts]


def _made(name: str) -> tuple[IntArray, IntArray]:
    task, items, gold = _DATA[name]()
    rng, classes = np.random.default_rng(0), np.unique(gold, return_inverse=True)[1]
    order, size = rng.permutation(len(classes)), min(round(0.6 * len(classes)), _MOST_ROWS)
    test, train = order[:size], order[size : size + 1500]
    views, classifiers = (
        (_table_views(items, rng), _FOR_TABLES)
        if task == "table"
        else (_text_views(items), _FOR_TEXTS)
    )
    predictions = []
    with warnings.catch_warnings(action="ignore"):  # Many are stopped early on purpose.
        while len(predictions) < _CANDIDATES:
            view = views[rng.integers(len(views))]
            rows = rng.permutation(train)[: round(len(train) * rng.uniform(0.4, 1))]
            classifier = classifiers[rng.integers(len(classifiers))](rng.random())
            try:
                predictions.append(classifier.fit(view[rows], classes[rows]).predict(view[test]))
            except np.linalg.LinAlgError:  # A quadratic discriminant with too few rows of a class.
                continue
    return np.array(predictions), classes[test]


@cache
def matrix(name: str) -> tuple[IntArray, IntArray]:
    """Candidates by rows of predictions, and the rows' labels."""
    path = data_folder() / "candidates" / f"{name}.npz"
    if not path.exists():
        path = runs_folder() / "candidates" / path.name
    if not path.exists():
        predictions, labels = _made(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, predictions=predictions, labels=labels)
    with np.load(path) as data:
        return data["predictions"].astype(np.int64), data["labels"].astype(np.int64)


def draws(name: str, seeds: range, candidates: int) -> Iterator[tuple[int, IntArray, IntArray]]:
    """For each seed: the seed, some candidates' predictions on shuffled rows, and the labels."""
    predictions, labels = matrix(name)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        drawn = rng.choice(len(predictions), candidates, replace=False)
        order = rng.permutation(len(labels))
        yield seed, predictions[drawn][:, order], labels[order]


def comparison(predictions: IntArray, labels: IntArray, seed: int) -> lw.Learner:
    """What `labelworth compare` runs, with each candidate named by its position."""
    votes, classes = Votes(dict(enumerate(predictions))), list(range(labels.max() + 1))
    return lw.Learner([""] * len(labels), task="text", labels=classes, model=votes, seed=seed)
