import json
import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import labelworth as lw
from labelworth.errors import LabelworthError, StorageError
from labelworth.project.integrity import check
from labelworth.project.label_changes import LabelEditor
from tests.project.samples import edit, make_project, take

THREE = ["ham", "spam", "scam"]


def teach(project, who, labels):
    with lw.open(project.path, who) as opened:
        for index, label in labels.items():
            opened.learner.teach(index, label)


def labels_of(project):
    return [entry.label for entry in project.entries()]


def stated(project):
    return tomllib.loads((project.path / "project.toml").read_text())


def test_a_merge_ends_disputes_pays_nothing_and_can_be_undone(make, run):
    options = {"label_keys": {"scam": "c"}, "descriptions": {"spam": "ads", "scam": "fraud"}}
    project = make(count=6, labelled=1, labels=THREE, pay="item:1", **options)
    teach(project, "ann", {1: "scam", 2: "spam", 3: "ham"})
    teach(project, "bob", {1: "spam"})
    before, text = labels_of(project), project.config.settings_text
    paid = run("pay", project.path, "--json", "--events")

    run("labels", project.path, "merge", "SPAM", "scam", "--into", "junk")
    merged = [{"ham": "ham", None: None}.get(x, "junk") for x in before]
    assert before[1] is None and labels_of(project) == [merged[0], "junk", *merged[2:]]
    assert project.log.tallies()["disputed"] == 0
    listed = run("labels", project.path, "--json")
    assert [label["name"] for label in listed["labels"]] == ["ham", "junk"]
    assert listed["labels"][1]["key"] == "c"
    assert listed["labels"][1]["description"] == "ads; fraud"
    assert [change["summary"] for change in listed["changes"]] == [
        "Merged 'spam', 'scam' into 'junk'"
    ]
    assert check(project.path) == []

    run("labels", project.path, "undo")
    assert (labels_of(project), project.log.tallies()["disputed"]) == (before, 1)
    assert (project.path / "project.toml").read_text() == text
    assert run("pay", project.path, "--json", "--events") == paid
    assert "no change" in run("labels", project.path, "undo", status=2)


def test_work_current_and_old_files_follow_a_rename(make, bench, run, tmp_path):
    project, batch = make(pay="item:1"), tmp_path / "batch.jsonl"
    run("next", project.path, "-n", 2, "--annotator", "bob", "-o", batch)
    rows = [{**json.loads(line), "label": "spam"} for line in batch.read_text().splitlines()]
    batch.write_text(json.dumps(rows[0]))
    run("import", project.path, batch)
    annotator = bench(project)
    item = take(annotator)

    run("labels", project.path, "rename", "spam", "junk")
    run("labels", project.path, "rename", "junk", "trash")
    annotator.tick()
    annotator.submit("spam")
    assert project.entry(item.index).label == "trash"
    assert take(annotator).shown in ("ham", "trash")
    batch.write_text(json.dumps(rows))
    assert "1 new and 0 corrected" in run("import", project.path, batch)
    (tmp_path / "more.csv").write_text("text,label\nWin a prize today,spam\n")
    run("add", project.path, tmp_path / "more.csv")
    assert set(labels_of(project)) == {None, "trash"}

    edit(project, "item:1", "item:2")
    run("labels", project.path, "undo")
    run("labels", project.path, "undo")
    assert labels_of(project).count("spam") == 4
    assert (stated(project)["labels"], stated(project)["pay"]) == (["ham", "spam"], "item:2")
    assert (project.log.spent(), check(project.path)) == (3, [])


def test_the_candidates_of_a_comparison_follow_a_rename(make, run, tmp_path):
    project, path = make(count=6, labelled=4), tmp_path / "models.csv"
    path.write_text("one,two\n" + "spam,ham\n" * 6)
    before = run("compare", project.path, path, "--id-column", "none", "--json")["ranking"]
    run("labels", project.path, "rename", "spam", "junk")
    assert run("compare", project.path, "--json")["ranking"] == before


def test_a_split_sends_items_back_first_and_the_most_valuable_first_of_all(make, bench, run):
    project = make(count=40, labelled=20, pay="item:1")
    spam = {entry.index for entry in project.entries() if entry.label == "spam"}
    said = run("labels", project.path, "split", "spam", "--into", "ads,scam")
    assert f"{len(spam)} items will be asked again" in said
    listed = run("next", project.path, "-n", len(spam) + 2, "--json")
    assert {row["index"] for row in listed[:-2]} == spam
    values = lw.open(project.path).learner.values()
    assert values[listed[0]["index"]] == pytest.approx(max(values[at] for at in spam), rel=0.05)

    annotator = bench(project)
    item = take(annotator)
    assert item.index in spam
    annotator.submit("scam")
    run("labels", project.path, "undo")
    assert {entry.index for entry in project.entries() if entry.label == "spam"} == spam


