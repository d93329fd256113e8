"""The annotator in a real headless Chromium."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browsing import CHROMIUM, chromium
from benchmarks.serving import Served
from labelworth.formats.records import Record, SourceFile
from labelworth.project import Project, create

HOSTILE = "<img src=x onerror=window.owned=1><script>window.owned=1</script>"
SENTENCE = ["Ada", "Lovelace", "sees", "Oslo"]
CLASSES = {"task": "text", "labels": ["ham", "spam"]}
SPANS = {"task": "spans", "labels": ["PER", "LOC"]}
TAGS = {"task": "tagging", "labels": ["NOUN", "VERB"]}
PHONE = {"width": 390, "height": 780}
MANY = [f"{a}_{b}" for a in ("card", "cash", "pin", "top", "fee") for b in "abcdefgh"]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with chromium() as started:
        yield started


@pytest.fixture
def context(browser):
    """A profile of its own, in which a script's error or a broken content policy fails the test."""
    made = browser.new_context(viewport={"width": 1100, "height": 750}, has_touch=True)
    problems = []
    made.on("weberror", lambda error: problems.append(error.error.stack))
    made.on("console", lambda x: re.search("Policy|Trusted", x.text) and problems.append(x.text))
    yield made
    made.close()
    assert problems == []


@pytest.fixture
def project(tmp_path):
    def make(items, **settings):
        records = [
            Record(f"m{at}", " ".join(x), x) if isinstance(x, list) else Record(f"m{at}", x)
            for at, x in enumerate(items)
        ]
        settings = {"pay": "item:0.10", "audit": 0, **CLASSES, **settings}
        return create(tmp_path / "inbox", settings, [(SourceFile("items", "jsonl"), records)])

    return make


@pytest.fixture
def visit(serve, context):
    """Opens a served project in a tab, and waits for an item."""

    def opened(team, name="ann", role="annotator", address=None):
        page = context.new_page()
        page.goto(f"{address or team.address}/#{team.token(name, role)}")
        shows_item(page)
        return page

    yield opened
    for page in context.pages:
        page.close()


def shows_item(page):
    page.locator(".item[data-ticket]").wait_for(timeout=60_000)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tap(page, name):
    page.locator("main").get_by_role("button", name=name, exact=True).first.tap()


def answer(page, key):
    shows_item(page)
    press(page, key)


def saved(page, project):
    expect(page.locator(".saving")).to_have_text("Saved")
    return [entry.label for entry in project.entries(only_labelled=True)]


def drag(page, first, last):
    start, end = (page.locator(f".body [data-at='{at}']").bounding_box() for at in (first, last))
    page.mouse.move(start["x"] + 3, start["y"] + start["height"] / 2)
    page.mouse.down()
    page.mouse.move(end["x"] + end["width"] - 3, end["y"] + end["height"] / 2, steps=3)
    page.mouse.up()


def check_accessible(page):
    found = Axe().run(page).response["violations"]
    serious = [x for x in found if x["impact"] in ("serious", "critical")]
    assert [
        (x["id"], x["nodes"][0]["html"], x["nodes"][0]["failureSummary"]) for x in serious
    ] == []


