"""Items as records: untidy numbers, dates, prose beside numbers, and the weights of columns."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import labelworth as lw
from labelworth.features.table import TableFeatures
from labelworth.tasks.rows import check_rows

TOPICS = {
    "card": ["my card is lost", "the card was stolen", "please replace my broken card"],
    "refund": ["I want a refund", "give the money back", "please refund this payment"],
}
NAMES = ["card", "refund", "escalate"]


def messages(count, seed=0):
    """Rows whose class needs both the message and the amount."""
    rng, rows, gold = np.random.default_rng(seed), [], []
    for _ in range(count):
        topic, amount = rng.choice(list(TOPICS)), round(float(rng.lognormal(4, 1.5)), 2)
        words = " ".join(rng.choice(["today", "again", "now", "thanks", "soon", "hello"], 3))
        rows.append({"text": f"{rng.choice(TOPICS[topic])} {words}", "amount": amount})
        gold.append("escalate" if topic == "refund" and amount > 60 else str(topic))
    return rows, gold


def taught(items, task, labels, gold, count, **options):
    learner = lw.Learner(items, task, labels, **options)
    learner.teach_all(dict(enumerate(gold[:count])))
    return learner


def accuracy(model, items, gold):
    return np.mean([a == b for a, b in zip(model.predict(items), gold, strict=True)])


@pytest.mark.parametrize(
    ("task", "model"),
    [("table", None), ("text", None), ("table", "parzen"), ("table", LogisticRegression(C=100))],
)
def test_prose_and_an_amount_are_learned_together(task, model):
    rows, gold = messages(200)
    learner = taught(rows, task, NAMES, gold, 100, model=model)
    assert accuracy(learner, *messages(200, 1)) > 0.85


@pytest.mark.parametrize(("task", "model"), [("table", None), ("text", None), ("table", "parzen")])
def test_a_saved_model_of_records_follows_the_learner_and_holds_no_cell(task, model, tmp_path):
    rows, gold = messages(120)
    rows[0] = {"text": "the zyzzyva lost my card", "amount": 98765.43}
    learner = taught(rows, task, NAMES, gold, 80, model=model)
    learner.save_model(path := tmp_path / "model")
    new = messages(200, 1)[0]
    assert accuracy(lw.load_model(path), new, learner.predict(new)) > 0.93
    assert np.float64(98765.43).tobytes() not in path.read_bytes()
    with pytest.raises(lw.InputError, match="lack the pool's columns"):
        lw.load_model(path).predict([{"other": 1}] if task == "table" else ["a bare text"])


def test_texts_that_differ_only_in_a_field_are_different_items():
    task = lw.Learner(["a", "b"], "text", NAMES).task
    items = task.check([{"text": "a", "n": 1}, {"text": "a", "n": 2}, {"text": "a", "n": 1}])
    assert len(set(items)) == len(set(task.content_hashes(items))) == 2
    assert pickle.loads(pickle.dumps(items)) == items


def untidy(defect):
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(500, 3))
    spoiled = {
        "noise": np.hstack([clean, rng.normal(size=(500, 40))]),
        "skew": np.exp(3 * clean),
        "sentinels": np.where(rng.random(clean.shape) < 0.02, -9999, clean),
        "outlier": np.vstack([np.full(3, 1e12), clean[1:]]),
    }
    return spoiled[defect], clean[:, 0] + clean[:, 1]


@pytest.mark.parametrize("defect", ["noise", "skew", "sentinels", "outlier"])
def test_untidy_numbers_are_learned(defect):
    rows, sums = untidy(defect)
    gold = (sums > 0).astype(int).tolist()
    assert accuracy(taught(rows[:300], "table", [0, 1], gold, 100), rows[300:], gold[300:]) > 0.86


@pytest.mark.parametrize("answer", ["several", "number"])
def test_other_kinds_of_label_weigh_the_columns_too(answer):
    rows, sums = untidy("noise")
    gold = sums.tolist() if answer == "number" else [["a"] if x > 0 else ["b"] for x in sums]
    labels = None if answer == "number" else ["a", "b"]
    learner = taught(rows[:200], "table", labels, gold, 100, answer=answer)
    learner.update()
    weights = learner.model.kernel.blocks[0].features.weights
    assert weights[:2].min() > 3 * weights[2:].max()


def test_unteaching_restores_the_columns_weights():
    rows, sums = untidy("noise")
    gold = (sums > 0).astype(int).tolist()
    learner = taught(rows[:150], "table", [0, 1], gold, 98)
    learner.update()
    for index in range(15, 98):
        learner.unteach(index)
    fresh = taught(rows[:150], "table", [0, 1], gold, 15)
    assert learner.predict_proba() == pytest.approx(fresh.predict_proba(), abs=1e-5)


def test_labels_that_weighed_the_columns_are_kept_out_of_estimates():
    rows, sums = untidy("noise")
    learner = taught(rows[:150], "table", [0, 1], (sums > 0).astype(int).tolist(), 100)
    # The weights were last fitted at 98 labels.
    assert (
        np.isnan(learner.leave_groups_out(np.arange(150))[:, 0]).tolist()
        == [True] * 98 + [False] * 52
    )
    untaught = lw.Learner(rows[:150], "table", [0, 1])
    assert all(map(np.array_equal, learner.model.vectors(), untaught.model.vectors()))


DAYS = [datetime.datetime(2023, 1, 1) + datetime.timedelta(hours=31 * n) for n in range(200)]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M:%S", None]
)
def test_dates_give_the_same_features_however_they_are_written(form):
    def vectors(table):
        return TableFeatures(rows := check_rows(table)).encode(rows)

    written = pd.DataFrame({"when": [day.strftime(form) if form else day for day in DAYS]})
    assert not check_rows(written).prose_columns()
    assert vectors(written) == pytest.approx(vectors([[day] for day in DAYS]))


def test_a_weekend_is_learned_from_dates():
    rows = [{"when": str(day.date())} for day in DAYS]
    gold = ["weekend" if day.weekday() > 4 else "weekday" for day in DAYS]
    learner = taught(rows, "table", ["weekday", "weekend"], gold, 70)
    assert accuracy(learner, rows[70:], gold[70:]) > 0.95
