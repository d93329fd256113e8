import csv
import json
import random

import pytest

import labelworth as lw
from labelworth.errors import BudgetError, InputError
from labelworth.formats.records import FileAnswer, Record, SourceFile
from labelworth.project import create
from labelworth.project.integrity import check
from labelworth.project.ledger import Answer
from labelworth.project.settings.model import check_settings
from tests.project.samples import COSTS, edit, label, records, take, truth

CROWD = {"pay": "item:0.1", "accuracy": 0.7, "repeats": 2, "people": ["w1", "w2", "w3"]}
LLM = {"machine": "llm", "endpoint": "http://127.0.0.1:1/v1", "model": "m", "pay": "token:1/2"}


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def votes(count=80):
    """Rows with the answers of two careful workers and a careless one, and the true labels."""
    rng, rows, true = random.Random(0), [], []
    for record in records("text", count):
        true.append(truth("text", record))
        wrong = "ham" if true[-1] == "spam" else "spam"
        odds = {"ann": 0.92, "bob": 0.88, "cy": 0.5}
        said = {who: true[-1] if rng.random() < p else wrong for who, p in odds.items()}
        rows.append({"id": record.id, "text": record.text, **said})
    return rows, true


def test_noisy_columns_are_weighed_and_never_passed_off_as_people_s_labels(run, tmp_path):
    (rows, true), folder = votes(), tmp_path / "p"
    options = ["--task", "text", "--answer-columns", "ann,bob,cy", "--existing-labels", "noisy"]
    run(
        "init",
        folder,
        write(tmp_path / "in.csv", rows),
        *options,
        "--goal",
        "labels",
        "--pay",
        "item:2",
    )
    (source,) = run("agreement", folder, "--json")["sources"]
    assert (source["answers"], source["workers"][0]["name"]) == (240, "cy")
    assert source["workers"][0]["accuracy"] < 0.7 < source["workers"][1]["accuracy"]
    assert "cy" in run("agreement", folder)
    lw.open(folder).learner.teach(0, true[0])
    lw.open(folder).learner.add_items(["cash prize"])

    run("export", folder, "-o", tmp_path / "plain.jsonl", "--only-labelled")
    assert len((tmp_path / "plain.jsonl").read_text().splitlines()) == 1
    assert "80 concluded" in run("export", folder, "-o", tmp_path / "final.csv", "--final")
    final = list(csv.DictReader((tmp_path / "final.csv").read_text().splitlines()))
    assert [row["label_source"] for row in final] == ["project", *["answers"] * 79, "model"]
    assert (float(final[0]["probability"]), final[1]["sources"]) == (1, "file")
    outvoted = sum([*row.values()].count(right) < 2 for row, right in zip(rows, true, strict=True))
    assert sum(row["label"] != right for row, right in zip(final, true, strict=False)) <= outvoted

    errors = run("status", folder, "--json")["errors_left"]
    assert (errors["expected"], errors["high"], errors["cost_to_know"]) == (None, 80, 40)
    assert errors["cost"] >= 2 * errors["removable"] > 0
    assert "Errors" in run("status", folder)
    assert "conclusions: 80 rows" in run(
        "import", folder, tmp_path / "final.csv", "--annotator", "x"
    )
    assert "go in a file beside it" in run(
        "export", folder, "-o", "-", "--final", "--format", "label-studio", status=2
    )
    assert (lw.open(folder).log.spent(), check(folder)) == (0, [])


def test_final_tags_are_marked_in_conllu(make, run, tmp_path):
    project, path = make("tagging", count=4, labelled=3), tmp_path / "out.conllu"
    run("export", project.path, "--final", "-o", path)
    assert path.read_text().count("# labelworth = from the model, probability 0.") == 1
    assert "conclusions: 1 row" in run("import", project.path, path, "--annotator", "ann")


def test_a_source_s_answers_are_imported_into_a_running_project_once(make, run, tmp_path):
    project, (rows, _) = make(count=80, sources={"crowd": CROWD | {"repeats": 3}}), votes()
    learner, path = project.learner, write(tmp_path / "wide.csv", rows[:10])
    wide = ["import", project.path, path, "--source", "crowd", "--answer-columns", "ann,Bob,cy"]
    assert "30 new" in run(*wide)
    assert "30 were there already" in run(*wide)
    assert (project.learner is learner, learner.reliability()["crowd"].answers) == (True, 30)
    assert (project.log.spent(), learner.labelled) == (3, {})

    long = [
        {"Text": rows[at]["text"], "who": "di", "label": "ham", "sure": "85%"} for at in (0, 20)
    ]
    words = ["import", project.path, write(tmp_path / "long.csv", long), "--worker-column", "who"]
    words += ["--confidence-column", "sure"]
    assert "--source NAME" in run(*words, status=2)
    assert "no source 'mob'; choose one of" in run(*words, "--source", "mob", status=2)
    assert "'crowd' has answered item 'i0' as often as `repeats = 3`" in run(
        *words, "--source", "crowd", status=2
    )
    assert "no column 'dee'" in run(*wide[:-1], "dee", status=2)
    run(*words, "--source", "file")
    assert project.log.state(20).noisy["file", "di"].confidence == 0.85
    assert project.learner.reliability()["file"].answers == 2
    assert (project.log.spent(), check(project.path)) == (3, [])