KINDS = {
    "class": (CLASSES, "spam", ["s"], ["spam"]),
    "many classes": ({"labels": MANY}, "pin_c", [*"pin c", "Enter"], ["pin_c"]),
    "several": (
        {"answer": "several", "labels": ["ham", "spam", "eggs"], "suggestions": False},
        ["ham", "eggs"],
        ["h", "e", "s", "Control+z", "Enter"],
        ["ham", "eggs", "Accept 2 labels"],
    ),
    "stars": (
        {"answer": "number", "labels": [], "scale": {"low": 1, "high": 5, "step": 1}},
        4,
        ["4"],
        ["4"],
    ),
    "number": (
        {"answer": "number", "labels": [], "scale": {"low": 0, "high": 99, "step": 0.5}}
        | {"suggestions": False},
        0.5,
        [*"100", "Enter", *"0,5", "Enter"],
        ["More", "More", "Accept"],
    ),
    "tags": (
        {**TAGS, "suggestions": False},
        ["NOUN", "NOUN", "VERB", "NOUN"],
        ["Enter", "S", "v", "Enter"],
        [(2, 2), "VERB", "Accept"],
    ),
    "spans": (
        {**SPANS, "suggestions": False},
        ["B-PER", "I-PER", "O", "B-LOC"],
        ["Shift+ArrowRight", "p", "End", "l", "Enter"],
        [(0, 1), "PER", (3, 3), "LOC", "Accept"],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_answer_by_keys_by_mouse_and_by_touch_alone(kind, project, serve, visit):
    settings, label, keys, clicks = KINDS[kind]
    item = SENTENCE if settings.get("task", "text") != "text" else "win a prize"
    others = [[*item[:-1], x] if isinstance(item, list) else f"see {x}" for x in ("Rome", "Bern")]
    team = serve(project=project([item, *others], **settings))
    page = visit(team)
    press(page, *keys)
    assert saved(page, team.project) == [label]
    shows_item(page)
    if kind in ("many classes", "number", "tags"):
        check_accessible(page)
    for step in clicks:
        if isinstance(step, tuple):
            drag(page, *step)
        else:
            page.locator("main").get_by_role("button", name=step, exact=True).first.click()
    assert saved(page, team.project) == [label] * 2
    page.set_viewport_size(PHONE)
    shows_item(page)
    for step in clicks:
        if isinstance(step, tuple):
            page.locator(f".body [data-at='{step[0]}']").tap()
            if step[1] != step[0]:
                tap(page, "Select several")
                page.locator(f".body [data-at='{step[1]}']").tap()
        else:
            tap(page, step)
    assert saved(page, team.project) == [label] * 3
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    expect(page.get_by_text("Nothing is left to label")).to_be_visible()


def test_a_reload_an_outage_and_a_restart_lose_and_double_nothing(project, context, run):
    made = project([f"text {at}" for at in range(12)])
    token, page = run("invite", made.path, "ann", "--json")["token"], context.new_page()
    with Served(made.path) as first:
        page.goto(f"{first.address}/#{token}")
        answer(page, "s")
        saved(page, made)
        before = page.locator(".card-head").inner_text()
        page.reload()
        shows_item(page)
        assert page.locator(".card-head").inner_text() == before
        while len(made.store.assignments.items()) < 4:
            page.wait_for_timeout(50)
        page.wait_for_timeout(100)
    for key in ("h", "h", "Control+z", "s"):
        answer(page, key)
    expect(page.get_by_role("alert")).to_contain_text("kept in this browser")
    page.close()
    with Served(made.path, port=first.port) as second:
        page = context.new_page()
        page.goto(f"{second.address}/#{token}")
        answer(page, "h")
        assert sorted(saved(page, made)) == ["ham", "ham", "spam", "spam"]
        press(page, "F10")
        expect(page.locator("main")).to_contain_text("labelled 4 items, and earned 0.40")
    assert made.store.leases.live() == []


def test_hostile_text_stays_text_and_right_to_left_words_are_in_order(project, serve, visit):
    words = ["שלום", "עולם", "New", "York", "مرحبا", "بالعالم", HOSTILE[:12]]
    made = project([words], **TAGS | {"labels": ["NOUN", HOSTILE]}, display={"highlight": ["yo"]})
    guide = f"# Rules\n\n{HOSTILE} **bold** [x](javascript:owned=1) ![y](http://127.0.0.1:9/y.png)"
    (made.path / "guidelines.md").write_text(guide)
    page = visit(team := serve(project=made), HOSTILE, "owner")
    lefts = [page.locator(f"[data-at='{at}']").bounding_box()["x"] for at in range(6)]
    assert sorted(range(6), key=lambda at: -lefts[at]) == [0, 1, 3, 2, 4, 5]
    expect(page.locator("mark")).to_have_text("Yo")
    press(page, "ArrowLeft", "Control+g", "F2")
    page.keyboard.insert_text(HOSTILE)
    press(page, "Enter")
    expect(page.locator(".tools .description")).to_contain_text("עולם")
    for part in (".markdown", ".note", ".labels"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    expect(page.locator(".markdown strong")).to_have_text("bold")
    press(page, "Control+d")
    expect(page.get_by_role("rowheader").first).to_have_text(HOSTILE)
    assert page.evaluate("window.owned") is None
    assert page.locator("body script, main img, dialog img, a[href]").count() == 0
    policy = team.http(None).get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_marking_moves_no_word_and_is_a_draft_for_another_browser(project, serve, visit, browser):
    words = ["שלום", "עולם", "גדול"] * 12
    team = serve(project=project([words], **SPANS, suggestions=False))
    page = visit(team)
    places = "[...document.querySelectorAll('.word')].map((x) => [x.offsetLeft, x.offsetTop])"
    before = page.evaluate(places)
    assert before[0][0] > before[1][0]
    press(page, "Shift+ArrowLeft", "p", "l")
    assert page.evaluate(places) == before
    press(page, "F10")
    expect(page.get_by_text("All your work is saved")).to_be_visible()
    with browser.new_context() as other:
        page = other.new_page()
        page.goto(f"{team.address}/#{team.token('ann')}")
        expect(page.get_by_text("Your unsaved changes are back")).to_be_visible()
        press(page, "Enter")
        assert saved(page, team.project) == [["B-PER", "I-PER", "B-LOC"] + ["O"] * 33]


def test_a_second_tab_a_rename_a_full_store_and_a_revoked_token(project, serve, visit, run):
    team = serve(project=(made := project([f"text {at}" for at in range(12)])))
    first = visit(team)
    page = visit(team)
    expect(first.get_by_role("heading")).to_have_text("Open in another tab")
    first.close()

    run("labels", made.path, "rename", "spam", "junk")
    expect(page.get_by_text("The labels have changed")).to_be_visible()
    press(page, "s")
    assert saved(page, made) == ["junk"]

    shows_item(page)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException(); }; }")
    press(page, "j")
    expect(page.get_by_role("alert")).to_contain_text("storage is full")
    assert saved(page, made) == ["junk"] * 2

    shows_item(page)
    page.route("**/exchange", lambda route: route.abort())
    press(page, "h")
    expect(page.get_by_role("alert")).to_contain_text("only in this tab")
    answer(page, "h")
    expect(page.locator(".message")).to_contain_text("Not saved")
    run("invite", made.path, "ann", "--revoke")
    page.unroute("**/exchange")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("revoked.*again: 1 answer"))
    check_accessible(page)
    page.get_by_label("Token").fill(run("invite", made.path, "ann", "--json")["token"])
    press(page, "Enter")
    shows_item(page)
    assert sorted(saved(page, made)) == ["ham", "junk", "junk"]


