"""Every task, answer, goal and set of sources: refused with a reason, or good for a whole job."""

import itertools
import json

import numpy as np
import pytest
import tomlkit

import labelworth as lw
from labelworth.formats.amounts import parse_pay
from labelworth.goals import GOALS
from labelworth.tasks import ANSWERS, TASKS
from tests.kinds.samples import Kind
from tests.project.samples import copy_images, records

EXPERT = {"people": ["ann"], "pay": "item:1"}
CROWD = {"people": ["bob"], "pay": "item:0.1", "accuracy": 0.8}
SOURCES = {
    "none": {},
    "exact": {"expert": EXPERT},
    "noisy": {"crowd": CROWD},
    "both": {"expert": EXPERT, "crowd": CROWD},
}


def reason_to_refuse(kind, goal, sources):
    """Words from the message, or `None` if the combination must work."""
    if kind.answer != "one" and kind.task in ("tagging", "spans"):
        return "text"
    if goal == "find" and (kind.answer != "one" or kind.task in ("tagging", "spans")):
        return "one class for each item"
    if goal == "estimate" and kind.task in ("tagging", "spans"):
        return "one answer for each item"
    return "takes no" if goal == "find" and sources else None


def is_worth_its_time(combination):
    """Images share all but their features with texts, so each answer and goal is tried once."""
    task, answer, goal, sources = combination
    fullest = "none" if reason_to_refuse(Kind(task, answer), goal, SOURCES["both"]) else "both"
    return task != "image" or (sources == fullest and (answer == "one" or goal == "model"))


@pytest.mark.parametrize(
    ("task", "answer", "goal", "sources"),
    list(filter(is_worth_its_time, itertools.product(TASKS, ANSWERS, GOALS, SOURCES))),
)
@pytest.mark.parametrize("route", ["library", "commands"])
def test_a_combination_is_refused_or_works(route, task, answer, goal, sources, tmp_path, run):
    kind, sources = Kind(task, answer), SOURCES[sources]
    reason = reason_to_refuse(kind, goal, sources)
    if route == "commands":
        use_the_commands(kind, goal, sources, reason, tmp_path, run)
    elif reason:
        with pytest.raises(lw.InputError, match=reason):
            make_learner(kind, goal, sources)
    else:
        use_the_library(kind, make_learner(kind, goal, sources), tmp_path)


def make_learner(kind, goal, sources):
    made = {
        name: lw.Source(parse_pay(source["pay"]), source.get("accuracy"))
        for name, source in sources.items()
    }
    items = Kind(kind.task, "one").data(24)[0]
    options = {"goal": goal, "wanted": "spam" if goal == "find" else None, "sources": made or None}
    return lw.Learner(items, kind.task, kind.labels, answer=kind.answer, **options)


def use_the_library(kind, learner, folder):
    gold, (more, more_gold) = kind.data(24)[1], kind.data(6, seed=1)

    def buy(count):
        for source in learner.sources or [None]:
            queries = learner.query(count, source=source)
            assert len({query.index for query in queries}) == count
            for query in queries:
                if source is None:
                    learner.teach(query.index, gold[query.index])
                else:
                    learner.observe(query.index, gold[query.index], source)

    buy(6)
    # Each way to grow the pool comes while the answers stand weighed for the smaller one.
    learner.update()
    assert learner.consider(more[0]).value >= 0
    assert learner.synthesize(more).item in more
    assert learner.add_items(more) == range(24, 30)
    gold += more_gold
    assert learner.suggest(29).suggestion is not None
    assert learner.explain(29).value >= 0
    assert np.isfinite(learner.values()).all()
    assert learner.errors_left().expected >= 0
    assert len(learner.predict()) == len(learner.final_labels()) == 30
    buy(2)

    learner.save_model(folder / "model.zip")
    assert len(lw.load_model(folder / "model.zip").predict(more)) == 6

    audit = learner.audit()
    for index in audit.draw(6):
        audit.record(index, gold[index])
    estimate = audit.estimate("utility")
    assert estimate.answered == 6
    assert estimate.low <= estimate.value <= estimate.high

    finals = learner.final_labels()
    assert all(finals[index].label == gold[index] for index in learner.labelled)
    assert sum(final.origin != "model" for final in finals) >= 8


def write_items(path, task, count, seed):
    """Writes unlabelled items, and gives them by id."""
    found = {record.id: record for record in records(task, count, seed=seed)}
    copy_images(found.values(), path.parent)
    rows = (
        {"id": key, **(r.fields or ({"tokens": r.words} if r.words else {"text": r.text}))}
        for key, r in found.items()
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return found


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def use_the_commands(kind, goal, sources, reason, folder, run):
    project, first, second = folder / "p", folder / "first.jsonl", folder / "second.jsonl"
    items = write_items(first, kind.task, 24, seed=0) | write_items(second, kind.task, 6, seed=1)
    init = ["init", project, first, "--task", kind.task, "--answer", kind.answer, "--goal", goal]
    init += ["--range", "0:10"] if kind.answer == "number" else ["--labels", ",".join(kind.labels)]
    init += ["--audit", 0, *["--wanted", "spam"] * (goal == "find")]
    if reason_to_refuse(kind, goal, {}):
        assert reason in run(*init, status=2)
        assert not project.exists()
        return
    run(*init)
    if sources:
        with (project / "project.toml").open("a") as file:
            file.write("\n" + tomlkit.dumps({"sources": sources}))
    if reason:
        assert reason in run("next", project, status=2)
        return

    exact, batches = {}, (folder / f"batch-{number}.jsonl" for number in itertools.count())

    def buy(count, person):
        run("next", project, "-n", count, "--annotator", person, "-o", batch := next(batches))
        rows = [row | {"label": kind.truth(items[row["id"]])} for row in read_rows(batch)]
        assert len(rows) == count
        batch.write_text("".join(json.dumps(row) + "\n" for row in rows))
        run("import", project, batch)
        if person != "bob":
            exact.update({row["id"]: row["label"] for row in rows})

    people = [source["people"][0] for source in sources.values()] or ["ann"]
    for person in people:
        buy(6, person)
    run("add", project, second)
    buy(2, people[-1])

    run("save-model", project, "-o", folder / "model.zip")
    assert len(lw.load_model(folder / "model.zip").predict(kind.data(3)[0])) == 3

    assert run("audit", project, "--draw", 4, "--json")["drawn"] == 4
    buy(4, "ann")
    assert run("audit", project, "--json")["answered"] == 4
    assert run("status", project, "--json")["labelled"] == len(exact)

    run("export", project, "-o", folder / "labels.jsonl")
    run("export", project, "--final", "-o", folder / "final.jsonl")
    for name in ("labels.jsonl", "final.jsonl"):
        labels = {row["id"]: row.get("label") for row in read_rows(folder / name)}
        assert labels.keys() == items.keys()
        assert {key: labels[key] for key in exact} == exact
    assert None not in labels.values()
    run("check", project)