def test_a_crowd_answers_apart_up_to_its_repeats_and_the_expert_settles(make, bench):
    project = make(count=1, pay="item:1", sources={"crowd": CROWD})
    first, second = bench(project, "w1"), bench(project, "W2")
    assert label(first)[0].price == 0.1
    assert take(first).reason == "pool"
    item = take(second)
    assert (item.shown, item.alternatives, item.answers) == (None, None, [])
    second.submit("ham")
    assert take(bench(project, "w3")).reason == "pool"
    assert second.undo().price == 0.1
    second.submit("spam")
    assert (project.entry(0).label, [row.index for row in second.browse(only="mine")]) == (
        None,
        [0],
    )

    (item,) = label(bench(project, "expert"))
    first.revisit(0)
    first.submit("ham" if truth("text", item) == "spam" else "spam")
    assert (project.entry(0).label, item.price) == (truth("text", item), 1)
    assert (float(project.log.spent()), check(project.path)) == (1.2, [])


def test_a_crowd_s_batch_is_blind_and_comes_back_as_noisy_answers(make, bench, run, tmp_path):
    project, path = make(count=2, sources={"crowd": CROWD}), tmp_path / "batch.jsonl"
    label(bench(project, "w1"), 2)
    assert run("next", project.path, "--annotator", "w1", "--json") == []
    run("next", project.path, "--annotator", "w2", "-o", path)
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert [row["suggestion"] for row in rows] == [None, None]
    path.write_text("\n".join(json.dumps(row | {"label": "ham"}) for row in rows))
    run("import", project.path, path)
    assert (project.learner.reliability()["crowd"].answers, float(project.log.spent())) == (4, 0.4)


def test_a_queue_holds_only_what_is_worth_its_price(make, bench, run):
    sources = {"crowd": CROWD | {"pay": "item:0.001"}}
    project = make(
        labelled=4, pay="item:500", goal="labels", utility={"costs": COSTS}, sources=sources
    )
    assert "worth your rate" in take(bench(project, "expert")).message
    assert run("next", project.path, "--json") == []
    assert take(bench(project, "w1")).purpose == "ranked"


def test_second_opinions_are_bought_by_value_when_everyone_may_err(make, bench):
    project = make(count=2, sources={"annotators": {"accuracy": 0.9, "repeats": 3}})
    for name, second in (("ann", "ham"), ("bob", "spam")):
        learner = lw.open(project.path, name).learner
        learner.observe(0, "ham", "annotators")
        learner.observe(1, second, "annotators")
    with pytest.raises(InputError, match="use observe"):
        learner.teach(0, "ham")
    edit(project, "labels =", 'goal = "labels"\nlabels =')
    assert take(bench(project, "cy")).index == 1


def test_double_still_goes_to_two_exact_people(make, bench):
    project = make(count=1, double=1, sources={"crowd": CROWD})
    label(bench(project, "ann"))
    assert take(bench(project, "w1")).reason == "pool"
    assert take(bench(project, "bob")).purpose == "second"


def test_what_python_observes_is_saved_paid_and_cleared(make):
    project = make(budget="0.3", sources={"crowd": CROWD, "boss": {"pay": "item:0"}})
    learner = project.learner
    learner.observe(0, "ham", "crowd"), learner.observe(0, "spam", "crowd")
    learner.observe(1, "ham", "crowd", worker=17, confidence=0.9)
    learner.observe(2, "spam", "boss")
    with pytest.raises(BudgetError):
        learner.observe(3, "ham", "crowd")
    again = lw.open(project.path).learner
    assert (again.reliability()["crowd"].answers, again.labelled) == (3, {2: "spam"})
    assert again.predict_proba() == pytest.approx(learner.predict_proba(), abs=0.02)
    again.unteach(0)
    assert project.learner.reliability()["crowd"].answers == 1


@pytest.mark.parametrize(
    "change", [("accuracy = 0.7\nrepeats = 2\n", ""), ("sources.crowd", "sources.mob")]
)
def test_answers_stay_noisy_when_their_source_changes(make, change):
    project = make(sources={"crowd": CROWD})
    project.learner.observe(0, "ham", "crowd")
    edit(project, *change)
    assert (project.learner.labelled, project.learner.final_labels()[0].origin) == ({}, "answers")


