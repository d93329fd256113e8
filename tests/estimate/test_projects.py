"""`goal = "estimate"` in a project, by the annotator, batches and `ask`."""

import csv
import json
from functools import partial

import pandas as pd
import pytest

import labelworth as lw
from labelworth.project.embeddings import EmbeddingProvider
from tests.project.samples import edit, label, records, take, truth

ITEMS = list(records("text", 300))
TRUTH = {record.id: truth("text", record) for record in ITEMS}
SHOPS = ["<b>north</b>", "=1+1", "=1+1", "=1+1", ""]


@pytest.fixture
def folder(tmp_path, run):
    """The judge calls everything spam in one shop, and is right in the others."""
    with (tmp_path / "in.csv").open("w", newline="") as file:
        rows = [
            [x.id, x.text, SHOPS[n % 5], TRUTH[x.id] if n % 5 else "spam"]
            for n, x in enumerate(ITEMS)
        ]
        csv.writer(file).writerows([["id", "text", "shop", "judge"], *rows])
    options = "--goal estimate --wanted spam --group-column Shop --width 0.3 --pay item:0.1 "
    options += "--label-column judge --existing-labels noisy"
    run("init", tmp_path / "p", tmp_path / "in.csv", *options.split())
    return tmp_path / "p"


def send(run, folder, name, count):
    run("next", folder, "-n", count, "--annotator", name, "-o", batch := folder / f"{name}.jsonl")
    return [json.loads(line) for line in batch.read_text().splitlines()]


def bring_back(run, folder, rows, blank=0):
    filled = [row | {"label": TRUTH[row["id"]]} for row in rows[: len(rows) - blank]]
    lines = (json.dumps(row) + "\n" for row in filled + rows[len(filled) :])
    (folder / "back.jsonl").write_text("".join(lines))
    run("import", folder, folder / "back.jsonl")


def test_status_opens_no_encoder_before_there_are_labels(folder, run, monkeypatch):
    opened, usual = [], EmbeddingProvider.arguments
    monkeypatch.setattr(EmbeddingProvider, "arguments", lambda *x: opened.append(1) or usual(*x))
    assert "more labels" in run("status", folder, "--json")["advice"] and not opened
    bring_back(run, folder, send(run, folder, "ann", 20))
    opened.clear()
    assert "more labels" in run("status", folder, "--json")["advice"] and opened


def test_batches_share_one_stored_sample_and_advice_stops_at_the_width(folder, run):
    assert run("estimate", folder, "--json")["estimates"][0]["estimate"] is None
    assert run("status", folder, "--json")["stop"] is False
    first, second = send(run, folder, "ann", 50), send(run, folder, "bob", 70)
    assert {row["suggestion"] for row in first} == {None}
    bring_back(run, folder, second, blank=2)
    total = run("estimate", folder, "--json")["estimates"][0]
    assert (total["answered"], total["skipped"]) == (68, 2)
    bring_back(run, folder, first)
    found = run("estimate", folder, "--json")
    _, north, _, missing = found["estimates"]
    assert (north["group"], missing["group"]) == (SHOPS[0], "(missing)")
    assert north["low"] <= [*TRUTH.values()][::5].count("spam") / 60 <= north["high"] < 0.8
    judged = found["judges"][1]
    assert judged["figure"] == judged["sensitivity"]["estimate"] == 1
    assert judged["specificity"]["estimate"] == 0
    assert run("status", folder, "--json")["advice"].startswith("Stop: no interval")
    edit(lw.open(folder), "width = 0.3", "width = 0.1")
    assert "more labels, for about" in run("status", folder, "--json")["advice"]
    assert "-o-" in run("estimate", folder)
    run("report", folder, "-o", folder / "r.html")
    report = (folder / "r.html").read_text()
    assert "&lt;b&gt;north&lt;/b&gt; minus =1+1" in report
    assert f"uncorrected answers give {found['judges'][0]['figure']:.1%} overall" in report
    assert [x["name"] for x in run("agreement", folder, "--json")["people"]] == ["ann", "bob"]
    assert "labelworth estimate" in run("audit", folder, status=2)
    by_judge = run("estimate", folder, "--by", "judge", "--minus", "ham", "--json")
    assert by_judge["differences"][0]["low"] > 0.6


def test_the_annotator_gets_only_the_sample_and_no_suggestion(folder, bench):
    with lw.open(folder) as project:
        workbench = bench(project, refresh=False)
        assert workbench.next(unranked=True).reason == "preparing"
        done = label(workbench, 25)
        assert {(each.shown, each.suggestion, each.alternatives) for each in done} == {(None,) * 3}
        with pytest.raises(lw.InputError, match="hidden"):
            workbench.explain(take(workbench).index)
        workbench.skip()
        found = project.learner.estimate()
        assert (found.answered, found.skipped) == (25, 1)
        rounds = len(project.store.sample.read())
        project.scratch_learner().query(200)
        assert len(project.store.sample.read()) == rounds


