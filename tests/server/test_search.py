"""Searches and pages through a server, and what each role may learn from them."""

import time

import pytest

from labelworth.errors import AccessError, InputError
from labelworth.project import Project


def test_search_shows_an_annotator_nothing_of_other_peoples_work(serve, run, tmp_path):
    rows = "".join(f"m{at},text {at},secret{at % 2},{at}\n" for at in range(8))
    (file := tmp_path / "in.csv").write_text(f"id,text,other,amount\n{rows}")
    options = ("--task", "text", "--labels", "ham,spam", "--label-column", "none")
    options += ("--show-columns", "amount", "--feature-columns", "other")
    run("init", tmp_path / "inbox", file, *options, "--text-column", "text", "--pay", "item:1")
    team = serve(project=Project(tmp_path / "inbox"))
    with team.join("bob") as bob:
        item = team.take(bob)
        bob.flag("private remark")
        bob.submit("spam")
    ann, reviewer, owner = team.join("ann"), team.join("cy", "reviewer"), team.join("di", "owner")
    assert [row.id for row in ann.search("amount>=6")] == ["m6", "m7"]
    (row,) = ann.search(item.id)
    assert (row.label, row.annotators, row.flagged) == (None, [], False)
    assert ann.search("label:spam") == ann.search("private") == ann.search("other:secret1") == []
    assert item.index not in [
        x.index for y in ("ham", "spam") for x in ann.search(f"predicted:{y}")
    ]
    assert [row.annotators for row in reviewer.search("label:spam")] == [["bob"]]
    assert reviewer.search("other:secret1") == [] and len(owner.search("other:secret1")) == 4
    for ask in (ann.next_page, lambda: ann.open_page([0, 1])):
        with pytest.raises(InputError, match='pages = "all"'):
            ask()


def test_a_page_is_saved_once_however_often_it_is_sent(serve):
    team = serve(pay="item:1", pages="all")
    ann, url = team.http(), f"/v1/sittings/{'0' * 32}"
    page = ann.post(f"{url}/page", json={"indices": [-1, 3, 3, 4, 5, 10**6]}).json()
    assert [item["index"] for item in page["items"]] == [3, 4, 5]
    action = {"ticket": page["ticket"], "number": 1, "kind": "answer", "excluded": [4, 7]}
    actions = [action | {"label": label} for label in ("eggs", "ham", "spam")]
    reply = ann.post(f"{url}/exchange", json={"actions": actions}).json()
    assert (len(reply["refusals"]), reply["progress"]["earned"], reply["held"]) == (1, "2.00", [])
    assert [(x.index, x.label) for x in team.project.entries(True)] == [(3, "ham"), (5, "ham")]


def test_a_terminal_labels_and_undoes_pages_through_a_server(serve):
    team = serve(count=60, labelled=16, page_size=6, pay="hour:18")
    workbench = team.join()
    for _ in range(600):
        if getattr(page := workbench.next_page(), "items", None):
            break
        workbench.refresh()
        time.sleep(0.05)
    workbench.submit(page.shown, excluded=[page.items[0].index])
    assert workbench.progress().mine == 5
    assert len(workbench.undo().items) == 6
    workbench.put_back()
    assert not team.take(workbench).items
    workbench.close()
    assert (team.project.log.tallies()["labelled"], team.project.store.leases.live()) == (16, [])


def test_an_explanation_does_not_give_the_first_answer_to_the_second_person(serve):
    team = serve(double=1)
    with team.join("bob") as bob:
        first = team.take(bob)
        bob.submit("spam")
    second = team.take(ann := team.join("ann"))
    assert (second.index, second.purpose) == (first.index, "second")
    with pytest.raises(AccessError, match="earlier answer"):
        ann.explain(second.index)


def test_a_volunteer_in_a_paid_project_is_shown_no_prices(serve):
    team = serve(pay="item:1", rates={"vi": "item:0"})
    volunteer, paid = team.join("vi").info, team.join("ann").info
    assert (volunteer.is_paid, volunteer.pays_anyone, paid.is_paid) == (False, True, True)