def test_noisy_answers_follow_a_change_of_labels(make, run):
    project = make(count=4, labelled=2, existing="noisy", sources={"crowd": CROWD})
    project.learner.observe(3, "spam", "crowd")
    for name in ("ham", "spam"):
        run("labels", project.path, "rename", name, name.upper() + "S")
    said = [x.label for item in range(4) for x in project.log.state(item).noisy.values()]
    assert (len(said), set(said) - {"HAMS", "SPAMS"}) == (3, set())
    assert (len(project.learner.final_labels()), check(project.path)) == (4, [])


def test_a_trusted_file_s_contradiction_is_a_dispute(tmp_path, bench):
    answers = (FileAnswer("ham", "ann"), FileAnswer("spam", "bob"))
    given = [Record("a", "x", answers=answers, disputed=True), Record("b", "y", label="ham")]
    settings = {"task": "text", "labels": ["ham", "spam"]}
    project = create(tmp_path / "p", settings, [(SourceFile("s", "jsonl"), given)])
    entry, owner = project.entry(0), bench(project, "owner")
    assert (entry.label, entry.disputed, entry.record.answers) == (None, True, answers)
    assert check(project.path) == []
    assert [(x.annotator, x.label) for x in owner.next_review().answers] == [
        ("ann", "ham"),
        ("bob", "spam"),
    ]
    owner.submit("spam")
    assert (project.entry(0).label, project.log.tallies()["disputed"]) == ("spam", 0)


@pytest.mark.parametrize(
    ("sources", "complaint"),
    [
        ({"a": CROWD, "b": {"people": ["W1"]}}, "'W1' is in the sources 'a' and 'b'"),
        ({"a": {"acuracy": 0.7}}, "no setting 'acuracy'"),
        ({"a": {"accuracy": 75}}, "sources.a.accuracy"),
        ({"a": {"repeats": 3}}, "needs an `accuracy`"),
        ({"a": {"pay": "token:1"}}, "the units are"),
        ({"a": {"machine": "gpt"}}, "no machine 'gpt'"),
        ({"a": {"machine": "rules", "pay": "item:1"}}, "cannot be paid"),
        ({"a": LLM | {"repeats": 2}}, "repeats its errors"),
        ({"a": LLM | {"pay": None}}, "state its `pay`"),
        ({"a": LLM | {"api_key": "sk-made-up"}}, "no setting `api_key`"),
        ({"a": LLM | {"key_variable": "sk-made-up"}}, "never the key"),
        ({"a": LLM | {"endpoint": "http://me:sk-made-up@127.0.0.1/v1"}}, "keep keys out"),
        ({"a": LLM | {"request": {"n": 5}}}, "`n` cannot be set"),
        ({"a": {k: v for k, v in LLM.items() if k != "endpoint"}}, "`endpoint`"),
        ({"annotators": LLM}, "cannot be called"),
    ],
)
def test_a_bad_source_is_refused_by_name(sources, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        check_settings({"task": "text", "labels": ["a", "b"], "sources": sources}, "here")
    assert "sk-made-up" not in str(raised.value)


def test_one_workers_column_at_a_time_is_that_workers(make, run, tmp_path):
    project, (rows, _) = make(count=80, sources={"crowd": CROWD}), votes()
    path = write(tmp_path / "wide.csv", rows[:5])
    for who in ("ann", "bob"):
        assert "5 new" in run(
            "import", project.path, path, "--source", "crowd", "--answer-columns", who
        )
    assert [x["annotator"] for x in run("pay", project.path, "--json")] == ["ann", "bob"]


def test_a_machine_is_given_no_token_batch_or_session(make, run, bench, tmp_path):
    project = make(sources={"gpt": LLM})
    assert "is a machine" in run("invite", project.path, "GPT", status=2)
    batch = ("next", project.path, "--annotator", "gpt", "-o", tmp_path / "b.csv")
    assert "is a machine" in run(*batch, status=2)
    with pytest.raises(InputError, match="is a machine"):
        bench(project, "gpt")


@pytest.mark.parametrize("purpose, trusted", [("python", True), ("ranked", False)])
def test_only_items_that_were_asked_for_can_show_a_source_to_be_backwards(make, purpose, trusted):
    project = make(count=60, sources={"crowd": CROWD})
    said = random.Random(0).choices(["ham", "spam"], k=60)
    for index, answer in enumerate(said):
        project.learner.observe(index, answer, "crowd")
    for index, answer in enumerate(said[:12]):
        other = "ham" if answer == "spam" else "spam"
        project.ledger.record(Answer(index, "boss", other, "python", purpose=purpose))
    record = project.learner.reliability()["crowd"]
    assert (record.accuracy > 0.5) == trusted
