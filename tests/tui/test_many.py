"""Searching the pool, pages of items, drafts and keywords in the terminal."""

from tests.project.samples import make_project


async def test_a_search_becomes_a_page_that_one_undo_takes_back(tmp_path, annotate, saved):
    make_project(folder := tmp_path / "p", count=60, page_size=5, audit=0).close()
    async with annotate(folder) as ui:
        await ui.press("f3")
        await ui.type("label:eggs")
        await ui.press("enter")
        await ui.see("there is no label 'eggs'")
        await ui.press(*["backspace"] * 10, *"prize", "enter")
        await ui.see("1 of ")
        await ui.press("tab")
        await ui.see('like:"i')
        await ui.see("1 of 60")
        await ui.press("ctrl+b")
        await ui.see("5 of 5 items · no class")
        await ui.press(*"spa", "enter", "b")
        await ui.pilot.click(offset=ui.place("d ✓"))
        await ui.see("3 of 5 items · spam")
        kept = [ui.item.items[at].id for at in (0, 2, 4)]
        await ui.press("enter")
        assert saved(folder) == dict.fromkeys(kept, "spam")
        await ui.press("ctrl+z")
        assert saved(folder) == {} and "3 of 5 items · spam" in ui.text


async def test_a_long_page_is_saved_only_once_all_of_it_was_shown(tmp_path, annotate, saved):
    make_project(folder := tmp_path / "p", count=120, labelled=20, page_size=30, audit=0).close()
    async with annotate(folder, size=(80, 11)) as ui:
        await ui.press("*")
        await ui.see("12 of 12 items")
        await ui.press("end", "enter")
        assert len(saved(folder)) == 20
        assert "f ✓" in ui.text
        await ui.press("enter", "enter")
        assert len(saved(folder)) == 20 + 12
        await ui.press("*")
        await ui.see("Back to one item")


async def test_marking_moves_no_word_and_survives_a_restart(project, annotate, saved):
    words = ["I", "a", "saw", "Oslo", "today"]
    options = {"task": "spans", "labels": ["PERSON", "LOCATION"], "suggestions": False}
    folder = project([words], **options, display={"highlight": ["oslo"]})
    async with annotate(folder) as ui:
        before, name = ui.place("I a saw Oslo today"), ui.item.id
        line = ui.strips[before[1]]
        assert [part.text for part in line if part.style.underline] == ["Oslo"]
        await ui.press("p", "O", "l")
        assert ui.place("I a saw Oslo today") == before
        assert ui.place("LOCATION")[0] == ui.place("Oslo")[0]
        ui.work.save_draft()
    async with annotate(folder) as ui:
        assert "Your unsaved changes are back" in ui.text
        await ui.press("enter")
    assert saved(folder) == {name: ["B-PERSON", "O", "O", "B-LOCATION", "O"]}
