import csv
import json
import random
import subprocess
import sys
import time as clock
from contextlib import suppress
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from labelworth.errors import ConflictError, LabelworthError
from labelworth.project.integrity import check
from labelworth.project.reports.agreement import cohen_kappa, krippendorff_alpha, measure
from tests.project.samples import label, take, truth


def test_two_people_never_hold_the_same_item(make, bench):
    project = make(count=2)
    ann, bob, cy = (bench(project, name) for name in ("ann", "bob", "cy"))
    assert ann.next().id != bob.next().id
    assert take(cy).reason == "busy"
    held = ann.current.id
    ann.close()
    assert take(cy).id == held


def test_a_lease_expires_unless_it_is_kept_alive(make, bench, time, monkeypatch):
    project = make(count=2, lease_seconds=100)
    start = clock.time()
    monkeypatch.setattr(clock, "time", lambda: start + time())
    crashed, alive = bench(project, "crashed"), bench(project, "alive")
    lost, _ = crashed.next(), alive.next()
    for _ in range(3):
        time.passes(40)
        alive.tick()
    assert take(bench(project, "bob")).id == lost.id
    assert take(bench(project, "cy")).reason == "busy"
    crashed.submit("ham")
    assert project.entry(lost.index).annotators == ["crashed"]


def test_items_current_count_against_the_budget(make, bench):
    project = make(pay="item:1", budget=1)
    ann, bob = bench(project), bench(project, "bob")
    ann.next()
    assert take(bob).reason == "busy"
    ann.submit("ham")
    assert take(bob).reason == "budget"


def test_the_set_share_goes_to_two_people(make, bench):
    project = make(count=60, double=0.3)
    assert 550 < sum(project.config.needs_two_answers(str(number)) for number in range(2000)) < 650
    ann = bench(project)
    twice = {item.id for item in label(ann, 60) if project.config.needs_two_answers(item.id)}
    assert take(ann).reason == "pool"
    bob = bench(project, "bob")
    assert {item.id for item in label(bob, len(twice))} == twice
    assert take(bob).reason == take(bench(project, "cy")).reason == "pool"


@pytest.mark.parametrize("existing", ["trust", "suggest"])
def test_two_people_cannot_agree_by_accepting_one_suggestion(make, bench, run, tmp_path, existing):
    project = make(
        count=12, labelled=12 if existing == "suggest" else 6, existing=existing, double=1
    )
    first = label(bench(project), 2)
    assert all(each.shown for each in first)
    second = take(bench(project, "bob"))
    assert (second.purpose, second.shown) == ("second", None)
    run("next", project.path, "-n", 1, "--annotator", "cy", "-o", tmp_path / "cy.jsonl")
    row = json.loads((tmp_path / "cy.jsonl").read_text())
    assert (row["id"] in {each.id for each in first}, row["suggestion"]) == (True, None)


def test_audit_suggestions_show_a_second_tagger_what_the_first_saw(make, bench):
    project = make("tagging", count=1, double=1, audit_suggestions=True)
    (first,) = label(bench(project))
    assert take(bench(project, "bob")).shown == first.shown != truth("tagging", first)


def test_a_second_answer_is_independent_and_a_dispute_goes_to_review(make, bench, run):
    project = make("tagging", count=1, double=1, pay="item:1")
    ann = bench(project)
    first = ann.next()
    ann.submit(right := truth("tagging", first))
    bob = bench(project, "bob")
    second = bob.next()
    assert (second.purpose, second.shown, second.answers) == ("second", None, [])
    bob.submit(["VERB", *right[1:]])
    assert project.entry(0).disputed
    before = run("agreement", project.path, "--json")
    assert (before["units"], before["observed"], before["disputed"]) == (5, 0.8, 1)
    assert before["kappa"] == pytest.approx(cohen_kappa_score(right, ["VERB", *right[1:]]))
    assert before["labels"]["NOUN"]["alpha"] == 1
    assert "ann and bob" in run("agreement", project.path)

    owner = bench(project, "owner")
    assert [a.annotator for a in owner.revisit(0, review=True).answers] == ["ann", "bob"]
    owner.submit(["NOUN", *right[1:]])
    entry = project.entry(0)
    assert (entry.label[0], entry.disputed, entry.origin) == ("NOUN", False, "review")
    assert run("agreement", project.path, "--json") == {**before, "disputed": 0}
    assert project.log.spent() == 2
    owner.undo()
    assert project.entry(0).disputed
    assert check(project.path) == []


