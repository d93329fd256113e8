"""Texts and table rows."""

import asyncio

import pytest
from textual import events

from labelworth.cli import main
from labelworth.cli.demo import make
from labelworth.project import Project
from labelworth.workbench.views import Effect, Reasons
from labelworth_tui.screens import work
from tests.project.samples import make_project

TEXT = {"task": "text", "labels": ["ham", "spam"]}
MESSAGES = ["win a prize now", "see you at lunch", "claim your prize", "lunch is at noon"]


async def test_one_key_labels_and_advances_and_enter_takes_the_highlight(project, annotate, saved):
    folder, expected = project([("a prize", "spam"), *MESSAGES], **TEXT), {"s0": "spam"}
    async with annotate(folder) as ui:
        expected[ui.item.id] = "spam"
        await ui.press("s")
        expected[ui.item.id] = ui.item.suggestion
        assert f"▸{ui.item.suggestion}" in ui.text
        await ui.press("enter")
        expected[ui.item.id] = {"ham": "spam", "spam": "ham"}[ui.item.suggestion]
        await ui.press("right", "enter")
    assert saved(folder) == expected


async def test_typing_filters_hundreds_of_labels(project, annotate, saved):
    labels = [
        f"{a}_{b}{c}" for a in ("card", "cash", "loan") for b in "abcdefghij" for c in "klmnopqrst"
    ]
    folder, expected = project(MESSAGES, task="text", labels=labels), {}
    async with annotate(folder) as ui:
        assert "300 of 300" in ui.text
        await ui.type("zzz")
        await ui.press("enter")
        assert "No label matches" in ui.text and saved(folder) == {}
        await ui.press("escape")
        await ui.type("loan j")
        assert "10 of 300" in ui.text
        expected[ui.item.id] = ui.work.editor.search.matches[1]
        await ui.press("down", "enter")
        expected[ui.item.id] = ui.work.editor.search.matches[2]
        await ui.press("3")
        expected[ui.item.id] = ui.item.suggestion
        await ui.press("enter")
    assert saved(folder) == expected
    assert next(iter(expected.values())).startswith("loan_j")


async def test_a_long_text_scrolls(project, annotate):
    async with annotate(project(["\n".join(f"line {n}." for n in range(60))], **TEXT)) as ui:
        assert "line 0." in ui.text and "line 30." not in ui.text and "PgDn" in ui.text
        await ui.press("pagedown")
        assert "line 0." not in ui.text and "line 30." in ui.text
        await ui.press("end")
        assert "line 59." in ui.text


async def test_a_row_shows_as_fields(project, annotate):
    rows = [{"age": 41.0, "town": "Oslo", "income": None}] * 2
    async with annotate(project(rows, task="table", labels=["good", "bad"])) as ui:
        shown = [line.split("│")[1].split() for line in ui.lines if "│" in line]
        assert [row for row in shown if row] == [
            ["age", "41"],
            ["town", "Oslo"],
            ["income", "missing"],
        ]


async def test_markup_and_escapes_stay_text_everywhere(project, annotate, saved):
    text = "a [sic] [/var/log] [b]b[/b] \x1b[31mred\x07"
    shown = "a [sic] [/var/log] [b]b[/b] ␛[31mred␇"
    folder = project([f"{text} {n}" for n in range(3)], task="text", labels=["[/x]", "[b]ok"])
    async with annotate(folder, size=(100, 30), annotator="[/who]") as ui:
        assert shown in ui.text and "[/x]" in ui.text and "[/who]" in ui.text
        await ui.press("ctrl+n", "[", "/", "n", "]", "enter")
        assert "[/n]" in ui.text
        await ui.press("x", "ctrl+o")
        assert shown in ui.text and "\x1b" not in ui.text
        await ui.press("escape", "?", "end")
        assert "[b]ok" in ui.text
    assert list(saved(folder).values()) == ["[/x]"]


async def test_the_digits_demo_draws_pictures_and_explains_a_value(tmp_path, annotate, saved):
    make("digits", tmp_path / "demo")
    async with annotate(tmp_path / "demo") as ui:
        first = ui.item.id
        assert ui.text.count("█") > 20
        await ui.press("7", "3", "8", "ctrl+e")
        await ui.see("if the answer here is")
        assert "Expected gain" not in ui.text  # It is not known before 20 labels.
        await ui.press("escape")
        assert "if the answer here is" not in ui.text
    assert saved(tmp_path / "demo")[first] == "7"


async def test_an_explanation_is_in_money_once_the_value_is_known(tmp_path, annotate):
    terms = {"pay": "item:1", "uses": 1000, "currency": "$", "utility": {"otherwise": 5}}
    with make_project(tmp_path / "p", labelled=20, audit=0, **terms) as made:
        folder = made.path
    async with annotate(folder) as ui:
        await ui.press("ctrl+e")
        await ui.see("Expected gain $")


@pytest.mark.parametrize("count", [3, 50])
async def test_enter_saves_nothing_without_a_suggestion(project, annotate, saved, count):
    folder = project(MESSAGES, task="text", labels=[f"topic{at}" for at in range(count)])
    async with annotate(folder) as ui:
        item = ui.item
        await ui.press("enter")
        assert (item.shown, saved(folder)) == (None, {})
        assert "choose a label" in ui.text and "▸topic" not in ui.text
        assert "accept" not in ui.lines[-1]
        await ui.press("tab", "tab")
        assert "accept" in ui.lines[-1]
        await ui.press("enter")
    assert saved(folder) == {item.id: "topic1"}


