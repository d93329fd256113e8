"""The rest of a day's work: the clock, endings, faults, earlier labels and review."""

import threading
from dataclasses import replace

import pytest
from textual.filter import NoColor

from labelworth.errors import StorageError
from labelworth.workbench import overview
from labelworth.workbench.local import LocalWorkbench
from labelworth.workbench.views import CandidateRank, StoppingAdvice
from tests.tui.conftest import comes_true

RIGHT = ["DET", "NOUN", "VERB", "PUNCT"]
TYPED = ["home", "d", "n", "v", "u", "enter"]


async def test_skip_flag_and_note(project, annotate, saved):
    folder = project()
    async with annotate(folder) as ui:
        skipped = ui.item.id
        await ui.press("ctrl+s", "ctrl+f", "o", "d", "d", "enter")
        assert "⚑ first: odd" in ui.text
        await ui.press("ctrl+n", "h", "m", "enter", "ctrl+n", "n", "o", "escape")
        assert [note.text for note in ui.item.notes] == ["odd", "hm"]
        flagged = ui.item.id
        await ui.press(*["enter"] * 7)
        await ui.see("Nothing is left to label")
        assert "7 items labelled, 1 skipped" in ui.text
        assert [row.id for row in ui.workbench.review_queue()] == [flagged]
    assert len(saved(folder)) == 7 and skipped not in saved(folder)


async def test_a_spent_budget_ends_with_a_summary(project, annotate, saved):
    folder = project(budget="0.20")
    async with annotate(folder) as ui:
        await ui.press("enter", "enter", "enter", "n")
        assert "The budget is spent" in ui.text and "0.20 of 0.20" in ui.text
    assert len(saved(folder)) == 2


async def test_a_pause_hides_the_item_and_stops_the_clock(project, annotate, saved):
    folder = project(pay="hour:18")
    async with annotate(folder) as ui:
        await ui.press("escape")
        stopped = ui.workbench.tick()
        assert "clock stopped" in ui.text and "sleeps" not in ui.text
        await ui.pilot.pause(0.1)
        assert ui.workbench.tick() == stopped
        await ui.press("enter")
        assert "sleeps" in ui.text and ui.workbench.tick().state == "running"
    assert saved(folder) == {}


async def test_idling_shows_and_the_next_key_still_counts(project, annotate, saved):
    folder = project([["Hi"], ["Ho"]], pay="hour:18", idle_seconds=0.01)
    async with annotate(folder) as ui:
        await ui.see("Idle: clock stopped")
        await ui.press("enter")
        assert "Idle" not in ui.text
    assert len(saved(folder)) == 1


async def test_labelling_goes_on_while_the_model_is_busy(project, annotate, saved, monkeypatch):
    folder, release = project(), threading.Event()
    async with annotate(folder) as ui:
        monkeypatch.setattr(ui.workbench, "refresh", lambda: release.wait(60) and None)
        await ui.press("enter")
        await ui.see("learning…")
        await ui.press("enter", "enter")
        assert len(saved(folder)) == 3
        monkeypatch.undo()
        release.set()


async def test_a_failed_model_is_announced_and_labelling_goes_on(
    project, annotate, saved, monkeypatch
):
    def fail(*_, **__):
        raise RuntimeError("out of cheese")

    monkeypatch.setattr("labelworth.learner.Learner.__init__", fail)
    folder = project()
    async with annotate(folder) as ui:
        assert "out of cheese" in ui.text and "no suggestion" in ui.text
        await ui.press(*TYPED, "ctrl+e")
        await ui.see("No explanation")
    assert list(saved(folder).values()) == [RIGHT]


async def test_a_label_that_cannot_be_saved_stays_on_screen(project, annotate, saved, monkeypatch):
    def refuse(*_):
        raise StorageError("the disk is full")

    folder = project()
    async with annotate(folder) as ui:
        first = ui.item.id
        monkeypatch.setattr(ui.workbench, "submit", refuse)
        await ui.press(*TYPED)
        assert "the disk is full" in ui.text and ui.item.id == first
        monkeypatch.undo()
        await ui.press("enter")
    assert saved(folder) == {first: RIGHT}


