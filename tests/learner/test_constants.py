"""The constants that shape the choices are not badly wrong.

Small seeded runs are compared with `constants.json`, loosely enough for rounding and a small refit,
but not for a slip. After a deliberate change that the savings benchmarks support, write that file
again: `python -m tests.learner.test_constants`.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import labelworth as lw
from labelworth.models.gp.constants import GP
from tests.learner.samples import sample

RECORDED = Path(__file__).with_name("constants.json")
NAMES = ["a", "b", "c"]


def overlapping(count):
    """Rows, texts and classes, of which the classes overlap in both."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=count)
    rows = rng.normal(size=(count, 4)) + 1.5 * np.eye(4)[classes]
    topics = np.where(
        rng.random((count, 4)) < 0.7, classes[:, None], rng.integers(3, size=(count, 4))
    )
    texts = [
        " ".join([*(f"{NAMES[t] * 3}{rng.integers(8)}" for t in row), f"x{rng.integers(20)}"])
        for row in topics
    ]
    return rows, texts, [NAMES[at] for at in classes]


def encode(texts):
    """Stands in for an encoder: a word's vector is mostly that of its topic, and partly its own."""

    def vector(word):
        return sum(np.random.default_rng(list(x.encode())).normal(size=24) for x in (word[0], word))

    return np.array([sum(map(vector, text.split())) for text in texts])


def made(case):
    rows, texts, gold = overlapping(700 if case == "shortlist" else 150)
    sentences, tags, tag_names = sample("tagging", 60)
    crowd = {"crowd": lw.Source(lw.PerItem(0.1), accuracy=0.7, repeats=3)}
    named = {"embeddings": encode, "descriptions": {name: name * 3 for name in NAMES}}
    noise = np.random.default_rng(2).normal(size=(len(rows), 12))
    several = [[name] for name in gold]
    items, task, labels, truth, options = {
        "zero-shot": (texts, "text", NAMES, [], named),
        "encoder": (texts, "text", NAMES, gold[:6], named),
        "fitted encoder": (texts, "text", NAMES, gold, named),
        "first multi-label": (texts, "text", NAMES, several[:1], {"answer": "several"}),
        "noise columns": (np.hstack([rows, noise]), "table", NAMES, gold, {}),
        "zero-shot multi-label": (texts, "text", NAMES, several[:3], named | {"answer": "several"}),
        "early find": (texts, "text", NAMES, gold[:2], {"goal": "find", "wanted": "a"}),
        "text": (texts, "text", NAMES, gold, {}),
        "table": (rows, "table", NAMES, gold, {}),
        "shortlist": (rows, "table", NAMES, gold, {}),
        "parzen": (rows, "table", NAMES, gold, {"model": "parzen"}),
        "multi-label": (texts, "text", NAMES, several, {"answer": "several"}),
        "regression": (rows, "table", None, rows[:, 0] + rows[:, 1] ** 2, {"answer": "number"}),
        "tagging": (sentences, "tagging", tag_names, tags[:3], {}),
        "find": (texts, "text", NAMES, gold, {"goal": "find", "wanted": "a"}),
        "crowd": (rows, "table", NAMES, gold[:5], {"sources": crowd, "goal": "labels"}),
    }[case]
    learner = lw.Learner(items, task, labels, **options)
    learner.teach_all(dict(enumerate(truth[:25])))
    rng = np.random.default_rng(1)
    for turn in range(120 * len(learner.sources)):
        index = turn % 60
        learner.observe(index, learner.task.noisy(gold[index], 0.2, rng), "crowd", turn % 7)
    return learner


def figures(case):
    learner = made(case)
    queries = learner.query(10)
    probabilities = learner.task.by_unit(learner.predict_proba())
    return {
        "first score": queries[0].score,
        "batch score": sum(query.score for query in queries),
        "calibrated value": sum(query.calibrated_value or 0 for query in queries),
        "uncertainty": float(learner.task.uncertainties(probabilities).mean()),
    }


CASES = [
    *("text", "table", "shortlist", "parzen", "multi-label", "regression"),
    *("tagging", "find", "crowd"),
    *("zero-shot", "encoder", "noise columns", "zero-shot multi-label", "early find"),
    *("fitted encoder", "first multi-label"),
]


@pytest.mark.parametrize("case", CASES)
def test_values_and_probabilities_are_near_those_recorded(case):
    assert figures(case) == pytest.approx(json.loads(RECORDED.read_text())[case], rel=0.1)


@pytest.mark.parametrize("factor", [3, 1 / 3])
@pytest.mark.parametrize(
    ("name", "case"),
    [("reach", "table"), ("zero_shot_boost", "encoder"), ("search_base_rate", "early find")],
)
def test_a_wrong_constant_is_noticed(name, case, factor, monkeypatch):
    monkeypatch.setattr(GP, name, factor * getattr(GP, name))
    with pytest.raises(AssertionError):
        test_values_and_probabilities_are_near_those_recorded(case)


if __name__ == "__main__":
    found = {case: {k: float(f"{v:.4g}") for k, v in figures(case).items()} for case in CASES}
    RECORDED.write_text(json.dumps(found, indent=2) + "\n")