def test_an_overruled_answer_does_not_come_back_when_the_review_is_split(make, run):
    project = make(count=3)
    teach(project, "ann", {0: "ham"})
    teach(project, None, {0: "spam"})
    run("labels", project.path, "split", "spam", "spam", "scam")
    assert project.entry(0).label is None


@pytest.mark.parametrize("form", ["conllu", "iob", "jsonl", "csv"])
def test_types_of_spans_change_in_every_export(run, tmp_path, form):
    rows = [("Ada", "B-PER"), ("King", "I-PER"), ("left", "O"), ("Oslo", "B-LOC"), ("NRK", "B-ORG")]
    given, first = tmp_path / "in.iob", tmp_path / f"first.{form}"
    given.write_text("".join(f"{word}\t{tag}\n" for word, tag in rows))
    run("init", tmp_path / "o", given, "--task", "spans")
    run("export", tmp_path / "o", "-o", first)
    run("init", project := tmp_path / "p", first, "--task", "spans")
    run("labels", project, "rename", "PER", "NAME")
    run("labels", project, "remove", "ORG")
    run("labels", project, "split", "LOC", "CITY", "LAND")
    expected = ["B-NAME", "I-NAME", "O", None, "O"]
    assert lw.open(project).entry(0).label == expected
    assert run("next", project, "--json")[0]["positions"] == [3]
    run("export", project, "-o", tmp_path / f"out.{form}")
    run("init", tmp_path / "q", tmp_path / f"out.{form}", "--task", "spans")
    assert lw.open(tmp_path / "q").entry(0).label == expected


COSTS = {
    "ham": {"ham": 0, "spam": 5, "scam": 5, "ask": 0.5},
    "spam": {"ham": 1, "spam": 0, "scam": 0.2, "ask": 0.5},
    "scam": {"ham": 1, "spam": 0.3, "scam": 0, "ask": 0.5},
}


def table(project):
    utility = lw.open(project.path).utility
    rows = zip(utility.classes, (-utility.matrix).tolist(), strict=True)
    return {name: dict(zip(utility.decisions, row, strict=True)) for name, row in rows}


@pytest.mark.parametrize("form", ["costs", "file", "separate"])
def test_the_utility_follows(make, run, form):
    utility = {"separate": [{"costs": COSTS}]} if form == "separate" else {"costs": COSTS}
    project = make(labels=THREE, **({} if form == "file" else {"utility": utility}))
    if form == "file":
        rows = [f"{name},{','.join(map(str, row.values()))}\n" for name, row in COSTS.items()]
        (project.path / "costs.csv").write_text("true,ham,spam,scam,ask\n" + "".join(rows))
        with (project.path / "project.toml").open("a") as file:
            file.write('[utility]\ncosts_file = "costs.csv"\n')
    run("labels", project.path, "merge", "scam", "spam")
    run("labels", project.path, "rename", "ham", "good")
    assert table(project) == {
        "good": {"good": 0, "spam": 5, "ask": 0.5},
        "spam": {"good": 1, "spam": 0, "ask": 0.5},
    }
    run("labels", project.path, "split", "spam", "a", "b")
    assert table(project)["a"] == {"good": 1, "a": 0, "b": 5, "ask": 0.5}
    run("labels", project.path, "remove", "a")
    assert table(project)["b"] == {"good": 1, "b": 0, "ask": 0.5}
    for _ in range(4):
        run("labels", project.path, "undo")
    assert table(project) == COSTS


def test_exceptions_outcomes_and_tags_follow_too(make, run):
    few = make(labels=THREE, utility={"otherwise": 1, "costs": {"ham": {"spam": 5}}})
    run("labels", few.path, "split", "spam", "a", "b")
    assert stated(few)["utility"] == {"otherwise": 1, "costs": {"ham": {"a": 5, "b": 5}}}

    probabilities = {a: {b: {"ok" if a == b else "bad": 1} for b in THREE[:2]} for a in THREE[:2]}
    vague = make(name="q", utility={"outcomes": probabilities, "values": {"ok": 0, "bad": -2}})
    run("labels", vague.path, "split", "spam", "a", "b")
    assert table(vague)["a"] == table(vague)["b"] == {"ham": 2, "spam": 0}

    tags = make("spans", name="r", utility={"otherwise": 1, "costs": {"B-PER": {"O": 9}}})
    run("labels", tags.path, "rename", "PER", "NAME")
    assert stated(tags)["utility"]["costs"] == {"B-NAME": {"O": 9}}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("merge spam scam", "deciding 'spam' for a true 'ham' is 5.0, but 'scam' for a true 'ham'"),
        ("rename spma x", "did you mean 'spam'"),
        ("rename spam Ham", "`merge` joins"),
        ("rename spam", "rename OLD NEW"),
        ("merge spam --into junk", "use `rename`"),
        ("split spam a A", "two or more different"),
        ("split spam ham x", "'ham' already"),
        ("remove spam scam", "holds only 'ham'"),
    ],
)
def test_a_change_that_cannot_be_made_names_the_cause_and_changes_nothing(
    make, run, words, complaint
):
    project = make(
        labelled=9, labels=THREE, utility={"otherwise": 1, "costs": {"ham": {"spam": 5}}}
    )
    before = labels_of(project), stated(project)
    assert complaint in run("labels", project.path, *words.split(), status=2)
    assert (labels_of(project), stated(project), list(project.log.events())) == (*before, [])