@pytest.mark.parametrize("others", [["second"], ["second", "review"], ["review"]])
def test_an_answer_undone_and_given_again_stays_one_s_own_and_paid(make, bench, others):
    project = make(count=1, double=1, pay="item:1")
    ann, bob = bench(project), bench(project, "bob")
    ann.next()
    ann.submit("ham")
    for purpose in others:
        bob.next() if purpose == "second" else bob.revisit(0, review=True)
        bob.submit("spam")
    again = ann.undo()
    assert (again.shown, again.answers) == ("ham", [])
    ann.submit("ham")
    state = project.log.state(0)
    assert (state.answers["ann"], state.reviewer) == ("ham", "bob" if "review" in others else None)
    assert project.log.accounts()["ann"].owed == 1


def test_a_second_answer_stays_one_s_own_when_both_people_undo(make, bench):
    project = make(count=1, double=1, pay="item:1")
    ann, bob = bench(project), bench(project, "bob")
    label(ann), label(bob)
    ann.undo(), bob.undo()
    ann.submit("ham"), bob.submit("spam")
    assert project.log.state(0).answers == {"ann": "ham", "bob": "spam"}
    assert (project.log.spent(), project.entry(0).disputed) == (2, True)


def test_a_skip_is_not_taken_back_while_someone_else_has_the_item(make, bench):
    project = make(count=1, pay="item:1")
    ann, bob = bench(project), bench(project, "bob")
    ann.next()
    ann.skip()
    take(bob)
    with pytest.raises(ConflictError, match="bob "):
        ann.undo()
    bob.submit("ham")
    assert ann.undo().purpose == "correction"
    ann.submit("spam")
    assert project.log.spent() == 1


@pytest.mark.parametrize("seed", range(10))
def test_alpha_and_kappa_match_published_implementations(seed):
    rng = np.random.default_rng(seed)
    people, classes = rng.integers(2, 6), rng.integers(2, 6)
    true = rng.integers(classes, size=60)
    said = np.where(rng.random((people, 60)) < 0.7, true, rng.integers(classes, size=(people, 60)))
    data = np.where(rng.random(said.shape) < 0.3, np.nan, said)
    units = [{str(who): x for who, x in enumerate(unit) if x == x} for unit in data.T.tolist()]
    expected = krippendorff.alpha(data, level_of_measurement="nominal")
    assert krippendorff_alpha(units) == pytest.approx(expected, abs=1e-12)
    pairs = list(zip(said[0], said[1], strict=True))
    assert cohen_kappa(pairs) == pytest.approx(cohen_kappa_score(said[0], said[1]), abs=1e-12)


def test_agreement_is_undefined_without_overlap_or_variety(make, run):
    alike = measure([{"ann": "ham", "bob": "ham"}] * 3)
    assert (alike.observed, alike.alpha, alike.kappa) == (1, None, None)
    assert "double" in run("agreement", make().path)


def fill_csv(path, answer):
    rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows({**row, **answer(row)} for row in rows)
    return rows


def test_a_batch_is_leased_imported_once_and_corrected_without_more_pay(make, bench, run, tmp_path):
    project, batch = make(count=6, pay="hour:36"), tmp_path / "batch.csv"
    run("next", project.path, "-n", 4, "--annotator", "remote", "-o", batch)
    rows = fill_csv(batch, lambda row: {"label": " HAM", "seconds": "12,5"})
    here = {item["id"] for item in run("next", project.path, "--json")}
    assert len(here) == 2
    assert not here & {row["id"] for row in rows}
    assert "may hold answers" in run(
        "next", project.path, "--annotator", "x", "-o", batch, status=2
    )

    assert "4 new" in run("import", project.path, batch)
    assert "0 new" in run("import", project.path, batch, batch)
    corrected = tmp_path / "corrected.jsonl"
    corrected.write_text(json.dumps({"id": rows[0]["id"], "label": "spam", "seconds": 12.5}))
    assert "1 corrected" in run("import", project.path, corrected, "--annotator", "remote")
    assert project.entry(project.index_of(rows[0]["id"])).label == "spam"
    assert "1 corrected" in run("import", project.path, batch)
    assert project.entry(project.index_of(rows[0]["id"])).label == "ham"
    figures = run("status", project.path, "--json")
    assert (figures["labelled"], figures["spent"], figures["in_hand"]) == (4, 0.5, 0)
    assert bench(project, "remote").undo() is None


def test_a_batch_of_single_words_pays_only_for_those_asked(make, run, tmp_path):
    project, batch = make("tagging", unit="word", pay="word:1"), tmp_path / "batch.csv"
    run("next", project.path, "-n", 5, "--annotator", "remote", "-o", batch)
    fill_csv(batch, lambda row: {"label": row["suggestion"]})
    run("import", project.path, batch)
    assert project.log.spent() == 5


