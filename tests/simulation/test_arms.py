"""Comparing named strategies and named models."""

import json
import sys

import pytest

import labelworth as lw
from labelworth.cli import main
from tests.learner.samples import sample

QUICK = {"budget": 9, "rounds": 3, "seeds": 2}
MINE = """
from labelworth.models import Own

def shortest(view):
    return [{sign}len(text) for text in view.items]

class Stubborn:
    def fit(self, items, labels):
        self.label = min(labels)
    def predict_proba(self, items):
        return [{{self.label: 1}} for _ in items]

stubborn = Own(Stubborn())
"""


def least_sure(view):
    return 1 - view.probabilities.max(axis=1)


def test_each_strategy_runs_with_each_model_against_its_own_random():
    items, gold, _ = sample("table")
    result = lw.simulate(
        *(items, gold, "table"),
        strategies={"mine": least_sure, "theirs": "uncertainty", "drawn": "random"},
        model={"gp": None, "windows": "parzen"},
        **QUICK,
    )
    found = {(o.strategy, o.model): o for o in result.comparisons[0].outcomes}
    assert len(found) == 6
    for model in ("gp", "windows"):
        mine, theirs, drawn = (found[name, model] for name in ("mine", "theirs", "drawn"))
        assert mine.curve == theirs.curve
        assert drawn.versus_random is None
        assert mine.versus_random.estimate == pytest.approx(mine.final[0] - drawn.final[0])
    alone = lw.simulate(items, gold, "table", strategies=least_sure, model="parzen", **QUICK)
    (outcome,) = alone.comparisons[0].outcomes
    assert (outcome.name, outcome.curve) == ("least_sure", found["mine", "windows"].curve)
    assert "mine, windows" in str(result)
    assert "mine, windows" in result.to_html()
    json.dumps(result.to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": [lambda view: 0, lambda view: 1]}, "give a dict"),
        ({"strategies": {}}, "one or more names"),
        ({"strategies": {"mine": 3}}, "no strategy 3"),
        ({"model": {"a": "gaussian", "b": "forest"}}, "no model 'forest'"),
    ],
)
def test_bad_entrants_are_refused(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.simulate(*sample("table")[:2], "table", **options)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    rows = (f"{text},{label}\n" for text, label in zip(*sample("text")[:2], strict=True))
    (tmp_path / "data.csv").write_text("".join(["text,label\n", *rows]))
    (tmp_path / "mine.py").write_text(MINE.format(sign="-"))

    def run(options):
        common = "simulate data.csv --pay word:1 --budget 40 --rounds 2 --seeds 1 --json"
        status = main([*common.split(), "--jobs=1", "--runs=runs", *options.split()])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)["comparisons"][0]["outcomes"]

    return run


def test_the_command_runs_a_file_as_it_now_is(command, tmp_path):
    options = "--strategy mine.py:shortest,random --model gaussian,mine.py:stubborn"

    def bought():
        return {
            (o["strategy"], o["model"]): o["costs"]["labels"]["count"] for o in command(options)
        }

    before = bought()
    assert set(before) == {(s, m) for s in ("shortest", "random") for m in ("gaussian", "stubborn")}
    assert len(list((tmp_path / "runs").iterdir())) == 1
    (tmp_path / "mine.py").write_text(MINE.format(sign="+"))
    assert bought()["shortest", "gaussian"] < before["shortest", "gaussian"] / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--strategy mine.py", "as in mine.py:NAME"),
        ("--strategy yours.py:f", "no such file"),
        ("--strategy mine.py:longest", "no 'longest', only 'Own', 'shortest'"),
        ("--model mine.py:Stubborn", "mine = Own(Stubborn())"),
        ("--model mine.nowhere:model", "No module named"),
    ],
)
def test_the_command_names_what_it_cannot_find(command, options, message):
    assert message in command(options)
