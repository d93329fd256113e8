import json
import re
from pathlib import Path

import numpy as np
import pytest

import labelworth as lw
from labelworth.errors import InputError
from labelworth.project.settings.model import Settings
from tests.project.samples import COSTS, edit, records, truth

TEXT = 'task = "text"\nlabels = ["ham", "spam"]\n'
CLASSES = ["ham", "spam"]


@pytest.fixture
def stated(make):
    """Opens a text project whose project.toml ends with these lines."""
    project = make(labelled=6)

    def opened(lines, **files):
        for name, text in files.items():
            (project.path / name.replace("_", ".")).write_text(text)
        (project.path / "project.toml").write_text(TEXT + lines)
        return lw.open(project.path)

    return opened


def test_a_cost_table_is_matched_by_name_and_may_have_other_decisions(stated):
    learner = stated("""
        [utility.costs]
        spam = { keep = 1, bin = 0, "ask a person" = 0.001 }
        ham = { bin = 5, "ask a person" = 0.001, keep = 0 }
    """).learner
    costs = [[0, 5, 0.001], [1, 0, 0.001]]
    assert learner.utility == lw.Utility.from_costs(costs, CLASSES, ["keep", "bin", "ask a person"])
    assert learner.predict(["unheard of"]) == ["ask a person"]


def test_a_table_may_leave_out_its_usual_cells(stated):
    utility = stated("[utility]\notherwise = 1\ncosts.ham.spam = 5").utility
    assert utility == lw.Utility.from_costs([[0, 5], [1, 0]], CLASSES)


def test_a_table_in_a_file_is_followed_when_it_changes(stated):
    project = stated('utility.gains_file = "u.csv"', u_csv=";Spam;Ham\nSPAM;1,5;0\nham;-2;1\n")
    assert project.learner.utility == lw.Utility([[-2, 1], [1.5, 0]], CLASSES, ["spam", "ham"])
    (project.path / "u.csv").write_text(",ham,spam\nham,7,0\nspam,0,1\n")
    assert project.learner.utility.matrix[0, 0] == 7


def test_outcomes(stated):
    utility = stated("""
        [utility]
        values = { fine = 0, fraud = -200, complaint = -10 }
        outcomes.ham = { keep = { fine = 1 }, bin = { fine = 0.5, complaint = 0.5 } }
        outcomes.spam = { keep = { fine = 0.99, fraud = 0.01 }, bin = { fine = 1 } }
    """).utility
    assert utility.matrix.tolist() == [[0, -5], [-2, 0]]


@pytest.mark.parametrize(("form", "build"), [("mixed", "mixture"), ("separate", "separate")])
def test_several_end_uses(stated, form, build):
    learner = stated(f"""
        [[utility.{form}]]
        weight = 0.75
        otherwise = 1
        costs = {{}}
        [[utility.{form}]]
        weight = 0.25
        otherwise = 1
        costs.spam.ham = 9
    """).learner
    costly = lw.Utility.from_costs([[0, 1], [9, 0]], CLASSES)
    uses = [(0.75, lw.Utility.zero_one(CLASSES)), (0.25, costly)]
    assert learner.utility == getattr(lw.Utility, build)(uses)


def test_spans_take_costs_by_type(make):
    project = make("spans", utility={"otherwise": 1, "costs": {"PER": {"O": 10}}})
    utility = project.learner.utility
    assert utility.matrix[utility.classes.index("I-PER"), utility.decisions.index("O")] == -10


def values(learner):
    return [(query.index, query.value) for query in learner.query(3)]


def twin(project, **options):
    entries = list(project.entries())
    learner = lw.Learner([e.record.text for e in entries], task="text", labels=CLASSES, **options)
    for entry in entries[:6]:
        learner.teach(entry.index, entry.label)
    return learner


def test_targets_and_their_weights_reach_the_learner(stated):
    table = "text,often\ncash tonight,3\nmum bonus,1\n"
    project = stated('targets = { file = "t.csv", weight_column = "often" }', t_csv=table)
    expected = twin(project, targets=["cash tonight", "mum bonus"], target_weights=[3, 1])
    assert values(project.learner) == values(expected) != values(twin(project))
    project = stated("targets.weights = { i7 = 2, i9 = 1 }")
    weights = [{7: 2, 9: 1}.get(index, 0) for index in range(30)]
    assert values(project.learner) == values(twin(project, target_weights=weights))