async def test_advice_to_stop_shows_and_blocks_nothing(project, annotate, saved):
    def advise(workbench):
        workbench.outlook = lambda: StoppingAdvice(
            None, True, "Stop: labels cost more than they bring."
        )

    folder = project()
    async with annotate(folder, prepare=advise) as ui:
        await ui.see("labels cost more than they bring")
        await ui.press("enter")
    assert len(saved(folder)) == 1


async def test_the_ranking_of_candidates_follows_the_labels(project, annotate, monkeypatch):
    def standings(workbench):
        probability = 0.5 + workbench.progress().labelled / 10
        return [
            CandidateRank("[b]ig", -0.1, -0.2, 0, probability),
            CandidateRank("small", -0.2, -0.3, 0, 1 - probability),
        ]

    usual = overview.project_info
    monkeypatch.setattr(
        overview, "project_info", lambda *a: replace(usual(*a), compares_models=True)
    )
    monkeypatch.setattr(LocalWorkbench, "standings", standings)
    async with annotate(project()) as ui:
        await ui.see("[b]ig")
        await ui.press("enter")
        await ui.see("60%")
        assert "40%" in ui.lines[ui.place("small")[1]]


async def test_an_earlier_label_is_found_and_corrected(project, annotate, saved):
    folder = project()
    async with annotate(folder) as ui:
        first = ui.item
        await ui.press(*TYPED, *TYPED, "home", "j")
        held = ui.item.id
        await ui.press("ctrl+o")
        assert "1 of 2" in ui.text and ui.workbench.tick().state != "running"
        await ui.type(first.words[1])
        assert "1 of 1" in ui.text
        await ui.press("enter")
        assert "Correcting" in ui.text
        await ui.press("j", "enter")
        assert saved(folder)[first.id] == ["DET", "ADJ", "VERB", "PUNCT"]
        assert (ui.item.id, ui.work.editor.label()[0]) == (held, "ADJ")
        assert str(ui.workbench.progress().earned) == "0.20"


async def test_a_likely_mistake_opens_on_its_word(project, annotate, saved):
    words = ["The", "cat", "sleeps", "."]
    folder = project([*[(words, RIGHT)] * 20, (words, ["DET", "NOUN", "ADJ", "PUNCT"]), words])
    async with annotate(folder) as ui:
        await ui.press("ctrl+k")
        await ui.see("ADJ, or perhaps VERB")
        await ui.press("enter", "v", "enter")
    assert saved(folder)["s20"] == RIGHT


async def test_a_review_settles_a_disagreement_and_passes_over_a_skip(project, annotate, saved):
    folder = project([["The", noun, "sleeps", "."] for noun in ("cat", "owl")], double=1)
    for name, tags in (("first", RIGHT), ("second", ["DET", "ADJ", "VERB", "PUNCT"])):
        with LocalWorkbench.open(folder, name) as workbench:
            for _ in range(2):
                workbench.next(unranked=True)
                workbench.submit(tags)
    async with annotate(folder, annotator="third", review=True) as ui:
        assert "2 to go" in ui.text and "first: NOUN  second: ADJ" in ui.text
        assert ui.work.editor.draft.uncertain == {1}
        settled, before = ui.item.id, ui.work.editor.label()
        await ui.press("=")
        chosen = ui.work.editor.label()
        assert {before[1], chosen[1]} == {"NOUN", "ADJ"}
        await ui.press("enter", "ctrl+s")
        assert "You skipped 1 item" in ui.text
        assert [row.id != settled for row in ui.workbench.review_queue()] == [True]
    assert saved(folder)[settled] == chosen


