"""Labelling many items at once, searching the pool, and drafts, through a local workbench."""

import pytest

from labelworth.errors import InputError
from labelworth.project import pages
from labelworth.project.pages import Pages
from labelworth.project.store.audits import StoredDraw
from labelworth.workbench.views import Assignment
from tests.project.samples import take, truth


def take_page(workbench):
    for _ in range(3):
        if isinstance(found := workbench.next_page(), Assignment):
            return found
        workbench.refresh()
    raise AssertionError(found)


def test_a_page_shares_its_time_and_one_undo_takes_it_back(make, bench, time, run):
    project = make(count=60, labelled=16, page_size=7, pay="hour:3600", audit=0)
    workbench = bench(project)
    page = take_page(workbench)
    indices = [item.index for item in page.items]
    assert {truth("text", item) for item in page.items} == {page.shown} and len(indices) == 7
    assert {lease.item for lease in project.store.leases.live()} == set(indices)
    time.passes(10)
    workbench.submit(page.shown, page.ticket, indices[:2])
    events = [event for event in project.log.events() if event.cause]
    assert [(x.kind, x.route) for x in events] == [("time", "page")] * 2 + [("label", "page")] * 5
    assert {x.milliseconds for x in events} == {1428, 1429} and project.log.spent() == 10
    assert (workbench.progress().session_labelled, project.store.leases.live()) == (5, [])
    assert project.log.times("ann", 9) == [] and project.log.times("ann", 9, True) == [(7, 2, 10)]

    odd = workbench.next_page()
    assert (odd.index, odd.items) == (indices[0], []) and odd.shown != page.shown
    again = workbench.undo()
    assert [(x.index, x.excluded) for x in again.items] == [(x, x in indices[:2]) for x in indices]
    assert (project.log.tallies()["labelled"], project.log.spent()) == (16, 10)
    with pytest.raises(InputError, match="every item is taken out"):
        workbench.submit(page.shown, again.ticket, indices)
    workbench.submit(page.shown)
    assert project.log.tallies()["labelled"] == 23
    run("check", project.path)


def test_a_page_stays_within_the_budget_and_follows_a_rename(make, bench, run):
    project = make(count=40, pay="item:1", budget=5, audit=0)
    workbench = bench(project)
    page = workbench.open_page(range(40))
    assert (len(page.items), page.price, page.shown) == (5, 5, None)
    run("labels", project.path, "rename", "spam", "junk")
    workbench.submit("spam", excluded=[0])
    assert [entry.label for entry in project.entries(only_labelled=True)] == ["junk"] * 4
    assert project.log.spent() == 4
    workbench.undo()
    assert project.log.spent() == 0


def test_pages_hold_no_audit_item_and_are_checked_blind(make, bench, run):
    project = make(count=30, audit=0.5)
    ann = bench(project, refresh=False)
    drawn = project.audit().draw(5)
    page = ann.open_page(range(30))
    assert len(page.items) == 25 and not {item.index for item in page.items} & set(drawn)
    late = page.items[-1].index
    project.store.audits.add([StoredDraw(late, 0.04, 0.04, 30, 0)])
    ann.submit("ham")
    assert project.entry(late).label is None
    assert list(Pages(project.config).waiting_checks("ann")) == []
    bob, wrong, checked = bench(project, "bob"), 0, 0
    while (item := take(bob)).purpose == "check":
        assert (item.shown, item.suggestion, item.answers) == (None, None, [])
        bob.submit(label := truth("text", item))
        wrong, checked = wrong + (label != "ham"), checked + 1
    figures = run("status", project.path, "--json", "--no-quality")
    found = figures["pages"]
    assert (found["answers"], found["checked"], found["wrong"]) == (24, checked, wrong)
    assert figures["disputed"] == wrong > 0 and found["low"] < wrong / checked < found["high"]
    assert f"{wrong} of {checked} differed" in run("status", project.path, "--no-quality")


def test_someone_who_works_alone_checks_their_own_pages_later(make, bench, monkeypatch):
    workbench = bench(project := make(count=8, audit=1), refresh=False)
    workbench.open_page(range(4))
    workbench.submit("ham")
    monkeypatch.setattr(pages, "_FORGET_ANSWERS", 3)
    item = workbench.next(unranked=True)
    assert (item.index, item.purpose, item.shown) == (0, "check", None)
    workbench.submit("spam")
    assert project.entry(0).label == "spam" and Pages(project.config).checks().wrong == 1