def test_added_items_join_their_groups(folder, run, tmp_path):
    bring_back(run, folder, send(run, folder, "ann", 30))
    rows = "".join(f"new{n},cash prize {n},south\n" for n in range(40))
    (tmp_path / "more.csv").write_text("id,text,shop\n" + rows)
    run("add", folder, tmp_path / "more.csv")
    found = run("estimate", folder, "--json")
    assert "40 items that were added" in found["notes"][0]
    assert [row["estimate"] for row in found["estimates"] if row["group"] == "south"] == [None]


def test_wrong_columns_and_goals_are_refused(folder, run, make, tmp_path):
    init = ["init", tmp_path / "q", tmp_path / "in.csv", "--labels", "ham,spam"]
    assert "no column 'shed'" in run(
        *init, "--goal", "estimate", "--group-column", "shed", status=2
    )
    assert "for the goal estimate" in run(*init, "--width", "0.1", status=2)
    assert "no column 'shed'" in run("estimate", folder, "--by", "shed", status=2)
    assert "give 0.05" in run(*init, "--goal", "estimate", "--width", 5, status=2)
    assert "give 0.05" in run("estimate", folder, "--width", 5, status=2)
    said = run(*init, "--goal", "estimate", "--group-column", "shop", "--cluster-column", "shop")
    assert "Groups by shop: =1+1 (180), <b>north</b> (60), (missing) (60)" in said
    assert "Clusters by shop: 2, and 60 items in none" in said
    assert "no random sample" in run("estimate", make(name="m").path, status=2)


def test_copies_are_asked_once_and_each_is_counted(run, tmp_path):
    rows = [[x.id, x.text] for x in ITEMS[:100]] + [[f"c{n}", "cash cash"] for n in range(100)]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *rows])
    run("init", tmp_path / "p", tmp_path / "in.csv", "--goal", "estimate", "--labels", "ham,spam")
    with lw.open(tmp_path / "p") as project:
        asked = []
        for _ in range(40):
            asked += [query.index for query in project.learner.query()]
            project.learner.teach(asked[-1], truth("text", project.entry(asked[-1]).record))
        found = project.learner.estimate(label="spam")
    share = (100 + [*TRUTH.values()][:100].count("spam")) / 200
    assert sum(index >= 100 for index in asked) == 1
    assert found.low < share < found.high < found.low + 0.25 and not found.skipped


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_exported_weights_sum_to_each_group(folder, run, tmp_path, suffix):
    output = tmp_path / f"out.{suffix}"
    assert "no weights" in run("export", folder, "-o", output, "--weights", status=2)
    bring_back(run, folder, send(run, folder, "ann", 45))
    run("export", folder, "-o", output, "--weights", "--raw")
    read = {"csv": pd.read_csv, "jsonl": partial(pd.read_json, lines=True)}
    table = read.get(suffix, pd.read_parquet)(output).fillna({"shop": ""})
    assert (table["sample_weight"] > 0).sum() == 45
    sums = table.groupby("shop")["sample_weight"].sum().to_dict()
    assert sums == pytest.approx({"": 60, SHOPS[0]: 60, SHOPS[1]: 180})


def test_an_audit_is_broken_down_by_a_column_and_gives_weights(run, tmp_path):
    """In the north the labels have nothing to do with the texts."""
    gold = [
        TRUTH[x.id] if n % 3 else ("ham", "ham", "spam")[n // 3 % 3] for n, x in enumerate(ITEMS)
    ]
    shops = ["tiny" if n == 1 else "south" if n % 3 else "north" for n in range(300)]
    pd.DataFrame({"text": [x.text for x in ITEMS], "shop": shops}).to_csv(tmp_path / "in.csv")
    folder = tmp_path / "p"
    run("init", folder, tmp_path / "in.csv", "--labels", "ham,spam", "--group-column", "shop")
    with lw.open(folder) as project:
        audit = project.audit()
        for index in audit.draw(120):
            audit.record(index, gold[index])
    north, south, tiny = run("audit", folder, "--json")["groups"]
    poor, good = (group["measures"]["accuracy"] for group in (north, south))
    # All 81 answers in the south are right, however much the model doubts them.
    assert poor["high"] < 0.85 and good["low"] > 0.8 and good["estimate"] > 0.9
    assert north["prevalence"]["spam"]["low"] < 0.33 < north["prevalence"]["spam"]["high"]
    assert (north["items"], tiny["measures"]) == (100, {})
    assert "Too few answers for a figure: 'tiny'" in run("audit", folder)
    run("report", folder, "-o", tmp_path / "r.html")
    assert ">north</th>" in (tmp_path / "r.html").read_text()
    run("export", folder, "-o", tmp_path / "out.csv", "--weights")
    assert pd.read_csv(tmp_path / "out.csv")["sample_weight"].sum() == pytest.approx(300, rel=0.05)