def test_search_and_pages_with_one_undo(serve, visit):
    team = serve(count=60, labelled=16, page_size=8, pay="hour:18")
    page, project = visit(team), team.project
    press(page, "F3")
    page.keyboard.insert_text("prize")
    press(page, "Enter")
    expect(page.locator(".row").first).to_contain_text("prize")
    check_accessible(page)
    press(page, "Control+b")
    expect(page.get_by_text("Choose a class for 8 of 8")).to_be_visible()
    press(page, *"sp", "Enter", "b", "Enter")
    assert len(saved(page, project)) == 16 + 7
    press(page, "Control+z")
    expect(page.get_by_role("button", name="Accept 7")).to_be_visible()
    assert len(saved(page, project)) == 16

    click(page, "Many at once")
    expect(page.get_by_role("button", name="Accept 8")).to_be_visible()
    page.locator(".cell").first.click()
    page.emulate_media(color_scheme="dark")
    check_accessible(page)
    click(page, "Accept 7")
    assert len(saved(page, project)) == 16 + 7


def test_photos_are_shown_zoomed_and_labelled_in_a_grid(serve, visit, run, tmp_path):
    for at in range(6):
        Image.effect_noise((40, 30), 20 + 10 * at).save(tmp_path / f"{at}.png")
    rows = "".join(f"{at}.png,shelf {at}\n" for at in range(6))
    (table := tmp_path / "photos.csv").write_text(f"path,place\n{rows}")
    np.save(vectors := tmp_path / "vectors.npy", np.eye(6))
    options = ("--task", "image", "--labels", "cat,dog", "--show-columns", "place")
    options += ("--audit", 0)
    run("init", tmp_path / "photos", table, *options, "--embeddings", vectors)
    page = visit(team := serve(project=Project(tmp_path / "photos")))
    expect(page.locator(".columns")).to_contain_text("place shelf")
    expect(page.locator(".photo:not(.missing)")).to_have_js_property("naturalWidth", 40)
    press(page, "Control+x")
    width = (zoomed := page.locator(".zoom .photo")).bounding_box()["width"]
    press(page, "+")
    assert zoomed.bounding_box()["width"] == pytest.approx(2 * width, rel=0.05)
    press(page, "Escape", "F3", "Control+b")
    expect(page.locator(".cell .photo:not(.missing)")).to_have_count(6)
    page.locator(".cell").first.tap()
    tap(page, "dog")
    tap(page, "Accept 5")
    assert saved(page, team.project) == ["dog"] * 5