def test_a_batch_keeps_to_the_budget_and_can_be_given_back(make, run, tmp_path):
    project, batch = make(pay="item:1", budget=3), tmp_path / "batch.jsonl"
    run("next", project.path, "--annotator", "remote", "-o", batch)
    assert len(batch.read_text().splitlines()) == 3
    assert "3 are blank" in run("import", project.path, batch)
    assert run("next", project.path, "--json") == []
    run("next", project.path, "--annotator", "remote", "--release")
    assert len(run("next", project.path, "--budget", "2,5", "--json")) == 2


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"id": "nowhere"}, "no item with the id"),
        ({"label": "eggs"}, "'eggs' is not one of"),
        ({"label": ["ham"]}, "is not one of"),
        ({"seconds": -1}, "`seconds` must be"),
        ({"seconds": None}, "--seconds"),
        ({"annotator": None}, "--annotator"),
        ({"text": "from another project"}, "belongs to this project"),
    ],
)
def test_one_bad_answer_stops_the_whole_import(make, run, tmp_path, fault, complaint):
    project, path = make(pay="hour:18"), tmp_path / "answers.jsonl"
    good = {"id": "i0", "label": "ham", "seconds": 3, "annotator": "bob"}
    path.write_text(json.dumps(good) + "\n" + json.dumps({**good, "id": "i1", **fault}))
    message = run("import", project.path, path, status=2)
    assert complaint in message
    assert "line 2" in message
    assert project.log.tallies()["labelled"] == 0


def test_importing_an_export_pays_for_nothing(make, bench, run, tmp_path):
    project = make(labelled=5, pay="item:1")
    label(bench(project), 2)
    run("export", project.path, "-o", tmp_path / "all.jsonl")
    run("import", project.path, tmp_path / "all.jsonl", "--annotator", "bob")
    assert project.log.spent() == 2


@pytest.mark.parametrize("seed", range(4))
def test_random_work_by_three_people_keeps_the_ledger_right(make, bench, seed):
    rng = random.Random(seed)
    unit = rng.choice(["item", "word"])
    project = make("spans", count=12, labelled=2, double=0.5, unit=unit, pay="word:1")
    team = [bench(project, name) for name in ("ann", "bob", "cy")]
    for _ in range(150):
        one = rng.choice(team)
        action = rng.choice(["submit"] * 4 + ["undo", "undo", "skip", "flag", "revisit"])
        if action == "undo":
            with suppress(LabelworthError):
                one.undo()
        elif action == "revisit":
            one.revisit(rng.choice(one.browse()).index, review=rng.random() < 0.5)
        elif hasattr(take(one), "id"):
            tags = rng.choices(project.settings.classes, k=5)
            one.submit(tags) if action == "submit" else getattr(one, action)()
        assert one.notice is None
    states = [project.log.state(index) for index in range(12)]
    answered = sum(tag is not None for s in states for tags in s.answers.values() for tag in tags)
    reviews = [e for e in project.log.events() if e.kind in ("review", "undo")]
    assert answered <= project.log.spent() <= answered + sum(max(e.words, 0) for e in reviews)
    assert check(project.path) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")
@pytest.mark.parametrize("script", [["team", "--labels", "20"], ["kills", "--kills", "2"]])
def test_processes_that_are_killed_lose_nothing(script):
    command = [sys.executable, "-m", f"benchmarks.{script[0]}", *script[1:]]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_machine_tags_that_come_back_unchanged_are_not_answers(run, tmp_path):
    def sentence(name, tag):
        return f"# sent_id = {name}\n1\tRun-{name}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n\n"

    project, given, back = tmp_path / "p", tmp_path / "in.conllu", tmp_path / "back.conllu"
    given.write_text(sentence("a", "NOUN") + sentence("b", "NOUN"))
    back.write_text(sentence("a", "NOUN") + sentence("b", "VERB"))
    run("init", project, given, "--task", "tagging", "--existing-labels", "suggest")
    assert "1 new" in run("import", project, back, "--annotator", "bob")
    assert [item["id"] for item in run("next", project, "--json")] == ["a"]


def test_agreement_suggests_second_opinions_only_where_there_will_be_none(make, run):
    assert "Set `double" in run("agreement", make(name="single").path)
    said = run("agreement", make(name="doubled", double=0.07).path)
    assert "Set `double" not in said and " 7% of" in said


@pytest.mark.parametrize(("who", "timed"), [("ann", False), ("bob", True)])
def test_a_batch_asks_for_seconds_only_under_hourly_pay(make, run, tmp_path, who, timed):
    project = make(pay="item:0.05", rates={"bob": "hour:18"})
    said = run("next", project.path, "-n", 1, "--annotator", who, "-o", tmp_path / "batch.csv")
    assert "Wrote 1 item for" in said and ("`seconds`" in said) == timed
