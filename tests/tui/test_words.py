"""Tagging and spans, by real keys and the mouse."""

import re

import pytest
from textual import events

SPANS = {"task": "spans", "labels": ["PLACE", "THING"]}
TRIP = ["We", "left", "New", "South", "Wales", "today"]
RIGHT = ["DET", "NOUN", "VERB", "PUNCT"]


async def test_enter_accepts_what_the_first_screen_shows(project, annotate, saved):
    folder = project(budget=5)
    async with annotate(folder) as ui:
        first = ui.item
        y = max(y for y, line in enumerate(ui.lines) if "sleeps" in line)
        shown = [tag.rstrip("?") for tag in ui.lines[y + 1].split("│")[1].split()]
        assert len(shown) == 4
        assert all(name in ui.text for name in ("Price", "Earned", "Budget left"))
        await ui.press("enter")
        assert saved(folder) == {first.id: shown}
        assert ui.item.id != first.id
        assert ui.item.words[1] in ui.text
        assert "4.90" in ui.text


async def test_enter_saves_no_tags_that_nobody_suggested_or_chose(project, annotate, saved):
    folder = project(suggestions=False)
    async with annotate(folder) as ui:
        await ui.press("enter")
        assert "no suggestion to accept" in ui.text and saved(folder) == {}
        await ui.press("n", "enter")
    assert list(saved(folder).values()) == [["NOUN"] * 4]


async def test_keys_typed_in_one_burst_keep_their_order(project, annotate, saved):
    folder = project()
    async with annotate(folder) as ui:
        for key in ["home", "d", "n", "v", "u", "enter"] * 3:
            ui.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await ui.see("3/8")
    assert list(saved(folder).values()) == [RIGHT] * 3


async def test_text_typed_ahead_of_a_dialog_lands_in_it(project, annotate):
    async with annotate(project()) as ui:
        for key in ["ctrl+n", "n", "v", "enter"]:
            ui.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await ui.see("first: nv")
        assert ui.work.editor.draft.tags == ui.work.editor.draft.offered


async def test_tab_cycles_through_the_uncertain_words(project, annotate):
    known = [(["The", "cat", "sleeps", "."], RIGHT)] * 40
    async with annotate(project([*known, ["The", "Zxq", "sleeps", ".", "77", "."]])) as ui:
        draft = ui.work.editor.draft
        assert all(ui.item.confidence[at] < 0.8 for at in draft.uncertain)
        assert {1, 4} <= draft.uncertain and 0 not in draft.uncertain
        visits = []
        for _ in range(len(draft.uncertain) + 1):
            visits.append(draft.cursor)
            await ui.press("tab")
        assert visits == [*sorted(draft.uncertain), 1]
        await ui.press("shift+tab", "j")
        assert draft.tags[1] == "ADJ" and 1 not in draft.uncertain


async def test_jump_search_backspace_and_a_wrong_key(project, annotate):
    async with annotate(project()) as ui:
        draft = ui.work.editor.draft
        await ui.press("S", "/", "a", "d", "enter")
        assert draft.tags[2] == "ADJ"
        await ui.press("left", "backspace")
        assert draft.tags == draft.offered
        await ui.press("z")
        assert "No label has the key z" in ui.text


async def test_two_keys_reach_any_of_many_tags(project, annotate):
    labels = [f"{a}{b}" for a in "ABCDEFG" for b in "KLMNOPQ"]
    async with annotate(project(labels=labels)) as ui:
        await ui.press("home", "g")
        assert "gq GQ" in ui.text and "ak AK" not in ui.text
        await ui.press("q", "c", "escape", "d", "m")
        assert ui.work.editor.draft.tags[:2] == ["GQ", "DM"]