def test_an_owner_reviews_side_by_side_invites_and_revokes(project, serve, visit):
    team = serve(project=project([SENTENCE, [*SENTENCE[:-1], "Rome"]], **SPANS, double=1))
    for name, tags in (("bob", ["B-PER", "I-PER", "O", "O"]), ("cy", ["B-PER", "O", "O", "B-LOC"])):
        with team.join(name) as workbench:
            team.take(workbench)
            workbench.submit(tags)
    page = visit(team, "di", "owner")
    click(page, "Review")
    expect(page.locator(".answer .differs")).to_have_count(4)
    check_accessible(page)
    click(page, "Use the answer of cy")
    click(page, "Accept")
    assert saved(page, team.project) == [["B-PER", "O", "O", "B-LOC"]]

    click(page, "Dashboard")
    page.get_by_label("Name").fill("eve")
    click(page, "Invite")
    token = page.get_by_label("The link for eve").input_value().partition("#")[2]
    admit = team.project.store.invitations.admit
    assert admit(token).annotator == "eve"
    expect(page.get_by_role("heading", name="Report", exact=True)).to_be_visible()
    expect(page.get_by_role("dialog", name="Dashboard")).not_to_contain_text("`")
    check_accessible(page)
    click(page, "Revoke eve")
    expect(page.get_by_text("no longer works")).to_be_visible()
    assert admit(token) is None


@pytest.mark.skipif(os.name == "nt", reason="it stands in for the browser with a shell script")
def test_annotate_opens_a_browser_with_a_link_that_works_once(project, context, tmp_path):
    made, link, script = project(["a", "b"]), tmp_path / "link", tmp_path / "browser"
    script.write_text(f'#!/bin/sh\necho "$1" > "{link}.new" && mv "{link}.new" "{link}"\n')
    script.chmod(0o700)
    command = [sys.executable, "-m", "labelworth", "annotate", made.path, "--browser"]
    environment = {**os.environ, "BROWSER": str(script)}
    with subprocess.Popen([*command, "--annotator", "ann"], env=environment) as process:
        try:
            while not link.exists() and process.poll() is None:
                time.sleep(0.05)
            page, again = context.new_page(), context.new_page()
            page.goto(link.read_text())
            answer(page, "s")
            assert saved(page, made) == ["spam"]
            again.goto(link.read_text())
            expect(again.get_by_role("alert")).to_contain_text("has been used")
        finally:
            process.send_signal(2)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
    assert (process.returncode, made.store.leases.live()) == (0, [])
    assert made.store.invitations.all() == []