def test_a_page_is_offered_only_while_pages_are_quick(make, bench, time):
    project = make(
        count=120,
        labelled=4,
        pay="hour:18",
        audit=0,
        goal="labels",
        page_size=10,
        idle_seconds=9999,
    )
    for seconds, single, expected in ((0.2, 60, True), (9000, 0.5, False)):
        workbench = bench(project, f"takes {seconds}")
        take(workbench)
        time.passes(single)
        workbench.submit(truth("text", workbench.current))
        for _ in range(2):
            page = workbench.open_page([x.index for x in workbench.search("is:unlabelled")][:2])
            time.passes(seconds)
            workbench.submit(truth("text", page.items[0]), excluded=[page.items[1].index])
        assert bench(project, workbench.annotator).page_is_better is expected


@pytest.mark.parametrize(
    ("task", "settings", "reason"),
    [("tagging", {}, "exactly one class"), ("text", {"pages": "none"}, "turned off")],
)
def test_pages_are_refused_with_a_reason(make, bench, task, settings, reason):
    workbench = bench(make(task, **settings), refresh=False)
    for ask in (workbench.next_page, lambda: workbench.open_page([0, 1])):
        with pytest.raises(InputError, match=reason):
            ask()


def test_search_by_words_labels_predictions_and_likeness(make, bench):
    project = make(count=60, labelled=20, audit=0)
    search, entries = bench(project).search, list(project.entries())
    both = [x.index for x in entries if "prize" in x.record.text and "cash" in x.record.text]
    assert [row.index for row in search("PRIZE cash")] == both != []
    assert {row.label for row in search("label:Spam")} == {"spam"}
    drawn = project.audit().draw(10)
    predicted = {row.index for row in search("predicted:spam")}
    assert predicted == {x.index for x in entries[20:] if truth("text", x.record) == "spam"} - {
        *drawn
    }
    alike = search("like:i30", limit=8)
    assert set(alike[0].text.split()) == set(entries[30].record.text.split())
    assert {truth("text", row) for row in alike} == {truth("text", entries[30].record)}
    assert search("like:i30", 3, 5) == alike[5:] and search('"no such" 12:30') == []
    for wrong, said in (("label:eggs", "the labels are"), ("like:x", "no item has the id")):
        with pytest.raises(InputError, match=said):
            search(wrong)


def test_search_by_a_column_and_in_sentences(make, bench):
    project = make("table", count=40)
    search = bench(project, refresh=False).search
    rows = [entry.record.fields for entry in project.entries()]
    wanted = [at for at, row in enumerate(rows) if row["x"] > 0.5 and row["colour"] == "red"]
    assert [row.index for row in search("X>0.5 colour:RE")] == wanted != []
    with pytest.raises(InputError, match="needs a number"):
        search("x<much")
    search = bench(make("spans", "q", count=40, labelled=25, audit=0)).search
    assert all("Oslo" in row.words for row in search("predicted:LOC")) and search("predicted:LOC")
    assert search("like:i3")[0].index == 3


def test_a_draft_waits_for_the_same_person(make, bench):
    project = make("tagging", count=3, audit=0)
    with bench(project) as ann:
        item = take(ann)
        ann.save_draft(["VERB"] * 5)
        ann.save_draft(["no such tag"] * 5)
    with bench(project, "bob") as bob:
        while isinstance(other := take(bob), Assignment):
            assert other.index != item.index
            bob.submit(truth("tagging", other))
    with bench(project, refresh=False) as ann:
        back = ann.next()
        assert (back.index, back.draft, back.shown) == (item.index, ["VERB"] * 5, item.shown)
        ann.submit(back.draft)
        assert ann.undo().draft is None
    assert project.store.leases.live() == []


def test_an_owner_can_hide_suggestions(make, bench):
    workbench = bench(make(labelled=10, existing="suggest", suggestions=False))
    item = take(workbench)
    assert (item.shown, item.suggestion, item.alternatives) == (None, None, None)
    for ask in (lambda: workbench.explain(item.index), lambda: workbench.search("predicted:ham")):
        with pytest.raises(InputError, match="hides the model's suggestions"):
            ask()
    assert workbench.open_page(range(10)).shown is None


def test_classes_take_turns_and_a_skipped_page_stays_away(make, bench):
    workbench = bench(make(count=120, labelled=16, page_size=5, audit=0))
    classes = []
    for _ in range(4):
        classes.append(take_page(workbench).shown)
        workbench.submit(classes[-1])
        workbench.refresh()
    assert classes[0] != classes[1] and classes[2] != classes[3]
    skipped = {item.index for item in take_page(workbench).items}
    workbench.skip()
    workbench.refresh()
    assert skipped.isdisjoint(item.index for item in take_page(workbench).items)