async def test_no_search_saves_a_label_before_enter(project, annotate, saved):
    labels = [f"topic{number}" for number in range(150, 0, -1)]
    folder = project(MESSAGES, task="text", labels=labels, label_keys={"topic9": "t"})
    async with annotate(folder) as ui:
        for count, (typed, wanted) in enumerate([("47", "47"), ("topic12", "12"), ("t", "9")]):
            item = ui.item.id
            await ui.type(typed)
            assert len(saved(folder)) == count
            await ui.press("enter")
            assert saved(folder)[item] == f"topic{wanted}"


@pytest.mark.parametrize("count", [12, 50])
async def test_long_names_are_whole_where_there_is_room(project, annotate, count):
    long = "balance_not_updated_after_cheque_or_cash_deposit_at_a_branch"
    labels = [long, long.upper() + "S", *(f"short_{'x' * at}" for at in range(count - 2))]
    async with annotate(project(MESSAGES, task="text", labels=labels), size=(100, 30)) as ui:
        assert long in ui.text and long.upper() in ui.text
        await ui.press("tab", "enter")
        assert f"Saved {long}." in ui.text


async def test_an_explanation_wraps(project, annotate):
    now, answer, then = (f"{word}_{'of_a_long_name_' * 3}end" for word in ("now", "if", "then"))
    effect = Effect("s3", "word " * 40 + "last", None, now, answer, then, 0.5)

    def explaining(workbench):
        workbench.explain = lambda _: Reasons(1.0, [effect])

    async with annotate(project(MESSAGES, **TEXT), prepare=explaining) as ui:
        await ui.press("ctrl+e")
        await ui.see("last")
        assert all(part in ui.text for part in (now, answer, then, "%"))


@pytest.mark.parametrize(
    ("touched", "reaction", "expected"), [(False, 0, "spam"), (False, 999, "ham"), (True, 0, "ham")]
)
async def test_a_suggestion_follows_the_model_but_not_under_a_key(
    project, annotate, saved, monkeypatch, touched, reaction, expected
):
    monkeypatch.setattr(work, "_REACTION_SECONDS", reaction)
    folder = project(["win a prize now"] * 6 + MESSAGES[1:2], **TEXT)
    with Project(folder) as opened:
        opened.learner.teach(6, "ham")
    async with annotate(folder) as ui:
        assert (ui.item.id, ui.item.shown) == ("s0", "ham")
        await ui.press(*["right", "left"] * touched)
        with Project(folder) as opened:
            for index in range(1, 6):
                opened.learner.teach(index, "spam")
        await asyncio.to_thread(ui.workbench.refresh)
        monkeypatch.setattr(work, "_STEADY_SECONDS", 0)
        if touched:
            await ui.pilot.pause(1.2)
        else:
            await ui.see("▸spam")
        await ui.press("enter")
        assert saved(folder)["s0"] == expected
        (event,) = ui.workbench.project.log.of_item(0)
        assert (event.suggestion == "spam") == (expected == "spam")


INTENTS = [f"{a}_{b}_question" for a in "abcdefg" for b in "hijklmnopqr"]


async def test_the_mouse_alone_reaches_each_of_77_labels(project, annotate, saved):
    folder = project(MESSAGES, task="text", labels=INTENTS)
    async with annotate(folder) as ui:
        item, seen = ui.item.id, set()
        await ui.pilot._post_mouse_events([events.MouseScrollDown], offset=ui.place(INTENTS[3]))
        await ui.pilot.pause()
        assert ui.work.editor.search.at == 2
        for _ in range(5):
            seen |= {name for name in INTENTS if name in ui.text}
            if INTENTS[-1] not in seen:
                x, y = ui.place("◂")
                await ui.pilot.click(offset=(x + len("◂ 1/5 "), y))
                await ui.pilot.pause()
        assert seen == set(INTENTS)
        await ui.pilot.click(offset=ui.place(INTENTS[-1]))
        await ui.pilot.pause()
    assert saved(folder) == {item: INTENTS[-1]}


async def test_a_large_screen_shows_all_77_labels_and_ranks_nine(project, annotate):
    items = [*((f"about {name}", name) for name in INTENTS[-12:]), "about something"]
    async with annotate(project(items, task="text", labels=INTENTS), size=(120, 40)) as ui:
        assert all(name in ui.text for name in INTENTS)
        ranked = [name for name, _ in ui.item.alternatives[0]]
        assert ui.work.editor.search.matches[:9] == ranked


@pytest.mark.parametrize(("pay", "shown"), [(None, []), ("item:0.10", ["Price", "Earned"])])
async def test_amounts_are_shown_only_where_they_are_money(project, annotate, pay, shown):
    async with annotate(project(MESSAGES, **TEXT, pay=pay)) as ui:
        assert [name for name in ("Value", "pts", "Price", "Earned") if name in ui.text] == shown


async def test_a_text_is_shown_with_its_named_columns(tmp_path, annotate):
    (items := tmp_path / "items.csv").write_text("text,amount,shop\nmy card is lost,12.5,Acme\n")
    options = ["--labels", "a,b", "--feature-columns", "amount", "--show-columns", "shop"]
    assert main(["init", str(tmp_path / "p"), str(items), "--task", "text", *options]) == 0
    async with annotate(tmp_path / "p") as ui:
        assert "my card is lost" in ui.text and "shop  Acme" in ui.text and "12.5" not in ui.text
