"""A stored project of each schema opens whole: every label, and every cent."""

import json
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import pytest

import labelworth as lw
from labelworth.project.integrity import check
from labelworth.project.reports.pay import PayReport
from labelworth.project.store import schema
from tests.project.samples import edit, take
from tests.project.schemas import ANSWERS, FIXTURES, observe
from tests.release.test_projects import as_released

HOURLY = Fraction("17.35") / 3600
# What `schemas.make` has cost, worked out from its rates, and what its batch adds to that.
SPENT = {
    "one": (4 * Fraction("0.07") + 12 * Fraction("0.015"), 2 * Fraction("0.07")),
    "several": (16 * Fraction("0.013"), 8 * Fraction("0.013")),
    "number": (5 * Fraction("7.301") * HOURLY, 2 * 36 * HOURLY),
}


@pytest.fixture(
    params=sorted(path.parent for path in FIXTURES.glob("schema-*/*/held.json")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / request.param.name)


def test_every_version_has_its_fixture():
    stored = {path.parts[len(FIXTURES.parts)] for path in FIXTURES.rglob("labels.sqlite")}
    assert stored == {f"schema-{version}" for version in range(1, schema.VERSION + 1)}


def test_a_project_of_the_first_schema_still_opens(tmp_path, bench):
    shutil.copytree(FIXTURES / "schema-1", tmp_path / "p")
    project = lw.open(tmp_path / "p")
    assert check(project.path) == []
    assert [(e.origin, e.disputed, e.flagged) for e in project.entries()] == [
        ("file", False, False),
        ("review", False, False),
        ("annotator", False, False),
        (None, False, True),
        (None, False, False),
    ]
    owed = {line.annotator: line.owed for line in PayReport(project.config).statement()}
    assert owed == {"first": Decimal("0.25"), "second": Decimal("0.05")}
    assert take(bench(project, "second")).index == 2


def test_a_stored_project_holds_the_same_also_after_a_repair(folder, run):
    project, held = folder / "project", json.loads((folder / "held.json").read_text())
    assert all(held.values())
    assert check(project) == []
    assert as_released(observe(project), held) == held
    run("check", project, "--repair")
    assert as_released(observe(project), held) == held
    with lw.open(project) as opened:
        assert opened.log.spent() == SPENT[folder.name][0]
        labels = {x["index"]: x["label"] for x in held["entries"] if x["label"] is not None}
        assert dict(opened.learner.labelled) == labels


def test_its_batch_comes_back_at_the_rate_at_which_it_went_out(folder, run):
    with lw.open(folder / "project") as project:
        edit(project, project.settings.pay, "item:3")
        away = [lease.item for lease in project.store.leases.live()]
        run("import", project.path, folder / "batch.jsonl")
        assert [project.entry(item).label for item in away] == [ANSWERS[folder.name][0]] * 2
        assert project.log.spent() == sum(SPENT[folder.name])
    assert check(project.path) == []


def test_its_token_still_admits(folder):
    with lw.open(folder / "project") as project:
        invited = project.store.invitations.admit((folder / "token.txt").read_text().strip())
    assert (invited.annotator, invited.role) == ("third", "reviewer")


@pytest.mark.parametrize(
    ("answer", "before"),
    [
        ("one", {5: "near", 11: "far", 16: "abroad", 18: "near"}),
        ("several", {5: ["far", "abroad"], 6: ["near"], 15: ["near"], 16: []}),
    ],
)
def test_a_stored_merge_can_be_undone(tmp_path, run, answer, before):
    path = shutil.copytree(FIXTURES / "schema-2" / answer / "project", tmp_path / "p")
    run("labels", path, "undo")
    with lw.open(path) as project:
        assert {x.index: x.label for x in project.entries() if x.label is not None} == before
        assert project.log.spent() == SPENT[answer][0]


def test_audit_answers_without_a_stored_draw_become_uniform_draws(tmp_path):
    path = shutil.copytree(FIXTURES / "schema-2" / "one" / "project", tmp_path / "p")
    with closing(sqlite3.connect(path / "labels.sqlite")) as database, database:
        database.execute("DELETE FROM draws")
    with lw.open(path) as project:
        unlabelled, expected = set(range(len(project))), {}
        undone = {event.undoes for event in project.log.events()}
        for event in project.log.events():
            if event.purpose == "audit" and event.item not in expected:
                expected[event.item] = 1 / len(unlabelled)
                unlabelled.discard(event.item)
            if event.kind == "label" and event.event not in undone:
                unlabelled.discard(event.item)
        assert len(expected) > 1
        assert [(x.item, x.probability) for x in project.store.audits.draws()] == [
            *expected.items()
        ]