def test_model_and_embeddings_reach_the_learner(stated):
    vectors = np.random.default_rng(0).normal(size=(30, 3))
    project = stated('model = "parzen"\nembeddings = "e.npy"')
    np.save(project.path / "e.npy", vectors)
    assert values(project.learner) == values(twin(project, model="parzen", embeddings=vectors))


def test_status_measures_quality_on_a_test_file(stated, run):
    rows = [{"text": r.text, "label": truth("text", r)} for r in records("text", 40, seed=5)]
    project = stated('test_file = "t.jsonl"', t_jsonl="\n".join(map(json.dumps, rows)))
    (quality,) = run("status", project.path, "--json")["quality"]
    predicted = project.learner.predict([row["text"] for row in rows])
    right = np.mean([row["label"] == name for row, name in zip(rows, predicted, strict=True)])
    assert (quality["estimate"], quality["sample"]) == (pytest.approx(right), 40)
    assert "40 items of the test file" in run("status", project.path)


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("budgte = 3", "did you mean `budget`"),
        ("budget = -3", "`budget` is -3"),
        ("budget = nan", "`budget` is nan"),
        ("double = 10", "`double` is 10"),
        ('pay = "18"', "hour:18"),
        ('unit = "word"', "tagging and spans"),
        ('strategy = "best"', "no strategy 'best'"),
        ('[rates]\nann = "day:100"', "rates.ann"),
        ('[label_keys]\nham = "x"\nspam = "x"', "'x' more than once"),
        ("[utility]\nmoney = true", "exactly one of"),
        ("utility.costs.ham = { ham = 0, spam = 1 }", "lacks a row for 'spam'"),
        ("utility.costs = { ham.ham = 0, spam.spam = 0 }", "'ham' lacks the decision 'spam'"),
        ("utility = { otherwise = 1, costs.hma.spam = 2 }", "unknown 'hma'"),
        ("utility = { otherwise = 1, costs.ham.spma = 2 }", "'spma'"),
        ("utility = { mixed = [] }", "end uses"),
        ('utility.costs_file = "none.csv"', "none.csv"),
        ("[utility]\notherwise = 1\ncosts = {}\nuses = 5", "above the first \\[table\\]"),
        ("[targets]", "name a `file`"),
    ],
)
def test_a_bad_setting_is_named(stated, lines, complaint):
    with pytest.raises(InputError, match=f"project.toml: .*{complaint}"):
        stated(lines)


def test_the_task_cannot_change(make):
    project = make()
    edit(project, '"text"', '"tagging"')
    with pytest.raises(InputError, match="Change it back"):
        lw.open(project.path)


def test_settings_saved_by_a_windows_editor_are_read(make):
    project = make()
    (project.path / "project.toml").write_text(
        TEXT + 'pay = "hour:18,50"', "utf-8-sig", newline="\r\n"
    )
    assert lw.open(project.path).settings.pay_of(None) == lw.PerHour("18.50")


def test_next_and_status_show_money_only_where_there_is_some(make, run):
    plain = make(name="plain", labelled=20)
    assert "not money" in run("next", plain.path)
    assert run("status", plain.path, "--json")["stop"] is None
    priced = make(labelled=20, pay="item:0.25", budget=10, uses=1000, utility={"costs": COSTS})
    assert "not money" not in run("next", priced.path)
    listed = run("next", priced.path, "-n", 3, "--json")
    assert [(row["index"], row["value"]) for row in listed] == values(priced.learner)
    assert listed[0]["cost"] == 0.25
    figures = run("status", priced.path, "--json")
    assert [figures[key] for key in ("items", "labelled", "spent", "budget_left")] == [
        30,
        20,
        0,
        10,
    ]


@pytest.mark.parametrize(("rate", "stop"), [("1000", True), ("0", False)])
def test_status_advises_even_where_the_log_holds_no_values(make, run, rate, stop):
    project = make(count=150, labelled=120, pay=f"item:{rate}", uses=10, utility={"costs": COSTS})
    assert run("status", project.path, "--json")["stop"] is stop
    assert run("status", project.path, "--json", "--no-quality")["stop"] is None


MANUAL = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("lines", re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL))
def test_the_manuals_examples_give_a_working_learner(stated, lines):
    project = stated(lines)
    (project.path / "last-month.csv").write_text("text,times seen\ncash tonight,3\n")
    assert project.learner.query(1)


def test_the_manual_names_every_setting():
    assert [
        name for name in Settings.model_fields if not re.search(rf"`\[?{name}\]?`", MANUAL)
    ] == []
