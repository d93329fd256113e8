"""A project's audit, by each route, and the figures that rest on it."""

import csv

import numpy as np
import pytest

import labelworth as lw
from labelworth.errors import AccessError
from labelworth.formats.records import SourceFile
from labelworth.project.audit import AuditSampler
from labelworth.project.ledger import Answer
from labelworth.project.migrations.audit_draws import record_audit_draws
from labelworth.text.figures import money, score_with_range
from tests.project.samples import edit, label, records, take, truth


def answer_batch(run, project, path, count, blank=lambda row: False):
    run("next", project.path, "-n", count, "--annotator", "bo", "-o", path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        record = project.entry(project.index_of(row["id"])).record
        row["label"] = "" if blank(row) else truth("text", record)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    run("import", project.path, path)
    return rows


def answer_draws(project, count):
    audit = project.audit()
    for index in audit.draw(count):
        audit.record(index, truth(project.settings.task, project.entry(index).record))
    return audit


def test_batches_carry_the_audit_blind_and_at_its_share(make, run, tmp_path):
    project = make(count=200, labelled=200, existing="suggest", audit=0.1)
    rows = [r for n in range(4) for r in answer_batch(run, project, tmp_path / f"{n}.csv", 15)]
    blind = {row["id"] for row in rows if not row["suggestion"]}
    assert (len(rows), len(blind)) == (60, 6)
    draws = project.store.audits.draws()
    assert {project.entry(each.item).record.id for each in draws} == blind
    assert all(0 < each.probability < 1 for each in draws)
    (quality,) = run("status", project.path, "--json")["quality"]
    assert (quality["sample"], quality["basis"], quality["note"]) == (6, "audit", "")
    assert 0 <= quality["low"] < quality["estimate"] <= quality["high"] <= 1


def test_an_audit_row_that_comes_back_blank_is_a_skip(make, run, tmp_path):
    project = make(count=100, audit=0.5)
    answer_batch(run, project, tmp_path / "a.csv", 20)
    before = run("audit", project.path, "--json")
    run("next", project.path, "-n", 10, "--annotator", "cy", "-o", tmp_path / "out.csv")
    assert run("audit", project.path, "--json")["measures"] == before["measures"]
    answer_batch(run, project, tmp_path / "b.csv", 10, lambda row: not row["suggestion"])
    after = run("audit", project.path, "--json")
    assert (after["answered"], after["skipped"], after["waiting"]) == (10, 5, 10)
    assert after["measures"]["accuracy"]["low"] < before["measures"]["accuracy"]["low"]
    assert "any answer to 5 skipped" in run("status", project.path)


@pytest.mark.parametrize("shown", [False, True])
def test_the_annotator_sees_no_suggestion_unless_the_owner_allows_it(make, bench, shown):
    workbench = bench(make("tagging", count=40, audit=0.5, audit_suggestions=shown))
    for _ in range(12):
        (item,) = label(workbench)
        workbench.refresh()
        seen = [item.shown, item.suggestion, item.confidence, item.alternatives]
        assert [part is not None for part in seen] == [shown or item.purpose != "audit"] * 4
    assert ("6 were answered with the suggestion" in workbench.outlook().quality.note) == shown


def test_suggestions_are_never_allowed_for_whole_items(make):
    with pytest.raises(lw.InputError, match="for tagging and spans"):
        make(audit_suggestions=True)


def test_a_skipped_draw_counts_until_someone_else_answers_it(make, bench):
    project = make(count=60)
    audit = answer_draws(project, 10)
    (drawn,) = audit.draw(1)
    ann = bench(project)
    assert take(ann).index == drawn
    with pytest.raises(AccessError, match="opinion is hidden"):
        ann.explain(drawn)
    ann.skip()
    assert (audit.estimate().answered, audit.estimate().skipped) == (10, 1)
    assert label(bench(project, "bo"))[0].index == drawn
    assert (audit.estimate().answered, audit.estimate().skipped) == (11, 0)


def test_the_audit_survives_adding_items_and_then_grows_to_cover_them(make, run):
    project = make(count=150)
    answer_draws(project, 40)
    project.add([(SourceFile("more.jsonl", "jsonl"), records("text", 150, seed=1))])
    (quality,) = run("status", project.path, "--json")["quality"]
    assert quality["sample"] == 40
    assert "first 150 items" in quality["note"]
    assert run("forecast", project.path, "--target", 0.5, "--json")["verdict"] != "reached"
    answer_draws(project, 25)
    (quality,) = run("status", project.path, "--json")["quality"]
    assert (quality["sample"], quality["note"]) == (65, "")
    assert run("forecast", project.path, "--target", 0.5, "--json")["verdict"] == "reached"


def test_audit_answers_from_before_draws_were_kept_still_count(make, run):
    project = make(count=100)

    def record(index, purpose):
        right = truth("text", project.entry(index).record)
        answer = Answer(index, "ann", right, "annotator", purpose=purpose, suggestion="ham")
        project.ledger.record(answer)

    for index in range(40):
        record(index, "ranked" if index % 4 else "audit")
    project.add([(SourceFile("more.jsonl", "jsonl"), records("text", 100, seed=1))])
    record_audit_draws(project.store.database.connection)
    sample = AuditSampler(project.config).sample(project.learner)
    assert sample.probabilities.tolist() == [1 / left for left in range(100, 60, -4)]
    (quality,) = run("status", project.path, "--json")["quality"]
    assert quality["sample"] == 10
    assert "10 were answered with the suggestion in view" in quality["note"]
    assert answer_draws(project, 20).estimate().answered == 30


def test_the_weights_stand_for_the_whole_pool_while_a_strategy_works(make):
    totals = []
    for seed in range(8):
        project = make("table", f"p{seed}", count=120, seed=seed)
        for _ in range(3):
            for query in project.learner.query(10):
                project.learner.teach(
                    query.index, truth("table", project.entry(query.index).record)
                )
            answer_draws(project, 8)
        totals.append(AuditSampler(project.config).sample(project.learner).weights.sum())
    assert np.mean(totals) == pytest.approx(120, rel=0.08)


def test_the_weights_of_skipped_draws_go_to_the_answered_ones(make):
    project = make("table", count=120)
    audit = project.audit()
    for place, index in enumerate(audit.draw(40)):
        if place % 2:
            audit.record(index, "ham")
    weights = AuditSampler(project.config).item_weights(project.learner)
    assert np.count_nonzero(weights) == 20
    assert weights.sum() == pytest.approx(120, rel=0.15)


def test_drawn_items_that_a_strategy_takes_early_do_not_skew_the_sample(make):
    project = make("table", count=100)
    audit = project.audit()
    drawn = audit.draw(30)
    for index in drawn[10:20]:
        project.learner.teach(index, "ham")
    assert audit.estimate().answered == 0
    for index in drawn[:10]:
        audit.record(index, "ham")
    assert (audit.estimate().answered, audit.estimate().skipped) == (20, 0)


def test_measuring_does_not_change_the_next_queries(make, bench):
    def items(name, measured):
        workbench, found = bench(make("tagging", name, count=60, audit=0.5)), []
        for count in range(16):
            found.append(label(workbench)[0].index)
            if measured and count == 11:
                assert workbench.outlook().quality
                workbench.likely_mistakes()
            workbench.refresh()
        return found

    assert items("a", True) == items("b", False)


def test_an_owner_prices_a_width_and_buys_it(make, run, bench):
    project = make(count=300, labelled=20, pay="item:0.50", budget=1, currency="$", audit=0)
    asked = run("audit", project.path, "--width", "20%", "--json")
    assert (asked["measures"], asked["drawn"]) == ({}, 0)
    count = asked["quotation"]["items"]
    assert asked["quotation"]["cost"] == pytest.approx(0.5 * count)
    assert "has $1.00 free" in run("audit", project.path, "--width", 0.2, "--buy", status=2)
    edit(project, "budget = 1", "budget = 500")
    for _ in range(2):  # Asking again buys nothing twice.
        assert run("audit", project.path, "--width", 0.2, "--buy", "--json")["waiting"] == count
    assert run("next", project.path, "--json")[0]["suggestion"] is None
    assert {item.purpose for item in label(bench(project), count)} == {"audit"}
    found = run("audit", project.path, "--json")
    assert found["measures"]["accuracy"]["high"] - found["measures"]["accuracy"]["low"] < 0.25
    assert set(found["labels"]["spam"]) == {"precision", "recall", "f1", "prevalence"}
    assert "more than this pool" in run("audit", project.path, "--width", 0.001)
    assert "not one of" in run("audit", project.path, "--width=1", "--measure=f1:x", status=2)
    assert "above zero" in run("audit", project.path, "--width", "wide", status=2)


def test_the_last_items_are_handed_out_even_if_they_were_drawn(make, bench):
    workbench = bench(make(count=12, audit=0.1, pay="item:1", budget=50))
    for _ in range(12):
        label(workbench)
        workbench.refresh()
    assert take(workbench).reason == "pool"


@pytest.mark.parametrize(
    ("terms", "missing"),
    [
        ({"pay": "item:1", "utility": {"otherwise": 5}}, "`uses`"),
        ({"goal": "labels", "utility": {"otherwise": 5}}, "`pay`"),
        ({"pay": "item:1"}, "`uses` and the cost of mistakes as money under [utility]"),
    ],
)
def test_advice_names_only_the_settings_that_are_missing(make, run, terms, missing):
    project = make(**{"pay": None, **terms})
    advice = run("status", project.path, "--json")["advice"]
    assert advice == f"To get advice on when to stop, set {missing} in project.toml."


def test_advice_knows_the_budget(make, bench, run):
    terms = {"pay": "item:1", "budget": 3, "uses": 10**6, "utility": {"otherwise": 5}}
    workbench = bench(project := make(**terms))
    label(workbench, 2)
    assert "the budget covers about 1 more" in run("status", project.path, "--json")["advice"]
    label(workbench)
    status = run("status", project.path, "--json")
    assert (status["stop"], status["advice"]) == (True, "Stop: the budget is spent.")


MONEY = {"pay": "item:1", "uses": 10**6, "utility": {"otherwise": 5}}


def test_a_large_pool_gets_no_advice_without_the_models_record(make, bench, run, monkeypatch):
    monkeypatch.setattr("labelworth.project.reports.status._QUICK_POOL", 50)
    label(bench(project := make(count=60, labelled=20, **MONEY)), 3)
    status = run("status", project.path, "--json")
    assert status["stop"] is None
    assert "`status --quality`" in status["advice"]
    assert "worth about" in run("status", project.path, "--json", "--quality")["advice"]


@pytest.mark.parametrize(("distinct", "known"), [(12, False), (20, True)])
def test_values_wait_for_twenty_labels_and_copies_are_none(run, tmp_path, distinct, known):
    found = list(records("text", 40, labelled=distinct))
    rows = [(x.text, x.label) for x in found] + [(x.text.upper(), None) for x in found[:12]]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    terms = ("--task=text", "--pay=item:1", "--mistake=5", "--uses=1000000")
    run("init", tmp_path / "p", tmp_path / "a.csv", *terms)
    status = run("status", tmp_path / "p", "--json")
    assert status["labelled"] == distinct + 12
    assert ("not known before 20 labels" not in status["advice"]) == known
    assert ("value" in run("next", tmp_path / "p").splitlines()[0]) == known


def test_a_flat_cost_needs_no_table(run, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nwin cash,spam\nlunch,ham\nhello,\n")
    given = (tmp_path / "a.csv", "--task=text", "--mistake=0.50", "--uses=9")
    run("init", tmp_path / "p", *given)
    with lw.open(tmp_path / "p") as project:
        assert project.settings.value_is_money
        project.add_label("eggs")
        assert project.utility.matrix.tolist() == (np.eye(3) / 2 - 0.5).tolist()
    (tmp_path / "a.csv").write_text("text\nwin cash\nlunch\n")
    run("init", tmp_path / "q", *given, "--answer=several", "--labels=a,b")
    with lw.open(tmp_path / "q") as project:
        assert project.utility == lw.LabelCosts(0.5, 0.5)


@pytest.mark.parametrize(
    ("sum_", "currency", "shown"),
    [
        (1234.5, "", "1,234.50"),
        (-3, "$", "-$3.00"),
        (0.0042, "EUR", "0.0042 EUR"),
        (0.05, "€", "€0.05"),
        (-1e-12, "", "0.00"),
    ],
)
def test_money_has_one_format(sum_, currency, shown):
    assert money(sum_, currency) == shown


def test_a_batch_that_is_still_out_is_neither_skipped_nor_bought_again(make, run, tmp_path):
    project = make(count=300, audit=0.0)
    buy = ("audit", project.path, "--width", 0.3, "--buy", "--json")
    drawn = run(*buy)["drawn"]
    assert drawn > 0
    run("next", project.path, "-n", drawn, "--annotator", "bo", "-o", tmp_path / "out.csv")
    assert run(*buy)["drawn"] == 0
    answer_batch(run, project, tmp_path / "a.csv", 10)
    assert run("audit", project.path, "--json")["skipped"] == 0


def test_f1_agrees_with_precision_and_recall_and_errors_have_a_price(make, run):
    project = make(count=200, audit=0.0)
    audit = answer_draws(project, 12)
    for each in run("audit", project.path, "--json")["labels"].values():
        precision, recall, f1 = (each[name]["estimate"] for name in ("precision", "recall", "f1"))
        assert f1 == pytest.approx(2 * precision * recall / (precision + recall))
    assert audit.price(10, "errors") == audit.price(0.05) is not None


def test_a_share_whose_interval_rules_nothing_out_is_not_shown():
    assert score_with_range("precision", 0.9, 0.0, 1.0) == "not known"
    assert score_with_range("precision", 0.9, 0.2, 1.0) == "90.0% (20.0% to 100.0%)"
    assert score_with_range("errors", 9, 0, 30) == "9 (0 to 30)"


def test_a_test_file_that_the_model_has_learned_proves_nothing(make, run):
    project = make(count=40, labelled=30)
    run("export", project.path, "-o", project.path / "same.jsonl")
    edit(project, 'task = "text"', 'task = "text"\ntest_file = "same.jsonl"')
    status = run("status", project.path, "--json")
    assert "learned every item" in status["quality_note"]
    assert run("forecast", project.path, "--target", 0.9, "--json")["basis"] == "model"
