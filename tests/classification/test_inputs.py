"""Texts and tables as people really have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import labelworth as lw
from labelworth.text.counting import count_words

MODELS = ["gaussian", "parzen"]


def blobs(count=60):
    rng = np.random.default_rng(0)
    classes = np.arange(count) % 2
    return rng.normal(size=(count, 3)) + 6 * classes[:, None], ["ab"[at] for at in classes]


def taught(items, truth, count=10, task="table", **options):
    learner = lw.Learner(items, task=task, labels=sorted(set(truth)), **options)
    for index in range(count):
        learner.teach(index, truth[index])
    return learner


def with_gaps(rows):
    rows = rows.copy()
    rows[::7, 0], rows[3, 1] = np.nan, np.inf
    return rows


FORMS = {
    "fortran": np.asfortranarray,
    "float32": lambda rows: rows.astype(np.float32),
    "integers": lambda rows: rows.round().astype(np.int8),
    "lists": lambda rows: rows.tolist(),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "frame": lambda rows: pd.DataFrame(rows, columns=list("xyz"), index=range(500, 560)),
    "nullable": lambda rows: pd.DataFrame(with_gaps(rows)).astype("Float64"),
    "fields": lambda rows: [dict(zip("xyz", map(str, row), strict=True)) for row in rows],
    "gaps": with_gaps,
    "constant": lambda rows: np.column_stack([rows, np.full(60, 0.1), np.full(60, np.nan)]),
    "offset": lambda rows: rows + 1e9,
    "tiny": lambda rows: rows * 1e-30,
    "huge": lambda rows: rows * 1e200,
    "duplicates": lambda rows: np.tile(rows[:2], (30, 1)),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_is_learned(form, model):
    rows, truth = blobs()
    learner = taught(FORMS[form](rows), truth, model=model)
    assert np.mean(np.array(learner.predict(FORMS[form](rows))) == truth) > 0.9
    assert sorted(query.index for query in learner.query(1000)) == list(range(10, 60))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("task", "items"),
    [
        ("table", np.ones((70, 2))),
        ("table", np.full((70, 2), np.nan)),
        ("table", sparse.csr_array((70, 5))),
        ("table", [[1.0]]),
        ("text", [""] * 70),
        ("text", ["same"] * 70),
        ("text", [None, float("nan"), " ", "\ud800", "x" * 100_000]),
    ],
)
def test_a_pool_with_nothing_to_learn_from_still_answers(task, items, model):
    learner = lw.Learner(items, task=task, labels=["a", "b", "never"], model=model)
    for label in "aabababababb":
        for query in learner.query():
            assert np.isfinite(query.value) and query.value >= 0
            learner.teach(query.index, label)
        assert learner.predict_proba(items).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("model", MODELS)
def test_no_labels_then_one_class_then_a_class_that_never_occurs(model):
    rows, truth = blobs()
    learner = lw.Learner(rows, task="table", labels=["a", "b", "never"], model=model)
    assert learner.predict_proba() == pytest.approx(1 / 3)
    learner.teach(0, "a")
    assert learner.predict(rows[:1]) == ["a"]
    assert learner.query()[0].index % 2 == 1
    for index in range(20):
        learner.teach(index, truth[index])
    assert learner.predict() == truth
    assert 0 < learner.predict_proba()[:, 2].mean() < 0.1


def test_categories_numbers_and_gaps_are_learned_together():
    rng = np.random.default_rng(1)
    colours, sizes = rng.choice(["red", "blue", "NA"], 300), rng.normal(size=300)
    truth = np.where((colours == "red") == (sizes > 0), "yes", "no").tolist()
    rows = [
        {"id": f"row-{at}", "colour": colour, "size": size * 1000}
        for at, (colour, size) in enumerate(zip(colours, sizes, strict=True))
    ]
    learner = taught(rows, truth, 120)
    assert np.mean(np.array(learner.predict()) == truth) > 0.9
    new = [{"size": 1500, "colour": "red", "extra": 1}, {"colour": "blue", "size": "1500"}]
    assert learner.predict(new) == ["yes", "no"]
    assert learner.predict_proba([{"colour": "unheard of"}]).sum() == pytest.approx(1)


def test_columns_are_matched_by_name_and_errors_are_named():
    rows, truth = blobs()
    frame = pd.DataFrame(rows * [1, 10, 100], columns=["x", "y", "z"])
    learner = taught(frame, truth)
    assert learner.predict_proba(frame[["z", "x", "y"]]) == pytest.approx(
        learner.predict_proba(frame)
    )
    with pytest.raises(lw.InputError, match="lack the pool's columns 'y'"):
        learner.add_items(frame[["x", "z"]])
    with pytest.raises(lw.InputError, match="2 columns, but the pool has 3"):
        learner.predict(rows[:, :2])
    assert len(learner) == len(learner.predict()) == 60


def test_a_sparse_table_stays_sparse():
    columns = np.arange(200) % 2 * 30_000_000 + np.arange(200) % 10
    rows = sparse.csr_array((np.ones(200), (np.arange(200), columns)), shape=(200, 40_000_000))
    truth = list("ab" * 100)
    learner = taught(rows, truth)
    assert sparse.issparse(learner.model.kernel.pool.vectors)
    assert learner.predict() == truth


def test_the_users_array_is_copied():
    rows, truth = blobs()
    learner = taught(rows, truth)
    before, kept = learner.predict_proba(rows), rows.copy()
    rows[:] = rows[::-1].copy()
    assert learner.predict_proba(rows) == pytest.approx(before[::-1], abs=1e-4)
    assert learner.predict_proba(kept) == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize(
    ("task", "items", "message"),
    [
        ("table", [[1, 2], [3]], "row 1 has 1 values"),
        ("table", np.arange(5), "row 0"),
        ("table", ["a text", "another"], "row 0"),
        ("table", np.zeros((3, 0)), "no columns"),
        ("table", np.zeros((3, 2, 2)), "two dimensions"),
        ("table", np.ones((3, 2), dtype=complex), "complex"),
        ("table", {"x": [1, 2]}, "not a dict"),
        ("table", pd.DataFrame([[1, 2]], columns=["x", "x"]), "'x' more than once"),
        ("text", ["fine", 3], "item 1 must be a string"),
        ("text", [["split", "words"]], "item 0 must be a string"),
        ("text", pd.DataFrame({"text": ["a", "b"]}), "column of strings"),
    ],
)
def test_what_is_no_pool_is_refused(task, items, message):
    with pytest.raises(lw.InputError, match=message):
        lw.Learner(items, task=task, labels=["a", "b"])


@pytest.mark.parametrize(
    ("text", "words"),
    [("", 0), (" two\twords\n", 2), ("don't stop!", 2), ("我爱你 ok", 4), ("שלום עולם", 2)],
)
def test_paid_words(text, words):
    assert count_words(text) == words


@pytest.mark.parametrize(
    ("texts", "new"),
    [
        (["refund my payment", "the parcel is late"], ["REFUNDED?", "parcels"]),
        (["我要退款", "包裹迟到了"], ["请退款", "我的包裹"]),
        (["पैसे वापस करो", "पार्सल देर से आया"], ["वापस", "पार्सल"]),
    ],
)
def test_texts_match_by_parts_of_words_in_any_script(texts, new):
    assert taught(texts, ["a", "b"], 2, "text").predict(new) == ["a", "b"]
