import copy
from random import Random

import numpy as np
import pandas as pd
import pytest

from labelworth import InputError
from labelworth.coopt import History


@pytest.mark.parametrize("seed", range(5))
def test_tallies_follow_every_addition(seed):
    random, history, plain = Random(seed), History(), {}
    for _ in range(60):
        pair = (random.choice("abcde"), random.randrange(6))
        value = plain.get(pair, random.randint(-3, 3))
        assert history.add(*pair, value) == (pair not in plain)
        plain[pair] = value
        for solution in "abcde":
            results = {t: v for (s, t), v in plain.items() if s == solution}
            assert history.results(solution) == results
            assert history.seen(solution) == len(results)
            assert history.total(solution) == sum(results.values())
    assert list(history) == [(*pair, value) for pair, value in plain.items()]
    assert history.solutions == tuple(dict.fromkeys(s for s, _ in plain))
    assert history.tests == tuple(dict.fromkeys(t for _, t in plain))
    assert all(pair in history and history.get(*pair) == value for pair, value in plain.items())
    assert ("z", 0) not in history


def test_json_keeps_names_their_types_and_values():
    history = History([("é\n", 1, 0.1), (((0, 1), (2, 3)), "1", -1e300), (np.int64(7), 2.5, 3)])
    assert History.from_json(history.to_json()) == history


def test_bulk_loading():
    values = np.array([[9, 0.5], [9, 1.0], [9, 0.0]])[:, 1]
    history = History.from_arrays(np.array(["b", "a", "b"]), np.array([7, 7, 3]), values)
    assert history == History([("b", 7, 0.5), ("a", 7, 1), ("b", 3, 0)])
    assert [part.tolist() for part in history.to_arrays()] == [[0, 1, 0], [0, 0, 1], [0.5, 1, 0]]
    table = np.ma.masked_invalid(np.asfortranarray([[1, np.nan], [0, 2]]))
    expected = History([("a", 0, 1), ("b", 0, 0), ("b", 1, 2)])
    assert History.from_matrix(table, solutions=["a", "b"]) == expected


@pytest.mark.parametrize("kind", [float, object, "Int64", "Float64", "boolean"])
def test_a_data_frame_gives_names_and_gaps(kind):
    frame = pd.DataFrame({"t": [1, 0, None], "u": [None, 1, None]}, ["a", "b", "c"]).astype(kind)
    assert History.from_matrix(frame) == History([("a", "t", 1), ("b", "t", 0), ("b", "u", 1)])
    assert History.from_matrix(frame, ["c", "b", "a"]).solutions == ("b", "a")
    assert History.from_matrix(frame.reset_index(drop=True), ["x", "y", "z"]).get("y", "u") == 1


@pytest.mark.parametrize("duplicate", [History.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_independent(duplicate):
    history = History([("a", "t", 1)])
    duplicate(history).add("b", "u", 0)
    assert (len(history), history.solutions, history.tests) == (1, ("a",), ("t",))


def test_repr():
    short = History([("a", "t", 1), ("a", "u", 0.5), ("b", "t", 1e300)])
    assert repr(short) == "History([('a', 't', 1), ('a', 'u', 0.5), ('b', 't', 1e+300)])"
    long = History.from_matrix(np.zeros((50, 40)))
    assert repr(long) == "<History of 2,000 interactions between 50 solutions and 40 tests>"


def test_a_refused_interaction_leaves_no_trace():
    history = History([("a", "t", 1)])
    for refused in [("a", "t", 0), ("b", "u", np.nan), ("b", [], 0)]:
        with pytest.raises(InputError):
            history.add(*refused)
    assert (list(history), history.solutions, history.tests) == ([("a", "t", 1)], ("a",), ("t",))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: History([("a", "t", 1), ("a", "t", 0)]), "'a', test 't'.*already 1"),
        (lambda: History([("a", "t", np.nan)]), "NaN"),
        (lambda: History([("a", "t", np.inf)]), "finite"),
        (lambda: History([("a", "t", "1")]), "a number"),
        (lambda: History([("a", "t")]), "interaction 0"),
        (lambda: History([(None, "t", 1)]), "None"),
        (lambda: History([("a", np.nan, 1)]), "NaN cannot name"),
        (lambda: History.from_arrays(np.array([1, np.nan]), [1, 2], [0, 0]), "NaN cannot name"),
        (lambda: History.from_arrays([1], [1, 2], [0]), "equally long"),
        (lambda: History.from_arrays(np.eye(2), [1, 2], [0, 0]), "flat"),
        (lambda: History.from_matrix([[np.nan]]), "NaN"),
        (lambda: History.from_matrix([[1]], tests=["a", "b"]), "shape"),
        (lambda: History.from_matrix(pd.DataFrame({"t": ["pass"]})), "test 't': 'pass' is not"),
        (lambda: History.from_matrix(pd.DataFrame({"t": [0, 1]}, ["a", "a"])), "more than once"),
        (lambda: History.from_json("[1"), "not a history"),
        (lambda: History.from_json('{"format": "other", "version": 1}'), "not a history"),
        (lambda: History([(frozenset(), "t", 1)]).to_json(), "names in JSON"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
