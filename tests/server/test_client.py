"""The workbench through a server: fetching ahead, outages, roles and the clock."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from benchmarks.serving import Relay
from labelworth.errors import AccessError, NetworkError
from labelworth.project.integrity import check
from labelworth.server.connection import Connection
from labelworth.workbench.views import Assignment
from tests.kinds.samples import EVERY_KIND, Kind
from tests.kinds.test_project_contract import make as make_of_kind
from tests.project.samples import FakeTime, edit, truth


def answer(team, workbench, count=1, label=None):
    done = []
    for _ in range(count):
        done.append(team.take(workbench))
        workbench.submit(label or truth(team.project.settings.task, done[-1]))
    return done


@pytest.mark.parametrize("names", EVERY_KIND, ids="-".join)
def test_two_people_label_a_pool_of_every_kind_to_its_end(serve, names, tmp_path):
    kind = Kind(*names)
    team = serve(project=make_of_kind(kind, tmp_path, count=12, pay="item:0.10", audit=0))
    ann, bob = team.join(), team.join("bob", "reviewer")
    for workbench in [ann, bob] * 12:
        if isinstance(item := team.take(workbench), Assignment):
            workbench.submit(kind.truth(item))
    assert len(ann.browse()) == ann.progress().mine
    assert bob.revisit(0).shown == kind.truth(bob.current)
    assert bob.explain(0).value >= 0 and bob.history()[-1].labelled == 12
    assert all(mistake.given != mistake.likely for mistake in bob.likely_mistakes())
    assert ann.notice is bob.notice is None
    assert ann.close().earned + bob.close().earned == Decimal("1.20")
    assert all(entry.label == kind.truth(entry.record) for entry in team.project.entries())
    assert (team.project.store.leases.live(), check(team.project.path)) == ([], [])


def test_answering_skipping_flagging_and_undoing_an_answer_use_no_network(serve, monkeypatch):
    team = serve(pay="item:1")
    ann = team.join()
    first = team.take(ann)
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "call", lambda *_, **__: pytest.fail("it used the network"))
        ann.submit("ham")
        second = ann.next()
        assert (ann.undo().id, ann.current.shown, ann.progress().earned) == (first.id, "ham", 0)
        ann.submit("spam")
        assert ann.next() == second
        assert ann.flag("odd").notes[0].text == "odd"
        ann.skip()
        assert isinstance(ann.next(), Assignment)
        assert (ann.progress().earned, ann.activity) == (1, "5 not yet saved")
    ann.refresh()
    assert (ann.activity, ann.notice, ann.progress().earned) == ("", None, 1)
    entries = [team.project.entry(item.index) for item in (first, second)]
    assert (entries[0].label, entries[1].flagged) == ("spam", True)
    assert ann.undo().id == second.id
    assert not ann.undo().flagged


def test_answers_whose_replies_are_lost_are_saved_once(serve):
    team = serve(pay="item:1")
    with Relay(team.port) as relay:
        ann = team.join(address=relay.address)
        team.take(ann)
        relay.broken = True
        answer(team, ann, 2)
        for _ in range(3):
            ann.refresh()
        assert "kept on this machine: 2 answers" in ann.notice
        assert (relay.lost_replies, team.project.log.spent()) == (3, 2)
        relay.broken = False
        ann.refresh()
        assert (ann.notice, ann.progress().earned) == (None, 2)
        assert len(team.project.store.leases.live()) <= 5
        ann.close()
    assert len(list(team.project.log.active_labels())) == 2


def test_what_an_outage_leaves_unsent_goes_with_the_next_session(serve):
    team = serve(pay="item:1")
    with Relay(team.port) as relay:
        ann = team.join(address=relay.address)
        team.take(ann)
    done = answer(team, ann, 2)
    with pytest.raises(NetworkError, match=r"2 answers.*Run the same command again"):
        ann.close()
    assert team.project.log.spent() == 0
    bob = team.join("bob")
    assert (bob.progress().earned, team.project.log.spent()) == (0, 0)
    assert team.join().progress().earned == 2
    assert {e.record.id for e in team.project.entries(only_labelled=True)} == {x.id for x in done}
    assert team.project.store.leases.live() == []


def test_a_refused_answer_is_told_and_kept_and_stops_no_other(serve, tmp_path):
    team = serve()
    ann = team.join()
    answer(team, ann, label="eggs")
    answer(team, ann)
    ann.refresh()
    assert "rejected your answer" in ann.notice
    assert '"eggs"' in next(tmp_path.rglob("refused.txt")).read_text()
    assert ann.progress().mine == 1


def test_items_fetched_ahead_stay_within_the_budget_and_go_back_when_one_is_away(serve):
    team, clock = serve(pay="item:1", budget=3), FakeTime()
    ann, bob = team.join(now=clock), team.join("bob")
    team.take(ann)
    assert team.take(bob).reason == "busy"
    ann.pause()
    clock.passes(100)
    ann.tick()
    ann.refresh()
    bob.refresh()
    answer(team, bob, 2)
    ann.submit("ham")
    ann.refresh()
    assert (team.take(bob).reason, team.project.log.spent()) == ("budget", 3)


def test_hourly_time_is_bounded_by_the_servers_clock_over_all_sessions(serve):
    team, clock, began = serve(pay="hour:3600", idle_seconds=9999), FakeTime(), time.time()
    sittings = [team.join(now=clock) for _ in range(2)]
    for workbench in sittings:
        team.take(workbench)
    time.sleep(1)
    clock.passes(5000)
    for workbench in sittings:
        workbench.submit("ham")
        workbench.close()
    assert 1 <= team.project.log.spent() <= time.time() - began


def test_honest_time_is_paid_in_full(serve):
    team, clock = serve(pay="hour:3600"), FakeTime()
    ann = team.join(now=clock)
    for _ in range(3):
        team.take(ann)
        time.sleep(0.12)
        clock.passes(0.1)
        ann.submit("ham")
    assert ann.close().earned == Decimal("0.30")


def test_an_annotator_sees_and_changes_only_their_own_work(serve):
    team = serve(count=3, labelled=1, double=1, pay="item:1", budget=50)
    ann = team.join()
    first, _ = (team.take(ann), ann.note("a secret"))
    ann.submit("ham")
    other = answer(team, ann)[0]
    ann.close()
    bob = team.join("bob")
    for index in (0, first.index):
        with pytest.raises(AccessError):
            bob.revisit(index)
    assert bob.browse(only="all") == []
    while (item := team.take(bob)).index != first.index:
        bob.skip()
    assert (item.notes, item.answers) == ([], [])
    assert [row.label for rows in bob.neighbours() for row in rows] == [None, None]
    bob.submit("spam")
    assert [(row.label, row.annotators) for row in bob.browse()] == [("spam", ["bob"])]
    assert bob.browse("secret") == bob.browse(label="ham") == []
    assert [(x.annotator, x.label) for x in bob.revisit(first.index).answers] == [("bob", "spam")]
    bob.submit("spam")
    progress = bob.close()
    assert (progress.earned, progress.spent, progress.budget_left) == (1, None, None)
    entry = team.project.entry(first.index)
    assert (entry.label, entry.disputed) == (None, True)

    cy = team.join("cy", "reviewer")
    assert len(team.take(cy, review=True).answers) == 2
    cy.submit("spam")
    assert team.take(cy, review=True).reason == "pool"
    assert (team.project.entry(first.index).label, cy.progress().spent) == ("spam", None)
    assert {point.spent for point in cy.history()} == {None}
    assert team.join("di", "owner").progress().spent == 3
    ann = team.join()
    assert ann.revisit(other.index).purpose == "correction"
    with pytest.raises(AccessError, match="only a reviewer"):
        ann.revisit(first.index)


def test_an_annotator_splits_words_but_not_under_others_tags(serve):
    team = serve("tagging", count=1, double=1, pay="word:1")
    ann = team.join()
    first, *rest = team.take(ann).words
    assert ann.retokenise([first + rest[0], *rest[1:]]).price == 4
    ann.submit(["NOUN"] * 4)
    ann.close()
    bob = team.join("bob")
    team.take(bob)
    with pytest.raises(AccessError):
        bob.retokenise([first, *rest])
    assert team.project.entry(0).label == ["NOUN"] * 4


def test_the_owners_changes_reach_those_at_work(serve, run):
    team = serve(pay="item:1")
    ann = team.join()
    answer(team, ann)
    (team.project.path / "guidelines.md").write_text("# Be brief")
    team.join("cy", "reviewer").add_label("scam")
    edit(team.project, "item:1", "item:2")
    ann.refresh()
    info = ann.info
    assert (info.labels[-1].name, info.rate, ann.guidelines()) == ("scam", 2, "# Be brief")
    assert run("status", team.project.path, "--json")["spent"] == 1
    assert ann.explain(team.take(ann).index).value >= 0
    run("invite", team.project.path, "ann", "--revoke")
    answer(team, ann)
    ann.refresh()
    assert "1 answer" in ann.notice and "revoked" in ann.notice


def test_audits_keep_to_their_share_though_items_are_fetched_ahead(serve):
    team = serve(count=90, labelled=4, audit=0.25)
    ann = team.join()
    done = [item for _ in range(16) for item in (*answer(team, ann), ann.refresh()) if item]
    audits = [item for item in done if item.purpose == "audit"]
    assert 1 <= len(audits) <= 4
    assert {item.shown for item in audits} == {None}
    while team.take(ann).purpose != "audit":
        answer(team, ann)
    with pytest.raises(AccessError, match="test the model"):
        ann.explain(ann.current.index)


def test_leaving_does_not_wait_for_a_slow_question(serve, monkeypatch):
    team, asked, release = serve(), threading.Event(), threading.Event()
    monkeypatch.setattr(
        "labelworth.workbench.ranker.likely_label_errors",
        lambda *_: (asked.set(), release.wait(120), [])[2],
    )
    cy = team.join("cy", "reviewer")
    with ThreadPoolExecutor() as threads:
        try:
            question = threads.submit(cy.likely_mistakes)
            assert asked.wait(60)
            cy.close()
            assert isinstance(question.exception(60), NetworkError)
        finally:
            release.set()


def test_people_of_a_crowd_answer_undo_and_correct_at_their_sources_rate(serve):
    crowd = {"pay": "item:0.1", "accuracy": 0.7, "repeats": 2, "people": ["w1", "w2"]}
    team = serve(count=4, pay="item:1", sources={"crowd": crowd})
    worker = team.join("w1")
    (item,) = answer(team, worker, label="ham")
    worker.refresh()
    worker.undo()
    worker.submit("spam")
    assert [(row.id, row.label) for row in worker.browse()] == [(item.id, "spam")]
    assert worker.revisit(item.index).shown == "spam"
    worker.submit("ham")
    assert (worker.close().earned, worker.notice) == (Decimal("0.10"), None)
    state = team.project.log.state(item.index)
    assert (state.label, state.answer_of("w1")) == (None, "ham")


def test_a_search_shows_its_recall_test_to_every_role(serve):
    team = serve(goal="find", wanted="spam")
    ann = team.join()
    answer(team, ann, 2, "spam")
    for _ in range(1200):
        ann.refresh()
        if (recall := ann.outlook().recall) is not None and recall.found == 2:
            break
        time.sleep(0.05)
    assert (recall.found, ann.outlook().advice) == (2, recall.advice)