async def test_undo_takes_back_a_tag_then_the_item_and_keeps_work_current(project, annotate, saved):
    folder = project()
    async with annotate(folder) as ui:
        first = ui.item.id
        await ui.press("home", "d", "n", "v", "u", "enter", "j", "ctrl+z")
        assert saved(folder) == {first: RIGHT}
        assert ui.work.editor.draft.tags == ui.work.editor.draft.offered
        await ui.press("ctrl+z")
        assert saved(folder) == {}
        assert (ui.item.id, ui.work.editor.label()) == (first, RIGHT)
        await ui.press("home", "right", "j", "enter")
        assert saved(folder) == {first: ["DET", "ADJ", "VERB", "PUNCT"]}
        assert str(ui.workbench.progress().earned) == "0.10"


async def test_every_word_of_a_long_sentence_can_be_seen_at_80_by_24(project, annotate, saved):
    folder = project([[f"w{at}x" for at in range(150)]])
    async with annotate(folder) as ui:
        assert "more words" in ui.text
        draft, seen = ui.work.editor.draft, set()
        while len(seen) < 150:
            before = draft.cursor
            x, y = ui.place(f"w{draft.cursor}x")
            assert ui.lines[y + 1][x:].startswith(draft.tags[draft.cursor])
            seen |= {at for at in range(150) if f"w{at}x" in ui.text}
            await ui.press("down")
            assert draft.cursor > before or len(seen) == 150
        await ui.press("end", "j")
        assert "w149x" in ui.text and "ADJ" in ui.lines[ui.place("w149x")[1] + 1]
        await ui.press("enter")
    assert saved(folder)["s0"][-1] == "ADJ"


async def test_only_the_words_that_are_asked_get_tags(project, annotate, saved):
    folder = project([[*TRIP * 5, "sleeps"]], unit="word", pay="word:0.01")
    async with annotate(folder) as ui:
        first, asked = ui.item.id, ui.item.positions
        assert "sleeps" in ui.text and "only the underlined" in ui.text and len(asked) < 31
        await ui.press("home", *"j" * len(asked), "enter")
    assert saved(folder) == {first: ["ADJ" if at in asked else None for at in range(31)]}


async def test_a_split_is_fixed_and_other_corrections_stay(project, annotate, saved):
    folder = project([["A", "big", "catsleeps", "here", "now"]])
    async with annotate(folder) as ui:
        await ui.press("home", "d", "C", "ctrl+t", "x", "enter")
        assert "only add or remove spaces" in ui.text
        await ui.press("backspace", *["left"] * 11, "space", "enter")
        assert ui.item.words == ["A", "big", "cat", "sleeps", "here", "now"]
        await ui.press("B", "j", "n", "v", "j", "j", "enter")
    assert saved(folder)["s0"] == ["DET", "ADJ", "NOUN", "VERB", "ADJ", "ADJ"]


@pytest.mark.parametrize(
    "keys", [["N", "shift+right", "shift+right", "p"], ["N", "space", "right", "right", "p"]]
)
async def test_spans_by_keyboard(project, annotate, saved, keys):
    folder = project([TRIP], **SPANS)
    async with annotate(folder) as ui:
        await ui.press("home", "shift+end", "backspace", *keys)
        assert re.search(r"PLACE\*?─{5}", ui.text)
        await ui.press("S", "t", "enter")
    assert saved(folder)["s0"] == ["O", "O", "B-THING", "I-THING", "I-THING", "O"]


async def test_spans_by_mouse(project, annotate, saved):
    folder = project([TRIP], **SPANS)
    async with annotate(folder) as ui:
        await ui.press("home", "shift+end", "backspace")
        await ui.pilot.mouse_down(offset=ui.place("New"))
        x, y = ui.place("Wales")
        ui.app.post_message(events.MouseMove(None, x, y, 1, 0, 1, False, False, False, x, y))
        await ui.pilot.pause()
        await ui.pilot.mouse_up(offset=(x, y))
        await ui.pilot.click(offset=ui.place("p PLACE"))
        await ui.pilot.click(offset=ui.place("Enter accept"))
        await ui.see("Nothing is left")
    assert saved(folder)["s0"] == ["O", "O", "B-PLACE", "I-PLACE", "I-PLACE", "O"]