def test_an_undo_that_would_lose_something_is_refused(make, run):
    project = make(labels=THREE)
    run("labels", project.path, "merge", "spam", "scam", "junk")
    edit(project, '"junk"', '"junk", "eggs"')
    assert "`labels` in project.toml has been edited" in run(
        "labels", project.path, "undo", status=2
    )
    edit(project, ', "eggs"', "")
    teach(project, "ann", {0: "junk"})
    assert "could be any of 'spam', 'scam'" in run("labels", project.path, "undo", status=2)


def test_the_settings_are_put_back_if_the_log_cannot_be_saved(make, monkeypatch):
    def fail(*_):
        raise StorageError("the disk is full")

    project = make(labelled=9)
    before = labels_of(project), stated(project)
    monkeypatch.setattr(LabelEditor, "_summary", fail)
    with pytest.raises(StorageError):
        project.label_changes.rename("spam", "junk", "owner")
    assert (labels_of(project), stated(project)) == before


NAMES = st.sampled_from([*THREE, "x", "y"])
STEPS = st.one_of(
    st.tuples(st.just(LabelEditor.rename), NAMES, NAMES),
    st.tuples(st.just(LabelEditor.merge), st.lists(NAMES, min_size=1, max_size=2), NAMES),
    st.tuples(st.just(LabelEditor.split), NAMES, st.lists(NAMES, min_size=2, max_size=2)),
    st.tuples(st.just(LabelEditor.remove), st.lists(NAMES, min_size=1, max_size=1)),
    st.tuples(st.just(LabelEditor.undo)),
)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=6, max_size=14))
def test_any_changes_leave_a_sound_project_and_undo_to_the_first(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("relabel") / "p"
    with make_project(folder, count=8, labelled=4, labels=THREE) as project:
        for who, labels in (("ann", ["scam", "spam", "ham"]), ("bob", ["ham", "scam", "ham"])):
            for index, label in enumerate(labels, 3):
                project.log.append(project.ledger.event("label", index, who, label=label))
        first = list(project.entries())
        for action, *names in steps:
            try:
                action(project.label_changes, *names, "owner")
            except LabelworthError:
                continue
            held = [project.log.state(index) for index in range(8)]
            used = {label for state in held for label in [state.label, *state.answers.values()]}
            assert used <= {None, *project.settings.labels}
        while project.label_changes.history():
            project.label_changes.undo("owner")
        assert (list(project.entries()), project.settings.labels) == (first, THREE)
    assert check(folder) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "\ufeffham: wanted, by all\r\n\r\nspam\r\n"),
        ("labels.tsv", "ham\twanted, by all\nspam\t\n"),
        ("labels.csv", "No.;Label;Description\n1;ham;wanted, by all\n2;spam;\n"),
        ("labels.json", '{"ham": "wanted, by all", "spam": null}'),
        ("labels.json", '[{"name": "ham", "description": "wanted, by all"}, "spam"]'),
    ],
)
def test_a_file_names_and_describes_the_labels(run, tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    (items := tmp_path / "in.csv").write_text("text\nLunch at one?\nWin cash now\n")
    run("init", tmp_path / "p", items, "--task", "text", "--labels-file", tmp_path / name)
    (tmp_path / "more.txt").write_text("scam: fraud\n")
    run("add", tmp_path / "p", items, "--labels-file", tmp_path / "more.txt")
    listed = run("labels", tmp_path / "p", "--json")["labels"]
    described = [(label["name"], label["description"]) for label in listed]
    assert described == [("ham", "wanted, by all"), ("spam", ""), ("scam", "fraud")]
    (tmp_path / "more.txt").write_text("a\nb\nA\n")
    said = run("add", tmp_path / "p", items, "--labels-file", tmp_path / "more.txt", status=2)
    assert "line 3: 'A' is listed twice" in said