async def test_a_label_added_midway_gets_a_key(project, annotate, saved):
    folder = project()
    async with annotate(folder) as ui:
        await ui.press("+", *"NOUN", "enter")
        assert "✗" in ui.text
        await ui.press(*["backspace"] * 4, *"X", "enter")
        assert "x X" in ui.text
        await ui.press("home", "x", "enter")
    assert next(iter(saved(folder).values()))[0] == "X"


async def test_help_guidelines_neighbours_and_dashboard(project, annotate):
    folder = project(descriptions={"DET": "points at a noun"})
    (folder / "rules.md").write_text("# Rules\n\nKeep **calm** [/x] \x1b[2J &#x202e;\n")
    settings = folder / "project.toml"
    settings.write_text('guidelines = "rules.md"\n' + settings.read_text())
    async with annotate(folder) as ui:
        await ui.press("?")
        assert "Ctrl+Z" in ui.text
        await ui.press("end")
        assert "points at a noun" in ui.text
        await ui.press("escape", "ctrl+g")
        await ui.see("Keep calm [/x] ␛[2J")
        assert "sleeps" in ui.text and "\u202e" not in ui.text
        await ui.press("ctrl+g", "ctrl+r")
        assert ui.text.count("sleeps") >= 2 and "Rules" not in ui.text
        await ui.press("enter", "enter", "enter", "ctrl+d")
        await ui.see("Quality is not measured yet")
        assert "3 of 8 items labelled" in ui.text
        await ui.press("escape")
        assert ui.workbench.tick().state == "running"


async def test_remapped_keys_and_the_palette(project, annotate):
    async with annotate(project(keys={"skip": "n"})) as ui:
        assert "n skip" in ui.text and "o NOUN" in ui.text
        await ui.press("n", "ctrl+s")
        assert ui.workbench.progress().session_skipped == 1
        await ui.press("ctrl+p", *"dark")
        await ui.see("Switch between")
        await ui.press("enter")
        await ui.see("sleeps")
        assert await comes_true(ui.pilot, lambda: ui.app.theme == "light")


async def test_a_clashing_key_written_midway_stops_nothing(project, annotate, saved):
    folder = project(label_keys={"NOUN": "z"})
    async with annotate(folder) as ui:
        settings = folder / "project.toml"
        settings.write_text(settings.read_text().replace('NOUN = "z"', 'NOUN = "?" '))
        await ui.press("enter")
        assert "clashes" in ui.text
        await ui.press("enter")
    assert len(saved(folder)) == 2


async def test_no_color_is_honoured(project, annotate, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with annotate(project()) as ui:
        assert any(isinstance(each, NoColor) for each in ui.app._filters)
        styles = [(s.text, s.style) for strip in ui.strips for s in strip if s.style]
        colours = {colour for _, style in styles for colour in (style.color, style.bgcolor)}
        assert all(colour is None or colour.is_default for colour in colours)
        assert [text for text, style in styles if style.reverse] == ["The"]


@pytest.mark.parametrize("size", [(30, 8), (200, 60)])
async def test_any_window_size_works(project, annotate, saved, size):
    folder = project()
    async with annotate(folder) as ui:
        await ui.pilot.resize_terminal(*size)
        await ui.press("down", "?", "escape", "/", "escape", "ctrl+o", "escape", "enter")
    assert len(saved(folder)) == 1


async def test_repainting_only_what_changed_leaves_nothing_stale(project, annotate):
    async with annotate(project([[f"{noun}{at}" for at in range(150)] for noun in "abc"])) as ui:
        card = ui.work.card
        for key in ["right", "n", "pagedown", "pagedown", "v", "up", "ctrl+l", "d", "enter"]:
            await ui.press(key)
            await ui.pilot.pause()
            painted = [list(strip) for strip in card.render_lines(card.outer_size.region)]
            card.notify_style_update()
            card.refresh()
            assert painted == [list(strip) for strip in card.render_lines(card.outer_size.region)]
