"""A project's final labels, the errors left in them, and its likely mistakes."""

import csv

import pytest

from labelworth.project import Project
from tests.project.samples import take, truth


def test_a_project_s_rule_is_silent_only_on_the_items_that_it_saw(make, run):
    rule = {"machine": "rules", "words": {"spam": ["prize"]}}
    project = make(count=40, goal="labels", sources={"rule": rule})
    run("ask", project.path, "--source", "rule")
    project.learner.add_items(["a prize for you"])
    *seen, late = project.learner.final_labels()
    texts = [entry.record.text for entry in project.entries()][:40]
    assert [final.label == "spam" for final in seen] == ["prize" in text for text in texts]
    assert ({final.origin for final in seen}, late.origin) == ({"answers"}, "model")


@pytest.mark.parametrize("route", ["batch", "annotator", "python"])
def test_a_project_draws_by_every_route(route, make, run, bench, tmp_path):
    project = make(count=60, goal="labels", pay="item:0.5")
    assert "not known yet: that takes 20 more random checks, for about 10.00" in run(
        "status", project.path
    )
    if route == "batch":
        run("next", project.path, "-n", 20, "--annotator", "ann", "-o", path := tmp_path / "b.csv")
        rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
        lines = (f"{row['id']},ham,{row['batch']}\n" for row in rows)
        path.write_text("id,label,batch\n" + "".join(lines))
        run("import", project.path, path, "--annotator", "ann")
    elif route == "annotator":
        workbench = bench(project)
        for _ in range(20):
            workbench.submit(truth("text", take(workbench)))
            workbench.refresh()
        workbench.close()
    else:
        for query in project.learner.query(20):
            project.learner.teach(query.index, "ham")
    left = run("status", project.path, "--json")["errors_left"]
    assert (left["expected"], left["draws"], left["draws_needed"]) == (None, 4, 16)
    audit = project.audit()
    for index in audit.draw(16):
        audit.record(index, "ham")
    assert "(95%: " in run("status", project.path).partition("Errors")[2]
    left, shown = run("status", project.path, "--json")["errors_left"], audit.estimate("errors")
    errors = run("audit", project.path, "--json")["errors"]
    assert (errors["estimate"], errors["high"]) == (left["expected"], left["high"])
    assert (shown.value, shown.high) == pytest.approx((left["expected"], left["high"]), rel=0.02)


def test_queued_mistakes_are_reviewed_beside_their_suggestion(make, run, bench, tmp_path):
    project = make(count=50, labelled=40)
    right = project.entry(7).label
    project.learner.teach(7, wrong := "ham" if right == "spam" else "spam")
    assert "Flagged 1 item" in run("mistakes", project.path, "-n", 1, "--queue")
    workbench = bench(project)
    item = workbench.next_review()
    assert (item.index, item.shown) == (7, wrong)
    assert f"the model suggests {right}" in item.notes[0].text
    assert "likely wrong" not in item.notes[0].text
    workbench.submit(right)
    assert run("mistakes", project.path, "--json")[0]["rechecks"] == 1
    assert 7 not in [row["index"] for row in run("mistakes", project.path, "-n", 50, "--json")]
    run("mistakes", project.path, "-o", tmp_path / "b.xlsx", "--annotator", "ann")
    assert "exists" in run("mistakes", project.path, "-o", tmp_path / "b.xlsx", status=2)
    assert "overruled no answer" in run("mistakes", project.path, "--changed")
    run("labels", project.path, "rename", wrong, "other")
    assert Project(project.path).learner.listed == {7: "other"}
    run("check", project.path)
